import type { HashedKey } from '../memory/record.js';
import { CommandError } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import { slotOf } from '../protocol/slots.js';
import { CHANGING, Need } from '../standing/view.js';
import { WakeEvent } from '../sync/wakeups.js';
import type { Requester } from './executor.js';
import type { Store } from './store.js';

const CROSS_SLOT = new CommandError('CROSSSLOT', "Keys in request don't hash to the same slot");
const NOT_WHOLE = new CommandError('LOADING', 'this replica does not have a whole copy of its primary yet');

/**
 * Says whether a command is for this node, now: by its role, its slots, its lease and its replicas. It is asked once the
 * command has its locks and before anything changes, and not at all on a primary that is on its own.
 */
export class Usher {
  /** The lease and the replicas are looked at once a turn, since that takes the clock. Replies are checked as they leave. */
  private isEntitled = false;
  /** The turn's connection has been told to check. */
  private isAcknowledging = false;

  constructor(private readonly store: Store) {}

  beginTurn(): void {
    this.isEntitled = this.isAcknowledging = false;
  }

  /** Returns false with a wake-up arranged. Throws if the command is refused. */
  admits(writes: boolean, feeds: boolean, requester: Requester, format: Format): boolean {
    if (!this.mayRun(writes, feeds, requester, format)) {
      this.store.wakeups.watch(requester.contender, WakeEvent.Standing);
      // The command goes by the view that its keys were locked under, so a later one means another attempt.
      if (this.store.standing.refresh() !== this.store.keyspace.view)
        this.store.wakeups.signal(WakeEvent.Standing);
      if (!this.mayRun(writes, feeds, requester, format)) return false;
    }
    if (writes) requester.acknowledges?.();
    this.isAcknowledging ||= writes;
    return true;
  }

  /** Whether a small write to the key needs nothing. In a cluster, or under min-replicas-to-write, a turn's first does. */
  waves({ keyBytes, keyStart, keyLength }: HashedKey): boolean {
    const { keyspace, facts } = this.store;
    const { view } = keyspace;
    if (!view.isPrimary || !keyspace.recorder.feed.pipe.hasRoom()) return false;
    if (!view.isClustered) return this.isEntitled || facts.settings.minReplicasToWrite === 0;
    const slot = slotOf(keyBytes.buffer, keyStart, keyLength);
    return this.isAcknowledging && view.refusalOf(slot, Need.Write, Format.Cbor) === undefined;
  }

  /** For a write that cannot wait. */
  checkWrite(format: Format): void {
    const refusal = this.refusalOfKeys(Need.Write, format);
    if (refusal) throw refusal;
    this.beginTurn();
    this.checkEntitled();
  }

  private mayRun(writes: boolean, feeds: boolean, { readsCopies }: Requester, format: Format): boolean {
    const { keyspace, standing } = this.store;
    if (keyspace.view.screensReads) {
      const refusal = this.refusalOfKeys(writes ? Need.Write : readsCopies ? Need.Copy : Need.Read, format);
      if (refusal === CHANGING) return false;
      if (refusal) throw refusal;
      if (!standing.isWhole) throw NOT_WHOLE;
    }
    if (writes && !this.isEntitled) this.checkEntitled();
    return !feeds || keyspace.recorder.feed.pipe.hasRoom();
  }

  private refusalOfKeys(need: Need, format: Format): CommandError | undefined {
    const { view } = this.store.keyspace;
    const { slots, count } = this.store.locks;
    if (count === 0) return need === Need.Write ? view.refusalOfFlush() : undefined;
    let slot = 0;
    for (let i = 0; view.isClustered && i < count; i++) {
      const { keyBytes, keyStart, keyLength } = slots[i];
      const own = slotOf(keyBytes.buffer, keyStart, keyLength);
      if (i > 0 && own !== slot) return CROSS_SLOT;
      slot = own;
    }
    return view.refusalOf(slot, need, format);
  }

  private checkEntitled(): void {
    const { standing, keyspace, progress, facts } = this.store;
    const { minReplicasToWrite, minReplicasMaxLag } = facts.settings;
    if (keyspace.view.isClustered && !standing.hasLease())
      throw keyspace.view.down('this primary could not renew its lease in etcd');
    if (minReplicasToWrite > 0) {
      const good = progress.countKeepingUp(parseInt(minReplicasMaxLag));
      if (good < minReplicasToWrite) {
        throw new CommandError(
          'NOREPLICAS',
          `Not enough good replicas to write: ${good} keep up, and min-replicas-to-write is ${minReplicasToWrite}`,
        );
      }
    }
    this.isEntitled = true;
  }
}
