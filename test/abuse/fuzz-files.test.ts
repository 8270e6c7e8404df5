// Data files whose checksums are right and whose contents are not. A start must load them or name the fault.

import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from '@node-rs/crc32';
import { expect, test } from 'vitest';
import { examine } from '../../src/cli/inspect/examine.js';
import { resolveSettings } from '../../src/config/settings.js';
import { Collection, NO_EXPIRY, Op } from '../../src/effects/format.js';
import { EffectWriter } from '../../src/effects/writer.js';
import { HeavyThread } from '../../src/engine/heavy-thread.js';
import { Store } from '../../src/engine/store.js';
import { pathOf, surveyDirectory } from '../../src/persistence/directory.js';
import {
  encodeFileHeader,
  FILE_HEADER_BYTES,
  type FileKind,
  finishFrame,
  FRAME_HEADER_BYTES,
  FrameFlag,
} from '../../src/persistence/layout.js';
import { Slice } from '../../src/protocol/bytes.js';
import type { Dice } from '../interop/differential/dice.js';
import { persistent, runAll, temporaryDirectory } from '../persistence/support.js';
import { audit } from '../support/audit.js';
import { until } from '../support/wire.js';
import { anyRecord } from './effects.js';
import { fuzz, mutate, PATIENCE } from './fuzz.js';

const MARK = 0x01020304;
const NOTHING = Buffer.alloc(0);

type Frame = [flags: number, payload: Buffer];
const SEAL: Frame = [FrameFlag.Seal, NOTHING];

/** `spoil` may change each header before it gets its checksum. */
function fileOf(kind: FileKind, epoch: number, frames: Frame[], spoil = (header: Buffer): unknown => header) {
  const sign = (header: Buffer) => {
    spoil(header);
    header.writeUInt32LE(crc32(header.subarray(0, -4)), header.length - 4);
  };
  const parts = [encodeFileHeader({ kind, epoch, createdMs: 1, lineage: 'ab'.repeat(8), mark: MARK })];
  sign(parts[0]);
  let offset = FILE_HEADER_BYTES;
  for (const [flags, payload] of frames) {
    const frame = Buffer.concat([Buffer.alloc(FRAME_HEADER_BYTES), payload]);
    finishFrame(frame, MARK, offset, flags, 0);
    sign(frame.subarray(0, FRAME_HEADER_BYTES));
    parts.push(frame);
    offset += frame.length;
  }
  return Buffer.concat(parts);
}

/** The code that a server starts with, on one store that each load first empties. */
function loader(whenFull: 'refuse' | 'evict-any') {
  const settings = resolveSettings({ workers: 1, heavyWorkers: 1, maxMemory: '8mb', whenFull });
  const memory = Store.allocate({
    settings,
    version: '',
    bootId: '',
    startedMs: 0,
    memoryLimitBytes: 2 ** 30,
  });
  const thread = new HeavyThread(new Store(memory, 1));
  return {
    load(dir: string) {
      const { recovered } = thread.run({ kind: 'recover', survey: surveyDirectory(dir) });
      thread.run({ kind: 'free' });
      return 'failure' in recovered! ? recovered.failure : undefined;
    },
    audit: () => audit(memory),
  };
}

const FLUSH: Frame = [0, Buffer.from([Op.Flush, Op.EndRecord])];

test.for(['refuse', 'evict-any'] as const)(
  'any effects are applied or refused, and leave a sound store: %s',
  PATIENCE,
  async (whenFull) => {
    const dir = temporaryDirectory();
    const store = loader(whenFull);
    const outcomes = await fuzz(100, (dice) => {
      let failure;
      // An audit costs more than a load, and what is wrong with a store stays wrong until it is flushed.
      for (const first of [[FLUSH], [], [], []]) {
        const frames = [...first, ...dice.times(1, 2, (): Frame => [0, anyRecord(dice)])];
        writeFileSync(pathOf(dir, 'snapshot', 1), fileOf('snapshot', 1, [...frames, SEAL]));
        failure = store.load(dir);
        if (failure) expect(failure).toMatch(/is damaged at offset \d+|does not fit/);
      }
      store.audit();
      return failure ? 'refused' : 'applied';
    });
    expect(outcomes).toEqual(['applied', 'refused']);
  },
);

test('a queue whose jobs share an id is served until it is empty', async () => {
  const dir = temporaryDirectory();
  const writer = new EffectWriter();
  writer.putCollection(Slice.fromText('q'), NO_EXPIRY, Collection.Queue);
  for (let dueMs = 1; dueMs <= 9; dueMs++) {
    const payload = Slice.fromText(`${dueMs}`);
    writer.addJob({ id: 7, dueMs, pushedMs: 1, priority: 0, attempts: 0, maxAttempts: 1, payload });
  }
  writer.endRecord();
  const record = writer.bytes.buffer.subarray(0, writer.length);
  writeFileSync(pathOf(dir, 'snapshot', 1), fileOf('snapshot', 1, [[0, record], SEAL]));
  const { wire } = await persistent({ dir });
  const taken = await runAll(wire, Array(9).fill('QTAKE q 0 LEASE 300').join('; '));
  expect(taken.map(({ payload }) => payload).join('')).toBe('123456789');
  await until(async () => (await wire.run('QSTATS q')).dead === 9);
  expect(await wire.run('QDROP q ALL')).toBe(9);
});

function writeDirectory(dice: Dice, dir: string) {
  for (const name of readdirSync(dir)) rmSync(join(dir, name));
  const record = Buffer.from([Op.PutString, 1, 0x6b, 0, 1, 0x76, Op.EndRecord]);
  const frame = (): Frame => [
    dice.percent(85) ? 0 : dice.between(0, 8),
    Buffer.concat(Array(dice.pick([0, 1, 1, 100])).fill(record)),
  ];
  const spoil = (header: Buffer) => dice.percent(3) && mutate(dice, header).copy(header);
  const files: [FileKind, number][] = [
    ['log', 1],
    ['snapshot', 2],
    ['log', 2],
    ['log', 3],
  ];
  for (const [kind, epoch] of files.filter(() => dice.percent(85))) {
    const isSealed = dice.percent(epoch === 3 ? 10 : 90);
    let file = fileOf(kind, epoch, [...dice.times(0, 4, frame), ...(isSealed ? [SEAL] : [])], spoil);
    if (dice.percent(15)) file = mutate(dice, file, ['\0'.repeat(512), '\x04\x03\x02\x01']);
    writeFileSync(pathOf(dir, kind, epoch), file);
  }
}

test(
  'any headers and frames are loaded or refused, and a start and an inspection agree',
  PATIENCE,
  async () => {
    const dir = temporaryDirectory();
    const store = loader('refuse');
    const outcomes = await fuzz(150, (dice) => {
      writeDirectory(dice, dir);
      const failure = store.load(dir);
      const { faults, sound } = examine(surveyDirectory(dir), undefined);
      if (failure) expect(failure).toContain(faults[0].message);
      else expect(faults).toEqual([]);
      return !failure ? 'loaded' : sound ? 'can be repaired' : 'cannot be repaired';
    });
    expect(outcomes).toEqual(['can be repaired', 'cannot be repaired', 'loaded']);
    store.audit();
  },
);
