// Slots move between two groups of real servers. They share one cluster, which is mended before each test.

import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Etcd } from '../../../src/cluster/etcd.js';
import { planFor, planned } from '../../../src/cluster/layout.js';
import { readView } from '../../../src/cluster/mirror.js';
import { Records } from '../../../src/cluster/records.js';
import type { Status } from '../../../src/cluster/status.js';
import { slotOf } from '../../../src/protocol/slots.js';
import { until } from '../../support/wire.js';
import { startCluster, type TestCluster, type TestNode } from '../support/cluster.js';
import { losslessLoad, open, router } from './load.js';

const DEADLINE_MS = Date.now() + 3_600_000;
const SMALL_CACHE = ['--max-memory', '16mb', '--when-full', 'evict-timed'];
const KEPT = Array.from({ length: 1000 }, (_, index) => `kept:${index}`);

let cluster: TestCluster;
/** A replica of group b with a long lease. While it is paused, a move to b stays at copying. */
let brake: TestNode;

beforeAll(async () => {
  cluster = await startCluster({ a: 2, b: 1 }, { rebalance: false, flags: SMALL_CACHE });
  brake = await cluster.add('b', { flags: ['--lease-time', '2m'] });
  await cluster.settled();
});
afterAll(() => cluster?.close());

beforeEach(async () => {
  brake.resume();
  await cluster.admin.cancel();
  const names = (await cluster.admin.status()).groups.map(({ name }) => name);
  await Promise.all(cluster.nodes.filter(({ group }) => !names.includes(group)).map((node) => node.kill()));
  await Promise.all(cluster.nodes.filter(({ pid }) => pid === undefined).map((node) => node.start()));
  await cluster.settled();
  for (const group of ['a', 'b']) {
    const { call } = await open((await cluster.primaryOf(group)).url);
    await until(async () => (await call('FLUSHALL')) === 'OK');
    expect(await call('WAIT', 1, 0)).toBe(1);
  }
  if ((await cluster.primaryOf('b')) === brake) await cluster.admin.switchover('b');
});

/** Gives these groups all the slots, and stores the keys that every test must keep. */
async function beginWith(...groups: string[]) {
  const etcd = new Etcd({ etcd: [cluster.etcd.url] }, 30_000);
  onTestFinished(() => etcd.close());
  const records = new Records(cluster.name);
  await until(async () => {
    const view = await readView(etcd, records);
    const layout = view.layout!.value;
    if (layout.plan.length > 0 || layout.shares.some(({ strays }) => strays.length > 0)) return false;
    const [plan, record] = [planFor(layout, groups), records.at(view, 'layout')];
    if (plan.length > 0) await etcd.change([record.unchanged], [record.put(planned(layout, plan))]);
    return plan.length === 0;
  });
  const call = router(cluster);
  await Promise.all(KEPT.map((key, index) => call('SET', key, key, 'PXAT', DEADLINE_MS + index)));
  return call;
}

const statusIs = (holds: (status: Status) => unknown) =>
  vi.waitUntil(async () => holds(await cluster.admin.status()), { timeout: 50_000, interval: 50 });
const isCopying = ({ moving }: Status) => moving?.stage === 'copying' && moving.keysCopied > 0;
const shares = async () => (await cluster.admin.status()).groups.map(({ slots }) => slots);

/** Each key has its value and deadline, and in the end no group has a key that is not its own. */
async function expectKept() {
  const call = router(cluster);
  const found = await Promise.all(
    KEPT.map(async (key) => [await call('GET', key), await call('PEXPIRETIME', key)]),
  );
  expect(found).toEqual(KEPT.map((key, index) => [key, DEADLINE_MS + index]));
  for (const { name } of (await cluster.admin.status()).groups) {
    const { call } = await open((await cluster.primaryOf(name)).url);
    // KEYS lists only the group's own, and DBSIZE counts all.
    await until(async () => (await call('KEYS', '*')).length === (await call('DBSIZE')));
  }
}

const slot = (key: string) => slotOf(Buffer.from(key));

test('a rebalance under load goes on when its command is killed, and loses and doubles nothing', async () => {
  const call = await beginWith('a');
  const boxes = Array.from({ length: 16 }, (_, index) => `box:${index}`);
  const pops = boxes.map((box) => call('BLPOP', box, 0));
  const lock = boxes.map((box) => `lock:${box}`).find((key) => slot(key) >= 8192)!;
  const [, fence] = await call('CLAIM', lock, 'first', 600_000);
  const load = losslessLoad(cluster, 'move', 12);
  await load.goesOn();

  brake.pause();
  const command = cluster.cli('rebalance');
  await statusIs(isCopying);
  const source = await open((await cluster.primaryOf('a')).url);
  expect(await source.call('FLUSHALL')).toMatchObject({ code: 'TRYAGAIN' });
  const target = await open((await cluster.primaryOf('b')).url);
  expect(await target.call('KEYS', '*')).toEqual([]);
  expect(await target.call('DBSIZE')).toBeGreaterThan(0);
  command.child.kill('SIGKILL');
  await command;
  brake.resume();
  await statusIs(({ moving }) => moving === null);
  expect(await shares()).toEqual([[[0, 8191]], [[8192, 16_383]]]);
  await load.finish();
  await expectKept();

  for (const box of boxes) await call('RPUSH', box, 'one', 'two');
  expect(await Promise.all(pops)).toEqual(boxes.map((box) => [box, 'one']));
  for (const box of boxes) expect(await call('LRANGE', box, 0, -1)).toEqual(['two']);
  expect((await call('CLAIM', lock, 'second', 1000)).slice(0, 2)).toEqual(['held', fence]);
  await call('CLAIMRELEASE', lock, 'first');
  expect((await call('CLAIM', lock, 'second', 1000))[1]).toBeGreaterThan(fence);
});

test("a broadcast from either primary reaches every node once, in its publisher's order", async () => {
  const listeners = await Promise.all(cluster.nodes.map(({ url }) => open(url)));
  for (const { call } of listeners) await call('SUBSCRIBE', 'a', 'b');
  const numbers = Array.from({ length: 50 }, (_, index) => `${index}`);
  for (const group of ['a', 'b']) {
    const { call } = await open((await cluster.primaryOf(group)).url);
    await Promise.all(numbers.map((number) => call('PUBLISH', group, number)));
  }
  for (const { wire } of listeners) {
    const pushes = await wire.next(2 * numbers.length);
    for (const group of ['a', 'b'])
      expect(pushes.filter((push) => push.includes(group)).map((push) => push.at(-1))).toEqual(numbers);
  }
});

test('a key that the target has evicted still arrives, if it is made permanent during the move', async () => {
  const call = await beginWith('a', 'b');
  const [source, target] = await Promise.all(
    ['a', 'b'].map(async (group) => open((await cluster.primaryOf(group)).url)),
  );
  const [filler] = await target.call('KEYS', '*');
  brake.pause();
  const removal = cluster.admin.removeGroup('a').catch(() => {});
  await statusIs(isCopying);
  const [[first, last]] = (await cluster.admin.status()).moving!.slots;
  const [text, list] = KEPT.filter((key) => slot(key) >= first && slot(key) <= last);
  await call('DEL', list);
  await call('RPUSH', list, 'one');
  await call('PEXPIREAT', list, DEADLINE_MS);
  // Permanent keys push out all the others.
  let count = 0;
  while ((await target.call('SET', `{${filler}}${count}`, Buffer.alloc(500_000))) === 'OK') count++;
  for (let size = 100_000; size > 100; size /= 2)
    while ((await target.call('SET', `{${filler}}${count}`, 'x'.repeat(size))) === 'OK') count++;
  for (; count >= 0; count--) await target.call('DEL', `{${filler}}${count}`);
  expect([await source.call('GETEX', text, 'PERSIST'), await source.call('PERSIST', list)]).toEqual([
    text,
    1,
  ]);
  brake.resume();
  await statusIs(({ moving }) => moving?.slots[0][0] !== first);
  await cluster.admin.cancel();
  await removal;
  expect(await source.call('GET', text)).toMatchObject({ code: 'MOVED' });
  expect([await call('GET', text), await call('LRANGE', list, 0, -1)]).toEqual([text, ['one']]);
});

test('a move whose source is killed is rolled back and begun again, and can be cancelled', async () => {
  await beginWith('a', 'b');
  const source = await cluster.primaryOf('a');
  expect(await (await open(source.url)).call('WAIT', 1, 0)).toBe(1);
  brake.pause();
  const command = cluster.cli('remove', 'a');
  await statusIs(isCopying);
  await source.kill();
  await statusIs((status) => isCopying(status) && status.lastFailure !== null);
  expect(await cluster.cli('rebalance', '--cancel', '--json')).toMatchObject({
    stdout: '{"format":1,"cancelled":true}\n',
  });
  brake.resume();
  const { code, stderr } = await command;
  expect(stderr).toContain('(again, as ');
  expect([code, stderr]).toEqual([2, expect.stringContaining('error: 0 of 8192 slots moved')]);
  await expectKept();
});

test('a move whose target is killed is rolled back, and the plan ends by naming the node', async () => {
  await beginWith('a', 'b');
  const target = await cluster.primaryOf('b');
  expect(await (await open(target.url)).call('WAIT', 1, 0)).toBe(1);
  brake.pause();
  const removal = cluster.admin.removeGroup('a').catch((error: Error) => error.message);
  await statusIs(isCopying);
  await target.kill();
  brake.resume();
  expect(await removal).toContain(
    `0 of 8192 slots moved, and the rest stay where they were: ${target.url} of group b is down`,
  );
  await expectKept();
  expect(await cluster.cli('remove', target.url)).toMatchObject({
    code: 0,
    stdout: `Removed ${target.url} from group b.\n`,
  });
});

test('a group that is removed under load hands on its keys, and then redirects', async () => {
  await beginWith('a', 'b');
  const { call } = await open((await cluster.primaryOf('a')).url);
  const load = losslessLoad(cluster, 'removal', 12);
  await load.goesOn();
  const { code, stdout, stderr } = await cluster.cli('remove', 'a', '--json');
  expect([code, stdout], stderr).toEqual([0, '{"format":1,"group":"a","slotsMoved":8192}\n']);
  expect(stderr).toMatch(/^ +\d+% {2}slots \d+-\d+ from a to b: /m);
  await load.finish();
  await statusIs(({ groups }) => groups.length === 1);
  await expectKept();
  const { url } = await cluster.primaryOf('b');
  expect(await call('GET', 'b')).toEqual({ code: 'MOVED', message: `${slot('b')} ${url}` });
});
