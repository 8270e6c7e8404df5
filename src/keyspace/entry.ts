/**
 * An entry is one block: a record of the index (memory/record.ts) with these fields.
 *
 *   0   lock word (sync/lock-word.ts)
 *   4   version, low 32 bits; 0 in both parts means that nobody has asked for it since the last change
 *   8   state      bits 0-15: version, high bits; then the fields of State
 *   12  shape      the record's; bits 18-30: inline payload length; bit 31: the payload is external
 *   16  extension  nothing, or a deadline, or a deadline and the fixed deadline and idle time that it comes from
 *   ..  key
 *   ..  payload    the value's cell, or the reference and length of a block that holds it
 *
 * An entry of type None is a placeholder: it stands for an absent key that is locked, waited for or watched.
 * The lock guards every field. Scans read the state and the deadline under the bucket's latch alone. Nobody can take
 * the lock past that latch, so eviction also lowers the uses of an unlocked entry under it.
 */
import type { Heap } from '../memory/heap.js';
import { extensionBytesOf, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref } from '../memory/ref.js';
import type { Int64 } from '../protocol/int64.js';
import type { ValueType } from '../values/cell.js';

export const enum Entry {
  Lock = 0,
  Version = 4,
  State = 8,
  Deadline = RecordField.HeaderBytes,
  FixedDeadline = Deadline + 8,
  IdleMs = FixedDeadline + 8,
}

export const enum State {
  VersionHigh = 0xffff,
  TypeShift = 16,
  TypeMask = 7,
  Type = TypeMask << TypeShift,
  /** Both are set in the type of a queue or a claim, and in no other. */
  Protected = 6 << TypeShift,
  /** The type as of the last finished command, which is what other threads' scans go by. */
  ListedTypeShift = 19,
  Timed = 1 << 22,
  Idle = 1 << 23,
  /** Callers are parked on the key. */
  Awaited = 1 << 24,
  /** The key was absent when someone watched it. */
  Pinned = 1 << 25,
  /** Which of the registry's last two generations the entry is counted under. */
  Generation = 1 << 26,
  /** The parity of the latest snapshot that has dealt with the entry: see keeper.ts. */
  Epoch = 1 << 27,
  /** How much the entry is used: see eviction/policy.ts. */
  UsesShift = 28,
  UsesMask = 0xf,
  Uses = UsesMask << UsesShift,
}

export const enum Payload {
  LengthShift = RecordField.OwnerShift,
  LengthMask = 0x1fff,
  External = 1 << 31,
  /** The two fields of an external payload. */
  Block = 0,
  Length = 4,
  PointerBytes = 8,
}

/** A fixed deadline and an idle time. Either is 0 if there is none. */
export interface Lifetime {
  readonly deadlineMs: Int64;
  readonly idleMs: number;
}

export const PERMANENT: Lifetime = { deadlineMs: 0, idleMs: 0 };

export const FIXED_EXTENSION_BYTES = 8;

export function extensionBytesFor({ deadlineMs, idleMs }: Lifetime): number {
  if (idleMs !== 0) return Entry.IdleMs + 8 - RecordField.HeaderBytes;
  return deadlineMs === 0 ? 0 : FIXED_EXTENSION_BYTES;
}

export function typeIn(state: number): ValueType {
  return (state >> State.TypeShift) & State.TypeMask;
}

/** Queues and claims: losing one would lose jobs or let two holders in, so eviction passes them over. */
export function isProtected(state: number): boolean {
  return (state & State.Protected) === State.Protected;
}

export function listedTypeIn(state: number): ValueType {
  return (state >> State.ListedTypeShift) & State.TypeMask;
}

/** The payload's offset in the entry. */
export function payloadOffset(shape: number): number {
  return RecordField.HeaderBytes + extensionBytesOf(shape) + (shape & RecordField.KeyLength);
}

/** The block that holds the entry's payload, or NULL if the payload is inline. */
export function externalBlockOf(heap: Heap, entry: Ref): Ref {
  const shape = heap.int(entry, RecordField.Shape);
  if ((shape & Payload.External) === 0) return NULL;
  return heap
    .bytesOf(entry)
    .view.getInt32(offsetOf(entry) + payloadOffset(shape) + Payload.Block, true) as Ref;
}

/** A time is a float. One too far off for a float to hold exactly is an integer, marked by the sign bit. */
export function readTime(heap: Heap, entry: Ref, field: Entry): Int64 {
  const { view } = heap.bytesOf(entry);
  const timeMs = view.getFloat64(offsetOf(entry) + field, true);
  return timeMs >= 0 ? timeMs : BigInt.asUintN(63, view.getBigUint64(offsetOf(entry) + field, true));
}

export function writeTime(heap: Heap, entry: Ref, field: Entry, timeMs: Int64): void {
  const { view } = heap.bytesOf(entry);
  if (typeof timeMs === 'number') view.setFloat64(offsetOf(entry) + field, timeMs, true);
  else view.setBigUint64(offsetOf(entry) + field, timeMs | (1n << 63n), true);
}

/** For a reader with the bucket's latch alone. Returns 0 if there is no deadline. */
export function peekDeadline(heap: Heap, entry: Ref): Int64 {
  // An entry that has just moved to shed its deadline is still marked as timed.
  const extended = extensionBytesOf(heap.int(entry, RecordField.Shape)) > 0;
  return extended && heap.int(entry, Entry.State) & State.Timed ? readTime(heap, entry, Entry.Deadline) : 0;
}
