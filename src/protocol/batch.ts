import { Bytes, copyBytes, Slice } from './bytes.js';
import type { CommandError } from './errors.js';
import { Format } from './format.js';
import { MAX_INT64_DIGITS, writeDecimal } from './int64.js';

/** A batch as it crosses to another thread. */
export interface PackedBatch {
  readonly memory: ArrayBuffer;
  readonly requests: Int32Array;
  readonly args: Int32Array;
}

const FIRST_BYTES = 256;
const FIRST_WORDS = 16;
/** A batch that is used again gives back anything over this. */
const KEPT_BYTES = 1024 * 1024;
/** More than an error takes. One byte of input can make one, on a heap that is far smaller than the machine's memory. */
const FAULT_BYTES = 1024;

function doubled(words: Int32Array): Int32Array {
  const larger = new Int32Array(words.length * 2);
  larger.set(words);
  return larger;
}

/** Parsed requests. Arguments stay where they arrived, as offsets into `bytes`; the command's name is the first. */
export class Batch {
  format = Format.Cbor;
  bytes = Bytes.allocate(FIRST_BYTES);
  usedBytes = 0;
  count = 0;
  argumentCount = 0;
  /** Start and length of each argument. */
  args: Int32Array = new Int32Array(FIRST_WORDS);
  /** Id and first argument of each request. */
  private requests: Int32Array = new Int32Array(FIRST_WORDS);
  private faults: Map<number, CommandError> | undefined = undefined;

  static unpack({ memory, requests, args }: PackedBatch): Batch {
    const batch = new Batch();
    batch.bytes = new Bytes(memory);
    batch.requests = requests;
    batch.args = args;
    batch.count = requests.length >> 1;
    batch.argumentCount = args.length >> 1;
    return batch;
  }

  /** For a batch without faults. Transferring `memory` ends the batch. */
  pack(): PackedBatch {
    return {
      memory: this.bytes.buffer.buffer as ArrayBuffer,
      requests: this.requests.subarray(0, this.count * 2),
      args: this.args.subarray(0, this.argumentCount * 2),
    };
  }

  /** The memory that its contents need. */
  get sizeBytes(): number {
    return this.usedBytes + (this.count + this.argumentCount) * 8 + (this.faults?.size ?? 0) * FAULT_BYTES;
  }

  /** The memory that it holds, used or not. */
  get capacityBytes(): number {
    return this.bytes.length + this.args.byteLength + this.requests.byteLength;
  }

  idOf(request: number): number {
    return this.requests[request * 2] >>> 0;
  }

  firstArgumentOf(request: number): number {
    return this.requests[request * 2 + 1];
  }

  argumentCountOf(request: number): number {
    const end = request + 1 < this.count ? this.firstArgumentOf(request + 1) : this.argumentCount;
    return end - this.firstArgumentOf(request);
  }

  /** Why a request cannot run. Such a request has no arguments. */
  faultOf(request: number): CommandError | undefined {
    return this.faults?.get(request);
  }

  startOf(argument: number): number {
    return this.args[argument * 2];
  }

  lengthOf(argument: number): number {
    return this.args[argument * 2 + 1];
  }

  slice(argument: number): Slice {
    return new Slice(this.bytes, this.startOf(argument), this.lengthOf(argument));
  }

  clear(): void {
    if (this.bytes.length > KEPT_BYTES) this.bytes = Bytes.allocate(FIRST_BYTES);
    if (this.args.byteLength > KEPT_BYTES) this.args = new Int32Array(FIRST_WORDS);
    this.usedBytes = 0;
    this.count = 0;
    this.argumentCount = 0;
    this.faults = undefined;
  }

  /** Empties the batch and copies in input that is yet to be parsed. */
  load(input: Uint8Array, format: Format): void {
    this.clear();
    this.format = format;
    this.extend(input);
  }

  /** Copies in more input. */
  extend(input: Uint8Array): void {
    this.makeRoom(input.length);
    this.bytes.buffer.set(input, this.usedBytes);
    this.usedBytes += input.length;
  }

  dropLastRequest(): void {
    this.argumentCount = this.firstArgumentOf(--this.count);
  }

  addRequest(id: number): void {
    if (this.count * 2 === this.requests.length) this.requests = doubled(this.requests);
    this.requests[this.count * 2] = id;
    this.requests[this.count++ * 2 + 1] = this.argumentCount;
  }

  /** Adds bytes that are already in the batch to the latest request. */
  addArgument(start: number, length: number): void {
    if (this.argumentCount * 2 === this.args.length) this.args = doubled(this.args);
    this.args[this.argumentCount * 2] = start;
    this.args[this.argumentCount++ * 2 + 1] = length;
  }

  addCopy(source: Bytes, start: number, length: number): void {
    this.makeRoom(length);
    copyBytes(source, start, this.bytes, this.usedBytes, length);
    this.claim(length);
  }

  addText(text: string): void {
    this.makeRoom(text.length);
    this.claim(this.bytes.buffer.write(text, this.usedBytes, 'latin1'));
  }

  /** Adds a number, which is not NaN, as its decimal text. */
  addNumber(value: number): void {
    if (Number.isSafeInteger(value)) {
      this.makeRoom(MAX_INT64_DIGITS);
      this.claim(writeDecimal(this.bytes, this.usedBytes, value) - this.usedBytes);
    } else if (!Number.isFinite(value)) {
      this.addText(value > 0 ? 'inf' : '-inf');
    } else {
      // String() would round the last digits of an integer that commands can hold exactly.
      this.addText(Number.isInteger(value) && Math.abs(value) <= 2 ** 64 ? `${BigInt(value)}` : `${value}`);
    }
  }

  /** Marks the latest request as one that cannot run. */
  fail(error: CommandError): void {
    this.argumentCount = this.firstArgumentOf(this.count - 1);
    (this.faults ??= new Map()).set(this.count - 1, error);
  }

  /** Fails every request, then adds a notice: a failed request with the id 0. */
  failAll(error: CommandError): void {
    const { count } = this;
    this.count = 0;
    this.argumentCount = 0;
    for (let request = 0; request <= count; request++) {
      this.addRequest(request < count ? this.idOf(request) : 0);
      this.fail(error);
    }
  }

  /** Copies in a request of another batch. */
  append(source: Batch, request: number): void {
    this.addRequest(source.idOf(request));
    const first = source.firstArgumentOf(request);
    const end = first + source.argumentCountOf(request);
    for (let at = first; at < end; at++) this.addCopy(source.bytes, source.startOf(at), source.lengthOf(at));
    const fault = source.faultOf(request);
    if (fault) this.fail(fault);
  }

  private claim(length: number): void {
    this.addArgument(this.usedBytes, length);
    this.usedBytes += length;
  }

  private makeRoom(length: number): void {
    const needed = this.usedBytes + length;
    if (needed > this.bytes.length) this.bytes = this.bytes.grown(needed + (needed >> 1), this.usedBytes);
  }
}
