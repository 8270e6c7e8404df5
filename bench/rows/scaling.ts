// Whether more engine threads add work done. A network would put the load generator in the way.

import { availableParallelism } from 'node:os';
import { runThreads } from '../../test/support/threads.js';
import { eachKey, randomPass } from '../keys.js';
import { webSocket } from '../load/websocket.js';
import { alternate, formatNumber, type Measure, type Options, type Result, type Row } from '../row.js';
import { get, getValue, setValue, STANDARD, type Workload } from '../workloads.js';

const THREAD = new URL('../engine-thread.js', import.meta.url);

const unframed = { ...webSocket, frame: (requests: Buffer) => requests };

/** A SET stores the value that the key already has, so every reply is known although the threads share all keys. */
const mixed: Workload = {
  ...get,
  connections: 1,
  step: (key, visit) => ((key.number + visit) % 2 === 0 ? getValue(key) : setValue(key)),
};

const hot: Workload = { ...mixed, keys: 1, visits: 1000 * STANDARD.batchSize };

const MAX_WORKERS = 64;
const CORES = availableParallelism();

/** Two, then doubling, up to the number of cores. */
function threadCounts(): number[] {
  const most = Math.min(Math.max(CORES, 2), MAX_WORKERS);
  const counts: number[] = [];
  for (let count = 2; count < most; count *= 2) counts.push(count);
  return [...counts, most];
}

async function scale(workload: Workload, limit: number, { rounds, seconds }: Options): Promise<Result> {
  // The other rows treat the product as a black box, and keep its modules out of the load generator's process.
  const { resolveSettings } = await import('../../src/config/settings.js');
  const { Store } = await import('../../src/engine/store.js');
  const counts = threadCounts();
  const facts = {
    // These threads never return to their event loops, so every request would look slow.
    settings: resolveSettings({ workers: counts.at(-1), slowlogLogSlowerThan: -1 }),
    version: '',
    bootId: '',
    startedMs: 0,
    memoryLimitBytes: Infinity,
  };
  const memory = Store.allocate(facts);
  await runThreads(THREAD, 'drive', 1, { memory, script: eachKey(unframed, workload, workload.fill)[0] });

  const [script] = randomPass(unframed, workload);
  const measures: Measure[] = [];
  for (const count of counts) {
    const samples = await alternate(rounds, [count, 1], async (threads) => {
      const rates = await runThreads<number>(THREAD, 'drive', threads, { memory, script, seconds });
      return rates.reduce((sum, rate) => sum + rate);
    });
    const target = count === 2 ? ({ on: 'ratio', bound: 'at least', limit } as const) : undefined;
    measures.push({
      name: `commands a second, ${count} threads`,
      samples,
      decimals: 0,
      target,
      isMain: true,
    });
  }
  return {
    columns: ['these threads', '1 thread'],
    measures,
    method:
      'Half GET and half SET, with every thread on all the keys. Frames are parsed and replies checked, but there is no network.',
    caveat: `With ${CORES} ${CORES === 1 ? 'core' : 'cores'}, this machine cannot show scaling past ${CORES}.`,
  };
}

export const scalingRows: readonly Row[] = [
  {
    name: 'scaling',
    title: `the engine alone, on ${formatNumber(mixed.keys)} keys`,
    run: (options) => scale(mixed, 1.8, options),
  },
  { name: 'scaling-hot', title: 'the engine alone, on one key', run: (options) => scale(hot, 0.5, options) },
];
