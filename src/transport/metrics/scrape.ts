/** Threads count in shared arrays, since prom-client's own counting costs as much as a command. It only prints. */
import type { Rights } from '../../commands/rights.js';
import type { Store } from '../../engine/store.js';
import type { Family } from './family.js';
import { lockMetrics } from './locks.js';
import { namespaceMetrics } from './namespaces.js';
import { print } from './prom-client.js';
import { queueMetrics } from './queues.js';
import { replicationMetrics } from './replication.js';
import { serverMetrics } from './server.js';
import { timingMetrics } from './timings.js';

/** Each is read once for a scrape. None may take an entry's lock or walk the keyspace. */
const SOURCES: ((store: Store, rights: Rights) => Family[] | Promise<Family[]>)[] = [
  serverMetrics,
  replicationMetrics,
  timingMetrics,
  lockMetrics,
  queueMetrics,
  namespaceMetrics,
];

export async function scrape(store: Store, rights: Rights): Promise<string> {
  const families = await Promise.all(SOURCES.map(async (source) => source(store, rights)));
  return print(families.flat());
}
