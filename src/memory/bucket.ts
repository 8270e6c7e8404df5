/**
 * A bucket is one cache line.
 *
 *   word 0      latch, for the whole chain (in an overflow bucket, a hash that leads to the chain)
 *   words 1-3   11 one-byte tags from the hashes' top bits, 0 for an empty place; the last byte is always 0
 *   word 4      the next bucket of the chain
 *   words 5-15  11 references to records
 *
 * Tags are compared four at a time, and let through a record with another key in about one hit of 70 and one
 * miss of 35.
 * The caller holds the chain's latch for everything here but `likelyMatch` and `hashOfOverflow`.
 */
import { equalBytes } from '../protocol/bytes.js';
import type { Heap } from './heap.js';
import { extensionBytesOf, type HashedKey, RecordField } from './record.js';
import { type Move, NULL, offsetOf, type Ref, wordOf } from './ref.js';

export const enum Bucket {
  Latch = 0,
  Tags = 1,
  Next = 4,
  Records = 5,
  Places = 11,
  Words = 16,
  Bytes = 64,
}

function tagOf(hash: number): number {
  return hash >>> 24 || 1;
}

/** One bit for each byte of `word` that equals the same byte of `tags`. */
function bytesMatching(word: number, tags: number): number {
  const difference = word ^ tags;
  const topBits = ~(((difference & 0x7f7f7f7f) + 0x7f7f7f7f) | difference | 0x7f7f7f7f);
  // The product gathers the four top bits in its own top four.
  return Math.imul(topBits, 0x00204081) >>> 28;
}

/** One bit for each place that has the tag. It has no branch, since where a key lies cannot be predicted. */
function placesMatching(words: Int32Array, at: number, tag: number): number {
  const tags = Math.imul(tag, 0x01010101);
  const low = bytesMatching(words[at + Bucket.Tags], tags);
  const middle = bytesMatching(words[at + Bucket.Tags + 1], tags);
  return low | (middle << 4) | ((bytesMatching(words[at + Bucket.Tags + 2], tags) & 7) << 8);
}

function lastPlace(places: number): number {
  return 31 - Math.clz32(places);
}

function setPlace(words: Int32Array, at: number, place: number, tag: number, record: Ref): void {
  const shift = (place & 3) << 3;
  const tagWord = at + Bucket.Tags + (place >> 2);
  words[tagWord] = (words[tagWord] & ~(0xff << shift)) | (tag << shift);
  words[at + Bucket.Records + place] = record;
}

function hasKey(heap: Heap, record: Ref, key: HashedKey): boolean {
  const bytes = heap.bytesOf(record);
  const shape = bytes.words[wordOf(record) + (RecordField.Shape >> 2)];
  if ((shape & RecordField.KeyLength) !== key.keyLength) return false;
  const start = offsetOf(record) + RecordField.HeaderBytes + extensionBytesOf(shape);
  return equalBytes(bytes, start, key.keyBytes, key.keyStart, key.keyLength);
}

export function nextBucket(heap: Heap, bucket: Ref): Ref {
  return heap.ref(bucket, Bucket.Next * 4);
}

export function findInChain(heap: Heap, chain: Ref, key: HashedKey): Ref {
  const tag = tagOf(key.hash);
  for (let bucket = chain; bucket !== NULL; bucket = nextBucket(heap, bucket)) {
    const words = heap.wordsOf(bucket);
    const at = wordOf(bucket);
    for (let found = placesMatching(words, at, tag); found !== 0; found ^= 1 << lastPlace(found)) {
      const record = words[at + Bucket.Records + lastPlace(found)] as Ref;
      if (hasKey(heap, record, key)) return record;
    }
  }
  return NULL;
}

/** The block that a lookup would probably read after this bucket. Read without the latch, it is only a guess. */
export function likelyMatch(heap: Heap, bucket: Ref, hash: number): Ref {
  const words = heap.wordsOf(bucket);
  const at = wordOf(bucket);
  const found = placesMatching(words, at, tagOf(hash));
  // With no match, the bit below the places stands for the next bucket, which is the word before the records.
  return words[at + Bucket.Next + lastPlace((found << 1) | 1)] as Ref;
}

/** Returns false, having changed nothing, if the chain is full. */
export function addToChain(heap: Heap, chain: Ref, hash: number, record: Ref): boolean {
  for (let bucket = chain; bucket !== NULL; bucket = nextBucket(heap, bucket)) {
    const words = heap.wordsOf(bucket);
    const at = wordOf(bucket);
    const empty = placesMatching(words, at, 0);
    if (empty === 0) continue;
    setPlace(words, at, lastPlace(empty), tagOf(hash), record);
    return true;
  }
  return false;
}

/** Empties a bucket, leaving its latch alone. */
export function clearBucket(heap: Heap, bucket: Ref): void {
  const words = heap.wordsOf(bucket);
  for (let word: number = Bucket.Tags; word < Bucket.Words; word++) words[wordOf(bucket) + word] = 0;
}

export function extendChain(heap: Heap, chain: Ref, hash: number, overflow: Ref): void {
  clearBucket(heap, overflow);
  heap.setInt(overflow, Bucket.Latch * 4, hash);
  heap.setInt(overflow, Bucket.Next * 4, nextBucket(heap, chain));
  heap.setInt(chain, Bucket.Next * 4, overflow);
}

export function hashOfOverflow(heap: Heap, overflow: Ref): number {
  return heap.int(overflow, Bucket.Latch * 4);
}

export function relocateChain(heap: Heap, chain: Ref, move: Move): void {
  for (let bucket = chain; nextBucket(heap, bucket) !== NULL; bucket = nextBucket(heap, bucket)) {
    heap.setInt(bucket, Bucket.Next * 4, move(nextBucket(heap, bucket)));
  }
}

/** Puts `replacement` in the place of `record`. NULL removes it, and frees an overflow bucket that this empties. */
export function replaceInChain(heap: Heap, chain: Ref, hash: number, record: Ref, replacement: Ref): void {
  let previous = NULL;
  for (let bucket = chain; bucket !== NULL; previous = bucket, bucket = nextBucket(heap, bucket)) {
    const words = heap.wordsOf(bucket);
    const at = wordOf(bucket);
    for (let found = placesMatching(words, at, tagOf(hash)); found !== 0; found ^= 1 << lastPlace(found)) {
      const place = lastPlace(found);
      if (words[at + Bucket.Records + place] !== record) continue;
      setPlace(words, at, place, replacement === NULL ? 0 : tagOf(hash), replacement);
      const tags = words[at + Bucket.Tags] | words[at + Bucket.Tags + 1] | words[at + Bucket.Tags + 2];
      if (tags === 0 && previous !== NULL) {
        heap.setInt(previous, Bucket.Next * 4, nextBucket(heap, bucket));
        heap.free(bucket);
      }
      return;
    }
  }
  throw new Error(`record ${record} is not in its bucket`);
}

export function collectChain(heap: Heap, chain: Ref, records: Ref[]): void {
  for (let bucket = chain; bucket !== NULL; bucket = nextBucket(heap, bucket)) {
    const words = heap.wordsOf(bucket);
    for (let place = 0; place < Bucket.Places; place++) {
      const record = words[wordOf(bucket) + Bucket.Records + place] as Ref;
      if (record !== NULL) records.push(record);
    }
  }
}
