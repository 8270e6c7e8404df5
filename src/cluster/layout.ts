/**
 * Which group owns which slots, and each step by which that changes. One record holds it all, so a step is one
 * compare-and-swap, and of a commit and a rollback only one can happen.
 *
 *   planned --source--> copying --target--> holding --source--> sealed --target--> committed
 *                          '-------------------'-------------------'--either side--> rolled back
 */
import { SLOTS } from '../protocol/slots.js';
import { countOf, highest, type Ranges, union, without } from './ranges.js';
import { type Layout, membersOf, onlineIn, type Transfer, type View } from './records.js';

/** Each move costs both sides a walk over their keys, and its slots' commands a short wait. */
export const MAX_SLOTS_PER_MOVE = 2048;
/** Rollbacks in a row after which a plan is given up. */
const MAX_FAILURES = 3;

type Share = Layout['shares'][number];

const next = (layout: Layout, changes: Partial<Layout>): Layout => ({
  ...layout,
  ...changes,
  serial: layout.serial + 1,
});

export function shareOf(layout: Layout | undefined, group: string): Share {
  return layout?.shares.find((share) => share.group === group) ?? { group, slots: [], strays: [] };
}

function sharesWith(layout: Layout, ...changed: Share[]): Share[] {
  return [...layout.shares.filter(({ group }) => !changed.some((it) => it.group === group)), ...changed]
    .filter(({ slots, strays }) => slots.length + strays.length > 0)
    .sort((a, b) => (a.group < b.group ? -1 : 1));
}

export function firstLayout(group: string): Layout {
  const shares: Share[] = [{ group, slots: [[0, SLOTS - 1]], strays: [] }];
  return { serial: 1, shares, plan: [], move: null, failures: 0, failure: null };
}

/** The transfers that leave `groups` with even shares and any other with none, moving as few slots as can be. */
export function planFor(layout: Layout, groups: readonly string[]): Transfer[] {
  const owned = (group: string): number => countOf(shareOf(layout, group).slots);
  // The odd slots stay with those that have most.
  const ranked = groups.toSorted().sort((a, b) => owned(b) - owned(a));
  const due = (group: string): number => {
    const rank = ranked.indexOf(group);
    return rank < 0 ? 0 : Math.floor(SLOTS / ranked.length) + Number(rank < SLOTS % ranked.length);
  };
  const takers = ranked.map((to) => ({ to, lacks: due(to) - owned(to) }));
  const plan: Transfer[] = [];
  for (const { group: from, slots: all } of layout.shares) {
    let left = all;
    for (const taker of takers) {
      while (taker.lacks > 0 && countOf(left) > due(from)) {
        const slots = highest(left, Math.min(taker.lacks, countOf(left) - due(from), MAX_SLOTS_PER_MOVE));
        plan.push({ from, to: taker.to, slots });
        left = without(left, slots);
        taker.lacks -= countOf(slots);
      }
    }
  }
  return plan;
}

/** Replaces the plan. A move under way is rolled back. */
export function planned(layout: Layout, plan: Transfer[], failure: string | null = null): Layout {
  return next(layout, { plan, move: null, failures: 0, failure });
}

/** Each side first purges what an earlier move has left it. */
export function isSwept(layout: Layout, { from, to }: Transfer): boolean {
  return [from, to].every((group) => shareOf(layout, group).strays.length === 0);
}

/** Until the commit, what the target copies are strays, so a rollback has only to drop the move. */
export function started(layout: Layout, fromEpoch: number, toEpoch: number): Layout {
  const [{ to, slots }] = layout.plan;
  const target = shareOf(layout, to);
  return next(layout, {
    shares: sharesWith(layout, { ...target, strays: union(target.strays, slots) }),
    move: { id: layout.serial, fromEpoch, toEpoch, stage: 'copying', offset: null },
  });
}

export function holding(layout: Layout): Layout {
  return next(layout, { move: { ...layout.move!, stage: 'holding' } });
}

export function sealed(layout: Layout, offset: number): Layout {
  return next(layout, { move: { ...layout.move!, stage: 'sealed', offset } });
}

export function committed(layout: Layout): Layout {
  const [{ from, to, slots }, ...plan] = layout.plan;
  const [source, target] = [shareOf(layout, from), shareOf(layout, to)];
  const shares = sharesWith(
    layout,
    { ...source, slots: without(source.slots, slots), strays: union(source.strays, slots) },
    { ...target, slots: union(target.slots, slots), strays: without(target.strays, slots) },
  );
  return { ...planned(layout, plan), shares };
}

export function rolledBack(layout: Layout, failure: string): Layout {
  const failures = layout.failures + 1;
  return failures < MAX_FAILURES
    ? next(layout, { move: null, failures, failure })
    : planned(layout, [], failure);
}

/** What a group may delete now. */
export function purgeable(layout: Layout, group: string): Ranges {
  const { slots, strays } = shareOf(layout, group);
  return layout.move && layout.plan[0].to === group ? [] : without(strays, slots);
}

export function swept(layout: Layout, group: string, purged: Ranges): Layout {
  const share = shareOf(layout, group);
  return next(layout, { shares: sharesWith(layout, { ...share, strays: without(share.strays, purged) }) });
}

/** Why a transfer cannot be made as things are. */
export function obstacleTo(view: View, { from, to, slots }: Transfer): string | undefined {
  if (from === to || without(slots, shareOf(view.layout?.value, from).slots).length > 0)
    return `group ${from} does not have those slots to give`;
  const leaderless = [from, to].find((group) => !view.primaries.has(group));
  if (leaderless !== undefined)
    return `group ${leaderless} has no primary, and slots cannot move without one: start its nodes, or new ones in their place`;
  // The source's copies are deleted afterwards, so each of the target's must be made.
  const online = onlineIn(view, to);
  const absent = membersOf(view, to).find((url) => !online.includes(url));
  return absent && `${absent} of group ${to} is down: start it, or forget it with "latchkey cluster remove"`;
}

/** Why the move under way must be rolled back. */
export function breachOf(view: View): string | undefined {
  const { plan, move } = view.layout!.value;
  const [{ from, to }] = plan;
  const isLedAt = (group: string, epoch: number): boolean => view.primaries.get(group)?.value.epoch === epoch;
  if (!isLedAt(from, move!.fromEpoch)) return `group ${from} lost its primary during the move`;
  if (!isLedAt(to, move!.toEpoch)) return `group ${to} lost its primary during the move`;
  return obstacleTo(view, plan[0]);
}
