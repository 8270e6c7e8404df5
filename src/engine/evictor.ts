import { Hand, type Victim } from '../keyspace/eviction/hand.js';
import { costOfValue, HEAVY_COST } from '../commands/cost.js';
import { CEILING_POOL } from '../keyspace/eviction/marks.js';
import { usesIn } from '../keyspace/eviction/policy.js';
import { Figure } from '../keyspace/namespaces/ledger.js';
import type { Slot } from '../keyspace/slot.js';
import type { Ref } from '../memory/ref.js';
import { Duty } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { acquireForEngine } from './job.js';
import type { Store } from './store.js';

/** The entries that one call may look at: a millisecond or two. Candidates may be rare, or all locked. */
const MAX_LOOKS = 16_384;

/** Removes a pool's least used entries, one at a time. It only tries locks, and the caller holds none. */
export class Evictor {
  /** By pool. */
  private readonly hands: (Hand | undefined)[] = [];
  private readonly contender = new Contender();

  constructor(
    private readonly store: Store,
    private readonly serving: boolean,
  ) {}

  /** Returns false if the pool has no more to give now. The thread must be inside the keyspace. */
  evictUntil(pool: number, spared: ReadonlySet<Ref>, isDone: () => boolean): boolean {
    const hand = (this.hands[pool] ??= new Hand(this.store.keyspace, pool));
    hand.looks = 0;
    do {
      for (let victim; (victim = hand.takeVictim());) {
        if (this.evict(pool, victim, spared) && isDone()) return true;
      }
    } while (hand.looks < MAX_LOOKS && hand.advance());
    return false;
  }

  private evict(pool: number, { key, uses }: Victim, spared: ReadonlySet<Ref>): boolean {
    const { bytes, start, length } = key;
    const { locks, heap, keyspace, counters } = this.store;
    locks.clear();
    const slot = locks.add(bytes, start, length, heap.hasher.hash(bytes, start, length));
    if (!acquireForEngine(this.store, this.contender, Duty.Eviction)) return false;
    // The entry, or the registry, may have changed since it was chosen.
    const { account } = slot.namespace;
    const inPool = slot.namespace.mayEvict(slot.state) && (pool === CEILING_POOL || pool === account);
    const goes =
      (keyspace.view.isPrimary || this.store.durability.loading) &&
      inPool &&
      usesIn(slot.state) <= uses &&
      !spared.has(slot.entry) &&
      this.keepForSnapshot(slot);
    if (goes) {
      slot.evict();
      slot.endStep(true, false);
      keyspace.ghost.remember(slot.hash);
      counters.add(Counter.Evicted);
      keyspace.accounts.ledger.count(account, Figure.Evicted);
    }
    locks.release();
    return goes;
  }

  /** Returns false if that is too much for a serving thread, or the snapshot has no room for it now. */
  private keepForSnapshot(slot: Slot): boolean {
    const keeper = this.store.keyspace.journal?.keeper;
    if (!keeper?.mustSave(slot)) return true;
    if (this.serving && (costOfValue(slot) > HEAVY_COST || !keeper.pipe.hasRoom())) return false;
    keeper.keep(slot);
    keeper.send();
    return true;
  }
}
