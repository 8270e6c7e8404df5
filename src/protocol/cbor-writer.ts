import { type Bytes, copyBytes } from './bytes.js';
import { Follows, fromHalf, Major, Simple, toHalf } from './cbor.js';
import type { CommandError } from './errors.js';
import { Format } from './format.js';
import type { Int64 } from './int64.js';
import { ReplyWriter } from './reply-writer.js';

const MAX_HEAD_BYTES = 9;
const OK_AND_A_SPARE_BYTE = 0x624f4b00;
const OK_BYTES = 3;

/** Plain CBOR in its shortest form. cbor-x takes 580 ns for a GET's reply, more than the whole command. */
export class CborWriter extends ReplyWriter {
  readonly format = Format.Cbor;

  end(): void {
    // Every array states its length.
  }

  override answerWith(id: number, source: Bytes, start: number, length: number): void {
    if (length > 0xff) return super.answerWith(id, source, start, length);
    let at = this.openShort(id, MAX_HEAD_BYTES + length);
    const { bytes } = this;
    if (length >= Follows.One) bytes.view.setUint8(at++, Major.Bytes + Follows.One);
    bytes.view.setUint8(at++, length >= Follows.One ? length : Major.Bytes + length);
    copyBytes(source, start, bytes, at, length);
    this.length = at + length;
  }

  override answerOk(id: number): void {
    const at = this.openShort(id, MAX_HEAD_BYTES);
    this.bytes.view.setUint32(at, OK_AND_A_SPARE_BYTE);
    this.length = at + OK_BYTES;
  }

  failure(id: number, error: CommandError): void {
    this.array(3);
    this.head(Major.Unsigned, id);
    this.null();
    this.error(error);
  }

  error({ code, message }: CommandError): void {
    this.map(2);
    for (const text of ['code', code, 'message']) this.status(text);
    this.head(Major.Text, Buffer.byteLength(message));
    this.utf8(message);
  }

  status(text: string): void {
    this.head(Major.Text, text.length);
    this.ascii(text);
  }

  bulkAt(source: Bytes, start: number, length: number): void {
    this.expect(length);
    this.head(Major.Bytes, length);
    this.copy(source, start, length);
  }

  integer(value: Int64): void {
    if (typeof value === 'number' && value >= 0) this.head(Major.Unsigned, value);
    else if (typeof value === 'number') this.head(Major.Negative, -1 - value);
    else if (value >= 0n) this.longHead(Major.Unsigned, value);
    else this.longHead(Major.Negative, -1n - value);
  }

  double(value: number): void {
    this.makeRoom(MAX_HEAD_BYTES);
    const { view } = this.bytes;
    const at = this.length + 1;
    if (Math.fround(value) !== value) {
      view.setFloat64(at, value);
      this.finishHead(Simple.Double, 8);
    } else if (fromHalf(toHalf(value)) !== value) {
      view.setFloat32(at, value);
      this.finishHead(Simple.Single, 4);
    } else {
      view.setUint16(at, toHalf(value));
      this.finishHead(Simple.Half, 2);
    }
  }

  null(): void {
    this.byte(Simple.Null);
  }

  array(count: number): void {
    this.head(Major.Array, count);
  }

  map(count: number): void {
    this.head(Major.Map, count);
  }

  protected openReply(id: number): void {
    this.byte(Major.Array + 2);
    this.head(Major.Unsigned, id);
  }

  protected openPush(kind: string, count: number): void {
    this.array(count + 2);
    this.integer(0);
    this.status(kind);
  }

  /** As `begin`, with room made once for the whole reply. Returns where its value goes. */
  private openShort(id: number, valueBytes: number): number {
    this.makeRoom(1 + MAX_HEAD_BYTES + valueBytes);
    const { view } = this.bytes;
    const at = (this.messageStart = this.length);
    const array = (Major.Array + 2) << 8;
    if (id > 0xffff) {
      view.setUint16(at, array | Follows.Four);
      view.setUint32(at + 2, id);
      return at + 6;
    }
    if (id > 0xff) {
      view.setUint16(at, array | Follows.Two);
      view.setUint16(at + 2, id);
      return at + 4;
    }
    view.setUint16(at, array | Math.min(id, Follows.One));
    view.setUint8(at + 2, id);
    return id < Follows.One ? at + 2 : at + 3;
  }

  private head(major: Major, value: number): void {
    this.makeRoom(MAX_HEAD_BYTES);
    const { view } = this.bytes;
    if (value < Follows.One) {
      this.finishHead(major + value, 0);
    } else if (value <= 0xff) {
      view.setUint8(this.length + 1, value);
      this.finishHead(major + Follows.One, 1);
    } else if (value <= 0xffff) {
      view.setUint16(this.length + 1, value);
      this.finishHead(major + Follows.Two, 2);
    } else if (value <= 0xffffffff) {
      view.setUint32(this.length + 1, value);
      this.finishHead(major + Follows.Four, 4);
    } else {
      this.longHead(major, BigInt(value));
    }
  }

  private longHead(major: Major, value: bigint): void {
    this.makeRoom(MAX_HEAD_BYTES);
    this.bytes.view.setBigUint64(this.length + 1, value);
    this.finishHead(major + Follows.Eight, 8);
  }

  private finishHead(first: number, following: number): void {
    this.bytes.view.setUint8(this.length, first);
    this.length += 1 + following;
  }
}
