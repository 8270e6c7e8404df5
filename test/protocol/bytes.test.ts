import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Bytes, moveBytes } from '../../src/protocol/bytes.js';

test('a move of any length and overlap does what copyWithin does', () => {
  const place = fc.oneof(fc.nat(8), fc.nat(300));
  const property = fc.property(place, place, place, (from, to, length) => {
    const expected = Buffer.from(Array.from({ length: 600 }, (_, at) => at % 251));
    const bytes = new Bytes(new SharedArrayBuffer(expected.length));
    bytes.buffer.set(expected);
    moveBytes(bytes, from, to, length);
    expect(bytes.buffer.equals(expected.copyWithin(to, from, from + length))).toBe(true);
  });
  fc.assert(property, { numRuns: 3000 });
});
