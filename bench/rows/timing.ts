// What the latency histograms and the slow log cost. That is less than the machine's speed drifts in a second, and about
// what two processes of one build differ by. So the sides take short turns, and each round has new servers.
// Five runs with timing off on both sides set the resolution. Most of the cost is once a batch, where the clock and a
// connection's records are read and the last key is copied. The notices behind ENTRYLOCKS are on in both servers, so no
// row shows their cost.

import { webSocket } from '../load/websocket.js';
import { alternate, type Options, type Pair, type Row } from '../row.js';
import { startOneWorker } from '../servers.js';
import { joined, type Sample, type Scripts, scriptsOf, Session } from '../session.js';
import { type Workload, workloads } from '../workloads.js';
import { throughputMeasures } from './throughput.js';

const LEAST_RATIO = 0.95;
const TURN_SECONDS = 0.1;
/** Pipelines show the cost for each request, and single requests the cost for each turn. */
const WORKLOADS = ['get', 'set', 'get-single'];

/** The server that is prepared first then lies idle for a while, so the rounds swap that place too. */
async function runRound(
  workload: Workload,
  scripts: Scripts,
  options: Options,
  isOnFirst: boolean,
): Promise<Pair<Sample>> {
  const servers = [
    await startOneWorker(options, '--timing', isOnFirst ? 'on' : 'off'),
    await startOneWorker(options, '--timing', isOnFirst ? 'off' : 'on'),
  ];
  const sessions = [
    await Session.prepare(servers[0], workload, scripts),
    await Session.prepare(servers[1], workload, scripts),
  ] as const;

  const turns = Math.ceil(options.seconds / TURN_SECONDS);
  const [first, second] = await alternate(turns, sessions, (session) => session.measure(TURN_SECONDS));

  for (const session of sessions) session.close();
  await Promise.all(servers.map((server) => server.close()));
  return isOnFirst ? [joined(first), joined(second)] : [joined(second), joined(first)];
}

function timingRow(workload: Workload): Row {
  return {
    name: `timing-${workload.name}`,
    title: `as the row ${workload.name}, with timing on and off`,
    async run(options) {
      const scripts = scriptsOf(webSocket, workload);
      const rounds: Pair<Sample>[] = [];
      while (rounds.length < options.rounds)
        rounds.push(await runRound(workload, scripts, options, rounds.length % 2 === 0));
      return {
        columns: ['timing on', 'timing off'],
        measures: throughputMeasures([rounds.map(([on]) => on), rounds.map(([, off]) => off)], LEAST_RATIO),
        method: `New servers each round, in turns of ${TURN_SECONDS} s. Percentiles are means of the turns'. Every reply verified.`,
      };
    },
  };
}

export const timingRows = workloads.filter(({ name }) => WORKLOADS.includes(name)).map(timingRow);
