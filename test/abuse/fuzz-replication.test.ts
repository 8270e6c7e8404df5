// A real replica follows a mock primary whose stream is damaged, and a real primary meets a mock replica.

import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { type WebSocket, WebSocketServer } from 'ws';
import { Slice } from '../../src/protocol/bytes.js';
import { FrameBuilder, FrameKind, STREAM_VERSION } from '../../src/replication/frame.js';
import type { Dice } from '../interop/differential/dice.js';
import { load } from '../persistence/exported.js';
import { temporaryDirectory } from '../persistence/support.js';
import { inStep, node } from '../replication/support.js';
import { until, type Wire } from '../support/wire.js';
import { anyRecord } from './effects.js';
import { fuzz, mutate, PATIENCE } from './fuzz.js';

const ID = 'ab'.repeat(8);
const JSON_TOKENS = [...'{}[]",:-', 'null', 'true', '1e99', '9007199254740992', '"__proto__":1,'];
const FLOATS = [NaN, Infinity, -1, 0.5, 2 ** 53 - 1, 2 ** 53].map((it) =>
  Buffer.from(new Float64Array([it]).buffer).toString('latin1'),
);
const BROADCAST = Buffer.from('\x01\0\x04\0newshello', 'latin1');
const TEXTS = ['', '[', 'null', '[0,"end",7]', '[0,"end","\\u001b[2J"]', '[2,null,{"code":1}]', '[1,"OK"]'];

const damageText = (dice: Dice, text: string) =>
  mutate(dice, Buffer.from(text), JSON_TOKENS).toString('latin1');

function anyStream(dice: Dice): (Buffer | string)[] {
  const builder = new FrameBuilder();
  const add = (data: Buffer, isBroadcast = false) => {
    const { bytes, length } = Slice.fromText(data.toString('latin1'));
    builder.add(bytes, 0, length, isBroadcast);
  };
  const greeting = JSON.stringify({
    origin: { lineage: ID, history: dice.pick([ID, 'cd'.repeat(8)]), epoch: 0, ancestors: [] },
    resumes: dice.percent(15),
  });
  let offset = dice.pick([0, 0, 1000, 2 ** 53 - 100]);
  const frames = [builder.greeting(offset, dice.percent(5) ? damageText(dice, greeting) : greeting)];
  const copiedAt = dice.pick([0, 0, 1, 3]);
  for (let i = 0, count = dice.between(1, 5); i < count; i++) {
    if (i === copiedAt) frames.push(builder.finish(FrameKind.Copied, offset));
    if (dice.percent(20)) {
      // The first piece of a record: it ends with an effect, or anywhere.
      const record = anyRecord(dice);
      add(record.subarray(0, dice.percent(80) ? -1 : dice.between(0, record.length)));
      frames.push(builder.finish(FrameKind.Changes, offset, true));
    }
    if (dice.percent(90)) add(anyRecord(dice));
    if (dice.percent(30)) add(dice.percent(80) ? BROADCAST : mutate(dice, BROADCAST), true);
    frames.push(builder.finish(FrameKind.Changes, (offset += dice.pick([0, 1, 1, 1, 5]))));
  }
  return frames.flatMap((it): (Buffer | string)[] => {
    const frame = Buffer.from(it);
    if (dice.percent(92)) return [frame];
    const header = () => Buffer.concat([mutate(dice, frame.subarray(0, 28), FLOATS), frame.subarray(28)]);
    return dice.pick([[header()], [mutate(dice, frame)], [frame, frame], [dice.pick(TEXTS), frame]]);
  });
}

/** Resolves once the replica has confirmed every byte, or has hung up. */
async function play(socket: WebSocket, stream: (Buffer | string)[]) {
  const sentBytes = stream.reduce((sum, it) => sum + (typeof it === 'string' ? 0 : it.length), 0);
  let outcome: string | undefined;
  socket.on('close', () => (outcome ??= 'refused'));
  socket.on('message', (data) => {
    const message = JSON.parse(`${data}`);
    if (message[1] === 'REPLACK' && message.at(-1) === sentBytes) outcome ??= 'taken';
  });
  for (const message of stream) socket.send(message);
  await until(() => outcome);
  return outcome!;
}

async function readEverything(wire: Wire) {
  const keys = await wire.run('KEYS *');
  if (keys.code) return expect(keys.code).toBe('LOADING');
  const peek = (key: string) => wire.call('KEYPEEK', Buffer.from(key, 'latin1'));
  // A copy may begin, or turn out to be damaged, after the keys were listed.
  const isFault = (reply) => reply?.code && reply.code !== 'LOADING';
  expect((await Promise.all(keys.map(peek))).filter(isFault)).toEqual([]);
}

test.for(['none', 'log'] as const)(
  'a replica with persistence %s takes any stream or hangs up, and then follows a real primary',
  PATIENCE,
  async (persistence) => {
    const dir = temporaryDirectory();
    const replica = await node({
      maxMemory: '8mb',
      channelHistory: ['*=5/1h'],
      persistence,
      ...(persistence === 'log' && { dir }),
    });
    const { wire } = replica;
    let heard = '';
    const mock = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    onTestFinished(() => mock.close());
    await once(mock, 'listening');
    const url = `ws://127.0.0.1:${(mock.address() as AddressInfo).port}`;
    // An address with nothing to say. Being sent there and back spares the wait before a retry.
    const mute = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    onTestFinished(() => mute.close());
    await once(mute, 'listening');
    for (const it of [mock, mute]) it.on('connection', (socket) => socket.on('error', () => {}));

    const outcomes = await fuzz(40, async (dice) => {
      const asked = new Promise<WebSocket>((resolve) => {
        const listen = (socket: WebSocket) =>
          socket.once('message', () => (mock.off('connection', listen), resolve(socket)));
        mock.on('connection', listen);
      });
      await wire.check([[`REPLICAOF ${url}`, 'OK']]);
      const outcome = await play(await asked, anyStream(dice));
      await readEverything(wire);
      // A new copy closes subscribers.
      const listener = await replica.connect();
      heard += JSON.stringify([
        await Promise.race([listener.run('RESUME news LAST 5'), listener.closed]),
        listener.inbox,
      ]);
      listener.socket.terminate();
      if (dice.percent(30) && (await wire.run('REPLICAOF NO ONE')) === 'OK') {
        await readEverything(wire);
        await Promise.all(['QPUSH 5 job', 'CLAIM fresh me 1000', 'RPUSH 1 x'].map((line) => wire.run(line)));
        if (persistence === 'log') await wire.check([['SAVE', 'OK']]);
      }
      await wire.check([[`REPLICAOF ws://127.0.0.1:${(mute.address() as AddressInfo).port}`, 'OK']]);
      return outcome;
    });
    expect(outcomes).toEqual(['refused', 'taken']);
    expect(heard).toContain('hello');

    const primary = await node();
    await primary.wire.run('SET sound 1');
    await wire.check([[`REPLICAOF ${primary.url}`, 'OK']]);
    await inStep(primary, replica);
    await wire.check([['KEYS *', ['sound']]]);
    await replica.close();
    if (persistence === 'log') expect(load(dir)).toMatchObject({ faults: [], entries: [{ key: 'sound' }] });
  },
);

test('a primary outlives any request for a stream, and any confirmation', PATIENCE, async () => {
  const primary = await node();
  const [history] = /[0-9a-f]{16}/.exec(await primary.wire.run('REPLPOSITION'))!;
  const numbers = ['-1', '0', '1', '24', '1000000', '9007199254740991', '9007199254740992', '-2', 'x', ''];
  const outcomes = await fuzz(60, async (dice) => {
    const position = dice.pick([null, { history, offset: dice.pick([0, 1, 1e6, 2 ** 53 - 1]) }]);
    // The primary only shows the address that a replica gives.
    const replica = {
      id: dice.between(1, 3),
      url: 'ws://127.0.0.1:1',
      position,
      keeps: null,
      lineage: ID,
      epoch: 0,
    };
    const slots = dice.times(0, 3, () => [dice.between(0, 16_383), dice.between(0, 16_383)]);
    const wanted = dice.pick([
      { kind: 'replica', ...replica },
      { kind: 'slots', slots },
      { kind: 'broadcasts' },
    ]);
    const request = JSON.stringify({ version: STREAM_VERSION, ...wanted });

    const { socket } = await primary.connect();
    let outcome: string | undefined;
    socket.removeAllListeners('message').on('close', () => (outcome ??= 'refused'));
    socket.on('message', (data, isBinary) => {
      if (isBinary || /"end"|"code"/.test(`${data}`)) outcome ??= isBinary ? 'sent' : 'refused';
    });
    const send = (...words: string[]) => socket.send(JSON.stringify([1, ...words]));
    send('REPLSYNC', dice.percent(50) ? damageText(dice, request) : request);
    await until(() => outcome);
    dice.times(1, 6, () => {
      if (dice.percent(10)) send('REPLSYNC', request);
      else send('REPLACK', ...dice.times(3, 3, () => dice.pick(numbers)));
    });
    expect(await primary.wire.run('INCR n')).toBeGreaterThan(0);
    expect(await primary.wire.run('INFO replication')).toContain('role:master');
    socket.close();
    await until(() => socket.readyState === socket.CLOSED);
    return outcome!;
  });
  expect(outcomes).toEqual(['refused', 'sent']);

  const replica = await node({ replicaOf: primary.url });
  await inStep(primary, replica);
  expect(await replica.wire.run('GET n')).toBe(await primary.wire.run('GET n'));
});

test('a primary outlives a caller that asks for its first stream and hangs up at once', async () => {
  const primary = await node();
  const { socket } = await primary.connect();
  socket.send(
    JSON.stringify([1, 'REPLSYNC', JSON.stringify({ version: STREAM_VERSION, kind: 'broadcasts' })]),
  );
  socket.close();
  await Promise.race([primary.closed, inStep(primary, await node({ replicaOf: primary.url }))]);
});
