/**
 * A cluster's records, kept current by one watch. After any break, all are read again.
 * With 100 groups of three, that is 90 kB a node, or 140 kB (3,700 slot ranges) if groups were added one at a time. A move
 * sends each of the 300 watches a layout of up to 54 kB five times, and a failover about 4 revisions.
 */
import { setTimeout as delay } from 'node:timers/promises';
import type { Etcd } from './etcd.js';
import { EMPTY_VIEW, RecordError, type Records, type View } from './records.js';

const RETRY_MS = 200;

export async function readView(etcd: Etcd, records: Records): Promise<View> {
  const { entries, revision } = await etcd.read(records.prefix);
  return records.apply(EMPTY_VIEW, entries, revision);
}

/** Acting on records that have gone back could hand slots to a group without their keys, or purge the only copy. */
export function hasGoneBack(earlier: View, later: View): boolean {
  if (!earlier.cluster) return false;
  if (later.cluster?.value.id !== earlier.cluster.value.id) return true;
  if ((later.layout?.value.serial ?? 0) < (earlier.layout?.value.serial ?? 0)) return true;
  return [...earlier.groups].some(([name, before]) => {
    const now = later.groups.get(name);
    return now?.value.id === before.value.id && now.value.epoch < before.value.epoch;
  });
}

export class Mirror {
  /** Each is later than the one before. */
  view: View | undefined = undefined;
  /** Why what etcd now holds cannot be used. */
  fault: string | undefined = undefined;
  /** Why etcd could not be read. */
  trouble: string | undefined = undefined;
  private watching = new AbortController();
  private readonly stopping = new AbortController();

  constructor(
    private readonly etcd: Etcd,
    private readonly records: Records,
    private readonly onChange: () => void,
  ) {
    void this.run();
  }

  /** For when the watch may have died without a sign. */
  refresh(): void {
    this.watching.abort();
  }

  stop(): void {
    this.stopping.abort();
    this.watching.abort();
  }

  private async run(): Promise<void> {
    const { etcd, records } = this;
    const { signal } = this.stopping;
    while (!signal.aborted) {
      let view;
      try {
        view = await readView(etcd, records);
        if (signal.aborted) return;
        this.watching = new AbortController();
        this.accept(view);
        for await (const entries of etcd.watch(records.prefix, view.revision, this.watching))
          this.accept((view = records.apply(view, entries, entries.at(-1)!.revision)));
      } catch (error) {
        if (error instanceof RecordError) this.fault = error.message;
        // A watch that breaks is no trouble unless the next read fails too.
        else if (!view) this.trouble = (error as Error).message;
        this.onChange();
      }
      await delay(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  private accept(view: View): void {
    if (this.view && hasGoneBack(this.view, view))
      throw new RecordError(
        `etcd has lost records under ${this.records.prefix}, or has older ones than before`,
      );
    this.view = view;
    this.fault = this.trouble = undefined;
    this.onChange();
  }
}
