import type { Slice } from '../protocol/bytes.js';
import { Duty } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { acquireForEngine } from './job.js';
import type { Store } from './store.js';

const SLICE_MS = 1;
/** For a key that is not this node's to expire, and may become so. */
const LOOK_AGAIN_MS = 1000;

/** Frees the expired entries of some groups of keys, which nobody may ever touch again. */
export class Sweeper {
  private next: number;
  private readonly contender = new Contender();

  constructor(
    private readonly store: Store,
    private readonly first: number,
    private readonly end: number,
  ) {
    this.next = first;
  }

  /** Sweeps for about a millisecond, or until `mayStop`, passing over whatever is locked. Returns whether more is due. */
  sweep(mayStop?: () => boolean): boolean {
    const { keyspace, listing, isolation } = this.store;
    const stopAt = performance.now() + SLICE_MS;
    keyspace.beginCommand();
    if (!keyspace.view.isPrimary) return false;
    const nowMs = keyspace.nowMs();
    do {
      const group = keyspace.hints.takeDue(this.next, this.end, nowMs);
      this.next = group < 0 ? this.first : group + 1;
      if (group < 0) return false;
      if (!isolation.enter(this.contender)) {
        keyspace.hints.note(group, 0);
        return false;
      }
      keyspace.beginCommand();
      listing.scanExpired(group, (key) => this.expire(key, group));
    } while (!mayStop?.() && performance.now() < stopAt);
    return true;
  }

  /** Locking a key expires it if it is due. */
  private expire({ bytes, start, length }: Slice, group: number): void {
    const { locks, heap, keyspace } = this.store;
    locks.clear();
    locks.add(bytes, start, length, heap.hasher.hash(bytes, start, length));
    if (!acquireForEngine(this.store, this.contender, Duty.Expiry)) return keyspace.hints.note(group, 0);
    if (!keyspace.rules(locks.slots[0].key)) keyspace.hints.note(group, keyspace.nowMs() + LOOK_AGAIN_MS);
    locks.release();
  }
}
