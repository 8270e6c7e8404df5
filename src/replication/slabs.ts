/**
 * Shared memory for frames, used again and again. With a buffer for each frame, and another for each thread that it was
 * posted to, the collectors took half as long as the writes themselves.
 */
const SLAB_BYTES = 4 * 1024 * 1024;
/**
 * A larger frame could leave much of a slab unused, and gets a buffer of its own. Slabs are never given back, so a shift
 * from small writes to such large ones can double the backlog's memory.
 */
const MOST_FRAME_BYTES = SLAB_BYTES / 8;

export class Slabs {
  /** The holds on each slab that has any. The one that is being filled has one for that. */
  private readonly holds = new Map<ArrayBufferLike, number>();
  /** None is ever dropped, since shared memory does not prompt a collection. */
  private readonly spare: ArrayBufferLike[] = [];
  private filling: Buffer | undefined = undefined;
  private usedBytes = 0;

  /** A copy, with one hold on it. */
  store(frame: Uint8Array): Uint8Array {
    if (frame.length > MOST_FRAME_BYTES) return new Uint8Array(frame);
    if (this.filling === undefined || this.usedBytes + frame.length > SLAB_BYTES) {
      if (this.filling) this.release(this.filling);
      this.filling = Buffer.from(this.spare.pop() ?? new SharedArrayBuffer(SLAB_BYTES));
      this.holds.set(this.filling.buffer, 1);
      this.usedBytes = 0;
    }
    const copy = this.filling.subarray(this.usedBytes, this.usedBytes + frame.length);
    this.usedBytes += frame.length;
    // On shared memory this is quicker than `set`: see `copyBytes`.
    copy.fill(frame);
    this.hold(copy);
    return copy;
  }

  /** A frame keeps its bytes while it has a hold. These two do nothing for one that is in no slab. */
  hold({ buffer }: Uint8Array): void {
    const holds = this.holds.get(buffer);
    if (holds !== undefined) this.holds.set(buffer, holds + 1);
  }

  release({ buffer }: Uint8Array): void {
    const holds = this.holds.get(buffer);
    if (holds === undefined) return;
    if (holds > 1) return void this.holds.set(buffer, holds - 1);
    this.holds.delete(buffer);
    this.spare.push(buffer);
  }
}
