/** The records, as the data path and clients see them. */
import type { TopologyGroup, TopologyNode } from '../protocol/topology.js';
import type { Placement } from './data-node.js';
import { shareOf } from './layout.js';
import type { View } from './records.js';

export interface Identity {
  readonly url: string;
  readonly group: string;
  readonly respPort: number | null;
}

/** Groups and nodes come in order of their names. `self` is listed even if etcd does not know it. */
export function groupsOf(view: View, self?: Identity): TopologyGroup[] {
  const nodes = new Map<string, Map<string, TopologyNode>>();
  const list = (group: string, url: string, respPort: number | null, online: boolean): void => {
    nodes.set(group, (nodes.get(group) ?? new Map()).set(url, { url, respPort, online }));
  };
  for (const [group, { value }] of view.groups) {
    nodes.set(group, new Map());
    for (const { url, respPort } of value.members) if (url !== self?.url) list(group, url, respPort, false);
  }
  for (const [url, { value }] of view.nodes)
    if (url !== self?.url) list(value.group, url, value.respPort, true);
  if (self) list(self.group, self.url, self.respPort, view.nodes.has(self.url));
  return [...nodes.keys()].sort().map((name) => {
    const primary = view.primaries.get(name)?.value.url;
    return {
      name,
      epoch: view.groups.get(name)?.value.epoch ?? 0,
      slots: shareOf(view.layout?.value, name).slots,
      primary: primary !== undefined && nodes.get(name)!.has(primary) ? primary : null,
      nodes: [...nodes.get(name)!.values()].sort((a, b) => (a.url < b.url ? -1 : 1)),
    };
  });
}

export function placementOf(view: View, self: Identity, lease: string | undefined): Placement {
  const { plan = [], move } = view.layout?.value ?? {};
  // A side counts as moving before the move is recorded, so the source refuses FLUSHALL before any key is copied.
  const moving = plan.length > 0 && [plan[0].from, plan[0].to].includes(self.group) ? plan[0].slots : [];
  // An earlier process at this address may still be on record as a primary. Nobody should be sent here for that.
  const groups = groupsOf(view, self).map((group) =>
    group.primary === self.url && view.primaries.get(group.name)!.lease !== lease
      ? { ...group, primary: null }
      : group,
  );
  return {
    topology: { revision: view.revision, self: self.url, groups },
    held: move && move.stage !== 'copying' ? moving : [],
    moving,
  };
}
