// Where messages are encoded. A row encodes millions, and joining them as strings takes several times as long.

/** A native copy costs as much as a loop over about this many characters. */
const SHORT_TEXT = 48;

export class Output {
  private bytes = Buffer.allocUnsafe(1024);
  private length = 0;

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  /** One byte a character. */
  text(text: string): void {
    const count = text.length;
    this.reserve(count);
    const { bytes, length } = this;
    if (count > SHORT_TEXT) bytes.write(text, length, 'latin1');
    else for (let at = 0; at < count; at++) bytes[length + at] = text.charCodeAt(at);
    this.length += count;
  }

  /** Returns a copy of what was written, and starts again. */
  take(): Buffer {
    const taken = Buffer.allocUnsafe(this.length);
    this.bytes.copy(taken, 0, 0, this.length);
    this.length = 0;
    return taken;
  }

  private reserve(count: number): void {
    if (this.length + count > this.bytes.length)
      this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
  }
}

/** What `write` writes, as a latin1 string. */
export function written(write: (output: Output) => void): string {
  const output = new Output();
  write(output);
  return output.take().toString('latin1');
}
