// A check on the benchmark itself: Valkey should do about as well under our load generator as under its own.

import { alternate, pluck, type Measure, type Options, type Row } from '../row.js';
import { startValkey, withServer, type Server } from '../servers.js';
import { Session } from '../session.js';
import { type Rates, runValkeyBenchmark } from '../valkey-benchmark.js';
import { get, set, type Workload } from '../workloads.js';

async function compare(server: Server, workload: Workload, { rounds, seconds }: Options): Promise<Measure[]> {
  const session = await Session.prepare(server, workload);
  // valkey-benchmark runs for a count of commands, not for a time.
  const { commands } = await session.measure(seconds);
  const samples = await alternate<() => Promise<Rates>, Rates>(
    rounds,
    [
      () => session.measure(seconds),
      () => runValkeyBenchmark(server, workload, commands, ['-t', workload.name]),
    ],
    (run) => run(),
  );
  session.close();

  const command = workload.name.toUpperCase();
  return [
    {
      name: `${command} per server CPU-second`,
      samples: pluck(samples, (run) => run.commands / run.serverCpuSeconds),
      decimals: 0,
    },
    {
      name: `${command} a second`,
      samples: pluck(samples, (run) => run.commands / run.seconds),
      decimals: 0,
    },
  ];
}

export const crossCheckRow: Row = {
  name: 'cross-check',
  title: 'Valkey under this load generator and under its own',
  async run(options) {
    const measures: Measure[] = [];
    for (const workload of [get, set]) {
      measures.push(...(await withServer(startValkey, (server) => compare(server, workload, options))));
    }
    return {
      columns: ['this generator', 'valkey-benchmark'],
      measures,
      method:
        'The get and set workloads. A ratio well under 1 would mean that the other rows are unfair to Valkey.',
    };
  },
};
