import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { generate } from 'selfsigned';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { resolveSettings } from '../../src/config/settings.js';
import { Link } from '../../src/replication/link.js';
import { launch } from '../../src/server/launch.js';
import { epochAt } from '../../src/standing/charter.js';
import { cheapHash, PASSWORD } from '../access/support.js';
import {
  contentsOf,
  crashImage,
  fill,
  isAnswered,
  runAll,
  temporaryDirectory,
} from '../persistence/support.js';
import { serve } from '../support/server.js';
import { until, Wire } from '../support/wire.js';
import { field, inStep, line, linkIsDown, node, pair } from './support.js';

const KIB = 'v'.repeat(1024);

test('a short break resumes from the backlog, broadcasts included, and a long one takes a new copy', async () => {
  const primary = await node({ replicaBacklog: '256kb', channelHistory: ['news=10/1h'] });
  const way = await line(primary.port);
  const replica = await node({ replicaOf: way.url, channelHistory: ['news=10/1h'] });
  await inStep(primary, replica);
  const listener = await replica.connect();
  const { epoch } = await listener.run('RESUME news');

  way.cut();
  await linkIsDown(replica.wire, /./);
  await runAll(primary.wire, 'RPUSH list a; PUBLISH news short');
  expect(await primary.wire.run('WAIT 1 20')).toBe(0);
  expect(await replica.wire.run('LLEN list')).toBe(0);
  way.mend();
  expect(await listener.next()).toEqual([[0, 'message', 'news', 'short', epoch, 1]]);
  expect([await primary.wire.info('sync_full'), await primary.wire.info('sync_partial_ok')]).toEqual([1, 1]);

  way.cut();
  await runAll(primary.wire, 'RPUSH list b; PUBLISH news lost');
  await fill(primary.wire, 1000, KIB);
  way.mend();
  await inStep(primary, replica);
  expect(await primary.wire.info('sync_full')).toBe(2);
  expect(await contentsOf(replica.wire)).toEqual(await contentsOf(primary.wire));
  expect(await listener.closed).toEqual({ code: 4005, reason: 'BROADCASTS_MISSED' });
  expect(await replica.wire.run(`RESUME news AFTER ${epoch} 1`)).toMatchObject({ missed: null });
});

test('a replica that stops reading holds up no write, and is dropped past the backlog', async () => {
  const primary = await node({ replicaBacklog: '1mb', minReplicasMaxLag: '1s' });
  const way = await line(primary.port);
  const replica = await node({ replicaOf: way.url });
  await inStep(primary, replica);
  way.stall();
  await primary.wire.run('SET k 1');
  const confirmed = primary.wire.run('WAIT 1 0');
  expect(await isAnswered(confirmed)).toBe(false);
  expect(Number(/lag_ms=(\d+)/.exec((await field(primary.wire, 'slave0'))!)![1])).toBeGreaterThan(100);
  // Far more than the rings, the window and the backlog together.
  for (let round = 0; round < 12; round++) await fill(primary.wire, 1000, KIB.repeat(4));
  await until(async () => (await primary.wire.info('connected_slaves')) === 0);
  expect(await primary.wire.info('repl_backlog_histlen')).toBeLessThanOrEqual(1 << 20);
  way.mend();
  expect(await confirmed).toBe(1);
  expect(await replica.wire.run('DBSIZE')).toBe(1001);
});

test('a copy that is taken while keys are renamed, changed and deleted ends up exact', async () => {
  const primary = await node({ workers: 2 });
  const { wire } = primary;
  const count = 6000;
  await runAll(wire, Array.from({ length: count }, (_, i) => `RPUSH a${i} ${KIB.repeat(4)} ${i}`).join(';'));
  const way = await line(primary.port);
  way.stallAtBytes = 1 << 20;
  const replica = await node({ replicaOf: way.url });
  await until(() => way.carriedBytes > way.stallAtBytes);
  expect(await replica.wire.run('GET a0')).toMatchObject({ code: 'LOADING' });
  const change = (i: number) => [`RENAME a${i} b${i}; LPOP b${i}`, `LPOP a${i}`, `DEL a${i}`][i % 3];
  await runAll(wire, Array.from({ length: count }, (_, i) => change(i)).join(';'));
  expect(await field(wire, 'slave0')).toContain('state=send_bulk');
  way.mend();
  await inStep(primary, replica);
  expect(await contentsOf(replica.wire)).toEqual(await contentsOf(wire));
});

test.each(['none', 'snapshot'] as const)(
  'a primary that restarts empty does not wipe its replica, under persistence %s',
  async (persistence) => {
    const options = persistence === 'none' ? {} : { persistence, dir: temporaryDirectory() };
    const first = await node(options);
    const way = await line(first.port);
    const replica = await node({ replicaOf: way.url });
    await first.wire.run('SET precious 1');
    await inStep(first, replica);
    // It crashes before its first snapshot.
    const second = await node(options.dir ? { ...options, dir: crashImage(options.dir) } : {});
    await second.wire.run('SET new 1');
    way.cut();
    way.port = second.port;
    way.mend();
    await linkIsDown(replica.wire, /restarted empty.*REPLICAOF/);
    expect(await replica.wire.run('KEYS *')).toEqual(['precious']);
    await replica.wire.run(`REPLICAOF ${way.url}`);
    await inStep(second, replica);
    expect(await replica.wire.run('KEYS *')).toEqual(['new']);
  },
);

test("a replica's disk keeps its old copy until the new one is whole, and both sides can restart", async () => {
  const logged = () =>
    ({ persistence: 'log', flush: 'always', dir: temporaryDirectory(), replicaBacklog: '64kb' }) as const;
  const [ofPrimary, ofReplica] = [logged(), logged()];
  const primary = await node(ofPrimary);
  const way = await line(primary.port);
  const replica = await node({ ...ofReplica, replicaOf: way.url });
  await runAll(primary.wire, 'SET a 1; QPUSH jobs x');
  await inStep(primary, replica);
  await runAll(primary.wire, 'INCR a');
  await inStep(primary, replica);

  way.cut();
  await fill(primary.wire, 3000, KIB);
  way.mend();
  way.stallAtBytes = way.carriedBytes + (1 << 20);
  await until(async () => (await replica.wire.run('INFO keyspace')).match(/keys=\d{3}/));
  await replica.wire.check([
    ['REPLICAOF NO ONE', /only part of a copy/],
    ['SAVE', /only part of a copy/],
  ]);
  const crashed = await node({ ...ofReplica, dir: crashImage(ofReplica.dir) });
  await crashed.wire.check([
    ['DBSIZE', 2],
    ['GET a', '2'],
  ]);
  way.mend();
  await inStep(primary, replica);
  await runAll(primary.wire, 'INCR a');
  await inStep(primary, replica);

  await Promise.all([primary.close(), replica.close()]);
  const empty = await node();
  way.port = empty.port;
  const again = await node({ ...ofReplica, replicaOf: way.url });
  await linkIsDown(again.wire, /restarted empty/);
  await again.wire.check([
    ['DBSIZE', 3002],
    ['GET a', '3'],
  ]);
  const restarted = await node(ofPrimary);
  way.port = restarted.port;
  await restarted.wire.run('INCR a');
  await inStep(restarted, again);
  expect(await again.wire.run('GET a')).toBe('4');
});

test('after a promotion the others resume, and the old primary reports what it discards', async () => {
  const lines: any[] = [];
  const log = pino({}, { write: (text) => void lines.push(JSON.parse(text)) });
  const server = await launch(resolveSettings({ port: 0, workers: 1, heavyWorkers: 1 }), log);
  onTestFinished(server.close);
  const old = { ...server, wire: await Wire.connect(server.url) };
  const [toAhead, toBehind] = [await line(old.port), await line(old.port)];
  const [ahead, behind] = [await node({ replicaOf: toAhead.url }), await node({ replicaOf: toBehind.url })];
  await old.wire.run('SET a 1');
  expect(await old.wire.run('WAIT 2 0')).toBe(2);
  toBehind.cut();
  await old.wire.run('INCR a');
  await inStep(old, ahead);
  toAhead.cut();
  await runAll(old.wire, 'SET lost 1; PUBLISH news x; MSET a 9 gone 9');
  const lost = await old.wire.run('REPLPOSITION');

  await runAll(ahead.wire, 'REPLICAOF NO ONE; INCR a; SET b 1; SET c 1; SET d 1');
  await behind.wire.run(`REPLICAOF ${ahead.url}`);
  await inStep(ahead, behind);
  expect([await ahead.wire.info('sync_full'), await ahead.wire.info('sync_partial_ok')]).toEqual([0, 1]);
  expect(await behind.wire.run(`REPLAWAIT ${lost} 0`)).toBe(0);

  const listener = await Wire.connect(old.url);
  await listener.run('SUBSCRIBE news');
  await old.wire.run(`REPLICAOF ${ahead.url}`);
  await inStep(ahead, old);
  expect(await listener.closed).toMatchObject({ reason: 'BROADCASTS_MISSED' });
  for (const { wire } of [old, behind]) expect(await wire.run('MGET a lost gone')).toEqual(['3', null, null]);
  expect(await old.wire.info('discarded_changes')).toBe(2);
  expect(lines.find(({ changes }) => changes)).toMatchObject({ changes: 2, someKeys: ['lost', 'a', 'gone'] });
});

test('a replica that is promoted before it has caught up does not claim what it lacks', async () => {
  const [first, second, third] = await Promise.all([node(), node(), node()]);
  const way = await line(first.port);
  await Promise.all([second.wire.run(`REPLICAOF ${first.url}`), third.wire.run(`REPLICAOF ${way.url}`)]);
  expect(await first.wire.run('WAIT 2 0')).toBe(2);
  way.cut();
  await first.wire.call('SET', 'lacked', Buffer.alloc(1 << 20));
  const lacked = await first.wire.run('REPLPOSITION');
  await inStep(first, second);
  await second.wire.run('REPLICAOF NO ONE');

  // It gets the greeting, and not the value.
  way.port = second.port;
  way.mend();
  way.stallAtBytes = way.carriedBytes + 1024;
  const history = await field(second.wire, 'master_replid');
  await until(async () => (await field(third.wire, 'master_replid')) === history);
  await runAll(third.wire, 'REPLICAOF NO ONE; SET a 1; SET b 1; SET c 1');
  await third.wire.check([
    ['EXISTS lacked', 0],
    [`REPLAWAIT ${lacked} 0`, 0],
  ]);
});

test("a replica's position has a new epoch only once it has all that came before", () => {
  const ancestors = [
    { history: 'b', offset: 90, epoch: 2 },
    { history: 'a', offset: 50, epoch: 1 },
  ];
  const origin = { lineage: 'a', history: 'c', epoch: 4, ancestors };
  expect([49, 50, 89, 90, 91].map((offset) => epochAt(offset, origin))).toEqual([1, 2, 2, 4, 4]);
});

test('a link is not silent while a large frame is arriving', async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void (vi.useRealTimers(), server.close()));
  const url = `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const link = new Link(resolveSettings({}), url, '{}', () => {});
  const [peer, { socket }] = await once(server, 'connection');
  await once(peer, 'message');
  // The header of a binary frame of 60,000 bytes.
  socket.write(Buffer.from([0x82, 126, 0xea, 0x60]));
  for (let second = 0; second < 8; second++) {
    const arrived = once(link['carrier']!, 'data');
    socket.write('some');
    await arrived;
    vi.advanceTimersByTime(1000);
  }
  expect(link.isEnded).toBe(false);
  vi.advanceTimersByTime(6000);
  expect(await link.ended).toMatch(/sent nothing/);
});

test('a primary with leases out can change places with its replica, with no copy', async () => {
  const { primary, replica } = await pair();
  await runAll(primary.wire, 'QPUSH jobs one; QPUSH jobs two');
  const { receipt } = await primary.wire.run('QTAKE jobs 0');
  await inStep(primary, replica);
  await replica.wire.run('REPLICAOF NO ONE');
  await primary.wire.run(`REPLICAOF ${replica.url}`);
  expect(await replica.wire.call('QACK', 'jobs', receipt)).toMatchObject({ code: 'STALE' });
  const again = await replica.wire.run('QTAKE jobs 0');
  expect(again).toMatchObject({ payload: 'one', attempts: 2 });
  await replica.wire.call('QACK', 'jobs', again.receipt);
  await inStep(replica, primary);
  expect(await primary.wire.run('QSTATS jobs')).toMatchObject({ ready: 1, leased: 0 });
  expect(await replica.wire.info('sync_full')).toBe(0);
});

test('a replica signs in over TLS, and says why when it cannot', async () => {
  const dir = temporaryDirectory();
  const file = (name: string, text: string) => (writeFileSync(join(dir, name), text), join(dir, name));
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
  const hash = await cheapHash(PASSWORD);
  const user = (name: string, rights: string) => `[user.${name}]\npassword-hash = "${hash}"\n${rights}\n`;
  const [all, some] = ['read = ["*"]\nwrite = ["*"]', 'read = ["public:*"]'];
  const users = (ofNode: string) =>
    [user('app', all), user('node', `commands = ["REPLSYNC", "REPLACK"]\n${ofNode}`)].join('');
  const access = file('access.toml', users(some));
  const primary = await serve({ workers: 1, tlsCert: file('cert', cert), tlsKey: file('key', key), access });
  const wire = await Wire.connect(primary.url, { ca: cert });
  await runAll(wire, `AUTH app ${PASSWORD}; SET k v`);
  expect(await wire.run('REPLSYNC {}')).toMatchObject({ code: 'NOPERM' });

  const [tlsCa, nodePasswordFile] = [join(dir, 'ca'), file('password', 'wrong')];
  const replica = await node({ replicaOf: primary.url, tlsCa, nodeUser: 'node', nodePasswordFile });
  await linkIsDown(replica.wire, /ENOENT.*ca/);
  file('ca', rootCertificates[0]);
  await linkIsDown(replica.wire, /self-signed certificate/);
  file('ca', cert);
  await linkIsDown(replica.wire, /WRONGPASS/);
  file('password', '\n');
  await linkIsDown(replica.wire, /node-password-file .* is empty/);
  file('password', `${PASSWORD}\n${PASSWORD}\n`);
  await linkIsDown(replica.wire, /one line of UTF-8/);
  file('password', `\ufeff${PASSWORD}\r\n`);
  await linkIsDown(replica.wire, /NOPERM/);
  file('access.toml', users('read = ["*"]\nsubscribe = ["*"]'));
  primary.reloadAccess();
  await inStep({ wire }, replica);
  expect(await replica.wire.run('GET k')).toBe('v');
  file('access.toml', users(some));
  primary.reloadAccess();
  await linkIsDown(replica.wire, /REVOKED|NOPERM/);
});
