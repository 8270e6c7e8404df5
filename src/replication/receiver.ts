/** Applies another node's records while commands are served. Each is applied under all its locks, so it is seen whole. */
import { formatSize } from '../config/names.js';
import { readBroadcast } from '../effects/feed.js';
import { BadEffect, EffectReader } from '../effects/reader.js';
import { EffectWriter } from '../effects/writer.js';
import { Executor } from '../engine/executor.js';
import { acquireForWriting, finishJob } from '../engine/job.js';
import type { Store } from '../engine/store.js';
import { WaiterService } from '../engine/waiter-service.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { ShortWrite } from '../keyspace/short-write.js';
import { Limit, Shortage } from '../keyspace/shortage.js';
import { LockedApplier } from '../persistence/locked-applier.js';
import { EMPTY, Slice } from '../protocol/bytes.js';
import { CommandError } from '../protocol/errors.js';
import { Topic } from '../pubsub/broker.js';
import { Wholeness } from '../standing/standing.js';
import { Duty } from '../sync/lock-word.js';
import { sharedWords } from '../sync/latch.js';
import { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { LinkError } from './link.js';
import { RecordKeys } from './record-keys.js';

/** As in engine/plan.ts. The thread leaves the keyspace after each such run of records. */
export const RUN_RECORDS = 64;
/** What a byte of a record can take in memory, as a rule. */
const BYTES_PER_RECORD_BYTE = 2;
/** Of that, what a replica wants in one piece: the record's bytes, with room for headers and size classes. */
const WINDOW_SHARE = 3 / 4;
/** A window that cannot be cleared takes at most about a tenth of the replica's time. */
const REST_PER_FAILED_WORK = 10;
const ROOM_ATTEMPTS = 3;
const ROOM_WAIT_MS = 100;
const NAP_MS = 0.05;
const NEVER_RUNG = new Int32Array(sharedWords(1));

interface Demand {
  readonly neededBytes: number;
  /** The most that must be in one piece. */
  readonly blockBytes: number;
}

function demandOf(records: readonly RecordKeys[]): Demand {
  let recordBytes = 0;
  let blockBytes = 0;
  for (const { pieces, sizeBytes } of records) {
    recordBytes += sizeBytes;
    for (const { length } of pieces) blockBytes = Math.max(blockBytes, length);
  }
  return { neededBytes: BYTES_PER_RECORD_BYTE * recordBytes, blockBytes };
}

function recordOf(write: (effects: EffectWriter) => void): Slice {
  const effects = new EffectWriter();
  write(effects);
  effects.endRecord();
  return new Slice(effects.bytes, 0, effects.length);
}

class PlainRecord extends ShortWrite {
  private piece = EMPTY;

  apply({ keys, pieces, plainValue, plainExpiry }: RecordKeys, hash: number): boolean {
    if (plainValue === undefined) return false;
    const key = keys[0];
    this.piece = pieces[0];
    this.deadlineMs = plainExpiry.deadlineMs;
    this.valueBytes = plainValue.bytes;
    this.valueStart = plainValue.start;
    this.valueLength = plainValue.length;
    return this.attempt(key.bytes, key.start, key.length, hash);
  }

  protected admits(_: Namespace, state: number): boolean {
    const { view, recorder, listeners } = this.keyspace;
    // The key may be in a slot that is still arriving, whose changes are not for listeners.
    if (view.isClustered && listeners.any) return false;
    return (
      !view.isPrimary && (!recorder.persists || (!recorder.keeper.isBehind(state) && recorder.pipe.hasRoom()))
    );
  }

  protected record(): void {
    this.keyspace.counters.add(Counter.Changes);
    this.keyspace.recorder.forward(this.piece, false);
  }
}

export class Receiver {
  private readonly plain: PlainRecord;
  private readonly executor: Executor;
  private readonly waiters: WaiterService;
  private readonly applier: LockedApplier;
  private readonly contender = new Contender(true);
  private readonly hashes = new Int32Array(RUN_RECORDS);
  private readonly scratch = new Int32Array(RUN_RECORDS);
  private readonly doesNotFit: LinkError;
  /** The last window that could not be cleared. None as wide is tried until then. */
  private failedWindow = { sizeBytes: 0, untilMs: 0 };

  constructor(private readonly store: Store) {
    const { keyspace, facts } = store;
    const ceiling = formatSize(facts.settings.maxMemory);
    this.doesNotFit = new LinkError(`its data does not fit under this node's max-memory of ${ceiling}`);
    this.plain = new PlainRecord(keyspace);
    this.executor = new Executor(store, false);
    this.waiters = new WaiterService(this.executor);
    this.applier = new LockedApplier(store, () => {
      if (keyspace.garbage.length === 0) throw this.doesNotFit;
      keyspace.freeGarbage();
    });
  }

  /** Up to RUN_RECORDS. If it throws on a replica with part of a record applied, the node is torn. */
  apply(records: readonly RecordKeys[]): void {
    let done = this.applyRun(records, demandOf(records), true);
    for (let attempt = 1; done < records.length; attempt++) {
      // A small record can need a large block, as when a string or a table grows.
      const { refusedBytes } = this.store.heap.data;
      const demand = { neededBytes: refusedBytes, blockBytes: refusedBytes };
      const more = this.applyRun(records.slice(done), demand, attempt < ROOM_ATTEMPTS);
      done += more;
      if (more > 0) attempt = 0;
    }
  }

  /** Deletes every key. */
  flush(): void {
    this.apply([new RecordKeys([recordOf((effects) => effects.flush())])]);
  }

  /** To this node's own subscribers. One that is over this node's limits is left out. */
  broadcast(data: Slice): void {
    const [topic, channel, payload] = readBroadcast(data) ?? [];
    if ((topic !== Topic.Channel && topic !== Topic.ShardChannel) || !channel || !payload)
      throw new BadEffect('a broadcast is malformed');
    const { broker, mail } = this.store;
    this.finish(() => mail.hasRoom(this.contender));
    try {
      broker.publish(topic, channel, payload);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      broker.history.noteBreak();
    }
  }

  /** After each frame. */
  rest(): void {
    const { heap, mail, wakeups, keyspace } = this.store;
    keyspace.queues.alarms.length = 0;
    wakeups.stopWatching();
    mail.ring();
    heap.flush();
  }

  /** Returns once every stay in the keyspace that had begun has ended. */
  quiesce(): void {
    const { isolation, wakeups } = this.store;
    this.finish(() => isolation.enter(this.contender));
    isolation.leave();
    wakeups.stopWatching();
    this.awaitOthers();
  }

  private awaitOthers(): void {
    const { isolation, thread: own } = this.store;
    for (let thread = 0; thread < own; thread++)
      while (!isolation.seesOutside(thread)) Atomics.wait(NEVER_RUNG, 0, 0, NAP_MS);
  }

  /**
   * Returns how many it applied. It stops at one that is short of room and has changed nothing, so that room can be made
   * with no lock held. Unless it `mayWait`, the first throws instead.
   */
  private applyRun(records: readonly RecordKeys[], demand: Demand, mayWait: boolean): number {
    const { store, hashes } = this;
    const { heap, keyspace, isolation } = store;
    const { hasher } = heap;
    let done = 0;
    while (!keyspace.recorder.feed.pipe.awaitRoom(ROOM_WAIT_MS));
    try {
      this.makeRoom(demand);
      heap.data.mayOverdraw = true;
      for (let i = 0; i < records.length; i++) {
        const { keys } = records[i];
        hashes[i] = keys.length === 0 ? 0 : hasher.hash(keys[0].bytes, keys[0].start, keys[0].length);
      }
      this.finish(() => isolation.enter(this.contender));
      keyspace.index.prefetch(hashes, records.length, this.scratch);
      keyspace.applying(() => {
        while (done < records.length && this.applyOne(records[done], hashes[done], mayWait || done > 0))
          done++;
      });
      return done;
    } finally {
      heap.data.mayOverdraw = false;
      // Callers that were parked before the node gave up the key have been answered, but may still be in its line.
      for (let round; (round = this.waiters.nextRound());) finishJob(store, round);
      isolation.leave();
      keyspace.freeGarbage();
    }
  }

  private applyOne(record: RecordKeys, firstHash: number, mayWait: boolean): boolean {
    const isPlain = this.store.isolation.entered && this.plain.apply(record, firstHash);
    return isPlain || this.applyLocked(record, firstHash, mayWait);
  }

  private applyLocked({ keys, pieces, flushes }: RecordKeys, firstHash: number, mayWait: boolean): boolean {
    const { store, applier, contender } = this;
    const { locks, keyspace, heap, isolation } = store;
    const { recorder } = keyspace;
    locks.clear();
    for (let i = 0; i < keys.length; i++) {
      const { bytes, start, length } = keys[i];
      locks.add(bytes, start, length, i === 0 ? firstHash : heap.hasher.hash(bytes, start, length));
    }
    this.finish(
      () =>
        (!flushes || isolation.enterAlone(contender)) &&
        acquireForWriting(store, contender, Duty.Replication),
    );
    try {
      for (let i = 0; recorder.persists && i < locks.count; i++) recorder.keeper.keep(locks.slots[i]);
      recorder.keeper.send();
      for (const piece of pieces) new EffectReader(piece).readAll(applier);
      for (let i = 0; i < pieces.length; i++) recorder.forward(pieces[i], i < pieces.length - 1);
      return true;
    } catch (error) {
      applier.release();
      const isIntact = !flushes && !locks.slots.slice(0, locks.count).some(({ changed }) => changed);
      if (error === this.doesNotFit && isIntact && mayWait) return false;
      if (keyspace.view.isPrimary) this.drop(keys);
      else store.standing.wholeness = Wholeness.Torn;
      this.awaitOthers();
      throw error;
    } finally {
      locks.release();
      if (flushes) isolation.leave();
    }
  }

  /** For the locked keys of an import that has failed midway, so that this node's log and replicas agree with it. */
  private drop(keys: readonly Slice[]): void {
    const record = recordOf((effects) => keys.forEach((key) => effects.remove(key)));
    new EffectReader(record).readAll(this.applier);
    this.store.keyspace.recorder.forward(record, false);
  }

  /**
   * A replica evicts only as it loads its own files, and has the overdraft for being laid out worse than its primary.
   * With equal ceilings and full memory a large write can still fail here, which forces a new copy.
   */
  private makeRoom({ neededBytes, blockBytes }: Demand): void {
    const { heap, locks, keyspace, standing } = this.store;
    const { data } = heap;
    const { isPrimary } = standing.refresh();
    const spareBytes = isPrimary ? 0 : data.overdraftBytes / 2;
    const fits = (): boolean => data.freeBytes() + spareBytes >= neededBytes && data.canOverdraw(blockBytes);
    // Free pages that lie apart serve no span of several pages, and a record cannot wait for room once it has begun.
    const windowBytes = isPrimary ? blockBytes : this.windowFor(neededBytes, blockBytes);
    if (fits() && data.canOverdraw(windowBytes)) return;
    const { room } = this.executor;
    if (!isPrimary) {
      const startMs = performance.now();
      // The records may well free as much as they take, so they are tried whatever comes of this.
      if (!room.compactor.makeRoom(blockBytes, neededBytes) && data.strandedBytes() > spareBytes / 2)
        room.compactor.squeeze();
      for (const sizeBytes of [windowBytes, blockBytes])
        if (!data.canOverdraw(sizeBytes)) room.compactor.makeRoom(sizeBytes);
      if (windowBytes > blockBytes && !data.canOverdraw(windowBytes)) {
        const nowMs = performance.now();
        this.failedWindow = {
          sizeBytes: windowBytes,
          untilMs: nowMs + (nowMs - startMs) * REST_PER_FAILED_WORK,
        };
      }
      return;
    }
    const [namespace] = keyspace.accounts.namespaces.refresh().all;
    for (let attempt = 0; attempt < ROOM_ATTEMPTS && !fits(); attempt++) {
      locks.clear();
      room.make(new Shortage(Limit.Ceiling, namespace, neededBytes, blockBytes), attempt);
    }
    if (data.freeBytes() <= 0) throw this.doesNotFit;
  }

  private windowFor(neededBytes: number, blockBytes: number): number {
    const { sizeBytes, untilMs } = this.failedWindow;
    const windowBytes = Math.max(Math.ceil(neededBytes * WINDOW_SHARE), blockBytes);
    return windowBytes >= sizeBytes && performance.now() < untilMs ? blockBytes : windowBytes;
  }

  private finish(attempt: () => boolean): void {
    const { store, contender } = this;
    if (attempt()) return;
    finishJob(store, { contender, attempt });
    store.seniority.retire(contender);
  }
}
