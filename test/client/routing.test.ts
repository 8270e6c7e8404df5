// The cluster client's rules, against nodes that answer from a script: real ones cannot be made to refuse on cue.

import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { decodeMultiple, Encoder } from 'cbor-x';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { type WebSocket, WebSocketServer } from 'ws';
import { type ClusterOptions, connectCluster } from '../../src/client/cluster/index.js';
import * as places from '../../src/client/cluster/places.js';
import {
  AbortError,
  ConnectionError,
  LimitError,
  OutcomeUnknownError,
  TimeoutError,
} from '../../src/client/index.js';
import { nodePlatform } from '../../src/client/transport/node.js';
import { NO_KEYS, Scope } from '../../src/commands/command.js';
import { COMMANDS } from '../../src/commands/table.js';
import { slotOf } from '../../src/protocol/slots.js';
import { Remote } from '../../src/shell/remote.js';
import { failure, FOREVER, times, until } from './support.js';

const cbor = new Encoder({ useRecords: false, tagUint8Array: false, mapsAsObjects: false });
const SILENCE = Symbol();
const refuse = (code: string, message = 'on cue') => new Map(Object.entries({ code, message }));

/** One group of two nodes, of which the first leads. `answer` is given each command as words. */
async function scripted(options: ClusterOptions = {}) {
  const script = {
    revision: 1,
    primary: 0,
    offline: -1,
    heard: [] as string[],
    answer: (() => 'OK') as (line: string, node: number, socket: WebSocket) => unknown,
    failOver() {
      Object.assign(script, {
        revision: script.revision + 1,
        offline: script.primary,
        primary: 1 - script.primary,
      });
    },
  };
  const map = () => {
    const nodes = urls.map((url, node) => ({ url, respPort: null, online: node !== script.offline }));
    const group = {
      name: 'a',
      epoch: script.revision,
      slots: [[0, 16_383]],
      primary: urls[script.primary],
      nodes,
    };
    return Buffer.from(JSON.stringify({ revision: script.revision, self: '', groups: [group] }));
  };
  const servers = [0, 1].map((node) =>
    new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', (socket) =>
      socket.on('message', (frame: Buffer) => {
        for (const [id, ...args] of decodeMultiple(frame) as unknown as unknown[][]) {
          const line = args.join(' ');
          if (args[0] !== 'CLUSTER') script.heard.push(`${node}: ${line}`);
          if (node === script.offline) continue;
          const reply = args[0] === 'CLUSTER' ? map() : script.answer(line, node, socket);
          if (reply !== SILENCE)
            socket.send(cbor.encode(reply instanceof Map ? [id, null, reply] : [id, reply]));
        }
      }),
    ),
  );
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const urls: string[] = servers.map((server) => `ws://127.0.0.1:${(server.address() as AddressInfo).port}`);
  onTestFinished(() => servers.forEach((server) => server.close()));
  const client = await connectCluster(urls[1], { lifetime: FOREVER, ...options });
  onTestFinished(() => {
    for (const server of servers) for (const socket of server.clients) socket.terminate();
    return client.close();
  });
  await until(() => client.status === 'connected');
  return { script, client, urls };
}

test('the client finds the first key of each command where the server does, and knows every keyless one', () => {
  const neverSent =
    /SUBSCRIBE$|^((UN)?LIVE|RESUME|JOIN|LEAVE|MULTI|EXEC|DISCARD|(UN)?WATCH|HELLO|AUTH|RESET|QUIT)$/;
  for (const { name, keys, scope } of COMMANDS.filter(({ name }) => !neverSent.test(name))) {
    expect(places.isKeyless(name) || places.ON_CHANNEL.has(name), name).toBe(keys === NO_KEYS);
    if (scope === Scope.Listing || scope === Scope.Alone)
      expect(places.ON_ANY_NODE.has(name), name).toBe(false);
    if (keys === NO_KEYS) continue;
    expect(places.firstKeyAt(name), name).toBe(keys.first || keys.countAt + 1);
    expect(places.SEVERAL_KEYS.has(name), name).toBe(keys.countAt > 0 || keys.first !== keys.last);
  }
  for (const key of ['', 'é{ü}', 'ü'.repeat(256), '€'.repeat(257), 17]) {
    expect(places.slotOfRequest(['EXPIRING', 'PX', 5, 'incr', key])).toBe(slotOf(Buffer.from(`${key}`)));
  }
});

test('refused writes are sent again in order, as they were given, while reads go on', async () => {
  const { script, client } = await scripted();
  script.answer = (line) => (line.startsWith('GET') ? null : refuse('CLUSTERDOWN'));
  const value = Buffer.from('1');
  const writes = [client.set('k', value)];
  value.fill('x');
  await until(() => script.heard.length >= 2);
  writes.push(client.set('k', '2'));
  await until(() => script.heard.includes('0: SET k 2'));
  expect(await client.get('k')).toBe(null);
  const ran: string[] = [];
  script.answer = (line) =>
    ran.length === 0 && line !== 'SET k 1' ? refuse('TRYAGAIN') : (ran.push(line), 'OK');
  expect(await Promise.all(writes)).toEqual([true, true]);
  expect(ran).toEqual(['SET k 1', 'SET k 2']);
});

test('a primary that has restarted, and is still in the map, does not speak for its group', async () => {
  const { script, client } = await scripted();
  script.answer = (line, node) => (line === 'ROLE' ? [Buffer.from(['slave', 'master'][node])] : [0, 7][node]);
  const size = client.dbSize();
  await until(() => script.heard.includes('0: DBSIZE'));
  const asked = script.heard.length;
  await Promise.race([size, until(() => script.heard.length > asked)]);
  script.failOver();
  expect(await size).toBe(7);
});

test('within one turn, a read runs again behind a refused write, and an overtaken write fails', async () => {
  const { script, client } = await scripted();
  const replies = [
    refuse('TRYAGAIN'),
    Buffer.from('old'),
    'OK',
    Buffer.from('new'),
    refuse('TRYAGAIN'),
    'OK',
  ];
  script.answer = () => replies.shift();
  expect(await Promise.all([client.set('k', 'new'), client.get('k')])).toEqual([true, 'new']);
  const outcomes = await Promise.all([failure(client.set('k', 'first')), client.set('k', 'second')]);
  expect(outcomes).toMatchObject([{ code: 'TRYAGAIN' }, true]);
  expect(script.heard.slice(4)).toEqual(['0: SET k first', '0: SET k second']);
});

test('retries end with the cause, a timeout, a signal, a full queue or the close', async () => {
  const brief = await scripted({ retryMs: 50 });
  brief.script.answer = () => refuse('CLUSTERDOWN', 'etcd is out of reach');
  expect(await failure(brief.client.incr('k'))).toMatchObject({
    code: 'CLUSTERDOWN',
    message: 'etcd is out of reach',
  });

  const { script, client } = await scripted({ retryMs: Infinity, maxOfflineCommands: 2 });
  script.answer = (line) => (line === 'PING' ? 'PONG' : refuse('CLUSTERDOWN'));
  // The time may also run out with a try on its way.
  const late = await failure(client.with({ timeoutMs: 100 }).incr('k'));
  expect(late instanceof OutcomeUnknownError ? late.cause : late).toBeInstanceOf(TimeoutError);

  Object.assign(script, { revision: 2, primary: 2 });
  await until(() => client.status === 'reconnecting');
  const controller = new AbortController();
  const held = [client.with({ signal: controller.signal }).incr('k'), client.incr('other')].map(failure);
  expect((await failure(client.incr('k'))).message).toMatch(
    /a has no primary, and the offline queue is full/,
  );
  controller.abort();
  expect(await held[0]).toBeInstanceOf(AbortError);
  await client.close();
  expect(await held[1]).toEqual(new ConnectionError('The client is closed'));
});

test('the commands that wait for a primary are limited in size', async () => {
  const { script, client } = await scripted({ retryMs: Infinity });
  Object.assign(script, { revision: 2, primary: 2 });
  await until(() => client.status === 'reconnecting');
  const value = 'x'.repeat(2 ** 26);
  const held = times(16, () => failure(client.set('k', value)));
  expect(await failure(client.set('k', 'one more'))).toBeInstanceOf(LimitError);
  await client.close();
  for (const error of await Promise.all(held)) expect(error).toBeInstanceOf(ConnectionError);
});

test('a silent primary is given up once the map says so: its writes are in doubt, and the rest is sent again', async () => {
  const { script, client } = await scripted();
  script.answer = (line, node) => (node === 0 ? SILENCE : line.startsWith('INCR') ? 1 : null);
  const inDoubt = [client.incr('a'), client.blPop('b')].map(failure);
  const repeated = [client.get('c'), client.qTake('d', { waitMs: 60_000 })];
  await until(() => script.heard.length === 4);
  script.failOver();
  for (const error of await Promise.all(inDoubt)) expect(error).toBeInstanceOf(OutcomeUnknownError);
  expect(await Promise.all(repeated)).toEqual([null, null]);
  expect(await client.incr('e')).toBe(1);
  const again = script.heard.slice(4).sort();
  expect(again).toEqual(['1: GET c', '1: INCR e', expect.stringMatching(/^1: QTAKE d /)]);
  expect(Number(again[2].split(' ')[3])).toBeLessThan(60);
});

test('with repeatLostPops a pop whose socket broke is parked again', async () => {
  const { script, client } = await scripted({ repeatLostPops: true });
  const element = ['list', 'x'].map((text) => Buffer.from(text));
  script.answer = (_line, _node, socket) =>
    script.heard.length === 1 ? (socket.terminate(), SILENCE) : element;
  expect(await client.blPop('list')).toEqual({ key: 'list', value: 'x' });
  expect(script.heard).toEqual(['0: BLPOP list 0', '0: BLPOP list 0']);
});

test('wait stays behind a write that is being retried, and never vouches for what a replaced primary had', async () => {
  const { script, client } = await scripted();
  const replies = [refuse('TRYAGAIN')];
  script.answer = () => replies.shift() ?? 1;
  expect(await Promise.all([client.incr('k'), client.wait(1)])).toEqual([1, 1]);
  expect(script.heard).toEqual(['0: INCR k', '0: INCR k', '0: WAIT 1 0']);

  await client.incr('k');
  script.failOver();
  const errors = await Promise.all([client.wait(1), client.wait(1)].map(failure));
  for (const error of errors) expect(error).toBeInstanceOf(OutcomeUnknownError);
  expect(await Promise.all([client.incr('k'), client.wait(1)])).toEqual([1, 1]);
});

const shellAt = (url: string, ca?: string) => {
  const ignore = () => {};
  const remote = new Remote(
    nodePlatform(ca),
    new URL(url),
    {},
    { replied: ignore, heard: ignore, lost: ignore, moved: ignore },
  );
  onTestFinished(() => remote.disconnect());
  return (name: string, ...args: string[]) =>
    remote.send(
      name,
      args.map((arg) => Buffer.from(arg)),
      new AbortController().signal,
    );
};

test('the shell takes its sign-in to the next node, and leaves nodes that point at each other', async () => {
  const { script, urls } = await scripted();
  const run = shellAt(urls[0]);
  script.answer = (line, node) => (line.startsWith('GET') ? refuse('MOVED', `1 ${urls[1 - node]}`) : 'OK');
  await run('AUTH', 'ann', 'secret');
  expect(await failure(run('GET', 'k'))).toMatchObject({ code: 'MOVED' });
  expect(script.heard).toEqual(
    times(9, (hop) => [`${hop % 2}: AUTH ann secret`, `${hop % 2}: GET k`]).flat(),
  );
});

test('neither the client nor the shell is led from TLS to a node without it', async () => {
  const { script, urls } = await scripted();
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
  const group = {
    name: 'a',
    epoch: 1,
    slots: [[0, 16_383]],
    primary: urls[0],
    nodes: [{ url: urls[0], online: true }],
  };
  const map = Buffer.from(JSON.stringify({ revision: 1, groups: [group] }));
  const server = createServer({ cert, key }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  new WebSocketServer({ server }).on('connection', (socket) =>
    socket.on('message', (frame: Buffer) => {
      for (const [id, name] of decodeMultiple(frame) as unknown as unknown[][])
        socket.send(
          cbor.encode(name === 'CLUSTER' ? [id, map] : [id, null, refuse('MOVED', `1 ${urls[0]}`)]),
        );
    }),
  );
  await once(server, 'listening');
  const url = `wss://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = await connectCluster(url, { ca: cert, retryMs: 0 });
  onTestFinished(() => client.close());
  await expect(client.get('k')).rejects.toThrow('has no TLS');
  await expect(shellAt(url, cert)('GET', 'k')).rejects.toThrow('has no TLS');
  expect(script.heard).toEqual([]);
});

test('bad addresses and options are refused before anything is opened', async () => {
  await expect(connectCluster([])).rejects.toThrow('The number of addresses must be a number from 1');
  await expect(connectCluster(['http://127.0.0.1:1'])).rejects.toThrow('ws:// or wss://');
  const { client } = await scripted();
  await expect(scripted({ retryMs: -1 })).rejects.toThrow('retryMs must be');
  expect(() => client.with({ readFrom: 'nearest' as any })).toThrow('readFrom must be primary or replica');
  await expect(client.mGet(['a'], { split: 1 as any })).rejects.toThrow('split must be true or false');
});
