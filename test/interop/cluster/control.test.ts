// The control plane against a real etcd, stopped at steps that a real data path passes too quickly. Most of each test is
// a wait for a lease, so they run at once.

import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { generate } from 'selfsigned';
import { afterAll, test as base, beforeAll, expect, vi } from 'vitest';
import { freePort } from '../../../src/cli/cluster/processes.js';
import type { Progress } from '../../../src/cluster/admin.js';
import { Etcd } from '../../../src/cluster/etcd.js';
import { runCli } from '../support/cluster.js';
import { type LocalEtcd, startEtcd, startProxy } from '../support/etcd.js';
import { PROBES, type StandIn, World } from './stand-in.js';

let etcd: LocalEtcd;
beforeAll(async () => void (etcd = await startEtcd()));
afterAll(() => etcd?.close());

const test = base.extend<{ world: World }>({
  // eslint-disable-next-line no-empty-pattern
  async world({}, use) {
    const world = new World(etcd.url);
    await use(world);
    await world.close();
    expect(world.anomalies).toEqual([]);
  },
}).concurrent;

const until = (holds: () => unknown) => vi.waitUntil(holds, { timeout: 30_000, interval: 25 });
const serves = (node: StandIn) => until(() => PROBES.some((slot) => node.acknowledges(slot)));
const allServed = (world: World) =>
  until(() => PROBES.every((slot) => world.nodes.some((it) => it.acknowledges(slot))));

test('the most advanced replica takes over from a primary that is cut off', async ({ world }) => {
  const [primary, behind, ahead] = await world.grow('a', 'a', 'a');
  behind.isLagging = true;
  await until(() => ahead.position!.offset > behind.position!.offset);
  primary.link.cut();
  await serves(ahead);
  await until(() => primary.cause.includes('etcd is out of reach'));
  primary.link.heal();
  await until(() => primary.primary === ahead.url && behind.primary === ahead.url);
});

test('a replica that is first back after every lease has ended waits for the others', async ({ world }) => {
  const [primary] = await world.grow('a');
  const behind = await world.add('a', { leaseTime: '4s' });
  await until(async () => (await world.admin.status()).groups[0].nodes[1]?.state === 'replica');
  behind.isLagging = true;
  await until(() => primary.position!.offset > behind.position!.offset);
  for (const { link } of world.nodes) link.cut();
  const isAllDown = async () =>
    (await world.admin.status()).groups[0].nodes.every(({ state }) => state === 'down');
  await until(isAllDown);
  behind.before.standBy = () => void setTimeout(() => primary.link.heal(), 100);
  behind.link.heal();
  await allServed(world);
  expect(primary.isLeading).toBe(true);
});

test('a replica does not go on record as the primary until its copy is on its disk', async ({ world }) => {
  const [primary, replica] = await world.grow('a', 'a');
  let looks = 0;
  replica.isSaving = () => ++looks > 0;
  primary.link.cut();
  await until(() => looks > 10 || replica.isLeading);
  expect(replica.isLeading).toBe(false);
  replica.isSaving = () => false;
  await serves(replica);
});

test('a lease that etcd ends early is waited out, since its holder may not have heard', async ({ world }) => {
  const primary = await world.add('a', { leaseTime: '6s' });
  await serves(primary);
  const [replica] = await world.grow('a');
  const client = new Etcd({ etcd: [etcd.url] }, 30_000);
  const { entries } = await client.read(`/latchkey/${world.name}/primaries/a`);
  primary.link.cut();
  await client.revoke(entries[0].lease!);
  client.close();
  await serves(replica);
  expect(primary.acknowledges(0)).toBe(false);
});

test('a handover that reaches etcd after its timeout finds the old primary still stopped', async ({
  world,
}) => {
  const primary = await world.add('a', { leaseTime: '4s' });
  await serves(primary);
  await world.grow('a');
  primary.before.standBy = () => primary.link.cut();
  // On a slow machine the lease may end first, and the group fail over.
  const switched = world.admin.switchover('a').catch(() => {});
  await until(() => primary.cause.includes('no answer within'));
  expect(PROBES.some((slot) => primary.acknowledges(slot))).toBe(false);
  primary.before.standBy = undefined;
  primary.link.heal();
  await switched;
  await allServed(world);
});

test('a primary whose replica stops short of the last write leads again, and says why', async ({ world }) => {
  const [primary, replica] = await world.grow('a', 'a');
  primary.before.standBy = () => {
    replica.isLagging = true;
    primary.set(-1, 1);
  };
  await expect(world.admin.switchover('a')).rejects.toThrow(`${replica.url} did not catch up in time`);
  await serves(primary);
});

test('a source that is cut off with slots held keeps its keys, and the move is made again', async ({
  world,
}) => {
  const [source, heir, target] = await world.grow('a', 'a', 'b');
  target.before.reach = async () => {
    target.before.reach = undefined;
    source.link.cut();
    await serves(heir);
  };
  const failures = new Set<string | null>();
  expect(await world.admin.rebalance(({ failure }) => failures.add(failure))).toBe(8192);
  expect(failures).toContain('group a lost its primary during the move');
  await allServed(world);
  expect([heir.data.size, target.data.size]).toEqual([8, 8]);
});

test('a commit that reaches etcd after the rollback does nothing', async ({ world }) => {
  const [source, target] = await world.grow('a', 'b');
  target.before.reach = () => target.link.cut();
  const rebalanced = world.admin.rebalance().catch((error: Error) => error.message);
  await until(async () => (await world.admin.status()).lastFailure);
  await world.admin.cancel();
  await until(() => PROBES.every((slot) => source.acknowledges(slot)));
  target.link.heal();
  expect(await rebalanced).toMatch(/^0 of 8192 slots moved/);
  await until(() => target.data.size === 0);
  expect(source.data.size).toBe(PROBES.length);
});

test("slots do not change hands until the target's replicas have them", async ({ world }) => {
  const [source, target, replica] = await world.grow('a', 'b', 'b');
  target.before.reach = () => {
    replica.isLagging = true;
    target.set(-1, 1);
  };
  const rebalanced = world.admin.rebalance();
  await until(async () => (await world.admin.status()).lastFailure?.includes('did not change hands'));
  expect(source.data.size).toBe(PROBES.length);
  [target.before.reach, replica.isLagging] = [undefined, false];
  await rebalanced;
  await serves(target);
  const moved = PROBES.slice(PROBES.length / 2);
  await until(() => moved.every((slot) => target.saved.has(slot) && replica.saved.has(slot)));
});

test('a target whose disk fails ends the plan with the cause', async ({ world }) => {
  const [source, target] = await world.grow('a', 'b');
  target.makeDurable = () => Promise.reject(new Error('the disk is full'));
  await expect(world.admin.rebalance()).rejects.toThrow(/^0 of 8192 slots moved.*the disk is full$/);
  await until(() => PROBES.every((slot) => source.acknowledges(slot)));
});

test('a group that is removed gives up its slots, and its node does not found it again', async ({
  world,
}) => {
  const [first, second] = await world.grow('a', 'b');
  await serves(first);
  expect(await world.admin.removeGroup('a')).toBe(16_384);
  await until(() => first.cause.includes('has been removed'));
  await until(async () => (await world.admin.status()).groups.length === 1);
  await allServed(world);
  expect([first.data.size, second.data.size]).toEqual([0, PROBES.length]);
  await expect(world.admin.removeGroup('b')).rejects.toThrow('its slots have nowhere to go');
});

test('two commands that want opposite things do not pass slots back and forth', async ({ world }) => {
  await world.grow('a', 'b');
  const moves: string[] = [];
  const note = ({ from }: Progress) => void (from !== moves.at(-1) && moves.push(from));
  let other: Promise<number> | undefined;
  const removal = world.admin.removeGroup('a', (progress) => {
    note(progress);
    other ??= world.admin.removeGroup('b');
    other.catch(() => {});
  });
  await removal.catch(() => {});
  const outcomes = await Promise.allSettled([removal, other]);
  expect(moves).toEqual(['a']);
  for (const outcome of outcomes)
    if (outcome.status === 'rejected') expect(outcome.reason.message).toMatch(/another command|the only one/);
  await allServed(world);
});

test('a primary that restarts empty waits for its absent replica, until that is given up', async ({
  world,
}) => {
  const [primary, replica] = await world.grow('a', 'a');
  replica.kill();
  primary.kill();
  const again = await world.add('a', {}, primary.url);
  await until(() => again.cause.includes(`there may be one on ${replica.url}`));
  await until(async () => (await world.admin.status()).problems.length === 2);
  await expect(world.admin.removeNode(replica.url)).rejects.toThrow('add --force');
  await expect(world.admin.removeNode(again.url, true)).rejects.toThrow('is up');
  world.counts.clear();
  await world.admin.removeNode(replica.url, true);
  await serves(again);
});

test('a second node that announces the same address takes no part', async ({ world }) => {
  const [first] = await world.grow('a');
  const second = await world.add('a', {}, first.url);
  await until(() => second.cause.includes('two nodes announce that address'));
  await serves(first);
  expect(second.position).toBeUndefined();
});

test('when the records are lost, writes stop and nothing is founded in their place', async ({ world }) => {
  const [primary] = await world.grow('a');
  const client = new Etcd({ etcd: [etcd.url] }, 30_000);
  const prefix = `/latchkey/${world.name}/`;
  const { entries } = await client.read(prefix);
  await client.change(
    [],
    entries.map(({ key }) => [key]),
  );
  await until(() => primary.cause.includes('etcd has lost records') && !primary.acknowledges(0));
  expect((await client.read(prefix)).entries).toEqual([]);
  await client.change(
    [],
    entries.filter(({ lease }) => !lease).map(({ key, text }) => [key, text]),
  );
  client.close();
  await serves(primary);
});

test('a node goes on through the next endpoint when one is refused or quiet', async ({ world }) => {
  const quiet = await startProxy(etcd.url);
  const node = await world.add('a', { etcd: [`http://127.0.0.1:${await freePort()}`, quiet.url, etcd.url] });
  await serves(node);
  quiet.cut();
  await world.grow('b');
  expect(await world.admin.rebalance()).toBe(8192);
  quiet.close();
});

test('etcd may ask for a certificate and a password', async ({ world, onTestFinished }) => {
  const folder = mkdtempSync(join(tmpdir(), 'latchkey-etcd-tls-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const save = (name: string, text: string) => (writeFileSync(join(folder, name), text), join(folder, name));
  // etcd's gateway refuses a certificate with a common name while it has users.
  const pair = await generate([{ name: 'organizationName', value: 'test' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
    ],
  });
  const [tlsCert, tlsKey] = [save('cert', pair.cert), save('key', pair.private)];
  const secure = await startEtcd([
    ...['--cert-file', tlsCert, '--key-file', tlsKey, '--trusted-ca-file', tlsCert, '--client-cert-auth'],
    ...['--bcrypt-cost', '4'],
  ]);
  onTestFinished(() => secure.close());
  const reach = ['--endpoints', secure.url, '--cacert', tlsCert, '--cert', tlsCert, '--key', tlsKey];
  for (const words of ['user add root:sesame', 'user grant-role root root', 'auth enable'])
    await promisify(execFile)('etcdctl', [...reach, '--command-timeout', '30s', ...words.split(' ')]);

  const etcdPasswordFile = save('password', '\ufeffsesame \r\n\r\n');
  const access = { etcd: [secure.url], tlsCa: tlsCert, tlsCert, tlsKey, etcdUser: 'root', etcdPasswordFile };
  const [node, mistaken, trustless] = await Promise.all([
    world.add('a', access),
    world.add('a', { ...access, etcdPasswordFile: save('wrong', 'barley') }, 'ws://mistaken.invalid:1'),
    world.add('a', { ...access, tlsCa: undefined }, 'ws://trustless.invalid:1'),
  ]);
  await serves(node);
  await until(() => mistaken.cause.includes('authentication failed'));
  await until(() => /self.signed certificate/.test(trustless.cause));

  // A restart forgets the tokens.
  await secure.kill();
  await until(() => !node.acknowledges(0));
  await secure.start();
  await serves(node);
  const { stdout } = await runCli(
    ...[
      'status',
      '--etcd',
      secure.url,
      '--cluster-name',
      world.name,
      '--tls-ca',
      tlsCert,
      '--tls-cert',
      tlsCert,
    ],
    ...['--tls-key', tlsKey, '--etcd-user', 'root', '--etcd-password-file', etcdPasswordFile],
  );
  expect(stdout).toContain(node.url);
});
