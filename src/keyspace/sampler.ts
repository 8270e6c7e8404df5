/**
 * A key's position is its hash with the bits reversed, from 0 to 2^32 - 1, which is the order of a scan. The hash is
 * keyed, so a range of positions holds each key with the same chance, whatever its name and however the index has
 * split. Picking buckets would not do: under linear hashing some cover twice the range of others.
 */
import { keyOf } from '../memory/record.js';
import { type Ref, wordOf } from '../memory/ref.js';
import type { Slice } from '../protocol/bytes.js';
import type { Int64 } from '../protocol/int64.js';
import { Lock } from '../sync/lock-word.js';
import type { ValueType } from '../values/cell.js';
import { Entry } from './entry.js';
import type { Keyspace } from './keyspace.js';
import { Slot } from './slot.js';

export const POSITIONS = 2 ** 32;

export interface Description {
  readonly type: ValueType;
  /** What MEMORY USAGE gives. */
  readonly sizeBytes: number;
  /** 0 if there is none. */
  readonly deadlineMs: Int64;
}

/**
 * Called under the bucket's latch, so it must only copy. There is no description of an entry that another command
 * holds: it may be half changed, and may not exist when that command is done.
 */
type SampleVisitor = (key: Slice, description: Description | undefined) => void;

function reverseBits(word: number): number {
  word = ((word >>> 1) & 0x55555555) | ((word & 0x55555555) << 1);
  word = ((word >>> 2) & 0x33333333) | ((word & 0x33333333) << 2);
  word = ((word >>> 4) & 0x0f0f0f0f) | ((word & 0x0f0f0f0f) << 4);
  word = ((word >>> 8) & 0x00ff00ff) | ((word & 0x00ff00ff) << 8);
  return ((word >>> 16) | (word << 16)) >>> 0;
}

/** Describes entries without locking them, and leaves no mark on them. */
export class Sampler {
  /** Only ever read through. */
  private readonly slot: Slot;

  constructor(private readonly keyspace: Keyspace) {
    this.slot = new Slot(keyspace);
  }

  /** Visits the live keys from `start` to the end of its bucket, or to `end` if that is sooner, and returns which. */
  visitBucket(start: number, end: number, visit: SampleVisitor): number {
    const { keyspace, slot } = this;
    const { heap } = keyspace;
    const nowMs = keyspace.nowMs();
    const cursor = keyspace.index.scan(reverseBits(start) | 0, (entry) => {
      const key = keyOf(heap, entry);
      const position = reverseBits(heap.hasher.hash(key.bytes, key.start, key.length));
      if (position < start || position >= end) return;
      if (this.isHeldByAnother(entry)) return visit(key, undefined);
      slot.attach(entry);
      const { type, deadlineMs } = slot;
      if (!slot.exists || (deadlineMs !== 0 && deadlineMs < nowMs)) return;
      visit(key, { type, sizeBytes: slot.totalBytes, deadlineMs });
    });
    return cursor === 0 ? end : Math.min(reverseBits(cursor), end);
  }

  /** A lock is taken only under the bucket's latch, so an entry that is free stays still while the latch is held. */
  private isHeldByAnother(entry: Ref): boolean {
    const { heap, guard } = this.keyspace;
    const word = Atomics.load(heap.wordsOf(entry), wordOf(entry) + (Entry.Lock >> 2));
    return (word & Lock.Holder) !== 0 && !guard.isOwn(entry);
  }
}
