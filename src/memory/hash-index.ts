/**
 * A concurrent hash index of records, which grows and shrinks one bucket at a time (linear hashing).
 *
 *   directory -> pages of 512 buckets -> overflow buckets
 *
 * With n buckets, a hash belongs to its low bits under the mask that covers n, or under half that mask if that
 * bucket does not exist yet. Adding bucket n splits one older bucket under that bucket's latch, so whoever holds a
 * latch and sees n unchanged has the right bucket. At 7 records a bucket the index costs 9.6 to 10.3 bytes a record.
 */
import { copyBytes } from '../protocol/bytes.js';
import {
  acquireLatch,
  LINE_WORDS,
  pauseForLatch,
  releaseLatch,
  sharedWords,
  tryLatch,
} from '../sync/latch.js';
import type { Allocator } from './allocator.js';
import {
  addToChain,
  Bucket,
  clearBucket,
  collectChain,
  extendChain,
  findInChain,
  likelyMatch,
  nextBucket,
  relocateChain,
  replaceInChain,
} from './bucket.js';
import type { Heap } from './heap.js';
import { type HashedKey, keyOf, RecordField } from './record.js';
import { advance, type Move, NULL, offsetOf, type Ref, wordOf } from './ref.js';
import { nextCursor } from './scan-cursor.js';

const enum Size {
  PageShift = 9,
  PageBuckets = 1 << PageShift,
  /** The heap keeps room for one of these: see INDEX_PAGE_BYTES. */
  PageBytes = PageBuckets * Bucket.Bytes,
  /** Enough for 235 million records. Past that, chains lengthen. */
  MaxBuckets = 1 << 25,
  MaxPages = MaxBuckets >> PageShift,
}

const enum Control {
  /** Changed under the resize latch and the latches of the buckets concerned. */
  Buckets = 0,
  ResizeLatch = 16,
  Directory = 32,
  /** One line for each thread: the records that it added less those that it removed. */
  Counts = Directory + Size.MaxPages,
}

/** Enough for the cache misses to overlap, and few enough that what they load is still there when it is used. */
export const MAX_PREFETCH = 64;

const SPLIT_LOAD = 7;
const MERGE_LOAD = 2;
/** Summing the counts reads other threads' cache lines, so it is done once in this many changes. */
const CHANGES_PER_CHECK = 16;
/** More than those changes can call for, so that the index catches up after a skipped turn. */
const STEPS_PER_CHECK = 12;

function maskFor(buckets: number): number {
  return -1 >>> Math.clz32(buckets - 1);
}

export class HashIndex {
  private readonly control: Int32Array;
  private readonly ownCount: number;
  private changes = 0;
  /** Only keeps reads from being optimised out. */
  private touched = 0;
  private expected = 0;
  private readonly overflowed = new Int32Array(MAX_PREFETCH);
  private readonly moving: Ref[] = [];
  private readonly spareBuckets: Ref[] = [];

  static allocate(threads: number, heap: Heap, allocator: Allocator): SharedArrayBuffer {
    const memory = sharedWords(Control.Counts + threads * LINE_WORDS);
    const control = new Int32Array(memory);
    control[Control.Directory] = zeroed(heap, allocator.allocate(Size.PageBytes));
    control[Control.Buckets] = Size.PageBuckets;
    return memory;
  }

  constructor(
    memory: SharedArrayBuffer,
    thread: number,
    private readonly heap: Heap,
    private readonly allocator: Allocator,
  ) {
    this.control = new Int32Array(memory);
    this.ownCount = Control.Counts + thread * LINE_WORDS;
  }

  get buckets(): number {
    return this.control[Control.Buckets];
  }

  /** Approximate while other threads write. */
  get size(): number {
    let sum = 0;
    for (let line: number = Control.Counts; line < this.control.length; line += LINE_WORDS) {
      sum = (sum + this.control[line]) | 0;
    }
    return sum;
  }

  /** The hash's bucket, for a caller that has the index to itself or only wants a guess. */
  bucketFor(hash: number): Ref {
    return this.locate(hash, this.buckets);
  }

  /** Latches the hash's bucket and returns it. */
  latch(hash: number): Ref {
    for (;;) {
      const { buckets } = this;
      const bucket = this.locate(hash, buckets);
      const words = this.heap.wordsOf(bucket);
      // The latches of a page that has moved stay taken for good, so a wait always ends in a fresh look.
      if (!tryLatch(words, wordOf(bucket))) pauseForLatch(words, wordOf(bucket));
      else if (buckets === this.buckets || bucket === this.bucketFor(hash)) return bucket;
      else this.unlatch(bucket);
    }
  }

  unlatch(bucket: Ref): void {
    releaseLatch(this.heap.wordsOf(bucket), wordOf(bucket));
  }

  find(bucket: Ref, key: HashedKey): Ref {
    return findInChain(this.heap, bucket, key);
  }

  /** Returns false if there is no memory for an overflow bucket. Call `rebalance` once the latch is released. */
  insert(bucket: Ref, hash: number, record: Ref): boolean {
    if (!addToChain(this.heap, bucket, hash, record)) {
      const overflow = this.allocateOverflow();
      if (overflow === NULL) return false;
      extendChain(this.heap, bucket, hash, overflow);
      addToChain(this.heap, bucket, hash, record);
    }
    this.control[this.ownCount]++;
    this.changes++;
    return true;
  }

  replace(bucket: Ref, hash: number, record: Ref, replacement: Ref): void {
    replaceInChain(this.heap, bucket, hash, record, replacement);
  }

  /** Call `rebalance` once the latch is released. */
  remove(bucket: Ref, hash: number, record: Ref): void {
    replaceInChain(this.heap, bucket, hash, record, NULL);
    this.control[this.ownCount]--;
    this.changes++;
  }

  /**
   * Starts loading the buckets, then the records, of a batch of hashes. Each loop's cache misses overlap, where a
   * lookup would wait for them one at a time. The result means nothing: it keeps the reads from being optimised out.
   */
  prefetch(hashes: Int32Array, count: number, scratch: Int32Array): number {
    const { heap, buckets } = this;
    for (let i = 0; i < count; i++) scratch[i] = this.locate(hashes[i], buckets);
    let sum = heap.touchAll(scratch, count);
    // A record that is in an overflow bucket takes a third round.
    const { overflowed } = this;
    let late = 0;
    for (let i = 0; i < count; i++) {
      const bucket = scratch[i] as Ref;
      const next = likelyMatch(heap, bucket, hashes[i]);
      scratch[i] = next;
      overflowed[late] = i;
      late += +(next === nextBucket(heap, bucket)) & +(next !== NULL);
    }
    sum ^= heap.touchAll(scratch, count);
    for (let i = 0; i < late; i++) {
      // The bucket may have been freed since, and hold anything.
      scratch[i] = heap.ifAddressable(
        likelyMatch(heap, scratch[overflowed[i]] as Ref, hashes[overflowed[i]]),
      );
    }
    return sum ^ heap.touchAll(scratch, late);
  }

  /** Calls `visit` for each record of the cursor's bucket, under its latch. Returns the next cursor. */
  scan(cursor: number, visit: (record: Ref) => void): number {
    const bucket = this.latch(cursor);
    // Whether this bucket has been split cannot change while it is latched, though the count can.
    const { buckets } = this;
    const mask = maskFor(buckets);
    const upperHalf = (cursor & (mask >> 1)) + (mask >> 1) + 1;
    const records: Ref[] = [];
    collectChain(this.heap, bucket, records);
    try {
      for (const record of records) visit(record);
    } finally {
      this.unlatch(bucket);
    }
    return nextCursor(cursor, upperHalf < buckets ? mask : mask >> 1);
  }

  /** Calls `visit` for each record of the hash's bucket, under its latch, unless that would mean waiting. */
  tryVisit(hash: number, visit: (record: Ref) => void): void {
    const bucket = this.bucketFor(hash);
    if (!tryLatch(this.heap.wordsOf(bucket), wordOf(bucket))) return;
    const records: Ref[] = [];
    if (bucket === this.bucketFor(hash)) collectChain(this.heap, bucket, records);
    for (const record of records) visit(record);
    this.unlatch(bucket);
  }

  /** Splits or merges a few buckets if the load calls for it. The caller holds no bucket's latch. */
  rebalance(): void {
    if (this.changes < CHANGES_PER_CHECK) return;
    this.changes = 0;
    this.resize(STEPS_PER_CHECK);
  }

  /** Grows ahead of need, and this thread will not shrink it again until it is told 0. Splitting is cheapest early. */
  expect(records: number): void {
    this.expected = records;
    this.resize(Infinity);
  }

  /** Shrinks to fit and frees the pages that fall out of use. No other thread may be using the index. */
  trim(): void {
    this.resize(Infinity);
    this.freeSparePages(() => true);
  }

  /** Whether shrinking has left pages with no bucket in use. */
  get hasSparePages(): boolean {
    return this.pagesInUse < Size.MaxPages && this.control[Control.Directory + this.pagesInUse] !== NULL;
  }

  /**
   * A thread that read the number of buckets before a merge may still latch a bucket on a spare page. `othersHaveLeft`
   * is asked while that number cannot change, and must have seen each other thread away from the index.
   */
  freeSparePages(othersHaveLeft: () => boolean): void {
    if (!tryLatch(this.control, Control.ResizeLatch)) return;
    const end = othersHaveLeft() ? Size.MaxPages : 0;
    for (let page = this.pagesInUse; page < end; page++) {
      const ref = this.control[Control.Directory + page] as Ref;
      if (ref === NULL) break;
      this.heap.free(ref);
      this.control[Control.Directory + page] = NULL;
    }
    releaseLatch(this.control, Control.ResizeLatch);
  }

  /** Offers the overflow buckets of the hash's chain. */
  relocateOverflow(hash: number, move: Move): void {
    const bucket = this.latch(hash);
    relocateChain(this.heap, bucket, move);
    this.unlatch(bucket);
  }

  /** NULL past the last. Without a latch, it is only a guess. */
  pageAt(number: number): Ref {
    return number < Size.MaxPages ? (this.control[Control.Directory + number] as Ref) : NULL;
  }

  /**
   * Moves a page to `place`, unless it has been freed. Returns whichever block is left over, which the caller frees
   * once it has seen each other thread away from the index.
   */
  replacePage(number: number, place: Ref): Ref {
    const { heap } = this;
    acquireLatch(this.control, Control.ResizeLatch);
    const page = this.pageAt(number);
    if (page !== NULL) {
      const words = Size.PageBuckets * Bucket.Words;
      for (let at = 0; at < words; at += Bucket.Words) acquireLatch(heap.wordsOf(page), wordOf(page) + at);
      copyBytes(heap.bytesOf(page), offsetOf(page), heap.bytesOf(place), offsetOf(place), Size.PageBytes);
      for (let at = 0; at < words; at += Bucket.Words) heap.wordsOf(place)[wordOf(place) + at] = 0;
      Atomics.store(this.control, Control.Directory + number, place);
    }
    releaseLatch(this.control, Control.ResizeLatch);
    return page === NULL ? place : page;
  }

  /** The index's own blocks. For checks: all threads must be still. */
  *blocks(): Generator<Ref> {
    for (let page = 0; page < Size.MaxPages && this.control[Control.Directory + page] !== NULL; page++) {
      yield this.control[Control.Directory + page] as Ref;
    }
    for (let number = 0; number < this.buckets; number++) {
      const first = nextBucket(this.heap, this.bucketAt(number));
      for (let overflow = first; overflow !== NULL; overflow = nextBucket(this.heap, overflow))
        yield overflow;
    }
  }

  private get pagesInUse(): number {
    return ((this.buckets - 1) >> Size.PageShift) + 1;
  }

  private locate(hash: number, buckets: number): Ref {
    const mask = maskFor(buckets);
    const number = hash & mask;
    // Drops the top bit if that bucket does not exist yet. A branch here would be mispredicted half the time.
    return this.bucketAt(number & (mask >> (((buckets - 1 - number) >> 31) & 1)));
  }

  private bucketAt(number: number): Ref {
    const page = this.control[Control.Directory + (number >> Size.PageShift)] as Ref;
    return advance(page, (number & (Size.PageBuckets - 1)) * Bucket.Bytes);
  }

  private resize(steps: number): void {
    const size = Math.max(this.size, this.expected);
    const crowded = (): boolean => size > this.buckets * SPLIT_LOAD && this.buckets < Size.MaxBuckets;
    const sparse = (): boolean => size < this.buckets * MERGE_LOAD && this.buckets > Size.PageBuckets;
    if (!(crowded() || sparse()) || !tryLatch(this.control, Control.ResizeLatch)) return;
    for (let step = 0; step < steps; step++) {
      if (!(crowded() ? this.split() : sparse() && this.merge())) break;
    }
    releaseLatch(this.control, Control.ResizeLatch);
  }

  private split(): boolean {
    const { buckets } = this;
    const directory = Control.Directory + (buckets >> Size.PageShift);
    if (this.control[directory] === NULL) {
      const page = this.allocator.tryUpToCeiling(Size.PageBytes);
      if (page === NULL) return false;
      Atomics.store(this.control, directory, zeroed(this.heap, page));
    }
    this.redistribute(buckets, buckets + 1);
    return true;
  }

  private merge(): boolean {
    // Two chains as one may need a bucket more than they had overflow buckets.
    const spare = this.allocateOverflow();
    if (spare === NULL) return false;
    this.spareBuckets.push(spare);
    this.redistribute(this.buckets - 1, this.buckets - 1);
    return true;
  }

  /** Deals the records of bucket `upper` and of its lower twin as they belong among `buckets` buckets. */
  private redistribute(upper: number, buckets: number): void {
    const { heap, moving, spareBuckets } = this;
    const twins = [this.bucketAt(upper & (maskFor(upper + 1) >> 1)), this.bucketAt(upper)];
    for (const chain of twins) {
      acquireLatch(heap.wordsOf(chain), wordOf(chain));
      collectChain(heap, chain, moving);
      for (let next = nextBucket(heap, chain); next !== NULL; next = nextBucket(heap, next))
        spareBuckets.push(next);
      clearBucket(heap, chain);
    }
    // Reading every record first lets their cache misses overlap.
    for (let i = 0; i < moving.length; i++) this.touched ^= heap.int(moving[i], RecordField.Shape);
    for (let i = 0; i < moving.length; i++) {
      const { bytes, start, length } = keyOf(heap, moving[i]);
      const hash = heap.hasher.hash(bytes, start, length);
      const chain = this.locate(hash, buckets);
      while (!addToChain(heap, chain, hash, moving[i]))
        extendChain(heap, chain, hash, spareBuckets.pop() as Ref);
    }
    Atomics.store(this.control, Control.Buckets, buckets);
    for (const chain of twins) this.unlatch(chain);
    for (const spare of spareBuckets) heap.free(spare);
    moving.length = 0;
    spareBuckets.length = 0;
  }

  /** The reserve is the last resort, so that an absent key can be locked at the ceiling. */
  private allocateOverflow(): Ref {
    const overflow = this.allocator.tryOptional(Bucket.Bytes);
    return overflow !== NULL ? overflow : this.heap.reserve.tryAllocate(Bucket.Bytes);
  }
}

function zeroed(heap: Heap, page: Ref): Ref {
  heap.bytesOf(page).buffer.fill(0, offsetOf(page), offsetOf(page) + Size.PageBytes);
  return page;
}
