import { describe, expect, test } from 'vitest';
import { fill, isAnswered, runAll } from '../persistence/support.js';
import { attach } from '../support/audit.js';
import { MODELS } from '../support/server.js';
import { until } from '../support/wire.js';
import { field, inStep, node, pair } from './support.js';

const HOUR_MS = 3_600_000;

test('a replica gets what was there and what comes later, serves reads, and refuses writes', async () => {
  const primary = await node();
  await runAll(primary.wire, 'SET old 1; RPUSH list a b; SET timed x EX 1000');
  const replica = await node({ replicaOf: primary.url });
  await runAll(primary.wire, 'INCR old; LPOP list');
  expect(await primary.wire.run('WAIT 1 0')).toBe(1);
  await replica.wire.check([
    ['GET old', '2'],
    ['LRANGE list 0 -1', ['b']],
    ['PEXPIRETIME timed', await primary.wire.run('PEXPIRETIME timed')],
    ['SET old 3', /^READONLY/],
    ['BLPOP list 0', /^READONLY/],
    ['FLUSHALL', /^READONLY/],
    ['WAIT 0 0', /^READONLY/],
    ['MULTI', 'OK'],
    ['DEL old', 'QUEUED'],
    ['EXEC', /^READONLY/],
    ['DBSIZE', 3],
  ]);

  const offset = await primary.wire.info('master_repl_offset');
  await until(async () => (await primary.wire.run('ROLE'))[2][0][3] === '0');
  expect((await primary.wire.run('ROLE')).flat(2).slice(0, 5)).toEqual([
    'master',
    offset,
    '127.0.0.1',
    `${replica.port}`,
    `${offset}`,
  ]);
  expect(await replica.wire.run('ROLE')).toEqual([
    'slave',
    '127.0.0.1',
    primary.port,
    'connected',
    offset,
    expect.any(Number),
  ]);
  const metricsOf = async ({ port }: { port: number }) =>
    (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(await metricsOf(primary)).toContain(`latchkey_replica_lag_changes{replica="${replica.url}"} 0`);
  expect(await metricsOf(replica)).toMatch(
    /^latchkey_replication_link_up 1$[^]*^latchkey_replication_lag_seconds \d/m,
  );
});

test('REPLICAOF replaces the keys and ends parked calls, and NO ONE makes a primary', async () => {
  const [primary, other] = await Promise.all([node(), node()]);
  await primary.wire.run('SET theirs 1');
  await other.wire.run('SET own 1');
  const parked = other.wire.run('BLPOP nothing 0');
  await other.wire.check([
    ['REPLICAOF http://x', /must be ws:\/\/HOST:PORT/],
    [`REPLICAOF ${other.url}`, /itself/],
    ['REPLICAOF a b', /not an integer/],
    [`REPLICAOF 127.0.0.1 ${primary.port}`, 'OK'],
  ]);
  expect(await parked).toMatchObject({ code: 'READONLY' });
  await inStep(primary, other);
  await other.wire.check([
    ['KEYS *', ['theirs']],
    ['REPLICAOF NO ONE', 'OK'],
    ['INCR theirs', 2],
  ]);
  await until(async () => (await primary.wire.info('connected_slaves')) === 0);
  expect(await primary.wire.run('GET theirs')).toBe('1');
});

test('a replica hides an expired entry, and has it again if the primary had extended it', async () => {
  const { primary, replica } = await pair();
  await runAll(primary.wire, 'SET a 1 EX 60; HSET h f v; EXPIRE h 60; SET idle 1 IDLE 60000; SET kept 1');
  await inStep(primary, replica);
  const idleDeadline = await replica.wire.run('PEXPIRETIME idle');
  await replica.wire.run('WATCH a');
  // The replica has this deadline rounded up.
  attach(replica.memory).clock.advanceTo((await primary.wire.run('PEXPIRETIME idle')) + 1);
  await replica.wire.check([
    ['MULTI', 'OK'],
    ['GET a', 'QUEUED'],
    ['EXEC', null],
    ['GET a', null],
    ['GET idle', null],
    ['MGET a idle kept', [null, null, '1']],
    ['HLEN h', 0],
    ['TTL a', -2],
    ['TYPE h', 'none'],
    ['WATCH a h', 'OK'],
    ['UNWATCH', 'OK'],
  ]);
  expect(await replica.wire.run('KEYS [ahk]*')).toEqual(['kept']);
  await runAll(primary.wire, 'EXPIRE a 9000; PERSIST h; HSET h g w');
  await inStep(primary, replica);
  await replica.wire.check([
    ['GET a', '1'],
    ['HLEN h', 2],
  ]);
  attach(primary.memory).clock.advanceTo(idleDeadline + 3 * HOUR_MS);
  await until(async () => (await replica.wire.run('DBSIZE')) === 2);
});

test.each(MODELS)('readers of a replica see each transaction whole, under %s', async (isolation) => {
  const { primary, replica } = await pair({ workers: 2 }, { workers: 2, isolation });
  const accounts = Array.from({ length: 8 }, (_, i) => `account${i}`);
  await primary.wire.callWith(['MSET', ...accounts.flatMap((it) => [it, 0])]);
  await inStep(primary, replica);
  let isDone = false;
  const seen = new Set<string>();
  const readers = [replica.wire, await replica.connect()].map(async (wire) => {
    while (!isDone) {
      for (const balances of await Promise.all(
        Array.from({ length: 50 }, () => wire.callWith(['MGET', ...accounts])),
      )) {
        expect(balances.reduce((sum: number, it: string) => sum + Number(it), 0)).toBe(0);
        seen.add(balances.join());
      }
    }
  });
  const writers = [primary.wire, await primary.connect()].map(async (wire, n) => {
    for (let round = 0; round < 60 || seen.size < 30; round++) {
      // It is out of balance from its first step to its last.
      const transfer = (i: number) => {
        const debits = accounts.map((account) => `DECRBY ${account} ${i + 1}`);
        return `MULTI; INCRBY account${(i + round + n) % 8} ${8 * (i + 1)}; ${debits.join(';')}; EXEC`;
      };
      await runAll(wire, Array.from({ length: 40 }, (_, i) => transfer(i)).join(';'));
    }
  });
  await Promise.race([Promise.all(writers), ...readers]).finally(() => (isDone = true));
  await Promise.all(readers);
});

test('broadcasts reach a replica in their order, each after the write that came before it', async () => {
  const { primary, replica } = await pair({ workers: 2 });
  const [near, far] = [await primary.connect(), await replica.connect()];
  await Promise.all([near.run('SUBSCRIBE news'), far.run('SUBSCRIBE news')]);
  const publishers = [primary.wire, await primary.connect(), await primary.connect()];
  await Promise.all(
    publishers.flatMap((wire, n) =>
      Array.from({ length: 500 }, (_, i) => wire.run(`PUBLISH news ${n}-${i}`)),
    ),
  );
  expect(await far.next(1500)).toEqual(await near.next(1500));
  await runAll(primary.wire, 'MULTI; PUBLISH news look; SET k v; EXEC');
  await far.next();
  expect(await replica.wire.run('GET k')).toBe('v');
});

test('live queries and key events follow the primary', async () => {
  const { primary, replica } = await pair();
  await replica.wire.run('LIVE q GET k');
  expect(await replica.wire.next()).toEqual([[0, 'live', 'q', null]]);
  await primary.wire.run('SET k v');
  expect(await replica.wire.next()).toEqual([[0, 'live', 'q', 'v']]);

  // A read moves the idle deadline, and is no write.
  await primary.wire.run(`SET session v IDLE ${HOUR_MS}`);
  await inStep(primary, replica);
  const before = await replica.wire.run('PEXPIRETIME session');
  await replica.wire.run('KSUBSCRIBE se');
  attach(primary.memory).clock.advanceTo(Date.now() + HOUR_MS / 2);
  await runAll(primary.wire, 'GET session; SET seen 1');
  const [event] = await replica.wire.next();
  expect(event).toContain('seen');
  expect(await replica.wire.run('PEXPIRETIME session')).toBeGreaterThan(before);
});

test('values and records that are larger than any frame or ring arrive whole', async () => {
  const primary = await node({ maxMemory: '256mb' });
  const members = Array.from({ length: 100_000 }, (_, i) => `member-${i}-${'x'.repeat(40)}`);
  await primary.wire.callWith(['SADD', 'before', ...members]);
  await primary.wire.call('SET', 'blob', Buffer.alloc(12 << 20, 'ab'));
  const replica = await node({ replicaOf: primary.url, maxMemory: '256mb' });
  await inStep(primary, replica);
  await runAll(primary.wire, 'COPY before after; COPY blob blob2; SREM after member-1-' + 'x'.repeat(40));
  await inStep(primary, replica);
  await replica.wire.check([
    ['SCARD before', 100_000],
    ['SDIFF before after', [members[1]]],
    [`GETRANGE blob2 ${(12 << 20) - 2} -1`, 'ab'],
  ]);
  expect(await primary.wire.info('sync_full')).toBe(1);
});

test('a replica keeps up with a primary that evicts, and one that is too small says so', async () => {
  const { primary, replica } = await pair(
    { maxMemory: '16mb', whenFull: 'evict-any' },
    { maxMemory: '16mb' },
  );
  const small = await node({ replicaOf: primary.url, maxMemory: '8mb', whenFull: 'evict-any' });
  for (const size of [200, 3000, 700])
    await fill(primary.wire, 16_000_000 / size / 1.5, 'v'.repeat(size), `s${size}-`);
  await inStep(primary, replica);
  expect(await primary.wire.info('evicted_keys')).toBeGreaterThan(1000);
  expect(await replica.wire.info('copies_loaded')).toBe(1);
  await until(async () => (await replica.wire.run('DBSIZE')) === (await primary.wire.run('DBSIZE')));
  await until(async () =>
    /does not fit under this node's max-memory of 8mb/.test(
      (await field(small.wire, 'master_link_down_because'))!,
    ),
  );
  expect(await small.wire.run('GET s700-1')).toMatchObject({ code: 'LOADING' });
  expect((await fetch(`http://127.0.0.1:${small.port}/healthz`)).status).toBe(503);
});

describe('acknowledgment', () => {
  test('WAIT counts copies, steps aside, times out and can be cancelled', async () => {
    const primary = await node();
    const { wire } = primary;
    await wire.check([
      ['SET k v', 'OK'],
      ['WAIT 0 0', 0],
      ['WAIT 1 5', 0],
      ['WAIT 1 -1', /timeout is negative/],
      ['REPLAWAIT nonsense 0', /not one that REPLPOSITION returned/],
    ]);
    const [forOne, forTwo] = [wire.run('WAIT 1 0'), wire.run('WAIT 2 0')];
    const id = wire.lastId;
    expect(await wire.run('PING')).toBe('PONG');
    expect(await isAnswered(forOne)).toBe(false);
    const replica = await node({ replicaOf: primary.url });
    expect(await forOne).toBe(1);
    await wire.check([
      [`CANCEL ${id}`, 1],
      ['WAIT 2 5', 1],
    ]);
    expect(await forTwo).toMatchObject({ code: 'CANCELLED' });
    expect(await replica.wire.run('GET k')).toBe('v');
    expect(await replica.wire.run('REPLAWAIT 0123456789abcdef:0 5')).toBe(0);
    // The server ends it as it stops.
    void wire.run('WAIT 2 0');
  });

  test('min-replicas-to-write refuses writes until there are enough, and again once they have gone', async () => {
    const primary = await node({ minReplicasToWrite: 1 });
    await primary.wire.check([
      ['SET k v', /^NOREPLICAS .* 0 keep up/],
      ['GET k', null],
    ]);
    const replica = await node({ replicaOf: primary.url });
    await until(async () => (await primary.wire.run('SET k v')) === 'OK');
    await replica.close();
    await until(async () => (await primary.wire.run('SET k v')).code === 'NOREPLICAS');
  });

  test('a primary that is stopped leaves its replica with all that it acknowledged', async () => {
    const { primary, replica } = await pair();
    let acknowledged = 0;
    const writing = (async () => {
      for (
        let reply;
        typeof (reply = await Promise.race([primary.wire.run('INCR n'), primary.wire.closed])) === 'number';
      )
        acknowledged = reply;
    })();
    await until(() => acknowledged > 100);
    await Promise.all([primary.close(), writing]);
    expect(await replica.wire.run('GET n')).toBe(`${acknowledged}`);
  });
});
