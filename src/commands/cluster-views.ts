/** A topology in the shapes that Valkey's clients read. */
import { createHash } from 'node:crypto';
import { type SlotRange, SLOTS } from '../protocol/slots.js';
import type { Topology, TopologyGroup, TopologyNode } from '../protocol/topology.js';
import type { Tree } from './tree.js';

/** Callers are given the port that speaks what they do. */
export type Transport = 'resp' | 'websocket';

export const nodeIdOf = (url: string): string => createHash('sha1').update(url).digest('hex');

const hostOf = ({ url }: TopologyNode): string => new URL(url).hostname.replace(/^\[|\]$/g, '');
const countOf = (ranges: readonly SlotRange[]): number =>
  ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

/** 0 for a node that has no such port. */
function portOf({ url, respPort }: TopologyNode, transport: Transport): number {
  if (transport === 'resp') return respPort ?? 0;
  const { port, protocol } = new URL(url);
  return Number(port || (protocol === 'wss:' ? 443 : 80));
}

/**
 * The primary first. Valkey never shows slots without one, and clients that find such a hole stop asking. So while
 * there is none, another node stands first, and its refusals tell the cause.
 */
function ranked({ nodes, primary }: TopologyGroup): TopologyNode[] {
  const rankOf = ({ url, online }: TopologyNode): number => (url === primary ? 0 : online ? 1 : 2);
  return nodes.toSorted((a, b) => rankOf(a) - rankOf(b));
}

export function slotsView({ groups }: Topology, transport: Transport): Tree {
  const rows = groups.flatMap((group) => {
    const nodes = ranked(group)
      .filter((node, rank) => rank === 0 || (node.online && portOf(node, transport) !== 0))
      .map((node): Tree => [hostOf(node), portOf(node, transport), nodeIdOf(node.url), {}]);
    return nodes.length === 0 ? [] : group.slots.map(([first, last]) => ({ first, last, nodes }));
  });
  return rows.sort((a, b) => a.first - b.first).map(({ first, last, nodes }) => [first, last, ...nodes]);
}

/** Offsets are not in etcd, so each is 0. ROLE has them. */
export function shardsView({ groups }: Topology, transport: Transport): Tree {
  return groups.map((group) => ({
    slots: group.slots.flat(),
    nodes: ranked(group).map((node, rank) => ({
      id: nodeIdOf(node.url),
      port: portOf(node, transport),
      ip: hostOf(node),
      endpoint: hostOf(node),
      role: rank === 0 ? 'master' : 'replica',
      'replication-offset': 0,
      health: node.online && (rank > 0 || group.primary !== null) ? 'online' : 'fail',
    })),
    id: nodeIdOf(group.name),
  }));
}

/** The port after the `@`, on which nodes talk to each other, is the WebSocket one. There are no pings to time. */
export function nodesView({ groups, self }: Topology, transport: Transport): string {
  const lines = groups.flatMap((group) =>
    ranked(group).map((node, rank, [first]) => {
      const hasFailed = !node.online || (rank === 0 && group.primary === null);
      const flags = [node.url === self && 'myself', rank === 0 ? 'master' : 'slave', hasFailed && 'fail'];
      const slots = rank === 0 ? group.slots.map(([from, to]) => (from === to ? from : `${from}-${to}`)) : [];
      return [
        nodeIdOf(node.url),
        `${hostOf(node)}:${portOf(node, transport)}@${portOf(node, 'websocket')}`,
        flags.filter(Boolean).join(','),
        rank === 0 ? '-' : nodeIdOf(first.url),
        0,
        0,
        group.epoch,
        node.online ? 'connected' : 'disconnected',
        ...slots,
      ].join(' ');
    }),
  );
  return lines.map((line) => `${line}\n`).join('');
}

/** A node that has not yet read etcd knows of nothing. */
export function infoView(topology: Topology | undefined): string {
  const { groups = [], self } = topology ?? {};
  const assigned = countOf(groups.flatMap(({ slots }) => slots));
  const served = countOf(groups.flatMap(({ slots, primary }) => (primary === null ? [] : slots)));
  const fields = {
    cluster_state: served === SLOTS ? 'ok' : 'fail',
    cluster_slots_assigned: assigned,
    cluster_slots_ok: served,
    cluster_slots_pfail: 0,
    cluster_slots_fail: assigned - served,
    cluster_known_nodes: groups.flatMap(({ nodes }) => nodes).length,
    cluster_size: groups.filter(({ slots }) => slots.length > 0).length,
    cluster_current_epoch: Math.max(0, ...groups.map(({ epoch }) => epoch)),
    cluster_my_epoch: groups.find(({ nodes }) => nodes.some(({ url }) => url === self))?.epoch ?? 0,
  };
  return Object.entries(fields)
    .map(([name, value]) => `${name}:${value}\r\n`)
    .join('');
}
