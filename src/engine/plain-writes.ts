/** The short ways of SET and of the counters. Each `answer` returns false, having done nothing, if the handler must run. */
import { TIME_UNITS } from '../commands/deadlines.js';
import { NO_EXPIRY } from '../effects/format.js';
import { Payload, payloadOffset } from '../keyspace/entry.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { ShortWrite } from '../keyspace/short-write.js';
import { RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import { Bytes, Slice } from '../protocol/bytes.js';
import { type Int64, MAX_INT64_DIGITS, parseInt64, writeDecimal } from '../protocol/int64.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { Executor } from './executor.js';

const EX = Buffer.from('ex').readUint16BE();
const PX = Buffer.from('px').readUint16BE();
const LOWER_CASE = 0x2020;

/** 0 for any option but EX and PX. */
function unitMsOf(batch: Batch, option: number): number {
  if (batch.lengthOf(option) !== 2) return 0;
  const letters = batch.bytes.view.getUint16(batch.startOf(option)) | LOWER_CASE;
  return letters === EX ? TIME_UNITS.EX.ms : letters === PX ? TIME_UNITS.PX.ms : 0;
}

abstract class PlainWrite extends ShortWrite {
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
      deadlineMs === 0 ? NO_EXPIRY : { deadlineMs, idleMs: 0, idleDeadlineMs: 0 },
      new Slice(this.valueBytes, this.valueStart, this.valueLength),
    );
  }
}

/** SET with no option but EX or PX, and SETEX and PSETEX. */
export class PlainSet extends PlainWrite {
  /** 0 for none. */
  private lifetimeMs = 0;

  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter): boolean {
    const count = batch.argumentCountOf(request);
    const key = batch.firstArgumentOf(request) + 1;
    this.lifetimeMs = 0;
    if (count !== 3 && (count !== 5 || !this.readLifetime(batch, key + 3, unitMsOf(batch, key + 2))))
      return false;
    return this.write(batch, request, key + 1, hash, reply);
  }

  answerTimed(batch: Batch, request: number, hash: number, reply: ReplyWriter, unitMs: number): boolean {
    const key = batch.firstArgumentOf(request) + 1;
    return this.readLifetime(batch, key + 1, unitMs) && this.write(batch, request, key + 2, hash, reply);
  }

  protected override prepare(): boolean {
    this.deadlineMs = this.lifetimeMs === 0 ? 0 : this.keyspace.nowMs() + this.lifetimeMs;
    return this.deadlineMs <= Number.MAX_SAFE_INTEGER;
  }

  private readLifetime(batch: Batch, argument: number, unitMs: number): boolean {
    const time = parseInt64(batch.bytes, batch.startOf(argument), batch.lengthOf(argument));
    this.lifetimeMs = typeof time === 'number' ? time * unitMs : 0;
    return this.lifetimeMs > 0;
  }

  private write(batch: Batch, request: number, value: number, hash: number, reply: ReplyWriter): boolean {
    const key = batch.firstArgumentOf(request) + 1;
    this.valueBytes = batch.bytes;
    this.valueStart = batch.startOf(value);
    this.valueLength = batch.lengthOf(value);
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

  protected override prepare(entry: Ref, deadlineMs: Int64): boolean {
    const before = entry === NULL ? 0 : this.countIn(entry);
    if (typeof before !== 'number' || !Number.isSafeInteger((this.count += before))) return false;
    this.deadlineMs = deadlineMs;
    this.valueLength = writeDecimal(this.valueBytes, 0, this.count);
    return true;
  }

  private countIn(entry: Ref): Int64 | undefined {
    const { heap } = this.keyspace;
    const shape = heap.int(entry, RecordField.Shape);
    const length = (shape >> Payload.LengthShift) & Payload.LengthMask;
    return parseInt64(heap.bytesOf(entry), offsetOf(entry) + payloadOffset(shape), length);
  }
}
