/** Sets of slots, as ranges in order that neither touch nor overlap. */
import type { SlotRange } from '../protocol/slots.js';

export type Ranges = readonly SlotRange[];

export function countOf(ranges: Ranges): number {
  return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

export function union(some: Ranges, others: Ranges): Ranges {
  const merged: [number, number][] = [];
  for (const [first, last] of [...some, ...others].sort((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function without(ranges: Ranges, removed: Ranges): Ranges {
  const kept: SlotRange[] = [];
  for (const [first, last] of ranges) {
    let next = first;
    for (const [from, to] of removed) {
      if (to < next || from > last) continue;
      if (from > next) kept.push([next, from - 1]);
      next = to + 1;
    }
    if (next <= last) kept.push([next, last]);
  }
  return kept;
}

/** The highest `count` slots. */
export function highest(ranges: Ranges, count: number): Ranges {
  const taken: SlotRange[] = [];
  for (const [first, last] of ranges.toReversed()) {
    const size = Math.min(count - countOf(taken), last - first + 1);
    if (size > 0) taken.unshift([last - size + 1, last]);
  }
  return taken;
}

export function rangesText(ranges: Ranges): string {
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(', ');
}
