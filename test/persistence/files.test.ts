import { appendFileSync, copyFileSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type Effects, NO_EXPIRY } from '../../src/effects/format.js';
import { BadEffect, EffectReader } from '../../src/effects/reader.js';
import { EffectWriter } from '../../src/effects/writer.js';
import { lockDirectory, pathOf, surveyDirectory } from '../../src/persistence/directory.js';
import { Disk } from '../../src/persistence/disk.js';
import { readFrame } from '../../src/persistence/file-reader.js';
import { FileWriter } from '../../src/persistence/file-writer.js';
import { readHistory } from '../../src/persistence/history.js';
import {
  FILE_HEADER_BYTES,
  type FileKind,
  FRAME_HEADER_BYTES,
  FrameFlag,
} from '../../src/persistence/layout.js';
import { Slice } from '../../src/protocol/bytes.js';
import { temporaryDirectory } from './support.js';

type Call = [name: string, ...fields: unknown[]];

function recorder(calls: Call[]) {
  const plain = (field: unknown) => (field instanceof Slice ? field.text() : field);
  const get =
    (_: object, name: string) =>
    (...fields: unknown[]) =>
      calls.push([name, ...fields.map(plain)]);
  return new Proxy({}, { get }) as Effects;
}

function encode(calls: Call[]) {
  const writer = new EffectWriter();
  for (const [name, ...fields] of calls) {
    (writer as any)[name](...fields.map((it) => (typeof it === 'string' ? Slice.fromText(it) : it)));
  }
  return new Slice(writer.bytes, 0, writer.length);
}

describe('effects', () => {
  test('are decoded as they were written', () => {
    const text = fc
      .uint8Array({ maxLength: 400, size: 'max' })
      .map((it) => Buffer.from(it).toString('latin1'));
    const count = fc.integer({ min: 0, max: 2 ** 32 - 1 });
    const time = fc.integer({ min: 1, max: 2 ** 52 });
    const deadlineMs = fc.oneof(fc.constant(0), time, fc.bigInt(2n ** 53n, 2n ** 63n - 1n));
    const expiry = fc.oneof(
      deadlineMs.map((it) => ({ ...NO_EXPIRY, deadlineMs: it })),
      fc.record({ deadlineMs, idleMs: time, idleDeadlineMs: time }, { noNullPrototype: true }),
    );
    const end = fc.boolean();
    const oneOf = (shapes: Record<string, fc.Arbitrary<unknown>[]>) =>
      fc.oneof(...Object.entries(shapes).map(([name, fields]) => fc.tuple(fc.constant(name), ...fields)));
    const onKey = oneOf({
      endRecord: [],
      flush: [],
      putString: [text, expiry, text],
      putCollection: [text, expiry, fc.integer({ min: 1, max: 4 })],
      remove: [text],
      rename: [text, text],
      setExpiry: [text, expiry],
      keepAlive: [text, time],
    });
    const onValue = oneOf({
      writeString: [count, text],
      push: [end, text],
      drop: [end, count],
      insert: [count, text],
      replace: [count, text],
      removeEqual: [end, count, text],
      setField: [text, text],
      addMember: [text],
      setScore: [text, fc.double({ noNaN: true })],
      removeMember: [text],
      removeRanks: [count, count],
    });
    fc.assert(
      fc.property(fc.array(onKey), fc.array(onValue), (keyed, valued) => {
        const calls = [...keyed, ['select', 'k'], ...valued] as Call[];
        const read: Call[] = [];
        new EffectReader(encode(calls)).readAll(recorder(read));
        expect(read).toEqual(calls);
      }),
    );
  });

  test('any bytes are decoded or refused', () => {
    const small = fc.array(fc.oneof(fc.nat(27), fc.nat(255)), { maxLength: 60 });
    fc.assert(
      fc.property(small, (bytes) => {
        try {
          new EffectReader(Slice.fromText(String.fromCharCode(9, 0, ...bytes))).readAll(recorder([]));
        } catch (error) {
          expect(error).toBeInstanceOf(BadEffect);
        }
      }),
      { numRuns: 1000 },
    );
  });

  test("the specification's example is what is written", () => {
    const example = readFileSync('docs/formats.md', 'utf8').split('```').at(-2)!;
    const written = encode([['putString', 'greeting', NO_EXPIRY, 'hi'], ['endRecord']]);
    expect(written.toBuffer().toString('hex')).toBe(example.match(/\b[0-9a-f]{2}\b/g)!.join(''));
  });
});

function create(dir: string, kind: FileKind, epoch: number, lineage = '0123456789abcdef') {
  const file = FileWriter.create(new Disk(kind), dir, epoch, lineage);
  file.publish();
  return file;
}

/** Writes a frame, and returns its offset. */
function put(file: FileWriter, key: string, flags = 0, value = 'v') {
  const offset = file.sizeBytes;
  const calls: Call[] = [['putString', key, NO_EXPIRY, value]];
  const { bytes, length } = encode(flags & FrameFlag.Continued ? calls : [...calls, ['endRecord']]);
  file.append(bytes, 0, length, flags);
  file.flush();
  return offset;
}

function keysIn(dir: string) {
  const calls: Call[] = [];
  readHistory(surveyDirectory(dir), (frame) => readFrame(frame, recorder(calls)));
  return calls.flatMap(([, key]) => key ?? []).join('');
}

function overwrite(path: string, change: (contents: Buffer) => void) {
  const contents = readFileSync(path);
  change(contents);
  writeFileSync(path, contents);
}

describe('a log', () => {
  test('cut at any byte keeps its whole records, and none of one that spans frames', () => {
    const dir = temporaryDirectory();
    const log = create(dir, 'log', 1);
    const first = put(log, 'a');
    const second = put(log, 'b', FrameFlag.Continued);
    put(log, 'c', FrameFlag.Continued);
    put(log, 'd');
    expect(keysIn(dir)).toBe('abcd');
    for (let size = log.sizeBytes - 1; size >= first; size--) {
      truncateSync(log.path, size);
      expect(keysIn(dir)).toBe(size < second ? '' : 'a');
      expect(readHistory(surveyDirectory(dir), () => {}).segments[0].soundBytes).toBe(
        size < second ? first : second,
      );
    }
  });

  test('with any byte of a record changed is damaged at that frame', () => {
    const dir = temporaryDirectory();
    const log = create(dir, 'log', 1);
    const offsets = [put(log, 'a'), put(log, 'b'), log.sizeBytes];
    log.vouch();
    for (let at = offsets[0]; at < offsets[2]; at++) {
      overwrite(log.path, (contents) => (contents[at] ^= 0x10));
      const offset = offsets.findLast((it) => it <= at);
      expect(() => keysIn(dir)).toThrow(`${log.path} is damaged at offset ${offset}:`);
      overwrite(log.path, (contents) => (contents[at] ^= 0x10));
    }
  });

  test.each([Buffer.alloc(5000), Buffer.alloc(5000, 'rubbish')])(
    'ignores what is no frame at its end',
    (tail) => {
      const dir = temporaryDirectory();
      const log = create(dir, 'log', 1);
      put(log, 'a');
      appendFileSync(log.path, tail);
      expect(keysIn(dir)).toBe('a');
    },
  );

  test.each([false, true])(
    'with a sector of zeroes is torn there unless it had been synced (%s)',
    (synced) => {
      const dir = temporaryDirectory();
      const log = create(dir, 'log', 1);
      put(log, 'a');
      const offset = put(log, 'b', 0, 'x'.repeat(3000));
      if (synced) log.sync();
      put(log, 'c');
      overwrite(log.path, (contents) => contents.fill(0, 1024, 1536));
      if (synced) expect(() => keysIn(dir)).toThrow(`damaged at offset ${offset}`);
      else expect(keysIn(dir)).toBe('a');
    },
  );

  test('of a newer format says so', () => {
    const dir = temporaryDirectory();
    overwrite(create(dir, 'log', 1).path, (contents) => (contents[12] = 2));
    expect(() => keysIn(dir)).toThrow(/1\.wal cannot be read, at offset 12: it has format version 2/);
  });
});

describe('the buffer that a closed file hands on', () => {
  /** Leaves the record in the file's buffer. */
  function gather(file: FileWriter, key: string, value = 'v') {
    const { bytes, length } = encode([['putString', key, NO_EXPIRY, value], ['endRecord']]);
    file.append(bytes, 0, length, 0);
    return length;
  }

  test('serves one open file, however often the first was closed', () => {
    const closed = create(temporaryDirectory(), 'log', 1);
    closed.close();
    closed.discard();
    const dirs = [temporaryDirectory(), temporaryDirectory(), temporaryDirectory()];
    const logs = dirs.map((dir) => create(dir, 'log', 1));
    logs.forEach((log, i) => gather(log, 'abc'[i]));
    for (const log of logs) {
      log.flush();
      log.close();
    }
    expect(dirs.map(keysIn)).toEqual(['a', 'b', 'c']);
  });

  test('brings nothing of a discarded file into the next', () => {
    const discarded = create(temporaryDirectory(), 'log', 1);
    put(discarded, 'x', FrameFlag.Earlier, 'stale'.repeat(200_000));
    gather(discarded, 'y', 'stale'.repeat(100));
    discarded.discard();
    const dir = temporaryDirectory();
    const log = create(dir, 'log', 1);
    const recordBytes = gather(log, 'a');
    log.vouch();
    log.close();
    expect(keysIn(dir)).toBe('a');
    expect(readFileSync(log.path)).toHaveLength(FILE_HEADER_BYTES + 2 * FRAME_HEADER_BYTES + recordBytes);
  });
});

describe('a directory', () => {
  function twoEpochs() {
    const dir = temporaryDirectory();
    const [first, second] = [create(dir, 'log', 1), create(dir, 'log', 2)];
    put(first, 'a');
    first.seal();
    put(second, 'b', FrameFlag.Earlier);
    put(second, 'c');
    const takeSnapshot = () => {
      const snapshot = create(dir, 'snapshot', 2);
      put(snapshot, 'S');
      snapshot.seal();
      return snapshot;
    };
    return { dir, first, second, takeSnapshot };
  }

  test('replays by epoch, not by file', () => {
    const { dir, takeSnapshot } = twoEpochs();
    expect(keysIn(dir)).toBe('abc');
    takeSnapshot();
    expect(keysIn(dir)).toBe('Sc');
  });

  test('names the file that it lacks', () => {
    const [early, late] = [twoEpochs(), twoEpochs()];
    rmSync(early.first.path);
    expect(() => keysIn(early.dir)).toThrow('0000000002.snapshot is missing');
    rmSync(late.second.path);
    expect(() => keysIn(late.dir)).toThrow('0000000002.wal is missing');
  });

  test('allows a missing seal only in the last segment that was written to', () => {
    const { dir, first, second, takeSnapshot } = twoEpochs();
    truncateSync(first.path, first.sizeBytes - 32);
    expect(() => keysIn(dir)).toThrow(/1\.wal is damaged at offset \d+: it is cut short/);
    truncateSync(second.path, 48);
    expect(keysIn(dir)).toBe('a');
    const snapshot = takeSnapshot();
    truncateSync(snapshot.path, snapshot.sizeBytes - 32);
    expect(() => keysIn(dir)).toThrow(/2\.snapshot is damaged at offset \d+: it is cut short/);
  });

  test('refuses a file from another directory, or under another name', () => {
    const { dir, takeSnapshot } = twoEpochs();
    copyFileSync(takeSnapshot().path, pathOf(dir, 'snapshot', 9));
    expect(() => keysIn(dir)).toThrow('it was written as 0000000002.snapshot');
    create(dir, 'snapshot', 9, 'ffffffffffffffff').seal();
    expect(() => keysIn(dir)).toThrow('it comes from another data directory');
  });

  test('has one user at a time', () => {
    const dir = temporaryDirectory();
    const release = lockDirectory(dir);
    expect(() => lockDirectory(dir)).toThrow('is in use');
    release();
    lockDirectory(dir)();
  });
});
