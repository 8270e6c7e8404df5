// `npm run bench`: the built product beside a real Valkey. `npm run bench -- --help` lists the options.
//
// A missed target is reported but is not a failure, as figures depend on the machine. A wrong reply is a failure.
// Runs alternate between the servers, since a machine's speed drifts from minute to minute. Even so, a ratio moves by
// 15% or more from one invocation to the next.

import { Command, InvalidArgumentError } from 'commander';
import { formatResult, formatSetting, formatSummary } from './report.js';
import type { Options, Result, Row } from './row.js';
import { clientRow } from './rows/client.js';
import { connectionsRow } from './rows/connections.js';
import { crossCheckRow } from './rows/cross-check.js';
import { evictingRow } from './rows/evicting.js';
import { fanOutRows } from './rows/fan-out.js';
import { gatewayRows } from './rows/gateway.js';
import { growthRow } from './rows/growth.js';
import { headOfLineRow } from './rows/head-of-line.js';
import { hitRatioRows } from './rows/hit-ratio.js';
import { idleRow } from './rows/idle.js';
import { largeStoreRow } from './rows/large-store.js';
import { loadingRows } from './rows/loading.js';
import { loggingRows } from './rows/logging.js';
import { massExpiryRow } from './rows/mass-expiry.js';
import { memoryRows } from './rows/memory.js';
import { parkedPopRow } from './rows/parked-pop.js';
import { queueRow } from './rows/queue.js';
import { replicaRows } from './rows/replica.js';
import { scalingRows } from './rows/scaling.js';
import { snapshotRow } from './rows/snapshot.js';
import { throughputRow } from './rows/throughput.js';
import { timingRows } from './rows/timing.js';
import { valkeyBenchmarkRows } from './rows/valkey-benchmark.js';
import { startLatchkey, startValkey, withServer, type Server } from './servers.js';
import { workloads } from './workloads.js';

/** The claims about speed. `--rows headline` runs these. */
const headlineRows: readonly Row[] = [
  ...workloads.filter(({ target }) => target !== undefined).map(throughputRow),
  ...valkeyBenchmarkRows,
  ...gatewayRows,
  clientRow,
  parkedPopRow,
  ...scalingRows,
  growthRow,
];
const allRows: readonly Row[] = [
  ...headlineRows,
  ...workloads.filter(({ target }) => target === undefined).map(throughputRow),
  headOfLineRow,
  ...memoryRows,
  ...hitRatioRows,
  evictingRow,
  massExpiryRow,
  largeStoreRow,
  ...loggingRows,
  ...timingRows,
  ...replicaRows,
  snapshotRow,
  ...loadingRows,
  ...fanOutRows,
  connectionsRow,
  idleRow,
  queueRow,
  crossCheckRow,
];
const rowNames = `headline (those up to ${headlineRows.at(-1)!.name}), ${allRows.map((row) => row.name).join(', ')}`;

function parseRows(text: string): Row[] {
  const names = text.split(',').map((name) => name.trim().toLowerCase());
  const rows = names.flatMap((name) => {
    const found = name === 'headline' ? headlineRows : allRows.filter((row) => row.name === name);
    if (found.length === 0) throw new InvalidArgumentError(`The rows are ${rowNames}.`);
    return found;
  });
  return [...new Set(rows)];
}

function parseRounds(text: string): number {
  const rounds = Number(text);
  if (Number.isInteger(rounds) && rounds >= 1 && rounds <= 99) return rounds;
  throw new InvalidArgumentError('Give a whole number from 1 to 99.');
}

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds >= 0.1 && seconds <= 20) return seconds;
  throw new InvalidArgumentError('Give a number from 0.1 to 20.');
}

const append = (flag: string, earlier: string[] = []): string[] => [...earlier, flag];

const flags = new Command('npm run bench --')
  .description('Measure the built Latchkey beside the valkey-server on PATH')
  .option('--rows <names>', `comma-separated, from: ${rowNames} (default: all)`, parseRows)
  .option('--rounds <count>', 'timed runs of each server', parseRounds, 5)
  .option('--seconds <seconds>', 'length of a timed run', parseSeconds, 3)
  .option('--node-flag <flag>', "for Latchkey's Node, such as --node-flag=--cpu-prof; repeatable", append)
  .option('--serve-flag <flag>', 'for latchkey serve, such as --serve-flag=--workers=2; repeatable', append)
  .parse()
  .opts<{ rows?: Row[]; rounds: number; seconds: number; nodeFlag?: string[]; serveFlag?: string[] }>();

const options: Options = { ...flags, nodeFlags: flags.nodeFlag ?? [], serveFlags: flags.serveFlag ?? [] };

async function runAll(rows: readonly Row[]): Promise<void> {
  // Starting each server once finds a missing Valkey or a stale build before any long run.
  const versionOf = async ({ name, version }: Server): Promise<string> => `${name} ${version}`;
  const versions = [
    await withServer(() => startLatchkey({ ...options, nodeFlags: [] }), versionOf),
    await withServer(startValkey, versionOf),
  ];
  const setting = formatSetting(versions, options);
  console.log(setting);

  const results = new Map<string, Result>();
  // On exit, so that a row which fails or is interrupted takes nothing from those that ran before it.
  process.once('exit', () => results.size > 0 && console.log(`\n${formatSummary(setting, results)}`));
  for (const row of rows) {
    console.log(`\n${row.name}: ${row.title}`);
    const result = await row.run(options);
    console.log(formatResult(result));
    results.set(row.name, result);
  }
}

// Exiting, unlike dying of a signal, runs the handlers that end the servers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

try {
  await runAll(flags.rows ?? allRows);
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exit(1);
}
