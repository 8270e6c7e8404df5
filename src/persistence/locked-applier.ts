import { idleStepMs } from '../keyspace/describe.js';
import { flush } from '../keyspace/flush.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import type { LockSet } from '../keyspace/lock-set.js';
import type { Slice } from '../protocol/bytes.js';
import type { Clock } from '../sync/clock.js';
import type { Packing } from '../values/packing.js';
import { Applier } from './applier.js';

interface Parts {
  readonly clock: Clock;
  readonly keyspace: Keyspace;
  readonly locks: LockSet;
  readonly thresholds: { readonly current: Packing };
}

/** For a record whose keys are all locked already, and stay so. `makeRoom` must do without locks, or throw. */
export class LockedApplier extends Applier {
  constructor({ clock, keyspace, locks, thresholds }: Parts, makeRoom: () => void) {
    super({
      keyspace,
      locks,
      get packing() {
        return thresholds.current;
      },
      acquire() {},
      makeRoom,
      mayHaveLapsed: ({ deadlineMs, lifetime }) => deadlineMs < clock.nowMs() + idleStepMs(lifetime.idleMs),
    });
  }

  override flush(): void {
    this.release();
    flush(this.host.keyspace, this.host.locks);
  }

  override keepAlive(key: Slice, idleDeadlineMs: number): void {
    super.keepAlive(key, idleDeadlineMs);
    this.host.keyspace.recorder.marks?.keepAlive(key, idleDeadlineMs);
  }

  override fence(mark: number): void {
    super.fence(mark);
    this.host.keyspace.recorder.marks?.fence(mark);
  }

  protected override clearLocks(): void {}

  protected override releaseLocks(): void {}
}
