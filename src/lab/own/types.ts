/** A user's own experiment. These types are public. */
import type { Connection } from '../connection.js';

export interface Context {
  readonly db: Connection;
  /** Puts a name under the run's prefix. Make every key with it. */
  key(name: string | number): string;
  /** Like `Math.random`, but decided by the seed, and the same under each model. */
  random(): number;
}

export interface Client extends Context {
  /** From 0. Each client has a connection of its own. */
  readonly client: number;
  /** How many operations this client has already run. */
  readonly step: number;
}

/** What it returns, as JSON, is its result in the history. If it throws, the experiment is broken. */
export type Operation = (client: Client) => Promise<unknown>;

/** An operation that has run. */
export interface Completed {
  readonly client: number;
  readonly operation: string;
  /** Null if it returned nothing. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- A check knows what its own operations return.
  readonly result: any;
  /** Since the clients began. */
  readonly startMs: number;
  readonly endMs: number;
}

export interface Review extends Context {
  /** In the order that they ended. */
  readonly history: readonly Completed[];
}

/** A row of the matrix of model by anomaly. */
export interface Count {
  readonly anomaly: string;
  /** Above 0 under a real model, it makes the run exit with 1, unless it is `allowed`. */
  readonly seen: number;
  /** The chances that it had to show. By default, the number of operations. */
  readonly of?: number;
  /** What `of` counts. By default, `operations`. */
  readonly unit?: string;
  /** True if seeing it is expected, and should not fail the run. */
  readonly allowed?: boolean;
  /** Shown if `seen` is not 0. Its operations, at most 40 from the history, are drawn as a timeline. */
  readonly witness?: { readonly summary: string; readonly operations?: readonly Completed[] };
}

/**
 * The module's default export. An uncaught error, such as a `RefusedError` from `call`, breaks the experiment in that
 * column. So do two minutes without a reply.
 */
export interface Experiment {
  /** By default, the file's name. */
  readonly name?: string;
  readonly question?: string;
  /** How many run at once, up to 1,000. */
  readonly clients: number;
  /** Operations that each client runs in turn, before `--scale`. 200 by default. */
  readonly steps?: number;
  /** Runs first, on a connection of its own. */
  readonly setup?: (context: Context) => unknown;
  /** Each step picks one at random. The weight is 1 by default. */
  readonly operations: Readonly<
    Record<string, Operation | { readonly weight: number; readonly run: Operation }>
  >;
  /** Runs when every client has finished. */
  readonly check: (review: Review) => Count | readonly Count[] | Promise<Count | readonly Count[]>;
}

/** Gives a plain JavaScript module its types in an editor. It does nothing else, so it is optional. */
export function defineExperiment(experiment: Experiment): Experiment {
  return experiment;
}
