/**
 * SET's short way, for a short permanent string that nobody holds and whose block suits the new value. As in glance.ts, the
 * bucket's latch stands in for the entry's lock. No memory changes hands, so there is nothing to admit or to book.
 */
import { Entry, Payload, payloadOffset, State } from '../keyspace/entry.js';
import { used } from '../keyspace/eviction/policy.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import { KeyEvent } from '../keyspace/listeners/event-tray.js';
import { MAX_INLINE_ENTRY_BYTES, suits } from '../keyspace/stored-cell.js';
import { type HashedKey, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import { copyBytes, EMPTY, Slice } from '../protocol/bytes.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { ValueType } from '../values/cell.js';
import type { Executor } from './executor.js';

/** With any of the others set, the change means more than new bytes. */
const CHECKED = State.Type | State.Timed | State.Awaited | State.Pinned | State.Generation;
const STRING = ValueType.String << State.TypeShift;
const LENGTH = Payload.LengthMask << Payload.LengthShift;

export class Overwrite implements HashedKey {
  keyBytes = EMPTY.bytes;
  keyStart = 0;
  keyLength = 0;
  hash = 0;
  private readonly keyspace: Keyspace;

  constructor(private readonly executor: Executor) {
    this.keyspace = executor.store.keyspace;
  }

  /** For a thread that is in the keyspace. Returns false, having done nothing, if the SET must run as any other command. */
  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter): boolean {
    const { keyspace } = this;
    const { guard } = keyspace;
    const key = batch.firstArgumentOf(request) + 1;
    if (batch.argumentCountOf(request) !== 3) return false;
    this.keyBytes = batch.bytes;
    this.keyStart = batch.startOf(key);
    this.keyLength = batch.lengthOf(key);
    this.hash = hash;
    const length = batch.lengthOf(key + 1);
    if (this.keyLength + length > MAX_INLINE_ENTRY_BYTES) return false;

    const bucket = guard.latch(hash);
    const entry = keyspace.index.find(bucket, this);
    const isDone = entry !== NULL && this.replace(entry, batch.startOf(key + 1), length);
    guard.unlatch(bucket);
    if (!isDone) return false;
    reply.answerOk(batch.idOf(request));
    return true;
  }

  private replace(entry: Ref, start: number, length: number): boolean {
    const { keyspace, keyBytes } = this;
    const { heap } = keyspace;
    if (Atomics.load(heap.wordsOf(entry), wordOf(entry)) !== 0) return false;
    // Under the latch, as any other write does it with its locks: a walk that starts later will see this change.
    keyspace.beginCommand();
    const namespace = keyspace.accounts.namespaces.current.find(keyBytes, this.keyStart, this.keyLength);
    const state = heap.int(entry, Entry.State);
    const shape = heap.int(entry, RecordField.Shape);
    if ((state & CHECKED) !== (STRING | namespace.stamp) || namespace.isRegulated) return false;
    if (shape & Payload.External || !this.isAdmitted(state)) return false;
    const at = payloadOffset(shape);
    const reshaped = (shape & ~LENGTH) | (length << Payload.LengthShift);
    if (reshaped !== shape) {
      if (at + length > MAX_INLINE_ENTRY_BYTES || !suits(heap.data.sizeOf(entry), at + length)) return false;
      heap.setInt(entry, RecordField.Shape, reshaped);
    }
    copyBytes(keyBytes, start, heap.bytesOf(entry), offsetOf(entry) + at, length);
    heap.setInt(entry, Entry.Version, 0);
    heap.setInt(
      entry,
      Entry.State,
      (state & namespace.evictableBits ? used(state) : state) & ~State.VersionHigh,
    );
    keyspace.journal?.overwrote(
      new Slice(keyBytes, this.keyStart, this.keyLength),
      new Slice(keyBytes, start, length),
    );
    if (keyspace.listeners.any) keyspace.listeners.tell(KeyEvent.Written, this);
    return true;
  }

  private isAdmitted(state: number): boolean {
    const { disk, usher } = this.executor;
    return (this.keyspace.view.isPlain || usher.waves(this)) && (disk === undefined || disk.waves(state));
  }
}
