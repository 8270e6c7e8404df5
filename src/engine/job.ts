import type { Slot } from '../keyspace/slot.js';
import { Duty, holderOf } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import type { Store } from './store.js';

/** Work that may have to wait for a lock. */
export interface Job {
  readonly contender: Contender;
  /** Returns false, with a wake-up arranged, if it must be tried again. */
  attempt(): boolean;
}

/** Enters the keyspace and locks the lock set, on the engine's own behalf. A key with no entry gets none. */
export function acquireForEngine(
  { isolation, keyspace, locks, thread }: Store,
  contender: Contender,
  duty = Duty.Upkeep,
): boolean {
  if (!isolation.enter(contender) || !locks.acquire(holderOf(thread, duty), contender, true)) return false;
  keyspace.accounts.client = undefined;
  for (let i = 0; i < locks.count; i++) {
    locks.slots[i].reveal();
    locks.slots[i].weigh();
  }
  return true;
}

/** The same for applying effects, where an absent key may be created. */
export function acquireForWriting(
  { isolation, keyspace, locks, thread }: Store,
  contender: Contender,
  duty = Duty.Recovery,
): boolean {
  keyspace.accounts.client = undefined;
  return isolation.enter(contender) && locks.acquire(holderOf(thread, duty), contender, false);
}

/** Runs a job to its end, on a thread that may sleep. */
export function finishJob({ isolation, mail, seniority, wakeups }: Store, job: Job): void {
  while (!job.attempt()) {
    isolation.leave();
    mail.ring();
    job.contender.failures++;
    wakeups.sleep(job.contender);
    seniority.consider(job.contender);
  }
}

/** Does something small to one key under its lock. */
export class Chore implements Job {
  readonly contender = new Contender(true);

  constructor(
    private readonly store: Store,
    private readonly key: string,
    private readonly work: (slot: Slot) => void,
  ) {}

  attempt(): boolean {
    const { locks } = this.store;
    locks.clear();
    const slot = locks.addText(this.key);
    if (!acquireForEngine(this.store, this.contender)) return false;
    this.work(slot);
    locks.release();
    return true;
  }
}

/** A job that needs no lock, only a moment when the thread is between commands. */
export function errand(work: () => void): Job {
  return {
    contender: new Contender(),
    attempt() {
      work();
      return true;
    },
  };
}
