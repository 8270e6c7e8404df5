// What one replica costs its primary. The sides take short turns, since the machine's speed drifts.
// All three servers share the machine, so on two cores the kernel's switching between them is part of the cost.

import { askInfo, withClient } from '../client.js';
import { webSocket } from '../load/websocket.js';
import { alternate, type Options, type Pair, type Row } from '../row.js';
import { cpuSeconds, type Server, startOneWorker } from '../servers.js';
import { joined, type Sample, scriptsOf, Session } from '../session.js';
import { type Workload, workloads } from '../workloads.js';
import { throughputMeasures } from './throughput.js';

const LEAST_RATIO = 0.75;
const TURN_SECONDS = 0.25;
const CATCH_UP_MS = 60_000;
const WORKLOADS = ['set', 'set-single'];

interface Side {
  readonly server: Server;
  readonly session: Session;
  readonly replicas: number;
}

async function catchUp({ server, replicas }: Side): Promise<void> {
  const confirmed = await withClient(server, (client) => client.wait(replicas, CATCH_UP_MS));
  if (confirmed !== replicas) throw new Error('The replica did not catch up');
}

/** The primary's CPU is counted until the replica has confirmed the turn's last write. */
async function takeTurn(side: Side): Promise<Sample> {
  const before = await cpuSeconds(side.server);
  const sample = await side.session.measure(TURN_SECONDS);
  await catchUp(side);
  return { ...sample, serverCpuSeconds: (await cpuSeconds(side.server)) - before };
}

async function prepare(workload: Workload, options: Options): Promise<[Pair<Side>, Server]> {
  const scripts = scriptsOf(webSocket, workload);
  const [primary, alone] = [await startOneWorker(options), await startOneWorker(options)];
  const replica = await startOneWorker(options, '--replica-of', `ws://127.0.0.1:${primary.port}`);
  const sides = [
    { server: primary, session: await Session.prepare(primary, workload, scripts), replicas: 1 },
    { server: alone, session: await Session.prepare(alone, workload, scripts), replicas: 0 },
  ] as const;
  await catchUp(sides[0]);
  return [sides, replica];
}

function replicaRow(workload: Workload): Row {
  return {
    name: `replica-${workload.name}`,
    title: `as the row ${workload.name}, with one replica and with none`,
    async run(options) {
      const [sides, replica] = await prepare(workload, options);
      const copies = await askInfo(replica, 'copies_loaded');
      const rounds: Pair<Sample>[] = [];
      const replicaRates: number[] = [];
      while (rounds.length < options.rounds) {
        const before = await cpuSeconds(replica);
        const turns = await alternate(Math.ceil(options.seconds / TURN_SECONDS), sides, takeTurn);
        const round = [joined(turns[0]), joined(turns[1])] as const;
        rounds.push(round);
        replicaRates.push(round[0].commands / ((await cpuSeconds(replica)) - before));
      }
      if ((await askInfo(replica, 'copies_loaded')) !== copies)
        throw new Error('The replica fell behind the backlog, and took a new copy');
      if ((await withClient(replica, (client) => client.dbsize())) !== workload.keys)
        throw new Error('The replica lacks keys');

      for (const { session } of sides) session.close();
      await Promise.all([replica, ...sides.map(({ server }) => server)].map((server) => server.close()));
      const samples = [rounds.map(([it]) => it), rounds.map(([, it]) => it)] as const;
      const measures = throughputMeasures(samples, LEAST_RATIO);
      const ofReplica = [replicaRates, measures[0].samples[1]] as const;
      return {
        columns: ['one replica', 'none'],
        measures: [
          ...measures,
          { name: "the replica's own, per CPU-second", decimals: 0, samples: ofReplica },
        ],
        method: `In turns of ${TURN_SECONDS} s, each ended by WAIT. CPU is the primary's whole process. Every reply verified.`,
      };
    },
  };
}

export const replicaRows = workloads.filter(({ name }) => WORKLOADS.includes(name)).map(replicaRow);
