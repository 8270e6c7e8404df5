import { keyOf } from '../memory/record.js';
import type { Ref } from '../memory/ref.js';
import { Batch } from '../protocol/batch.js';
import type { Slice } from '../protocol/bytes.js';
import { slotOf } from '../protocol/slots.js';
import { Lock } from '../sync/lock-word.js';
import { ValueType } from '../values/cell.js';
import { Entry, listedTypeIn, peekDeadline, typeIn } from './entry.js';
import { HINT_GROUPS } from './expiry-hints.js';
import type { Keyspace } from './keyspace.js';

/** Whether a scan passes `hash` before it reaches `cursor`. Cursors count with their bits reversed. */
function precedes(hash: number, cursor: number): boolean {
  const difference = hash ^ cursor;
  return (cursor & difference & -difference) !== 0;
}

/** Finds keys without locking them, so it waits for no command. Keys are copied out of the bucket before use. */
export class Listing {
  private readonly keys = new Batch();
  private readonly types: ValueType[] = [];

  constructor(private readonly keyspace: Keyspace) {}

  /** Visits the live keys of one bucket, and returns the next cursor. A whole scan visits no key twice. */
  scan(cursor: number, visit: (key: Slice, type: ValueType) => void): number {
    const { keys, types, keyspace } = this;
    const { view } = keyspace;
    keys.clear();
    const next = keyspace.index.scan(cursor, this.collectIfLive);
    for (let i = 0; i < keys.argumentCount; i++) {
      const key = keys.slice(i);
      // A bucket that has been merged holds keys that the scan has passed.
      if (precedes(keyspace.heap.hasher.hash(key.bytes, key.start, key.length), cursor)) continue;
      // A slot that is moving has keys in two groups.
      if (!view.isClustered || view.has(slotOf(key.bytes.buffer, key.start, key.length)))
        visit(key, types[i]);
    }
    return next;
  }

  /** Visits the keys of a group of the expiry hints that are past their deadline, and notes the other deadlines. */
  scanExpired(group: number, visit: (key: Slice) => void): void {
    const { keys, keyspace } = this;
    const { heap, hints } = keyspace;
    const nowMs = keyspace.nowMs();
    const inspect = (entry: Ref): void => {
      // A holder may have noted its deadline just before the hint was cleared, and not have stored it visibly.
      if (heap.int(entry, Entry.Lock) & Lock.Holder) return hints.note(group, nowMs);
      const deadlineMs = peekDeadline(heap, entry);
      if (deadlineMs >= nowMs) hints.note(group, Number(deadlineMs));
      else if (deadlineMs !== 0) this.collect(entry);
    };
    keys.clear();
    this.scanGroup(group, inspect);
    for (let i = 0; i < keys.argumentCount; i++) visit(keys.slice(i));
  }

  /** Visits the entries of a group under their buckets' latches. In a small index, other groups share the bucket. */
  scanGroup(group: number, visit: (entry: Ref) => void): void {
    let cursor = group;
    do cursor = this.keyspace.index.scan(cursor, visit);
    while (cursor !== 0 && (cursor & (HINT_GROUPS - 1)) === group);
  }

  private readonly collectIfLive = (entry: Ref): void => {
    const { heap, guard } = this.keyspace;
    const state = heap.int(entry, Entry.State);
    const type = guard.isOwn(entry) ? typeIn(state) : listedTypeIn(state);
    const deadlineMs = peekDeadline(heap, entry);
    if (type === ValueType.None || (deadlineMs !== 0 && deadlineMs < this.keyspace.nowMs())) return;
    this.types[this.keys.argumentCount] = type;
    this.collect(entry);
  };

  private collect(entry: Ref): void {
    const key = keyOf(this.keyspace.heap, entry);
    this.keys.addCopy(key.bytes, key.start, key.length);
  }
}
