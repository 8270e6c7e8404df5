/** A topology, arranged for finding a slot's nodes. */
import { SLOTS } from '../../protocol/slots.js';
import type { Topology, TopologyGroup } from '../../protocol/topology.js';

export interface Group {
  readonly name: string;
  /** Names the group under its present primary. */
  readonly term: string;
  readonly primary: string | null;
  /** Those that are online. */
  readonly replicas: readonly string[];
}

const hrefOf = (url: string): string => new URL(url).href;
const ownsSlots = ({ slots }: TopologyGroup): boolean => slots.length > 0;
const byName = (a: TopologyGroup, b: TopologyGroup): number => (a.name < b.name ? -1 : 1);

/** FNV-1a, which is short enough to stand in a cursor. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

/** Changes when a slot gets another group or primary. */
export function stampOf({ groups }: Topology): string {
  const owners = groups.filter(ownsSlots).sort(byName);
  return hashOf(JSON.stringify(owners.map(({ name, epoch, slots }) => [name, epoch, slots]))).toString(36);
}

export class ClusterMap {
  readonly revision: number;
  readonly stamp: string;
  /** Those that own slots, by name. */
  readonly groups: Group[] = [];
  /** The term of every group, with slots or without. */
  readonly terms = new Map<string, Group>();
  /** Whether each node is online, by its address. */
  readonly nodes = new Map<string, boolean>();
  readonly owners = new Array<Group | undefined>(SLOTS).fill(undefined);

  constructor(topology: Topology) {
    this.revision = topology.revision;
    this.stamp = stampOf(topology);
    for (const given of [...topology.groups].sort(byName)) {
      const { name, epoch, primary, nodes, slots } = given;
      const replicas = nodes
        .filter(({ url, online }) => online && url !== primary)
        .map(({ url }) => hrefOf(url));
      const group = { name, term: `${name} ${epoch}`, primary: primary && hrefOf(primary), replicas };
      this.terms.set(group.term, group);
      if (ownsSlots(given)) this.groups.push(group);
      for (const { url, online } of nodes) this.nodes.set(hrefOf(url), online);
      for (const [first, last] of slots) this.owners.fill(group, first, last + 1);
    }
  }
}
