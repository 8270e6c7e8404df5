import type { Logger } from 'pino';
import type { Store } from '../../engine/store.js';
import type { Charter } from '../../standing/charter.js';
import { Wholeness } from '../../standing/standing.js';
import { WakeEvent } from '../../sync/wakeups.js';
import { Counter } from '../../telemetry/counters.js';
import type { Persister } from '../persister.js';
import type { Workers } from '../workers.js';
import type { Crew } from './crew.js';

/** What the main thread's parts of replication share. */
export class Context {
  /** The address that other nodes know this one by. */
  url = '';
  /** Whether its contents are those of an offset in its history. Data that was loaded from disk has none. */
  hasPosition: boolean;
  /** It resolves once the latest copy has been dealt with on disk. */
  saving: Promise<void> = Promise.resolve();

  constructor(
    readonly store: Store,
    readonly crew: Crew,
    readonly workers: Workers,
    readonly persister: Persister | undefined,
    readonly log: Logger,
  ) {
    this.hasPosition = store.standing.view.isPrimary;
  }

  get charter(): Charter {
    return this.store.standing.charter;
  }

  get keys(): number {
    return this.store.counters.total(Counter.Keys);
  }

  get isTorn(): boolean {
    return this.store.standing.wholeness === Wholeness.Torn;
  }

  /** Its disk has a whole copy, and its memory does not. */
  get isBehindItsDisk(): boolean {
    return this.isTorn && this.persister !== undefined && (this.keys > 0 || this.persister.isSuspended);
  }

  amend(changes: Partial<Charter>): void {
    this.store.standing.publish({ ...this.charter, ...changes });
    this.store.wakeups.signal(WakeEvent.Standing);
  }

  /** Resolves once no command that went by an earlier charter is running. */
  quiesce(): Promise<void> {
    return this.crew.follower.call('quiesce');
  }
}
