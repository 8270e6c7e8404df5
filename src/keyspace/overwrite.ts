/**
 * The short way to replace a short string that nobody holds and whose block suits the new value. As in engine/glance.ts, the
 * bucket's latch stands in for the entry's lock. No memory changes hands, so there is nothing to admit or to book.
 */
import { Entry, Payload, payloadOffset, State } from './entry.js';
import { used } from './eviction/policy.js';
import type { Keyspace } from './keyspace.js';
import { KeyEvent } from './listeners/event-tray.js';
import type { Namespace } from './namespaces/namespace.js';
import { MAX_INLINE_ENTRY_BYTES, suits } from './stored-cell.js';
import { type HashedKey, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import { type Bytes, copyBytes, EMPTY } from '../protocol/bytes.js';
import { ValueType } from '../values/cell.js';

/** With any of the others set, the change means more than new bytes. */
const CHECKED = State.Type | State.Awaited | State.Pinned | State.Generation;
const STRING = ValueType.String << State.TypeShift;
const LENGTH = Payload.LengthMask << Payload.LengthShift;

export abstract class Overwrite implements HashedKey {
  keyBytes = EMPTY.bytes;
  keyStart = 0;
  keyLength = 0;
  hash = 0;
  /** The new value, which is set before `attempt` or by `prepare`. */
  protected valueBytes = EMPTY.bytes;
  protected valueStart = 0;
  protected valueLength = 0;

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
    const isDone = entry !== NULL && this.replace(entry);
    guard.unlatch(bucket);
    return isDone;
  }

  /** These three are called under the latch, and must not wait. */
  protected abstract admits(namespace: Namespace, state: number): boolean;
  protected abstract record(): void;

  /** Whether the string may be replaced with its lifetime left as it is. */
  protected prepare(_entry: Ref, state: number): boolean {
    return (state & State.Timed) === 0;
  }

  private replace(entry: Ref): boolean {
    const { keyspace, keyBytes } = this;
    const { heap } = keyspace;
    if (Atomics.load(heap.wordsOf(entry), wordOf(entry)) !== 0) return false;
    // Under the latch, as any other write does it with its locks: a walk that starts later will see this change.
    keyspace.beginCommand();
    const namespace = keyspace.accounts.namespaces.current.find(keyBytes, this.keyStart, this.keyLength);
    const state = heap.int(entry, Entry.State);
    const shape = heap.int(entry, RecordField.Shape);
    if ((state & CHECKED) !== (STRING | namespace.stamp)) return false;
    if (shape & Payload.External || !this.prepare(entry, state) || !this.admits(namespace, state))
      return false;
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
    this.record();
    if (keyspace.listeners.any) keyspace.listeners.tell(KeyEvent.Written, this);
    return true;
  }
}
