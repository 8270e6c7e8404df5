/**
 * Byte ranges that cost nothing to name. Making a typed-array view costs about as much as a whole command,
 * so views are made once for each buffer and ranges are offsets into them.
 */

/** One buffer, shared or not, with every view that the server needs of it. */
export class Bytes {
  readonly buffer: Buffer;
  readonly view: DataView;
  readonly words: Int32Array;
  /** Quicker to read than the buffer's. */
  readonly length: number;

  constructor(
    readonly memory: ArrayBufferLike,
    readonly offset = 0,
  ) {
    const length = memory.byteLength - offset;
    this.length = length;
    this.buffer = Buffer.from(memory, offset, length);
    this.view = new DataView(memory, offset, length);
    this.words = new Int32Array(memory, offset, Math.floor(length / 4));
  }

  static allocate(length: number): Bytes {
    return new Bytes(Buffer.allocUnsafeSlow(length).buffer);
  }

  /** A larger buffer that starts with the first `keep` bytes of this one. */
  grown(length: number, keep: number): Bytes {
    const larger = Bytes.allocate(length);
    copyBytes(this, 0, larger, 0, keep);
    return larger;
  }
}

/** A range of bytes that someone else owns. It is good until its owner next changes. */
export class Slice {
  constructor(
    readonly bytes: Bytes,
    readonly start: number,
    readonly length: number,
  ) {}

  /** Text is latin1 throughout the server: one character a byte, so any bytes survive the round trip. */
  static fromText(text: string): Slice {
    const slice = new Slice(Bytes.allocate(text.length), 0, text.length);
    slice.bytes.buffer.write(text, 'latin1');
    return slice;
  }

  text(): string {
    return this.bytes.buffer.toString('latin1', this.start, this.start + this.length);
  }

  /** A view of the same memory. */
  toBuffer(): Buffer {
    return this.bytes.buffer.subarray(this.start, this.start + this.length);
  }

  clone(): Slice {
    const copy = new Slice(Bytes.allocate(this.length), 0, this.length);
    this.copyTo(copy.bytes, 0);
    return copy;
  }

  copyTo(target: Bytes, at: number): void {
    copyBytes(this.bytes, this.start, target, at, this.length);
  }

  equals(other: Slice): boolean {
    return (
      this.length === other.length &&
      equalBytes(this.bytes, this.start, other.bytes, other.start, this.length)
    );
  }
}

export const EMPTY = Slice.fromText('');

/** Past this, a native call beats a loop of 32-bit moves. */
const LOOP_LIMIT_BYTES = 256;

/** The ranges must not overlap; `moveBytes` allows that. */
export function copyBytes(source: Bytes, from: number, target: Bytes, to: number, length: number): void {
  if (length > LOOP_LIMIT_BYTES) {
    // `set` and `copy` move shared memory a byte at a time unless both ends are aligned alike
    // (1,550 ns for 4 KiB). `fill` is a plain memcpy at any alignment (240 ns).
    target.buffer.fill(new Uint8Array(source.memory, source.offset + from, length), to, to + length);
    return;
  }
  const input = source.view;
  const output = target.view;
  if (length < 4) {
    for (let i = 0; i < length; i++) output.setUint8(to + i, input.getUint8(from + i));
    return;
  }
  const last = length - 4;
  let i = 0;
  for (; i + 12 <= last; i += 16) {
    output.setInt32(to + i, input.getInt32(from + i, true), true);
    output.setInt32(to + i + 4, input.getInt32(from + i + 4, true), true);
    output.setInt32(to + i + 8, input.getInt32(from + i + 8, true), true);
    output.setInt32(to + i + 12, input.getInt32(from + i + 12, true), true);
  }
  for (; i < last; i += 4) output.setInt32(to + i, input.getInt32(from + i, true), true);
  output.setInt32(to + last, input.getInt32(from + last, true), true);
}

export function moveBytes(bytes: Bytes, from: number, to: number, length: number): void {
  if (length > LOOP_LIMIT_BYTES) return void bytes.buffer.copyWithin(to, from, from + length);
  const { view } = bytes;
  if (to < from) {
    let i = 0;
    for (; i + 4 <= length; i += 4) view.setInt32(to + i, view.getInt32(from + i, true), true);
    for (; i < length; i++) view.setUint8(to + i, view.getUint8(from + i));
  } else {
    let i = length;
    for (; i >= 4; i -= 4) view.setInt32(to + i - 4, view.getInt32(from + i - 4, true), true);
    for (; i > 0; i--) view.setUint8(to + i - 1, view.getUint8(from + i - 1));
  }
}

export function equalBytes(a: Bytes, aStart: number, b: Bytes, bStart: number, length: number): boolean {
  if (length > LOOP_LIMIT_BYTES) {
    return a.buffer.compare(b.buffer, bStart, bStart + length, aStart, aStart + length) === 0;
  }
  const left = a.view;
  const right = b.view;
  if (length < 4) {
    for (let i = 0; i < length; i++)
      if (left.getUint8(aStart + i) !== right.getUint8(bStart + i)) return false;
    return true;
  }
  const last = length - 4;
  for (let i = 0; i < last; i += 4) {
    if (left.getInt32(aStart + i, true) !== right.getInt32(bStart + i, true)) return false;
  }
  return left.getInt32(aStart + last, true) === right.getInt32(bStart + last, true);
}

/** A view of the same memory. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
