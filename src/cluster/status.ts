/** A cluster as an operator wants to see it, from etcd alone. `latchkey cluster status --json` prints this. */
import type { TopologyGroup } from '../protocol/topology.js';
import { CHOOSING, elect } from './election.js';
import { obstacleTo } from './layout.js';
import { groupsOf } from './placement.js';
import { countOf, type Ranges } from './ranges.js';
import { membersOf, type View } from './records.js';

export interface NodeStatus {
  readonly url: string;
  readonly respPort: number | null;
  /** One that is `joining` has not had a whole copy yet. */
  readonly state: 'primary' | 'replica' | 'joining' | 'candidate' | 'down';
}

export interface Moving {
  readonly from: string;
  readonly to: string;
  readonly slots: Ranges;
  readonly stage: 'waiting' | 'copying' | 'holding' | 'sealed';
  readonly keysCopied: number;
  /** These and all that are still to move. */
  readonly slotsLeft: number;
  readonly obstacle: string | null;
}

export interface Status {
  readonly revision: number;
  readonly groups: (Omit<TopologyGroup, 'nodes'> & { readonly nodes: NodeStatus[] })[];
  readonly moving: Moving | null;
  /** Why the latest move was rolled back, or the latest plan was given up. */
  readonly lastFailure: string | null;
  readonly problems: string[];
}

export function movingIn(view: View): Moving | null {
  const { plan = [], move } = view.layout?.value ?? {};
  if (plan.length === 0) return null;
  const [{ from, to, slots }] = plan;
  return {
    from,
    to,
    slots,
    stage: move?.stage ?? 'waiting',
    keysCopied: move && view.progress?.value.move === move.id ? view.progress.value.keys : 0,
    slotsLeft: plan.reduce((sum, transfer) => sum + countOf(transfer.slots), 0),
    obstacle: obstacleTo(view, plan[0]) ?? null,
  };
}

export function vacancyIn(view: View, group: string): string {
  const outcome = elect(view, group, false);
  return `group ${group} has no primary: ${outcome.winner === undefined ? outcome.obstacle : CHOOSING}`;
}

export function statusOf(view: View): Status {
  const groups = groupsOf(view).map(({ nodes, ...group }) => {
    const stateOf = (url: string, online: boolean): NodeStatus['state'] => {
      if (!online) return 'down';
      if (group.primary === null) return 'candidate';
      if (group.primary === url) return 'primary';
      return membersOf(view, group.name).includes(url) ? 'replica' : 'joining';
    };
    return { ...group, nodes: nodes.map(({ online, ...it }) => ({ ...it, state: stateOf(it.url, online) })) };
  });
  const problems = groups.flatMap(({ name, primary, nodes }) => [
    ...(primary === null ? [vacancyIn(view, name)] : []),
    ...nodes.filter(({ state }) => state === 'down').map(({ url }) => `${url} of group ${name} is down`),
  ]);
  const lastFailure = view.layout?.value.failure ?? null;
  return { revision: view.revision, groups, moving: movingIn(view), lastFailure, problems };
}
