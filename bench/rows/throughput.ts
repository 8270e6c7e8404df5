// A workload on Latchkey with one worker, and on Valkey, which runs commands on one thread.
// Both have default settings otherwise, and CPU is the whole process's. The workloads are in ../workloads.ts.

import type { Shape } from '../keys.js';
import { alternate, formatNumber, pluck, type Measure, type Pair, type Row } from '../row.js';
import { startLatchkey, startValkey } from '../servers.js';
import { Session, type Sample } from '../session.js';
import type { Workload } from '../workloads.js';

export function throughputMeasures(samples: Pair<Sample[]>, limit?: number): Measure[] {
  const measure = (name: string, decimals: number, figure: (sample: Sample) => number): Measure => ({
    name,
    decimals,
    samples: pluck(samples, figure),
  });
  return [
    {
      ...measure('commands per server CPU-second', 0, (run) => run.commands / run.serverCpuSeconds),
      target: limit === undefined ? undefined : { on: 'ratio', bound: 'at least', limit },
    },
    measure('commands a second', 0, (run) => run.commands / run.seconds),
    measure('p50 of a batch, ms', 2, (run) => run.p50Ms),
    measure('p99 of a batch, ms', 2, (run) => run.p99Ms),
    // These two show which side set the pace.
    measure('server CPU, % of a core', 0, (run) => (100 * run.serverCpuSeconds) / run.seconds),
    measure('generator CPU, % of a core', 0, (run) => (100 * run.generatorCpuSeconds) / run.seconds),
  ];
}

export function describeShape({ keys, valueBytes, connections, batchSize }: Shape): string {
  return `${formatNumber(keys)} keys, ${valueBytes}-byte values, ${connections} connections, ${batchSize} a batch`;
}

export function throughputRow(workload: Workload): Row {
  return {
    name: workload.name,
    title: describeShape(workload),
    async run({ rounds, seconds, nodeFlags, serveFlags }) {
      const flags = { nodeFlags, serveFlags: ['--workers', '1', ...serveFlags] };
      const latchkey = await startLatchkey(flags, workload.overResp);
      const valkey = await startValkey();
      const sessions = await Promise.all([
        Session.prepare(latchkey, workload),
        Session.prepare(valkey, workload),
      ]);

      const samples = await alternate(rounds, sessions, (session) => session.measure(seconds));

      for (const session of sessions) session.close();
      await Promise.all([latchkey.close(), valkey.close()]);
      return {
        columns: [latchkey.name, valkey.name],
        measures: throughputMeasures(samples, workload.target),
        method:
          'Keys in uniformly random order, one batch in flight on each connection, every reply verified.',
      };
    },
  };
}
