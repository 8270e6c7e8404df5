// Walks the whole store, once its threads have stopped, for leaks, double frees, stuck locks and wrong counts.

import { deepStrictEqual } from 'node:assert';
import { Store, type StoreMemory } from '../../src/engine/store.js';
import { LARGE_ENTRY_BYTES } from '../../src/keyspace/boards/large-entries.js';
import { Entry, externalBlockOf, isProtected, listedTypeIn, State } from '../../src/keyspace/entry.js';
import { CEILING_POOL } from '../../src/keyspace/eviction/marks.js';
import { HINT_GROUPS } from '../../src/keyspace/expiry-hints.js';
import { Figure } from '../../src/keyspace/namespaces/ledger.js';
import { Slot } from '../../src/keyspace/slot.js';
import { keyOf } from '../../src/memory/record.js';
import { NULL, type Ref } from '../../src/memory/ref.js';
import { Counter } from '../../src/telemetry/counters.js';
import { rootOf, ValueType } from '../../src/values/cell.js';
import { isCollection, kindOf } from '../../src/values/kinds.js';
import { Queue } from '../../src/values/queue/queue.js';

const FAR_OFF_MS = 2 ** 48;

/** A board counts every key that belongs on it, and lists them all until a set of its rows can be full. */
function checkBoard(count: number, listed: string[], walked: string[]) {
  deepStrictEqual(count, walked.length);
  if (walked.length < 1000) deepStrictEqual(listed.sort(), walked.sort());
}

/** The store as the main thread sees it. */
export function attach(memory: StoreMemory) {
  return new Store(memory, memory.facts.settings.workers + memory.facts.settings.heavyWorkers);
}

export function audit(memory: StoreMemory) {
  const { heap, keyspace, broker, roster, counters } = attach(memory);
  const { index } = keyspace;
  const problems: string[] = [];
  const reachable = new Set<Ref>();
  const reach = (block: Ref) => {
    if (reachable.has(block)) problems.push(`block ${block} has two owners`);
    reachable.add(block);
  };

  const entries: Ref[] = [];
  let cursor = 0;
  do cursor = index.scan(cursor, (entry) => entries.push(entry));
  while (cursor !== 0);

  keyspace.journal?.keeper.readEpoch();
  const slot = new Slot(keyspace);
  let timed = 0;
  const queues: string[] = [];
  const large: string[] = [];
  const { accounts } = keyspace;
  const { current } = accounts.namespaces;
  const figures = new Map(current.all.map((it) => [it, [0, 0, 0, 0, 0, 0]]));
  for (const entry of entries) {
    const { bytes, start, length } = keyOf(heap, entry);
    slot.bind(bytes, start, length, heap.hasher.hash(bytes, start, length));
    slot.attach(entry);
    const complain = (what: string) => problems.push(`'${slot.key.text().slice(0, 40)}' ${what}`);
    if (index.find(index.bucketFor(slot.hash), slot) !== entry) complain('is in the wrong bucket');
    if (heap.int(entry, Entry.Lock) !== 0) complain(`has the lock word ${heap.int(entry, Entry.Lock)}`);
    if (!slot.exists) complain('is a placeholder');
    if (listedTypeIn(slot.state) !== slot.type) complain('has a change that was not committed');
    if (slot.has(State.Awaited | State.Pinned)) complain('is still tracked');
    if (keyspace.journal?.keeper.mustSave(slot)) complain('was passed over by a snapshot');
    if (slot.has(State.Timed)) timed++;
    const namespace = current.find(bytes, start, length);
    if ((slot.state & State.Generation) !== namespace.stamp) complain('is counted under an old registry');
    const isTimed = +slot.has(State.Timed);
    const protectedBytes = +isProtected(slot.state) * slot.totalBytes;
    [
      1,
      isTimed,
      slot.totalBytes,
      isTimed * slot.totalBytes,
      protectedBytes,
      isTimed * protectedBytes,
    ].forEach((it, i) => (figures.get(namespace)![i] += it));
    const pools = namespace.mayEvict(slot.state)
      ? [CEILING_POOL, namespace.hasQuota ? namespace.account : CEILING_POOL]
      : [];
    const group = slot.hash & (HINT_GROUPS - 1);
    if (pools.some((pool) => accounts.marks.next(pool, group - 1) !== group))
      complain('is hidden from eviction');
    if (slot.totalBytes >= LARGE_ENTRY_BYTES) large.push(`${[slot.type, slot.totalBytes, slot.count]}`);
    if (slot.type === ValueType.Queue) {
      const { waiting, leased, dead, firstDueMs, firstLeaseEndMs } = new Queue(slot);
      const firstMs = Math.min(firstDueMs, firstLeaseEndMs);
      // To the board, 0 is no time. Only a file that no server wrote has a job that is due then.
      const ageMs = firstMs === 0 ? 0 : Math.max(FAR_OFF_MS - firstMs, 0);
      queues.push(`${[waiting.size, leased.size, dead.size, ageMs]}`);
    }
    reach(entry);
    if (externalBlockOf(heap, entry) !== NULL) reach(externalBlockOf(heap, entry));
    if (!isCollection(slot.type)) continue;
    if (slot.count === 0) complain('is an empty collection');
    kindOf(slot.type).verify(slot);
    if (rootOf(slot) !== NULL) kindOf(slot.type).forEachBlock(heap, rootOf(slot), reach);
  }

  for (const table of [index, keyspace.tracking.table.index, ...broker.tables.map((it) => it.index)]) {
    for (const block of table.blocks()) reach(block);
  }
  for (const region of ['data', 'reserve', 'mail'] as const) {
    for (const block of heap[region].liveBlocks()) {
      if (!reachable.delete(block)) problems.push(`${heap.sizeOf(block)} bytes leaked in ${region}`);
    }
  }
  for (const block of reachable) problems.push(`block ${block} is in use but free`);
  if (broker.history.strayCells() !== 0) problems.push('cells of the histories have leaked');
  if (roster.usedBytes !== 0) problems.push('members have outlived their connections');
  const [token, , ...tickets] = new Int32Array(memory.seniority);
  if (token !== 0 || tickets.some(Boolean))
    problems.push('a job has kept its place in the line for seniority');

  deepStrictEqual(problems.slice(0, 10), []);
  for (const [{ account, prefix }, walked] of figures) {
    const booked = [
      Figure.Keys,
      Figure.TimedKeys,
      Figure.Bytes,
      Figure.TimedBytes,
      Figure.ProtectedBytes,
      Figure.ProtectedTimedBytes,
    ];
    deepStrictEqual(
      { prefix, figures: booked.map((it) => accounts.ledger.total(account, it)) },
      { prefix, figures: walked },
    );
  }
  const { board } = keyspace.queues;
  const listedQueues = board
    .read(FAR_OFF_MS)
    .map((it) => `${[it.waiting, it.leased, it.dead, it.readyAgeMs]}`);
  checkBoard(
    board.count,
    listedQueues.filter((it) => it !== '0,0,0,0'),
    queues,
  );
  const listedLarge = accounts.largeEntries.read().map((it) => `${[it.type, it.sizeBytes, it.elements]}`);
  checkBoard(accounts.largeEntries.count, listedLarge, large);
  const totals = [Counter.Keys, Counter.TimedKeys, Counter.Parked, Counter.Connections];
  deepStrictEqual(
    [index.size, ...totals.map((it) => counters.total(it))],
    [entries.length, entries.length, timed, 0, 0],
  );
}
