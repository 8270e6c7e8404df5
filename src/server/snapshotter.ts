/** The main thread's part in snapshots: when to take one, and the order of its steps. One runs at a time. */
import type { Logger } from 'pino';
import type { Store } from '../engine/store.js';
import { Fault, Gauge, steadyNowMs } from '../persistence/durability.js';
import type { LogWriter } from '../persistence/log-writer.js';
import { restsOnSnapshots, snapshotIntervalMs, takesSnapshots } from '../persistence/posture.js';
import type { SnapshotWriter } from '../persistence/snapshot-writer.js';
import { changesSinceSnapshot, logBytes } from '../persistence/status.js';
import { Wholeness } from '../standing/standing.js';
import { Counter } from '../telemetry/counters.js';
import { DiskError, type DiskPool } from './disk-pool.js';
import type { Workers } from './workers.js';

export interface Crew {
  readonly workers: Workers;
  readonly logWriter: DiskPool<LogWriter>;
  readonly snapshotWriter: DiskPool<SnapshotWriter>;
}

export interface Place {
  readonly dir: string;
  readonly lineage: string;
  readonly epoch: number;
}

/** It is no failure of the disk's. */
const TORN = new DiskError('this replica has only part of a copy');

const TICK_MS = 100;
/** The wait after a snapshot that failed, which doubles with each failure in a row. */
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 30_000;

export class Snapshotter {
  private epoch: number;
  private latest: Promise<unknown> = Promise.resolve();
  /** One that has been asked for and has not begun. Everyone who asks meanwhile shares it. */
  private next: Promise<void> | undefined = undefined;
  private lastCutMs = steadyNowMs();
  private failuresInARow = 0;
  private retryAtMs = 0;
  private refusing = false;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly store: Store,
    private readonly crew: Crew,
    private readonly place: Place,
    private readonly log: Logger,
  ) {
    this.epoch = place.epoch;
    this.timer = setInterval(() => this.tick(), TICK_MS).unref();
  }

  /** Resolves once a snapshot that was cut after this call is safe. Rejects with a DiskError. */
  take(reason: string): Promise<void> {
    const { durability } = this.store;
    if (this.next) return this.next;
    durability.snapshotting = true;
    const next = this.latest
      .then(() => {
        this.next = undefined;
        return this.run(reason);
      })
      .finally(() => (durability.snapshotting = this.next !== undefined));
    this.latest = next.catch((error) => error instanceof DiskError || this.crew.workers.fail(error));
    return (this.next = next);
  }

  /** Resolves once those that have been asked for have ended. */
  async settled(): Promise<void> {
    await this.latest;
  }

  /** It starts none of its own after this. Resolves once none is under way. */
  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.latest;
  }

  private get isTorn(): boolean {
    return this.store.standing.wholeness === Wholeness.Torn;
  }

  private tick(): void {
    const { store } = this;
    const { durability } = store;
    const nowMs = steadyNowMs();
    if (changesSinceSnapshot(store) === 0) durability.gauges[Gauge.SnapshotSafeAsOfMs] = nowMs;
    this.reportRefusal();
    const reason =
      durability.snapshotting || nowMs < this.retryAtMs || this.isTorn ? undefined : this.reasonDue(nowMs);
    if (reason) void this.take(reason);
  }

  private reasonDue(nowMs: number): string | undefined {
    const { store } = this;
    const { settings } = store.facts;
    if (store.durability.cause !== undefined) return 'to accept writes again';
    const isTime = takesSnapshots(settings) && nowMs - this.lastCutMs >= snapshotIntervalMs(settings);
    if (isTime && changesSinceSnapshot(store) > 0) return 'on the interval';
    // Waiting for the log to outgrow the snapshot bounds the work of compaction by that of the writes.
    const limitBytes = Math.max(settings.compactLogAt, store.durability.gauges[Gauge.SnapshotBytes]);
    return logBytes(store) >= limitBytes ? 'to compact the log' : undefined;
  }

  private reportRefusal(): void {
    const { cause } = this.store.durability;
    if (cause !== undefined && !this.refusing)
      this.log.error({ cause }, 'refusing writes until a snapshot succeeds');
    if (cause === undefined && this.refusing) this.log.info('accepting writes again');
    this.refusing = cause !== undefined;
  }

  private async run(reason: string): Promise<void> {
    const { durability, facts } = this.store;
    const { gauges } = durability;
    const startMs = steadyNowMs();
    try {
      await this.write();
    } catch (error) {
      if (!(error instanceof DiskError) || error === TORN) throw error;
      this.log.error({ reason, cause: error.message }, 'a snapshot failed');
      gauges[Gauge.LastSnapshotFailed] = 1;
      gauges[Gauge.FailedSnapshots]++;
      // Otherwise the loss window would grow without bound.
      if (restsOnSnapshots(facts.settings))
        durability.fail(Fault.Snapshot, `a snapshot failed: ${error.message}`);
      this.backOff();
      throw error;
    }
    gauges[Gauge.LastSnapshotTookMs] = steadyNowMs() - startMs;
    gauges[Gauge.LastSnapshotMs] = Date.now();
    gauges[Gauge.LastSnapshotFailed] = 0;
    gauges[Gauge.Snapshots]++;
    durability.clear(Fault.Snapshot);
    if (durability.has(Fault.Log)) this.backOff();
    else this.failuresInARow = this.retryAtMs = 0;
    const tookMs = Math.round(gauges[Gauge.LastSnapshotTookMs]);
    this.log.info(
      { reason, epoch: this.epoch, bytes: gauges[Gauge.SnapshotBytes], tookMs },
      'took a snapshot',
    );
  }

  private backOff(): void {
    this.retryAtMs = steadyNowMs() + Math.min(FIRST_RETRY_MS * 2 ** this.failuresInARow++, LAST_RETRY_MS);
  }

  private async write(): Promise<void> {
    const { workers, logWriter, snapshotWriter } = this.crew;
    const { dir, lineage } = this.place;
    const { keyspace, counters, durability } = this.store;
    const { keeper } = keyspace.recorder;
    if (this.isTorn) throw TORN;
    await snapshotWriter.call('open', dir, this.epoch + 1, lineage);
    await logWriter.call('rotate', this.epoch + 1, keeper.readEpoch()).catch(async (error) => {
      await snapshotWriter.call('abandon');
      throw error;
    });
    this.epoch++;

    const changes = counters.total(Counter.Changes);
    this.lastCutMs = steadyNowMs();
    keeper.cut();
    let cursor = 0;
    do ({ cursor } = await workers.runTask({ kind: 'snapshot', cursor }));
    while (cursor !== 0);
    if (this.isTorn) {
      await snapshotWriter.call('abandon');
      throw TORN;
    }

    durability.gauges[Gauge.SnapshotBytes] = await snapshotWriter.call('finish');
    durability.gauges[Gauge.SnapshotSafeAsOfMs] = this.lastCutMs;
    durability.gauges[Gauge.SnapshotChanges] = changes;
    await logWriter.call('restore');
    await snapshotWriter
      .call('removeObsolete', dir)
      .catch((error: Error) => this.log.warn({ cause: error.message }, 'could not remove an obsolete file'));
  }
}
