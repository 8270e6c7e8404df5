import { Client, connectClients, type Exchange, scaled } from '../anomalies/clients.js';
import { Tally } from '../anomalies/tally.js';
import { RefusedError, type Reply } from '../connection.js';
import { measureOf } from '../costs/figures.js';
import { type Experiment, type ScratchServer, type Trial } from '../experiment.js';
import type { Anomaly, Measure } from '../findings.js';
import {
  checkCaughtUp,
  follow,
  type Link,
  LINK_NOTE,
  LINKS,
  PATIENCE_MS,
  percentile,
  untilLinkIs,
} from './link.js';

const CLIENTS = 8;
const WRITING_MS = 400;
const KEYS_IN_A_READ = 1000;

interface Way {
  readonly name: string;
  readonly unguarded?: boolean;
  write(client: Client, key: string): Promise<Exchange[]>;
}

const WAYS: Way[] = [
  { name: 'acknowledged', unguarded: true, write: async (client, key) => [await client.call('SET', key, 1)] },
  {
    name: 'confirmed',
    async write(client, key) {
      const exchanges = [await client.call('SET', key, 1), await client.call('WAIT', 1, PATIENCE_MS)];
      checkCaughtUp(exchanges[1].reply);
      return exchanges;
    },
  },
];

interface Write {
  readonly key: string;
  readonly exchanges: Exchange[];
  readonly startMs: number;
  readonly endMs: number;
}

/** The kill follows a reply at once, which is when a promise made too early would be broken. */
async function writeUntilKilled(
  trial: Trial,
  clients: readonly Client[],
  way: Way,
  kill: () => Promise<void>,
): Promise<{ writes: Write[]; killedMs: number }> {
  const writes: Write[] = [];
  const dueMs = performance.now() + WRITING_MS * Math.min(trial.scale, 1);
  let killedMs = Infinity;
  let killing: Promise<void> | undefined;
  const write = async (client: Client): Promise<void> => {
    for (let step = 1; !killing; step++) {
      const key = `${trial.prefix}${client.number}:${step}`;
      const exchanges = await way.write(client, key);
      const { endMs } = exchanges[exchanges.length - 1];
      writes.push({ key, exchanges, startMs: exchanges[0].startMs, endMs });
      if (killing || endMs < dueMs) continue;
      killedMs = performance.now();
      killing = kill();
    }
  };
  // A write whose reply never came was promised to nobody.
  const unlessKilled = (error: unknown): void => {
    if (!killing || error instanceof RefusedError) throw error;
  };
  await Promise.all(clients.map((client) => write(client).catch(unlessKilled)));
  await killing;
  return { writes, killedMs };
}

async function missingFrom(reader: Client, writes: readonly Write[]): Promise<Write[]> {
  const missing: Write[] = [];
  for (let at = 0; at < writes.length; at += KEYS_IN_A_READ) {
    const some = writes.slice(at, at + KEYS_IN_A_READ);
    const values = (await reader.call('MGET', ...some.map(({ key }) => key))).reply as Reply[];
    missing.push(...some.filter((_, index) => values[index] === null));
  }
  return missing;
}

/** Ends the primary, and leaves the replica as an empty primary. */
async function failOver(
  trial: Trial,
  [primary, replica]: readonly ScratchServer[],
  link: Link,
  way: Way,
  tally: Tally,
): Promise<{ writeMs: number; lostMs: number }> {
  const line = await link.open(primary);
  const heir = await replica.connect();
  await follow(await primary.connect(), heir, line);
  const clients = await connectClients(trial, CLIENTS, primary);
  const { writes, killedMs } = await writeUntilKilled(trial, clients, way, () => {
    const stopping = primary.stop();
    line.cut();
    return stopping;
  });

  // By then it has applied all that reached it, as it would have in the seconds that a real failover takes.
  // The lab promotes it itself, so no etcd is needed and no election is timed.
  await untilLinkIs('down', heir);
  const operator = new Client(CLIENTS + 1, trial.prefix, heir);
  const promotion = await operator.call('REPLICAOF', 'NO', 'ONE');
  const lost = await missingFrom(operator, writes);
  tally.chances += writes.length;
  tally.seen += lost.length;
  if (lost.length > 0) {
    const summary = `A write was ${way.name}, the primary was killed, and the promoted replica does not have it.`;
    tally.offer(summary, [...lost[0].exchanges, promotion, await operator.call('GET', lost[0].key)]);
  }
  await heir.call('FLUSHALL');
  heir.close();
  const durationsMs = writes.map(({ startMs, endMs }) => endMs - startMs);
  return {
    writeMs: percentile(durationsMs, 50),
    lostMs: lost.length > 0 ? Math.max(killedMs - lost[0].endMs, 0) : 0,
  };
}

export const lostWrites: Experiment = {
  name: 'lost-writes',
  question: 'How many acknowledged writes does a failover lose, and how many that WAIT confirmed?',
  models: ['per-entry'],
  async run(trial) {
    const anomalies: Anomaly[] = [];
    const measures: Measure[] = [];
    const failovers = scaled(trial, 1);
    let survivor: ScratchServer | undefined;
    for (const link of LINKS) {
      for (const way of WAYS) {
        const name = `${way.name}, ${link.name}`;
        const tally = new Tally(`Lost in a failover: ${name}`, 'writes', way.unguarded);
        const rounds = [];
        while (rounds.length < failovers) {
          trial.progress(`${name}, failover ${rounds.length + 1} of ${failovers}`);
          const pair: ScratchServer[] = await Promise.all([
            survivor ?? trial.startServer(),
            trial.startServer(),
          ]);
          rounds.push(await failOver(trial, pair, link, way, tally));
          survivor = pair[1];
        }
        anomalies.push(tally.anomaly);
        const [writeMs, lostMs] = [rounds.map((it) => it.writeMs), rounds.map((it) => it.lostMs)];
        if (way.unguarded)
          measures.push(...measureOf(`Age of the oldest lost write, ${link.name}`, 'ms', lostMs));
        measures.push(...measureOf(`Time for a write, ${name}: p50`, 'ms', writeMs));
      }
    }
    await survivor?.stop();
    const notes = [
      `${CLIENTS} clients write new keys, each as soon as its last is acknowledged, or confirmed by WAIT 1. The primary is ` +
        'killed with SIGKILL, its one replica is promoted with REPLICAOF NO ONE, and every such key is looked for there. ' +
        `Failovers for each row: ${failovers}.`,
      `${LINK_NOTE} It is cut as the primary is killed, and what it holds is lost, as when a site drops off the network.`,
    ];
    return { anomalies, measures, notes };
  },
};
