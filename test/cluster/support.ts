import { EMPTY_VIEW, Records, type View } from '../../src/cluster/records.js';
import type { SlotRange } from '../../src/protocol/slots.js';

export const records = new Records('test');

/** A view of these records, by their keys under the cluster's prefix. */
export function viewOf(values: Record<string, unknown>, from: View = EMPTY_VIEW): View {
  const revision = from.revision + 1;
  const entries = Object.entries(values).map(([path, value]) => ({
    key: records.prefix + path,
    text: JSON.stringify(value),
    revision,
    lease: undefined,
  }));
  return records.apply(from, entries, revision);
}

export const slotsIn = (ranges: readonly SlotRange[]): number[] =>
  ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, at) => first + at));
