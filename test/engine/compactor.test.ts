// The compactor on one thread, where each step can be watched. compaction.test.ts has it in a running server.

import { setImmediate } from 'node:timers/promises';
import { decode } from 'cbor-x';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Command } from '../../src/commands/command.js';
import { resolveSettings, type ServerOptions } from '../../src/config/settings.js';
import { Compactor } from '../../src/engine/compactor.js';
import { Executor } from '../../src/engine/executor.js';
import { Housekeeper } from '../../src/engine/housekeeper.js';
import { acquireForEngine, Chore } from '../../src/engine/job.js';
import { resolveCommand } from '../../src/engine/resolve.js';
import { Room } from '../../src/engine/room.js';
import { Store } from '../../src/engine/store.js';
import { NULL, pageOf } from '../../src/memory/ref.js';
import { Batch } from '../../src/protocol/batch.js';
import { CborWriter } from '../../src/protocol/cbor-writer.js';
import { Contender } from '../../src/sync/wakeups.js';
import { Counter } from '../../src/telemetry/counters.js';
import { freeCollection } from '../../src/values/kinds.js';
import { audit } from '../support/audit.js';
import { KIB, MIB } from '../support/heap.js';
import { MODELS } from '../support/server.js';

function newStore(options: ServerOptions = {}) {
  const settings = resolveSettings({ maxMemory: '8mb', workers: 1, heavyWorkers: 2, ...options });
  const memory = Store.allocate({ settings, version: '', bootId: '', startedMs: 0 });
  const [store, ...heavy] = [0, 1, 2].map((thread) => new Store(memory, thread));
  const executor = new Executor(store, false);
  const reply = new CborWriter();
  const batch = new Batch();
  const requester = { contender: new Contender(), gone: false };

  function call(...words: string[]) {
    batch.clear();
    batch.addRequest(1);
    for (const word of words) batch.addText(word);
    const hash = store.heap.hasher.hash(batch.bytes, batch.startOf(1), batch.lengthOf(1));
    executor.run(batch, 0, resolveCommand(batch, 0) as Command, hash, reply, requester);
    store.isolation.leave();
    const answer = decode(reply.take()).at(-1);
    return answer instanceof Uint8Array ? Buffer.from(answer).toString('latin1') : answer;
  }

  /** Sets keys until one is refused, deletes all but one in `every`, and returns those. */
  function fillAndThin(valueBytes: number, every: number) {
    const valueOf = (key: string) => key.padEnd(valueBytes, key);
    const keys: string[] = [];
    while (call('SET', `k${keys.length}`, valueOf(`k${keys.length}`)) === 'OK') keys.push(`k${keys.length}`);
    for (const key of keys.filter((_, i) => i % every !== 0)) call('DEL', key);
    store.heap.flush();
    const kept = keys.filter((_, i) => i % every === 0);
    return { kept, wrong: () => kept.filter((key) => call('GET', key) !== valueOf(key)) };
  }

  onTestFinished(() => {
    for (const { heap } of [store, ...heavy]) heap.flush();
    audit(memory);
  });
  return {
    store,
    data: store.heap.data,
    compactors: heavy.map((it) => new Compactor(it)),
    call,
    fillAndThin,
  };
}

// No test here waits for anything, and the runner gives up on a file that is deaf for a minute.
afterEach(() => setImmediate());

function finish(compactor: Compactor) {
  while (compactor.advance());
}

describe.each(MODELS)('under %s', (isolation) => {
  test.each([300, 3000])(
    'a pass, by two threads in turn, frees what values of %d bytes strand',
    (valueBytes) => {
      const { store, data, compactors, call, fillAndThin } = newStore({ isolation });
      expect(compactors[0].isWorthwhile()).toBe(false);
      call('SET', 'timed', 't'.repeat(valueBytes), 'PXAT', '99999999999999');
      const { kept, wrong } = fillAndThin(valueBytes, 8);
      const versions = () => kept.slice(0, 200).map((key) => call('GETV', key).join());
      const before = { versions: versions(), free: data.freeBytes(), stranded: data.strandedBytes() };
      expect(before.stranded).toBeGreaterThan(5 * MIB);
      expect(compactors[0].isWorthwhile()).toBe(true);
      store.heap.flush();

      for (let turn = 0; compactors[turn % 2].advance(); turn++);

      expect(data.freeBytes()).toBeGreaterThanOrEqual(before.free + before.stranded);
      expect([data.strandedBytes(), compactors[1].isWorthwhile(), wrong()]).toEqual([0, false, []]);
      expect([versions(), Number(call('PEXPIRETIME', 'timed'))]).toEqual([before.versions, 99999999999999]);
      expect(store.counters.total(Counter.CompactionPasses)).toBe(1);
      expect(store.counters.total(Counter.CompactedBytes)).toBeGreaterThan((kept.length * valueBytes) / 2);
    },
  );

  test.each([200, 3000, 50_000])(
    'values of %d bytes and the index make way for one of nearly all the rest',
    (valueBytes) => {
      const { data, compactors, call, fillAndThin } = newStore({ isolation });
      const { wrong } = fillAndThin(valueBytes, 10);
      const sizeBytes = data.freeBytes() + data.strandedBytes();
      expect(sizeBytes).toBeGreaterThan(5 * MIB);
      expect(data.canServe(sizeBytes)).toBe(false);
      expect(compactors[0].makeRoom(sizeBytes - 64 * KIB)).toBe(true);
      expect([call('SET', 'large', 'x'.repeat(sizeBytes - 64 * KIB)), wrong()]).toEqual(['OK', []]);
    },
  );
});

test('the pages of the index move out of a window', () => {
  const { store, data, compactors, fillAndThin } = newStore();
  const { index } = store.keyspace;
  const { wrong } = fillAndThin(100, 4);
  const pages = () => Array.from({ length: index.buckets / 512 }, (_, number) => index.pageAt(number));
  const before = pages();
  expect(compactors[0].makeRoom(data.freeBytes() + data.strandedBytes())).toBe(true);
  expect(pages().filter((page, number) => page !== before[number]).length).toBeGreaterThan(2);
  expect(wrong()).toEqual([]);
});

test('room for many blocks can be asked for as a total', () => {
  const { data, compactors, fillAndThin } = newStore();
  fillAndThin(300, 10);
  expect(compactors[0].makeRoom(128)).toBe(true);
  expect(data.freeBytes()).toBeLessThan(MIB);
  expect(compactors[0].makeRoom(128, 5 * MIB)).toBe(true);
  expect(data.freeBytes()).toBeGreaterThanOrEqual(5 * MIB);
});

test('it does nothing for a size that there is not the memory for', () => {
  const { store, compactors, fillAndThin } = newStore();
  fillAndThin(3000, 2);
  const [compactor] = compactors;
  expect([compactor.couldMakeRoom(3 * MIB), compactor.couldMakeRoom(5 * MIB)]).toEqual([true, false]);
  expect([compactor.makeRoom(5 * MIB), store.counters.total(Counter.CompactedBytes)]).toEqual([false, 0]);
});

test('it gives up, with nothing left fenced, when the block in the way has nowhere to go', () => {
  const { data, compactors, call } = newStore();
  for (const key of ['a', 'b']) call('SET', key, key.repeat((key === 'a' ? 2.5 : 3.5) * MIB));
  call('DEL', 'a');
  expect(data.freeBytes()).toBeGreaterThan(4 * MIB);
  expect([compactors[0].makeRoom(4 * MIB), data.canServe(2.5 * MIB)]).toEqual([false, true]);
});

test.each([
  ['with room to spare, once memory has been stranded for 5 s', '32mb', 5000],
  ['near the ceiling, at once', '8mb', 0],
])('a background pass begins %s', (_, maxMemory, waitMs) => {
  const { store, call } = newStore({ maxMemory });
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  const startedMs: number[] = [];
  const housekeeper = new Housekeeper(store, new Room(store, true), () => startedMs.push(nowMs));
  const tendUntil = (endMs: number) => {
    for (; nowMs < endMs; nowMs += 250) housekeeper.tend();
    housekeeper.tend();
    store.isolation.leave();
  };
  tendUntil(10_000);
  for (let i = 0; i < 2200; i++) call('SET', `k${i}`, 'v'.repeat(3000));
  for (let i = 0; i < 2200; i++) if (i % 8 !== 0) call('DEL', `k${i}`);
  store.heap.flush();
  tendUntil(20_000);
  expect(startedMs).toEqual([10_000 + waitMs]);
});

test('an overdraft is repaid from what is stranded', () => {
  const { data, compactors, fillAndThin } = newStore();
  fillAndThin(1500, 2);
  data.mayOverdraw = true;
  const loan = data.allocate(512 * KIB);
  data.mayOverdraw = false;
  expect(data.freeBytes()).toBeLessThan(-256 * KIB);
  expect(compactors[0].makeRoom(1500)).toBe(true);
  expect(data.pool.usedPages * 8 * KIB).toBeLessThanOrEqual(data.ceilingBytes);
  data.free(loan);
});

test('a key that stays locked is passed over, and a pinned placeholder moves', () => {
  const { store, compactors, call, fillAndThin } = newStore();
  const { locks, keyspace, heap } = store;
  const { kept } = fillAndThin(300, 10);
  const onEach = (keys: string[], change: 1 | -1) =>
    keys.map((key) => {
      let entry = NULL;
      new Chore(store, key, (slot) => {
        keyspace.tracking.pin(slot, change);
        entry = slot.entry;
      }).attempt();
      return entry;
    });
  const pinned = kept.filter((_, i) => i % 50 === 1);
  const places = onEach(pinned, 1);
  for (const key of pinned) call('DEL', key);
  locks.clear();
  const held = kept.filter((_, i) => i % 1000 === 500).map((key) => locks.addText(key));
  expect(acquireForEngine(store, new Contender())).toBe(true);
  heap.flush();

  finish(compactors[0]);

  for (const slot of held)
    expect(keyspace.index.find(keyspace.index.bucketFor(slot.hash), slot)).toBe(slot.entry);
  expect(held.some((slot) => heap.data.spans.isLeaving(pageOf(slot.entry)))).toBe(false);
  expect(heap.data.freeBytes()).toBeGreaterThan(5 * MIB);
  locks.release();
  expect(onEach(pinned, -1).filter((entry, i) => entry !== places[i]).length).toBeGreaterThan(
    pinned.length / 2,
  );
  store.isolation.leave();
});

test('garbage stays where it is, and a pass that it defeats is not repeated at once', () => {
  const { store, data, compactors, call } = newStore();
  const members = Array.from({ length: 40_000 }, (_, i) => `${i}`.padEnd(100));
  for (let at = 0; at < members.length; at += 1000) call('SADD', 'set', ...members.slice(at, at + 1000));
  for (const member of members.filter((_, i) => i % 8 !== 0)) call('SREM', 'set', member);
  call('SET', 'filler', 'x'.repeat(2 * MIB));
  call('DEL', 'set');
  store.heap.flush();
  const stranded = data.strandedBytes();
  expect([store.keyspace.garbage.length, compactors[0].isWorthwhile()]).toEqual([1, true]);

  // Each failure in a row doubles the rest, so a slow machine only needs more of them.
  let passes = 0;
  for (; compactors[0].isWorthwhile() && passes < 10; passes++) finish(compactors[0]);
  expect(passes).toBeLessThan(10);
  expect(data.strandedBytes()).toBeGreaterThan(stranded * 0.9);
  for (const { type, root } of store.keyspace.garbage.splice(0)) freeCollection(store.heap, type, root);
});
