import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rawCommand } from '../../src/client/commands/raw.js';
import { DecodeError, LimitError, ReplyError } from '../../src/client/index.js';
import { COMMANDS } from '../../src/commands/table.js';
import { MAX_VALUE_BYTES } from '../../src/protocol/limits.js';
import { failure, FOREVER, start, startProxied } from './support.js';

const WITHOUT_METHOD = {
  'another name for a command that has one': ['SUBSTR', 'HMSET'],
  'sent by transaction and watch': ['MULTI', 'EXEC', 'UNWATCH'],
  'sent by a signal or a subscription': ['CANCEL', 'UNSUBSCRIBE', 'PUNSUBSCRIBE', 'SUNSUBSCRIBE'],
  'sent by subscribe, presence and join': ['RESUME', 'MSUBSCRIBE', 'MUNSUBSCRIBE', 'LEAVE'],
  'sent by closing a live query or key subscription': ['UNLIVE', 'KUNSUBSCRIBE'],
  'for operators, through call': [
    'CLIENT',
    'CLUSTER',
    'COMMAND',
    'CONFIG',
    'KEYSAMPLE',
    'LARGEKEYS',
    'NAMESPACE',
  ],
  'for looking into waits, through call': ['SLOWLOG', 'TIMINGS'],
  'for persistence, through call': ['SAVE', 'BGSAVE', 'BGREWRITEAOF', 'LASTSAVE'],
  'sent by lock, once and getOrLoad': ['CLAIM', 'CLAIMRENEW', 'CLAIMFINISH', 'CLAIMRELEASE', 'GETORCLAIM'],
  'for looking into a lock, through call': ['CLAIMINFO'],
  'sent by connectCluster': ['ROLE', 'READONLY', 'READWRITE', 'REPLPOSITION', 'REPLAWAIT'],
  'for operators and other nodes': ['REPLICAOF', 'REPLSYNC', 'REPLACK'],
  'sent by the lab': ['LOCKTRACE'],
  'sent by the console': ['KEYPEEK'],
  'the prefix that carries a lifetime': ['EXPIRING'],
  'of no use to this client': ['DISCARD', 'HELLO', 'AUTH', 'SELECT', 'RESET', 'QUIT'],
};
const BY_SUBCOMMAND = {
  ENTRYLOCKS: 'ENTRYLOCKSHELD',
  OBJECT: 'OBJECTENCODING',
  MEMORY: 'MEMORYUSAGE',
  PUBSUB: 'PUBSUBCHANNELS',
} as any;

test('every command has a method or a reason to have none, and blocking commands are known as such', async () => {
  const { client } = await start();
  const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(client)).map((name) => name.toUpperCase());
  const missing = COMMANDS.map(({ name }) => name).filter(
    (name) => !methods.includes(BY_SUBCOMMAND[name] ?? name),
  );
  expect(missing.sort()).toEqual(Object.values(WITHOUT_METHOD).flat().sort());
  for (const { name, blocks } of COMMANDS) {
    expect(rawCommand(name.toLowerCase(), [], String).parkMs > 0, name).toBe(
      Boolean(blocks) || /^(WAIT|REPLAWAIT)$/.test(name),
    );
  }
});

test('strings', async () => {
  const { client } = await start();
  expect(await client.get('a')).toBe(null);
  expect(await client.set('a', 'x', { permanent: true, when: 'present' })).toBe(false);
  expect(await client.set('a', 'héllo', { permanent: true, when: 'absent' })).toBe(true);
  expect(await client.setNx('a', 'x', FOREVER)).toBe(false);
  expect(await client.getSet('a', 'abc', FOREVER)).toBe('héllo');
  expect(await client.append('a', 'def')).toBe(6);
  expect(await client.setRange('a', 1, 'XY')).toBe(6);
  expect(await client.getRange('a', 0, 3)).toBe('aXYd');
  expect(await client.strLen('a')).toBe(6);
  expect(await client.getDel('a')).toBe('aXYdef');
  await client.mSet({ a: 1, b: 'two' });
  expect(await client.mSetNx(new Map([['b', 'x']]))).toBe(false);
  expect(await client.mSetNx([['c', 'x']])).toBe(true);
  expect(await client.mGet(['a', 'b', 'c', 'd'])).toEqual(['1', 'two', 'x', null]);
});

test('counters are exact over 64 bits, and are numbers whenever that is exact', async () => {
  const { client } = await start();
  expect(await client.incr('n')).toBe(1);
  expect(await client.decrBy('n', 5)).toBe(-4);
  expect(await client.decr('n')).toBe(-5);
  expect(await client.incrByFloat('n', 0.25)).toBe(-4.75);
  await fc.assert(
    fc.asyncProperty(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.nat(63), async (wide, shift) => {
      const exact = wide >> BigInt(shift);
      const value = Number.isSafeInteger(Number(exact)) ? Number(exact) : exact;
      const [, count] = await Promise.all([client.del('n'), client.incrBy('n', value)]);
      expect(count).toBe(value);
    }),
    { numRuns: 300 },
  );
});

test('lifetimes', async () => {
  const { client } = await start();
  const laterMs = (Math.floor(Date.now() / 1000) + 5000) * 1000;
  const minutesLeft = async () => Math.round((await client.pTtl('k')) / 60_000);
  await client.set('k', 1, { ttlMs: 600_000 });
  await client.set('k', 2, { keepTtl: true, when: 'present' });
  expect(await minutesLeft()).toBe(10);
  await client.setEx('k', 1200, 3);
  expect(await minutesLeft()).toBe(20);
  await client.pSetEx('k', 1_800_000, 4);
  expect(await client.expire('k', 60, { when: 'later' })).toBe(false);
  expect(await minutesLeft()).toBe(30);
  expect(await client.pExpire('k', 300_000, { when: 'sooner' })).toBe(true);
  expect(await minutesLeft()).toBe(5);
  expect(await client.getEx('k', FOREVER)).toBe('4');
  expect(await client.ttl('k')).toBe(-1);
  expect(await client.expireAt('k', laterMs / 1000, { when: 'expiring' })).toBe(false);
  expect(await client.expireAt('k', laterMs / 1000, { when: 'permanent' })).toBe(true);
  expect(await client.expireTime('k')).toBe(laterMs / 1000);
  await client.pExpireAt('k', laterMs + 1);
  expect(await client.pExpireTime('k')).toBe(laterMs + 1);
  await client.set('k', 5, { expiresAtMs: laterMs + 2 });
  expect(await client.pExpireTime('k')).toBe(laterMs + 2);
  expect(await client.persist('k')).toBe(true);
});

test('idle lifetimes, alone and with a fixed one', async () => {
  const { client } = await start();
  const minutesLeft = async () => Math.round((await client.pTtl('k')) / 60_000);
  await client.set('k', 1, { idleMs: 600_000 });
  expect(await minutesLeft()).toBe(10);
  await client.set('k', 1, { idleMs: 600_000, ttlMs: 1_200_000 });
  expect(await minutesLeft()).toBe(10);
  expect(await client.expireIdle('k', 6_000_000)).toBe(true);
  expect(await minutesLeft()).toBe(20);
  await client.set('k', 1, { idleMs: 300_000, keepTtl: true });
  expect(await minutesLeft()).toBe(20);
  expect(await client.expireIdle('none', 5)).toBe(false);
});

test('a write on condition of a version or a value', async () => {
  const client = (await start()).client.cbor();
  expect(await client.getV('k')).toBe(null);
  await client.set('k', [1], FOREVER);
  const { value, version } = (await client.getV('k'))!;
  expect(value).toEqual([1]);
  expect(await client.set('k', [2], { ...FOREVER, ifVersion: version })).toBe(true);
  expect(await client.set('k', [3], { ...FOREVER, ifVersion: version })).toBe(false);
  expect(await client.set('k', [4], { ...FOREVER, ifEquals: [1] })).toBe(false);
  expect(await client.set('k', [5], { ...FOREVER, ifEquals: [2] })).toBe(true);
  expect(await client.get('k')).toEqual([5]);
});

test('keys and the server', async () => {
  const { client } = await start();
  expect(await client.randomKey()).toBe(null);
  await client.set('a', 1, FOREVER);
  expect(await client.randomKey()).toBe('a');
  await client.rename('a', 'b');
  expect(await client.copy('b', 'c')).toBe(true);
  expect(await client.copy('b', 'c')).toBe(false);
  expect(await client.copy('b', 'c', { replace: true })).toBe(true);
  expect(await client.renameNx('b', 'c')).toBe(false);
  expect(await client.exists('a', 'b', 'c')).toBe(2);
  expect(await client.touch(['b', 'c'])).toBe(2);
  expect(await client.type('b')).toBe('string');
  expect([await client.objectEncoding('b'), await client.objectEncoding('a')]).toEqual(['int', null]);
  expect(await client.memoryUsage('b')).toBeGreaterThan(0);
  expect(await client.memoryUsage('a')).toBe(null);
  expect(await client.keys('[ab]')).toEqual(['b']);
  expect(await client.unlink(new TextEncoder().encode('b'))).toBe(1);
  await client.flushDb();
  expect(await client.dbSize()).toBe(0);

  const names = Array.from({ length: 500 }, (_, index) => `user:${index}`);
  await client.mSet([...names, 'other'].map((name) => [name, 1] as const));
  await client.rPush('user:list', 1);
  const seen = new Set();
  for await (const key of client.scanIterator({ match: 'user:*', count: 20, type: 'string' })) seen.add(key);
  expect(seen).toEqual(new Set(names));
  await client.flushAll();
  expect(await client.dbSize()).toBe(0);

  expect(await client.ping()).toBe('PONG');
  expect(Math.abs((await client.time()).seconds - Date.now() / 1000)).toBeLessThan(60);
  expect(await client.echo('hi')).toBe('hi');
  expect(await client.info()).toMatch(/^\w+:.+/m);
  expect(await client.call('echo', 7)).toEqual(new Uint8Array([55]));
});

test('lists', async () => {
  const { client } = await start();
  expect(await client.lPushX('l', 'x')).toBe(0);
  expect(await client.rPush('l', ['c', 'd', 'c'])).toBe(3);
  expect(await client.lPush('l', ['b', 'a'])).toBe(5);
  expect(await client.rPushX('l', ['e', 'f', 'g'])).toBe(8);
  expect(await client.lPos('l', 'c', { rank: -1 })).toBe(4);
  expect(await client.lPos('l', 'c', { maxLength: 2 })).toBe(null);
  expect(await client.lPosCount('l', 'c', 0)).toEqual([2, 4]);
  expect(await client.lRem('l', -1, 'c')).toBe(1);
  expect(await client.lInsert('l', 'after', 'a', 'A')).toBe(8);
  await client.lSet('l', 0, 'z');
  await client.lTrim('l', 0, -2);
  expect(await client.lRange('l', 0, -1)).toEqual([...'zAbcdef']);
  expect(await client.lIndex('l', -1)).toBe('f');
  expect(await client.lMove('l', 'm', 'left', 'right')).toBe('z');
  expect(await client.rPopLPush('l', 'm')).toBe('f');
  expect(await client.lmPop(['none', 'm'], 'right', { count: 5 })).toEqual({ key: 'm', values: ['z', 'f'] });
  expect([await client.lPop('l'), await client.rPop('l'), await client.lLen('l')]).toEqual(['A', 'e', 3]);
  expect(await client.rPopCount('l', 2)).toEqual(['d', 'c']);
  expect(await client.lPopCount('l', 2)).toEqual(['b']);
  expect(await client.lPopCount('l', 2)).toEqual([]);
});

test('blocking pops wait while their connection goes on working', async () => {
  const { client } = await start();
  const waiting = Promise.all([
    client.blPop(['x', 'a']),
    client.brPop('b'),
    client.blMove('c', 'done', 'left', 'right'),
    client.brPopLPush('d', 'done'),
    client.blmPop('e', 'right', { count: 2 }),
  ]);
  expect(await client.blPop('none', { waitMs: 5 })).toBe(null);
  for (const key of 'abcde') await client.rPush(key, [1, 2, 3]);
  expect(await waiting).toEqual([
    { key: 'a', value: '1' },
    { key: 'b', value: '3' },
    '1',
    '3',
    { key: 'e', values: ['3', '2'] },
  ]);
});

test('text, bytes and CBOR values come back as they went in', async () => {
  const { client } = await start();
  const roundTrip = (view: any) => async (value: unknown) => {
    const [, back] = await Promise.all([view.set('k', value, FOREVER), view.get('k')]);
    expect(back).toEqual(value);
  };
  await fc.assert(fc.asyncProperty(fc.string({ unit: 'binary' }), roundTrip(client)), {
    examples: [['\ufeffa']],
  });
  await fc.assert(fc.asyncProperty(fc.uint8Array(), roundTrip(client.bytes())));
  const document = fc.jsonValue().map((value) => JSON.stringify(value));
  await fc.assert(
    fc.asyncProperty(
      document.filter((text) => !text.includes('__proto__')).map((text) => JSON.parse(text)),
      roundTrip(client.cbor()),
    ),
  );
  await roundTrip(client.cbor())({
    at: new Date(1e12),
    big: 2n ** 70n,
    map: new Map([[1, { a: new Set([2]) }]]),
  });
});

test('a buffer may be reused as soon as the call returns', async () => {
  const { client } = await start();
  const buffer = new Uint8Array([1]);
  const first = client.rPush('l', buffer);
  buffer[0] = 2;
  await Promise.all([first, client.rPush('l', buffer)]);
  expect(await client.bytes().lRange('l', 0, -1)).toEqual([new Uint8Array([1]), new Uint8Array([2])]);
});

test('an element that cannot be decoded is kept in the error', async () => {
  const { client } = await start();
  await client.rPush('l', [new Uint8Array([0xff]), 'not cbor']);
  const notText = await failure(client.lPop('l'));
  expect(notText).toBeInstanceOf(DecodeError);
  expect(notText.reply).toEqual(new Uint8Array([0xff]));
  expect((await failure(client.cbor().lPop('l'))).reply).toEqual(new TextEncoder().encode('not cbor'));
});

test('a refused command fails alone, with the code of the server', async () => {
  const { client } = await start();
  const [, error, value] = await Promise.all([
    client.set('k', 'v', FOREVER),
    failure(client.lPush('k', 1)),
    client.get('k'),
  ]);
  expect(error).toBeInstanceOf(ReplyError);
  expect([error.code, value]).toEqual(['WRONGTYPE', 'v']);
});

test('a wrong argument names its cause, and nothing is sent', async () => {
  const { client, proxy } = await startProxied();
  const loose = client as any;
  const cases: [Promise<unknown>, RegExp][] = [
    [loose.set('k', 'v', { ttlMs: 5, permanent: true }), /exactly one lifetime/],
    [loose.set('k', 'v', { permanent: false }), /exactly one lifetime/],
    [loose.set('k', 'v', { ttlMs: 5, NX: true }), /Unknown option NX/],
    [loose.set('k', 'v', { ttlMs: 5, when: 'missing' }), /when must be one of absent, present/],
    [loose.set('k', { a: 1 }, FOREVER), /Argument 2 of SET .* cbor\(\)/],
    [loose.set('k', '\ud800', FOREVER), /well-formed/],
    [loose.set('k', 'v', { idleMs: 5, permanent: true }), /idleMs/],
    [loose.getEx('k', { idleMs: 5 }), /Unknown option idleMs/],
    [loose.set('k', 'v', { ttlMs: 5, ifVersion: undefined }), /ifVersion is undefined/],
    [loose.set('k', 'v', { ttlMs: 5, ifEquals: 'a', when: 'present' }), /at most one/],
    [loose.hSet('k', 'f'), /pairs/],
    [loose.hSet('k', 'f', 1, 'g', 2), /several fields/],
    [loose.rPush('k', 'a', 'b'), /Options must be an object/],
    [loose.sRem('k', 'a', 'b'), /as an array/],
    [loose.lPushX('k', 'a', 'b'), /as an array/],
    [loose.sAdd('k', new Set('ab')), /as an array/],
    [loose.cbor().rPush('k', { ttlMs: 5 }), /as an array/],
    [loose.incr('k', { ttl: 5 }), /Unknown option ttl/],
    [loose.incr('k', { ttlMs: 0 }), /ttlMs must be a number from 1/],
    [loose.incr('k', { ttlMs: 1.5 }), /ttlMs must be a whole number/],
    [loose.incr('k', { ttlMs: 5, expiresAtMs: 5 }), /exactly one lifetime/],
    [loose.incrBy('k', NaN, { ttlMs: 5 }), /Argument 2 of INCRBY is NaN/],
    [loose.mSet({ k: 1 }, { ttlMs: 5, keepTtl: true }), /MSET replaces a key/],
    [loose.sUnionStore('k', 'a', { ttlMs: 5, keepTtl: true }), /SUNIONSTORE replaces a key/],
    [loose.rename('a', 'k', FOREVER), /RENAME carries the lifetime of its source/],
    [loose.getEx('k'), /exactly one lifetime/],
    [loose.zAdd('k', 1, 'a'), /member, score/],
    [loose.zAdd('k', { score: 1, value: 'a' }), /member, score/],
    [loose.zAdd('k', { score: NaN, member: 'a' }), /NaN/],
    [loose.zRange('k', 0, 1, { REV: true }), /Unknown option REV/],
    [loose.zUnion(['a', 'b'], { weights: [1] }), /one number for each key/],
    [loose.call(Buffer.from('MULTI')), /must be text/],
    [loose.get(undefined), /Argument 1 of GET/],
    [loose.mSet(['k1', 'v1']), /pairs/],
    [loose.incrBy('k', NaN), /NaN/],
    [loose.incrBy('k', 2 ** 60), /bigint/],
    [loose.expire('k', 5, 'NX'), /Options must be an object/],
    [loose.blPop('k', 5), /waitMs/],
    [loose.blPop('k', { timeout: 5 }), /Unknown option timeout/],
    [loose.blPop('k', { waitMs: 0 }), /above 0/],
    [loose.cbor().set('k', () => 1, FOREVER), /CBOR/],
    [loose.call('subscribe', 'c'), /cannot send subscribe/],
    [loose.call('MULTI'), /cannot send MULTI/],
  ];
  const errors = await Promise.all(cases.map(([promise]) => failure(promise)));
  errors.forEach((error, index) => {
    expect(error).toBeInstanceOf(TypeError);
    expect(error.message).toMatch(cases[index][1]);
  });
  await client.ping();
  expect(proxy.frames.flatMap(({ requests }) => requests.map((request) => request[1]))).toEqual(['PING']);
});

test('the largest value passes, and a larger one is not sent', async () => {
  const { client } = await start();
  const value = Buffer.alloc(MAX_VALUE_BYTES, 'abcdefg');
  await client.set('k', value, FOREVER);
  expect(value.equals((await client.bytes().get('k'))!)).toBe(true);
  expect(await failure(client.set('k', new Uint8Array(MAX_VALUE_BYTES + 1), FOREVER))).toBeInstanceOf(
    LimitError,
  );
  expect(await failure(client.rPush('l', [value, value, value]))).toBeInstanceOf(LimitError);
  expect(client.status).toBe('connected');
});
