/**
 * A claim: a lock, an idempotency claim, or the right to fill a cache entry. It is all in its cell, as a collection of
 * one element with no blocks, so that whatever copies, weighs or moves collections needs to know nothing of it.
 *
 *   0   root, always NULL; count, always 1 (cell.ts)
 *   8   fencing number, a float
 *   16  stage, one byte
 *   17  the owner's length, one byte
 *   18  owner, and then the result
 */
import { ClaimStage } from '../effects/format.js';
import { NULL } from '../memory/ref.js';
import { Slice } from '../protocol/bytes.js';
import { type Cell, CollectionField, type CollectionKind, countOf, rootOf, ValueType } from './cell.js';

const enum Field {
  Fence = CollectionField.Own,
  Stage = Fence + 8,
  OwnerLength = Stage + 1,
  Owner = OwnerLength + 1,
}

export const CLAIM_HEADER_BYTES: number = Field.Owner;

export class Claim {
  constructor(private readonly cell: Cell) {}

  get fence(): number {
    return this.cell.bytes.view.getFloat64(this.cell.start + Field.Fence, true);
  }

  get stage(): ClaimStage {
    return this.cell.bytes.buffer[this.cell.start + Field.Stage];
  }

  get isFinished(): boolean {
    return this.stage >= ClaimStage.Finished;
  }

  /** The stage, as users see it. */
  get state(): 'held' | 'loading' | 'finished' {
    return this.isFinished ? 'finished' : this.stage === ClaimStage.Loading ? 'loading' : 'held';
  }

  get owner(): Slice {
    const { bytes, start } = this.cell;
    return new Slice(bytes, start + Field.Owner, bytes.buffer[start + Field.OwnerLength]);
  }

  /** Empty unless the stage is FinishedWithResult. */
  get result(): Slice {
    const { bytes, start, length } = this.cell;
    const offset = Field.Owner + this.owner.length;
    return new Slice(bytes, start + offset, length - offset);
  }

  /** The slices must not be this cell's own. */
  set(fence: number, stage: ClaimStage, owner: Slice, result: Slice): void {
    const { cell } = this;
    cell.resize(Field.Owner + owner.length + result.length);
    const { bytes, start } = cell;
    bytes.view.setUint32(start + CollectionField.Count, 1, true);
    bytes.view.setFloat64(start + Field.Fence, fence, true);
    bytes.buffer[start + Field.Stage] = stage;
    bytes.buffer[start + Field.OwnerLength] = owner.length;
    owner.copyTo(bytes, start + Field.Owner);
    result.copyTo(bytes, start + Field.Owner + owner.length);
    cell.touch();
  }
}

export const CLAIM_KIND: CollectionKind = {
  name: 'claim',
  emptyBytes: CollectionField.Own,
  forEachBlock() {},
  relocate: () => 0,
  blockBytes: () => 0,
  contentBytes: (cell) => Math.max(cell.length - Field.Owner, 0),
  encoding: () => 'raw',
  copy(source, target) {
    const { fence, stage, owner, result } = new Claim(source);
    new Claim(target).set(fence, stage, owner, result);
  },
  verify(cell) {
    const { fence, stage, result } = new Claim(cell);
    const fits = stage === ClaimStage.FinishedWithResult ? result.length >= 0 : result.length === 0;
    const isKnown = stage <= ClaimStage.FinishedWithResult && Number.isSafeInteger(fence) && fence > 0;
    if (!fits || !isKnown || rootOf(cell) !== NULL || countOf(cell) !== 1)
      throw new Error('a claim is broken');
  },
};

/**
 * Whether a key stands for a string that someone is loading. A fill claims the cache key itself: a DEL would not touch
 * a second key, and a slow loader would then store a stale value.
 */
export function isLoading(key: Cell & { readonly type: ValueType }): boolean {
  return key.type === ValueType.Claim && new Claim(key).stage === ClaimStage.Loading;
}
