// GET and SET of a short string take no entry lock, and must be no different for it.

import { expect, test } from 'vitest';
import { resolveSettings } from '../../src/config/settings.js';
import { Store } from '../../src/engine/store.js';
import { Dice } from '../interop/differential/dice.js';
import { hold, track } from '../support/locks.js';
import { shareServer } from '../support/server.js';
import { runThreads } from '../support/threads.js';

const shared = shareServer();

async function tornReads(withoutLatch: boolean) {
  const memory = Store.allocate({
    settings: resolveSettings({ workers: 3 }),
    version: '',
    bootId: '',
    startedMs: 0,
  });
  const length = 200;
  const words = ['SET', 'k', '0'.repeat(length)];
  await runThreads(new URL('./increment-thread.js', import.meta.url), 'repeat', 1, {
    memory,
    words,
    times: 1,
  });
  const script = new URL('./short-way.worker.js', import.meta.url);
  const torn = await runThreads<number>(script, 'countTorn', 3, {
    memory,
    length,
    times: 60_000,
    withoutLatch,
  });
  return torn.reduce((sum, it) => sum + it);
}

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
    const value = `${dice.between(0, 9)}`.repeat(dice.pick([1, 20, 30, 990]) + dice.between(0, 20));
    const isTimed = dice.percent(10);
    model.set(key, { value, isTimed });
    return [`SET ${key} ${value}${isTimed ? ' EX 1000' : ''}`, 'OK'];
  });
  expect(await Promise.all(steps.map(([line]) => wire.run(line)))).toEqual(
    steps.map(([, expected]) => expected),
  );
});
