// The `set` workload with a write log on both servers.
// CPU includes the threads that write and sync. No row measures callers that send one command at a time under `always`,
// who share fewer syncs.

import { durableSides, withFolders } from '../durable.js';
import { alternate, type Row } from '../row.js';
import { Session } from '../session.js';
import { set } from '../workloads.js';
import { throughputMeasures } from './throughput.js';

const LEAST_RATIO = 0.8;

function loggingRow(policy: 'everysec' | 'always'): Row {
  return {
    name: `set-${policy}`,
    title: `as the row set, with a log that is synced ${policy === 'always' ? 'before each reply' : 'within a second'}`,
    run: (options) =>
      withFolders(async (dirs) => {
        const [ours, theirs] = durableSides(options, policy);
        const servers = [await ours(dirs[0]), await theirs(dirs[1])];
        const sessions = [
          await Session.prepare(servers[0], set),
          await Session.prepare(servers[1], set),
        ] as const;

        const samples = await alternate(options.rounds, sessions, (session) =>
          session.measure(options.seconds),
        );

        for (const session of sessions) session.close();
        await Promise.all(servers.map((server) => server.close()));
        const [perCpuSecond, perSecond, ...rest] = throughputMeasures(samples, LEAST_RATIO);
        return {
          columns: ['Latchkey', 'Valkey'],
          measures: [{ ...perSecond, target: perCpuSecond.target }, perCpuSecond, ...rest],
          method: 'Both logs are in the temporary folder, and neither is compacted. Every reply verified.',
        };
      }),
  };
}

export const loggingRows = [loggingRow('everysec'), loggingRow('always')];
