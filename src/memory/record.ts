/**
 * What a hash index needs to know of the blocks that it holds.
 *
 *   0   12 bytes   the owner's
 *   12  shape      bits 0-15: key length; bits 16-17: extension length in units of 8; the rest are the owner's
 *   16  extension  the owner's
 *   ..  key        then whatever else the owner keeps
 *
 * The key and its place never change while the block is in an index, so it can be read under the bucket's latch.
 */
import { type Bytes, copyBytes, Slice } from '../protocol/bytes.js';
import { offsetOf, type Ref } from './ref.js';
import type { Segments } from './segments.js';

export const enum RecordField {
  Shape = 12,
  HeaderBytes = 16,
  KeyLength = 0xffff,
  ExtensionShift = 16,
  /** The first bit of the shape that is the owner's. */
  OwnerShift = 18,
}

export function shapeOf(keyLength: number, extensionBytes: number): number {
  return keyLength | ((extensionBytes >> 3) << RecordField.ExtensionShift);
}

export function extensionBytesOf(shape: number): number {
  return ((shape >> RecordField.ExtensionShift) & 3) << 3;
}

export function keyOf(segments: Segments, record: Ref): Slice {
  const shape = segments.int(record, RecordField.Shape);
  const start = offsetOf(record) + RecordField.HeaderBytes + extensionBytesOf(shape);
  return new Slice(segments.bytesOf(record), start, shape & RecordField.KeyLength);
}

/** A key with its hash. */
export interface HashedKey {
  readonly keyBytes: Bytes;
  readonly keyStart: number;
  readonly keyLength: number;
  readonly hash: number;
}

/** Zeroes the header and writes the key. */
export function initRecord(segments: Segments, record: Ref, key: HashedKey, extensionBytes: number): void {
  for (let field = 0; field < RecordField.Shape; field += 4) segments.setInt(record, field, 0);
  segments.setInt(record, RecordField.Shape, shapeOf(key.keyLength, extensionBytes));
  const keyAt = offsetOf(record) + RecordField.HeaderBytes + extensionBytes;
  copyBytes(key.keyBytes, key.keyStart, segments.bytesOf(record), keyAt, key.keyLength);
}
