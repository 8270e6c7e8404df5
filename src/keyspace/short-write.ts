/**
 * The short way to write a short string: into a key that has no entry, or over one that nobody holds and whose block suits
 * the new value. As in engine/glance.ts, the bucket's latch stands in for the entry's lock.
 */
import { Entry, Payload, payloadOffset, State } from './entry.js';
import { used } from './eviction/policy.js';
import type { Keyspace } from './keyspace.js';
import { KeyEvent } from './listeners/event-tray.js';
import type { Namespace } from './namespaces/namespace.js';
import { MAX_INLINE_ENTRY_BYTES, suits } from './stored-cell.js';
import { type HashedKey, initRecord, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import { type Bytes, copyBytes, EMPTY } from '../protocol/bytes.js';
import { Counter } from '../telemetry/counters.js';
import { ValueType } from '../values/cell.js';

/** With any of the others set, the change means more than new bytes. */
const CHECKED = State.Type | State.Awaited | State.Pinned | State.Generation;
const STRING = ValueType.String << State.TypeShift;
const LISTED_STRING = STRING | (ValueType.String << State.ListedTypeShift);
const LENGTH = Payload.LengthMask << Payload.LengthShift;

export abstract class ShortWrite implements HashedKey {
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
    const isDone = entry === NULL ? this.create(bucket) : this.replace(entry);
    guard.unlatch(bucket);
    if (entry === NULL) index.rebalance();
    return isDone;
  }

  /** These four are called under the latch, and must not wait. */
  protected abstract admits(namespace: Namespace, state: number): boolean;
  protected abstract record(): void;

  /** Whether the string may be replaced with its lifetime left as it is. */
  protected prepare(_entry: Ref, state: number): boolean {
    return (state & State.Timed) === 0;
  }

  /** Whether a key that is absent may be given the value, with no lifetime. */
  protected prepareAbsent(): boolean {
    return true;
  }

  /** Under the latch, as any other write does it with its locks: a walk that starts later will see this change. */
  private begin(): Namespace {
    this.keyspace.beginCommand();
    return this.keyspace.accounts.namespaces.current.find(this.keyBytes, this.keyStart, this.keyLength);
  }

  private conclude(): true {
    const { listeners } = this.keyspace;
    this.record();
    if (listeners.any) listeners.tell(KeyEvent.Written, this);
    return true;
  }

  /** A key that is locked, watched or waited for has a placeholder, and so never comes here. */
  private create(bucket: Ref): boolean {
    const { heap, index, accounts, counters, ghost, recorder } = this.keyspace;
    const namespace = this.begin();
    const state = LISTED_STRING | namespace.stamp | (recorder.keeper.parity === 1 ? State.Epoch : 0);
    if (!this.prepareAbsent() || !this.admits(namespace, state)) return false;
    const { keyLength, valueLength, hash } = this;
    const at = RecordField.HeaderBytes + keyLength;
    const entry = at + valueLength > MAX_INLINE_ENTRY_BYTES ? NULL : heap.data.tryOptional(at + valueLength);
    if (entry === NULL) return false;
    initRecord(heap, entry, this, 0);
    if (!index.insert(bucket, hash, entry)) {
      heap.free(entry);
      return false;
    }
    const hasReturned = (state & namespace.evictableBits) !== 0 && ghost.recalls(hash);
    heap.setInt(entry, Entry.State, hasReturned ? used(state) : state);
    heap.setInt(entry, RecordField.Shape, keyLength | (valueLength << Payload.LengthShift));
    copyBytes(this.valueBytes, this.valueStart, heap.bytesOf(entry), offsetOf(entry) + at, valueLength);
    counters.add(Counter.Keys);
    accounts.bookPermanent(namespace, hash, heap.data.sizeOf(entry), state);
    return this.conclude();
  }

  /** No memory changes hands, so there is nothing to book. */
  private replace(entry: Ref): boolean {
    const { heap } = this.keyspace;
    if (Atomics.load(heap.wordsOf(entry), wordOf(entry)) !== 0) return false;
    const namespace = this.begin();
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
    return this.conclude();
  }
}
