import type { ModelName } from '../../check/verdict.js';
import type { Random } from '../../experiment.js';
import type { History } from '../../history/operation.js';
import { Recorder } from '../../history/recorder.js';
import { below } from '../clients.js';
import { type Caller, type Draw, WORKLOADS } from './workloads.js';

/** Then it is left for a fresh one, since a read carries a key's whole past. */
const OPERATIONS_PER_KEY = 40;
/** Each has several steps. */
const TRANSACTIONS_PER_KEY = 12;

interface Round {
  readonly model: ModelName;
  readonly operations: number;
  /** No key may begin with it yet. */
  readonly prefix: string;
  readonly keysAtOnce: number;
  readonly random: Random;
  readonly hasVersions: boolean;
}

/** The keys of a round, as a window that slides along the numbers. */
export class Keys {
  private readonly names: string[] = [];
  private first = 0;

  constructor(private readonly round: Round) {}

  /** Every key that has been named. */
  get used(): string[] {
    return this.names.filter(Boolean);
  }

  advanceTo(operation: number): void {
    const each = this.round.model === 'list-append' ? TRANSACTIONS_PER_KEY : OPERATIONS_PER_KEY;
    this.first = Math.floor(operation / each);
  }

  pick(random: Random): number {
    return this.first + below(random, this.round.keysAtOnce);
  }

  nameOf(key: number): string {
    return (this.names[key] ??= this.round.prefix + key);
  }
}

/**
 * The seed fixes the operations and their order of issue. Each goes to whichever client is free. None of them should be
 * refused or go unanswered, so either ends the round: recorded as unknown, it would let a broken server check clean.
 */
export async function record(
  round: Round,
  callers: readonly Caller[],
  keys = new Keys(round),
): Promise<History> {
  const { random, hasVersions } = round;
  const workload = WORKLOADS[round.model];
  const recorder = new Recorder();
  let issued = 0;
  let last = 0;
  const draw: Draw = {
    random,
    hasVersions,
    unique: () => ++last,
    key: () => keys.pick(random),
    nameOf: (key) => keys.nameOf(key),
  };
  await Promise.all(
    callers.map(async (caller, client) => {
      while (issued < round.operations) {
        keys.advanceTo(issued++);
        const { f, value, key, perform } = workload.draw(draw);
        const operation = recorder.invoke(client, f, value, key);
        const result = await perform(caller);
        if (result === undefined) operation.fail();
        else operation.ok(result);
      }
    }),
  );
  return recorder.history;
}
