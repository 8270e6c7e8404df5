/**
 * Which entries go: CLOCK with a count of uses, which ages lazily. A hand goes round the index and takes each entry whose
 * count is zero. It lowers the others' counts only while such entries are scarce. So keys that are used once, as a scan's
 * are, displace only each other, and yet what is no longer used is forgotten once new keys prove useful.
 *
 * The constants come from bench/policy, which runs this file beside LRU, SIEVE and S3-FIFO.
 */
import { State } from '../entry.js';

/** A higher limit gains nothing on a steady load, and is slower to follow a change. */
const MAX_USES = 7;
/** The share of entries that should be at zero when the hand comes. The more there are, the longer a new one has to prove itself. */
const LEAST_UNUSED_SHARE = 1 / 8;
/** When evicted keys come back, new entries need longer. */
const UNUSED_SHARE_PER_RETURN = 2;
/** How many entries at zero the hand may be short of, or have to spare. */
const MAX_DEBT = 32;
/** Ageing pays only a round later. Meanwhile the bar rises, until one entry in this many goes. */
const MAX_SEEN_PER_VICTIM = 16;
const SEEN_PER_RISE = 64;

export function usesIn(state: number): number {
  return state >>> State.UsesShift;
}

/**
 * The state of an entry after a use, which is a read or a write. A look such as TTL's is none, and nor is the write that
 * creates the entry, unless the ghost recalls its key.
 */
export function used(state: number): number {
  return usesIn(state) === MAX_USES ? state : state + (1 << State.UsesShift);
}

/** Its count must be above zero. */
export function aged(state: number): number {
  return state - (1 << State.UsesShift);
}

export const enum Verdict {
  Keep,
  Age,
  Evict,
}

/** Decides on the entries that one hand passes. */
export class Judge {
  private debt = 0;
  private drought = 0;

  /** `returnShare` is that of new entries which had been evicted not long before. */
  judge(uses: number, returnShare: number): Verdict {
    const wanted = Math.max(LEAST_UNUSED_SHARE, UNUSED_SHARE_PER_RETURN * returnShare);
    this.debt = Math.min(Math.max(this.debt + wanted - +(uses === 0), -MAX_DEBT), MAX_DEBT);
    if (uses * SEEN_PER_RISE < ++this.drought) {
      this.drought = Math.max(this.drought - MAX_SEEN_PER_VICTIM, 0);
      return Verdict.Evict;
    }
    return this.debt > 0 ? Verdict.Age : Verdict.Keep;
  }
}
