// The server's own readers and writers, held against cbor-x and JSON.

import { Decoder } from 'cbor-x';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Batch } from '../../src/protocol/batch.js';
import { Slice } from '../../src/protocol/bytes.js';
import { CborReader } from '../../src/protocol/cbor-reader.js';
import { CborWriter } from '../../src/protocol/cbor-writer.js';
import { Format } from '../../src/protocol/format.js';
import { toInt64 } from '../../src/protocol/int64.js';
import { JsonReader } from '../../src/protocol/json-reader.js';
import { JsonWriter } from '../../src/protocol/json-writer.js';
import type { ReplyWriter } from '../../src/protocol/reply-writer.js';
import { createWriters } from '../../src/protocol/writers.js';
import { encode } from '../support/wire.js';

function parse(input: Uint8Array, format: Format) {
  const batch = new Batch();
  batch.load(input, format);
  new (format === Format.Cbor ? CborReader : JsonReader)(batch).read();
  return Array.from({ length: batch.count }, (_, request) => {
    const args = Array.from({ length: batch.argumentCountOf(request) }, (_, i) =>
      batch.slice(batch.firstArgumentOf(request) + i).toBuffer(),
    );
    return [batch.idOf(request), ...(batch.faultOf(request) ? [batch.faultOf(request)?.code] : args)];
  });
}

const id = fc.integer({ min: 1, max: 2 ** 32 - 1 });
const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const text = fc.string({ unit: 'binary', maxLength: 100, size: 'max' });
const fraction = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((it) => !Number.isInteger(it));
const requests = (argument: fc.Arbitrary<any>) =>
  fc.array(fc.tuple(id, fc.array(argument, { minLength: 1 })).map(([first, rest]) => [first, ...rest]));
const asBytes = ([first, ...rest]: any[]) => [
  first,
  ...rest.map((it) => Buffer.from(it instanceof Uint8Array ? it : String(it))),
];

test('reads what cbor-x writes', () => {
  const argument = fc.oneof(
    text,
    fc.uint8Array({ maxLength: 300, size: 'max' }),
    fc.maxSafeInteger(),
    int64,
    fraction,
  );
  fc.assert(
    fc.property(requests(argument), (sent) => {
      expect(parse(Buffer.concat(sent.map(encode)), Format.Cbor)).toEqual(sent.map(asBytes));
    }),
  );
});

test('reads what JSON.stringify writes', () => {
  fc.assert(
    fc.property(
      requests(fc.oneof(text, fc.maxSafeInteger(), fraction)),
      fc.constantFrom('\n', '\r\n\r\n'),
      (sent, gap) => {
        const frame = Buffer.from(sent.map((it) => JSON.stringify(it)).join(gap));
        expect(parse(frame, Format.Json)).toEqual(sent.map(asBytes));
      },
    ),
  );
});

test('a frame that is cut short runs nothing, and no damage makes a reader throw', () => {
  const anything = requests(fc.oneof(text, fc.jsonValue())).filter((sent) => sent.length > 0);
  fc.assert(
    fc.property(anything, fc.boolean(), fc.nat(), fc.nat(255), (sent, json, at, byte) => {
      const frame = Buffer.concat(sent.map((it) => (json ? Buffer.from(JSON.stringify(it)) : encode(it))));
      const format = json ? Format.Json : Format.Cbor;
      expect(parse(frame, format).map(([first]) => first)).toEqual(sent.map(([first]) => first));
      expect(parse(frame.subarray(0, -1), format).every(([, fault]) => fault === 'PROTOCOL')).toBe(true);
      frame[at % frame.length] = byte;
      parse(frame, format);
    }),
    { numRuns: 500 },
  );
});

/** Strings are stored data. Arrays of odd length are written as if their length were not known in advance. */
function write(writer: ReplyWriter, value: any) {
  if (value === null) return writer.null();
  if (typeof value === 'string') return writer.bulk(Slice.fromText(Buffer.from(value).toString('latin1')));
  if (typeof value === 'bigint') return writer.integer(toInt64(value)!);
  if (typeof value === 'number') return writer.double(value);
  const mark = value.length % 2 ? writer.openArray() : writer.array(value.length);
  for (const element of value) write(writer, element);
  if (value.length % 2) writer.closeArray(mark as number, value.length);
}

const reply = (leaf: fc.Arbitrary<unknown>) =>
  fc.letrec((tie) => ({ value: fc.oneof({ maxDepth: 3 }, leaf, fc.array(tie('value'), { maxLength: 30 })) }))
    .value;

function written(writer: ReplyWriter, first: number, value: unknown) {
  writer.begin(first);
  write(writer, value);
  writer.end();
  return writer.take();
}

const mapLeaves = (value: any, change: (leaf: any) => unknown): unknown =>
  Array.isArray(value) ? value.map((it) => mapLeaves(it, change)) : change(value);

test('writes the same shortest CBOR as cbor-x', () => {
  const small = fc.bigInt({ min: -(2n ** 31n), max: 2n ** 32n - 1n });
  const forCborX = (leaf: any) =>
    typeof leaf === 'string'
      ? Buffer.from(leaf)
      : leaf !== null && BigInt.asIntN(33, leaf) === leaf
        ? Number(leaf)
        : leaf;
  const large = int64.filter((it) => BigInt.asIntN(33, it) !== it);
  fc.assert(
    fc.property(id, reply(fc.oneof(fc.constant(null), text, small, large)), (first, value) => {
      expect(written(new CborWriter(), first, value)).toEqual(encode([first, mapLeaves(value, forCborX)]));
    }),
  );
});

test('writes floats exactly, in their shortest form', () => {
  const decoder = new Decoder();
  const floats = fc.oneof(
    fc.double({ noNaN: true }),
    fc.float({ noNaN: true }),
    fc.integer({ min: -70_000, max: 70_000 }),
  );
  fc.assert(
    fc.property(
      floats,
      (value) => void expect(decoder.decode(written(new CborWriter(), 1, value))[1]).toBe(value),
    ),
    { numRuns: 2000 },
  );
  // Examples from RFC 8949, appendix A.
  const examples = { f93e00: 1.5, f97bff: 65504, f90001: 2 ** -24, f9fc00: -Infinity, fa47c35000: 100_000 };
  for (const [hex, value] of Object.entries(examples)) {
    expect(written(new CborWriter(), 1, value).toString('hex')).toBe(`8201${hex}`);
  }
});

test('writes the same JSON as JSON.stringify', () => {
  const leaf = fc.oneof(fc.constant(null), text, fraction, fc.maxSafeInteger().map(BigInt));
  fc.assert(
    fc.property(id, reply(leaf), (first, value) => {
      const plain = mapLeaves(value, (it) => (typeof it === 'bigint' ? Number(it) : it));
      expect(written(new JsonWriter(), first, value).toString()).toBe(`${JSON.stringify([first, plain])}\n`);
    }),
  );
});

test('a whole short reply has the same bytes as one written in parts, in every format', () => {
  for (const [whole, parts] of Object.values(createWriters()).map((it) => [it, createWriters()[it.format]])) {
    for (const id of [1, 23, 24, 255, 256, 65_535, 65_536, 2 ** 32 - 1]) {
      for (let length = 0; length < 300; length++) {
        const value = Slice.fromText('abcdefg'.repeat(50).slice(0, length));
        whole.answerWith(id, value.bytes, 0, length);
        whole.answerOk(id);
        for (const write of [() => parts.bulk(value), () => parts.ok()]) {
          parts.begin(id);
          write();
          parts.end();
        }
      }
      expect(whole.take().equals(parts.take())).toBe(true);
    }
  }
});
