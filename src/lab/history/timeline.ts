import { type Call, labelOf } from './calls.js';
import type { History, Outcome } from './operation.js';

const MAX_SPANS = 16;

/** One operation, from its invocation to its completion. */
export interface Span {
  /** The position of the invocation in the history, which explanations write as `#12`. */
  readonly id: number;
  /** Where the invocation is, if the history came from a file. */
  readonly line?: number;
  readonly process: number | string;
  /** Such as `read → 3`. It holds the history's own text, so escape it. */
  readonly label: string;
  readonly start: number;
  /** Null when the outcome is `info`: the operation stays open for ever. */
  readonly end: number | null;
  readonly outcome: Outcome;
  /** Whether this is an operation whose result cannot be explained. */
  readonly culprit: boolean;
}

/** The span `from` must take effect before the span `to`. */
export interface Arrow {
  readonly from: number;
  readonly to: number;
  /** `ww`, `wr`, `rw` or `realtime`. */
  readonly label: string;
}

/** A few operations to draw as bars, in the order that they began. */
export interface Timeline {
  /** What `start` and `end` count: milliseconds into the run, or positions in a history that has no times. */
  readonly unit: 'ms' | 'index';
  readonly spans: readonly Span[];
  readonly arrows: readonly Arrow[];
  /** How many further operations belong to the witness and are not drawn. */
  readonly omitted: number;
}

/** Of a witness too large to draw, this keeps the culprits and the calls that began nearest to them. */
export function timelineOfCalls(
  history: History,
  calls: readonly Call[],
  culprits: readonly Call[],
  arrows: readonly Arrow[] = [],
): Timeline {
  const distance = ({ start }: Call): number => Math.abs(start - (culprits.at(0)?.start ?? 0));
  const all = [...new Set([...culprits, ...calls.toSorted((a, b) => distance(a) - distance(b))])];
  const drawn = all.slice(0, MAX_SPANS).sort((a, b) => a.start - b.start);
  const positions = drawn.flatMap(({ start, end }) => (end === Infinity ? [start] : [start, end]));
  const times = positions.sort((a, b) => a - b).map((position) => history[position].time ?? NaN);
  // Times that disagree with the order of the lines would draw something other than what was checked.
  const timed = times.every((time, i) => time >= 0 && (i === 0 || time > times[i - 1]));
  const at = (position: number): number => (timed ? history[position].time! / 1e6 : position);
  const ids = new Set(drawn.map(({ start }) => start));
  return {
    unit: timed ? 'ms' : 'index',
    spans: drawn.map((call) => ({
      id: call.start,
      process: call.process,
      label: labelOf(call),
      start: at(call.start),
      end: call.end === Infinity ? null : at(call.end),
      outcome: call.outcome,
      culprit: culprits.includes(call),
    })),
    arrows: arrows.filter(({ from, to }) => ids.has(from) && ids.has(to)),
    omitted: all.length - drawn.length,
  };
}
