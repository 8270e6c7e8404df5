import { Tally } from '../../telemetry/tally.js';
import { isProtected, State } from '../entry.js';

/** Undeclared keys, and the namespaces of two generations of the largest registry. */
export const ACCOUNTS = 512;

export const enum Figure {
  Keys,
  TimedKeys,
  Bytes,
  TimedBytes,
  /** The parts of those two that are in queues and claims, so a write knows at once that nothing is left to evict. */
  ProtectedBytes,
  ProtectedTimedBytes,
  Hits,
  Misses,
  Expired,
  Evicted,
  /** Writes refused for the contract, the quota or the ceiling. */
  Refused,
  Count,
}

/** The live figures of each namespace. */
export class Ledger {
  /** The bytes that this thread has added to all accounts, less those that it has removed. */
  ownBytes = 0;
  private readonly tally: Tally;

  static allocate(threads: number): SharedArrayBuffer {
    return Tally.allocate(threads, ACCOUNTS * Figure.Count);
  }

  constructor(memory: SharedArrayBuffer, thread: number) {
    this.tally = new Tally(memory, thread, ACCOUNTS * Figure.Count);
  }

  count(account: number, figure: Figure): void {
    this.tally.add(account * Figure.Count + figure, 1);
  }

  /** Adds an entry to an account, or with a sign of -1 takes it out. */
  enter(account: number, sign: number, sizeBytes: number, state: number): void {
    const { tally } = this;
    const row = account * Figure.Count;
    this.ownBytes += sign * sizeBytes;
    tally.add(row + Figure.Keys, sign);
    tally.add(row + Figure.Bytes, sign * sizeBytes);
    if (isProtected(state)) tally.add(row + Figure.ProtectedBytes, sign * sizeBytes);
    if ((state & State.Timed) === 0) return;
    tally.add(row + Figure.TimedKeys, sign);
    tally.add(row + Figure.TimedBytes, sign * sizeBytes);
    if (isProtected(state)) tally.add(row + Figure.ProtectedTimedBytes, sign * sizeBytes);
  }

  total(account: number, figure: Figure): number {
    return this.tally.total(account * Figure.Count + figure);
  }

  /** For an account that no thread is using. */
  clear(account: number): void {
    this.tally.clear(account * Figure.Count, Figure.Count);
  }
}
