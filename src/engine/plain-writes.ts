/** The short ways of SET and of the counters. Each `answer` returns false, having done nothing, if the handler must run. */
import { NO_EXPIRY } from '../effects/format.js';
import { Entry, Payload, payloadOffset, readTime, State } from '../keyspace/entry.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { ShortWrite } from '../keyspace/short-write.js';
import { RecordField } from '../memory/record.js';
import { offsetOf, type Ref } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import { Bytes, Slice } from '../protocol/bytes.js';
import { type Int64, MAX_INT64_DIGITS, parseInt64, writeDecimal } from '../protocol/int64.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { Executor } from './executor.js';

abstract class PlainWrite extends ShortWrite {
  /** What the entry has afterwards, or 0. */
  protected deadlineMs: Int64 = 0;

  constructor(private readonly executor: Executor) {
    super(executor.store.keyspace);
  }

  protected admits({ isRegulated }: Namespace, state: number): boolean {
    const { disk, usher } = this.executor;
    return (
      !isRegulated &&
      (this.keyspace.view.isPlain || usher.waves(this)) &&
      (disk === undefined || disk.waves(state))
    );
  }

  protected record(): void {
    const { deadlineMs } = this;
    this.keyspace.journal?.wroteString(
      new Slice(this.keyBytes, this.keyStart, this.keyLength),
      deadlineMs === 0 ? NO_EXPIRY : { ...NO_EXPIRY, deadlineMs },
      new Slice(this.valueBytes, this.valueStart, this.valueLength),
    );
  }
}

export class PlainSet extends PlainWrite {
  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter): boolean {
    if (batch.argumentCountOf(request) !== 3) return false;
    const key = batch.firstArgumentOf(request) + 1;
    this.valueBytes = batch.bytes;
    this.valueStart = batch.startOf(key + 1);
    this.valueLength = batch.lengthOf(key + 1);
    if (!this.attempt(batch.bytes, batch.startOf(key), batch.lengthOf(key), hash)) return false;
    reply.answerOk(batch.idOf(request));
    return true;
  }
}

/** INCR, DECR, INCRBY and DECRBY, within the integers that a float holds exactly. A fixed deadline stays as it is. */
export class PlainCount extends PlainWrite {
  protected override valueBytes = Bytes.allocate(MAX_INT64_DIGITS);
  /** The amount, and then the result. */
  private count = 0;

  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter, sign: number): boolean {
    const key = batch.firstArgumentOf(request) + 1;
    const amount =
      batch.argumentCountOf(request) === 2
        ? 1
        : parseInt64(batch.bytes, batch.startOf(key + 1), batch.lengthOf(key + 1));
    if (typeof amount !== 'number') return false;
    this.count = sign > 0 ? amount : 0 - amount;
    if (!this.attempt(batch.bytes, batch.startOf(key), batch.lengthOf(key), hash)) return false;
    reply.begin(batch.idOf(request));
    reply.integer(this.count);
    reply.end();
    return true;
  }

  protected override prepare(entry: Ref, state: number): boolean {
    const { keyspace } = this;
    const { heap } = keyspace;
    if (state & State.Idle) return false;
    this.deadlineMs = state & State.Timed ? readTime(heap, entry, Entry.Deadline) : 0;
    if (state & State.Timed && this.deadlineMs < keyspace.nowMs()) return false;
    const shape = heap.int(entry, RecordField.Shape);
    const length = (shape >> Payload.LengthShift) & Payload.LengthMask;
    const before = parseInt64(heap.bytesOf(entry), offsetOf(entry) + payloadOffset(shape), length);
    if (typeof before !== 'number') return false;
    this.count += before;
    return this.spell();
  }

  protected override prepareAbsent(): boolean {
    this.deadlineMs = 0;
    return this.spell();
  }

  private spell(): boolean {
    if (!Number.isSafeInteger(this.count)) return false;
    this.valueLength = writeDecimal(this.valueBytes, 0, this.count);
    return true;
  }
}
