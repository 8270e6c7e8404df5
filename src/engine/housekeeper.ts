import { HINT_GROUPS } from '../keyspace/expiry-hints.js';
import { Contender } from '../sync/wakeups.js';
import type { Upkeep } from './heavy-thread.js';
import type { Room } from './room.js';
import type { Store } from './store.js';
import { Sweeper } from './sweeper.js';

/**
 * While many values grow, each leaves a hole in one size after another, and those spans soon empty by themselves. A pass
 * that chased them added a quarter to the cost of the writes.
 */
const PATIENCE_MS = 5000;

/** What a serving thread does on its tick. Each sweeps a share of the keys, and the first sees to the rest. */
export class Housekeeper {
  private readonly sweeper: Sweeper;
  private readonly contender = new Contender();
  /** When there was last nothing to compact. */
  private calmMs = performance.now();
  private compacting = false;
  private stopped = false;

  constructor(
    private readonly store: Store,
    private readonly room: Room,
    private readonly startHeavy: (task: Upkeep, done: () => void) => void,
  ) {
    const boundary = (thread: number): number =>
      Math.floor((HINT_GROUPS * thread) / store.facts.settings.workers);
    this.sweeper = new Sweeper(store, boundary(store.thread), boundary(store.thread + 1));
  }

  /** About a millisecond of work. Returns whether more is due. */
  tend(): boolean {
    const { keyspace, isolation, thread, durability } = this.store;
    // Expiry and eviction are logged, and can wait for the disk.
    if (durability.loading || keyspace.journal?.pipe.hasRoom() === false) return false;
    if (!keyspace.recorder.feed.pipe.hasRoom()) return false;
    if (keyspace.index.hasSparePages && isolation.enter(this.contender)) {
      keyspace.index.freeSparePages(() => isolation.seesOthersOutside());
    }
    if (this.sweeper.sweep()) return true;
    if (thread !== 0) return false;
    this.compact();
    return keyspace.view.isPrimary && this.room.trim();
  }

  stop(): void {
    this.stopped = true;
  }

  private compact(): void {
    const { compactor } = this.room;
    if (this.compacting || this.stopped) return;
    if (!compactor.isWorthwhile()) return void (this.calmMs = performance.now());
    if (compactor.canWait() && performance.now() - this.calmMs < PATIENCE_MS) return;
    this.compacting = true;
    this.startHeavy({ kind: 'compact' }, () => {
      this.compacting = false;
      this.compact();
    });
  }
}
