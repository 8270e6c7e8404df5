import { Call } from '../../commands/call.js';
import type { Command } from '../../commands/command.js';
import { liveFormOf } from '../../commands/live.js';
import { groupOf } from '../../keyspace/listeners/change-marks.js';
import type { Batch } from '../../protocol/batch.js';
import { createWriters } from '../../protocol/writers.js';
import { Counter } from '../../telemetry/counters.js';
import type { Outbox } from '../outbox.js';
import type { ServingThread } from '../serving-thread.js';
import { Multimap } from './multimap.js';
import { Query, type Watcher } from './query.js';
import { QueryRunner } from './runner.js';

/** The least time between two passes. Marks stay set meanwhile, so writers ring the thread once for each. */
const PASS_INTERVAL_MS = 10;
/** A pass lets the thread's connections have a turn after this long. */
const SLICE_MS = 2;
/** The thread rests for this many times as long as a pass took, so that commands keep most of it. */
const REST_FACTOR = 3;
/** The time of a pass includes what else the thread did between its slices, which must not hold results up for long. */
const MAX_REST_MS = 250;

function signatureOf(request: Batch): string {
  let signature = `${request.format}`;
  for (let at = 0; at < request.argumentCount; at++)
    signature += ` ${request.lengthOf(at)} ${request.slice(at).text()}`;
  return signature;
}

/**
 * The live queries of one serving thread, and when each runs. A query is followed before its first run, and stops being
 * stale before each run begins. So a change is either seen by a run or followed by another, and the last state arrives.
 */
export class Queries {
  readonly writers = createWriters();
  /** Only for finding a query's keys, while the executor's own is in use. */
  private readonly call: Call;
  private readonly runner: QueryRunner;
  private readonly bySignature = new Map<string, Query>();
  private readonly byGroup = new Multimap<number, Query>();
  /** Longest waiting first. */
  private readonly stale = new Set<Query>();
  /** Watchers that missed a result, by the output that was congested. */
  private readonly behind = new Multimap<Outbox, Watcher>();
  private passIsComing = false;
  private restUntilMs = 0;

  constructor(private readonly thread: ServingThread) {
    this.call = new Call(thread.store);
    this.runner = new QueryRunner(thread, this.writers, {
      skipped: (watcher) => {
        this.behind.add(watcher.outbox, watcher);
        this.passSoon();
      },
      outdated: (query) => this.outdate(query),
    });
  }

  /** Call from a command that names no keys, so that the lock set is free. Throws if a key is too long. */
  hashesOf(request: Batch, command: Command): number[] {
    const { locks } = this.thread.store;
    this.call.pointAt(request, 0, command);
    try {
      this.call.bindKeys(command.keys);
      return locks.slots.slice(0, locks.count).map(({ hash }) => hash);
    } finally {
      locks.clear();
    }
  }

  /** The first result comes in a later pass, and so after the reply to the running command. */
  watch(id: string, request: Batch, command: Command, hashes: number[], outbox: Outbox): Watcher {
    const signature = signatureOf(request);
    let query = this.bySignature.get(signature);
    if (query === undefined) {
      this.bySignature.set(signature, (query = new Query(signature, request, liveFormOf(command), hashes)));
      this.follow(query, 1);
    }
    const watcher = { id, query, outbox, earlierRuns: query.runs, sent: undefined };
    query.watchers.add(watcher);
    this.thread.store.counters.add(Counter.LiveQueries);
    this.outdate(query);
    return watcher;
  }

  unwatch(watcher: Watcher): void {
    const { query } = watcher;
    query.watchers.delete(watcher);
    this.behind.delete(watcher.outbox, watcher);
    this.thread.store.counters.add(Counter.LiveQueries, -1);
    if (query.watchers.size > 0) return;
    this.bySignature.delete(query.signature);
    this.stale.delete(query);
    clearTimeout(query.timer);
    this.follow(query, -1);
  }

  /** The thread's doorbell has rung. */
  wake(): void {
    if (this.thread.store.keyspace.listeners.marks.hasMarks) this.passSoon();
  }

  /** The node's slots have changed, or it has a whole copy again. */
  outdateAll(): void {
    for (const query of this.bySignature.values()) this.outdate(query);
  }

  private follow(query: Query, change: 1 | -1): void {
    for (const group of query.hashes.map(groupOf)) {
      this.thread.store.keyspace.listeners.followGroup(group, change);
      if (change > 0) this.byGroup.add(group, query);
      else this.byGroup.delete(group, query);
    }
  }

  private outdate(query: Query): void {
    if (query.watchers.size > 0) this.stale.add(query);
    this.passSoon();
  }

  private passSoon(): void {
    if (this.passIsComing) return;
    this.passIsComing = true;
    const waitMs = this.restUntilMs - performance.now();
    if (waitMs > 0) setTimeout(() => this.pass(), waitMs);
    else setImmediate(() => this.pass());
  }

  private pass(): void {
    if (this.thread.stopping) return;
    const startMs = performance.now();
    // These go first, or one large result that keeps changing could always congest the output ahead of them.
    for (const outbox of this.behind.keys()) {
      if (outbox.isCongested) continue;
      for (const { query } of this.behind.take(outbox)) this.stale.add(query);
    }
    this.thread.store.keyspace.listeners.marks.collect((group) => {
      for (const query of this.byGroup.get(group)) this.stale.add(query);
    });
    const due = [...this.stale].filter((query) => !query.running && query.notBeforeMs <= startMs);
    this.runSlice(due, 0, performance.now() - startMs);
  }

  private runSlice(due: Query[], from: number, workedMs: number): void {
    if (this.thread.stopping) return;
    const startMs = performance.now();
    let next = from;
    for (; next < due.length && performance.now() < startMs + SLICE_MS; next++)
      if (this.stale.delete(due[next])) this.runner.start(due[next]);
    this.thread.settle();
    // This comes after the results have been written to the sockets, which is most of the work for a popular query.
    setImmediate(() => {
      const nowMs = performance.now();
      const totalMs = workedMs + nowMs - startMs;
      if (next < due.length) return this.runSlice(due, next, totalMs);
      this.restUntilMs = nowMs + Math.max(PASS_INTERVAL_MS, Math.min(totalMs * REST_FACTOR, MAX_REST_MS));
      this.passIsComing = false;
      if (this.stale.size > 0 || this.behind.size > 0) this.passSoon();
      else this.wake();
    });
  }
}
