// A primary and its replicas, with no cluster.

import { expect, onTestFinished, test } from 'vitest';
import { type ClusterOptions, connectCluster } from '../../src/client/cluster/index.js';
import { AbortError, AuthError, ConnectionError, OutcomeUnknownError } from '../../src/client/index.js';
import { cheapHash, PASSWORD, scratchFiles } from '../access/support.js';
import { line } from '../replication/support.js';
import { serve } from '../support/server.js';
import { failure, FOREVER, open, QUICK_RETRY, times, until } from './support.js';

const SMALL = { workers: 1 };
const file = scratchFiles();

async function openGroup(urls: string[], options?: ClusterOptions) {
  const client = await connectCluster(urls, { lifetime: FOREVER, ...QUICK_RETRY, ...options });
  onTestFinished(() => client.close());
  await until(() => client.status === 'connected');
  return client;
}

/** The replica follows through `link`, which can hold the changes back. */
async function startPair() {
  const primary = await serve(SMALL);
  const link = await line(primary.port);
  const replica = await serve({ ...SMALL, replicaOf: link.url });
  const [atPrimary, atReplica] = await Promise.all([open(primary.url), open(replica.url)]);
  await atPrimary.set('k', 'old');
  expect(await atPrimary.wait(1)).toBe(1);
  return { primary, replica, link, atPrimary, atReplica };
}

test('wait counts the replicas that have a write, without holding up its connection', async () => {
  const { link, atPrimary, primary, replica } = await startPair();
  for (const client of [atPrimary, await openGroup([replica.url, primary.url])]) {
    link.stall();
    await client.incr('n');
    expect(await client.wait(1, { waitMs: 20 })).toBe(0);
    const controller = new AbortController();
    const aborted = failure(client.with({ signal: controller.signal }).wait(1));
    const waiting = client.wait(1);
    expect(await client.get('k')).toBe('old');
    controller.abort();
    expect(await aborted).toBeInstanceOf(AbortError);
    link.mend();
    expect(await waiting).toBe(1);
    expect(await client.wait(2, { waitMs: 20 })).toBe(1);
  }
});

test("a replica's reads may be stale, unless the client asks for its own writes", async () => {
  const { link, primary, replica, atReplica } = await startPair();
  const client = await openGroup([replica.url, primary.url]);
  const stale = client.with({ readFrom: 'replica' });
  const own = stale.with({ readOwnWrites: true });
  const hits = async () => Number(/keyspace_hits:(\d+)/.exec(await atReplica.info('stats'))![1]);

  link.stall();
  await client.set('k', 'new');
  await until(async () => (await stale.get('k')) === 'old');
  expect([await own.get('k'), await own.mGet(['other', 'k'])]).toEqual(['new', [null, 'new']]);
  expect(await Promise.all([own.set('fresh', 1), own.get('fresh')])).toEqual([true, '1']);
  await client.watch('watched', (commit) => commit((tx) => [tx.set('watched', 1)]));
  expect(await own.get('watched')).toBe('1');
  expect(await stale.update('k', (value) => `${value}er`)).toBe('newer');

  link.mend();
  const before = await hits();
  let round = 0;
  await until(async () => {
    await client.set('k', ++round);
    if ((await own.get('k')) !== `${round}`) round = NaN;
    return (await hits()) > before + 20;
  });
  expect(round).toBeGreaterThan(20);

  await replica.close();
  expect(await stale.get('k')).toBe(`${round}`);
});

test('the client follows a promotion made by hand, with its pops and subscriptions', async () => {
  const { link, primary, replica, atReplica, atPrimary } = await startPair();
  const client = await openGroup([primary.url, replica.url]);
  const news = await client.subscribe('news');
  const popped = client.blPop('jobs');
  await until(async () => (await atPrimary.parked()).length === 1);
  link.stall();
  await client.set('unconfirmed', 1);
  link.cut();
  await primary.close();
  await until(() => client.status === 'reconnecting');
  const pushed = client.rPush('jobs', 'a');
  await atReplica.call('REPLICAOF', 'NO', 'ONE');

  expect([await pushed, await popped]).toEqual([1, { key: 'jobs', value: 'a' }]);
  expect(await failure(client.wait(1))).toBeInstanceOf(OutcomeUnknownError);
  expect((await news.next()).value).toMatchObject({ kind: 'gap', reason: 'reconnect' });
  await client.publish('news', 'back');
  expect((await news.next()).value).toMatchObject({ payload: 'back' });
  // There are no slots, so one node answers for every key.
  expect([await client.dbSize(), await client.mGet(['k', 'unconfirmed'])]).toEqual([1, ['old', null]]);
});

test('a scan of members that goes on under another primary passes over none', async () => {
  const { primary, replica, atPrimary, atReplica } = await startPair();
  const client = await openGroup([primary.url, replica.url]);
  const members = times(1000, (index) => `m${index}`).sort();
  await client.sAdd('set', members);
  expect(await atPrimary.wait(1)).toBe(1);
  const steady = [];
  for await (const member of client.sScanIterator('set', { count: 100 })) steady.push(member);
  expect(steady.sort()).toEqual(members);

  const found = new Set<string>();
  for await (const member of client.sScanIterator('set', { count: 100 })) {
    if (found.has(member) || found.add(member).size !== members.length / 2) continue;
    await primary.close();
    await atReplica.call('REPLICAOF', 'NO', 'ONE');
  }
  expect([...found].sort()).toEqual(members);
});

test('addresses that are not one primary and its replicas are refused', async () => {
  const { primary, replica } = await startPair();
  const other = await serve(SMALL);
  await expect(connectCluster(replica.url)).rejects.toThrow('Every address is a replica');
  await expect(connectCluster([primary.url, other.url])).rejects.toThrow('each is a primary');

  const client = await openGroup([other.url], { reconnect: false });
  expect(await Promise.all(times(3, () => client.incr('n')))).toEqual([1, 2, 3]);
  await expect(client.call('CLUSTER', 'SLOTS')).rejects.toThrow('cluster support disabled');
  await other.close();
  await until(() => client.status === 'closed');
  expect(await failure(connectCluster(other.url))).toBeInstanceOf(ConnectionError);
});

test("an application's rights are enough, and a wrong password is named as such", async () => {
  const user = `[user.app]\npassword-hash = "${await cheapHash(PASSWORD)}"\nread = ["app:*"]\nwrite = ["app:*"]`;
  const { url } = await serve({ ...SMALL, access: file('access.toml', user) });
  const client = await openGroup([url], { user: 'app', password: PASSWORD });
  expect([await client.incr('app:n'), await client.wait(0)]).toEqual([1, 0]);
  expect(await failure(connectCluster(url, { user: 'app', password: 'wrong' }))).toBeInstanceOf(AuthError);
  expect((await failure(connectCluster(url))).cause).toMatchObject({ code: 'NOAUTH' });
});
