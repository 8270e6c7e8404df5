// How long a restart takes, from a snapshot and from a log.
// The log has one SET for each key.

import { withClient } from '../client.js';
import { durableSides, type StartIn, withFolders } from '../durable.js';
import { eachKey } from '../keys.js';
import { Pool } from '../load/pool.js';
import type { Step } from '../load/wire.js';
import { alternate, formatNumber, type Row } from '../row.js';
import { withServer, type Server } from '../servers.js';
import { getValue, setValue, STANDARD, type Key } from '../workloads.js';

const SHAPE = { ...STANDARD, keys: 1_000_000 };

async function everyKey(server: Server, step: (key: Key) => Step): Promise<void> {
  const pool = await Pool.open(server, SHAPE.connections);
  await pool.run(eachKey(server.wire, SHAPE, step));
  pool.close();
}

function secondsToStart(start: () => Promise<Server>, keys: number): Promise<number> {
  const startMs = performance.now();
  return withServer(start, async (server) => {
    const seconds = (performance.now() - startMs) / 1000;
    const found = await withClient(server, (client) => client.dbsize());
    if (found !== keys) throw new Error(`${server.name} loaded ${found} keys of ${keys}`);
    return seconds;
  });
}

function loadingRow(source: 'snapshot' | 'log'): Row {
  return {
    name: `load-${source}`,
    title: `a start with ${formatNumber(SHAPE.keys)} keys in a ${source}`,
    run: (options) =>
      withFolders(async (dirs) => {
        const [ours, theirsWithLog] = durableSides(options, 'always');
        // Latchkey loads a snapshot under any posture, and under this one it takes no new one as it stops.
        const theirs: StartIn = source === 'log' ? theirsWithLog : durableSides(options, 'snapshot')[1];
        const starts = [() => ours(dirs[0]), () => theirs(dirs[1])] as const;

        const empty = await alternate(options.rounds, starts, (start) => secondsToStart(start, 0));
        for (const start of starts) {
          await withServer(start, async (server) => {
            await everyKey(server, setValue);
            if (source === 'snapshot') await withClient(server, (client) => client.save());
          });
        }
        const full = await alternate(options.rounds, starts, (start) => secondsToStart(start, SHAPE.keys));
        for (const start of starts) await withServer(start, (server) => everyKey(server, getValue));
        return {
          columns: ['Latchkey', 'Valkey'],
          measures: [
            {
              name: 'seconds until ready',
              samples: full,
              decimals: 2,
              target: { on: 'ratio', bound: 'at most', limit: 2 },
            },
            { name: 'the same with no data', samples: empty, decimals: 2 },
          ],
          method:
            'From the spawning of the process until it says that it is ready, with the files in the page cache. ' +
            'After one more start, every value is read back.',
        };
      }),
  };
}

export const loadingRows = [loadingRow('snapshot'), loadingRow('log')];
