/**
 * Chooses a replica for a read. To read its own writes there, the client counts them, and notes for each slot the count
 * at its last write. A replica that has reached the primary's position as of some count serves every slot written before.
 */
import { SLOTS } from '../../protocol/slots.js';
import { type Argument, read } from '../command.js';
import type { CallOptions, ReadOptions } from '../options.js';
import { asFlag } from '../replies.js';
import type { ClusterMap, Group } from './map.js';
import type { Nodes } from './nodes.js';
import { within } from './patience.js';
import type { Peer } from './peer.js';

/** Stands for the slot of a command that may touch any. */
export const ANY_SLOT = SLOTS;
/** How long a replica has to catch up, before the primary takes the read. */
const CATCH_UP_MS = 50;
/** The same, with the two round trips. */
const CHECK_MS = 250;

/** What a replica is known to have. A new map starts afresh, since slots or primaries may have changed. */
interface Progress {
  readonly map: ClusterMap;
  reached: number;
  check: { readonly count: number; readonly passed: Promise<boolean> } | undefined;
}

export class Replicas {
  private count = 0;
  private unsettledCount = 0;
  private readonly writtenAt = new Float64Array(SLOTS + 1);
  private readonly unsettled = new Uint32Array(SLOTS + 1);
  private readonly progress = new WeakMap<Peer, Progress>();

  constructor(private readonly nodes: Nodes) {}

  /** A call that may park is not waited for, and counts only once it has ended. */
  issued(write: Promise<unknown>, slot: number, parks: boolean): void {
    const step = parks ? 0 : 1;
    this.unsettled[slot] += step;
    this.unsettledCount += step;
    const settle = (): void => {
      this.unsettled[slot] -= step;
      this.unsettledCount -= step;
      this.writtenAt[slot] = ++this.count;
    };
    write.then(settle, settle);
  }

  /** Undefined if the primary must take the read. That is known at once where it must keep its place behind a write. */
  choose(slot: number, options: CallOptions & ReadOptions): Promise<Peer | undefined> | Peer | undefined {
    const { map } = this.nodes;
    const isAny = slot === ANY_SLOT;
    const group = map.owners[isAny ? 0 : slot];
    const peer = group && this.nodes.anyOf(group.replicas);
    if (!peer || !options.readOwnWrites) return peer;
    if (isAny ? this.unsettledCount : this.unsettled[slot] + this.unsettled[ANY_SLOT]) return undefined;
    const needed = isAny ? this.count : Math.max(this.writtenAt[slot], this.writtenAt[ANY_SLOT]);
    let progress = this.progress.get(peer);
    if (progress?.map !== map) this.progress.set(peer, (progress = { map, reached: 0, check: undefined }));
    if (progress.reached >= needed) return peer;
    if (!progress.check || progress.check.count < needed) {
      progress.check = { count: this.count, passed: this.check(group, peer, progress) };
    }
    const limitMs = Math.min(CHECK_MS, options.timeoutMs ?? Infinity);
    return within(progress.check.passed, limitMs, options.signal).then((passed) =>
      passed ? peer : undefined,
    );
  }

  private async check(group: Group, replica: Peer, progress: Progress): Promise<boolean> {
    const { count } = this;
    const ask = async (): Promise<boolean> => {
      const position = read(['REPLPOSITION'], (reply) => reply as Argument);
      const token = await this.nodes.primaryOf(group).pick().sendInternal(position);
      return replica.pick().sendInternal(read(['REPLAWAIT', token, CATCH_UP_MS], asFlag));
    };
    const passed = await ask().catch(() => false);
    if (passed) progress.reached = Math.max(progress.reached, count);
    if (progress.check?.count === count) progress.check = undefined;
    return passed;
  }
}
