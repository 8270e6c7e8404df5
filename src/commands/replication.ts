import { isIPv6 } from 'node:net';
import { slotOf } from '../protocol/slots.js';
import type { Slice } from '../protocol/bytes.js';
import { CommandError, pastLimit } from '../protocol/errors.js';
import { endOf } from '../standing/charter.js';
import { Reading } from '../standing/progress.js';
import { Need } from '../standing/view.js';
import type { Call, Services, Vigil } from './call.js';
import { type Family, Scope } from './command.js';
import { refusal, SYNTAX } from './errors.js';
import { everything, Use } from './rights.js';

const MAX_REQUEST_BYTES = 256 * 1024;
const MAX_ADDRESS_BYTES = 300;
const POSITION = /^([0-9a-f]{16}):(\d{1,15})$/;

const BAD_TIMEOUT = refusal('timeout is negative, or not a whole number of milliseconds');
const NOT_A_COUNT = refusal('value is not an integer or out of range');
const WAIT_ON_REPLICA = new CommandError('READONLY', 'WAIT is for a primary, and this node is not one');

/** Of all that this node has run or applied so far. */
export function currentOffset({ standing, progress, keyspace }: Services): number {
  return standing.refresh().isPrimary || progress.isAligned
    ? progress.offsetOf(keyspace.recorder.feed.pipe.issued)
    : progress.readings[Reading.Offset];
}

/** In a cluster, throws unless the channel's slot is this node's to serve. */
export function checkChannelSlot(call: Call, { bytes, start, length }: Slice, need: Need): void {
  const { view } = call.services.keyspace;
  const error =
    view.isClustered && view.refusalOf(slotOf(bytes.buffer, start, length), need, call.reply.format);
  if (error) throw error;
}

function hostAndPortOf(url: string): [host: string, port: number] {
  const { hostname, port, protocol } = new URL(url);
  return [hostname.replace(/^\[|\]$/g, ''), Number(port) || (protocol === 'wss:' ? 443 : 80)];
}

/** How many more replicas must keep up before this node takes writes. 0 unless it is a primary. */
export function replicasLacking({ standing, progress, facts: { settings } }: Services): number {
  const good = progress.countKeepingUp(parseInt(settings.minReplicasMaxLag));
  return standing.refresh().isPrimary ? Math.max(settings.minReplicasToWrite - good, 0) : 0;
}

function groupInfo({ standing, facts: { settings } }: Services): Record<string, string | number> {
  if (settings.group === undefined) return {};
  const latin1 = (text: string): string => Buffer.from(text).toString('latin1');
  const group = latin1(settings.group);
  if (!standing.refresh().isPrimary) return { group };
  const isHeld = standing.hasLease();
  return { group, lease_held: +isHeld, lease_lost_because: isHeld ? '' : latin1(standing.trouble) };
}

/** INFO's section. Fields have Valkey's names where they mean the same. */
export function replicationInfo(services: Services): Record<string, string | number> {
  const { standing, progress } = services;
  const { role, upstream, origin, trouble } = standing.charter;
  const { readings } = progress;
  const offset = currentOffset(services);
  const replicas = role === 'primary' ? progress.replicas(offset) : [];
  const lines = replicas.map(({ url, offset: confirmed, lagMs }, index) => {
    const [ip, port] = hostAndPortOf(url);
    const state = confirmed === undefined ? 'send_bulk' : 'online';
    const lag = `lag=${Math.floor(lagMs / 1000)},lag_ms=${lagMs}`;
    return [
      `slave${index}`,
      `ip=${ip},port=${port},state=${state},offset=${confirmed ?? 0},${lag},url=${url}`,
    ];
  });
  const [host, port] = upstream ? hostAndPortOf(upstream.url) : ['', 0];
  const hasHeard = readings[Reading.HeardMs] > 0;
  const ofReplica = {
    master_url: upstream?.url ?? '',
    master_host: host,
    master_port: port,
    master_link_status: upstream?.state === 'connected' ? 'up' : 'down',
    master_link_down_because: Buffer.from(upstream ? (upstream.cause ?? '') : trouble).toString('latin1'),
    master_last_io_seconds_ago: hasHeard ? Math.floor((Date.now() - readings[Reading.HeardMs]) / 1000) : -1,
    master_sync_in_progress: +(upstream?.state === 'sync'),
    slave_repl_offset: offset,
    slave_lag_ms: hasHeard ? progress.lagMs : -1,
  };
  return {
    role: role === 'primary' ? 'master' : 'slave',
    ...(role === 'primary' ? {} : ofReplica),
    connected_slaves: replicas.length,
    ...Object.fromEntries(lines),
    replicas_lacking: replicasLacking(services),
    ...groupInfo(services),
    master_replid: origin.history,
    master_repl_offset: offset,
    epoch: origin.epoch,
    repl_backlog_histlen: readings[Reading.BacklogBytes],
    sync_full: readings[Reading.CopiesSent],
    sync_partial_ok: readings[Reading.Resumes],
    copies_loaded: readings[Reading.CopiesLoaded],
    discarded_changes: readings[Reading.DiscardedChanges],
  };
}

/** Valkey's reply, with the lag in milliseconds at the end of each node's entry. */
function role({ services, reply }: Call): void {
  const { standing, progress } = services;
  const { charter } = standing;
  const offset = currentOffset(services);
  if (charter.role !== 'primary') {
    const [host, port] = charter.upstream ? hostAndPortOf(charter.upstream.url) : ['', 0];
    reply.array(6);
    reply.bulkText('slave');
    reply.bulkText(host);
    reply.integer(port);
    reply.bulkText(charter.upstream?.state ?? 'none');
    reply.integer(standing.isWhole ? offset : -1);
    return reply.integer(progress.readings[Reading.HeardMs] > 0 ? progress.lagMs : -1);
  }
  const replicas = progress.replicas(offset).filter((it) => it.offset !== undefined);
  reply.array(3);
  reply.bulkText('master');
  reply.integer(offset);
  reply.array(replicas.length);
  for (const { url, offset: confirmed, lagMs } of replicas) {
    reply.array(4);
    for (const field of [...hostAndPortOf(url), confirmed, lagMs]) reply.bulkText(`${field}`);
  }
}

function replicaOf(call: Call): void {
  if (call.count > 3) throw SYNTAX;
  const { group, tlsCert } = call.services.facts.settings;
  if (group !== undefined)
    throw refusal('REPLICAOF is not allowed in a group, where etcd decides the primary');
  if (call.sizeBytes > MAX_ADDRESS_BYTES) throw refusal("the primary's address is too long");
  let url: string | null = call.arg(1).text();
  if (call.count === 3) {
    const host = isIPv6(url) ? `[${url}]` : url;
    const isNoOne = call.word(1) === 'NO' && call.word(2) === 'ONE';
    url = isNoOne ? null : `${tlsCert ? 'wss' : 'ws'}://${host}:${call.integer(2)}`;
  }
  call.caller.petition({ replicaOf: url }, (reply) => reply.ok());
}

/** Answers at once if it can. */
function keepVigil(call: Call, vigil: Vigil, timeoutMs: number): void {
  if (vigil.isOver()) call.reply.integer(vigil.result());
  else call.wait = { firstKey: 0, keyCount: 0, timeoutMs, vigil };
}

function wait(call: Call): void {
  const { services } = call;
  const { standing, progress } = services;
  const wanted = call.integer(1, NOT_A_COUNT);
  const timeoutMs = call.atLeast(2, 0, BAD_TIMEOUT);
  const { role, origin } = standing.charter;
  if (role !== 'primary') throw WAIT_ON_REPLICA;
  const offset = currentOffset(services);
  // Under a later history, the replicas' offsets may be those of other changes.
  const isDeposed = ({ role, origin: now } = standing.charter): boolean =>
    role === 'replica' || endOf(origin.history, now) < offset;
  const count = (): number => progress.replicas(offset).filter((it) => (it.offset ?? -1) >= offset).length;
  const result = (): number => {
    const copies = count();
    if (isDeposed()) throw WAIT_ON_REPLICA;
    return copies;
  };
  const isOver = (): boolean => count() >= wanted || isDeposed();
  keepVigil(call, { isOver, result }, timeoutMs);
}

function awaitPosition(call: Call): void {
  const { services } = call;
  const { standing } = services;
  const [, history, digits] = POSITION.exec(call.quoted(1)) ?? [];
  if (history === undefined) throw refusal('the position is not one that REPLPOSITION returned');
  const timeoutMs = call.atLeast(2, 0, BAD_TIMEOUT);
  const isOver = (): boolean =>
    Math.min(endOf(history, standing.charter.origin), currentOffset(services)) >= Number(digits) &&
    standing.isWhole;
  if (timeoutMs === 0) return call.reply.integer(+isOver());
  keepVigil(call, { isOver, result: () => +isOver() }, timeoutMs);
}

function sync(call: Call): void {
  const request = call.arg(1);
  if (call.caller.respFormat !== undefined) throw refusal('REPLSYNC is for the WebSocket port');
  if (request.length > MAX_REQUEST_BYTES)
    throw pastLimit('the size of the request in bytes', request.length, MAX_REQUEST_BYTES);
  call.caller.stream.open(request.text());
  call.reply.ok();
}

function readsCopies(name: string, on: boolean, summary: string): Family['commands'][number] {
  return {
    name,
    syntax: '',
    summary,
    arity: 1,
    class: 'connection',
    run({ caller, reply, inTransaction }) {
      if (!inTransaction) caller.readsCopies = on;
      reply.ok();
    },
  };
}

export const REPLICATION: Family = {
  title: 'Replication',
  commands: [
    {
      name: 'REPLICAOF',
      syntax: 'url|host port|NO ONE',
      summary: "Makes this node a replica, whose keys are replaced by the primary's, or a primary again.",
      arity: -2,
      scope: Scope.Connection,
      run: replicaOf,
    },
    {
      name: 'ROLE',
      syntax: '',
      summary: "Returns the node's role and offset, and its replicas or its primary, with the lag.",
      arity: 1,
      class: 'connection',
      run: role,
    },
    {
      name: 'WAIT',
      syntax: 'numreplicas timeout',
      summary:
        'Parks until that many replicas have every write so far, or for the milliseconds. Returns how many have.',
      arity: 3,
      class: 'connection',
      scope: Scope.Connection,
      run: wait,
    },
    {
      name: 'REPLPOSITION',
      syntax: '',
      summary: 'Returns a token that stands for every write that this node has so far.',
      arity: 1,
      class: 'connection',
      scope: Scope.Connection,
      run: ({ reply, services }) =>
        reply.status(`${services.standing.charter.origin.history}:${currentOffset(services)}`),
    },
    {
      name: 'REPLAWAIT',
      syntax: 'position timeout',
      summary:
        'Parks until this node has those writes, and returns 1. Returns 0 after the milliseconds, which may be 0.',
      arity: 3,
      class: 'connection',
      scope: Scope.Connection,
      run: awaitPosition,
    },
    readsCopies('READONLY', true, "Lets this connection read from a cluster's replica, which may be behind."),
    readsCopies('READWRITE', false, 'Undoes READONLY.'),
    {
      name: 'REPLSYNC',
      syntax: 'request',
      summary: 'For other nodes: turns the connection into a stream of changes.',
      arity: 2,
      scope: Scope.Connection,
      reaches: () => [...everything('key', Use.Read), ...everything('channel', Use.Read)],
      run: sync,
    },
    {
      name: 'REPLACK',
      syntax: 'offset time bytes',
      summary: 'For other nodes: confirms a part of the stream.',
      arity: 4,
      scope: Scope.Connection,
      run(call) {
        call.caller.stream.confirm(call.integer(1), call.integer(2), call.integer(3));
        call.reply.ok();
      },
    },
  ],
};
