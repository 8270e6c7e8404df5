/** Keeps the rows of neighbouring threads off each other's cache lines. */
const GAP = 16;

/** Shared numbers. Each thread adds to its own row without atomics, and readers sum the rows. */
export class Tally {
  private readonly all: Float64Array;
  private readonly own: Float64Array;
  private readonly stride: number;

  static allocate(threads: number, cells: number): SharedArrayBuffer {
    return new SharedArrayBuffer(threads * (cells + GAP) * Float64Array.BYTES_PER_ELEMENT);
  }

  constructor(memory: SharedArrayBuffer, thread: number, cells: number) {
    this.stride = cells + GAP;
    this.all = new Float64Array(memory);
    this.own = this.all.subarray(thread * this.stride, thread * this.stride + cells);
  }

  add(cell: number, amount = 1): void {
    this.own[cell] += amount;
  }

  /** What this thread has added. */
  share(cell: number): number {
    return this.own[cell];
  }

  /** Exact when no thread is counting. Otherwise rows are read at different moments. */
  total(cell: number): number {
    let sum = 0;
    for (let index = cell; index < this.all.length; index += this.stride) sum += this.all[index];
    return Math.max(sum, 0);
  }

  /** In every thread's row. */
  clear(first: number, count: number): void {
    for (let index = first; index < this.all.length; index += this.stride)
      this.all.fill(0, index, index + count);
  }
}
