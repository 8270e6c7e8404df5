/** What an experiment is given. What it returns is in findings.ts. */
import type { ServerOptions } from '../config/settings.js';
import type { Connection } from './connection.js';
import type { Findings } from './findings.js';

/** The models that `latchkey serve` offers. A check that fails under one of them fails the run. */
export const REAL_MODELS = ['per-entry', 'run-to-completion'] as const;
export const MODELS = [...REAL_MODELS, 'per-step'] as const;
export type Model = (typeof MODELS)[number];

/** A number from 0 up to 1, as from `Math.random`. */
export type Random = () => number;

export interface Server {
  /** It is closed when the experiment ends, if not before. */
  connect(): Promise<Connection>;
}

/** A way to a server, for a replica to take. */
export interface Line {
  readonly url: string;
  /** What it holds is lost. It is cut when the experiment ends, if not before. */
  cut(): void;
}

export interface ScratchServer extends Server {
  readonly pid: number;
  readonly url: string;
  /** A proxy that holds every byte for this long, in each direction. */
  behindDelay(delayMs: number): Promise<Line>;
  /** Kills it. It is stopped when the experiment ends, if not before. */
  stop(): Promise<void>;
}

/** One experiment in one column of the table. `connect` reaches the column's server, which starts out empty. */
export interface Trial extends Server {
  /** Undefined for a server named by `--target`. */
  readonly model: Model | undefined;
  readonly seed: number;
  /** Multiplies counts and durations. It is 1 in the tour, and may be a small fraction. */
  readonly scale: number;
  /** The serving threads of the lab's own servers. */
  readonly workers: number;
  /** Every key must begin with it. */
  readonly prefix: string;
  /** The same seed and label give the same numbers in every column. */
  random(label: string | number): Random;
  /** Whether the column can be sent this command. Sending one that it cannot skips the trial. */
  has(command: string): boolean;
  /** A fresh server of the column's model. A target cannot have one, so there it skips the trial. */
  startServer(settings?: Omit<ServerOptions, 'isolation' | 'host' | 'port'>): Promise<ScratchServer>;
  /**
   * Lets the other columns run until they too call this. Only one column runs at a time, so calling it between
   * repeats interleaves them, and a drift in the machine's speed falls on all alike.
   */
  turn(): Promise<void>;
  /** Says what is going on, in a few words. */
  progress(text: string): void;
  /** Ends the trial. The reason is shown in the place of its figures. */
  skip(reason: string): never;
}

export interface Experiment {
  readonly name: string;
  /** One sentence, for `latchkey lab list` and the report. */
  readonly question: string;
  /** The lab's own columns. All three by default. */
  readonly models?: readonly Model[];
  /** False for one that runs only when it is named. */
  readonly inTour?: boolean;
  run(trial: Trial): Promise<Findings>;
  /** Sentences that compare the columns, from the findings of those that ran, by column name. */
  conclude?(findings: ReadonlyMap<string, Findings>): string[];
}
