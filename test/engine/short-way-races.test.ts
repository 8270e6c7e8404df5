// A key that is created by the short way has no placeholder and no lock, so each walk must meet it at the bucket's latch.

import { describe, expect, test } from 'vitest';
import { resolveSettings } from '../../src/config/settings.js';
import type { Effects } from '../../src/effects/format.js';
import { Executor } from '../../src/engine/executor.js';
import { acquireForWriting } from '../../src/engine/job.js';
import { Plan } from '../../src/engine/plan.js';
import { Sprint } from '../../src/engine/sprint.js';
import { Store } from '../../src/engine/store.js';
import { Entry, State } from '../../src/keyspace/entry.js';
import { surveyDirectory } from '../../src/persistence/directory.js';
import { FileReader, readFrame } from '../../src/persistence/file-reader.js';
import { Batch } from '../../src/protocol/batch.js';
import { Slice } from '../../src/protocol/bytes.js';
import { CborWriter } from '../../src/protocol/cbor-writer.js';
import { Lock } from '../../src/sync/lock-word.js';
import { Contender } from '../../src/sync/wakeups.js';
import { Dice } from '../interop/differential/dice.js';
import { contentsOf, persistent, runAll, temporaryDirectory } from '../persistence/support.js';
import { inStep, node } from '../replication/support.js';
import { serveRegistry } from '../support/registry.js';
import { MODELS } from '../support/server.js';
import { standInOnce } from '../support/stand-in.js';
import type { Wire } from '../support/wire.js';

const BATCH = 100;
const OFF = { contract: 'off' };

/** Until `work` is done, two connections send batches of the lines that `lineOf` gives for their numbers in turn. */
async function whileWriting(
  connect: () => Promise<Wire>,
  lineOf: (writer: number, number: number) => string,
  work: () => Promise<void>,
) {
  let running = true;
  const writers = [await connect(), await connect()].map(async (wire, writer) => {
    for (let from = 0; running; from += BATCH)
      await runAll(wire, Array.from({ length: BATCH }, (_, i) => lineOf(writer, from + i)).join(';'));
  });
  try {
    await work();
  } finally {
    running = false;
    await Promise.all(writers);
  }
}

function keysOfSnapshot(dir: string) {
  const keys: string[] = [];
  const reader = new FileReader(surveyDirectory(dir).snapshot!.path, 'snapshot');
  const effects: Partial<Effects> = { endRecord() {}, putString: (key) => keys.push(key.text()) };
  reader.read(false, (frame) => readFrame(frame, effects as Effects));
  reader.close();
  return keys;
}

describe.each(MODELS)('under %s', (isolation) => {
  test('a snapshot has the keys that were created before its cut, and the log has the rest', async () => {
    const dir = temporaryDirectory();
    const { wire, connect, close } = await persistent({ dir, isolation, workers: 2, flush: 'os' });
    const create = (writer: number, number: number) =>
      number % 2 === 0 ? `SET ${writer}:${number} v` : `INCR ${writer}:${number}`;
    await whileWriting(connect, create, async () => {
      for (let round = 0; round < 5; round++) {
        await runAll(wire, 'SAVE');
        const keys = keysOfSnapshot(dir);
        for (const prefix of ['0:', '1:']) {
          const numbers = keys.filter((key) => key.startsWith(prefix)).map((key) => +key.slice(2));
          expect(numbers.sort((a, b) => a - b).findIndex((number, i) => number !== i)).toBe(-1);
        }
      }
    });
    const size = await wire.run('DBSIZE');
    await close();
    const after = await persistent({ dir });
    expect(await after.wire.run('DBSIZE')).toBe(size);
  });

  test('keys that come and go through reloads, snapshots and a full copy end the same on every node and disk', async () => {
    const [dir, replicaDir] = [temporaryDirectory(), temporaryDirectory()];
    const common = { isolation, persistence: 'log', flush: 'os', whenFull: 'evict-any' } as const;
    const { server, wire, reload } = await serveRegistry({}, {}, { ...common, dir });
    const dice = new Dice('keys that come and go');
    const line = () => {
      const key = `${dice.pick(['a', 'b'])}:${dice.between(0, 300)}`;
      const value = 'v'.repeat(dice.pick([1, 30, 200, 1000]));
      return dice.pick([
        `SET ${key}s ${value}`,
        `SET ${key}t ${value} EX ${dice.between(1000, 2000)}`,
        `APPEND ${key}s ${value}`,
        `INCR ${key}n`,
        `HSET ${key}h f${dice.between(0, 5)} ${value.slice(0, 40)}`,
        `HDEL ${key}h f${dice.between(0, 5)}`,
        `DEL ${key}s ${key}n`,
      ]);
    };
    const replica = await node({ ...common, dir: replicaDir });
    await whileWriting(server.connect, line, async () => {
      await runAll(replica.wire, `REPLICAOF ${server.url}`);
      await inStep({ wire }, replica);
      for (let round = 0; round < 3; round++) {
        expect(await reload(round % 2 === 0 ? { 'a:': OFF } : { 'b:': OFF })).toBe('OK');
        await runAll(wire, 'SAVE');
        await runAll(replica.wire, 'SAVE');
      }
    });
    await inStep({ wire }, replica);
    const expected = await contentsOf(wire);
    expect(await contentsOf(replica.wire)).toEqual(expected);
    await replica.close();
    await server.close();
    for (const it of [dir, replicaDir])
      expect(await contentsOf((await persistent({ dir: it })).wire)).toEqual(expected);
  });
});

describe('what another thread does just before the latch is taken', () => {
  /** `beforeLatch` has its work done as this thread next goes for a bucket's latch. */
  function stage() {
    const settings = resolveSettings({
      workers: 1,
      persistence: 'log',
      flush: 'always',
      dir: temporaryDirectory(),
    });
    const store = new Store(Store.allocate({ settings, version: '', bootId: '', startedMs: 0 }), 0);
    const { guard, index } = store.keyspace;
    store.isolation.enter(new Contender());
    const beforeLatch = (work: () => void) =>
      standInOnce(guard, 'latch', (hash) => (work(), index.latch(hash)));
    return { store, beforeLatch };
  }

  test('a new key has the latest cut and registry, and its record is sent before the latch is released', () => {
    const { store, beforeLatch } = stage();
    const { guard, index, recorder, accounts } = store.keyspace;
    const [executor, plan, batch] = [new Executor(store, true), new Plan(store), new Batch()];
    batch.addRequest(1);
    for (const word of ['SET', 'k', 'v']) batch.addText(word);
    plan.lookAhead(batch, 0);
    executor.beginTurn();
    beforeLatch(() => {
      recorder.keeper.cut();
      accounts.publish({ undeclared: 'allow', namespaces: [] });
    });
    let issued = 0;
    standInOnce(guard, 'unlatch', (bucket) => {
      issued = recorder.pipe.issued;
      index.unlatch(bucket);
    });
    const requester = { contender: new Contender(), gone: false, clientName: '', readsCopies: false };
    expect(new Sprint(executor, plan).run(batch, 0, 1, new CborWriter(), requester)).toBe(1);
    const states: number[] = [];
    index.scan(plan.hashOf(0), (entry) => states.push(store.heap.int(entry, Entry.State)));
    const bits = State.Epoch | State.Generation;
    expect([states.map((state) => state & bits), issued]).toEqual([[bits], 1]);
  });

  test('an entry that is resized keeps the mark of a thread that waits for it, its deadline and its bytes', () => {
    const { store, beforeLatch } = stage();
    const { heap, locks } = store;
    const slot = locks.addText('k');
    acquireForWriting(store, new Contender());
    slot.setString(Slice.fromText('thirteen long'), { deadlineMs: 2 ** 45, idleMs: 0 });
    const { entry } = slot;
    const word = heap.int(entry, Entry.Lock) | Lock.Contended;
    beforeLatch(() => heap.setInt(entry, Entry.Lock, word));
    slot.resize(500);
    expect(slot.entry).not.toBe(entry);
    expect([heap.int(slot.entry, Entry.Lock), slot.deadlineMs, slot.value.text().slice(0, 13)]).toEqual([
      word,
      2 ** 45,
      'thirteen long',
    ]);
  });
});
