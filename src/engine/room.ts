/**
 * Makes room for a write that was refused for the ceiling or a quota, once it has let go of its locks: expired entries
 * go first, then what the postures allow. Freed blocks serve only their own size, so compaction may have to follow.
 * Only the write's own connection waits for that.
 */
import { CEILING_POOL } from '../keyspace/eviction/marks.js';
import { HINT_GROUPS } from '../keyspace/expiry-hints.js';
import { Figure } from '../keyspace/namespaces/ledger.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { Limit, type Shortage } from '../keyspace/shortage.js';
import { Geometry, type Ref } from '../memory/ref.js';
import { CommandError } from '../protocol/errors.js';
import { sharedWords } from '../sync/latch.js';
import { Contender } from '../sync/wakeups.js';
import { Compactor } from './compactor.js';
import { Evictor } from './evictor.js';
import type { Store } from './store.js';
import { Sweeper } from './sweeper.js';

export const enum Relief {
  /** The write should be tried again. */
  Made,
  /** It is too much work for a serving thread. */
  TooHeavy,
  None,
}

/** Each shortage frees at least this, so that the writes after it need not fail first. */
const BATCH_BYTES = 4096;
/** The most that a serving thread frees for one write: under a millisecond's work. */
const SERVING_BYTES = 64 * 1024;
/** The largest span. With less room than this, some small write would be refused. */
const SPAN_BYTES = 128 * 1024;
/** Compaction can cost a pass over the store, so eviction first frees this share of it. */
const SLACK_SHARE = 1 / 128;
/** Until then a write is taken to have been unlucky; after, to need more than its estimate. */
const PLAIN_ATTEMPTS = 2;
const MAX_ATTEMPTS = 24;
const GROWTH = 1.5;
const NAP_MS = 1;
const MAX_NAPS = 1000;
/** The wait is for another thread's work, and is bounded only because new garbage may keep coming. */
const MAX_BACKLOG_NAPS = 10_000;
const NEVER_RUNG = new Int32Array(sharedWords(1));
const NOBODY: ReadonlySet<Ref> = new Set();

const WHY_NOT = {
  refuse: "when-full is 'refuse'",
  'evict-timed': "when-full is 'evict-timed', and too few entries with a lifetime are left to evict",
  'evict-any': 'evicting all that may go would not make room for it',
};
const PROTECTED = '. Queues, locks and claims are not evicted, unless their namespace sets evict-protected';

export class Room {
  readonly compactor: Compactor;
  private readonly evictor: Evictor;
  private readonly sweeper: Sweeper;
  private readonly contender = new Contender();
  private readonly slackBytes: number;
  private spared = NOBODY;
  private sparedBytes = 0;

  constructor(
    private readonly store: Store,
    private readonly serving: boolean,
  ) {
    this.compactor = new Compactor(store);
    this.evictor = new Evictor(store, serving);
    this.sweeper = new Sweeper(store, 0, HINT_GROUPS);
    this.slackBytes = Math.max(store.facts.settings.maxMemory * SLACK_SHARE, SPAN_BYTES);
  }

  /**
   * Whether a transaction may start. It has the overdraft for what its estimate misses, and for stranded memory. Its
   * longest string must have a place, but nothing is reserved, so in a full store a step can fail within the overdraft.
   */
  admits(neededBytes: number, blockBytes: number): boolean {
    const { data } = this.store.heap;
    const freeBytes = data.freeBytes();
    if (
      blockBytes > SPAN_BYTES ? !data.canServe(blockBytes) : blockBytes > 0 && !data.canOverdraw(blockBytes)
    )
      return false;
    if (freeBytes + data.overdraftBytes / 2 < neededBytes || this.isFencedOff(neededBytes)) return false;
    const wantedBytes = neededBytes === 0 ? 0 : neededBytes + SPAN_BYTES;
    return neededBytes === 0 || freeBytes >= wantedBytes || this.roomBytes >= wantedBytes;
  }

  /** The lock set still names the write's keys, which are spared. It is of no use afterwards. */
  make(shortage: Shortage, attempt: number): Relief {
    if (attempt >= MAX_ATTEMPTS) return Relief.None;
    if (shortage.limit !== Limit.Quota && !this.clearBacklog()) return Relief.TooHeavy;
    const { slots, count } = this.store.locks;
    const own = slots.slice(0, count);
    this.spared = new Set(own.map(({ entry }) => entry));
    const { namespace, limit, neededBytes } = shortage;
    // A namespace at its quota makes its own room, also where it is the ceiling that is in the way.
    const alone =
      limit === Limit.Quota || (namespace.evictableBits !== 0 && this.isAtQuota(namespace, neededBytes));
    const pool = alone ? namespace.account : CEILING_POOL;
    this.sparedBytes = 0;
    for (const slot of own) {
      const inPool = !alone || slot.namespace.account === pool;
      if (inPool && slot.namespace.mayEvict(slot.state)) this.sparedBytes += slot.weighedBytes;
    }
    const evictableBytes = this.evictableBytesIn(pool);
    return limit === Limit.Quota
      ? this.underQuota(namespace, neededBytes, evictableBytes)
      : this.underCeiling(shortage, attempt, pool, evictableBytes);
  }

  /** The error for a shortage that cannot be relieved. */
  refuse({ limit, namespace, message }: Shortage): CommandError {
    const { accounts } = this.store.keyspace;
    accounts.ledger.count(namespace.account, Figure.Refused);
    const posture = limit === Limit.Quota ? namespace.posture : this.store.facts.settings.whenFull;
    const protects = accounts.protectsIn(limit === Limit.Quota ? namespace.account : CEILING_POOL);
    return new CommandError('OOM', `${message}; ${WHY_NOT[posture]}${protects ? PROTECTED : ''}`);
  }

  /** Evicts a little from whatever is over its limit: after an overdraft, or a lower quota. Returns whether more is. */
  trim(): boolean {
    const { accounts } = this.store.keyspace;
    const { all, evicts } = accounts.namespaces.refresh();
    if (!evicts) return false;
    this.spared = NOBODY;
    this.sparedBytes = 0;
    const before = accounts.ledger.ownBytes;
    const over = all.filter((it) => it.hasQuota && it.evictableBits !== 0 && accounts.headroomOf(it) < 0);
    const reliefs = over.map((it) => this.shed(it.account, true, () => accounts.headroomOf(it) >= 0));
    if (this.store.heap.data.freeBytes() < 0 && this.roomBytes < 0 && this.clearBacklog())
      reliefs.push(this.shed(CEILING_POOL, true, () => this.roomBytes >= 0));
    return reliefs.includes(Relief.TooHeavy) && accounts.ledger.ownBytes < before;
  }

  /** For a step that adds data, after one that deleted a large collection. */
  freeGarbage(): void {
    if (!this.serving) this.store.keyspace.freeGarbage();
  }

  /** What is free under the ceiling, or would be after compaction. */
  private get roomBytes(): number {
    const { data } = this.store.heap;
    return data.freeBytes() + data.strandedBytes();
  }

  /** Sees the garbage of other commands freed, or returns false if that is for a heavy thread to do. */
  private clearBacklog(): boolean {
    const { backlog } = this.store.keyspace;
    if (this.serving) return backlog.isEmpty;
    for (let naps = 0; naps < MAX_BACKLOG_NAPS; naps++) {
      backlog.free();
      if (backlog.isEmpty) break;
      Atomics.wait(NEVER_RUNG, 0, 0, NAP_MS);
    }
    return true;
  }

  /** Whether the room that a transaction would count on, its overdraft included, is behind compaction's fence. */
  private isFencedOff(neededBytes: number): boolean {
    const { data } = this.store.heap;
    const fencedBytes = data.pool.fencedFreePages * Geometry.PageBytes;
    return fencedBytes > 0 && data.freeBytes() - fencedBytes + data.overdraftBytes / 2 < neededBytes;
  }

  /** The pass that raised the fence runs to its end, so nothing need be evicted or refused for it. */
  private awaitFence(neededBytes: number): Relief {
    if (this.serving) return Relief.TooHeavy;
    this.store.isolation.leave();
    for (let naps = 0; naps < MAX_BACKLOG_NAPS && this.isFencedOff(neededBytes); naps++)
      Atomics.wait(NEVER_RUNG, 0, 0, NAP_MS);
    return Relief.Made;
  }

  private batchFor({ quotaBytes }: Namespace): number {
    return Math.min(BATCH_BYTES, quotaBytes / 64);
  }

  private isAtQuota(namespace: Namespace, neededBytes: number): boolean {
    const { accounts } = this.store.keyspace;
    return namespace.hasQuota && accounts.headroomOf(namespace) < neededBytes + 2 * this.batchFor(namespace);
  }

  private evictableBytesIn(pool: number): number {
    const { accounts } = this.store.keyspace;
    // Once it has loaded its files, a replica loses a key only when its primary does.
    if (!this.store.standing.refresh().isPrimary && !this.store.durability.loading) return 0;
    // During a reload the figures can promise entries that are no longer the pool's.
    if (accounts.namespaces.recounting && accounts.marks.next(pool, 0) < 0) return 0;
    return accounts.evictableBytesIn(pool) - this.sparedBytes;
  }

  private underQuota(namespace: Namespace, neededBytes: number, evictableBytes: number): Relief {
    const headroom = (): number => this.store.keyspace.accounts.headroomOf(namespace);
    const wantedBytes = neededBytes + this.batchFor(namespace);
    const helps = evictableBytes > 0 && headroom() + evictableBytes >= neededBytes;
    const before = this.store.keyspace.accounts.ledger.ownBytes;
    const relief = this.shed(namespace.account, helps, (freedBytes) =>
      // Other threads may be using up the room as it is made.
      helps && freedBytes > 2 * wantedBytes ? headroom() >= neededBytes : headroom() >= wantedBytes,
    );
    if (headroom() >= neededBytes) return Relief.Made;
    const freed = this.store.keyspace.accounts.ledger.ownBytes < before;
    return relief === Relief.None && helps && freed ? Relief.Made : relief;
  }

  private underCeiling(shortage: Shortage, attempt: number, pool: number, evictableBytes: number): Relief {
    const { data } = this.store.heap;
    const { blockBytes } = shortage;
    const admitting = shortage.limit === Limit.Admission;
    const mustWait = (): boolean => admitting && this.isFencedOff(shortage.neededBytes);
    if (mustWait()) return this.awaitFence(shortage.neededBytes);
    const plain = attempt < PLAIN_ATTEMPTS;
    const fits = (): boolean =>
      admitting ? this.admits(shortage.neededBytes, blockBytes) : data.canServe(blockBytes);
    // A write that ran out midway, again and again, needs more than all the room that there is.
    const underestimated = !plain && !admitting && fits();
    const neededBytes = Math.max(
      shortage.neededBytes,
      underestimated ? Math.max(this.roomBytes, SPAN_BYTES) * GROWTH : 0,
    );
    const goalBytes = neededBytes + this.slackBytes * (plain ? 1 : GROWTH ** (attempt - PLAIN_ATTEMPTS));
    // Nothing is evicted for a write that is known to be too large. The size of a STORE command's result is not known.
    const helps = evictableBytes > 0 && this.roomBytes + evictableBytes >= neededBytes;

    let checkAtBytes = 0;
    const isDone = (freedBytes: number): boolean => {
      if (freedBytes < checkAtBytes) return false;
      checkAtBytes = freedBytes + BATCH_BYTES;
      const replaced = admitting || (plain && freedBytes >= Math.max(neededBytes, BATCH_BYTES));
      return (replaced && fits()) || this.roomBytes >= goalBytes;
    };
    const freeBefore = data.freeBytes();
    if (this.shed(pool, helps, isDone) === Relief.TooHeavy) return Relief.TooHeavy;
    if (!underestimated && fits()) return Relief.Made;
    const totalBytes = underestimated
      ? Math.max(this.roomBytes, 1)
      : neededBytes > blockBytes
        ? neededBytes
        : 0;
    if (this.compactor.couldMakeRoom(blockBytes, totalBytes)) {
      if (this.serving) return Relief.TooHeavy;
      this.store.isolation.leave();
      const compacted = this.compactor.makeRoom(blockBytes, totalBytes);
      // There may be room enough, in runs of pages that are too short for the write's spans.
      const windowBytes = Math.ceil(shortage.neededBytes * GROWTH);
      if (underestimated && !data.canServe(windowBytes) && this.compactor.makeRoom(windowBytes))
        return Relief.Made;
      if (underestimated ? data.freeBytes() > freeBefore : compacted && fits()) return Relief.Made;
    }
    if (mustWait()) return this.awaitFence(shortage.neededBytes);
    // Others may have taken the room, or it is in the wrong places. The next attempt evicts more.
    return helps && this.evictableBytesIn(pool) > 0 ? Relief.Made : Relief.None;
  }

  /** Frees expired entries and then, if it `evicts`, the pool's, until `isDone`. */
  private shed(pool: number, evicts: boolean, isDone: (freedBytes: number) => boolean): Relief {
    const { keyspace, isolation } = this.store;
    const { ledger } = keyspace.accounts;
    const before = ledger.ownBytes;
    let relief = Relief.None;
    const mayStop = (): boolean => {
      const freedBytes = before - ledger.ownBytes;
      this.freeGarbage();
      // Garbage is booked as freed, but its memory comes back only on the heavy pool.
      if (keyspace.garbage.length > 0) relief = Relief.TooHeavy;
      else if (isDone(freedBytes)) relief = Relief.Made;
      else if (this.serving && freedBytes > SERVING_BYTES) relief = Relief.TooHeavy;
      return relief !== Relief.None;
    };
    if (mayStop() || !isolation.enter(this.contender)) return relief;
    // The first round starts where the last one stopped.
    for (let round = 0; round < 2; round++) {
      while (this.sweeper.sweep(mayStop) && relief === Relief.None) if (this.serving) return Relief.TooHeavy;
      if (relief !== Relief.None) return relief;
    }
    for (let naps = 0; evicts && naps < MAX_NAPS; naps++) {
      if (this.evictor.evictUntil(pool, this.spared, mayStop) || this.evictableBytesIn(pool) <= 0) break;
      // Whatever could go is locked.
      if (this.serving) return Relief.TooHeavy;
      Atomics.wait(NEVER_RUNG, 0, 0, NAP_MS);
    }
    return relief;
  }
}
