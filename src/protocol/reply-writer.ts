import { Bytes, copyBytes, moveBytes, Slice } from './bytes.js';
import { type CommandError, pastLimit } from './errors.js';
import type { Format } from './format.js';
import type { Int64 } from './int64.js';
import { MAX_REPLY_BYTES } from './limits.js';

const FIRST_BYTES = 16 * 1024;
/** A writer gives back anything over this when it is emptied. */
const KEPT_BYTES = 1024 * 1024;
/** Room past the limit for counts and errors, which are written after a change and so must not fail. */
const SLACK_BYTES = MAX_REPLY_BYTES;

/**
 * Writes replies straight into a buffer. Handlers describe a reply in RESP3's terms, and each format has its own
 * bytes for them. Writing stored data can fail (LIMIT, NOTUTF8), so a handler writes it before changing anything.
 */
export abstract class ReplyWriter {
  abstract readonly format: Format;
  bytes = Bytes.allocate(FIRST_BYTES);
  length = 0;
  protected messageStart = 0;

  /** Starts the reply to a request. One value follows, then `end`. */
  begin(id: number): void {
    this.messageStart = this.length;
    this.openReply(id);
  }

  /** Starts a push. `count` values follow, then `end`. */
  beginPush(kind: string, count: number): void {
    this.messageStart = this.length;
    this.openPush(kind, count);
  }

  /** Takes back the latest message, finished or not. */
  abandon(): void {
    this.rewind(this.messageStart);
  }

  /** Takes back everything since `length` was `mark`, which must be between two elements of an open array. */
  rewind(mark: number): void {
    this.length = mark;
  }

  /** Writes again whole elements that `rewind` took back. */
  restore({ bytes, start, length }: Slice): void {
    this.copy(bytes, start, length);
  }

  /** What has been written, good until the next write. */
  written(): Buffer {
    return this.bytes.buffer.subarray(0, this.length);
  }

  clear(): void {
    this.rewind(0);
    this.messageStart = 0;
    if (this.bytes.length > KEPT_BYTES) this.bytes = Bytes.allocate(FIRST_BYTES);
  }

  /** Empties the writer and returns what it held. */
  take(): Buffer {
    const contents = this.length > KEPT_BYTES ? this.written() : Buffer.from(this.written());
    this.clear();
    return contents;
  }

  /** Throws LIMIT if the reply cannot take this many more bytes of data. */
  expect(length: number): void {
    const total = this.length - this.messageStart + length;
    if (total > MAX_REPLY_BYTES) throw pastLimit('the size of the reply in bytes', total, MAX_REPLY_BYTES);
  }

  /** A whole reply that is one short string. */
  answerWith(id: number, source: Bytes, start: number, length: number): void {
    this.begin(id);
    this.bulkAt(source, start, length);
    this.end();
  }

  answerOk(id: number): void {
    this.begin(id);
    this.ok();
    this.end();
  }

  ok(): void {
    this.status('OK');
  }

  bulk(data: Slice): void {
    this.bulkAt(data.bytes, data.start, data.length);
  }

  /** A byte string from latin1 text. */
  bulkText(text: string): void {
    scratch.buffer.write(text, 'latin1');
    if (text.length <= scratch.length) this.bulkAt(scratch, 0, text.length);
    else this.bulk(Slice.fromText(text));
  }

  /** Text for people to read, such as INFO. */
  report(text: string): void {
    this.bulkText(text);
  }

  /** The null of a command that otherwise answers with an array. */
  nullArray(): void {
    this.null();
  }

  /** `count` distinct values follow. */
  set(count: number): void {
    this.array(count);
  }

  /** `count` pairs follow, each started with `pair`. RESP2 flattens them into one array. */
  pairs(count: number): void {
    this.array(count);
  }

  pair(): void {
    this.array(2);
  }

  /** Starts an array whose length is not known yet. Pass the result to `closeArray`. */
  openArray(): number {
    return this.length;
  }

  closeArray(mark: number, count: number): void {
    const end = this.length;
    this.array(count);
    const headerBytes = this.length - end;
    copyBytes(this.bytes, end, scratch, 0, headerBytes);
    moveBytes(this.bytes, mark, mark + headerBytes, end - mark);
    copyBytes(scratch, 0, this.bytes, mark, headerBytes);
  }

  abstract end(): void;
  /** A whole message: the error reply to a request, or a notice if `id` is 0. */
  abstract failure(id: number, error: CommandError): void;
  /** An error as a value: a failed step of a transaction. */
  abstract error(error: CommandError): void;
  /** `text` is printable ASCII. */
  abstract status(text: string): void;
  abstract bulkAt(source: Bytes, start: number, length: number): void;
  abstract integer(value: Int64): void;
  abstract double(value: number): void;
  abstract null(): void;
  abstract array(count: number): void;
  /** `count` keys follow, each before its value. */
  abstract map(count: number): void;

  protected abstract openReply(id: number): void;
  protected abstract openPush(kind: string, count: number): void;

  protected makeRoom(length: number): void {
    if (this.length + length > this.bytes.length) this.grow(length);
  }

  protected byte(value: number): void {
    this.makeRoom(1);
    this.bytes.view.setUint8(this.length++, value);
  }

  protected ascii(text: string): void {
    this.makeRoom(text.length);
    const { view } = this.bytes;
    for (let i = 0; i < text.length; i++) view.setUint8(this.length + i, text.charCodeAt(i));
    this.length += text.length;
  }

  protected utf8(text: string): void {
    this.makeRoom(Buffer.byteLength(text));
    this.length += this.bytes.buffer.write(text, this.length);
  }

  protected copy(source: Bytes, start: number, length: number): void {
    this.makeRoom(length);
    copyBytes(source, start, this.bytes, this.length, length);
    this.length += length;
  }

  private grow(length: number): void {
    this.expect(length - SLACK_BYTES);
    const needed = this.length + length;
    this.bytes = this.bytes.grown(needed + (needed >> 1), this.length);
  }
}

const scratch = Bytes.allocate(256);
