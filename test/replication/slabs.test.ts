import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { Backlog } from '../../src/replication/backlog.js';
import { STREAM_VERSION } from '../../src/replication/frame.js';
import { Slabs } from '../../src/replication/slabs.js';
import { Stream } from '../../src/replication/stream.js';
import { until } from '../support/wire.js';
import { node } from './support.js';

const FRAME_BYTES = 300_000;
const frameOf = (number) => Buffer.alloc(FRAME_BYTES, `frame ${number};`);

/** The backlog keeps three frames, so only the stream's holds keep the others from being overwritten. */
function setUp() {
  const slabs = new Slabs();
  const backlog = new Backlog(2 ** 20, slabs);
  const { port1, port2 } = new MessageChannel();
  const stream = new Stream(1, { kind: 'broadcasts' }, true, port1, slabs, 2 ** 30, () => {});
  let made = 0;
  const make = () => backlog.add(frameOf(made), ++made, false);
  const receive = () => receiveMessageOnPort(port2)?.message.frame;
  return { stream, make, receive, port1, port2 };
}

/** How many different slabs the next frames lie in. */
const slabsOf = (make, frames) => new Set(Array.from({ length: frames }, () => make().buffer));

test('frames that wait for a slow node keep their bytes, and their slabs are used again once it has them', async () => {
  const { stream, make, receive, port1, port2 } = setUp();
  const used = new Set();
  for (let round = 0, taken = 0; round < 3; round++) {
    for (let i = 0; i < 80; i++) {
      const frame = make();
      used.add(frame.buffer);
      stream.send(frame);
    }
    while (taken < 80 * (round + 1)) {
      for (let frame; (frame = receive());) expect(frameOf(taken++).equals(frame)).toBe(true);
      port2.postMessage({ kind: 'taken', bytes: taken * FRAME_BYTES });
      await once(port1, 'message');
    }
  }
  // Thirteen frames fill a slab.
  expect(used.size).toBeLessThanOrEqual(8);
  port2.close();
});

test('frames that were posted before a stream ended keep their bytes until the other thread has closed the port', async () => {
  const { stream, make, receive, port1, port2 } = setUp();
  const first = make();
  stream.send(first);
  stream.end('it was dismissed');
  expect(slabsOf(make, 60).size).toBe(3);
  expect(frameOf(0).equals(receive())).toBe(true);
  port2.close();
  await once(port1, 'close');
  slabsOf(make, 60);
  expect(frameOf(0).equals(first)).toBe(false);
});

test('a node cannot confirm more than it was sent, which would free frames that are still to go', async () => {
  const { socket } = await (await node()).connect();
  const replies: string[] = [];
  let receivedBytes = 0;
  socket.removeAllListeners('message').on('message', (data: Buffer, isBinary) => {
    if (isBinary) receivedBytes += data.length;
    else replies.push(`${data}`);
  });
  const ask = async (...words: unknown[]) => {
    socket.send(JSON.stringify([1, ...words]));
    await until(() => replies.length > 0);
    return replies.pop();
  };
  await ask('REPLSYNC', JSON.stringify({ version: STREAM_VERSION, kind: 'broadcasts' }));
  await until(() => receivedBytes > 0);
  expect(await ask('REPLACK', -1, 0, 2 ** 30)).toMatch(/confirms 1073741824 bytes, and only \d+ were sent/);
  expect(await ask('REPLACK', -1, 0, receivedBytes)).toContain('OK');
});
