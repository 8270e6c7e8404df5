// The limits of docs/limits.md on requests, each at its last good value and at the next, on a server with capped memory.

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { EVERYTHING, scratchFiles, SECRET, sign } from '../access/support.js';
import { KIB, MIB } from '../support/heap.js';
import { request } from '../support/resp.js';
import { FULL_SIZE, sized } from '../support/size.js';
import { type Argument, encode, until, type Wire } from '../support/wire.js';
import { type Capped, serveCapped, startCapped } from './capped.js';

const text = (length: number) => 'x'.repeat(length);
const names = (count: number) => Array.from({ length: count }, (_, i) => `${i}`);
const words = (line: string) => line.split(' ');
const TEN_YEARS_MS = 3650 * 24 * 3_600_000;

type Commands = (size: number) => Argument[][];
/** One command, with the size in the place of `#`, or that many bytes in the place of `@`. */
const one =
  (line: string): Commands =>
  (size) => [words(line).map((word) => (word === '#' ? `${size}` : word === '@' ? text(size) : word))];
const withNames =
  (before: string, after = ''): Commands =>
  (count) => [[...words(before), ...names(count), ...(after ? words(after) : [])]];
const each =
  (command: (name: string) => Argument[]): Commands =>
  (count) =>
    names(count).map(command);

const LIMITS: [what: string, limit: number, commands: Commands, code?: string][] = [
  ['a key', 65_535, one('SET @ v')],
  ['an owner', 255, one('CLAIM k @ 100000')],
  ['a rate limit', 2 ** 52, one('RATELIMIT k # 1000'), 'ERR'],
  ["a rate limit's window", 2 ** 52, one('RATELIMIT k 1 #'), 'ERR'],
  ['an idle time', 2 ** 52, one('SET k v IDLE #')],
  ['a delay', TEN_YEARS_MS, one('QPUSH k v DELAY #'), 'ERR'],
  ['a lease', TEN_YEARS_MS, one('QTAKE k 0.001 LEASE #'), 'ERR'],
  ['a priority', 2 ** 31 - 1, one('QPUSH k v PRIORITY #'), 'ERR'],
  ['a negative priority', 2 ** 31, (size) => one('QPUSH k v PRIORITY #')(-size), 'ERR'],
  ["a job's attempts", 1e9, one('QPUSH k v ATTEMPTS #'), 'ERR'],
  ['a page of dead letters', 10_000, one('QDEAD k COUNT #'), 'ERR'],
  ...[
    'KEYS @',
    'SCAN 0 MATCH @',
    'PSUBSCRIBE @',
    'PUBSUB CHANNELS @',
    'CONFIG GET @',
    'COMMAND LIST FILTERBY PATTERN @',
  ].map((line): [string, number, Commands] => [`the pattern of ${line}`, 1024, one(line)]),
  ['the count of KEYSAMPLE', 10_000, one('KEYSAMPLE 0 1 #')],
  ['COUNT in KEYPEEK', 1000, one('KEYPEEK k COUNT # BYTES 1'), 'ERR'],
  ['COUNT times BYTES in KEYPEEK', MIB / 2, one('KEYPEEK k COUNT 2 BYTES #')],
  ['the count of ENTRYLOCKS', 100, one('ENTRYLOCKS CONTENDED #')],
  ['the count of PARKED', 1000, one('PARKED #')],
  ['the count of LARGEKEYS', 1000, one('LARGEKEYS #')],
  ['slowlog-max-len', 1024, one('CONFIG SET slowlog-max-len #'), 'ERR'],
  ["a connection's name", 1024, one('CLIENT SETNAME @')],
  ['watched keys', 16_384, withNames('WATCH')],
  ['the arguments of a blocking pop', 1028, withNames('BLPOP', '0.001')],
  ["a channel's name", 4096, one('SUBSCRIBE @')],
  ['subscriptions', 65_536, (count) => [['SUBSCRIBE', 'first'], ...withNames('SUBSCRIBE')(count - 1)]],
  ['patterns in the server', 16_384, withNames('PSUBSCRIBE')],
  ['a message with a history', MIB, one('PUBLISH kept @')],
  ["a member's data", 1024, one('JOIN room @')],
  ['joined channels', 1024, each((name) => ['JOIN', name])],
  ["a live query's id", 64, one('LIVE @ GET k'), 'ERR'],
  ["a live query's words", 1023, (count) => withNames('LIVE q MGET')(count - 1)],
  ["a live query's size", 128 * KIB, (size) => one('LIVE q HGET k @')(size - 5)],
  [
    "a connection's live queries",
    64,
    each((name) => ['LIVE', name, 'HGET', 'k', text(128 * KIB - 5 - 4 * 8)]),
  ],
  ['a prefix', 1024, one('KSUBSCRIBE @')],
];

/** The messages that answer one frame, once a later request has been answered too. */
async function sendFrame(wire: Wire, frame: Buffer | string) {
  wire.socket.send(frame);
  await wire.run('PING');
  return wire.inbox.splice(0);
}

describe('on one server', () => {
  let server: Capped;
  beforeAll(async () => void (server = await startCapped(768, '--channel-history kept=10/1h')));
  afterAll(() => server.stop());

  test.each(LIMITS.filter(([what]) => FULL_SIZE || what !== 'subscriptions'))(
    '%s: %i',
    async (_, limit, commands, code = 'LIMIT') => {
      const wire = await server.connect();
      const errorsAt = async (size: number) => {
        await wire.run('FLUSHALL');
        const replies = await Promise.all(commands(size).map((it) => wire.callWith(it)));
        return replies.flatMap((reply) => reply?.code ?? []);
      };
      expect(await errorsAt(limit + 1)).toEqual([code]);
      await wire.check([
        ['RESET', 'RESET'],
        ['DBSIZE', 0],
      ]);
      expect(await errorsAt(limit)).toEqual([]);
      await wire.run('RESET');
    },
  );

  test.runIf(FULL_SIZE)('parked calls: 65536', async () => {
    const wire = await server.connect();
    const calls = names(65_536).map(() => wire.run('BLPOP jobs 0'));
    // A frame has no room for one more.
    await Promise.resolve();
    await wire.check([['BLPOP jobs 0', /^LIMIT .*parked calls is 65537/]]);
    await wire.callWith(['RPUSH', 'jobs', ...names(65_536)]);
    expect(new Set((await Promise.all(calls)).map(([, job]) => job)).size).toBe(65_536);
  });

  describe.each(sized(['CBOR'], ['CBOR', 'JSON']))('in %s', (format) => {
    const ID = 4_000_000;
    const frameOf = (times: number, words: string[]) =>
      format === 'CBOR'
        ? Buffer.concat(Array(times).fill(encode([ID, ...words])))
        : `${JSON.stringify([ID, ...words])}\n`.repeat(times);

    test.each([
      ['requests', 65_536, (count: number) => frameOf(count, ['INCR', 'n']), '65536'],
      ['arguments', 2 ** 20, (count: number) => frameOf(1, ['MSET', ...Array(count - 1).fill('n')]), null],
    ])('%s in a frame: %i', async (what, limit, frame, outcome) => {
      const wire = await server.connect();
      await wire.run('FLUSHALL');
      const refusal = `the number of ${what} in the frame is ${limit + 1}`;
      expect(JSON.stringify((await sendFrame(wire, frame(limit + 1))).at(-1))).toContain(refusal);
      expect(await wire.run('DBSIZE')).toBe(0);
      // MSET then lacks a value, which only the command itself can have seen.
      expect(JSON.stringify((await sendFrame(wire, frame(limit))).at(-1))).toMatch(/65536|wrong number/);
      expect(await wire.run('GET n')).toBe(outcome);
    });
  });

  test('arguments of a RESP request: 1048576', async () => {
    const client = await server.resp();
    client.write(request(['SADD', 'set', ...Array(2 ** 20 - 2).fill('m')]));
    client.write(`*${2 ** 20 + 1}\r\n`);
    expect(await client.closed).toMatch(/^:1\r\n-LIMIT the number of arguments is 1048577/);
  });
});

const write = scratchFiles();

test('frames, secrets and waiting input, before signing in and after', async () => {
  const files = `--access ${write('access.toml', '')} --token-secret-file ${write('secret', SECRET)}`;
  const server = await serveCapped(400, `${files} --max-frame-size 256kb --auth-timeout 10m`);
  const token = sign({ sub: 'ann', exp: 4e9, latchkey: EVERYTHING });
  const echo = (wire: Wire, frameBytes: number) => {
    const size = frameBytes - (frameBytes > 65_545 ? 12 : 10);
    expect(encode([1, 'ECHO', text(size)])).toHaveLength(frameBytes);
    return Promise.race([wire.call('ECHO', text(size)), wire.closed]);
  };

  const stranger = await server.connect();
  expect(await echo(stranger, 64 * KIB)).toMatchObject({ code: 'NOAUTH' });
  expect(await stranger.call('AUTH', text(16 * KIB))).toMatchObject({ code: 'WRONGPASS' });
  expect(await stranger.call('AUTH', text(16 * KIB + 1))).toMatchObject({ code: 'LIMIT' });
  expect(await echo(stranger, 64 * KIB + 1)).toMatchObject({ reason: 'FRAME_TOO_LARGE' });

  const member = await server.connect();
  await member.call('AUTH', token);
  expect(await echo(member, 256 * KIB)).toHaveLength(256 * KIB - 12);
  expect(await echo(member, 256 * KIB + 1)).toMatchObject({ code: 1006 });

  const client = await server.resp();
  client.send(`AUTH ${token}`, `ECHO ${text(256 * KIB - 30)}`);
  expect((await client.next(2))[1]).toHaveLength(256 * KIB - 30);
  client.send(`ECHO ${text((256 + 64) * KIB)}`);
  expect(await client.closed).toMatch(/^-LIMIT the request is over max-frame-size/);

  // Its refusals go unread until its requests have to wait.
  const [deaf, watcher] = [await server.connect(), await server.connect()];
  await watcher.call('AUTH', token);
  const connected = await watcher.info('connected_clients');
  deaf.socket.pause();
  const frame = Buffer.concat(Array(400).fill(encode([1, text(128)])));
  await until(async () => {
    await new Promise((resolve) => deaf.socket.send(frame, resolve));
    return (await watcher.info('connected_clients')) < connected;
  });
  deaf.socket.removeAllListeners('message').resume();
  expect(await deaf.closed).toMatchObject({ reason: 'INPUT_OVERFLOW' });
});
