// A primary and a replica, both persistent, under every kind of work at the ceiling: `npm run soak -- --minutes 30`.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connect } from '../src/client/index.js';
import { median } from './report.js';
import { residentBytes } from './servers.js';
import { broadcasts, churn, type Finding, histories, overfill, queue, SHORT_LIFE_MS } from './soak/loads.js';
import { compare, info, startNode } from './soak/nodes.js';

const MIB = 2 ** 20;
const QUARTERS = 4;
/** Of the last quarter of the run over the second. The first is for filling up. */
const MOST_GROWTH = 0.1;
const CATCH_UP_MS = 60_000;

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '30' } } });
const durationMs = Number(values.minutes) * 60_000;
if (!(durationMs >= 10_000))
  throw new Error(`--minutes must be a number of at least 0.2; got '${values.minutes}'`);

const dir = mkdtempSync(join(tmpdir(), 'latchkey-soak-'));
process.on('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
process.on('SIGINT', () => process.exit(130));
const options = {
  workers: 2,
  heavyWorkers: 1,
  maxMemory: '64mb',
  whenFull: 'evict-timed',
  persistence: 'both',
  snapshotInterval: '20s',
  channelHistory: ['news=1000/1m'],
} as const;
const primary = await startNode({ ...options, dir: join(dir, 'primary') });
const replica = await startNode({ ...options, dir: join(dir, 'replica'), replicaOf: primary.url });
const nodes = Object.entries({ primary, replica });
const [first, second] = await Promise.all([connect(primary.url), connect(replica.url)]);

async function catchUp(): Promise<boolean> {
  const position = (await first.call('REPLPOSITION')) as Uint8Array;
  return Number(await second.call('REPLAWAIT', position, CATCH_UP_MS)) === 1;
}

if (!(await catchUp())) throw new Error('the replica did not get its first copy');
const startMs = performance.now();
const progress = (): number => (performance.now() - startMs) / durationMs;
const isOver = (): boolean => progress() >= 1;

async function watchMemory(): Promise<Finding[]> {
  const samples = nodes.map(() => Array.from({ length: QUARTERS }, (): number[] => []));
  for (let seconds = 0, share; (share = progress()) < 1; seconds++) {
    const now = await Promise.all(nodes.map(async ([, node]) => (await residentBytes(node)) / MIB));
    now.forEach((mib, i) => samples[i][Math.floor(share * QUARTERS)].push(mib));
    if (seconds % 60 === 0)
      console.error(`${Math.round(100 * share)}%: ${now.map(Math.round).join(' and ')} MiB`);
    await sleep(1000);
  }
  return nodes.map(([name], i) => {
    const medians = samples[i].map(median);
    const detail = `${medians.map(Math.round).join(', ')} MiB resident, the median of each quarter`;
    return {
      what: `Memory flat: ${name}`,
      holds: medians[QUARTERS - 1] <= medians[1] * (1 + MOST_GROWTH),
      detail,
    };
  });
}

const loads = [overfill, queue, broadcasts, churn, histories].map((load) =>
  load({ primary, replica, isOver }),
);
const findings = (await Promise.all([watchMemory(), ...loads])).flat();

await sleep(SHORT_LIFE_MS);
const hasCaughtUp = await catchUp();
const { keys, differing } = await compare(first, second);
findings.push({
  what: 'Primary and replica agree',
  holds: hasCaughtUp && keys > 0 && differing.length === 0,
  detail: `${keys} keys, ${differing.length} differ ${differing.slice(0, 3).join(' ')}`.trim(),
});
const snapshots = await Promise.all([first, second].map((store) => info(store, 'rdb_saves')));
findings.push({
  what: 'Snapshots taken',
  holds: snapshots.every((it) => it > 0),
  detail: snapshots.join(' and '),
});
await Promise.all([first.close(), second.close()]);
for (const [name, node] of nodes.toReversed()) {
  const found = await node.stop();
  findings.push({ what: `No leak: ${name}`, holds: !found, detail: found || 'every block has one owner' });
}

for (const { what, holds, detail } of findings)
  console.log(`${holds ? 'ok    ' : 'FAILED'}  ${what.padEnd(26)}  ${detail}`);
process.exitCode = findings.every(({ holds }) => holds) ? 0 : 1;
