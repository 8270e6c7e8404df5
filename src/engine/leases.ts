import type { Lease, LeaseNote } from '../keyspace/queues.js';
import type { Slot } from '../keyspace/slot.js';
import { NULL, type Ref } from '../memory/ref.js';
import { ValueType } from '../values/cell.js';
import { Queue } from '../values/queue/queue.js';
import type { Holding } from './holdings.js';
import { Chore } from './job.js';
import type { ServingThread } from './serving-thread.js';
import type { Session } from './session.js';

/** Under a millisecond's work. */
export const LEASES_PER_CHORE = 256;
const FIRST_PRUNING = 1024;

/** The leases that a connection has taken, so that their jobs return when it ends. Some may have ended already. */
export class SessionLeases implements Holding {
  readonly subscriptionCount = 0;
  private readonly held = new Map<number, Lease>();
  /** Leases that ran out, or that another connection ended, are forgotten whenever the map has doubled. */
  private pruneAt = FIRST_PRUNING;

  constructor(
    private readonly thread: ServingThread,
    private readonly session: Session,
  ) {}

  note(notes: readonly LeaseNote[]): void {
    const { held } = this;
    for (const note of notes) {
      if (typeof note === 'number') held.delete(note);
      else held.set(note.number, note);
    }
    if (held.size < this.pruneAt) return;
    this.pruneAt = Infinity;
    this.visit(
      [...held.values()],
      (lease, job) => job === NULL && held.delete(lease.number),
      () => (this.pruneAt = 2 * held.size + FIRST_PRUNING),
    );
  }

  review(): void {
    const { rights } = this.session;
    this.giveBack([...this.held.values()].filter(({ key }) => !rights.permits(['QACK', key, ''])));
  }

  /** Gives back those on queues that are no longer this node's to write. */
  giveUp(isLost: (key: string) => boolean): void {
    this.giveBack([...this.held.values()].filter(({ key }) => isLost(key)));
  }

  end(): void {
    const { session } = this;
    // What it sent before it left may acknowledge these. This is called again once that has run.
    if (!session.gone || session.backlog.isEmpty) this.giveBack([...this.held.values()]);
  }

  private giveBack(leases: Lease[]): void {
    const { queues } = this.thread.store.keyspace;
    for (const { number } of leases) this.held.delete(number);
    this.visit(leases, (_, job, slot) => job !== NULL && queues.release(slot, job));
  }

  /** Visits each lease under its queue's lock, a few at a time. The job is NULL if the lease has ended. */
  private visit(
    all: Lease[],
    visitor: (lease: Lease, job: Ref, slot: Slot) => unknown,
    done?: () => void,
  ): void {
    const { thread } = this;
    const byKey = new Map<string, Lease[]>();
    for (const lease of all) {
      if (!byKey.get(lease.key)?.push(lease)) byKey.set(lease.key, [lease]);
    }
    let keysLeft = byKey.size;
    for (const [key, leases] of byKey) {
      const chore = new Chore(thread.store, key, (slot) => {
        const queue = slot.type === ValueType.Queue ? new Queue(slot) : undefined;
        for (const lease of leases.splice(-LEASES_PER_CHORE))
          visitor(lease, queue?.findLeased(lease.jobId, lease.number, 0) ?? NULL, slot);
        if (leases.length > 0) thread.schedule(chore);
        else if (--keysLeft === 0) done?.();
      });
      thread.schedule(chore);
    }
  }
}
