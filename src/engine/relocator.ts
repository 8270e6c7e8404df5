import { Entry, externalBlockOf, payloadOffset, typeIn } from '../keyspace/entry.js';
import { Slot } from '../keyspace/slot.js';
import { MAX_INLINE_ENTRY_BYTES } from '../keyspace/stored-cell.js';
import { Bucket, hashOfOverflow } from '../memory/bucket.js';
import type { Evacuation } from '../memory/evacuation.js';
import { INDEX_PAGE_BYTES } from '../memory/heap.js';
import { keyOf, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import { CLASS_BYTES, classOf } from '../memory/size-classes.js';
import { Batch } from '../protocol/batch.js';
import { Duty, holderOf, Lock, spinWhileHeld } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { CollectionField } from '../values/cell.js';
import { isCollection, kindOf } from '../values/kinds.js';
import type { Store } from './store.js';

/** The longest stay in the keyspace, but for one large block. Under run-to-completion, everyone waits for it. */
const STAY_MS = 1;
/** A key that stays locked for this many naps is passed over. Waiting for longer could be waiting for the caller. */
const BUSY_NAPS = 20;
/** 2 MiB of copying. */
const INDEX_PAGES_PER_STEP = 64;
const BUCKETS_PER_STEP = 16;

/**
 * Finds the owners of blocks that are leaving, and has them moved under the owners' locks. It holds one entry at a time,
 * which it only tries for, and neither expires it nor counts as a use of it. It blocks, so it is not for serving threads.
 * A move is no change: versions, watches and deadlines stay as they were. A deleted collection that is still to be freed
 * has no owner to find, and stays.
 */
export class Relocator {
  private readonly slot: Slot;
  /** Copies, since an entry's own key moves with it. */
  private readonly keys = new Batch();
  private readonly atGate = new Contender();
  /** It is never senior, so it keeps off reserved entries. */
  private readonly atEntry = new Contender();
  /** 0 outside the keyspace. */
  private leaveAtMs = 0;

  constructor(
    private readonly store: Store,
    private readonly evacuation: Evacuation,
  ) {
    this.slot = new Slot(store.keyspace);
  }

  /**
   * A block does not say what it is, so each is tried as an entry and as an overflow bucket. Its bytes only suggest a
   * place to look in the index: they may be anything, and may be changing.
   */
  emptySpan(span: number): void {
    const { heap, keyspace } = this.store;
    const { pool, spans } = heap.data;
    const sizeClass = pool.classOf(span);
    if (sizeClass > classOf(MAX_INLINE_ENTRY_BYTES)) return;
    this.keys.clear();
    for (const block of spans.blocksIn(span, sizeClass)) {
      const { bytes, start, length } = keyOf(heap, block);
      if (start + length <= offsetOf(block) + CLASS_BYTES[sizeClass]) this.keys.addCopy(bytes, start, length);
    }
    this.moveKeys(false);
    if (sizeClass !== classOf(Bucket.Bytes)) return;
    this.stay();
    for (const block of spans.blocksIn(span, sizeClass)) {
      keyspace.index.relocateOverflow(hashOfOverflow(heap, block), this.evacuation.move);
    }
  }

  /** Moves some of the index's pages from number `from` on. Returns where to go on, or 0 at the end. */
  moveIndexPages(from: number): number {
    const { heap, keyspace, isolation, compaction } = this.store;
    const { index } = keyspace;
    const unused: Ref[] = [];
    let number = from;
    for (; index.pageAt(number) !== NULL && unused.length < INDEX_PAGES_PER_STEP; number++) {
      if (!this.evacuation.isLeaving(index.pageAt(number))) continue;
      this.stay();
      const place = this.evacuation.place(INDEX_PAGE_BYTES);
      if (place !== NULL) unused.push(index.replacePage(number, place));
    }
    this.leave();
    // A thread that was inside may still be on its way to a latch on an old page.
    for (let thread = 0; unused.length > 0 && thread < compaction.threads; thread++) {
      while (!isolation.seesOutside(thread)) compaction.nap();
    }
    for (const page of unused) heap.free(page);
    return unused.length < INDEX_PAGES_PER_STEP ? 0 : number;
  }

  /** Moves all that the keys of a few buckets have in blocks that are leaving. Returns the next cursor. */
  moveBuckets(from: number): number {
    const { index } = this.store.keyspace;
    this.stay();
    this.keys.clear();
    let cursor = from;
    let buckets = 0;
    do {
      index.relocateOverflow(cursor, this.evacuation.move);
      cursor = index.scan(cursor, this.collectIfAffected);
    } while (cursor !== 0 && ++buckets < BUCKETS_PER_STEP);
    this.moveKeys(true);
    return cursor;
  }

  leave(): void {
    this.store.isolation.leave();
    this.leaveAtMs = 0;
  }

  /** Makes sure of being in the keyspace, having stepped out for a moment if the stay has been long. */
  private stay(): void {
    const { isolation, seniority, wakeups, compaction } = this.store;
    if (this.leaveAtMs !== 0) {
      if (performance.now() < this.leaveAtMs) return;
      this.leave();
      compaction.nap();
    }
    while (!isolation.enter(this.atGate)) {
      this.atGate.failures++;
      wakeups.sleep(this.atGate);
      seniority.consider(this.atGate);
    }
    seniority.retire(this.atGate);
    wakeups.stopWatching();
    this.leaveAtMs = performance.now() + STAY_MS;
  }

  private readonly collectIfAffected = (entry: Ref): void => {
    if (!this.mayBeAffected(entry)) return;
    const { bytes, start, length } = keyOf(this.store.heap, entry);
    this.keys.addCopy(bytes, start, length);
  };

  /** A guess, under the bucket's latch alone, that spares locking most entries. */
  private mayBeAffected(entry: Ref): boolean {
    const { heap } = this.store;
    if (this.evacuation.isLeaving(entry) || (heap.int(entry, Entry.Lock) & Lock.Holder) !== 0) return true;
    const block = externalBlockOf(heap, entry);
    if (!isCollection(typeIn(heap.int(entry, Entry.State)))) return this.evacuation.isLeaving(block);
    const cell = offsetOf(entry) + payloadOffset(heap.int(entry, RecordField.Shape));
    return block !== NULL || heap.bytesOf(entry).view.getInt32(cell + CollectionField.Root, true) !== NULL;
  }

  private moveKeys(withMembers: boolean): void {
    const { keys, slot } = this;
    const { heap, holders, keyspace } = this.store;
    const { move } = this.evacuation;
    for (let i = 0; i < keys.argumentCount; i++) {
      const { bytes, start, length } = keys.slice(i);
      slot.bind(bytes, start, length, heap.hasher.hash(bytes, start, length));
      // A large collection takes many turns, and commands get at it between them.
      for (let cursor = 0; this.lock();) {
        holders.show(Duty.Compaction, undefined, [slot], 1);
        slot.relocate(move);
        cursor = withMembers && isCollection(slot.type) ? kindOf(slot.type).relocate(slot, move, cursor) : 0;
        holders.hide();
        keyspace.guard.unlock(slot.entry, slot.hash);
        if (cursor === 0) break;
      }
    }
  }

  /** Returns false if the slot's key has no entry, or stays busy. */
  private lock(): boolean {
    const { heap, keyspace, compaction, thread } = this.store;
    const { guard, index } = keyspace;
    for (let tries = 0; tries <= BUSY_NAPS; tries++) {
      this.stay();
      const bucket = guard.latch(this.slot.hash);
      const entry = index.find(bucket, this.slot);
      const locked = entry !== NULL && guard.tryLock(entry, holderOf(thread, Duty.Compaction), this.atEntry);
      guard.unlatch(bucket);
      if (locked) this.slot.attach(entry);
      if (locked || entry === NULL) return locked;
      if (tries === 0) spinWhileHeld(heap.wordsOf(entry), wordOf(entry));
      else compaction.nap();
    }
    return false;
  }
}
