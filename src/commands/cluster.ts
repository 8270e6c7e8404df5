import { CommandError } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import { slotOf } from '../protocol/slots.js';
import type { Topology } from '../protocol/topology.js';
import type { Call, ServerFacts } from './call.js';
import { infoView, nodeIdOf, nodesView, shardsView, slotsView, type Transport } from './cluster-views.js';
import { container, type Subcommand } from './container.js';
import { refusal, SYNTAX } from './errors.js';
import { write } from './tree.js';

const DISABLED = refusal('This instance has cluster support disabled');

export function modeOf({ settings }: ServerFacts): 'cluster' | 'standalone' {
  return settings.group === undefined ? 'standalone' : 'cluster';
}

function topologyOf({ services: { standing } }: Call): Topology {
  const { topology, trouble } = standing;
  if (topology) return topology;
  throw new CommandError('CLUSTERDOWN', `this node has no map${trouble && `: ${trouble}`}`);
}

function transportOf({ reply: { format } }: Call): Transport {
  return format === Format.Resp2 || format === Format.Resp3 ? 'resp' : 'websocket';
}

/** Clients ask several times a second, so the usual answer is a null. */
function map(call: Call): void {
  if (call.count > 3) throw SYNTAX;
  const known = call.count === 3 ? call.integer(2) : undefined;
  const topology = topologyOf(call);
  if (topology.revision === known) call.reply.null();
  else call.reply.bulkText(Buffer.from(JSON.stringify(topology)).toString('latin1'));
}

function keySlot(call: Call): void {
  const { bytes, start, length } = call.arg(2);
  call.reply.integer(slotOf(bytes.buffer, start, length));
}

function subcommand(
  name: string,
  summary: string,
  run: Subcommand['run'],
  syntax = '',
  arity = 2,
): Subcommand {
  return {
    name,
    syntax,
    summary,
    arity,
    run(call) {
      if (modeOf(call.services.facts) !== 'cluster') throw DISABLED;
      run(call);
    },
  };
}

export const CLUSTER = container(
  {
    name: 'CLUSTER',
    class: 'connection',
    summary: 'Describes the cluster, as this node last saw it in etcd.',
  },
  [
    subcommand('SLOTS', 'Returns each range of slots, with its primary and replicas.', (call) =>
      write(call.reply, slotsView(topologyOf(call), transportOf(call))),
    ),
    subcommand('SHARDS', 'Returns each group, with its slots and nodes.', (call) =>
      write(call.reply, shardsView(topologyOf(call), transportOf(call))),
    ),
    subcommand('NODES', 'Returns a line for each node.', (call) =>
      call.reply.report(nodesView(topologyOf(call), transportOf(call))),
    ),
    subcommand('INFO', 'Returns whether every slot has a primary, and some counts.', ({ reply, services }) =>
      reply.report(infoView(services.standing.topology)),
    ),
    subcommand('MYID', "Returns this node's id.", (call) =>
      call.reply.bulkText(nodeIdOf(topologyOf(call).self)),
    ),
    subcommand('KEYSLOT', "Returns a key's slot.", keySlot, 'key', 3),
    subcommand(
      'MAP',
      'Returns the map as JSON, or null if it still has this revision.',
      map,
      '[revision]',
      -2,
    ),
  ],
);
