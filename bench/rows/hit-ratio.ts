// How many reads a full cache answers, when a caller stores whatever it missed.
// Valkey's policies go by the clock, so its figures move a little with the speed of the run.

import type { Redis } from 'ioredis';
import { startLatchkeyCache, startValkeyCache, type ValkeyPolicy } from '../ceiling.js';
import { withClient } from '../client.js';
import { makeKey } from '../keys.js';
import { formatNumber, type Measure, type Row } from '../row.js';
import { withServer, type StartServer } from '../servers.js';
import { keyOf, traces, ZIPF_EXPONENT, type Trace } from '../traces.js';
import { STANDARD } from '../workloads.js';

const CEILING_MIB = 8;
const SHAPE = { keys: 1_000_000, capacity: 100_000, requests: 1_600_000 };
/** The cache is full after half of this. */
const WARM_UP_REQUESTS = SHAPE.requests / 2;
const BATCH_SIZE = 100;
const POLICIES: readonly ValkeyPolicy[] = ['allkeys-lru', 'allkeys-lfu'];

interface Sample {
  readonly hitPercent: number;
  readonly entries: number;
}

/** Returns for each request whether it hit. */
async function readThrough(client: Redis, requests: Trace): Promise<boolean[]> {
  const keys = Array.from(requests, (request) => makeKey(keyOf(request), STANDARD.valueBytes));
  const values = await client.mget(keys.map((key) => key.name));
  const missed = new Map<string, string>();
  for (const [at, key] of keys.entries()) {
    if (values[at] === null) missed.set(key.name, key.value());
    else if (values[at] !== key.value()) throw new Error(`Wrong value of ${key.name}: ${values[at]}`);
  }
  if (missed.size > 0) await client.mset(missed);
  return values.map((value) => value !== null);
}

async function replay(client: Redis, trace: Trace): Promise<Sample> {
  let hits = 0;
  let counted = 0;
  for (let first = 0; first < trace.length; first += BATCH_SIZE) {
    const requests = trace.subarray(first, first + BATCH_SIZE);
    const found = await readThrough(client, requests);
    if (first < WARM_UP_REQUESTS) continue;
    hits += found.filter(Boolean).length;
    counted += requests.filter((request) => request >= 0).length;
  }
  return { hitPercent: (100 * hits) / counted, entries: await client.dbsize() };
}

function hitRatioRow(name: string, kind: keyof typeof traces, detail: string): Row {
  return {
    name,
    title: `Zipf ${ZIPF_EXPONENT} over ${formatNumber(SHAPE.keys)} keys${detail}, at a ceiling of ${CEILING_MIB} MiB`,
    async run(options) {
      const trace = traces[kind](SHAPE);
      const measure = (start: StartServer): Promise<Sample> =>
        withServer(start, (server) => withClient(server, (client) => replay(client, trace)));
      const [ours, ...theirs] = await Promise.all([
        measure(() => startLatchkeyCache(options, CEILING_MIB)),
        ...POLICIES.map((policy) => measure(() => startValkeyCache(policy, CEILING_MIB))),
      ]);
      const ratios = POLICIES.map((policy, at): Measure => ({
        name: `hits, %, beside ${policy}`,
        samples: [[ours.hitPercent], [theirs[at].hitPercent]],
        decimals: 2,
        target: { on: 'ratio', bound: 'at least', limit: 1 },
      }));
      const entries = Math.max(...theirs.map((sample) => sample.entries));
      return {
        columns: ['Latchkey', 'Valkey'],
        measures: [...ratios, { name: 'entries held', samples: [[ours.entries], [entries]], decimals: 0 }],
        method:
          `One run over RESP of the same ${formatNumber(SHAPE.requests)} requests, the first half a warm-up: an MGET ` +
          `of ${BATCH_SIZE} keys, every value verified, then an MSET of the misses. A scan's own misses are not counted.`,
      };
    },
  };
}

export const hitRatioRows = [
  hitRatioRow('hit-ratio', 'zipf', ''),
  hitRatioRow('hit-ratio-scans', 'scans', ` with scans of ${formatNumber(2 * SHAPE.capacity)} others`),
];
