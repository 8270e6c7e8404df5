import { expect, test } from 'vitest';
import { Backlog } from '../../src/engine/backlog.js';
import { Batch } from '../../src/protocol/batch.js';
import { CommandError } from '../../src/protocol/errors.js';
import { Format } from '../../src/protocol/format.js';

function frame(format: Format, ...requests: (string | CommandError)[]) {
  const batch = new Batch();
  batch.format = format;
  for (const [id, request] of requests.entries()) {
    batch.addRequest(id);
    if (typeof request === 'string') batch.addText(request);
    else batch.fail(request);
  }
  return batch;
}

function holding(batch: Batch) {
  const backlog = new Backlog();
  backlog.add(batch, 0);
  return backlog;
}

function finish(backlog: Backlog) {
  const batch = backlog.first!;
  backlog.advanceTo(batch.count);
  expect(backlog).toMatchObject({ isEmpty: true, sizeBytes: 0 });
  return batch;
}

test("a finished batch serves the next connection, with nothing of the last one's in it", () => {
  const used = finish(holding(frame(Format.Json, new CommandError('ERR', 'no'), 'secret', 'more')));
  const [next, other] = [holding(frame(Format.Resp2, 'PING')), holding(frame(Format.Cbor, 'TIME'))];
  expect(next.first).toBe(used);
  expect(other.first).not.toBe(used);
  expect([used.format, used.count, used.argumentCountOf(0), used.faultOf(0)]).toEqual([
    Format.Resp2,
    1,
    1,
    undefined,
  ]);
  expect(used.bytes.buffer.toString('latin1', used.startOf(0), used.usedBytes)).toBe('PING');
});

test('neither a large batch nor any number of small ones is kept', () => {
  const large = finish(holding(frame(Format.Cbor, 'x'.repeat(40_000))));
  const crowd = () => Array.from({ length: 100 }, () => holding(frame(Format.Cbor, 'PING'))).map(finish);
  const [first, second] = [crowd(), crowd()];
  expect(first).not.toContain(large);
  expect(second.filter((batch) => first.includes(batch))).toHaveLength(64);
});
