import { type Bytes, copyBytes } from './bytes.js';
import { formatDouble } from './double.js';
import type { CommandError } from './errors.js';
import { Format, type RespFormat } from './format.js';
import { type Int64, MAX_INT64_DIGITS, writeDecimal } from './int64.js';
import { ReplyWriter } from './reply-writer.js';

const enum Mark {
  Status = 0x2b,
  Integer = 0x3a,
  Bulk = 0x24,
  Verbatim = 0x3d,
  Array = 0x2a,
  Set = 0x7e,
  Map = 0x25,
  Push = 0x3e,
}

const CRLF = 0x0d0a;
const TWO_ZEROES_AND_CRLF = 0x30300d0a;
const MAX_HEAD_BYTES = 1 + MAX_INT64_DIGITS + 2;

/** RESP2 or RESP3. A reply has no id: its place in the stream says which request it answers. */
export class RespWriter extends ReplyWriter {
  private readonly resp3: boolean;

  constructor(readonly format: RespFormat) {
    super();
    this.resp3 = format === Format.Resp3;
  }

  end(): void {
    // Every aggregate states its length.
  }

  override answerWith(id: number, source: Bytes, start: number, length: number): void {
    if (length < 10 || length > 99) return super.answerWith(id, source, start, length);
    this.begin(id);
    this.makeRoom(MAX_HEAD_BYTES + length);
    const { bytes, length: at } = this;
    const tens = (length / 10) | 0;
    bytes.view.setUint8(at, Mark.Bulk);
    bytes.view.setUint32(at + 1, TWO_ZEROES_AND_CRLF + (tens << 24) + ((length - 10 * tens) << 16));
    copyBytes(source, start, bytes, at + 5, length);
    bytes.view.setUint16(at + 5 + length, CRLF);
    this.length = at + 7 + length;
  }

  failure(_id: number, error: CommandError): void {
    this.error(error);
  }

  error({ code, message }: CommandError): void {
    this.utf8(`-${code} ${message.replace(/[\r\n]/g, ' ')}\r\n`);
  }

  status(text: string): void {
    this.byte(Mark.Status);
    this.ascii(text);
    this.endLine();
  }

  bulkAt(source: Bytes, start: number, length: number): void {
    this.expect(length);
    this.head(Mark.Bulk, length);
    this.copy(source, start, length);
    this.endLine();
  }

  override report(text: string): void {
    if (!this.resp3) return this.bulkText(text);
    const start = this.length;
    this.bulkText(`txt:${text}`);
    this.bytes.view.setUint8(start, Mark.Verbatim);
  }

  integer(value: Int64): void {
    this.head(Mark.Integer, value);
  }

  double(value: number): void {
    // Not through `bulkText`, which can fail: ZINCRBY writes its score after the change.
    const text = formatDouble(value);
    this.ascii(this.resp3 ? `,${text}\r\n` : `$${text.length}\r\n${text}\r\n`);
  }

  null(): void {
    this.ascii(this.resp3 ? '_\r\n' : '$-1\r\n');
  }

  override nullArray(): void {
    this.ascii(this.resp3 ? '_\r\n' : '*-1\r\n');
  }

  array(count: number): void {
    this.head(Mark.Array, count);
  }

  override set(count: number): void {
    this.head(this.resp3 ? Mark.Set : Mark.Array, count);
  }

  map(count: number): void {
    this.mapIn(this.format, count);
  }

  /** For HELLO, which answers in the format that it changes to. */
  mapIn(format: RespFormat, count: number): void {
    if (format === Format.Resp3) this.head(Mark.Map, count);
    else this.array(count * 2);
  }

  override pairs(count: number): void {
    this.array(this.resp3 ? count : count * 2);
  }

  override pair(): void {
    if (this.resp3) this.array(2);
  }

  protected openReply(): void {
    // The value is the whole reply.
  }

  protected openPush(kind: string, count: number): void {
    this.head(this.resp3 ? Mark.Push : Mark.Array, count + 1);
    this.bulkText(kind);
  }

  private head(mark: Mark, value: Int64): void {
    this.makeRoom(MAX_HEAD_BYTES);
    const { bytes } = this;
    bytes.view.setUint8(this.length, mark);
    const end = writeDecimal(bytes, this.length + 1, value);
    bytes.view.setUint16(end, CRLF);
    this.length = end + 2;
  }

  private endLine(): void {
    this.makeRoom(2);
    this.bytes.view.setUint16(this.length, CRLF);
    this.length += 2;
  }
}
