// What a row of the benchmark is given, and what it hands back.

import type { LatchkeyFlags } from './servers.js';

export interface Options extends LatchkeyFlags {
  readonly rounds: number;
  /** The length of one timed run. */
  readonly seconds: number;
}

export type Pair<Item> = readonly [subject: Item, baseline: Item];

export interface Target {
  /** Whether the limit is on the ratio of the two figures, or on the subject's own. */
  readonly on: 'ratio' | 'subject';
  readonly bound: 'at least' | 'at most' | 'under';
  readonly limit: number;
}

export interface Measure {
  readonly name: string;
  /** One figure a round. */
  readonly samples: Pair<readonly number[]>;
  readonly decimals: number;
  readonly target?: Target;
  /** The summary has a row's first measure, those with a target, and these. */
  readonly isMain?: boolean;
}

export interface Result {
  readonly columns: Pair<string>;
  readonly measures: readonly Measure[];
  /** How the figures were taken. */
  readonly method: string;
  /** What this machine cannot show. The summary repeats it. */
  readonly caveat?: string;
}

export interface Row {
  readonly name: string;
  readonly title: string;
  run(options: Options): Promise<Result>;
}

/** Takes turns, and swaps who goes first each round, so that a drift in the machine's speed falls on both sides. */
export async function alternate<Side, Sample>(
  rounds: number,
  sides: Pair<Side>,
  measure: (side: Side) => Promise<Sample>,
): Promise<Pair<Sample[]>> {
  const samples: Pair<Sample[]> = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 === 0 ? [0, 1] : [1, 0]) samples[side].push(await measure(sides[side]));
  }
  return samples;
}

export function pluck<Sample>(samples: Pair<Sample[]>, figure: (sample: Sample) => number): Pair<number[]> {
  return [samples[0].map(figure), samples[1].map(figure)];
}

export function formatNumber(value: number, decimals = 0): string {
  if (!Number.isFinite(value)) return '-';
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}
