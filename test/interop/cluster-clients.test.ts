// Ours and the stock clients, side by side on one cluster, since starting it and failing it over take most of the time.
// The tests run in order: the first rebalances, and the last ones break things.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Cluster } from 'ioredis';
import { createCluster } from 'redis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { binPath } from '../../src/cli/cluster/processes.js';
import { type ClusterOptions, connectCluster } from '../../src/client/cluster/index.js';
import { type Client, ConflictError, OutcomeUnknownError } from '../../src/client/index.js';
import { failure, FOREVER, open, times, until } from '../client/support.js';
import { startCluster, type TestCluster } from './support/cluster.js';
import { count, tagIn } from './support/cluster-load.js';

const HOST = '127.0.0.1';

let cluster: TestCluster;
/** Hash tags of each group, after the rebalance. */
let a: string;
let b: string;

beforeAll(async () => {
  cluster = await startCluster({ a: 2, b: 2 }, { rebalance: false, flags: ['--lease-time', '3s'] });
});
afterAll(() => cluster?.close());

const running = () => cluster.nodes.filter(({ pid }) => pid !== undefined);

async function ours(options?: ClusterOptions) {
  const client = await connectCluster(running()[0].url, { lifetime: FOREVER, retryMs: 30_000, ...options });
  onTestFinished(() => client.close());
  await until(() => client.status === 'connected');
  return client;
}

async function ioredis(options = {}) {
  const client = new Cluster(
    running().map(({ respPort }) => ({ host: HOST, port: respPort })),
    options,
  );
  onTestFinished(() => client.disconnect());
  await client.ping();
  return client;
}

async function nodeRedis() {
  const client = createCluster({ rootNodes: [{ url: `redis://${HOST}:${running()[0].respPort}` }] });
  await client.connect();
  onTestFinished(() => client.destroy());
  return client;
}

function run(program: string, args: string[], input = '') {
  const ending = promisify(execFile)(program, args);
  ending.child.stdin!.end(input);
  return ending.catch((error) => error);
}

/** Everything that a client leaves waiting on a node, for keys and channels with this tag. */
async function leaveWaiting(client: Client<string, any, string, true>, tag: string) {
  const jobs: string[] = [];
  const consumer = client.consume(`${tag}queue`, ({ payload }) => void jobs.push(payload), { onError() {} });
  onTestFinished(() => consumer.stop());
  const popped = client.blPop(`${tag}list`).catch((error) => error);
  await client.del(`${tag}live`);
  const membership = await client.join(`${tag}room`, 'here');
  const presence = await client.presence(`${tag}room`);
  const live = await client.live((q) => q.get(`${tag}live`));
  const feeds = await Promise.all([
    client.subscribe(`${tag}news`),
    client.sSubscribe(`${tag}news`),
    client.kSubscribe(`${tag}live`),
  ]);
  return async function expectResumed() {
    for (const feed of feeds)
      expect((await feed.next()).value).toEqual({ kind: 'gap', reason: 'reconnect', missed: null });
    await Promise.all([client.publish(`${tag}news`, 'hi'), client.sPublish(`${tag}news`, 'hi')]);
    for (const feed of feeds.slice(0, 2)) expect((await feed.next()).value).toMatchObject({ payload: 'hi' });

    let heard = false;
    const hearing = (async () => {
      for await (const { kind } of feeds[2]) if ((heard = kind === 'written')) break;
    })();
    // An event may fall in a further gap.
    await until(async () => (await client.set(`${tag}live`, 'changed')) && heard);
    await hearing;
    for await (const { value, error } of live) {
      expect(error).toBeUndefined();
      if (value === 'changed') break;
    }
    await membership.update('moved');
    await until(() => presence.members.map(({ data }) => data).join() === 'moved');
    expect(await client.members(`${tag}room`)).toMatchObject([{ id: membership.id }]);
    await Promise.all([client.qPush(`${tag}queue`, 'job'), client.rPush(`${tag}list`, 'x')]);
    await until(() => jobs.includes('job'));
    return popped;
  };
}

test('a rebalance under load loses and doubles nothing for any client, and ours takes along what was waiting', async () => {
  const [client, io, node] = await Promise.all([ours(), ioredis(), nodeRedis()]);
  const keys = times(300, (index) => `still:${index}`);
  await Promise.all(keys.map((key) => client.set(key, key)));
  // These lie at the two ends of the slots, so one of them moves.
  const tags = ['{06S}', '{6ZJ}'];
  const waiting = await Promise.all(tags.map((tag) => leaveWaiting(client, tag)));
  const begun = await client.scan('0', { match: 'still:*', count: 20 });
  const loads = [
    count('ours', (key) => client.incr(key)),
    count('ours-tx', (key) => client.transaction((tx) => [tx.incrBy(key, 2), tx.decr(key)])),
    count('io', (key) => io.incr(key)),
    // It leaves TRYAGAIN to its caller, and a slow machine can bring one about.
    count('node', (key) => node.incr(key), /^TRYAGAIN/),
  ];
  onTestFinished(async () => void (await Promise.all(loads.map((load) => load.stop()))));
  await loads[0].advances();

  let isMoving = true;
  const moving = cluster.admin.rebalance().finally(() => (isMoving = false));
  while (isMoving) expect((await client.keys('still:*')).sort()).toEqual(keys.toSorted());
  expect(await moving).toBe(8192);
  await Promise.all(loads.map((load) => load.expectExact((key) => client.get(key))));

  [a, b] = await Promise.all([tagIn(cluster, 'a'), tagIn(cluster, 'b')]);
  const { slots } = (await cluster.admin.status()).groups.find(({ name }) => name === 'b')!;
  const moved = slots[0][0] === 0 ? 0 : 1;
  expect(await waiting[moved]()).toEqual({ key: `${tags[moved]}list`, value: 'x' });

  const found = new Set(begun.keys);
  for (let { cursor } = begun; cursor !== '0';) {
    const step = await client.scan(cursor, { match: 'still:*', count: 100 });
    for (const key of step.keys) found.add(key);
    cursor = step.cursor;
  }
  expect([...found].sort()).toEqual(keys.toSorted());
});

test('our client gives whole answers for keyless commands, or refuses', async () => {
  const client = await ours();
  await client.flushAll();
  expect([await client.dbSize(), await client.randomKey()]).toEqual([0, null]);
  const keys = times(40, (index) => `k${index}`).sort();
  await Promise.all(keys.map((key) => client.set(key, key)));
  const scanned = new Set<string>();
  for await (const key of client.scanIterator({ count: 7 })) scanned.add(key);
  expect([await client.dbSize(), [...scanned].sort()]).toEqual([40, keys]);
  expect(keys).toContain(await client.randomKey());
  expect(await client.wait(1)).toBe(1);

  expect(await failure(client.mGet(keys))).toMatchObject({ code: 'CROSSSLOT' });
  expect(await client.mGet([...keys, 'absent', 'k0'], { split: true })).toEqual([...keys, null, 'k0']);
  expect(await failure(client.transaction((tx) => [tx.incr(a), tx.incr(b)]))).toMatchObject({
    code: 'CROSSSLOT',
  });
  await expect(client.transaction((tx) => [tx.incr(a), tx.dbSize()])).rejects.toThrow(
    'DBSIZE cannot be a step',
  );
  await expect(client.info()).rejects.toThrow('INFO is about one node');
  await expect(client.scan('17')).rejects.toThrow('a cursor must');
  expect([await client.ping(), await client.exists(a), await client.exists(b)]).toEqual(['PONG', 0, 0]);

  const [pattern, written] = await Promise.all([client.pSubscribe('*news'), client.kSubscribe('{')]);
  await client.subscribe([`${a}news`, `${b}news`]);
  expect(await client.pubSubNumSub([`${a}news`, `${b}news`, 'none'])).toEqual([1, 1, 0]);
  // The last test's subscribers may not have been seen to leave.
  await until(async () => (await client.pubSubChannels()).length === 2);
  expect((await client.pubSubChannels()).sort()).toEqual([`${a}news`, `${b}news`].sort());
  for (const tag of [a, b]) {
    await Promise.all([client.publish(`${tag}news`, tag), client.set(tag, 1)]);
    expect((await pattern.next()).value).toMatchObject({ payload: tag });
    expect((await written.next()).value).toEqual({ kind: 'written', key: tag });
  }
});

test("our client's helpers work on each group, and replicas take its reads", async () => {
  const client = (await ours({ connections: 2 })).with({ timeoutMs: 30_000 });
  for (const [group, tag] of Object.entries({ a, b })) {
    const lock = await client.lock(`${tag}lock`);
    expect([await client.lock(`${tag}lock`), await lock!.release()]).toEqual([null, true]);
    const limit = { limit: 1, windowMs: 60_000 };
    const uses = await Promise.all(times(2, () => client.rateLimit(`${tag}rate`, limit)));
    expect(uses.map(({ allowed }) => allowed)).toEqual([true, false]);
    for (const value of ['first', 'second']) {
      expect(await client.getOrLoad(`${tag}cache`, () => value)).toBe('first');
      expect((await client.once(`${tag}once`, () => value, { ttlMs: 60_000 })).value).toBe('first');
    }
    expect(await client.update(`${tag}n`, () => 1)).toBe(1);
    expect(await client.watch(`${tag}n`, (commit) => commit((tx) => [tx.incr(`${tag}n`)]))).toEqual([2]);
    const conflict = client.watch(`${tag}n`, async (commit) => {
      await client.incr(`${tag}n`);
      return commit((tx) => [tx.incr(`${tag}n`)]);
    });
    expect(await failure(conflict)).toBeInstanceOf(ConflictError);
    const elsewhere = client.watch(`${tag}n`, (commit) => commit((tx) => [tx.incr(tag === a ? b : a)]));
    expect(await failure(elsewhere)).toMatchObject({ code: 'CROSSSLOT' });

    const replica = await open((await cluster.replicasOf(group))[0].url);
    const hits = async () => Number(/keyspace_hits:(\d+)/.exec(await replica.info('stats'))![1]);
    const own = client.with({ readFrom: 'replica', readOwnWrites: true });
    for (const enough = (await hits()) + 10; (await hits()) < enough;) {
      const written = await client.incr(`${tag}n`);
      expect(await own.get(`${tag}n`)).toBe(`${written}`);
    }
  }
});

test('ioredis and node-redis pipeline, transact, broadcast and read from replicas', async () => {
  const [io, listener, node] = await Promise.all([ioredis(), ioredis(), nodeRedis()]);
  const heard: string[] = [];
  listener.on('message', (_channel, message) => heard.push(`io ${message}`));
  await listener.subscribe(`${a}wire`, `${b}wire`);
  await node.subscribe([`${a}wire`, `${b}wire`], (message) => heard.push(`node ${message}`));
  await node.sSubscribe(`${b}wire`, (message) => heard.push(`shard ${message}`));
  for (const tag of [a, b]) {
    const piped = await io.pipeline().set(`${tag}p`, 1).incr(`${tag}p`).mget(`${tag}p`, `${tag}q`).exec();
    expect(piped).toEqual([
      [null, 'OK'],
      [null, 2],
      [null, ['2', null]],
    ]);
    expect(await io.multi().incr(`${tag}p`).get(`${tag}p`).exec()).toEqual([
      [null, 3],
      [null, '3'],
    ]);
    expect(await node.multi().incr(`${tag}p`).get(`${tag}p`).exec()).toEqual([4, '4']);
    await io.publish(`${tag}wire`, tag);
  }
  await node.sPublish(`${b}wire`, b);
  await until(() => heard.length === 5);
  expect(heard.sort()).toEqual([`io ${a}`, `io ${b}`, `node ${a}`, `node ${b}`, `shard ${b}`].sort());
  await expect(io.mget(a, b)).rejects.toThrow(/^CROSSSLOT/);

  const scaled = await ioredis({ scaleReads: 'slave' });
  expect([scaled.nodes('master').length, scaled.nodes('slave').length]).toEqual([2, 2]);
  await until(async () => (await scaled.get(`${a}p`)) === '4' && (await scaled.get(`${b}p`)) === '4');
});

test('both shells follow MOVED', async () => {
  const [first, second] = await Promise.all([cluster.primaryOf('a'), cluster.primaryOf('b')]);
  const valkey = await run(
    'valkey-cli',
    ['-c', '-p', `${first.respPort}`],
    `SET ${b}c 1\nSET ${a}c 2\nGET ${b}c\n`,
  );
  expect(valkey.stdout).toMatch(new RegExp(`located at ${HOST}:${second.respPort}\nOK\n[^]*OK\n[^]*\n1\n$`));
  const checked = await run('valkey-cli', ['--cluster', 'check', `${HOST}:${first.respPort}`]);
  expect(checked.stdout).toMatch(/All nodes agree[^]*All 16384 slots covered/);

  const lines = [
    `GET ${b}c`,
    'MULTI',
    `INCR ${a}c`,
    'EXEC',
    `WATCH ${a}c`,
    `GET ${b}c`,
    'UNWATCH',
    `GET ${b}c`,
  ];
  const shell = await run(process.execPath, [binPath(), 'cli', '--raw', '-u', first.url], lines.join('\n'));
  expect(shell.stdout).toBe('1\nOK\nQUEUED\n3\nOK\nOK\n1\n');
  expect(shell.stderr).toMatch(
    new RegExp(`^\\(moved\\) slot \\d+ is at ${second.url}\n[^]*line 6: .*watches would be lost`),
  );
});

test('a switchover under load costs no client an error or a write', async () => {
  const [client, io] = await Promise.all([ours(), ioredis()]);
  const expectResumed = await leaveWaiting(client, a);
  const loads = [count('switch-ours', (key) => client.incr(key)), count('switch-io', (key) => io.incr(key))];
  onTestFinished(async () => void (await Promise.all(loads.map((load) => load.stop()))));
  await loads[0].advances();
  const committing = client.watch(`${a}w`, async (commit) => {
    await cluster.admin.switchover('a');
    return commit((tx) => [tx.incr(`${a}w`)]);
  });
  expect(await failure(committing)).toBeInstanceOf(ConflictError);
  await Promise.all(loads.map((load) => load.expectExact((key) => client.get(key))));
  expect(await expectResumed()).toEqual({ key: `${a}list`, value: 'x' });
});

test('our client leaves a paused primary, doubles nothing, and keeps what wait confirmed', async () => {
  await cluster.settled();
  const client = await ours({ repeatLostPops: true, silenceTimeoutMs: 600_000 });
  const expectResumed = await leaveWaiting(client, b);
  const load = count('pause', async (key) => {
    await client.incr(key);
    if ((await client.wait(1)) < 1) throw new Error('unconfirmed');
  });
  onTestFinished(load.stop);
  await load.advances();
  const primary = await cluster.primaryOf('b');
  primary.pause();
  try {
    await cluster.primaryOf('b', primary);
    // The client may not have heard yet.
    await client.incr(`${b}early`).catch((error) => expect(error).toBeInstanceOf(OutcomeUnknownError));
    expect(await client.incr(`${b}paused`)).toBe(1);
  } finally {
    // It becomes the replica that `wait` needs.
    primary.resume();
  }
  await load.advances();
  await load.stop();

  for (const error of load.errors) expect(error).toBeInstanceOf(OutcomeUnknownError);
  for (const { key, answered, failed } of load.counters) {
    const stored = Number(await client.get(key));
    expect(stored, key).toBeGreaterThanOrEqual(answered);
    expect(stored, key).toBeLessThanOrEqual(answered + failed);
  }
  expect(await expectResumed()).toEqual({ key: `${b}list`, value: 'x' });
});

test('every client writes again after a primary is killed', async () => {
  const [client, io, node] = await Promise.all([ours(), ioredis(), nodeRedis()]);
  node.on('error', () => {});
  await client.set(`${a}kept`, 'yes');
  expect(await client.wait(1)).toBe(1);
  await (await cluster.primaryOf('a')).kill();
  await until(() => client.status === 'reconnecting');
  expect(await client.incr(`${a}killed`)).toBe(1);
  await until(() => io.set(`${a}io`, 1));
  await until(() => node.set(`${a}node`, 1));
  expect(await client.mGet([`${a}kept`, `${a}io`, `${a}node`])).toEqual(['yes', '1', '1']);
});
