import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as steps from '../../src/cluster/layout.js';
import { countOf, highest, type Ranges, union, without } from '../../src/cluster/ranges.js';
import type { Layout } from '../../src/cluster/records.js';
import { SLOTS } from '../../src/protocol/slots.js';
import { slotsIn, viewOf } from './support.js';

const GROUPS = ['a', 'b', 'constructor', 'd', 'e'];
const owned = (layout: Layout, group: string) => countOf(steps.shareOf(layout, group).slots);

function carryOut(layout: Layout, groups: string[]): Layout {
  layout = steps.planned(layout, steps.planFor(layout, groups));
  while (layout.plan.length > 0) layout = steps.committed(layout);
  return layout;
}

test('ranges behave as sets of slots', () => {
  const set = fc.uniqueArray(fc.nat(40)).map((slots) => slots.sort((a, b) => a - b));
  const ranges = (slots: number[]): Ranges =>
    union(
      [],
      slots.map((slot) => [slot, slot]),
    );
  fc.assert(
    fc.property(set, set, fc.nat(50), (some, others, count) => {
      expect(slotsIn(ranges(some))).toEqual(some);
      expect(ranges(some)).toHaveLength(some.filter((slot) => !some.includes(slot - 1)).length);
      expect(union(ranges(some), ranges(others))).toEqual(ranges([...some, ...others]));
      expect(slotsIn(without(ranges(some), ranges(others)))).toEqual(
        some.filter((it) => !others.includes(it)),
      );
      expect(slotsIn(highest(ranges(some), count))).toEqual(some.slice(Math.max(0, some.length - count)));
    }),
    { seed: 9, numRuns: 300 },
  );
});

test('as groups come and go, each plan evens the shares by the fewest slots', () => {
  fc.assert(
    fc.property(fc.array(fc.subarray(GROUPS, { minLength: 1 }), { maxLength: 6 }), (generations) => {
      let layout = steps.firstLayout('a');
      for (const groups of generations) {
        const before = layout;
        const sizes = steps.planFor(before, groups).map(({ slots }) => countOf(slots));
        layout = carryOut(before, groups);
        const shares = groups.map((group) => owned(layout, group));
        const gained = groups.map((group) => Math.max(0, owned(layout, group) - owned(before, group)));
        expect(shares.reduce((a, b) => a + b)).toBe(SLOTS);
        expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
        expect(sizes.reduce((a, b) => a + b, 0)).toBe(gained.reduce((a, b) => a + b));
        expect(sizes.every((size) => size > 0 && size <= steps.MAX_SLOTS_PER_MOVE)).toBe(true);
        expect(steps.planFor(layout, groups)).toEqual([]);
      }
    }),
    { seed: 9, numRuns: 200 },
  );
});

test('in any order of steps, each slot has one owner, whose keys are never purged, and no copy goes unlisted', () => {
  const action = fc.oneof(
    { weight: 8, arbitrary: fc.constant('advance') },
    { weight: 6, arbitrary: fc.constantFrom(...GROUPS).map((group) => ({ purge: group })) },
    { weight: 1, arbitrary: fc.constant('roll back') },
    { weight: 1, arbitrary: fc.subarray(GROUPS, { minLength: 1 }) },
  );
  let commits = 0;
  fc.assert(
    fc.property(fc.array(action, { minLength: 80, maxLength: 80 }), (actions) => {
      let layout = steps.firstLayout('a');
      const stored = new Map<string, Ranges>(GROUPS.map((it) => [it, steps.shareOf(layout, it).slots]));
      for (const it of actions) {
        const { plan, move } = layout;
        if (Array.isArray(it)) layout = steps.planned(layout, steps.planFor(layout, it));
        else if (typeof it === 'object') {
          const strays = steps.purgeable(layout, it.purge);
          stored.set(it.purge, without(stored.get(it.purge)!, strays));
          layout = steps.swept(layout, it.purge, strays);
        } else if (it === 'roll back') layout = move ? steps.rolledBack(layout, 'chance') : layout;
        else if (move?.stage === 'copying') layout = steps.holding(layout);
        else if (move?.stage === 'holding') layout = steps.sealed(layout, 1);
        else if (move) [layout] = [steps.committed(layout), commits++];
        else if (plan.length > 0 && steps.isSwept(layout, plan[0])) {
          layout = steps.started(layout, 1, 1);
          stored.set(plan[0].to, union(stored.get(plan[0].to)!, plan[0].slots));
        }
        const all = layout.shares.flatMap(({ slots }) => slots);
        expect([countOf(all), union(all, [])]).toEqual([SLOTS, [[0, SLOTS - 1]]]);
        for (const group of GROUPS) {
          const { slots, strays } = steps.shareOf(layout, group);
          expect(union(slots, strays)).toEqual(stored.get(group));
        }
      }
      expect(viewOf({ layout }).layout!.value).toEqual(layout);
    }),
    { seed: 9, numRuns: 30 },
  );
  expect(commits).toBeGreaterThan(30);
});

test('a plan is given up at the third rollback in a row, and says why', () => {
  let layout = steps.planned(steps.firstLayout('a'), steps.planFor(steps.firstLayout('a'), ['a', 'b']));
  const lengths = [1, 2, 3].map(
    () => (layout = steps.rolledBack(steps.started(layout, 1, 1), 'OOM')).plan.length,
  );
  expect([lengths, layout.failure, owned(layout, 'a')]).toEqual([[4, 4, 0], 'OOM', SLOTS]);
});
