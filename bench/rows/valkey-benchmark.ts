// Both servers on RESP under Valkey's own load generator. It checks no reply, so the servers' counters and contents are checked.

import { askInfo, readKeys, withClient } from '../client.js';
import { fillKeys, makeKey } from '../keys.js';
import { alternate, type Options, type Pair, pluck, type Result, type Row } from '../row.js';
import { type Server, startOneWorker, startValkey } from '../servers.js';
import { type Rates, runValkeyBenchmark } from '../valkey-benchmark.js';
import { STANDARD } from '../workloads.js';
import { describeShape } from './throughput.js';

const { keys, valueBytes, batchSize } = STANDARD;
const WARM_UP_COMMANDS = 16_000 * batchSize;
const COUNTERS = ['total_commands_processed', 'total_error_replies', 'keyspace_hits', 'keyspace_misses'];

type Verb = 'GET' | 'SET';

const valueOf = (run: number): string => ''.padEnd(valueBytes, `run${run};`);
const countersOf = (server: Server): Promise<number[]> =>
  Promise.all(COUNTERS.map((name) => askInfo(server, name)));

/** The number of a run seeds its keys and names its value, so both servers get the same commands. */
async function checkedRun(server: Server, verb: Verb, commands: number, run: number): Promise<Rates> {
  const command = [verb, 'key:__rand_int__', ...(verb === 'SET' ? [valueOf(run)] : [])];
  const before = await countersOf(server);
  const rates = await runValkeyBenchmark(server, STANDARD, commands, ['--seed', String(run), ...command]);
  const [processed, errors, hits, misses] = (await countersOf(server)).map((count, at) => count - before[at]);
  if (processed < commands || errors > 0 || misses > 0 || (verb === 'GET' && hits !== commands)) {
    throw new Error(
      `Of ${commands} ${verb}s, ${server.name} ran ${processed}, with ${errors} errors, ${hits} hits and ${misses} misses`,
    );
  }
  return rates;
}

/** Each key has its first value or that of a run which wrote, the last run's is there, and the servers agree. */
async function checkContents(servers: Pair<Server>, written: readonly string[]): Promise<void> {
  const all = Array.from({ length: keys }, (_, number) => makeKey(number, valueBytes));
  const names = all.map((key) => key.name);
  const [ours, theirs] = await Promise.all(servers.map((server) => readKeys(server, names)));
  const wrong = all.findIndex(
    (key, at) => ours[at] !== theirs[at] || !(written.includes(ours[at]!) || ours[at] === key.value()),
  );
  if (wrong >= 0)
    throw new Error(`${names[wrong]} is ${ours[wrong]} in Latchkey and ${theirs[wrong]} in Valkey`);
  if (written.length > 0 && !ours.includes(written.at(-1)!)) throw new Error('The last run stored nothing');
  for (const server of servers) {
    const found = await withClient(server, (client) => client.dbsize());
    if (found !== keys) throw new Error(`${server.name} has ${found} keys, not ${keys}`);
  }
}

async function compare(verb: Verb, options: Options): Promise<Result> {
  const servers = [await startOneWorker(options), await startValkey()] as const;
  await Promise.all(servers.map((server) => fillKeys(server, STANDARD)));
  await checkedRun(servers[0], verb, WARM_UP_COMMANDS, 1);
  const warmUp = await checkedRun(servers[1], verb, WARM_UP_COMMANDS, 1);
  // It runs for a count of commands, not for a time.
  const commands = batchSize * Math.ceil(((warmUp.commands / warmUp.seconds) * options.seconds) / batchSize);

  const sides: Pair<{ server: Server; runs: number }> = [
    { server: servers[0], runs: 1 },
    { server: servers[1], runs: 1 },
  ];
  const samples = await alternate(options.rounds, sides, (side) =>
    checkedRun(side.server, verb, commands, ++side.runs),
  );

  const values = Array.from({ length: sides[0].runs }, (_, at) => valueOf(at + 1));
  await checkContents(servers, verb === 'SET' ? values : []);
  await Promise.all(servers.map((server) => server.close()));
  return {
    columns: ['Latchkey', 'Valkey'],
    measures: [
      {
        name: 'commands per server CPU-second',
        samples: pluck(samples, (run) => run.commands / run.serverCpuSeconds),
        decimals: 0,
        target: { on: 'ratio', bound: 'at least', limit: 1 },
      },
      {
        name: 'commands a second',
        samples: pluck(samples, (run) => run.commands / run.seconds),
        decimals: 0,
      },
    ],
    method:
      'Both on RESP, with the same seeds. INFO shows that every command ran, that none failed and that every read hit. ' +
      'Afterwards every key is read back, and the two servers must agree.',
  };
}

export const valkeyBenchmarkRows = (['GET', 'SET'] as const).map((verb): Row => ({
  name: `valkey-benchmark-${verb.toLowerCase()}`,
  title: describeShape(STANDARD),
  run: (options) => compare(verb, options),
}));
