import { Bytes } from '../protocol/bytes.js';
import { Geometry, NULL, type Ref, wordOf } from './ref.js';

/**
 * glibc hands out large buffers 16 bytes past a page boundary. Skipping 48 more puts every 64-byte block on a
 * cache line of its own. Elsewhere this only wastes 48 bytes.
 */
const LINE_SKEW_BYTES = 48;

/** Reads and writes shared memory by reference. Fields are byte offsets into the block, multiples of 4. */
export class Segments {
  private readonly segments: Bytes[];
  private readonly segmentWords: Int32Array[];
  private readonly segmentUnits: BigInt64Array[];

  /** The system commits a page only when it is first touched. */
  static allocateSegment(pages: number): SharedArrayBuffer {
    return new SharedArrayBuffer(LINE_SKEW_BYTES + pages * Geometry.PageBytes);
  }

  constructor(memory: SharedArrayBuffer[]) {
    this.segments = memory.map((segment) => new Bytes(segment, LINE_SKEW_BYTES));
    this.segmentWords = this.segments.map(({ words }) => words);
    this.segmentUnits = memory.map((segment) => new BigInt64Array(segment, LINE_SKEW_BYTES));
  }

  bytesOf(ref: Ref): Bytes {
    return this.segments[ref >>> Geometry.SegmentShift];
  }

  wordsOf(ref: Ref): Int32Array {
    return this.segmentWords[ref >>> Geometry.SegmentShift];
  }

  int(ref: Ref, field: number): number {
    return this.wordsOf(ref)[wordOf(ref) + (field >> 2)];
  }

  setInt(ref: Ref, field: number, value: number): void {
    this.wordsOf(ref)[wordOf(ref) + (field >> 2)] = value;
  }

  /** Copies the units from `first` up to `end` of one block to the same place in another, at twice the speed of `copyBytes`. */
  copyUnits(source: Ref, target: Ref, first: number, end: number): void {
    const input = this.segmentUnits[source >>> Geometry.SegmentShift];
    const output = this.segmentUnits[target >>> Geometry.SegmentShift];
    const from = source & Geometry.UnitInSegment;
    const to = target & Geometry.UnitInSegment;
    for (let unit = first; unit < end; unit++) output[to + unit] = input[from + unit];
  }

  /**
   * Starts loading the first cache line of each block. The loop is as short as it can be, so that the processor runs
   * far enough ahead for the misses to overlap. The result only keeps the reads from being optimised out.
   */
  touchAll(refs: Int32Array, count: number): number {
    const segment = refs[0] >>> Geometry.SegmentShift;
    const words = this.segmentWords[segment];
    let sum = 0;
    for (let i = 0; i < count; i++) {
      const ref = refs[i] as Ref;
      sum ^= ref >>> Geometry.SegmentShift === segment ? words[wordOf(ref)] : this.int(ref, 0);
    }
    return sum;
  }

  /** NULL for bits that name no place in any segment. */
  ifAddressable(ref: Ref): Ref {
    const segment = ref >>> Geometry.SegmentShift;
    return segment < this.segmentWords.length && wordOf(ref) < this.segmentWords[segment].length ? ref : NULL;
  }

  ref(ref: Ref, field: number): Ref {
    return this.int(ref, field) as Ref;
  }
}
