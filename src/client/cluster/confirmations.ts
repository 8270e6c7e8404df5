/**
 * `wait` over several groups. A WAIT speaks only of what its node has run, so this keeps which primaries have writes of
 * this client's that no WAIT has covered. If one of those has been replaced, no count would be true.
 */
import { pause } from '../abort.js';
import { ConnectionError, OutcomeUnknownError } from '../errors.js';
import type { CallOptions } from '../options.js';
import { asNumber } from '../replies.js';
import type { Group } from './map.js';
import type { Nodes } from './nodes.js';
import { type Persist, within } from './patience.js';

/** One primary's writes from this client. */
interface Tally {
  written: number;
  /** So many of them are on `copies` replicas. */
  confirmed: number;
  copies: number;
}

/** The writes issued between two waits. */
class Round {
  unsettled = 0;
  onSettled: (() => void) | undefined = undefined;

  readonly settle = (): void => {
    if (--this.unsettled === 0) this.onSettled?.();
  };
}

export class Confirmations {
  private readonly tallies = new Map<string, Tally>();
  private round = new Round();
  private earlierRounds: Promise<unknown> = Promise.resolve();
  /** Whether a replaced primary had unconfirmed writes, and no wait has yet said so. */
  private isInDoubt = false;
  private doubtsTold = 0;

  constructor(
    private readonly nodes: Nodes,
    private readonly persist: Persist,
  ) {}

  /** A write may be held and sent again, so the order on a socket does not put a later WAIT behind it. */
  issued(write: Promise<unknown>): void {
    this.round.unsettled++;
    write.then(this.round.settle, this.round.settle);
  }

  wrote({ term }: Group): void {
    this.tallyOf(term).written++;
  }

  forgetPastTerms(): void {
    for (const [term, { written, confirmed, copies }] of this.tallies) {
      if (this.nodes.map.terms.has(term)) continue;
      this.tallies.delete(term);
      if (written > (copies > 0 ? confirmed : 0)) this.isInDoubt = true;
    }
  }

  /** Gives the lowest count among the groups. */
  async wait(
    replicas: number,
    waitMs: number,
    options: Required<Pick<CallOptions, 'timeoutMs'>> & CallOptions,
  ): Promise<number> {
    const startMs = performance.now();
    const { doubtsTold } = this;
    const { signal } = options;
    const isSettled = await within(this.endRound(), Math.min(waitMs, options.timeoutMs), signal);
    const timeoutMs = Math.max(1, Math.ceil(startMs + options.timeoutMs - performance.now()));
    let tries = 0;
    return this.persist({ timeoutMs, signal }, async (leftMs) => {
      this.forgetPastTerms();
      if (this.isInDoubt || this.doubtsTold !== doubtsTold) throw await this.doubt();
      const parkMs = Math.ceil(startMs + waitMs - performance.now());
      if (!isSettled || (tries++ > 0 && parkMs <= 0)) return 0;
      const { terms, groups } = this.nodes.map;
      const isCovered = (it: Tally): boolean => it.confirmed === it.written && it.copies >= replicas;
      const due = [...this.tallies]
        .filter(([, tally]) => tally.written > 0 && !isCovered(tally))
        .map(([term]) => terms.get(term) as Group);
      const covered = [...this.tallies.values()].filter((tally) => tally.written > 0 && isCovered(tally));
      const known = due.length > 0 ? covered.map(({ copies }) => copies) : [];
      const counts = (due.length > 0 ? due : groups).map((group) =>
        this.ask(group, replicas, Math.max(1, parkMs), { timeoutMs: leftMs, signal }),
      );
      return counts.length > 0 ? Math.min(...known, ...(await Promise.all(counts))) : 0;
    });
  }

  private async ask(group: Group, replicas: number, parkMs: number, options: CallOptions): Promise<number> {
    const tally = this.tallyOf(group.term);
    const { written } = tally;
    const args = ['WAIT', replicas, parkMs === Infinity ? 0 : parkMs];
    const command = { args, decode: asNumber, writes: false, parkMs };
    const copies = await this.nodes.primaryOf(group).pick().send(command, options.timeoutMs, options.signal);
    if (written >= tally.confirmed) Object.assign(tally, { confirmed: written, copies });
    return copies;
  }

  /** It lets the turn end first: callers whose writes were answered together must all be told. */
  private async doubt(): Promise<Error> {
    await pause(0);
    if (this.isInDoubt) this.doubtsTold++;
    this.isInDoubt = false;
    const cause = new ConnectionError('A primary was replaced');
    return new OutcomeUnknownError(`${cause.message} before its writes were confirmed. They may be lost`, {
      cause,
    });
  }

  private endRound(): Promise<unknown> {
    const { round, earlierRounds } = this;
    if (round.unsettled > 0) {
      this.round = new Round();
      this.earlierRounds = new Promise<void>((resolve) => (round.onSettled = resolve)).then(
        () => earlierRounds,
      );
    }
    return this.earlierRounds.then(() => true);
  }

  private tallyOf(term: string): Tally {
    let tally = this.tallies.get(term);
    if (!tally) this.tallies.set(term, (tally = { written: 0, confirmed: 0, copies: 0 }));
    return tally;
  }
}
