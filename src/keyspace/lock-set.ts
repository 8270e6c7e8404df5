import { initRecord, RecordField } from '../memory/record.js';
import { NULL, type Ref, wordOf } from '../memory/ref.js';
import { Batch } from '../protocol/batch.js';
import { type Bytes, equalBytes } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { MAX_KEY_BYTES } from '../protocol/limits.js';
import { Duty, Lock, spinWhileHeld, workIn } from '../sync/lock-word.js';
import { monotonicUs } from '../sync/spin-meter.js';
import { Contender, keyEvent } from '../sync/wakeups.js';
import type { Contention } from '../telemetry/contention.js';
import { Counter } from '../telemetry/counters.js';
import type { Holders } from '../telemetry/holders.js';
import { idleStepMs } from './describe.js';
import { Entry, extensionBytesFor, type Lifetime, State } from './entry.js';
import type { Keyspace } from './keyspace.js';
import { noteReturn, noteWait } from './lock-waits.js';
import { Figure } from './namespaces/ledger.js';
import { Slot } from './slot.js';
import { MAX_INLINE_ENTRY_BYTES } from './stored-cell.js';

/** Up to this many keys, looking at each is quicker than a map. */
const FEW = 8;
const KEPT_SLOTS = 4096;

/** The lock word of one that takes an entry only to let it go. No thread has its number. */
const PASSING = Lock.Thread | (Duty.Upkeep << 8);

const enum Attempt {
  Taken,
  Blocked,
  NoMemory,
}

function isKey(slot: Slot, bytes: Bytes, start: number, length: number, hash: number): boolean {
  return (
    slot.hash === hash &&
    slot.keyLength === length &&
    equalBytes(slot.keyBytes, slot.keyStart, bytes, start, length)
  );
}

/**
 * The distinct keys of one command or transaction. They are locked all or none, in the order of their hashes, and
 * nothing is held while waiting, so there is no deadlock. sync/seniority.ts sees to it that nobody starves.
 */
export class LockSet {
  /** In the order first named. Only the first `count` are in use. */
  readonly slots: Slot[] = [];
  count = 0;
  /** Slots past the first few, by hash. Keys that share a hash take the following numbers. */
  private readonly byHash = new Map<number, Slot>();
  private readonly texts = new Batch();
  private comingBytes = 0;
  private comingExtensionBytes = 0;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly holders: Holders,
    private readonly contention: Contention,
  ) {}

  clear(): void {
    if (this.count > FEW) {
      this.byHash.clear();
      this.slots.length = Math.min(this.slots.length, KEPT_SLOTS);
    }
    if (this.texts.argumentCount > 0) this.texts.clear();
    this.count = this.comingBytes = 0;
  }

  /** Says that the one key is about to be set to a string. If it is absent, its placeholder then need not move. */
  expectString(length: number, lifetime: Lifetime): void {
    this.comingBytes = length;
    this.comingExtensionBytes = extensionBytesFor(lifetime);
  }

  /** The key's slot, new unless the key has been named before. */
  add(bytes: Bytes, start: number, length: number, hash: number): Slot {
    if (length > MAX_KEY_BYTES) throw pastLimit('the size of the key in bytes', length, MAX_KEY_BYTES);
    const { slots, count } = this;
    for (let i = 0; i < count && i < FEW; i++)
      if (isKey(slots[i], bytes, start, length, hash)) return slots[i];
    if (count === slots.length) slots.push(new Slot(this.keyspace, count));
    if (count >= FEW) {
      let place = hash;
      for (let other; (other = this.byHash.get(place)); place++) {
        if (isKey(other, bytes, start, length, hash)) return other;
      }
      this.byHash.set(place, slots[count]);
    }
    slots[count].bind(bytes, start, length, hash);
    return slots[this.count++];
  }

  /** For a key kept as latin1 text. */
  addText(key: string): Slot {
    const { texts } = this;
    texts.addText(key);
    const { bytes, start, length } = texts.slice(texts.argumentCount - 1);
    return this.add(bytes, start, length, this.keyspace.heap.hasher.hash(bytes, start, length));
  }

  /**
   * Locks every key and expires those that are due, or holds none and returns false with a wake-up arranged.
   * A command that only reads a single key needs no placeholder: finding it absent is atomic already.
   */
  acquire(holder: number, contender: Contender, loneRead: boolean): boolean {
    const { count } = this;
    if (contender.blockage !== undefined) noteReturn(this.contention, contender, this.slots.slice(0, count));
    const order = count === 1 ? this.slots : this.slots.slice(0, count).sort((a, b) => a.hash - b.hash);
    for (let taken = 0; taken < count; taken++) {
      const attempt = this.take(order[taken], holder, contender, loneRead);
      if (attempt === Attempt.Taken) continue;
      for (let i = 0; i < taken; i++) this.letGo(order[i]);
      if (attempt === Attempt.Blocked) return false;
      if (contender.senior) this.withdrawReservations();
      throw this.keyspace.heap.reserve.full;
    }
    if (contender.senior) this.withdrawReservations();
    this.holders.show(holder >> 8, contender.client, this.slots, count);
    this.keyspace.beginCommand();
    for (let i = 0; i < count; i++) {
      const slot = this.slots[i];
      this.keyspace.accounts.adopt(slot);
      const isHidden = slot.has(State.Timed) && this.expireIfDue(slot);
      if (!loneRead) slot.weigh();
      if (isHidden) slot.hide();
    }
    return true;
  }

  /** For a reply that leaves before `release`: shows the changes to the log, and to readers that take no lock. */
  commit(): void {
    this.keyspace.journal?.commit();
    for (let i = 0; i < this.count; i++) {
      const slot = this.slots[i];
      if (!slot.changed) continue;
      this.keyspace.commit(slot);
      if (slot.weighed) this.keyspace.accounts.book(slot);
    }
  }

  release(): void {
    const { journal, listeners } = this.keyspace;
    journal?.commit();
    if (listeners.flushing) listeners.tellOfFlush();
    this.holders.hide();
    for (let i = 0; i < this.count; i++) this.letGo(this.slots[i]);
    listeners.flushing = false;
  }

  /** Commits any change and unlocks. An entry that nobody needs any more leaves the index. */
  letGo(slot: Slot): void {
    if (slot.entry === NULL) return;
    slot.reveal();
    if (slot.changed) this.keyspace.commit(slot);
    if (slot.weighed) this.keyspace.accounts.book(slot);
    if (slot.exists || slot.has(State.Awaited | State.Pinned))
      this.keyspace.guard.unlock(slot.entry, slot.hash);
    else this.retire(slot);
  }

  private take(slot: Slot, holder: number, contender: Contender, loneRead: boolean): Attempt {
    const { guard, index, heap } = this.keyspace;
    let met = Duty.None as number;
    let sinceUs = 0;
    let attempt: Attempt;
    for (let spun = false; ; spun = true) {
      const bucket = guard.latch(slot.hash);
      const entry = index.find(bucket, slot);
      if (entry === NULL && !loneRead) {
        attempt = this.hold(slot, bucket, guard.heldWord(holder));
        break;
      }
      if (entry === NULL || guard.tryLock(entry, holder, contender)) {
        guard.unlatch(bucket);
        slot.attach(entry);
        attempt = Attempt.Taken;
        break;
      }
      // Under the latch, the word is still this key's.
      const work = workIn(heap.int(entry, Entry.Lock));
      if (work !== Duty.None) met = work;
      const blocked = spun && guard.awaitRelease(entry, slot.hash, contender);
      guard.unlatch(bucket);
      attempt = Attempt.Blocked;
      if (blocked) break;
      // The engine's own work keeps no caller waiting, and much of it never comes back.
      if (!spun && holder >> 8 < Duty.First) sinceUs = monotonicUs();
      spinWhileHeld(heap.wordsOf(entry), wordOf(entry));
    }
    if (sinceUs !== 0) noteWait(this.contention, contender, slot, met, sinceUs, attempt === Attempt.Blocked);
    return attempt;
  }

  /** Locks an absent key through a placeholder, and unlatches its bucket. */
  private hold(slot: Slot, bucket: Ref, lockWord: number): Attempt {
    const { guard, index, heap } = this.keyspace;
    const { comingBytes, comingExtensionBytes } = this;
    const keyBytes = RecordField.HeaderBytes + slot.keyLength;
    const entryBytes = keyBytes + comingExtensionBytes + comingBytes;
    const ready =
      comingBytes > 0 && entryBytes <= MAX_INLINE_ENTRY_BYTES ? heap.data.tryOptional(entryBytes) : NULL;
    const entry = ready === NULL ? heap.reserve.tryAllocate(keyBytes) : ready;
    if (entry !== NULL) {
      initRecord(heap, entry, slot, ready === NULL ? 0 : comingExtensionBytes);
      heap.setInt(entry, Entry.Lock, lockWord);
    }
    const inserted = entry !== NULL && index.insert(bucket, slot.hash, entry);
    guard.unlatch(bucket);
    if (!inserted) {
      if (entry !== NULL) heap.free(entry);
      return Attempt.NoMemory;
    }
    slot.attach(entry);
    index.rebalance();
    return Attempt.Taken;
  }

  private retire({ entry, hash }: Slot): void {
    const { guard, index, heap, wakeups } = this.keyspace;
    const bucket = guard.latch(hash);
    const word = heap.int(entry, Entry.Lock);
    // Whoever reserved the entry, or owes it, comes back for it and retires it then.
    const wanted = (word & (Lock.Reserved | Lock.Owed)) !== 0;
    if (wanted) guard.unlock(entry, hash);
    else index.remove(bucket, hash, entry);
    guard.unlatch(bucket);
    if (wanted) return;
    heap.free(entry);
    if (word & Lock.Contended) wakeups.signal(keyEvent(hash));
    index.rebalance();
  }

  /** Only the one senior command reserves, so any reservation is its own. */
  private withdrawReservations(): void {
    const { guard, index, heap } = this.keyspace;
    const passer = new Contender(true);
    // Not one of the command's own, which would go on to use an entry that it does not hold.
    const passing = new Slot(this.keyspace);
    for (let i = 0; i < this.count; i++) {
      const slot = this.slots[i];
      const bucket = guard.latch(slot.hash);
      const entry = index.find(bucket, slot);
      if (entry !== NULL) Atomics.and(heap.wordsOf(entry), wordOf(entry), ~Lock.Reserved);
      // If nobody holds it, passing through it wakes those it kept out, and retires a placeholder.
      const unheld = entry !== NULL && !guard.isOwn(entry) && guard.tryLock(entry, PASSING, passer);
      guard.unlatch(bucket);
      if (!unheld) continue;
      passing.bind(slot.keyBytes, slot.keyStart, slot.keyLength, slot.hash);
      passing.attach(entry);
      this.letGo(passing);
    }
  }

  /** Returns true, having changed nothing, for a key that is due and that another node may yet extend. */
  private expireIfDue(slot: Slot): boolean {
    const { keyspace } = this;
    const nowMs = keyspace.nowMs();
    // A replica has idle deadlines rounded up, so it goes by the earliest that the real one can be.
    const marginMs = keyspace.view.isPrimary || nowMs === 0 ? 0 : idleStepMs(slot.lifetime.idleMs);
    if (slot.deadlineMs >= nowMs + marginMs) return false;
    if (!keyspace.rules(slot.key)) return true;
    slot.expire();
    slot.endStep(true, false);
    // Under `flush always`, an event is held back only for the records that are in the log already.
    // In a cluster, each record must keep to one slot.
    if (keyspace.listeners.any || keyspace.view.isClustered) keyspace.journal?.commit();
    keyspace.commit(slot);
    keyspace.accounts.book(slot);
    keyspace.accounts.ledger.count(slot.namespace.account, Figure.Expired);
    keyspace.counters.add(Counter.Expired);
    return false;
  }
}
