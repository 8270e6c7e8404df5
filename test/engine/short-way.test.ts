// GET, SET and the counters on a short string take no entry lock, and must be no different for it.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { resolveSettings } from '../../src/config/settings.js';
import { Store } from '../../src/engine/store.js';
import { Dice } from '../interop/differential/dice.js';
import { persistent, temporaryDirectory } from '../persistence/support.js';
import { inStep, pair } from '../replication/support.js';
import { audit } from '../support/audit.js';
import { hold, track } from '../support/locks.js';
import { shareServer } from '../support/server.js';
import { runThreads } from '../support/threads.js';
import type { Wire } from '../support/wire.js';

const shared = shareServer();
const TIMES = 60_000;
const FIRST_COUNT = 1_000_000;

const WORKER = new URL('./short-way.worker.js', import.meta.url);

const emptyStore = () =>
  Store.allocate({ settings: resolveSettings({ workers: 3 }), version: '', bootId: '', startedMs: 0 });

/** Three threads work on one key. Returns the sum of what they report. */
async function race(task: string, value: string, withoutLatch: boolean) {
  const memory = emptyStore();
  const words = ['SET', 'k', value];
  await runThreads(new URL('./increment-thread.js', import.meta.url), 'repeat', 1, {
    memory,
    words,
    times: 1,
  });
  const counts = await runThreads<number>(WORKER, task, 3, {
    memory,
    length: value.length,
    times: TIMES,
    withoutLatch,
  });
  return counts.reduce((sum, it) => sum + it);
}

const tornReads = (withoutLatch: boolean) => race('countTorn', '0'.repeat(200), withoutLatch);

test('each increment on three threads gets a number of its own, and some do not when the latch is removed', async () => {
  const eachOnce = (3 * TIMES * (3 * TIMES + 1)) / 2;
  expect(await race('sumCounts', `${FIRST_COUNT}`, false)).toBe(eachOnce);
  let sum = eachOnce;
  for (let attempt = 0; attempt < 10 && sum === eachOnce; attempt++)
    sum = await race('sumCounts', `${FIRST_COUNT}`, true);
  expect(sum).not.toBe(eachOnce);
});

test('a key that three threads create at once is created once, and not when the latch is removed', async () => {
  const surplus = async (withoutLatch: boolean) => {
    const [memory, latest] = [emptyStore(), new Int32Array(new SharedArrayBuffer(4))];
    const created = await runThreads(WORKER, 'countCreated', 3, {
      memory,
      latest,
      times: 10_000,
      withoutLatch,
    });
    if (!withoutLatch) audit(memory);
    return created.reduce((sum, it) => sum + it) - latest[0];
  };
  expect(await surplus(false)).toBe(0);
  let found = 0;
  for (let attempt = 0; attempt < 10 && found === 0; attempt++) found = await surplus(true);
  expect(found).not.toBe(0);
});

test('a new key is counted, listed and announced as the handler would do it', async () => {
  const [writer, watcher] = [await shared.connect(), await shared.connect()];
  const lengths = [0, 1, 40, 1005, 1006, 1007];
  const observe = async (name: string, option: string) => {
    await writer.run('FLUSHALL');
    await writer.run(`CLIENT SETNAME ${name}`);
    await watcher.run('KSUBSCRIBE k');
    const events = [];
    for (const [i, length] of lengths.entries()) {
      await writer.call('SET', `k${i}`, 'v'.repeat(length), ...option.split(' ').filter(Boolean));
      events.push(await watcher.next());
    }
    await watcher.run('KUNSUBSCRIBE');
    const [{ keys, bytes }] = await writer.run('NAMESPACE STATS');
    const writers = await writer.run('NAMESPACE WRITERS');
    const blamed = writers.find((it: any) => it.client === name)['never-timed'];
    const [, listed] = await writer.run('SCAN 0 COUNT 10000 TYPE string');
    return { events, keys, bytes, blamed, listed: listed.sort(), size: await writer.run('DBSIZE') };
  };
  const short = await observe('short', '');
  expect(short).toMatchObject({ keys: 6, blamed: 6, size: 6 });
  expect(short).toEqual(await observe('long', 'NX'));
});

test('a lifetime is given, booked and refused as the handler would do it', async () => {
  const wire = await shared.connect();
  const times = ['500000', '0', '-1', '1.5', '', `${2 ** 53}`, `${2 ** 53 - 1}`, '9007199254741'];
  const observe = async (forms: ((key: string, value: string, time: string) => string[])[]) => {
    await wire.run('FLUSHALL');
    const dice = new Dice('lifetimes');
    const seen = [];
    for (let step = 0; step < 1500; step++) {
      const [key, value] = [`k${dice.between(0, 5)}`, 'v'.repeat(dice.pick([1, 3, 40, 998, 999]))];
      const other = dice.pick(['DEL _', 'PERSIST _', 'SET _ v IDLE 9000000', 'SET _ v', 'SET _ v XX']);
      if (dice.percent(30)) await wire.run(other.replace('_', key));
      const [words, startMs] = [dice.pick(forms)(key, value, dice.pick(times)), Date.now()];
      const reply = await wire.call(...words);
      const leftMs = Number(await wire.run(`PEXPIRETIME ${key}`)) - startMs;
      const [stats] = await wire.run('NAMESPACE STATS');
      const info = /keys=\d+,expires=\d+/.exec(await wire.run('INFO keyspace'))?.[0];
      const left = reply === 'OK' ? Math.round(leftMs / 100_000) : leftMs > 0;
      seen.push([reply.code ?? reply, left, await wire.run(`STRLEN ${key}`), stats.keys, stats.bytes, info]);
    }
    return seen;
  };
  const short = await observe([
    (key, value, time) => ['SET', key, value, 'eX', time],
    (key, value, time) => ['SETEX', key, time, value],
    (key, value, time) => ['SET', key, value, 'Px', time],
    (key, value, time) => ['PSETEX', key, time, value],
  ]);
  // An option that is given twice leaves the short way.
  const long = ['EX', 'EX', 'PX', 'PX'].map((unit) => (key: string, value: string, time: string) => [
    ...['SET', key, value, unit, time, unit, time],
  ]);
  expect(short.map(([reply, left]) => `${reply} ${left}`)).toEqual(
    expect.arrayContaining(['OK 5', 'OK 5000', 'ERR true']),
  );
  expect(short).toEqual(await observe(long));
});

test('the sweep frees a key at its first deadline or at a nearer one, and spares one that was put off', async () => {
  const wire = await shared.connect();
  const lines = ['SET k1 v PX 50', 'SETEX k2 1000 v', 'PSETEX k2 50 w', 'SET k3 v PX 50', 'SET k3 w EX 1000'];
  await Promise.all(lines.map((line) => wire.run(line)));
  await expect.poll(() => wire.run('DBSIZE')).toBe(1);
  expect(await wire.run('TTL k3')).toBeGreaterThan(900);
});

test('a lifetime reaches a replica and a restart, for a new key and for one that had another', async () => {
  const dir = temporaryDirectory();
  const { primary, replica } = await pair({ persistence: 'log', flush: 'os', dir });
  const lines = ['SET a 1 EX 100', 'SET b 1 EX 100', 'SET b 2 EX 900', 'SET c 1', 'SETEX d 9 1', 'SET d 2'];
  await Promise.all(lines.map((line) => primary.wire.run(line)));
  const read = (wire: Wire) =>
    Promise.all([...'abcd'].flatMap((key) => [wire.run(`GET ${key}`), wire.run(`PEXPIRETIME ${key}`)]));
  const expected = await read(primary.wire);
  expect(Number(expected[3]) - Number(expected[1])).toBeGreaterThanOrEqual(800_000);
  await inStep(primary, replica);
  expect(await read(replica.wire)).toEqual(expected);
  await primary.close();
  expect(await read((await persistent({ dir })).wire)).toEqual(expected);
});

test('no read is torn by a write on another thread', async () => {
  expect(await tornReads(false)).toBe(0);
});

test('and some are when the latch is removed', async () => {
  let torn = 0;
  for (let attempt = 0; attempt < 10 && torn === 0; attempt++) torn = await tornReads(true);
  expect(torn).not.toBe(0);
});

test('an overwrite trips WATCH and version tokens, and reaches live queries and key events', async () => {
  const [writer, watcher] = [await shared.connect(), await shared.connect()];
  await writer.run('SET k aaaa');
  const [, token] = await writer.run('GETV k');
  await Promise.all(['WATCH k', 'LIVE q GET k'].map((line) => watcher.run(line)));
  expect(await watcher.next()).toEqual([[0, 'live', 'q', 'aaaa']]);
  await shared.admin.run('KSUBSCRIBE k');
  await writer.run('SET k bbbb');
  expect(await watcher.next()).toEqual([[0, 'live', 'q', 'bbbb']]);
  expect((await shared.admin.next())[0]).toContain('k');
  await shared.admin.run('KUNSUBSCRIBE');
  await watcher.check([
    ['MULTI', 'OK'],
    ['EXEC', null],
    [`SET k cccc IFVERSION ${token}`, null],
  ]);
});

test('a run of them waits at a key that is held, and keeps its order', async () => {
  const wire = await shared.connect();
  await wire.run('MSET a 1 b 1');
  const release = await hold(shared.server, 'b');
  const replies = ['SET a 2', 'SET b 2', 'SET a 3', 'GET b'].map((line) => wire.run(line));
  const held = track(replies[1]);
  await replies[0];
  expect([await shared.admin.run('GET a'), held.settled]).toEqual(['2', false]);
  release();
  expect(await Promise.all(replies)).toEqual(['OK', 'OK', 'OK', '2']);
});

test('long runs agree with a map, as values change size, type and lifetime', async () => {
  const dice = new Dice('short ways');
  const wire = await shared.connect();
  const model = new Map<string, { value: string | undefined; isTimed: boolean }>();
  const steps = dice.times(20_000, 20_000, (): [line: string, expected: unknown] => {
    const key = `k${dice.between(0, 9)}`;
    const entry = model.get(key);
    if (dice.percent(45)) {
      const wrongType = { code: 'WRONGTYPE', message: expect.any(String) };
      return [`GET ${key}`, entry ? (entry.value ?? wrongType) : null];
    }
    if (dice.percent(8)) return [`PERSIST ${key}`, +(entry?.isTimed === true && !(entry.isTimed = false))];
    if (dice.percent(5)) return [`DEL ${key}`, +model.delete(key)];
    if (!entry && dice.percent(30))
      return [`RPUSH ${key} x`, +!!model.set(key, { value: undefined, isTimed: false })];
    const value = `${dice.between(0, 9)}`.repeat(
      dice.pick([1, 20, 30, 990, 990, 8180]) + dice.between(0, 20),
    );
    const isTimed = dice.percent(10);
    model.set(key, { value, isTimed });
    return [`SET ${key} ${value}${isTimed ? ' EX 1000' : ''}`, 'OK'];
  });
  expect(await Promise.all(steps.map(([line]) => wire.run(line)))).toEqual(
    steps.map(([, expected]) => expected),
  );
});

test('counters agree with a map across every length, sign and the edge of exact floats, and keep their deadline', async () => {
  const dice = new Dice('counters');
  const wire = await shared.connect();
  const edge = 2n ** 53n;
  const numbers = [0n, 1n, 9n, 99n, 2n ** 31n, 10n ** 15n, edge - 2n, edge, 2n ** 62n];
  const number = () => dice.pick(numbers) * dice.pick([1n, -1n]);
  const deadlineMs = Date.now() + 1_000_000;
  let [count, isTimed] = [0n, false];
  const steps = dice.times(3000, 3000, (): [line: string, expected: unknown][] => {
    if (dice.percent(20)) {
      [count, isTimed] = [number(), dice.percent(50)];
      return [[`SET n ${count}${isTimed ? ` PXAT ${deadlineMs}` : ''}`, 'OK']];
    }
    const [name, sign] = dice.pick([
      ['INCR', 1n],
      ['DECR', -1n],
    ] as const);
    const amount = dice.percent(50) ? number() : undefined;
    const line = amount === undefined ? `${name} n` : `${name}BY n ${amount}`;
    const after = count + sign * (amount ?? 1n);
    if (BigInt.asIntN(64, after) !== after) return [];
    count = after;
    return [
      [line, `${count}`],
      ['GET n', `${count}`],
      ['PEXPIRETIME n', `${isTimed ? deadlineMs : -1}`],
    ];
  });
  const replies = await Promise.all(steps.flat().map(([line]) => wire.run(line)));
  expect(replies.map(String)).toEqual(steps.flat().map(([, expected]) => expected));
});

test('a counter that is past its deadline starts again, and one that is no integer is left alone', async () => {
  const wire = await shared.connect();
  const error = { code: 'ERR', message: 'value is not an integer or out of range' };
  await wire.run('SET late 7 PX 1');
  await sleep(5);
  await wire.check([
    ['INCR late', 1],
    ['PTTL late', -1],
    ['INCRBY late 1.5', error],
    ['SET late 07', 'OK'],
    ['INCR late', error],
    ['GET late', '07'],
  ]);
});

test("a counter's record has its deadline, and not that of the counter before it", async () => {
  const { primary, replica } = await pair();
  const deadlineMs = Date.now() + 1_000_000;
  const lines = [`SET timed 9 PXAT ${deadlineMs}`, 'SET permanent 9', 'INCR timed', 'DECR permanent'];
  await Promise.all(lines.map((line) => primary.wire.run(line)));
  await inStep(primary, replica);
  await replica.wire.check([
    ['MGET timed permanent', ['10', '8']],
    ['PEXPIRETIME timed', deadlineMs],
    ['PEXPIRETIME permanent', -1],
  ]);
});
