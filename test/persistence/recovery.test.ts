import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { describe, expect, test } from 'vitest';
import { pathOf } from '../../src/persistence/directory.js';
import { startServer } from '../../src/server/index.js';
import { Dice } from '../interop/differential/dice.js';
import { attach } from '../support/audit.js';
import { DiskFaults } from '../support/disk-faults.js';
import { Resp } from '../support/resp.js';
import { until, type Wire } from '../support/wire.js';
import { contentsOf, crashImage, fill, persistent, runAll, temporaryDirectory } from './support.js';

const EVERY_EFFECT = `
  SET flushed 1; MULTI; SET early 1; FLUSHALL; SET late 1; EXEC
  SET s hello PX 900000; APPEND s !; SETRANGE s 10 end; SETRANGE fresh 3 x; INCR n; EXPIRE n 900
  SET far 1 PXAT 9223372036854775806; SET kept 1 EX 900; PERSIST kept; SET gone 1; DEL gone
  RPUSH l a b c a d a e; LPUSH l z y; LPOP l; RPOP l; LINSERT l BEFORE c q; LSET l 0 Z; LREM l -2 a; LMOVE l l LEFT RIGHT
  LMOVE l other RIGHT LEFT; RPUSH emptied x; LPOP emptied; EXPIRING EX 900 RPUSH timed 1 2 3 4; LTRIM timed 1 2
  HSET h a 1 b 2; HSET h c 3 a 4; HDEL h b; HINCRBY h a 5; HINCRBYFLOAT h f 0.1
  SADD set 1 2 3 4 5 6; SADD set 7; SADD set 7 8; SPOP set; SPOP set 2; SADD set m; SMOVE set moved m; SUNIONSTORE union set moved
  ZADD z 1 a 2 b 3 c 4 d -inf e; ZADD z GT 0 a 9 b 5 f; ZINCRBY z 0.5 c; ZPOPMIN z; ZREM z d; ZREMRANGEBYSCORE z 5 5
  COPY z copied; RENAME h renamed; EXPIRING PX 900000 RENAME union renamed2; SET victim 1; RENAME timed victim
  MULTI; DEL copied; RPUSH copied now-a-list; INCR n; RPUSH copied more; EXEC`;

const isSafe = (wire: Wire) => until(async () => (await wire.info('oldest_unsafe_write_ms')) === 0);

describe('a restart', () => {
  test('restores every kind of change, through each change of posture and of packing', async () => {
    const dir = temporaryDirectory();
    let expected = {};
    const postures = ['log', 'snapshot', 'both', 'log', 'log'] as const;
    for (const [round, persistence] of postures.entries()) {
      const most = round % 2 === 0 ? 128 : 0;
      const packing = {
        hashMaxListpackEntries: most,
        setMaxListpackEntries: most,
        zsetMaxListpackEntries: most,
      };
      const { wire, close } = await persistent({ dir, persistence, flush: 'everysec', ...packing });
      expect(await contentsOf(wire)).toEqual(expected);
      // The last rounds build on a snapshot, without a flush.
      await runAll(
        wire,
        round < 3 ? EVERY_EFFECT : 'RPUSH l more; DEL s; HSET renamed x y; RENAME z z2; COPY z2 z',
      );
      expected = await contentsOf(wire);
      await close();
    }
    expect(Object.keys(expected)).toEqual(expect.arrayContaining(['late', 'victim', 'z2']));
  });

  test('keeps the order between plain strings, which are loaded in runs, and every other effect', async () => {
    const dir = temporaryDirectory();
    const { wire } = await persistent({ dir, flush: 'always' });
    const dice = new Dice('runs of strings');
    const key = () => `k${dice.between(0, 150)}`;
    const others = [
      () => `DEL ${key()}`,
      () => `APPEND ${key()} x`,
      () => `RENAME ${key()} ${key()}`,
      () => `SET ${key()} timed EX 900`,
      () => `EXPIRE ${key()} 900`,
      () => `RPUSH ${key()} x`,
    ];
    const lines = dice.times(5000, 5000, () =>
      dice.percent(95)
        ? `SET ${key()} ${`${dice.between(0, 9)}`.repeat(dice.pick([1, 2, 40, 2000]))}`
        : dice.pick(others)(),
    );
    const last = [
      'MULTI',
      'SET early 1',
      'FLUSHALL',
      'EXEC',
      'SET a 1',
      'DEL a',
      'SET b 1',
      'APPEND b 2',
      'SET c 1',
      'SET c 2',
    ];
    for (const part of [lines, last]) {
      await Promise.all(part.map((line) => wire.run(line)));
      const after = await persistent({ dir: crashImage(dir) });
      expect(await contentsOf(after.wire)).toEqual(await contentsOf(wire));
    }
  });

  test('leaves out what a failed step had put back, and includes a served pop', async () => {
    const dir = temporaryDirectory();
    const { wire, connect } = await persistent({ dir, maxMemory: '8mb' });
    const large = 'x'.repeat(3 << 20);
    await runAll(wire, 'RPUSH l first');
    expect(await wire.call('RPUSH', 'l', 'undone', large, large, large)).toMatchObject({ code: 'OOM' });
    const moved = (await connect()).run('BLMOVE jobs taken LEFT LEFT 0');
    await until(async () => (await wire.info('blocked_clients')) === 1);
    await runAll(wire, 'RPUSH jobs a b');
    expect(await moved).toBe('a');
    const after = await persistent({ dir: crashImage(dir) });
    expect(await contentsOf(after.wire)).toEqual(await contentsOf(wire));
  });

  test('restores values and transactions that are larger than the buffers', async () => {
    const dir = temporaryDirectory();
    const { wire } = await persistent({ dir });
    const members = Array.from({ length: 3000 }, (_, i) => `${i}`.padEnd(1000, '.'));
    await wire.call('SET', 'string', 'abcdefg'.repeat(1 << 20));
    await wire.callWith(['SADD', 'set', ...members]);
    await runAll(wire, 'MULTI; COPY set copy; COPY string second; SREM copy x; SADD copy last; EXEC');
    const expected = JSON.stringify([await wire.run('GET second'), (await wire.run('SMEMBERS copy')).sort()]);
    for (const step of ['PING', 'SAVE']) {
      await runAll(wire, step);
      const { wire: after } = await persistent({ dir: crashImage(dir) });
      const found = JSON.stringify([
        await after.run('GET second'),
        (await after.run('SMEMBERS copy')).sort(),
      ]);
      expect(found === expected).toBe(true);
    }
  });

  test('expires nothing until the log has ended, and brings back nothing that expired', async () => {
    const dir = temporaryDirectory();
    const { wire } = await persistent({ dir });
    await runAll(
      wire,
      'MULTI; RPUSH extended a; PEXPIRE extended 50; RPUSH extended b; PERSIST extended; EXEC',
    );
    await runAll(wire, 'EXPIRING PX 1 RPUSH reborn old; SET brief 1 PX 60');
    await sleep(70);
    await runAll(wire, 'RPUSH reborn new');
    const after = await persistent({ dir: crashImage(dir) });
    expect(await contentsOf(after.wire)).toEqual({
      extended: { type: 'list', deadline: -1, value: ['a', 'b'] },
      reborn: { type: 'list', deadline: -1, value: ['new'] },
    });
  });

  test.each(['log', 'snapshot'] as const)(
    'under %s keeps the idle deadline that reads moved',
    async (persistence) => {
      const dir = temporaryDirectory();
      const server = await persistent({ dir, persistence });
      const { wire } = server;
      const idleMs = 1_600_000;
      await runAll(wire, `SET read 1 IDLE ${idleMs}; SET unread 1 IDLE ${idleMs}; SAVE`);
      attach(server.memory).clock.advanceTo(Date.now() + idleMs / 2);
      const logged = await wire.info('aof_current_size');
      await runAll(wire, 'GET read;'.repeat(500));
      await until(async () => (await wire.info('aof_current_size')) > logged);
      expect(await wire.info('aof_current_size')).toBeLessThan(logged + 100);
      const after = await persistent({ dir: crashImage(dir), persistence });
      for (const key of ['read', 'unread']) {
        const lateMs = (await after.wire.call('PEXPIRETIME', key)) - (await wire.call('PEXPIRETIME', key));
        expect(lateMs).toBeGreaterThanOrEqual(0);
        expect(lateMs).toBeLessThan(60_000);
      }
    },
  );

  test('serves nothing from a store that is not loaded', async () => {
    const faults = new DiskFaults();
    const [port, respPort] = [await getPort(), await getPort()];
    faults.arm('log-open', 'stall');
    const starting = persistent({ dir: temporaryDirectory(), port, respPort }, faults);
    await until(() => faults.hits > 0);
    const health = () => fetch(`http://127.0.0.1:${port}/healthz`);
    const resp = await Resp.connect(respPort);
    try {
      expect((await health()).status).toBe(503);
      expect(JSON.stringify(await resp.run('GET k'))).toContain('LOADING');
      expect(await resp.run('INFO')).toContain('loading:1');
    } finally {
      faults.clear();
    }
    await starting;
    expect((await health()).status).toBe(200);
    expect(await resp.run('INCR k')).toBe(1);
  });
});

describe('a start', () => {
  const start = (dir: string, options = {}) =>
    startServer({ port: 0, workers: 1, heavyWorkers: 1, dir, persistence: 'log', ...options });

  test('cuts off a torn tail, and stops at damage without changing anything', async () => {
    const dir = temporaryDirectory();
    const first = await persistent({ dir });
    await runAll(first.wire, 'SET a 1');
    await expect(start(dir)).rejects.toThrow(`${dir} is in use`);
    await first.close();
    const path = pathOf(dir, 'log', 1);
    appendFileSync(path, 'torn');
    const second = await persistent({ dir });
    expect(second.warnings).toEqual([expect.stringContaining(`cut a torn tail of 4 bytes off ${path}`)]);
    await second.wire.check([['INCR a', 2]]);
    await second.close();

    await expect(start(dir, { persistence: 'none' })).rejects.toThrow(
      `${dir} holds data, and persistence is none`,
    );
    const damaged = readFileSync(path);
    damaged[82] ^= 1;
    writeFileSync(path, damaged);
    await expect(start(dir)).rejects.toThrow(`${path} is damaged at offset 48`);
    await expect(start(dir)).rejects.toThrow('is damaged');
    expect(readFileSync(path)).toEqual(damaged);
  });

  test('names a directory that cannot be used', async () => {
    const file = join(temporaryDirectory(), 'file');
    writeFileSync(file, '');
    await expect(start(file)).rejects.toThrow(`cannot use ${file} as the data directory`);
    await expect(start('')).rejects.toThrow('needs a directory');
  });

  test('loads a snapshot that was copied alone', async () => {
    const dir = temporaryDirectory();
    await runAll((await persistent({ dir })).wire, 'SET a 1; SAVE');
    const backup = crashImage(dir);
    rmSync(pathOf(backup, 'log', 2));
    const { wire, warnings } = await persistent({ dir: backup });
    expect(warnings).toEqual([expect.stringContaining('no log follows')]);
    await wire.check([['INCR a', 2]]);
  });

  test('loads a store that was full, under the same ceiling', async () => {
    const dir = temporaryDirectory();
    const { wire, close } = await persistent({ dir, maxMemory: '8mb', flush: 'os' });
    for (let round = 0, full = 0; full < 20; round++) {
      const value = 'x'.repeat(20 + ((round * 97) % 1500));
      const write = (i: number) =>
        i % 3 === 0
          ? wire.call('RPUSH', `l${i}`, value)
          : wire.call('SET', `k${(round % 40) * 300 + i}`, value);
      const replies = await Promise.all(Array.from({ length: 300 }, (_, i) => write(i)));
      if (replies.some((reply) => reply.code === 'OOM')) full++;
    }
    const keys = await wire.run('DBSIZE');
    await close();
    await (await persistent({ dir, maxMemory: '8mb' })).wire.check([['DBSIZE', keys]]);
  });

  test.each([2, 30])('loads a store that was full of lists of %i with no room to grow', async (length) => {
    const dir = temporaryDirectory();
    const { wire, close } = await persistent({ dir, maxMemory: '8mb', flush: 'os' });
    await wire.call('RPUSH', 'source', ...Array(length).fill('x'.repeat(length === 2 ? 1500 : 300)));
    const copies = await Promise.all(Array.from({ length: 3000 }, (_, i) => wire.call('COPY', 'source', i)));
    expect(copies.at(-1)).toMatchObject({ code: 'OOM' });
    const keys = await wire.run('DBSIZE');
    await close();
    await (await persistent({ dir, maxMemory: '8mb' })).wire.check([['DBSIZE', keys]]);
  });

  test('loads a store that had overdrawn for deadlines', async () => {
    const dir = temporaryDirectory();
    const { wire, close } = await persistent({ dir, maxMemory: '8mb', flush: 'os' });
    const names = Array.from({ length: 9000 }, (_, i) => `${i}`.padStart(8));
    // Each entry fills its block, so a deadline moves it to a larger one, and leaves a gap that only compaction closes.
    const replies = await Promise.all(names.map((key) => wire.call('SET', key, 'x'.repeat(936))));
    expect(replies.at(-1)).toMatchObject({ code: 'OOM' });
    let bare = names.filter((_, i) => i % 3 === 0);
    await until(async () => {
      const replies = await Promise.all(bare.map((key) => wire.call('EXPIRE', key, 1000)));
      bare = bare.filter((_, i) => replies[i].code === 'OOM');
      return bare.length === 0;
    });
    const keys = await wire.run('DBSIZE');
    await close();
    await (await persistent({ dir, maxMemory: '8mb' })).wire.check([['DBSIZE', keys]]);
  });

  test('with data over the ceiling refuses, or evicts and does not bring it back later', async () => {
    const dir = temporaryDirectory();
    const first = await persistent({ dir, flush: 'os' });
    const element = 'x'.repeat(1000);
    for (const round of [1, 2]) {
      await Promise.all(
        Array.from({ length: 10_000 }, (_, i) => first.wire.call('RPUSH', `l${i}`, `${round}${element}`)),
      );
    }
    await first.close();
    await expect(start(dir, { maxMemory: '8mb' })).rejects.toThrow('does not fit under max-memory 8mb');

    const small = await persistent({ dir, maxMemory: '8mb', whenFull: 'evict-any' });
    expect(small.warnings).toEqual([expect.stringContaining('were evicted while loading')]);
    const keys: string[] = await small.wire.run('KEYS *');
    expect(keys.length).toBeGreaterThan(500);
    // A list that was evicted between its two pushes must not be left with the second.
    expect(new Set(await Promise.all(keys.map((key) => small.wire.call('LLEN', key))))).toEqual(new Set([2]));
    await small.close();
    expect(await (await persistent({ dir })).wire.run('DBSIZE')).toBeLessThanOrEqual(keys.length);
  });
});

test('the log is compacted as it grows, and the interval takes snapshots only of changes', async () => {
  const dir = temporaryDirectory();
  const { wire, close } = await persistent({ dir, compactLogAt: '16kb', flush: 'everysec' });
  for (let round = 1; round <= 3; round++) {
    await fill(wire, 200, `${round}`.repeat(100));
    await fill(wire, 200, `${round}`.repeat(100));
    await until(
      async () => (await wire.info('rdb_saves')) >= round && (await wire.info('aof_current_size')) < 30_000,
    );
  }
  await isSafe(wire);
  await close();
  expect(
    readdirSync(dir)
      .map((name) => name.replace(/^\d+/, ''))
      .sort(),
  ).toEqual(['.snapshot', '.wal', 'lock']);

  const timed = await persistent({ dir, persistence: 'snapshot', snapshotInterval: '100ms' });
  await sleep(300);
  expect(await timed.wire.info('rdb_saves')).toBe(0);
  await timed.wire.check([
    ['GET k199', '3'.repeat(100)],
    ['SET new 1', 'OK'],
  ]);
  await until(async () => (await timed.wire.info('rdb_saves')) > 0);
  await isSafe(timed.wire);
  expect([await timed.wire.info('rdb_saves'), await timed.wire.info('loss_window_ms')]).toEqual([1, 100]);
});
