// One group of two real servers, which the tests break in turn.

import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { until } from '../../support/wire.js';
import { startCluster, type TestCluster, type TestNode } from '../support/cluster.js';
import { losslessLoad, open, repeat, router, UNKNOWN } from './load.js';

const WORKERS = 2;

let cluster: TestCluster;
let primary: TestNode;
let replica: TestNode;

beforeAll(async () => void (cluster = await startCluster({ a: 2 }, { flags: ['--workers', `${WORKERS}`] })));
afterAll(() => cluster?.close());
beforeEach(async () => {
  for (const node of cluster.nodes) {
    node.link.heal();
    node.resume();
    if (node.pid === undefined) await node.start();
  }
  await cluster.settled();
  primary = await cluster.primaryOf('a');
  [replica] = await cluster.replicasOf('a');
  await confirmed(primary, 'ready');
});

/** Waits until a node takes a write, and its replica has it. */
async function confirmed(node: TestNode, key: string) {
  const { call } = await open(node.url);
  await until(async () => (await call('SET', key, 1)) === 'OK' && (await call('WAIT', 1, 100)) === 1);
}

/** Connections are dealt to the workers in turn. */
async function openEachWorker({ url }: TestNode) {
  const lines = [];
  while (lines.length < WORKERS) lines.push(await open(url));
  return lines;
}

/** Writes to both nodes at once, on every worker, whatever they answer. */
async function writeToBoth(prefix: string) {
  const acknowledged: { node: TestNode; sentMs: number; answeredMs: number }[] = [];
  const safe: string[] = [];
  let count = 0;
  const steps = [];
  for (const node of [primary, replica])
    for (const { call } of await openEachWorker(node))
      steps.push(async () => {
        const [key, sentMs] = [`${prefix}:${count++}`, performance.now()];
        if ((await call('SET', key, 1)) !== 'OK') return;
        acknowledged.push({ node, sentMs, answeredMs: performance.now() });
        void call('WAIT', 1, 100).then((copies) => copies === 1 && safe.push(key));
      });
  const load = repeat(steps);
  const firstByReplica = () => acknowledged.find(({ node }) => node === replica);
  await until(() => safe.length >= 20);
  return {
    resumed: () => until(firstByReplica),
    async check() {
      await load.goesOn();
      await load.stop();
      const { answeredMs } = firstByReplica()!;
      const late = acknowledged.filter(({ node, sentMs }) => node === primary && sentMs > answeredMs);
      expect(late.length, 'writes that the old primary acknowledged after the new one').toBe(0);
      const { call } = await open(replica.url);
      const found = await Promise.all(safe.map((key) => call('GET', key)));
      expect(safe.filter((_, index) => found[index] !== '1')).toEqual([]);
    },
  };
}

test('a primary that is killed is replaced, fencing numbers rise, and it rejoins', async () => {
  const call = router(cluster);
  const [, before] = await call('CLAIM', 'lock', 'first', 600_000);
  const writes = await writeToBoth('killed');
  await primary.kill();
  const restarted = primary.start();
  await writes.resumed();
  await writes.check();
  expect((await call('CLAIM', 'lock', 'second', 1000)).slice(0, 2)).toEqual(['held', before]);
  await call('CLAIMRELEASE', 'lock', 'first');
  expect((await call('CLAIM', 'lock', 'second', 1000))[1]).toBeGreaterThan(before);
  await restarted;
  await confirmed(replica, 'rejoined');
});

test('a primary that is cut off from etcd stops before the next one starts', async () => {
  const writes = await writeToBoth('cut');
  primary.link.cut();
  await writes.resumed();
  await writes.check();
  const { call } = await open(primary.url);
  await until(async () => /etcd is out of reach/.test((await call('SET', 'k', 1)).message));
  primary.link.heal();
  await until(async () => (await call('SET', 'k', 1)).message?.endsWith(replica.url));
});

test('a primary that wakes from a pause acknowledges nothing, though it has not heard of the next', async () => {
  const writes = await writeToBoth('paused');
  primary.pause();
  primary.link.cut();
  await writes.resumed();
  primary.resume();
  await writes.check();
});

test('an old primary logs the changes that it discards', async () => {
  const { call } = await open(primary.url);
  replica.pause();
  // More than the sockets between the two can hold.
  const ballast = Buffer.alloc(1 << 20);
  for (let index = 0; index < 24; index++) await call('SET', 'ballast', ballast.fill(index));
  expect(await call('SET', 'unconfirmed', 1)).toBe('OK');
  primary.pause();
  replica.resume();
  await cluster.primaryOf('a', primary);
  const logged = primary.log.length;
  primary.resume();
  await confirmed(replica, 'rejoined');
  await until(() =>
    /"changes":\d+.*discarding changes that the primary never had/.test(primary.log.slice(logged)),
  );
  await call('READONLY');
  await until(async () => (await call('GET', 'unconfirmed')) === null);
});

test('with etcd down, reads go on, writes are refused with the cause, and nothing is lost', async () => {
  const [writer, reader] = [await open(primary.url), await open(replica.url)];
  await reader.call('READONLY');
  await cluster.etcd.kill();
  let count = 0;
  let reply: any;
  try {
    await until(async () => typeof (reply = await writer.call('INCR', 'outage')) !== 'number' || !++count);
    // If the lease ended between a write and its reply, that connection has been closed.
    const { call } = await open(primary.url);
    await until(async () => /etcd is out of reach/.test((await call('INCR', 'outage')).message));
    expect(reply.code).toMatch(/CLUSTERDOWN|UNKNOWN/);
    expect([await call('GET', 'ready'), await reader.call('GET', 'ready')]).toEqual(['1', '1']);
    const { code, stderr } = await cluster.cli('status');
    expect([code, stderr]).toEqual([
      2,
      expect.stringContaining(`etcd at ${cluster.etcd.url}: connect ECONNREFUSED`),
    ]);
  } finally {
    await cluster.etcd.start();
  }
  const unsure = reply === UNKNOWN ? 1 : 0;
  expect([count + 1, count + 1 + unsure]).toContain(await router(cluster)('INCR', 'outage'));
});

test('a primary that restarts empty does not lead while its replica is out of touch', async () => {
  const keys = await (await open(primary.url)).call('DBSIZE');
  replica.link.cut();
  await primary.kill();
  await primary.start();
  const { call } = await open(primary.url);
  await until(async () => (await call('SET', 'k', 1)).message.includes(`there may be one on ${replica.url}`));
  await call('READONLY');
  expect(await call('GET', 'ready')).toMatchObject({ code: 'CLUSTERDOWN' });
  const { code, stdout } = await cluster.cli('status');
  expect([code, stdout]).toEqual([1, expect.stringContaining('PROBLEM group a has no primary')]);
  replica.link.heal();
  await confirmed(replica, 'ready');
  expect(await call('DBSIZE')).toBe(keys);
});

test('a switchover, and then a clean stop, lose nothing under load', async () => {
  const load = losslessLoad(cluster, 'switch', 4);
  await load.goesOn();
  const { stdout, stderr } = await cluster.cli('switchover', 'a', '--to', replica.url, '--json');
  expect(stderr).toBe('');
  const { epoch, ...rest } = JSON.parse(stdout);
  expect(rest).toEqual({ format: 1, group: 'a', from: primary.url, to: replica.url });
  await load.goesOn();
  await confirmed(replica, 'switched');
  const logged = primary.log.length;
  await replica.stop();
  await load.finish();
  expect((await cluster.admin.status()).groups[0]).toMatchObject({ primary: primary.url, epoch: epoch + 1 });
  expect(primary.log.slice(logged)).not.toContain('choosing one');
});
