import { flush } from '../keyspace/flush.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import type { LockSet } from '../keyspace/lock-set.js';
import type { Slice } from '../protocol/bytes.js';
import type { Packing } from '../values/packing.js';
import { Applier } from './applier.js';

interface Parts {
  readonly keyspace: Keyspace;
  readonly locks: LockSet;
  readonly thresholds: { readonly current: Packing };
}

/** For a record whose keys are all locked already, and stay so. Room cannot be made meanwhile, so `refuse` must throw. */
export class LockedApplier extends Applier {
  constructor({ keyspace, locks, thresholds }: Parts, refuse: () => never) {
    super({
      keyspace,
      locks,
      get packing() {
        return thresholds.current;
      },
      acquire() {},
      makeRoom: refuse,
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
