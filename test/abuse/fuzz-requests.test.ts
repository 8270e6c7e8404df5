// Damaged requests, first to each reader alone and then to a server. Closing the server audits its store.

import { Decoder } from 'cbor-x';
import { expect, test } from 'vitest';
import { Batch } from '../../src/protocol/batch.js';
import { CborReader } from '../../src/protocol/cbor-reader.js';
import { Format } from '../../src/protocol/format.js';
import { JsonReader } from '../../src/protocol/json-reader.js';
import { RespReader } from '../../src/protocol/resp-reader.js';
import type { Dice } from '../interop/differential/dice.js';
import { serveResp } from '../support/resp.js';
import { MODELS } from '../support/server.js';
import { encode, until, type Wire } from '../support/wire.js';
import { fuzz, PATIENCE } from './fuzz.js';
import { anyCommand, anyInput, FURNITURE } from './requests.js';

function requestsIn(batch: Batch, inputBytes: number) {
  // A number of one byte can be written out as three, and an argument's place takes eight.
  expect(batch.bytes.length + batch.args.byteLength).toBeLessThan(1024 + 32 * inputBytes);
  return Array.from({ length: batch.count }, (_, request) => {
    const words = Array.from({ length: batch.argumentCountOf(request) }, (_, i) => {
      const word = batch.slice(batch.firstArgumentOf(request) + i);
      if (word.start + word.length > batch.usedBytes) expect.fail('an argument reaches past the input');
      return word.text();
    });
    return { id: batch.idOf(request), words, fault: batch.faultOf(request)?.code };
  });
}

const decoder = new Decoder({ useRecords: false });
/** Each string whole, so that no line break or bracket in one is taken for the end of a request. */
const JSON_REQUEST = /\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]/gs;

test.for(['CBOR', 'JSON'] as const)(
  'a %s frame is refused, or read as a library reads it',
  PATIENCE,
  async (name) => {
    const outcomes = await fuzz(2000, (dice) => {
      const input = anyInput(dice, name);
      const batch = new Batch();
      batch.load(input, name === 'CBOR' ? Format.Cbor : Format.Json);
      new (name === 'CBOR' ? CborReader : JsonReader)(batch).read();
      const read = requestsIn(batch, input.length);
      if (read.at(-1)?.id === 0) {
        expect(read.filter(({ fault, words }) => !fault || words.length > 0)).toEqual([]);
        return 'refused whole';
      }
      if (read.some(({ fault }) => fault)) return 'refused in part';
      if (input.length === 0) return 'read';

      const theirs: any[][] =
        name === 'CBOR'
          ? (decoder.decodeMultiple(input) as any)
          : (input.toString().match(JSON_REQUEST) ?? []).map((it) => JSON.parse(it));
      expect(read.map(({ id, words }) => [id, words.length])).toEqual(
        theirs.map((it) => [Number(it[0]), it.length - 1]),
      );
      const differing = read.flatMap(({ words }, request) =>
        words.filter((word, i) => {
          const other = theirs[request][i + 1];
          const bytes = Buffer.from(word, 'latin1');
          if (other instanceof Uint8Array) return !bytes.equals(other);
          // Decoders differ in how they mend text that is not UTF-8. The server keeps its bytes.
          if (typeof other === 'string') return !bytes.toString().includes('\ufffd') && `${bytes}` !== other;
          return Number(word.replace('inf', 'Infinity')) !== Number(other);
        }),
      );
      expect(differing).toEqual([]);
      return 'read';
    });
    expect(outcomes).toEqual(['read', 'refused in part', 'refused whole']);
  },
);

function readResp(input: Buffer, cuts: number[]) {
  const reader = new RespReader(new Batch());
  const read = [0, ...cuts].flatMap((from, i) => {
    const batch = reader.broken ? undefined : reader.read(input.subarray(from, cuts[i]));
    return batch ? requestsIn(batch, input.length) : [];
  });
  return JSON.stringify([read, reader.broken, reader.unfinishedBytes]);
}

test('RESP reads the same whole, cut at any byte, and a byte at a time', PATIENCE, async () => {
  const outcomes = await fuzz(100, (dice) => {
    const input = anyInput(dice, 'RESP').subarray(0, 200);
    const whole = readResp(input, []);
    const everywhere = Array.from({ length: input.length - 1 }, (_, i) => i + 1);
    expect(readResp(input, everywhere)).toBe(whole);
    expect(everywhere.filter((at) => readResp(input, [at]) !== whole)).toEqual([]);
    const [, broken, unfinishedBytes] = JSON.parse(whole);
    return broken ? 'refused' : unfinishedBytes > 0 ? 'unfinished' : 'read';
  });
  expect(outcomes).toEqual(['read', 'refused', 'unfinished']);
});

const furnish = (wire: Wire) => Promise.all(['FLUSHALL', ...FURNITURE].map((line) => wire.run(line)));
/** Nothing that a few changed bytes could turn into a command on other connections, or on another server. */
const onKeys = (dice: Dice): string[] => {
  const words = anyCommand(dice);
  return /^(CLIENT|CONFIG|CLUSTER|WAIT)$/.test(words[0]) ? onKeys(dice) : words;
};

test('a server outlives damaged input on both ports', PATIENCE, async () => {
  const server = await serveResp({ maxMemory: '16mb' });
  const admin = await server.connect();
  const outcomes = await fuzz(40, async (dice) => {
    await furnish(admin);
    const [wire, client] = [await server.connect(), await server.resp()];
    // The replies to damaged ids could be taken for those of other requests, so they are only searched.
    let isDone = false;
    wire.socket
      .removeAllListeners('message')
      .on('message', (data: Buffer) => (isDone ||= data.includes('the end')));
    for (let i = 0; i < 20; i++) {
      const name = dice.pick(['CBOR', 'JSON'] as const);
      wire.socket.send(anyInput(dice, name, onKeys), { binary: name === 'CBOR' });
    }
    wire.socket.send(Buffer.concat([encode([1, 'RESET']), encode([2, 'ECHO', 'the end'])]));
    client.socket.end(Buffer.concat(dice.times(1, 3, () => anyInput(dice, 'RESP', onKeys))));
    await until(() => isDone);
    wire.socket.terminate();
    return /-ERR Protocol error|-LIMIT/.test(await client.closed) ? 'refused' : 'served';
  });
  expect(outcomes).toEqual(['refused', 'served']);
});

test.for(MODELS)('under %s every command answers whatever its arguments are', PATIENCE, async (isolation) => {
  const server = await serveResp({ isolation, maxMemory: '16mb' });
  const admin = await server.connect();
  const succeeded = new Set<string>();
  await fuzz(60, async (dice) => {
    await furnish(admin);
    const wire = await server.connect();
    const commands = dice.times(60, 60, () => anyCommand(dice)).filter((it) => !it.includes('KILL'));
    const replies = commands.map((it) => wire.callWith(it.map((word) => Buffer.from(word, 'latin1'))));
    const { lastId } = wire;
    void wire.run('RESET');
    // Whatever has parked is cancelled.
    for (let id = 1; id <= lastId; id++) void wire.call('CANCEL', id);
    for (const [i, reply] of (await Promise.all(replies)).entries())
      if (!reply?.code && reply !== 'QUEUED') succeeded.add(commands[i][0]);
    wire.socket.terminate();
    return 'answered';
  });
  // Arguments that were always refused would prove little.
  expect(succeeded.size).toBeGreaterThan(170);
});
