// Clients that never read, that send a byte at a time, or that ask for much with few bytes. One server with capped memory
// meets them all, and must answer a polite client after each.

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MIB } from '../support/heap.js';
import { pipeline } from '../support/resp.js';
import { encode, until, type Wire } from '../support/wire.js';
import { type Capped, startCapped } from './capped.js';

let server: Capped;
beforeAll(async () => void (server = await startCapped(512, '--subscriber-buffer 1mb')));
afterAll(() => server.stop());
afterEach(async () => (await server.connect()).check([['FLUSHALL', 'OK']]));

const UPGRADE =
  'GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
  'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n';
const get = (path: string) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
const Opcode = { Continuation: 0, Binary: 2, Ping: 9, Last: 0x80 };

/** Of up to 125 bytes, under a mask of zeroes. */
const frameOf = (first: number, payload: Uint8Array) =>
  Buffer.concat([Buffer.from([first, 0x80 | payload.length, 0, 0, 0, 0]), payload]);
const repeated = (data: Buffer | string, times: number) =>
  Buffer.concat(Array(times).fill(Buffer.from(data)));
const put = (socket: Socket, data: Uint8Array | string) => new Promise((done) => socket.write(data, done));

async function rawSocket() {
  const socket = connect({ port: server.port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  const raw = { socket, received: '' };
  socket.setEncoding('latin1').on('data', (text) => (raw.received += text));
  return raw;
}

async function rawWebSocket() {
  const raw = await rawSocket();
  raw.socket.write(UPGRADE);
  await until(() => raw.received.includes('\r\n\r\n'));
  raw.socket.write(frameOf(Opcode.Last | Opcode.Binary, encode([1, 'CLIENT', 'SETNAME', 'rude'])));
  await until(() => raw.received.includes('OK'));
  return raw;
}

const isConnected = async (wire: Wire) => (await wire.run('CLIENT LIST')).includes('name=rude');

describe('a client that never reads', () => {
  test.each(['/console/main.js', '/console/', '/healthz', '/metrics', '/absent'])(
    'is dropped if it pipelines GET %s',
    async (path) => {
      const { socket } = await rawSocket();
      socket.pause();
      const requests = repeated(get(path), 3000);
      while (!socket.destroyed) await put(socket, requests);
      expect(socket.errored).toMatchObject({ code: expect.stringMatching(/EPIPE|ECONNRESET/) });
    },
  );

  test.each([
    ['pings', repeated(frameOf(Opcode.Last | Opcode.Ping, Buffer.alloc(125)), 8000)],
    ['malformed frames', repeated(frameOf(Opcode.Last | Opcode.Binary, Buffer.from([0])), 30_000)],
    [
      'requests with no command',
      repeated(frameOf(Opcode.Last | Opcode.Binary, repeated(encode([1]), 60)), 1000),
    ],
  ])('is dropped if it sends %s for ever', async (_, data) => {
    const [{ socket }, polite] = [await rawWebSocket(), await server.connect()];
    await polite.run('SETRANGE large 8000000 x');
    expect(await isConnected(polite)).toBe(true);
    socket.pause();
    await put(socket, repeated(frameOf(Opcode.Last | Opcode.Binary, encode([1, 'GET', 'large'])), 3));
    while (await isConnected(polite)) await put(socket, data);
  });

  test('is sent few of the large replies that it asks for, on either port', async () => {
    const [wire, client, polite] = [await server.connect(), await server.resp(), await server.connect()];
    await polite.run(`SETRANGE large ${MIB} x`);
    const lines = (counter: string) =>
      Array(2000)
        .fill(['GET large', `INCR ${counter}`])
        .flat();
    wire.socket.pause();
    client.socket.pause();
    for (const line of lines('a')) void wire.run(line);
    client.send(...lines('b'));
    await until(async () => (await polite.run('CLIENT LIST')).match(/omem=\d{7}/g)?.length === 2);
    for (const count of await polite.run('MGET a b')) expect(Number(count)).toBeLessThan(50);
    await polite.run('DEL large');
    // What they had sent still runs once they have gone.
    wire.socket.terminate();
    client.socket.destroy();
    await until(async () => (await polite.run('GET a')) === '2000');
  });

  test('is dropped if it subscribes, on either port', async () => {
    const [wire, client, polite] = [await server.connect(), await server.resp(), await server.connect()];
    await Promise.all([wire.run('SUBSCRIBE news'), client.run('SUBSCRIBE news')]);
    wire.socket.pause();
    client.socket.pause();
    await until(async () => (await polite.call('PUBLISH', 'news', Buffer.alloc(MIB / 4))) === 0);
    expect(await polite.info('client_output_buffer_limit_disconnections')).toBe(2);
  });
});

/** What Linux holds between the two ends. Undefined while any is unacknowledged, since both ends then count it. */
function queuedBytes({ localPort, remotePort }: Socket) {
  const RETRANSMISSION = 1;
  const rows = readFileSync('/proc/net/tcp', 'utf8').matchAll(/:(\w{4}) \w+:(\w{4}) 01 (\w+):(\w+) (\w+):/g);
  const ends = new Map<number, number>();
  for (const row of rows) {
    const [from, to, sending, receiving, timer] = row.slice(1).map((hex) => parseInt(hex, 16));
    if ([from, to].sort().join() !== [localPort, remotePort].sort().join()) continue;
    if (timer === RETRANSMISSION) return undefined;
    ends.set(from, sending + receiving);
  }
  // The table can skip a row while other sockets come and go.
  return ends.size === 2 ? ends.get(localPort!)! + ends.get(remotePort!)! : undefined;
}

test('an HTTP client that reads late gets the rest of an answer that had to wait', async () => {
  const [prompt, late, polite] = [await rawSocket(), await rawSocket(), await server.connect()];
  const script = readFileSync('dist/console/main.js', 'latin1');
  prompt.socket.write(get('/console/main.js'));
  await until(() => prompt.received.endsWith(script));
  late.socket.pause();
  let [askedBytes, takenBytes] = [0, 0];
  // One at a time, until the system's buffers have not taken all of one. The server hangs up on a request behind that.
  while (takenBytes === askedBytes) {
    await put(late.socket, get('/console/main.js'));
    askedBytes += prompt.received.length;
    // The one thread has seen it by the second PING.
    for (let i = 0; i < 2; i++) await polite.run('PING');
    await until(
      () => !Number.isNaN((takenBytes = late.socket.bytesRead + (queuedBytes(late.socket) ?? NaN))),
    );
  }
  expect(takenBytes).toBeLessThan(askedBytes);
  late.socket.resume();
  await until(() => late.received.length === askedBytes || late.socket.destroyed);
  expect([late.received.length, late.received.endsWith(script)]).toEqual([askedBytes, true]);
});

describe('a client that sends a byte at a time', () => {
  /** Another client is served after each byte, so the bytes also arrive apart. */
  async function trickle(socket: Socket, pieces: Uint8Array[]) {
    const polite = await server.connect();
    for (const piece of pieces) {
      await put(socket, piece);
      expect(await polite.run('PING')).toBe('PONG');
    }
  }
  const bytesOf = (data: Buffer | string) => [...Buffer.from(data)].map((byte) => Buffer.from([byte]));

  test('is served over RESP', async () => {
    const client = await server.resp();
    await trickle(client.socket, bytesOf(`${pipeline('SET k slowly', 'GET k')}STRLEN k\r\n`));
    expect(await client.next(3)).toEqual(['OK', 'slowly', 6]);
  });

  test('is served over HTTP and WebSocket, also with a fragment for each byte', async () => {
    const raw = await rawSocket();
    await trickle(raw.socket, bytesOf(get('/healthz') + UPGRADE));
    await until(() => /200 OK.*101 Switching/s.test(raw.received));
    await trickle(
      raw.socket,
      bytesOf(frameOf(Opcode.Last | Opcode.Binary, encode([1, 'SET', 'k', 'slowly']))),
    );
    const fragments = bytesOf(encode([2, 'GET', 'k'])).map((byte, i, { length }) =>
      frameOf((i === 0 ? Opcode.Binary : Opcode.Continuation) | (i === length - 1 ? Opcode.Last : 0), byte),
    );
    await trickle(raw.socket, fragments);
    await until(() => raw.received.endsWith('slowly'));
  });
});

describe('a declared length', () => {
  const CLIENTS = 20;
  const longHeader = (length: bigint) => {
    const header = Buffer.from([Opcode.Last | Opcode.Binary, 0xff, ...Array(12).fill(0)]);
    header.writeBigUInt64BE(length, 2);
    return header;
  };

  test('takes no memory before its bytes come', async () => {
    const polite = await server.connect();
    for (let i = 0; i < CLIENTS; i++) {
      await put((await server.resp()).socket, `*1048576\r\n$${64 * MIB}\r\nsome`);
      await put((await rawWebSocket()).socket, Buffer.concat([longHeader(128n << 20n), Buffer.from('some')]));
    }
    await until(async () => (await polite.run('CLIENT LIST')).match(/qbuf=25 /g)?.length === CLIENTS);
  });

  test.each([(128n << 20n) + 1n, 2n ** 32n, 2n ** 63n, 2n ** 64n - 1n])(
    'of %s drops a WebSocket',
    async (length) => {
      const { socket } = await rawWebSocket();
      socket.write(Buffer.concat([longHeader(length), Buffer.alloc(100)]));
      await until(() => socket.destroyed);
    },
  );

  test.each(['*4294967297', '*1\r\n$4294967297', `*1\r\n$${2n ** 64n + 1n}`])(
    '%j is refused',
    async (start) => {
      const client = await server.resp();
      client.write(`${start}\r\n`);
      expect(await client.closed).toMatch(/^-(LIMIT|ERR Protocol error)/);
    },
  );

  test.each(['9affffffff01', '82015b7fffffffffffffff', '82019a000fffff', '8201bbffffffffffffffff'])(
    'in the CBOR %s is refused',
    async (hex) => {
      const wire = await server.connect();
      wire.socket.send(Buffer.from(hex, 'hex'));
      expect(JSON.stringify(await wire.next(2))).toMatch(/LIMIT|PROTOCOL/);
    },
  );
});

test.each([
  ['SADD k a b', 'SRANDMEMBER k #', 2],
  ['HSET k a 1 b 2', 'HRANDFIELD k #', 2],
  ['HSET k a 1 b 2', 'HRANDFIELD k # WITHVALUES', 4],
  ['ZADD k 1 a 2 b', 'ZRANDMEMBER k #', 2],
  ['ZADD k 1 a 2 b', 'ZRANDMEMBER k # WITHSCORES', 4],
])('after %s, %s takes a huge count on either port', async (fill, line, all) => {
  const [wire, client] = [await server.connect(), await server.resp()];
  await wire.run(fill);
  for (const count of [2n ** 29n, 2n ** 31n, 2n ** 32n + 1n, 2n ** 53n, 2n ** 62n - 1n]) {
    for (const caller of [wire, client]) {
      expect((await caller.run(line.replace('#', `${count}`))).flat()).toHaveLength(all);
      expect(JSON.stringify(await caller.run(line.replace('#', `${-count}`)))).toMatch(
        /LIMIT.*size of the reply/,
      );
    }
  }
});

test('a COUNT past the limit scans as far as the limit', async () => {
  const wire = await server.connect();
  await wire.callWith(['SADD', 'k', ...Array(1000).keys()]);
  for (const count of [2n ** 20n, 2n ** 20n + 1n, 2n ** 63n - 1n])
    expect(await wire.run(`SSCAN k 0 COUNT ${count}`)).toMatchObject(['0', { length: 1000 }]);
});

test.each([
  ['stars', `${'a*'.repeat(511)}b`],
  ['stars and marks', `${'*?'.repeat(511)}b`],
  ['classes', `${'*[a-b]'.repeat(170)}c`],
  ['a long run after a star', `*${'a'.repeat(1022)}b`],
])('a pattern of %s that backtracks ends, wherever patterns are taken', async (_, pattern) => {
  const [wire, listener] = [await server.connect(), await server.connect()];
  const name = 'a'.repeat(4096);
  await Promise.all([listener.call('PSUBSCRIBE', pattern), listener.call('SUBSCRIBE', name)]);
  await wire.check([
    [`SADD ${name} ${name}`, 1],
    [`KEYS ${pattern}`, []],
    [`SCAN 0 MATCH ${pattern} COUNT 100000`, ['0', []]],
    [`SSCAN ${name} 0 MATCH ${pattern}`, ['0', []]],
    [`PUBSUB CHANNELS ${pattern}`, []],
    [`PUBLISH ${name} news`, 1],
    [`CONFIG GET ${pattern}`, {}],
  ]);
  await listener.run('RESET');
});
