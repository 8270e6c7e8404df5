// How long writes stop when a primary is lost, at default settings. The group is two nearly empty nodes, with one
// worker each, and one etcd.
//
//   npm run build && npx tsx bench/failover.ts [runs]

import { setTimeout as delay } from 'node:timers/promises';
import Table from 'cli-table3';
import { type Client, connect } from '../src/client/index.js';
import { declarations } from '../src/config/settings.js';
import { startCluster, type TestNode } from '../test/interop/support/cluster.js';

const RUNS = Number(process.argv[2] ?? 7);
const TARGET_MS = 5000;
const GIVE_UP_MS = 30_000;
/** A fault should fall anywhere between two renewals, and between two of etcd's looks for leases that have ended. */
const JITTER_MS = 1000;

if (!Number.isInteger(RUNS) || RUNS < 1) throw new Error('runs must be a whole number, 1 or more');

const open = ({ url }: TestNode): Promise<Client> => connect(url, { reconnect: false });

async function untilWritten(client: Client): Promise<void> {
  for (const startMs = performance.now(); ; await delay(2)) {
    try {
      return void (await client.call('INCR', 'writes'));
    } catch (error) {
      if (performance.now() - startMs > GIVE_UP_MS) throw error;
    }
  }
}

const cluster = await startCluster({ a: 2 }, { flags: ['--lease-time', declarations.leaseTime.default] });

const faults: Record<string, (primary: TestNode) => unknown> = {
  'killed (SIGKILL)': (primary) => primary.kill(),
  'paused (SIGSTOP)': (primary) => primary.pause(),
  'cut off from etcd': (primary) => primary.link.cut(),
  'stopped (SIGTERM)': (primary) => primary.stop(),
  switchover: () => cluster.admin.switchover('a'),
};

/** From the fault to the first write that the other node acknowledges. */
async function measure(fault: (primary: TestNode) => unknown): Promise<number> {
  await cluster.settled();
  const primary = await cluster.primaryOf('a');
  const [replica] = await cluster.replicasOf('a');
  const [before, after] = [await open(primary), await open(replica)];
  do await untilWritten(before);
  while ((await before.call('WAIT', 1, 1000)) !== 1);
  await before.close();
  await delay(Math.random() * JITTER_MS);

  const startMs = performance.now();
  const [tookMs] = await Promise.all([
    untilWritten(after).then(() => performance.now() - startMs),
    fault(primary),
  ]);
  await after.close();
  primary.resume();
  primary.link.heal();
  if (primary.pid === undefined) await primary.start();
  return tookMs;
}

try {
  const samples = new Map(Object.keys(faults).map((name) => [name, [] as number[]]));
  for (let run = 0; run < RUNS; run++)
    for (const [name, fault] of Object.entries(faults)) samples.get(name)!.push(await measure(fault));

  const table = new Table({
    head: ['The primary is', 'median ms', 'worst ms', `within ${TARGET_MS} ms`],
    colAligns: ['left', 'right', 'right', 'left'],
    style: { head: [], border: [], compact: true },
  });
  for (const [name, times] of samples) {
    times.sort((a, b) => a - b);
    const [median, worst] = [(times[(RUNS - 1) >> 1] + times[RUNS >> 1]) / 2, times[RUNS - 1]];
    table.push([name, Math.round(median), Math.round(worst), worst <= TARGET_MS ? 'met' : 'MISSED']);
  }
  console.log(
    `${table.toString()}\nFrom the fault to the first write that the replica acknowledges, in ${RUNS} runs each.`,
  );
} finally {
  await cluster.close();
}
