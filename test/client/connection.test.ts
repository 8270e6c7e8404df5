import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import getPort from 'get-port';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  AbortError,
  connect,
  ConnectionError,
  OutcomeUnknownError,
  TimeoutError,
} from '../../src/client/index.js';
import { Outbox } from '../../src/client/transport/outbox.js';
import { MAX_CLIENT_NAME_BYTES, MAX_QUEUED_INPUT_BYTES, MAX_VALUE_BYTES } from '../../src/protocol/limits.js';
import { serve } from '../support/server.js';
import { encode } from '../support/wire.js';
import { failure, FOREVER, open, QUICK_RETRY, start, startProxied, times, until } from './support.js';

describe('connecting', () => {
  test('names the address and the cause, but not the rest of the URL', async () => {
    const gone = createServer().listen(0, '127.0.0.1');
    await once(gone, 'listening');
    const { port } = gone.address() as AddressInfo;
    await once(gone.close(), 'close');
    const error = await failure(connect(`ws://127.0.0.1:${port}/?token=secret`, { connections: 2 }));
    expect(error).toBeInstanceOf(ConnectionError);
    expect(error.message).toMatch(`Cannot connect to ws://127.0.0.1:${port}: connect ECONNREFUSED`);
    expect(error.message).not.toMatch('secret');
  });

  test('gives up on a peer that never answers', async () => {
    const mute = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
    onTestFinished(() => void mute.close());
    await once(mute, 'listening');
    const url = `ws://127.0.0.1:${(mute.address() as AddressInfo).port}`;
    await expect(connect(url, { connectTimeoutMs: 20 })).rejects.toThrow('no answer in 20 ms');
  });

  test('a wrong setting names itself', async () => {
    const { url } = (await start()).server;
    await expect(connect(url.replace('ws:', 'redis:'))).rejects.toThrow('ws://');
    await expect(connect(url, { timeout: 5 } as any)).rejects.toThrow('Unknown option timeout');
    await expect(connect(url, { connections: 1.5 })).rejects.toThrow('connections must be a whole number');
    await expect(connect(url, { reconnect: { minDelayMs: 0 } })).rejects.toThrow('minDelayMs');
  });
});

describe('batching', () => {
  test('commands issued together share a frame', async () => {
    const { client, proxy } = await startProxied();
    expect(await Promise.all(times(100, () => client.incr('n')))).toEqual(times(100, (i) => i + 1));
    expect(proxy.frames.map(({ requests }) => requests.length)).toEqual([100]);
  });

  test('large requests wait for replies, so that the server never has too much to queue', () => {
    const outbox = new Outbox();
    const calls = times(
      5,
      (index) => ({ request: [index], sizeBytes: MAX_VALUE_BYTES, repliesDue: 1 }) as any,
    );
    const sent: number[] = [];
    for (const call of calls) outbox.add(call);
    for (const [answered, call] of calls.entries()) {
      outbox.drain({ send: (frame) => sent.push(...frame) });
      expect(sent).toContain(answered);
      expect((sent.length - answered) * MAX_VALUE_BYTES).toBeLessThan(MAX_QUEUED_INPUT_BYTES);
      outbox.release(call);
    }
    expect(sent).toEqual([0, 1, 2, 3, 4]);
  });

  test('a burst past the limits of one frame keeps its order', async () => {
    const { client } = await start();
    const counts = await Promise.all(times(70_000, () => client.incr('n')));
    expect(counts.every((count, index) => count === index + 1)).toBe(true);
  });
});

describe('a name', () => {
  test('leads every socket: pooled, borrowed or reconnected', async () => {
    const { client, proxy } = await startProxied({ name: 'checkout@v41', connections: 2 });
    await client.watch('k', () => {});
    proxy.refusing = true;
    proxy.cut();
    await until(() => client.status === 'reconnecting' && proxy.attempts.length > 4);
    const held = client.call('CLIENT', 'GETNAME');
    proxy.refusing = false;
    expect(Buffer.from((await held) as Uint8Array).toString()).toBe('checkout@v41');
    await until(() => proxy.sent('CLIENT').length === 6);
    for (const socket of times(5, (index) => index)) {
      const requests = proxy.frames
        .filter(({ connection }) => connection === socket)
        .flatMap((it) => it.requests);
      const first = requests.find((request) => request[1] !== 'PING')!;
      expect(first.slice(1)).toEqual(['CLIENT', 'SETNAME', 'checkout@v41']);
    }
  });

  test('is refused at once if the server would refuse it', async () => {
    const { server } = await start();
    const longest = 'n'.repeat(MAX_CLIENT_NAME_BYTES);
    for (const name of ['', 'two words', 'é', 'line\n', `${longest}n`, 7 as any]) {
      await expect(connect(server.url, { name })).rejects.toThrow(/^name must be/);
    }
    expect(await (await open(server.url, { name: longest })).call('CLIENT', 'GETNAME')).toHaveLength(
      longest.length,
    );
  });
});

describe('a lost connection', () => {
  test('leaves a sent write unknown and a sent read failed, and sends neither again', async () => {
    const { client, direct, proxy } = await startProxied();
    proxy.holdReplies();
    const failures = Promise.all([client.incr('n'), client.blPop('jobs'), client.get('n')].map(failure));
    await until(proxy.heldFrames);
    proxy.cut();
    const [write, pop, read] = await failures;
    expect(write).toBeInstanceOf(OutcomeUnknownError);
    expect(write.cause).toBeInstanceOf(ConnectionError);
    expect(pop).toBeInstanceOf(OutcomeUnknownError);
    expect(read).toBeInstanceOf(ConnectionError);
    expect(await client.ping()).toBe('PONG');
    expect(await direct.get('n')).toBe('1');
    expect(['INCR', 'BLPOP', 'GET'].map((name) => proxy.sent(name).length)).toEqual([1, 1, 1]);
  });

  test('holds new commands in order, up to a limit, and never sends one that gave up', async () => {
    const statuses: string[] = [];
    const { client, proxy } = await startProxied({
      maxOfflineCommands: 2,
      onStatus: (s) => statuses.push(s),
    });
    proxy.refusing = true;
    proxy.cut();
    await until(() => client.status === 'reconnecting');
    expect(await failure(client.with({ timeoutMs: 5 }).rPush('l', 'late'))).toBeInstanceOf(TimeoutError);
    const held = Promise.all([client.rPush('l', 'a'), client.rPush('l', 'b')]);
    await expect(client.rPush('l', 'c')).rejects.toThrow('maxOfflineCommands: 2');
    proxy.refusing = false;
    await held;
    expect(await client.lRange('l', 0, -1)).toEqual(['a', 'b']);
    await client.close();
    expect(statuses).toEqual(['reconnecting', 'connected', 'closed']);
  });

  test('backs off, and closes the client after maxAttempts', async () => {
    const { client, proxy } = await startProxied({ reconnect: { minDelayMs: 20, maxAttempts: 4 } });
    proxy.refusing = true;
    proxy.cut();
    await until(() => client.status === 'closed');
    expect(proxy.attempts).toHaveLength(5);
    // The fourth delay is drawn from 80 to 160 ms. Load can only lengthen it.
    expect(proxy.attempts[4] - proxy.attempts[3]).toBeGreaterThan(70);
    await expect(client.ping()).rejects.toThrow(/Cannot connect.*503/);
  });

  test('counts attempts afresh after each success', async () => {
    const { client, proxy } = await startProxied({ reconnect: { minDelayMs: 1, maxAttempts: 1 } });
    for (let round = 2; round <= 4; round++) {
      proxy.cut();
      await until(() => proxy.attempts.length === round);
      expect(await client.ping()).toBe('PONG');
    }
  });

  test('closes a client that does not reconnect', async () => {
    const { client, proxy } = await startProxied({ reconnect: false });
    proxy.cut();
    await until(() => client.status === 'closed');
    expect(await failure(client.ping())).toBeInstanceOf(ConnectionError);
    expect(proxy.attempts).toHaveLength(1);
  });

  test('is noticed when the server goes silent', async () => {
    const { client, proxy } = await startProxied({ silenceTimeoutMs: 100, reconnect: false });
    proxy.holdReplies();
    expect((await failure(client.blPop('jobs'))).message).toMatch('silent for 100 ms');
    await until(() => proxy.sent('PING').length === 1);
  });

  test('is the answer to a frame that makes no sense', async () => {
    const { client, proxy } = await startProxied();
    const parked = failure(client.blPop('jobs'));
    await client.ping();
    proxy.inject(new Uint8Array([0x82, 0x01]));
    expect((await parked).message).toMatch('protocol error');
    expect(await client.ping()).toBe('PONG');
  });

  test('is kept after a refusal that lacks its message', async () => {
    const { client, proxy } = await startProxied();
    const parked = failure(client.blPop('jobs'));
    await client.ping();
    proxy.inject(encode([proxy.sent('BLPOP')[0][0], null, new Map([['code', 'OOM']])]));
    expect((await parked).code).toBe('OOM');
    await client.close();
  });

  test('outlasts a restart, and a parked call hears that it took nothing', async () => {
    const server = await serve({ workers: 1, port: await getPort() });
    const client = await open(server.url, QUICK_RETRY);
    const parked = failure(client.blPop('jobs'));
    await client.ping();
    await server.close();
    expect((await parked).code).toBe('SHUTDOWN');
    await until(() => client.status === 'reconnecting');
    const count = client.incr('n');
    await serve({ workers: 1, port: server.port });
    expect(await count).toBe(1);
  });

  test('never misreports a write, wherever the cuts fall', async () => {
    const { client, direct, proxy } = await startProxied({ connections: 2 });
    const done: string[] = [];
    const unknown: string[] = [];
    let issued = 0;
    const writer = async () => {
      while (issued < 2000) {
        const id = String(issued++);
        const push = client.rPush('log', id);
        if (issued % 150 === 0) proxy.cut(1 + (issued % 4));
        await push.then(
          () => done.push(id),
          (error) => (expect(error).toBeInstanceOf(OutcomeUnknownError), unknown.push(id)),
        );
      }
    };
    await Promise.all(times(10, writer));
    const log = await direct.lRange('log', 0, -1);
    expect(unknown.length).toBeGreaterThan(0);
    expect(new Set(log).size).toBe(log.length);
    expect(log.filter((id) => !unknown.includes(id)).sort()).toEqual(done.sort());
  });
});

describe('timeouts and signals', () => {
  test('a late reply goes to nobody, and a late write is unknown', async () => {
    const { client, proxy } = await startProxied();
    proxy.holdReplies();
    const hurried = client.with({ timeoutMs: 10 });
    const [write, read] = await Promise.all([hurried.incr('n'), hurried.get('n')].map(failure));
    expect(write).toBeInstanceOf(OutcomeUnknownError);
    expect(write.cause).toBeInstanceOf(TimeoutError);
    expect(read).toBeInstanceOf(TimeoutError);
    proxy.releaseReplies();
    expect(await client.incr('n')).toBe(2);
    expect(proxy.attempts).toHaveLength(1);
  });

  test("the client's timeout does not cut a blocking pop short, and a view's does", async () => {
    const { client: direct, server } = await start();
    const client = await open(server.url, { timeoutMs: 1 });
    const patient = client.blPop('a');
    expect(await failure(client.with({ timeoutMs: 30 }).blPop('b'))).toBeInstanceOf(TimeoutError);
    await Promise.all([direct.rPush('a', 1), direct.rPush('b', 1)]);
    expect(await patient).toEqual({ key: 'a', value: '1' });
    expect(await direct.lLen('b')).toBe(1);
  });

  test('a command aborted before it is sent is never sent', async () => {
    const { client, proxy } = await startProxied();
    const controller = new AbortController();
    const view = client.with({ signal: controller.signal });
    const before = failure(view.incr('n'));
    controller.abort('enough');
    for (const error of [await before, await failure(view.incr('n'))]) {
      expect(error).toBeInstanceOf(AbortError);
      expect(error.cause).toBe('enough');
    }
    expect(await client.get('n')).toBe(null);
    expect(proxy.sent('INCR')).toEqual([]);
  });

  test('one signal cancels many parked calls, which consume nothing', async () => {
    const { client } = await start();
    const controller = new AbortController();
    const view = client.with({ signal: controller.signal });
    const parked = [...times(50, () => view.blPop('jobs')), view.call('blpop', 'jobs', 0)].map(failure);
    await client.ping();
    controller.abort();
    for (const error of await Promise.all(parked)) expect(error).toBeInstanceOf(AbortError);
    await client.rPush('jobs', 'a');
    expect(await client.lLen('jobs')).toBe(1);
  });

  test('an element that is already on its way beats the abort', async () => {
    const { client, direct, proxy } = await startProxied();
    const controller = new AbortController();
    const pop = client.with({ signal: controller.signal }).blPop('jobs');
    await client.ping();
    proxy.holdReplies();
    await direct.rPush('jobs', 'a');
    await until(proxy.heldFrames);
    controller.abort();
    await until(() => proxy.sent('CANCEL').length);
    proxy.releaseReplies();
    expect(await pop).toEqual({ key: 'jobs', value: 'a' });
  });

  test('when aborts race pushes on another thread, each element is either delivered or still there', async () => {
    const { url } = (await start()).server;
    const [consumer, producer] = [await open(url), await open(url)];
    for (let round = 0; round < 300; round++) {
      const controller = new AbortController();
      const pop = consumer.with({ signal: controller.signal }).blPop('jobs');
      await consumer.ping();
      const push = producer.rPush('jobs', round);
      if (round % 2) controller.abort();
      else setImmediate(() => controller.abort());
      const taken = await pop.then(
        (popped) => [popped!.value],
        (error) => (expect(error).toBeInstanceOf(AbortError), []),
      );
      await push;
      expect([...taken, ...(await producer.lPopCount('jobs', 9))]).toEqual([String(round)]);
    }
  });
});

describe('closing', () => {
  test('finishes what was issued, cancels parked calls and refuses more', async () => {
    const { client, direct, proxy } = await startProxied();
    const parked = failure(client.blPop('jobs'));
    await client.ping();
    const write = client.incr('n');
    await client.bytes().close();
    expect(await write).toBe(1);
    expect(await parked).toBeInstanceOf(ConnectionError);
    await expect(client.ping()).rejects.toThrow('The client is closed');
    await until(() => proxy.openSockets() === 0);
    await direct.rPush('jobs', 'a');
    expect(await direct.lLen('jobs')).toBe(1);
  });

  test('does not look through every call each time one gives up', async () => {
    const { client, proxy } = await startProxied({ connections: 1 });
    const controller = new AbortController();
    const view = client.with({ signal: controller.signal });
    proxy.holdReplies();
    const calls = Promise.allSettled(times(30_000, () => view.get('k')));
    await until(() => proxy.heldFrames() > 0);
    const closed = client.close();
    const before = process.cpuUsage();
    controller.abort();
    // About 50 ms, and seconds if the work is quadratic.
    expect(process.cpuUsage(before).user / 1000).toBeLessThan(1000);
    await Promise.all([closed, calls]);
  });

  test('while disconnected fails what waited', async () => {
    const { client, proxy } = await startProxied();
    proxy.refusing = true;
    proxy.cut();
    await until(() => client.status === 'reconnecting');
    const waiting = failure(client.incr('n'));
    await client.close();
    expect(await waiting).toBeInstanceOf(ConnectionError);
  });
});

describe('a pool', () => {
  test('spreads batches over its connections and keeps each batch in order', async () => {
    const { client, proxy } = await startProxied({ connections: 3 });
    for (let round = 0; round < 6; round++) {
      const [, value] = await Promise.all([client.set('k', round, FOREVER), client.get('k')]);
      expect(value).toBe(String(round));
    }
    expect(proxy.frames.map(({ requests }) => requests.length)).toEqual(times(6, () => 2));
    expect(new Set(proxy.frames.map(({ connection }) => connection)).size).toBe(3);
  });

  test('goes on through the connections that are left, and refills', async () => {
    const { client, proxy } = await startProxied({ connections: 3 });
    proxy.refusing = true;
    proxy.cut(1);
    await until(() => client.status === 'reconnecting');
    for (let count = 1; count <= 6; count++) expect(await client.incr('n')).toBe(count);
    proxy.refusing = false;
    await until(() => client.status === 'connected');
    expect(proxy.openSockets()).toBe(3);
  });
});
