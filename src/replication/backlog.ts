import { quotable } from '../protocol/errors.js';
import { MAX_REPORTED_KEYS } from '../protocol/limits.js';
import { Frame } from './frame.js';
import { RecordKeys } from './record-keys.js';
import type { Slabs } from './slabs.js';

interface Kept {
  readonly frame: Uint8Array;
  /** The offset before it. */
  readonly before: number;
  /** It does not start in the middle of a record. */
  readonly isStart: boolean;
  next: Kept | undefined;
}

export interface Discarded {
  readonly changes: number;
  /** Otherwise the backlog does not reach back so far, and `changes` is an upper bound. */
  readonly isExact: boolean;
  /** The first few that they name. */
  readonly keys: string[];
}

/** About what a frame costs besides its bytes. */
const OVERHEAD_BYTES = 256;

/** The latest frames of changes. A replica keeps its primary's as they came, so the others can resume from it after a failover. */
export class Backlog {
  sizeBytes = 0;
  offset = 0;
  private isInRecord = false;
  private oldest: Kept | undefined = undefined;
  private latest: Kept | undefined = undefined;

  constructor(
    private readonly limitBytes: number,
    private readonly slabs: Slabs,
  ) {}

  reset(offset: number): void {
    this.trim(0);
    this.offset = offset;
    this.isInRecord = false;
  }

  /** Returns its copy of the frame, which is good until the next is added. */
  add(data: Uint8Array, offset: number, continued: boolean): Uint8Array {
    const frame = this.slabs.store(data);
    const kept = { frame, before: this.offset, isStart: !this.isInRecord, next: undefined };
    if (this.latest) this.latest.next = kept;
    this.latest = kept;
    this.oldest ??= kept;
    this.offset = offset;
    this.isInRecord = continued;
    this.sizeBytes += frame.length + OVERHEAD_BYTES;
    this.trim(this.limitBytes);
    return frame;
  }

  /** Undefined if some of them are no longer kept. */
  after(offset: number): Uint8Array[] | undefined {
    let kept = this.oldest;
    while (kept && !(kept.before === offset && kept.isStart)) kept = kept.next;
    if (kept === undefined && (offset !== this.offset || this.isInRecord)) return undefined;
    const frames: Uint8Array[] = [];
    for (; kept; kept = kept.next) frames.push(kept.frame);
    return frames;
  }

  /** What came after an offset, broadcasts aside. */
  describeAfter(offset: number): Discarded {
    const frames = this.after(offset)?.map((data) => new Frame(data));
    if (frames === undefined) return { changes: this.offset - offset, isExact: false, keys: [] };
    const keys = new Set<string>();
    let changes = 0;
    let pieces = [];
    for (const frame of frames) {
      for (const { isBroadcast, data } of frame.items()) {
        if (isBroadcast || (pieces.push(data) && frame.continued)) continue;
        changes++;
        for (const key of keys.size < MAX_REPORTED_KEYS
          ? new RecordKeys(pieces).keys.slice(0, MAX_REPORTED_KEYS)
          : [])
          keys.add(quotable(key.toBuffer()));
        pieces = [];
      }
    }
    return { changes, isExact: true, keys: [...keys].slice(0, MAX_REPORTED_KEYS) };
  }

  private trim(mostBytes: number): void {
    while (this.oldest && this.sizeBytes > mostBytes) {
      this.sizeBytes -= this.oldest.frame.length + OVERHEAD_BYTES;
      this.slabs.release(this.oldest.frame);
      this.oldest = this.oldest.next;
    }
    if (this.oldest === undefined) this.latest = undefined;
  }
}
