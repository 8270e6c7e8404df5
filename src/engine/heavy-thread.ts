import type { Command } from '../commands/command.js';
import { liveFormOf } from '../commands/live.js';
import { COMMANDS } from '../commands/table.js';
import { State } from '../keyspace/entry.js';
import type { Alarm, LeaseNote } from '../keyspace/queues.js';
import type { Survey } from '../persistence/directory.js';
import { Batch, type PackedBatch } from '../protocol/batch.js';
import type { Format } from '../protocol/format.js';
import { createWriters } from '../protocol/writers.js';
import { Duty } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { copySlice, type CopyTask, purgeSlice, type PurgeTask } from './copy.js';
import { Executor, lapOf, Outcome, type Requester } from './executor.js';
import { Chore, finishJob, type Job } from './job.js';
import { digestOf } from './live/query.js';
import { recover, type Recovered } from './recovery.js';
import { firstKeyOf, resolveCommand } from './resolve.js';
import { TransactionRun, type Watch } from './run-transaction.js';
import type { Store } from './store.js';
import { HeavyStopwatch, type HeavyTimes } from './timing/heavy-times.js';
import { type Parcel, WaiterService } from './waiter-service.js';
import { type Errand, walkSlice } from './walk.js';

export type HeavyRequest =
  | {
      readonly kind: 'command';
      readonly format: Format;
      readonly request: PackedBatch;
      /** Becomes 1 if the caller goes. */
      readonly gone: Int32Array;
      readonly readsCopies: boolean;
      readonly clientId: number;
      readonly clientName: string;
    }
  | {
      /** One run of a live query. */
      readonly kind: 'query';
      readonly format: Format;
      readonly request: PackedBatch;
    }
  | {
      readonly kind: 'transaction';
      readonly format: Format;
      readonly id: number;
      readonly steps: PackedBatch;
      readonly watches: readonly Watch[];
      readonly readsCopies: boolean;
      readonly clientId: number;
      readonly clientName: string;
    };

/** Work that no caller has sent. */
export type Upkeep =
  | { readonly kind: 'free' }
  | { readonly kind: 'compact' }
  /** The callers parked on a queue, whose key is latin1 text. */
  | { readonly kind: 'serve'; readonly key: string }
  | { readonly kind: 'recover'; readonly survey: Survey }
  /** A slice of the walk that saves the entries which no writer has. */
  | { readonly kind: 'snapshot'; readonly cursor: number }
  /** A slice of the walk that counts entries under a new registry. */
  | { readonly kind: 'reattribute'; readonly cursor: number }
  | CopyTask
  | PurgeTask;

export type HeavyTask = HeavyRequest | Upkeep;

export interface HeavyAnswer {
  /** Undefined if a blocking pop found nothing after all: only its serving thread can park it. */
  readonly reply?: Uint8Array;
  /** Of a live query's reply, which can be too long to hash on a serving thread. */
  readonly digest: string | undefined;
  /** Whether it sent a record to the log. */
  readonly wrote: boolean;
  /** Whether a handler asked for the time. */
  readonly readTheClock: boolean;
  /** For a request. */
  readonly times: HeavyTimes | undefined;
  readonly leases: LeaseNote[];
  readonly alarms: Alarm[];
  /** Where a walk is to go on, or 0. */
  readonly cursor: number;
}

export interface HeavyResult extends HeavyAnswer {
  readonly parcels: Parcel[];
  readonly recovered?: Recovered;
}

const ROOM_WAIT_MS = 10;
const EXEC = COMMANDS.find(({ name }) => name === 'EXEC') as Command;

/** Runs long commands with the same executor as a serving thread, but sleeps when it meets a lock. */
export class HeavyThread {
  private readonly executor: Executor;
  private readonly waiters: WaiterService;
  private readonly writers = createWriters();

  constructor(private readonly store: Store) {
    this.executor = new Executor(store, false);
    this.waiters = new WaiterService(this.executor);
  }

  run(task: HeavyTask): HeavyResult {
    const { heap, isolation, keyspace, mail, wakeups } = this.store;
    // First, since the task may be short of its memory.
    keyspace.backlog.free();
    const { records } = keyspace.recorder;
    this.executor.call.readTheClock = false;
    const { reply, times } = 'format' in task ? this.execute(task) : {};
    const leases = keyspace.queues.notes.splice(0);
    if (task.kind === 'compact') this.executor.room.compactor.advance();
    if (task.kind === 'serve') this.finish(new Chore(this.store, task.key, (slot) => keyspace.offer(slot)));
    const cursor = 'cursor' in task ? this.walk(task) : 0;
    const recovered =
      task.kind === 'recover'
        ? recover(this.store, this.executor.room, task.survey, (job) => this.finish(job))
        : undefined;
    for (let round; (round = this.waiters.nextRound());) this.finish(round);
    isolation.leave();
    wakeups.stopWatching();
    mail.ring();
    keyspace.freeGarbage();
    heap.flush();
    return {
      reply,
      digest: task.kind === 'query' ? digestOf(reply as Uint8Array) : undefined,
      wrote: keyspace.recorder.records !== records,
      readTheClock: this.executor.call.readTheClock,
      times,
      leases,
      alarms: keyspace.queues.alarms.splice(0),
      parcels: this.waiters.parcels.splice(0),
      cursor,
      recovered,
    };
  }

  private walk(task: Extract<Upkeep, { cursor: number }>): number {
    if (task.kind === 'copy') return copySlice(this.store, task, (job) => this.finish(job));
    if (task.kind === 'purge') return purgeSlice(this.store, task, (job) => this.finish(job));
    return this[task.kind](task.cursor);
  }

  private reattribute(cursor: number): number {
    const [{ stamp }] = this.store.keyspace.accounts.namespaces.refresh().all;
    // Locking an entry is what moves it to its new account.
    const errand = {
      duty: Duty.Namespaces,
      wants: (state: number) => (state & State.Generation) !== stamp,
      visit() {},
    };
    return walkSlice(this.store, cursor, errand, (job) => this.finish(job));
  }

  private snapshot(cursor: number): number {
    const { keeper } = this.store.keyspace.recorder;
    // The wait is short, so that a slow disk does not keep this thread from its other tasks.
    const mayGoOn = (): boolean => keeper.pipe.awaitRoom(ROOM_WAIT_MS);
    if (cursor !== 0 && !mayGoOn()) return cursor;
    keeper.readEpoch();
    const errand: Errand = {
      duty: Duty.Snapshot,
      wants: (state) => keeper.isBehind(state),
      visit: (slot) => slot.exists && keeper.keep(slot),
      mayGoOn,
    };
    const next = walkSlice(this.store, cursor, errand, (job) => this.finish(job));
    if (next === 0) keeper.keepFences(this.store.keyspace.fences.mark);
    keeper.send();
    return next;
  }

  private execute(task: HeavyRequest): Pick<HeavyAnswer, 'reply' | 'times'> {
    const { executor, store } = this;
    const reply = this.writers[task.format];
    const contender = new Contender();
    if (task.kind !== 'query') contender.client = { id: task.clientId, name: task.clientName };
    const batch = Batch.unpack(task.kind === 'transaction' ? task.steps : task.request);
    const attempt = (): Outcome =>
      task.kind !== 'transaction'
        ? this.attemptCommand(batch, task, contender)
        : new TransactionRun(executor, batch, task.watches, reply, {
            contender,
            clientName: task.clientName,
            gone: false,
            readsCopies: task.readsCopies,
          }).attempt(task.id, contender);
    const stopwatch = new HeavyStopwatch(contender);
    this.finish({
      contender,
      attempt() {
        executor.beginTurn();
        const isTraced = store.timer.beginTurn();
        stopwatch.beginAttempt();
        const outcome = attempt();
        stopwatch.endAttempt(outcome === Outcome.Blocked);
        if (isTraced) {
          const { id } = task.kind === 'transaction' ? EXEC : (resolveCommand(batch, 0) as Command);
          store.timer.lap(id, contender, lapOf(outcome));
        }
        return outcome !== Outcome.Blocked;
      },
    });
    store.seniority.retire(contender);
    return { reply: reply.length === 0 ? undefined : reply.take(), times: stopwatch.times };
  }

  private attemptCommand(
    batch: Batch,
    task: Exclude<HeavyRequest, { kind: 'transaction' }>,
    contender: Contender,
  ): Outcome {
    const resolved = resolveCommand(batch, 0) as Command;
    const command = task.kind === 'query' ? liveFormOf(resolved) : resolved;
    const requester: Requester =
      task.kind === 'query'
        ? { contender, clientName: '', gone: false, readsCopies: true }
        : {
            contender,
            clientName: task.clientName,
            gone: Atomics.load(task.gone, 0) !== 0,
            readsCopies: task.readsCopies,
          };
    const key = command.keys.first === 1 ? batch.slice(firstKeyOf(batch, 0, command)) : undefined;
    const hash = key ? this.store.heap.hasher.hash(key.bytes, key.start, key.length) : 0;
    return this.executor.run(batch, 0, command, hash, this.writers[task.format], requester);
  }

  private finish(job: Job): void {
    finishJob(this.store, job);
  }
}
