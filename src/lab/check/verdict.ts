import type { Value } from '../history/operation.js';
import type { Timeline } from '../history/timeline.js';

export const MODEL_NAMES = ['cas-register', 'kv', 'counter', 'queue', 'list-append'] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

/** What a check may spend. Past either, the verdict is `undecided`, unless a violation is already proved. */
export interface Budget {
  readonly timeMs?: number;
  /** For the states that a search remembers, beyond the history itself. */
  readonly memoryBytes?: number;
}

export const DEFAULT_BUDGET = { timeMs: 60_000, memoryBytes: 2 ** 30 };

export interface Violation {
  /**
   * `not-linearizable`, or for `list-append` what was seen:
   *
   * - `aborted-read`: an element that a failed transaction appended (G1a).
   * - `intermediate-read`: only the first of a transaction's appends to a list (G1b).
   * - `torn-write`: a transaction's appends to a list, apart or out of order.
   * - `unwritten-read`: an element that nobody appended.
   * - `future-read`: an element that the reader itself appends later.
   * - `duplicate-elements`: an element twice in one list.
   * - `incompatible-order`: two reads of a list, neither a prefix of the other.
   * - `internal`: a read that contradicts its own transaction's earlier steps.
   * - `G0`: a cycle of `ww` dependencies, where one appended before the other.
   * - `G1c`: a cycle that also has `wr`, where one read what the other appended.
   * - `G-single`: a cycle with one `rw`, where one read a list without the other's append.
   * - `G2-item`: a cycle with several `rw`, as in write skew.
   * - `G0-realtime`, and so on: the cycle also needs one transaction to have ended before another began.
   *
   * Cycles that share transactions count once, under the name of the shortest found. So a weaker level, such as snapshot
   * isolation, cannot be inferred from a name being absent.
   */
  readonly anomaly: string;
  readonly key?: Value;
  /** A sentence or two, naming operations as the timeline does. */
  readonly explanation: string;
  readonly timeline: Timeline;
}

export interface CheckResult {
  readonly verdict: 'valid' | 'invalid' | 'undecided';
  readonly model: ModelName;
  /** Invocations by clients. */
  readonly operations: number;
  readonly keys: number;
  /** How often each anomaly was found: keys that are not linearizable, bad reads, or separate knots of cycles. */
  readonly anomalies: Readonly<Record<string, number>>;
  /** The smallest witness found of each anomaly, which is not always the smallest possible. Smallest first. */
  readonly violations: readonly Violation[];
  /** Why the check stopped short, if it did. */
  readonly reason?: string;
}
