// Whether a server pauses as its index and its memory grow.
// Latchkey's index splits one bucket at a time, so growing is not what pauses it: its longest waits come before its code
// is compiled. The row needs 1.4 GB.

import { createHistogram, monitorEventLoopDelay } from 'node:perf_hooks';
import { setFlagsFromString } from 'node:v8';
import { readKeys, withClient } from '../client.js';
import { makeKey } from '../keys.js';
import { Pool } from '../load/pool.js';
import { resp } from '../load/resp.js';
import { type Batches, encodeSteps, pack } from '../load/script.js';
import { webSocket } from '../load/websocket.js';
import type { Wire } from '../load/wire.js';
import { PACE_MS, PACED_KEYS, PacedReaders } from '../paced-readers.js';
import { alternate, formatNumber, pluck, type Row } from '../row.js';
import { type Server, startOneWorker, startValkey, withServer } from '../servers.js';
import { setValue, STANDARD } from '../workloads.js';

const KEYS = 10_000_000;
const { connections, valueBytes } = STANDARD;
/** Every command also waits for those in flight ahead of it, and deeper pipelines would hide a pause behind that. */
const BATCH_SIZE = 16;
const KEYS_EACH = KEYS / connections;
/** Keeps each run of the pool within its time limit on a slow machine. */
const PARTS = 10;
const READ_BACK_ONE_IN = 101;

const newKey = (number: number) => makeKey(PACED_KEYS + number, valueBytes);

/** By part and connection. They take about 700 MB for each wire, and made as they were due they would pause the generator. */
function writesFor(wire: Wire): Batches[][] {
  const count = KEYS_EACH / PARTS;
  return Array.from({ length: PARTS }, (_, part) =>
    Array.from({ length: connections }, (_, connection) =>
      pack(
        encodeSteps(wire, count, BATCH_SIZE, (at) =>
          setValue(newKey((part * count + at) * connections + connection)),
        ),
      ),
    ),
  );
}

async function checkContents(server: Server): Promise<void> {
  const count = await withClient(server, (client) => client.dbsize());
  if (count !== PACED_KEYS + KEYS) throw new Error(`${server.name} has ${count} keys`);
  const keys = Array.from({ length: KEYS / READ_BACK_ONE_IN }, (_, at) => newKey(at * READ_BACK_ONE_IN));
  const found = await readKeys(
    server,
    keys.map((key) => key.name),
  );
  const wrong = keys.findIndex((key, at) => found[at] !== key.value());
  if (wrong >= 0) throw new Error(`${server.name} has ${found[wrong]} in ${keys[wrong].name}`);
}

async function grow(server: Server, writes: Batches[][]) {
  const readers = await PacedReaders.prepare(server);
  const writers = await Pool.open(server, connections);
  const sets = createHistogram();
  const laterSets = createHistogram();
  const stalls = monitorEventLoopDelay({ resolution: 1 });

  stalls.enable();
  const startMs = performance.now();
  const [, gets] = await readers.during(async () => {
    for (const [part, scripts] of writes.entries())
      await writers.run(scripts, { latency: part === 0 ? sets : laterSets });
  });
  const seconds = (performance.now() - startMs) / 1000;
  stalls.disable();
  sets.add(laterSets);

  writers.close();
  readers.close();
  await checkContents(server);
  return { gets, sets, laterSets, stalls, seconds };
}

export const growthRow: Row = {
  name: 'growth',
  title: `SETs of ${formatNumber(KEYS)} new keys, ${connections} connections, ${BATCH_SIZE} a batch, beside paced GETs`,
  async run(options) {
    // The generator's own pauses count as waits, and its collector's helpers would make them longer.
    setFlagsFromString('--no-parallel-scavenge');
    const starts = [() => startOneWorker(options), startValkey] as const;
    const writes = new Map([webSocket, resp].map((wire) => [wire, writesFor(wire)]));
    const samples = await alternate(options.rounds, starts, (start) =>
      withServer(start, (server) => grow(server, writes.get(server.wire)!)),
    );
    const inMs = (name: string, nanoseconds: (run: (typeof samples)[0][0]) => number) => ({
      name: `${name}, ms`,
      samples: pluck(samples, (run) => nanoseconds(run) / 1e6),
      decimals: 1,
    });
    const longest = inMs('longest wait of any command', ({ gets, sets }) => Math.max(gets.max, sets.max));
    return {
      columns: ['Latchkey', 'Valkey'],
      measures: [
        { ...longest, target: { on: 'subject', bound: 'at most', limit: 20 } },
        {
          name: 'the same in the worst run, ms',
          samples: [[Math.max(...longest.samples[0])], [Math.max(...longest.samples[1])]],
          decimals: 1,
        },
        inMs('longest wait of a paced GET', ({ gets }) => gets.max),
        {
          ...inMs('longest wait of a SET past the first million', ({ laterSets }) => laterSets.max),
          isMain: true,
        },
        inMs('p99.9 of a batch of SETs', ({ sets }) => sets.percentile(99.9)),
        inMs('p50 of a batch of SETs', ({ sets }) => sets.percentile(50)),
        inMs("longest turn of the generator's loop", ({ stalls }) => stalls.max),
        { name: 'seconds to grow', samples: pluck(samples, (run) => run.seconds), decimals: 1 },
      ],
      method:
        `A new server each run, empty but for the ${formatNumber(PACED_KEYS)} keys of the GETs, which come every ${PACE_MS} ms. ` +
        'A wait is a round trip, so it includes any stall of the generator. Every reply is verified, and one key in ' +
        `${READ_BACK_ONE_IN} is read back.`,
    };
  },
};
