import { createHash } from 'node:crypto';
import type { Command } from '../../commands/command.js';
import type { Batch } from '../../protocol/batch.js';
import { replyAsPush } from '../../protocol/reply-as-push.js';
import type { ReplyWriter } from '../../protocol/reply-writer.js';
import { Contender } from '../../sync/wakeups.js';
import type { Requester } from '../executor.js';
import type { Outbox } from '../outbox.js';

/** A result up to this size stands for itself. A longer one is remembered by its hash, so that none is kept. */
const MAX_KEPT_BYTES = 256;

/** One connection's interest in a query. */
export interface Watcher {
  readonly id: string;
  readonly query: Query;
  readonly outbox: Outbox;
  /** The runs that had begun when it came. They may lack what its connection wrote just before. */
  readonly earlierRuns: number;
  /** The digest of the last result that it was sent. */
  sent: string | undefined;
}

/** What one run of a query gave. */
export interface Run {
  readonly reply: Uint8Array;
  readonly digest: string;
  /** Whether the handler asked for the time. */
  readonly readTheClock: boolean;
}

export function digestOf(reply: Uint8Array): string {
  if (reply.length > MAX_KEPT_BYTES) return `#${createHash('sha256').update(reply).digest('base64')}`;
  return `=${Buffer.from(reply.buffer, reply.byteOffset, reply.length).toString('latin1')}`;
}

/** A read, in one format, that some of a thread's connections follow. They share each run and its encoding. */
export class Query implements Requester {
  readonly contender = new Contender();
  readonly gone = false;
  readonly readsCopies = true;
  readonly clientName = '';
  readonly watchers = new Set<Watcher>();
  runs = 0;
  /** It waits for a lock or for the heavy pool. One run at a time is what keeps results in order. */
  running = false;
  /** The earliest time for its next run. */
  notBeforeMs = 0;
  /** When it runs again though no key has changed, if its result depends on the time. */
  timer: NodeJS.Timeout | undefined = undefined;

  constructor(
    /** The same for identical queries. */
    readonly signature: string,
    readonly request: Batch,
    readonly command: Command,
    /** Of its distinct keys, in the order first named. */
    readonly hashes: readonly number[],
  ) {}

  /** Sends the latest run's reply to those who lack it. `skipped` is told of each whose output is congested. */
  publish({ reply, digest }: Run, writer: ReplyWriter, skipped: (watcher: Watcher) => void): void {
    // Pages that run the same code choose the same id, and so share the whole message.
    const pushes = new Map<string, Buffer>();
    for (const watcher of this.watchers) {
      if (watcher.sent === digest || watcher.earlierRuns >= this.runs) continue;
      if (watcher.outbox.isCongested) {
        skipped(watcher);
        continue;
      }
      let push = pushes.get(watcher.id);
      if (push === undefined) pushes.set(watcher.id, (push = replyAsPush(writer, 'live', watcher.id, reply)));
      watcher.sent = digest;
      watcher.outbox.post(push, writer.format);
    }
  }
}
