import { machine, release, type } from 'node:os';
import { isLoopback } from '../config/names.js';
import { footprintBytes } from '../keyspace/footprint.js';
import { Topic } from '../pubsub/broker.js';
import { Counter } from '../telemetry/counters.js';
import { swappedBytes } from '../telemetry/swap.js';
import type { Call, Services } from './call.js';
import { modeOf } from './cluster.js';
import { persistenceInfo } from './persistence.js';
import { replicationInfo } from './replication.js';
import { ANONYMOUS_RIGHTS } from './rights.js';

type Fields = Record<string, string | number>;

/** What Valkey gives as its `redis_version`. Clients choose their commands by it. */
export const COMPATIBLE_VERSION = '7.2.4';

/** Valkey's names for the nearest policies that it has. */
export const VALKEY_POLICY = {
  refuse: 'noeviction',
  'evict-timed': 'volatile-lfu',
  'evict-any': 'allkeys-lfu',
};

const DAY_MS = 86_400_000;

/** As Valkey prints a size. */
function forPeople(bytes: number): string {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return power === 0 ? `${bytes}B` : `${(bytes / 1024 ** power).toFixed(2)}${'BKMGT'[power]}`;
}

/** Fields have Valkey's names where they mean the same. */
const SECTIONS: Record<string, (services: Services) => Fields> = {
  Server: ({ facts }) => ({
    redis_version: COMPATIBLE_VERSION,
    server_name: 'latchkey',
    latchkey_version: facts.version,
    server_mode: modeOf(facts),
    redis_mode: modeOf(facts),
    os: `${type()} ${release()} ${machine()}`,
    process_id: process.pid,
    run_id: facts.bootId,
    uptime_in_seconds: Math.floor((Date.now() - facts.startedMs) / 1000),
    uptime_in_days: Math.floor((Date.now() - facts.startedMs) / DAY_MS),
    isolation: facts.settings.isolation,
    workers: facts.settings.workers,
    heavy_workers: facts.settings.heavyWorkers,
  }),
  Access: ({ facts: { settings }, keyspace: { counters } }) => ({
    access_file: +(settings.access !== undefined),
    anonymous_rights:
      settings.access === undefined ? 'admin' : ANONYMOUS_RIGHTS[counters.total(Counter.AnonymousRights)],
    loopback_only: +isLoopback(settings.host),
    any_origin: +settings.allowOrigin.includes('*'),
    tls: +(settings.tlsCert !== undefined),
  }),
  Clients: ({ keyspace: { counters } }) => ({
    connected_clients: counters.total(Counter.Connections),
    blocked_clients: counters.total(Counter.Parked),
    live_queries: counters.total(Counter.LiveQueries),
  }),
  Memory: ({ keyspace, facts }) => ({
    used_memory: keyspace.heap.data.usedBytes(),
    used_memory_human: forPeople(keyspace.heap.data.usedBytes()),
    used_memory_rss: process.memoryUsage.rss(),
    index_buckets: keyspace.index.buckets,
    maxmemory: facts.settings.maxMemory,
    maxmemory_human: forPeople(facts.settings.maxMemory),
    maxmemory_policy: VALKEY_POLICY[facts.settings.whenFull],
    when_full: facts.settings.whenFull,
    memory_limit: facts.memoryLimitBytes,
    memory_limit_human: forPeople(facts.memoryLimitBytes),
    memory_resident_when_full: footprintBytes(facts.settings, keyspace.heap.data.overdraftBytes),
    memory_swapped: swappedBytes() ?? -1,
  }),
  Persistence: persistenceInfo,
  Stats: ({ keyspace: { counters }, broker }) => ({
    total_connections_received: counters.total(Counter.ConnectionsOpened),
    total_commands_processed: counters.total(Counter.Commands),
    total_error_replies: counters.total(Counter.Errors),
    expired_keys: counters.total(Counter.Expired),
    evicted_keys: counters.total(Counter.Evicted),
    compaction_passes: counters.total(Counter.CompactionPasses),
    compacted_bytes: counters.total(Counter.CompactedBytes),
    keyspace_hits: counters.total(Counter.Hits),
    keyspace_misses: counters.total(Counter.Misses),
    pubsub_channels: broker.countNames(Topic.Channel),
    pubsub_patterns: broker.countNames(Topic.Pattern),
    pubsubshard_channels: broker.countNames(Topic.ShardChannel),
    client_output_buffer_limit_disconnections: counters.total(Counter.SlowSubscribers),
    client_query_buffer_limit_disconnections: counters.total(Counter.InputOverflows),
    heavy_commands: counters.total(Counter.HeavyCommands),
    commands_set_aside: counters.total(Counter.SetAside),
    live_query_runs: counters.total(Counter.LiveRuns),
    key_event_gaps: counters.total(Counter.KeyEventGaps),
  }),
  Replication: replicationInfo,
  CPU: () => {
    const { system, user } = process.cpuUsage();
    return { used_cpu_sys: (system / 1e6).toFixed(6), used_cpu_user: (user / 1e6).toFixed(6) };
  },
  Cluster: ({ facts }) => ({ cluster_enabled: +(modeOf(facts) === 'cluster') }),
  Keyspace: ({ keyspace: { counters } }): Fields => {
    const keys = counters.total(Counter.Keys);
    return keys === 0 ? {} : { db0: `keys=${keys},expires=${counters.total(Counter.TimedKeys)}` };
  },
};

export function info(call: Call): void {
  const asked = new Set(call.rest(1).map((_, i) => call.word(i + 1)));
  const all = asked.size === 0 || ['ALL', 'DEFAULT', 'EVERYTHING'].some((name) => asked.has(name));
  const sections = Object.entries(SECTIONS)
    .filter(([title]) => all || asked.has(title.toUpperCase()))
    .map(([title, read]) => {
      const lines = Object.entries(read(call.services)).map(([name, value]) => `${name}:${value}\r\n`);
      return `# ${title}\r\n${lines.join('')}`;
    });
  call.reply.report(sections.join('\r\n'));
}
