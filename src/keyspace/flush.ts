import { keyOf } from '../memory/record.js';
import type { Ref } from '../memory/ref.js';
import type { Keyspace } from './keyspace.js';
import type { LockSet } from './lock-set.js';
import { Slot } from './slot.js';

/** Deletes every key. The caller has the keyspace to itself, and `held` are the keys of its own transaction, which it must release. */
export function flush(keyspace: Keyspace, held: LockSet): void {
  keyspace.listeners.flushing = true;
  if (keyspace.journal) keyspace.journal.flushing(() => removeAll(keyspace, held));
  else removeAll(keyspace, held);
}

function removeAll(keyspace: Keyspace, held: LockSet): void {
  const { heap, index, journal } = keyspace;
  // Later steps of a transaction may need the memory.
  keyspace.freeBudget = Infinity;
  const own = new Set<Ref>();
  for (const slot of held.slots.slice(0, held.count)) {
    slot.remove();
    slot.endStep(true, false);
    own.add(slot.entry);
  }
  const slot = new Slot(keyspace);
  const entries: Ref[] = [];
  let cursor = 0;
  do {
    cursor = index.scan(cursor, (entry) => entries.push(entry));
    for (const entry of entries.splice(0)) {
      if (own.has(entry)) continue;
      const { bytes, start, length } = keyOf(heap, entry);
      slot.bind(bytes, start, length, heap.hasher.hash(bytes, start, length));
      slot.attach(entry);
      keyspace.accounts.adopt(slot);
      // During a snapshot this saves all that is left, while other commands wait.
      journal?.keeper.keep(slot);
      slot.remove();
      slot.endStep(true, false);
      held.letGo(slot);
    }
  } while (cursor !== 0);
  index.trim();
}
