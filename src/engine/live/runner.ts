import { Batch } from '../../protocol/batch.js';
import type { Writers } from '../../protocol/writers.js';
import { Counter } from '../../telemetry/counters.js';
import { Outcome } from '../executor.js';
import type { ServingThread } from '../serving-thread.js';
import { digestOf, type Query, type Run, type Watcher } from './query.js';

/** A query runs at most 20 times a second. */
const RUN_INTERVAL_MS = 50;
/** A heavy query rests for this many times as long as it ran, up to a limit, since it may only have waited for a lock. */
const HEAVY_REST_FACTOR = 3;
const MAX_HEAVY_REST_MS = 2000;
/** For a result that depends on the time, such as a TTL. */
const CLOCK_INTERVAL_MS = 1000;

interface RunListener {
  /** The watcher's output is congested, so it has missed a result. */
  readonly skipped: (watcher: Watcher) => void;
  outdated(query: Query): void;
}

/** Runs live queries with the ordinary executor, apart from any connection's commands. */
export class QueryRunner {
  /** The first is on the heavy pool. They go one at a time, which leaves the pool to commands. */
  private readonly heavy: Query[] = [];

  constructor(
    private readonly thread: ServingThread,
    private readonly writers: Writers,
    private readonly listener: RunListener,
  ) {}

  /** For a query that is not running. */
  start(query: Query): void {
    if (!this.hasReader(query)) return query.watchers.forEach(this.listener.skipped);
    query.running = true;
    this.thread.scheduler.run({ contender: query.contender, attempt: () => this.attempt(query) });
  }

  private hasReader({ watchers }: Query): boolean {
    for (const { outbox } of watchers) if (!outbox.isCongested) return true;
    return false;
  }

  /** A query that nobody watches any more still gets its attempt, since it may have reserved locks. */
  private attempt(query: Query): boolean {
    const { executor, store } = this.thread;
    const { request, command, hashes } = query;
    const reply = this.writers[request.format];
    query.runs++;
    executor.beginTurn();
    executor.call.readTheClock = false;
    const outcome = executor.run(request, 0, command, hashes[0] ?? 0, reply, query);
    store.isolation.leave();
    if (outcome === Outcome.Blocked) return false;
    store.seniority.retire(query.contender);
    if (outcome !== Outcome.TooHeavy) {
      const result = reply.take();
      const { readTheClock } = executor.call;
      this.finish(query, { reply: result, digest: digestOf(result), readTheClock }, 0);
    } else if (this.heavy.push(query) === 1) {
      this.runHeavy();
    }
    return true;
  }

  private runHeavy(): void {
    const { heavy, thread } = this;
    // The results ahead of a query may have congested its readers, and others' queries wait behind it.
    while (heavy.length > 0 && (!this.hasReader(heavy[0]) || thread.stopping)) {
      const passed = heavy.shift() as Query;
      passed.running = false;
      passed.watchers.forEach(this.listener.skipped);
    }
    if (heavy.length === 0) return;
    const [query] = heavy;
    const copy = new Batch();
    copy.append(query.request, 0);
    const startMs = performance.now();
    query.runs++;
    const task = { kind: 'query', format: query.request.format, request: copy.pack() } as const;
    thread.startHeavy(task, (answer) => {
      const restMs = Math.min((performance.now() - startMs) * HEAVY_REST_FACTOR, MAX_HEAVY_REST_MS);
      heavy.shift();
      this.finish(query, answer as Run, restMs);
      this.runHeavy();
    });
  }

  private finish(query: Query, run: Run, restMs: number): void {
    this.thread.store.counters.add(Counter.LiveRuns);
    query.running = false;
    query.notBeforeMs = performance.now() + Math.max(RUN_INTERVAL_MS, restMs);
    clearTimeout(query.timer);
    if (query.watchers.size === 0) return;
    if (run.readTheClock) query.timer = setTimeout(() => this.listener.outdated(query), CLOCK_INTERVAL_MS);
    query.publish(run, this.writers[query.request.format], this.listener.skipped);
  }
}
