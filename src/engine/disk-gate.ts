import { costOfValue } from '../commands/cost.js';
import type { Journal } from '../keyspace/journal.js';
import type { Keeper } from '../keyspace/keeper.js';
import type { LockSet } from '../keyspace/lock-set.js';
import { type Durability, Gauge, steadyNowMs } from '../persistence/durability.js';
import { EVERYSEC_MS, logsWrites } from '../persistence/posture.js';
import { type Contender, WakeEvent } from '../sync/wakeups.js';
import type { Store } from './store.js';

/** Short of the second, since a write that is let in now is acknowledged a little later. */
const MAX_LAG_MS = 0.9 * EVERYSEC_MS;

/**
 * Slows writers to the pace of the disk, and saves what they are about to change for a snapshot. It is asked once a
 * command has its locks and before anything changes. A command that is turned away lets go of them, and then waits.
 */
export class DiskGate {
  private readonly keeper: Keeper;
  private readonly locks: LockSet;
  private readonly durability: Durability;
  private readonly logsWrites: boolean;
  /** The lag is read once a turn, since that takes the clock. */
  private lagIsChecked = false;

  constructor(
    private readonly store: Store,
    private readonly journal: Journal,
  ) {
    this.keeper = journal.keeper;
    this.locks = store.locks;
    this.durability = store.durability;
    this.logsWrites = logsWrites(store.facts.settings);
  }

  beginTurn(): void {
    // Under `always` no write is acknowledged early, so there is no lag to bound.
    this.lagIsChecked = this.store.facts.settings.flush === 'always';
  }

  /**
   * The work of saving the locked keys, in the units of commands/cost.ts. It sends a large value to a heavy worker, which
   * saves it with the key locked. A parked pop that changes one saves it where it is served.
   */
  costOfKeeping(): number {
    const { slots, count } = this.locks;
    let cost = 0;
    for (let i = 0; i < count; i++) if (this.keeper.mustSave(slots[i])) cost += 1 + costOfValue(slots[i]);
    return cost;
  }

  /** Returns false with a wake-up arranged. Throws MISCONF for a write while the disk has failed. */
  admits(writes: boolean, saves: boolean, contender: Contender): boolean {
    if (this.hasRoom(writes, saves)) return true;
    this.store.wakeups.watch(contender, WakeEvent.Disk);
    return this.hasRoom(writes, saves);
  }

  /** Whether a small write to an entry in this state needs nothing, after another in the same turn has been admitted. */
  waves(state: number): boolean {
    const isClear = this.logsWrites
      ? this.lagIsChecked && this.journal.pipe.hasRoom()
      : !this.journal.pipe.isFlooded();
    return isClear && !this.keeper.isBehind(state) && !this.durability.isFaulty;
  }

  /** Must come before a write changes any locked key. */
  keep(): void {
    const { slots, count } = this.locks;
    for (let i = 0; i < count; i++) this.keeper.keep(slots[i]);
    this.keeper.send();
  }

  /** How long the oldest record has been unsafe. It notes the time when there is none. */
  measureLagMs(): number {
    const { durability } = this;
    const nowMs = steadyNowMs();
    if (durability.safeRecord === this.journal.pipe.issued) durability.gauges[Gauge.LogSafeAsOfMs] = nowMs;
    return nowMs - durability.gauges[Gauge.LogSafeAsOfMs];
  }

  private hasRoom(writes: boolean, saves: boolean): boolean {
    const { pipe } = this.journal;
    if (writes) this.durability.checkWritable();
    if (saves && !this.keeper.pipe.hasRoom()) return false;
    if (!writes || !this.logsWrites) return !pipe.isFlooded();
    this.lagIsChecked ||= this.measureLagMs() < MAX_LAG_MS;
    return this.lagIsChecked && pipe.hasRoom();
  }
}
