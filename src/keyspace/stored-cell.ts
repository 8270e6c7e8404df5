import type { HashIndex } from '../memory/hash-index.js';
import type { Heap } from '../memory/heap.js';
import { extensionBytesOf, type HashedKey, RecordField, shapeOf } from '../memory/record.js';
import { Geometry, type Move, NULL, offsetOf, type Ref } from '../memory/ref.js';
import { MAX_SMALL_BYTES } from '../memory/size-classes.js';
import { type Bytes, copyBytes, EMPTY } from '../protocol/bytes.js';
import type { EntryGuard } from './entry-guard.js';
import { Payload, payloadOffset } from './entry.js';

/** A larger payload gets a block of its own, so that adding a deadline or renaming never copies much. */
export const MAX_INLINE_ENTRY_BYTES = 1024;
/** Room to grow, for a large payload that is growing. Smaller ones get theirs from the size classes. */
const GROWTH = 1.25;

export function suits(capacity: number, needed: number): boolean {
  return needed <= capacity && needed * 2 > capacity;
}

/**
 * Where a locked entry keeps its payload, and how it moves to a block of another size. A change is in two steps:
 * `stage` takes the memory and may fail, and `install` cannot.
 */
export class StoredCell implements HashedKey {
  keyBytes: Bytes = EMPTY.bytes;
  keyStart = 0;
  keyLength = 0;
  hash = 0;

  /** NULL for an absent key that a lone reader did not need to lock. */
  entry = NULL;
  bytes: Bytes = EMPTY.bytes;
  start = 0;
  length = 0;
  protected block = NULL;

  private stagedEntry = NULL;
  private stagedExtensionBytes = 0;
  /** The block that the payload will be in: the present one, a new one, or NULL for inline. */
  private stagedBlock = NULL;
  private staged = false;

  constructor(
    readonly heap: Heap,
    private readonly index: HashIndex,
    private readonly guard: EntryGuard,
  ) {}

  /** The memory that the entry and its payload take. Not for a placeholder. */
  get storedBytes(): number {
    const { data } = this.heap;
    return data.sizeOf(this.entry) + (this.block === NULL ? 0 : data.sizeOf(this.block));
  }

  /** Whether a large payload can grow by this much without moving. */
  hasRoomFor(extraBytes: number): boolean {
    return this.block !== NULL && this.length + extraBytes <= this.heap.sizeOf(this.block);
  }

  /** Offers the entry and its payload to `move`, which is no change. The key must be a copy, not the entry's own. */
  relocate(move: Move): void {
    const { entry } = this;
    // Others mark the lock word under the latch, so it is copied under the latch.
    const bucket = this.guard.latch(this.hash);
    this.entry = move(entry);
    if (this.entry !== entry) this.index.replace(bucket, this.hash, entry, this.entry);
    this.guard.unlatch(bucket);
    if (this.block === NULL) this.locatePayload();
    else this.describePayload(move(this.block), this.length);
  }

  protected get extensionBytes(): number {
    return extensionBytesOf(this.heap.int(this.entry, RecordField.Shape));
  }

  protected locatePayload(): void {
    const { heap, entry } = this;
    const shape = heap.int(entry, RecordField.Shape);
    const bytes = heap.bytesOf(entry);
    const at = offsetOf(entry) + payloadOffset(shape);
    if ((shape & Payload.External) === 0) {
      this.block = NULL;
      this.bytes = bytes;
      this.start = at;
      this.length = (shape >> Payload.LengthShift) & Payload.LengthMask;
    } else {
      this.block = bytes.view.getInt32(at + Payload.Block, true) as Ref;
      this.bytes = heap.bytesOf(this.block);
      this.start = offsetOf(this.block);
      this.length = bytes.view.getInt32(at + Payload.Length, true);
    }
  }

  /**
   * Both steps at once, for the usual change of size: the payload stays inline and the extension as it is. Otherwise, or with
   * no memory, it returns false and has done nothing.
   */
  protected resizeInline(length: number, extensionBytes: number): boolean {
    const { heap, entry } = this;
    if (this.staged || this.block !== NULL || !heap.isData(entry)) return false;
    const shape = shapeOf(this.keyLength, extensionBytes);
    const at = payloadOffset(shape);
    if (this.start !== offsetOf(entry) + at || at + length > MAX_INLINE_ENTRY_BYTES) return false;
    if (!suits(heap.data.sizeOf(entry), at + length)) {
      const replacement = heap.data.tryOptional(at + length);
      if (replacement === NULL) return false;
      const keptBytes = at + Math.min(length, this.length);
      heap.copyUnits(entry, replacement, 1, (keptBytes + Geometry.UnitBytes - 1) >> Geometry.UnitShift);
      // Others mark the lock word under the latch, so it is copied under the latch.
      const bucket = this.guard.latch(this.hash);
      heap.copyUnits(entry, replacement, 0, 1);
      this.index.replace(bucket, this.hash, entry, replacement);
      this.guard.unlatch(bucket);
      heap.data.free(entry);
      this.entry = replacement;
      this.bytes = heap.bytesOf(replacement);
      this.start = offsetOf(replacement) + at;
    }
    heap.setInt(this.entry, RecordField.Shape, shape | (length << Payload.LengthShift));
    this.length = length;
    return true;
  }

  /** Throws OOM, but never for a payload and an extension that fit where they are. */
  protected stage(length: number, extensionBytes: number, growing = false): void {
    this.unstage();
    const { data } = this.heap;
    const fixedBytes = RecordField.HeaderBytes + extensionBytes + this.keyLength;
    const inline = length <= Payload.PointerBytes || fixedBytes + length <= MAX_INLINE_ENTRY_BYTES;
    this.staged = true;
    this.stagedBlock = NULL;
    if (!inline) {
      const fits = this.block !== NULL && suits(data.sizeOf(this.block), length);
      const roomy = growing && length > MAX_SMALL_BYTES ? Math.ceil(length * GROWTH) : length;
      this.stagedBlock = fits ? this.block : data.tryAllocate(roomy);
      if (this.stagedBlock === NULL && roomy > length) this.stagedBlock = data.tryAllocate(length);
    }
    const payloadBytes = inline ? length : Payload.PointerBytes;
    if ((inline || this.stagedBlock !== NULL) && this.stageEntry(payloadBytes, extensionBytes)) return;
    this.stageInPlace(length, extensionBytes);
  }

  /** Stages taking over another cell's payload, without copying it if it is external. Throws OOM. */
  protected stageMove(source: StoredCell, extensionBytes: number): void {
    if (source.block === NULL) return this.stage(source.length, extensionBytes);
    this.unstage();
    if (!this.stageEntry(Payload.PointerBytes, extensionBytes)) throw this.heap.data.full;
    this.staged = true;
    this.stagedBlock = source.block;
  }

  protected installMove(source: StoredCell): void {
    this.install(source.length, 0);
    if (source.block === NULL) copyBytes(source.bytes, source.start, this.bytes, this.start, source.length);
    else source.describePayload(NULL, 0);
  }

  /** Makes the staged memory the entry's, keeping the first `keep` bytes of the payload. */
  protected install(length: number, keep: number): void {
    const { heap, bytes, start, entry, block, stagedBlock } = this;
    if (this.stagedEntry !== NULL) this.moveTo(this.stagedEntry);
    // An inline payload is copied out before its first bytes become the pointer.
    if (stagedBlock !== NULL && stagedBlock !== block) {
      copyBytes(bytes, start, heap.bytesOf(stagedBlock), offsetOf(stagedBlock), keep);
    }
    this.describePayload(stagedBlock, length);
    if (stagedBlock === NULL && (block !== NULL || entry !== this.entry)) {
      copyBytes(bytes, start, this.bytes, this.start, keep);
    }
    if (block !== NULL && block !== stagedBlock) heap.free(block);
    if (entry !== this.entry) heap.free(entry);
    this.stagedEntry = NULL;
    this.staged = false;
  }

  /** Gives back memory that was staged and not installed. */
  protected unstage(): void {
    if (!this.staged) return;
    if (this.stagedEntry !== NULL) this.heap.free(this.stagedEntry);
    if (this.stagedBlock !== NULL && this.stagedBlock !== this.block) this.heap.free(this.stagedBlock);
    this.stagedEntry = NULL;
    this.staged = false;
  }

  protected dropPayload(): void {
    if (this.block !== NULL) this.heap.free(this.block);
    this.describePayload(NULL, 0);
  }

  private stageEntry(payloadBytes: number, extensionBytes: number): boolean {
    const { heap, entry } = this;
    if (
      this.hasExtension(extensionBytes) &&
      suits(heap.data.sizeOf(entry), this.entryBytesWith(payloadBytes))
    ) {
      return true;
    }
    this.stagedExtensionBytes = extensionBytes;
    this.stagedEntry = heap.data.tryAllocate(
      RecordField.HeaderBytes + extensionBytes + this.keyLength + payloadBytes,
    );
    return this.stagedEntry !== NULL;
  }

  /** With no memory to spare, a poor fit will do. */
  private stageInPlace(length: number, extensionBytes: number): void {
    this.unstage();
    const { data } = this.heap;
    if (!this.hasExtension(extensionBytes)) throw data.full;
    const inline = this.block === NULL;
    const needed = inline ? this.entryBytesWith(length) : length;
    if (needed > data.sizeOf(inline ? this.entry : this.block)) throw data.full;
    if (inline && length > Payload.LengthMask) throw data.full;
    this.staged = true;
    this.stagedBlock = this.block;
  }

  /** A placeholder from the reserve has no room for anything. */
  private hasExtension(extensionBytes: number): boolean {
    return this.heap.isData(this.entry) && this.extensionBytes >= extensionBytes;
  }

  private entryBytesWith(payloadBytes: number): number {
    return payloadOffset(this.heap.int(this.entry, RecordField.Shape)) + payloadBytes;
  }

  private moveTo(replacement: Ref): void {
    const { heap, entry, stagedExtensionBytes } = this;
    const from = heap.bytesOf(entry);
    const to = heap.bytesOf(replacement);
    const extensionAt = offsetOf(replacement) + RecordField.HeaderBytes;
    const kept = Math.min(this.extensionBytes, stagedExtensionBytes);
    copyBytes(from, offsetOf(entry) + RecordField.HeaderBytes, to, extensionAt, kept);
    copyBytes(this.keyBytes, this.keyStart, to, extensionAt + stagedExtensionBytes, this.keyLength);
    heap.setInt(replacement, RecordField.Shape, shapeOf(this.keyLength, stagedExtensionBytes));
    // Others mark the lock word under the latch, so it is copied under the latch.
    const bucket = this.guard.latch(this.hash);
    copyBytes(from, offsetOf(entry), to, offsetOf(replacement), RecordField.Shape);
    this.index.replace(bucket, this.hash, entry, replacement);
    this.guard.unlatch(bucket);
    this.entry = replacement;
  }

  private describePayload(block: Ref, length: number): void {
    const { heap, entry } = this;
    const shape = shapeOf(this.keyLength, this.extensionBytes);
    if (block === NULL) {
      heap.setInt(entry, RecordField.Shape, shape | (length << Payload.LengthShift));
    } else {
      const at = offsetOf(entry) + payloadOffset(shape);
      heap.bytesOf(entry).view.setInt32(at + Payload.Block, block, true);
      heap.bytesOf(entry).view.setInt32(at + Payload.Length, length, true);
      heap.setInt(entry, RecordField.Shape, shape | Payload.External);
    }
    this.locatePayload();
  }
}
