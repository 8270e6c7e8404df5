import { Entry } from '../keyspace/entry.js';
import type { Slot } from '../keyspace/slot.js';
import { keyOf } from '../memory/record.js';
import type { Ref } from '../memory/ref.js';
import { Batch } from '../protocol/batch.js';
import type { Slice } from '../protocol/bytes.js';
import { type Duty, Lock } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { acquireForEngine, type Job } from './job.js';
import type { Store } from './store.js';

const SLICE_MS = 20;
/** About 100 µs of work, after which the thread leaves the keyspace for those who wait for it. */
const BUCKETS_PER_VISIT = 16;

export interface Errand {
  readonly duty: Duty;
  /** Whether an unlocked entry, by its state word, needs a visit. */
  wants(state: number): boolean;
  /** Whether it has any business with a key at all. */
  readonly selects?: (key: Slice) => boolean;
  /** Called with the key locked. By then the entry may have changed or gone. */
  visit(slot: Slot): void;
  /** Asked now and then, outside the keyspace. False ends the slice. */
  mayGoOn?(): boolean;
}

/**
 * A slice of a pass over all entries, for a heavy thread. Every entry that is locked as the pass comes by is waited for
 * and visited, placeholders too. `finish` runs a job to its end. Returns the next cursor, which is 0 at the end.
 */
export function walkSlice(store: Store, from: number, errand: Errand, finish: (job: Job) => void): number {
  const { heap, isolation, keyspace, locks } = store;
  const keys = new Batch();
  const note = (entry: Ref): void => {
    const held = (heap.int(entry, Entry.Lock) & Lock.Holder) !== 0;
    if (!held && !errand.wants(heap.int(entry, Entry.State))) return;
    const { bytes, start, length } = keyOf(heap, entry);
    keys.addCopy(bytes, start, length);
  };
  const contender = new Contender();
  const entering: Job = { contender, attempt: () => isolation.enter(contender) };
  // A key may be owed to parked callers, or reserved, by a command that is queued behind this slice.
  const locking: Job = {
    contender: new Contender(true),
    attempt: () => acquireForEngine(store, locking.contender, errand.duty),
  };
  const stopAt = performance.now() + SLICE_MS;
  let cursor = from;
  do {
    finish(entering);
    store.seniority.retire(contender);
    keys.clear();
    let buckets = 0;
    do cursor = keyspace.index.scan(cursor, note);
    while (cursor !== 0 && ++buckets < BUCKETS_PER_VISIT);
    for (let i = 0; i < keys.argumentCount; i++) {
      const key = keys.slice(i);
      if (errand.selects?.(key) === false) continue;
      const { bytes, start, length } = key;
      locks.clear();
      const slot = locks.add(bytes, start, length, heap.hasher.hash(bytes, start, length));
      finish(locking);
      errand.visit(slot);
      locks.release();
    }
    isolation.leave();
  } while (cursor !== 0 && performance.now() < stopAt && errand.mayGoOn?.() !== false);
  return cursor;
}
