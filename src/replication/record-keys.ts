/** Which keys a record of effects names. */
import { type Effects, type Expiry, NO_EXPIRY, Op } from '../effects/format.js';
import { BadEffect, EffectReader } from '../effects/reader.js';
import type { Bytes, Slice } from '../protocol/bytes.js';
import { slotOf } from '../protocol/slots.js';

const FENCE_BYTES = 9;

export const NO_SLOT = -1;
export const EVERY_SLOT = -2;

/** For one of this node's own records. In a cluster, all its keys are in the slot of the first. */
export function slotOfRecord({ buffer }: Bytes, start: number): number {
  let at = start;
  while (buffer[at] === Op.Fence) at += FENCE_BYTES;
  const op: Op = buffer[at++];
  if (op === Op.EndRecord || op === Op.Flush) return op === Op.Flush ? EVERY_SLOT : NO_SLOT;
  let length = 0;
  for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7)
    length |= ((byte = buffer[at++]) & 0x7f) << shift;
  return slotOf(buffer, at, length);
}

/** A record that has been read through once, and so is well formed. */
export class RecordKeys implements Effects {
  /** A key may be here more than once. */
  readonly keys: Slice[] = [];
  /** If all that it does is to set its key to a string with no idle time. */
  plainValue: Slice | undefined = undefined;
  plainExpiry = NO_EXPIRY;
  flushes = false;
  sizeBytes = 0;
  private ends = 0;

  /** Throws BadEffect. */
  constructor(readonly pieces: readonly Slice[]) {
    let isEnded = false;
    for (const piece of pieces) {
      const reader = new EffectReader(piece);
      reader.readAll(this);
      this.sizeBytes += piece.length;
      isEnded = piece.length > 0 && piece.bytes.buffer[piece.start + reader.offset] === Op.EndRecord;
    }
    if (!isEnded || this.ends > 1) throw new BadEffect('a record does not end where its item does');
  }

  endRecord(): void {
    this.ends++;
  }

  flush(): void {
    this.flushes = true;
  }

  select(key: Slice): void {
    this.keys.push(key);
  }

  rename(source: Slice, target: Slice): void {
    this.keys.push(source, target);
  }

  putString(key: Slice, expiry: Expiry, value: Slice): void {
    const [{ start, length }] = this.pieces;
    const isAll =
      this.keys.length === 0 && this.pieces.length === 1 && value.start + value.length + 1 === start + length;
    if (isAll && expiry.idleMs === 0 && key.bytes.buffer[start] === Op.PutString) {
      this.plainValue = value;
      this.plainExpiry = expiry;
    }
    this.select(key);
  }

  putCollection(key: Slice): void {
    this.select(key);
  }

  remove(key: Slice): void {
    this.select(key);
  }

  setExpiry(key: Slice): void {
    this.select(key);
  }

  keepAlive(key: Slice): void {
    this.select(key);
  }

  fence(): void {}
  writeString(): void {}
  setClaim(): void {}
  push(): void {}
  drop(): void {}
  insert(): void {}
  replace(): void {}
  removeEqual(): void {}
  setField(): void {}
  addMember(): void {}
  setScore(): void {}
  removeMember(): void {}
  removeRanks(): void {}
  addJob(): void {}
  updateJob(): void {}
  removeJob(): void {}
}
