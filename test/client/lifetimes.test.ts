import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { TEXT } from '../../src/client/codecs.js';
import { nameOf } from '../../src/client/command.js';
import { DEFINITIONS } from '../../src/client/commands/index.js';
import { rawCommand } from '../../src/client/commands/raw.js';
import { AbortError, type Client, connect, TimeoutError } from '../../src/client/index.js';
import { COMMANDS } from '../../src/commands/table.js';
import { callOn, CREATORS, methodOf } from './creators.js';
import { failure, FOREVER, start, startProxied, until } from './support.js';

const minutes = (count: number) => ({ ttlMs: count * 60_000 });

async function minutesLeft(client: Client, key = 'k') {
  const leftMs = await client.pTtl(key);
  return leftMs < 0 ? (leftMs === -1 ? 'permanent' : 'absent') : Math.round(leftMs / 60_000);
}

const reset = (client: Client) =>
  Promise.all([
    client.del('k', 'list', 'set', 'sorted'),
    client.rPush('list', ['a', 'b'], FOREVER),
    client.sAdd('set', ['a', 'b'], FOREVER),
    client.zAdd('sorted', { member: 'a', score: 1 }, FOREVER),
  ]);

describe('no method can create a key without a lifetime', () => {
  /** Any other write in the server's table, such as one added later, is taken to create keys. */
  const NEVER_CREATE =
    `GETEX GETDEL DEL UNLINK FLUSHALL FLUSHDB EXPIRE PEXPIRE EXPIREAT PEXPIREAT EXPIREIDLE PERSIST
    LPUSHX RPUSHX LPOP RPOP LSET LTRIM LREM LINSERT LMPOP HDEL SREM SPOP ZREM ZPOPMIN ZPOPMAX ZMPOP ZREMRANGEBYRANK
    ZREMRANGEBYSCORE ZREMRANGEBYLEX BLPOP BRPOP BLMPOP BZPOPMIN BZPOPMAX BZMPOP
    QTAKE QACK QNACK QEXTEND QREPLAY QDROP PUBLISH SPUBLISH`.split(/\s+/);
  const HAVE_ONE_ANYWAY = ['SETEX', 'PSETEX', 'COPY', 'RENAME', 'RENAMENX'];
  const creating = COMMANDS.filter(({ writes }) => writes)
    .map(({ name }) => name)
    .filter((name) => !NEVER_CREATE.includes(name) && !HAVE_ONE_ANYWAY.includes(name));

  function* argumentLists(length: number): Generator<unknown[]> {
    if (length === 0) return yield [];
    for (const head of argumentLists(length - 1)) {
      for (const last of ['left', 'min', 'before', [], {}, FOREVER, 1]) yield [...head, last];
    }
  }

  /** What a method sends for the first and shortest arguments that it accepts, on a view with a default. */
  function probe(method: string, define: (typeof DEFINITIONS)[number][1]) {
    for (let length = 0; length <= 5; length++) {
      for (const args of argumentLists(length)) {
        try {
          return nameOf(define.apply({ codec: TEXT, lifetime: FOREVER }, args).args);
        } catch (error) {
          if (!(error instanceof TypeError)) throw error;
        }
      }
    }
    throw new Error(`Found no arguments that ${method} accepts`);
  }

  test("the table of calls has every method that sends one of the server's creating commands", () => {
    const found = DEFINITIONS.filter(([method, define]) => creating.includes(probe(method, define)));
    expect(found.map(([method]) => method).sort()).toEqual([...new Set(CREATORS.map(methodOf))].sort());
  });

  test('each refuses before sending, in every view, in a transaction and in a watch', async () => {
    const { client, proxy } = await startProxied({ lifetime: undefined });
    const views = [client, client.bytes(), client.cbor(), client.with({ timeoutMs: 60_000 })];
    for (const creator of [...CREATORS, "update('k', () => 1"]) {
      for (const rest of [[], [{ ttlMs: undefined }], [{ keepTtl: true }]]) {
        const calls = views.map((view) => callOn(view, creator, ...rest));
        if (CREATORS.includes(creator)) {
          const build = (tx: any) => [tx.del('k'), callOn(tx.bytes(), creator, ...rest)];
          calls.push(
            client.transaction(build),
            client.watch('k', (commit) => commit(build)),
          );
        }
        for (const error of await Promise.all(calls.map(failure))) {
          expect(error, creator).toBeInstanceOf(TypeError);
          expect(error.message, creator).toMatch(
            /^\w+ can create a key, so its last argument needs a lifetime/,
          );
        }
      }
    }
    const sent = proxy.frames.flatMap(({ requests }) => requests.map((request) => request[1]));
    expect(new Set(sent)).toEqual(new Set(['WATCH', 'UNWATCH']));
  });

  test('each gives the key its lifetime, with the same result, and leaves the sources alone', async () => {
    const { client } = await start();
    const view = client.with({ lifetime: minutes(20) });
    for (const creator of CREATORS) {
      const step = (tx: any) => [callOn(tx, creator)];
      const ways: [() => Promise<unknown>, number][] = [
        [() => callOn(client, creator, minutes(10)), 10],
        [() => callOn(client, creator, { expiresAtMs: Date.now() + 900_000 }), 15],
        [() => callOn(view, creator, { idleMs: 1_800_000 }), 30],
        [() => callOn(view.bytes().text().with({ timeoutMs: 60_000 }), creator), 20],
        [async () => (await view.transaction(step))[0], 20],
        [async () => (await view.watch('k', (commit) => commit(step)))[0], 20],
      ];
      await reset(client);
      const plain = await callOn(view, creator, FOREVER);
      expect(await minutesLeft(client), creator).toBe('permanent');
      for (const [write, expected] of ways) {
        await reset(client);
        // Each job has an id of its own.
        expect(await write(), creator).toEqual(
          creator.startsWith('qPush') ? expect.stringMatching(/^\d+$/) : plain,
        );
        const left = await Promise.all(['k', 'list', 'set', 'sorted'].map((key) => minutesLeft(client, key)));
        expect(left, creator).toEqual([expected, 'permanent', 'permanent', 'permanent']);
      }
    }
  });
});

describe('a key that exists', () => {
  test.each([
    ["incr('k'", 20],
    ["rPush('k', 'v'", 20],
    ["zIncrBy('k', 1, 'v'", 20],
    ["set('k', 'v'", 'permanent'],
    ["getSet('k', 'v'", 'permanent'],
    ["update('k', () => 1", 'permanent'],
  ])('%s) renews or keeps its lifetime', async (creator, afterPermanent) => {
    const { client } = await start();
    const after = async (lifetime: object) => (await callOn(client, creator, lifetime), minutesLeft(client));
    expect(await after({ ...minutes(10), keepTtl: true })).toBe(10);
    expect(await after({ ...minutes(30), keepTtl: true })).toBe(10);
    expect(await after({ idleMs: 60_000, keepTtl: true })).toBe(10);
    expect(await after({ idleMs: 900_000 })).toBe(15);
    expect(await after(minutes(20))).toBe(20);
    expect(await after({ ...FOREVER, keepTtl: true })).toBe(20);
    expect(await after(FOREVER)).toBe(afterPermanent);
    await client.persist('k');
    expect(await after({ ...minutes(5), keepTtl: true })).toBe(5);
  });

  test.each(["mSet({ k: 'v' }", "sUnionStore('k', 'set'"])('%s) replaces its lifetime', async (creator) => {
    const { client } = await start();
    await reset(client);
    const after = async (lifetime: object) => (await callOn(client, creator, lifetime), minutesLeft(client));
    expect([await after(minutes(10)), await after(minutes(20)), await after(FOREVER)]).toEqual([
      10,
      20,
      'permanent',
    ]);
  });

  test('keepTtl stands alone behind a condition, and then changes no lifetime', async () => {
    const client = (await start()).client.with({ lifetime: minutes(20) });
    const member = { member: 'a', score: 2 };
    const onlyKeep = { keepTtl: true, when: 'present' } as const;
    expect([await client.set('k', 1, onlyKeep), await client.zAdd('k', member, onlyKeep)]).toEqual([
      false,
      0,
    ]);
    await reset(client);
    await client.set('k', 1, minutes(10));
    expect(await client.set('k', 2, { keepTtl: true, ifEquals: 1 })).toBe(true);
    expect(await client.zAdd('sorted', member, { ...onlyKeep, countChanged: true })).toBe(1);
    expect([await minutesLeft(client), await minutesLeft(client, 'sorted')]).toEqual([10, 'permanent']);
  });

  test('a replacement that its condition stops gives no lifetime, but an add that changes nothing does', async () => {
    const { client } = await start();
    await client.set('k', 1);
    await client.hSet('h', 'f', 1);
    expect(await client.set('k', 2, { ...minutes(10), keepTtl: true, ifEquals: 5 })).toBe(false);
    expect(await client.mSetNx({ k: 2 }, minutes(10))).toBe(false);
    expect(await client.copy('h', 'k', minutes(10))).toBe(false);
    expect([await minutesLeft(client), await minutesLeft(client, 'h')]).toEqual(['permanent', 'permanent']);
    expect(await client.hSetNx('h', 'f', 2, minutes(10))).toBe(false);
    expect(await minutesLeft(client, 'h')).toBe(10);
  });
});

test.each(['copy', 'rename', 'renameNx'])(
  "%s carries the source's lifetime unless it is given one",
  async (method) => {
    const client = (await start()).client.with({ lifetime: minutes(30) });
    const after = async (source: any, given?: object) => {
      await Promise.all([client.del('k'), client.set('source', 1, source)]);
      await (client as any)[method]('source', 'k', given);
      return minutesLeft(client);
    };
    expect(await after(minutes(10))).toBe(10);
    expect(await after(FOREVER)).toBe('permanent');
    expect(await after(minutes(10), minutes(20))).toBe(20);
    expect(await after(minutes(10), { ...minutes(20), keepTtl: true })).toBe(10);
    expect(await after(FOREVER, { ...minutes(20), keepTtl: true })).toBe(20);
  },
);

test("a view's default is checked, copied, and joined by a write's other options", async () => {
  const { client, server } = await start();
  for (const lifetime of [{}, { keepTtl: true }, { ttlMs: -1 }, { ttl: 5 }, 5000, null] as any[]) {
    expect(() => client.with({ lifetime })).toThrow(TypeError);
    await expect(connect(server.url, { lifetime })).rejects.toThrow(TypeError);
  }
  const lifetime = { ...minutes(10), keepTtl: true };
  const windows = client.with({ lifetime });
  lifetime.ttlMs = 1;
  await windows.incr('k', minutes(20));
  await windows.incr('k');
  expect(await windows.update('k', (old) => Number(old) + 1, { maxAttempts: 1 })).toBe(3);
  expect(await minutesLeft(client)).toBe(20);
  await windows.incr('k', { keepTtl: false });
  expect(await minutesLeft(client)).toBe(10);
  await client.incr('other');
  expect(await minutesLeft(client, 'other')).toBe('permanent');
});

describe('a blocking move with a lifetime', () => {
  const parked = (client: Client, count: number) =>
    until(async () => (await client.info()).includes(`blocked_clients:${count}\r`));
  const MOVES: Record<string, (client: Client) => Promise<unknown>> = {
    blMove: (client) => client.blMove('jobs', 'k', 'left', 'right', minutes(10)),
    brPopLPush: (client) => client.brPopLPush('jobs', 'k', { ...minutes(10), keepTtl: true }),
    call: (client) =>
      client.call('expiring', 'nx', 'ex', 600, Buffer.from('blmove'), 'jobs', 'k', 'LEFT', 'LEFT', 0),
  };

  test.each(Object.keys(MOVES))('%s waits, and takes nothing once aborted or timed out', async (name) => {
    const { client } = await start();
    const controller = new AbortController();
    const aborted = failure(MOVES[name](client.with({ signal: controller.signal })));
    await parked(client, 1);
    controller.abort();
    expect(await aborted).toBeInstanceOf(AbortError);
    expect(await failure(MOVES[name](client.with({ timeoutMs: 20 })))).toBeInstanceOf(TimeoutError);
    const served = MOVES[name](client);
    await parked(client, 1);
    // So that a lifetime counted from the call would show.
    await setTimeout(20);
    const { seconds, microseconds } = await client.time();
    await client.rPush('jobs', ['a', 'a']);
    expect(Buffer.from((await served) as string).toString()).toBe('a');
    const startedMs = (await client.pExpireTime('k')) - minutes(10).ttlMs;
    expect(startedMs).toBeGreaterThanOrEqual(seconds * 1000 + Math.floor(microseconds / 1000));
    expect([await client.lLen('jobs'), await client.lLen('k'), await minutesLeft(client)]).toEqual([
      1, 1, 10,
    ]);
  });

  test('gives null at the end of its wait, and an element that was on its way despite an abort', async () => {
    const { client, direct, proxy } = await startProxied();
    expect(await client.brPopLPush('jobs', 'k', { ...minutes(10), waitMs: 5 })).toBe(null);
    const controller = new AbortController();
    const moved = MOVES.blMove(client.with({ signal: controller.signal }));
    await parked(direct, 1);
    proxy.holdReplies();
    await direct.rPush('jobs', 'a');
    await until(proxy.heldFrames);
    controller.abort();
    proxy.releaseReplies();
    expect([await moved, await minutesLeft(client)]).toEqual(['a', 10]);
  });

  test('call sees through EXPIRING to whether the command parks', () => {
    for (const { name, blocks } of COMMANDS.filter(({ name }) => name !== 'EXPIRING')) {
      const { parkMs } = rawCommand('Expiring', ['NX', 'pxat', 5, 'IDLE', 5, name, 'BLPOP'], String);
      expect(parkMs > 0, name).toBe(Boolean(blocks) || ['WAIT', 'REPLAWAIT'].includes(name));
    }
    for (const args of [[], ['PX'], ['PX', 'BLMOVE']])
      expect(rawCommand('EXPIRING', args, String).parkMs).toBe(0);
  });
});
