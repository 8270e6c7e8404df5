// The limits that take gigabytes or minutes to reach, so only FULL_SIZE runs them.

import { describe, expect, test } from 'vitest';
import { KIB, MIB } from '../support/heap.js';
import { bulk } from '../support/resp.js';
import { FULL_SIZE } from '../support/size.js';
import { type Argument, encode, until, type Wire } from '../support/wire.js';
import { serveCapped } from './capped.js';

const range = (from: number, count: number) => Array.from({ length: count }, (_, i) => from + i);

/** Each command in a frame of its own. Returns the reply to EXEC. */
async function transact(wire: Wire, steps: Argument[][]) {
  for (const step of [['MULTI'], ...steps]) await wire.callWith(step);
  return wire.run('EXEC');
}

/** The size and the start of a reply that is too large to decode. */
function rawReply(wire: Wire, command: Argument[]) {
  wire.socket.removeAllListeners('message').send(encode([1, ...command]));
  return new Promise<{ length: number; start: string }>((resolve) =>
    wire.socket.once('message', (data: Buffer) =>
      resolve({ length: data.length, start: data.toString('latin1', 0, 99) }),
    ),
  );
}

describe.runIf(FULL_SIZE)('at full size', { timeout: 900_000 }, () => {
  test('a frame, and a RESP request: 128 MiB', async () => {
    const server = await serveCapped(1536);
    const [wire, client] = [await server.connect(), await server.resp()];
    const half = Buffer.alloc(64 * MIB);
    const command = (sizeBytes: number) => ['HMGET', 'k', half, half.subarray(0, sizeBytes - 64 * MIB - 20)];
    expect(encode([1, ...command(128 * MIB)])).toHaveLength(128 * MIB);
    expect(await wire.callWith(command(128 * MIB))).toEqual([null, null]);
    void wire.callWith(command(128 * MIB + 1));
    expect(await wire.closed).toMatchObject({ code: 1006 });

    const send = (sizeBytes: number) => {
      const start = `*4\r\n${bulk('HMGET')}${bulk('k')}${bulk('x'.repeat(64 * MIB))}`;
      client.write(start + bulk('x'.repeat(sizeBytes - start.length - 13)));
    };
    send(128 * MIB);
    expect(await client.next()).toEqual([[null, null]]);
    send(128 * MIB + 1);
    expect(await client.closed).toMatch(/^-LIMIT the size of the request in bytes is 134217729/);
  });

  test('a reply: 512 MiB', async () => {
    const server = await serveCapped(3072, '--max-memory 256mb');
    const wire = await server.connect();
    await wire.run(`SETRANGE a ${64 * MIB - 1} x`);
    await wire.run(`SETRANGE b ${64 * MIB - 100} x`);
    expect((await rawReply(wire, ['MGET', ...'aaaaaaab'])).length).toBeGreaterThan(512 * MIB - 100);
    expect((await rawReply(wire, ['MGET', ...'aaaaaaaa'])).start).toMatch(/LIMIT.*size of the reply/s);
  });

  test('random members whose size is only found by writing them', async () => {
    const server = await serveCapped(2048);
    const [wire, client] = [await server.connect(), await server.resp()];
    await wire.call('SADD', 'k', '');
    // Each is one byte in CBOR, and six in RESP.
    client.send('SRANDMEMBER k -100000000');
    await new Promise((resolve) => client.socket.once('data', resolve));
    expect((await client.next())[0].error).toMatch(/^LIMIT the size of the reply/);
    expect((await rawReply(wire, ['SRANDMEMBER', 'k', -1e8])).length).toBe(1e8 + 7);
  });

  test('the commands of a transaction: 256 MiB', async () => {
    const wire = await (await serveCapped(2048)).connect();
    // Each step has 8 bytes for itself and for each argument.
    const step = (sizeBytes: number) => ['HGET', 'k', Buffer.alloc(sizeBytes - 5 - 32)];
    const steps = (extra: number) => [...Array(3).fill(step(64 * MIB)), step(64 * MIB + extra)];
    expect(await transact(wire, steps(0))).toEqual([null, null, null, null]);
    expect(await transact(wire, steps(1))).toMatchObject({ code: 'EXECABORT' });
  });

  test('the keys of a transaction: 1048576', async () => {
    const wire = await (await serveCapped(2048)).connect();
    const steps = (count: number) => [
      ['INCR', 0],
      ['EXISTS', ...range(0, 2 ** 19)],
      ['EXISTS', ...range(2 ** 19, count - 2 ** 19)],
    ];
    expect(await transact(wire, steps(2 ** 20 + 1))).toMatchObject({ code: 'LIMIT' });
    expect(await transact(wire, steps(2 ** 20))).toEqual([1, 1, 0]);
  });

  test('input that waits: 256 MiB', async () => {
    const server = await serveCapped(1536);
    const [client, other] = [await server.resp(), await server.connect()];
    const send = (count: number) =>
      client.send('BLPOP q 0', ...Array(count).fill(`HGET k ${'f'.repeat(MIB)}`));
    send(255);
    await until(async () => Number(/qbuf=(\d{9})/.exec(await other.run('CLIENT LIST'))?.[1]) > 255 * MIB);
    await other.run('RPUSH q job');
    expect(await client.next(256)).toEqual([['q', 'job'], ...Array(255).fill(null)]);
    send(256);
    expect(await client.closed).toMatch(/^-LIMIT the input waiting/);
  });

  test.each([
    ['watches', 60 * KIB, 1000, (name: string) => ['WATCH', name]],
    ['subscriptions', 4000, 10_000, (name: string) => ['SUBSCRIBE', name]],
    ['presence', 1024, 1000, (name: string) => ['JOIN', name.slice(0, 12), name]],
  ])('the memory for %s: 256 MiB', async (_, sizeBytes, perConnection, command) => {
    const server = await serveCapped(1536);
    let [accepted, refusal] = [0, undefined as unknown];
    while (!refusal) {
      const wire = await server.connect();
      const names = range(accepted, perConnection).map((number) => `${number}`.padEnd(sizeBytes, '.'));
      const replies = await Promise.all(names.map((name) => wire.callWith(command(name))));
      refusal = replies.find((reply) => reply?.code);
      accepted += replies.filter((reply) => !reply?.code).length;
      expect(accepted * sizeBytes).toBeLessThanOrEqual(256 * MIB);
    }
    expect(refusal).toMatchObject({ code: 'OOM' });
    expect(accepted * sizeBytes).toBeGreaterThan(100 * MIB);
  });

  test('the result of a union: 67108864 members', async () => {
    const wire = await (await serveCapped(8192, '--max-memory 4gb')).connect();
    const SETS = 64;
    const members = Buffer.alloc(5 * 2 ** 16, 0x44);
    for (let from = 0; from < 2 ** 26; from += 2 ** 16) {
      for (let i = 0; i < 2 ** 16; i++) members.writeUInt32BE(from + i, 5 * i + 1);
      const start = encode([4e9, 'SADD', from >> 20]).subarray(1);
      wire.socket.send(Buffer.concat([Buffer.from([0x9a, 0, 1, 0, 3]), start, members]));
      await wire.run('PING');
    }
    await wire.run('SADD one more');
    expect((await rawReply(wire, ['SUNION', ...range(0, SETS)])).length).toBe(5 * 2 ** 26 + 7);
    expect((await rawReply(wire, ['SUNION', ...range(0, SETS), 'one'])).start).toMatch(/LIMIT.*is 67108865/s);
  });
});
