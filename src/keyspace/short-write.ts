/**
 * The short way to write a short string: into a key that has no entry, or over one that nobody holds and whose block suits
 * the new value. As in engine/glance.ts, the bucket's latch stands in for the entry's lock.
 */
import { Entry, FIXED_EXTENSION_BYTES, Payload, payloadOffset, readTime, State, writeTime } from './entry.js';
import { used } from './eviction/policy.js';
import type { Keyspace } from './keyspace.js';
import { KeyEvent } from './listeners/event-tray.js';
import type { Namespace } from './namespaces/namespace.js';
import { MAX_INLINE_ENTRY_BYTES, suits } from './stored-cell.js';
import { type HashedKey, initRecord, RecordField, shapeOf } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import { type Bytes, copyBytes, EMPTY } from '../protocol/bytes.js';
import type { Int64 } from '../protocol/int64.js';
import { Counter } from '../telemetry/counters.js';
import { ValueType } from '../values/cell.js';

/** With any of the others set, the change means more than new bytes. */
const CHECKED = State.Type | State.Idle | State.Awaited | State.Pinned | State.Generation;
const STRING = ValueType.String << State.TypeShift;
const LISTED_STRING = STRING | (ValueType.String << State.ListedTypeShift);
const LENGTH = Payload.LengthMask << Payload.LengthShift;

export abstract class ShortWrite implements HashedKey {
  keyBytes = EMPTY.bytes;
  keyStart = 0;
  keyLength = 0;
  hash = 0;
  /** The new value and its fixed deadline, or 0 for none. They are set before `attempt`, or by `prepare`. */
  protected valueBytes = EMPTY.bytes;
  protected valueStart = 0;
  protected valueLength = 0;
  protected deadlineMs: Int64 = 0;

  constructor(protected readonly keyspace: Keyspace) {}

  /** For a thread that is in the keyspace. Returns false, having done nothing, if the write must take the key's lock. */
  protected attempt(bytes: Bytes, keyStart: number, keyLength: number, hash: number): boolean {
    if (keyLength + this.valueLength > MAX_INLINE_ENTRY_BYTES) return false;
    const { guard, index } = this.keyspace;
    this.keyBytes = bytes;
    this.keyStart = keyStart;
    this.keyLength = keyLength;
    this.hash = hash;
    const bucket = guard.latch(hash);
    const entry = index.find(bucket, this);
    const isDone = entry === NULL ? this.create(bucket) : this.replace(entry);
    guard.unlatch(bucket);
    if (entry === NULL) index.rebalance();
    return isDone;
  }

  /** These three are called under the latch, and must not wait. */
  protected abstract admits(namespace: Namespace, state: number): boolean;
  protected abstract record(): void;

  /** Whether to go on. `entry` is NULL for an absent key, or else a live string with this fixed deadline, or 0 for none. */
  protected prepare?(entry: Ref, deadlineMs: Int64): boolean;

  /** Under the latch, as any other write does it with its locks: a walk that starts later will see this change. */
  private begin(): Namespace {
    this.keyspace.beginCommand();
    return this.keyspace.accounts.namespaces.current.find(this.keyBytes, this.keyStart, this.keyLength);
  }

  private conclude(entry: Ref): true {
    const { heap, hints, listeners } = this.keyspace;
    if (this.deadlineMs !== 0) {
      writeTime(heap, entry, Entry.Deadline, this.deadlineMs);
      hints.note(this.hash, Number(this.deadlineMs));
    }
    this.record();
    if (listeners.any) listeners.tell(KeyEvent.Written, this);
    return true;
  }

  /** A key that is locked, watched or waited for has a placeholder, and so never comes here. */
  private create(bucket: Ref): boolean {
    const { heap, index, accounts, counters, ghost, recorder } = this.keyspace;
    const namespace = this.begin();
    if (this.prepare?.(NULL, 0) === false) return false;
    const timed = this.deadlineMs === 0 ? 0 : State.Timed;
    const state = LISTED_STRING | timed | namespace.stamp | (recorder.keeper.parity === 1 ? State.Epoch : 0);
    if (!this.admits(namespace, state)) return false;
    const { keyLength, valueLength, hash } = this;
    const extensionBytes = timed ? FIXED_EXTENSION_BYTES : 0;
    const shape = shapeOf(keyLength, extensionBytes);
    const at = payloadOffset(shape);
    const entry = at + valueLength > MAX_INLINE_ENTRY_BYTES ? NULL : heap.data.tryOptional(at + valueLength);
    if (entry === NULL) return false;
    initRecord(heap, entry, this, extensionBytes);
    if (!index.insert(bucket, hash, entry)) {
      heap.free(entry);
      return false;
    }
    const hasReturned = (state & namespace.evictableBits) !== 0 && ghost.recalls(hash);
    heap.setInt(entry, Entry.State, hasReturned ? used(state) : state);
    heap.setInt(entry, RecordField.Shape, shape | (valueLength << Payload.LengthShift));
    copyBytes(this.valueBytes, this.valueStart, heap.bytesOf(entry), offsetOf(entry) + at, valueLength);
    counters.add(Counter.Keys);
    if (timed) counters.add(Counter.TimedKeys);
    accounts.bookNew(namespace, hash, heap.data.sizeOf(entry), state);
    return this.conclude(entry);
  }

  /** No memory changes hands, and no deadline comes or goes, so there is nothing to book. */
  private replace(entry: Ref): boolean {
    const { heap } = this.keyspace;
    if (Atomics.load(heap.wordsOf(entry), wordOf(entry)) !== 0) return false;
    const namespace = this.begin();
    const state = heap.int(entry, Entry.State);
    const shape = heap.int(entry, RecordField.Shape);
    if ((state & CHECKED) !== (STRING | namespace.stamp)) return false;
    const formerMs = state & State.Timed ? readTime(heap, entry, Entry.Deadline) : 0;
    if (shape & Payload.External || (formerMs !== 0 && formerMs < this.keyspace.nowMs())) return false;
    if (this.prepare?.(entry, formerMs) === false || (formerMs === 0) !== (this.deadlineMs === 0))
      return false;
    if (!this.admits(namespace, state)) return false;
    const length = this.valueLength;
    const at = payloadOffset(shape);
    const reshaped = (shape & ~LENGTH) | (length << Payload.LengthShift);
    if (reshaped !== shape) {
      if (at + length > MAX_INLINE_ENTRY_BYTES || !suits(heap.data.sizeOf(entry), at + length)) return false;
      heap.setInt(entry, RecordField.Shape, reshaped);
    }
    copyBytes(this.valueBytes, this.valueStart, heap.bytesOf(entry), offsetOf(entry) + at, length);
    heap.setInt(entry, Entry.Version, 0);
    heap.setInt(
      entry,
      Entry.State,
      (state & namespace.evictableBits ? used(state) : state) & ~State.VersionHigh,
    );
    return this.conclude(entry);
  }
}
