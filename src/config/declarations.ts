// Every setting is declared here, once. Flags, variables, TOML keys, help and `startServer` options derive from it.

import { availableParallelism } from 'node:os';
import { z } from 'zod';
import {
  durationText,
  historyRules,
  hostName,
  listOf,
  oneOf,
  onOrOff,
  optionalPath,
  optionalName,
  origin,
  plainName,
  portOrOff,
  size,
  url,
  optionalUrl,
  wholeNumber,
  type Kind,
} from './kinds.js';
import {
  LONGEST_PACKED_VALUE,
  MAX_REPLICAS,
  MAX_SLOW_LOG_ENTRIES,
  MAX_SLOW_THRESHOLD_US,
  MOST_PACKED_ENTRIES,
} from './names.js';

interface Declaration<Schema extends z.ZodType = z.ZodType> extends Kind<Schema> {
  readonly description: string;
  readonly default: z.input<Schema>;
  /** Stands in for the default in help and docs, where the default depends on the machine. */
  readonly defaultText?: string;
}

function setting<Schema extends z.ZodType>(
  kind: Kind<Schema>,
  details: Omit<Declaration<NoInfer<Schema>>, keyof Kind>,
): Declaration<Schema> {
  return { ...kind, ...details };
}

const packedEntries = wholeNumber(0, MOST_PACKED_ENTRIES);
const packedBytes = wholeNumber(0, LONGEST_PACKED_VALUE);

export const declarations = {
  host: setting(hostName(), {
    description: 'Address to listen on',
    default: '127.0.0.1',
  }),
  port: setting(wholeNumber(0, 65535), {
    description: 'Port for WebSocket and HTTP; 0 picks a free one',
    default: 7379,
  }),
  respPort: setting(portOrOff(), {
    description: 'Port for Valkey and Redis clients; 0 picks a free one',
    default: 'off',
  }),
  tlsCert: setting(optionalPath('file'), {
    description: 'PEM certificate chain. With it, both ports speak only TLS',
    default: '',
  }),
  tlsKey: setting(optionalPath('file'), {
    description: 'PEM private key of that certificate',
    default: '',
  }),
  tlsCa: setting(optionalPath('file'), {
    description: "PEM authorities that other nodes and etcd are checked against, in place of the system's",
    default: '',
  }),
  access: setting(optionalPath('file'), {
    description: 'TOML file of users, roles and their rights. With it, callers must sign in',
    default: '',
  }),
  tokenSecretFile: setting(optionalPath('file'), {
    description: 'File with the secret that tokens are signed with (or set LATCHKEY_TOKEN_SECRET)',
    default: '',
  }),
  authTimeout: setting(durationText('100ms', '1h'), {
    description: 'Time that a connection has to sign in',
    default: '10s',
  }),
  maxFailedLogins: setting(wholeNumber(1, 1_000_000), {
    description: 'Wrong passwords that one address may try in a minute',
    default: 20,
  }),
  maxConnections: setting(wholeNumber(1, 10_000_000), {
    description: 'Open connections, on both ports together',
    default: 100_000,
  }),
  maxFrameSize: setting(size('256kb', '128mb'), {
    description: 'Largest WebSocket frame or RESP request',
    default: '128mb',
  }),
  workers: setting(wholeNumber(1, 64), {
    description: 'Threads that serve connections',
    default: Math.min(availableParallelism(), 8),
    defaultText: 'one a core, at most 8',
  }),
  heavyWorkers: setting(wholeNumber(1, 16), {
    description: 'Threads that run long commands',
    default: 2,
  }),
  isolation: setting(oneOf('per-entry', 'run-to-completion'), {
    description: 'A lock on each entry, or one lock over the keyspace',
    default: 'per-entry',
  }),
  maxMemory: setting(size('8mb', '31gb'), {
    description: 'Ceiling on stored data',
    default: '1gb',
  }),
  whenFull: setting(oneOf('refuse', 'evict-timed', 'evict-any'), {
    description: 'What a write that does not fit does: fail, or evict entries with a lifetime, or any',
    default: 'refuse',
  }),
  namespaces: setting(optionalPath('file'), {
    description: 'TOML registry of key prefixes, with their owners, lifetimes and quotas',
    default: '',
  }),
  dir: setting(optionalPath('dir'), {
    description: 'Directory for snapshots and the write log',
    default: '',
  }),
  persistence: setting(oneOf('none', 'snapshot', 'log', 'both'), {
    description: 'What is kept on disk: nothing, snapshots, a log of every write, or both',
    default: 'none',
  }),
  flush: setting(oneOf('always', 'everysec', 'os'), {
    description: 'When the log is synced: before each reply, within a second, or by the system',
    default: 'everysec',
  }),
  snapshotInterval: setting(durationText('100ms', '7d'), {
    description: 'Time between snapshots, while the data changes',
    default: '5m',
  }),
  compactLogAt: setting(size('4kb'), {
    description: 'Size at which the log is compacted, if it has also outgrown the snapshot',
    default: '64mb',
  }),
  replicaOf: setting(optionalUrl('ws', 'wss'), {
    description: 'Address of a primary to keep a copy of',
    default: '',
  }),
  replicaBacklog: setting(size('64kb', '16gb'), {
    description: 'Changes kept for a replica that is cut off, besides max-memory',
    default: '64mb',
  }),
  minReplicasToWrite: setting(wholeNumber(0, MAX_REPLICAS), {
    description: 'Replicas that must be keeping up, or writes are refused',
    default: 0,
  }),
  minReplicasMaxLag: setting(durationText('1s', '1h'), {
    description: 'How far behind a replica may be, and still count as keeping up',
    default: '10s',
  }),
  nodeUser: setting(optionalName(), {
    description: 'User that this node signs in to other nodes as',
    default: '',
  }),
  nodePasswordFile: setting(optionalPath('file'), {
    description: "File with that user's password, or with a token",
    default: '',
  }),
  etcd: setting(listOf(url('http', 'https')), {
    description: 'Addresses of the etcd that decides primaries and slots',
    default: [],
  }),
  etcdUser: setting(optionalName(), {
    description: 'User to sign in to etcd as',
    default: '',
  }),
  etcdPasswordFile: setting(optionalPath('file'), {
    description: 'File with the password for etcd',
    default: '',
  }),
  group: setting(optionalName(), {
    description: 'Name of the group, of one primary and its replicas, that this node is in',
    default: '',
  }),
  clusterName: setting(plainName(), {
    description: 'Keeps clusters that share an etcd apart',
    default: 'latchkey',
  }),
  announce: setting(optionalUrl('ws', 'wss'), {
    description: 'Address at which clients and other nodes reach this one',
    default: '',
    defaultText: 'from host and port',
  }),
  leaseTime: setting(durationText('2s', '10m'), {
    description: 'Time without word from a primary after which another takes over',
    default: '3s',
  }),
  hashMaxListpackEntries: setting(packedEntries, {
    description: 'Most fields in a packed hash',
    default: 512,
  }),
  hashMaxListpackValue: setting(packedBytes, {
    description: 'Longest field or value in a packed hash, in bytes',
    default: 64,
  }),
  setMaxListpackEntries: setting(packedEntries, {
    description: 'Most members in a packed set',
    default: 128,
  }),
  setMaxListpackValue: setting(packedBytes, {
    description: 'Longest member of a packed set, in bytes',
    default: 64,
  }),
  zsetMaxListpackEntries: setting(packedEntries, {
    description: 'Most members in a packed sorted set',
    default: 128,
  }),
  zsetMaxListpackValue: setting(packedBytes, {
    description: 'Longest member of a packed sorted set, in bytes',
    default: 64,
  }),
  subscriberBuffer: setting(size('64kb'), {
    description: 'Unread output at which a subscriber is disconnected',
    default: '32mb',
  }),
  channelHistory: setting(historyRules(), {
    description: 'Channels that keep their recent messages, such as room:*=1000/1h; the first match counts',
    default: [],
  }),
  historyMemory: setting(size('1mb', '1gb'), {
    description: 'Memory for the histories of all channels, besides max-memory',
    default: '64mb',
  }),
  peerTimeout: setting(durationText('8s', '16m'), {
    description: 'Time within which a peer that has stopped answering is disconnected',
    default: '1m',
  }),
  allowOrigin: setting(listOf(origin()), {
    description: 'Origins of web pages that may connect, besides local ones; * allows any',
    default: [],
  }),
  allowHost: setting(listOf(hostName()), {
    description: 'Further host names that clients may reach this server by',
    default: [],
  }),
  allowNoAuth: setting(onOrOff(), {
    description: 'Permit a host other than loopback, although there is no authentication',
    default: false,
  }),
  timing: setting(oneOf('on', 'off'), {
    description: 'Whether requests are timed, for the latency histograms and the slow log',
    default: 'on',
  }),
  slowlogLogSlowerThan: setting(wholeNumber(-1, MAX_SLOW_THRESHOLD_US), {
    description: 'Microseconds in the server at which a request enters the slow log; -1 logs none',
    default: 10_000,
  }),
  slowlogMaxLen: setting(wholeNumber(0, MAX_SLOW_LOG_ENTRIES), {
    description: 'Entries that the slow log keeps',
    default: 128,
  }),
  logLevel: setting(oneOf('trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'), {
    description: 'Least severe level that is logged',
    default: 'info',
  }),
};
