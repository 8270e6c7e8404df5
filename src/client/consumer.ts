/** Runs a handler for each job of a queue, and looks after the leases. */
import { type Abortable, pause, unwatchSignal, watchSignal } from './abort.js';
import type { Backend, Line } from './backend.js';
import { type Argument, copyOf, type Key, park, write } from './command.js';
import { asFields, type Job } from './commands/queues.js';
import { ReplyError, TimeoutError } from './errors.js';
import { type CallOptions, checkCount, checkOptions, MAX_TIMER_MS } from './options.js';
import { asNothing } from './replies.js';
import { type Build, resultsOf, type Transact, transactionOf, type Writing } from './transaction.js';
import { backoffMs } from './transport/link.js';

const MAX_CONCURRENCY = 10_000;
const MIN_LEASE_MS = 100;
const MAX_PAUSE_MS = 5000;
/** A lease is renewed at the first check that finds it older than the time between checks. */
const CHECKS_PER_LEASE = 4;

export interface ConsumedJob<
  Value = string,
  Input = Argument,
  Name = string,
  HasDefault extends boolean = boolean,
> extends Job<Value> {
  /**
   * Aborted if the lease is lost: the connection ended, a renewal was refused, or none was answered in time.
   * Another consumer may then have the job, and this one will not acknowledge it.
   */
  readonly signal: AbortSignal;
  /**
   * A transaction that also acknowledges the job. If the lease has ended, none of it runs. At the ceiling or a
   * quota it is still admitted if it adds no more than the job frees, counting up to 32 KiB of that. A larger one,
   * or one that is far past the limit, gets `OOM`, which costs the job an attempt.
   */
  readonly commit: Transact<Value, Input, Name, HasDefault>;
}

export interface ConsumeOptions {
  /** Handlers that may run at once. No job is leased ahead of a free one. Default 1. */
  concurrency?: number;
  /** How long a job stays with a consumer that has stalled. Default 30,000, and at least 100. */
  leaseMs?: number;
  /** The delay after a handler has failed. By default it starts near a second and doubles, up to five minutes. */
  retryDelayMs?: (attempts: number) => number;
  /** Told of failed handlers, lost leases and refused commands. By default they go to `console.error`. */
  onError?: (error: unknown, job?: Omit<Job, 'payload'>) => void;
}

export interface Consumer {
  /** Takes no more jobs, and resolves once the handlers have ended and the server has their outcomes. */
  stop(): Promise<void>;
}

type View = Writing & { readonly session: Backend };

/** The payload is read later, so that one which cannot be is a failed attempt like any other. */
const asRawJob = asFields<Job<unknown>>((payload) => payload);

/** One job in a handler's hands. */
class Attempt implements Abortable {
  readonly id: string;
  readonly receipt: string;
  readonly attempts: number;
  payload: unknown;
  #renewedMs = performance.now();
  /** It is acknowledged, or its lease is lost. */
  #over = false;
  #committing = false;
  /** Made on demand, since that costs more than the rest of a job. */
  #controller: AbortController | undefined;
  readonly #consumer: QueueConsumer;
  readonly #connection: Line;

  constructor(consumer: QueueConsumer, connection: Line, job: Job<unknown>) {
    this.id = job.id;
    this.receipt = job.receipt;
    this.attempts = job.attempts;
    this.#consumer = consumer;
    this.#connection = connection;
    connection.dependents.add(this);
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  readonly commit = async (build: Build): Promise<unknown[]> => {
    const { view, queue, options } = this.#consumer;
    this.#controller?.signal.throwIfAborted();
    const command = transactionOf((tx) => {
      const steps = build(tx);
      return Array.isArray(steps) ? [...steps, tx.call('QACK', queue, this.receipt)] : steps;
    }, view);
    this.#committing = true;
    try {
      const outcomes = await this.#connection.send(command, options.timeoutMs, undefined);
      this.#over = true;
      return resultsOf(outcomes).slice(0, -1);
    } catch (error) {
      if ((error as ReplyError).code === 'STALE') this.abort(error);
      throw error;
    } finally {
      this.#committing = false;
    }
  };

  abort(why: unknown): void {
    if (this.#over) return;
    this.#over = true;
    (this.#controller ??= new AbortController()).abort(why);
    this.#consumer.report(why, this);
  }

  renew(leaseMs: number): void {
    const nowMs = performance.now();
    const ageMs = nowMs - this.#renewedMs;
    if (this.#over || this.#committing || ageMs < leaseMs / CHECKS_PER_LEASE) return;
    if (ageMs > leaseMs) return this.abort(new TimeoutError('The lease ran out before it could be renewed'));
    this.#send('QEXTEND', leaseMs).then(
      () => (this.#renewedMs = nowMs),
      // After any other failure the lease may stand, and the next check tries again.
      (error) => error.code === 'STALE' && this.abort(error),
    );
  }

  /** With no delay, acknowledges it. Never rejects. */
  finish(retryDelayMs?: number): Promise<void> | undefined {
    this.#connection.dependents.delete(this);
    // A handler that returns because of its signal has not done the job, even if the server would still take its word.
    if (this.#over) return;
    this.#over = true;
    const sent = retryDelayMs === undefined ? this.#send('QACK') : this.#send('QNACK', 'DELAY', retryDelayMs);
    return sent.catch((error) => this.#consumer.report(error, this));
  }

  #send(name: string, ...rest: Argument[]): Promise<void> {
    const { queue, options } = this.#consumer;
    const command = write([name, queue, this.receipt, ...rest], asNothing);
    return this.#connection.send(command, options.timeoutMs, undefined);
  }
}

export class QueueConsumer implements Consumer, Abortable {
  readonly queue: Key;
  private readonly stopping = new AbortController();
  private readonly running = new Set<Attempt>();
  private readonly stopped: Promise<void>;
  private readonly leaseMs: number;

  constructor(
    readonly view: View,
    readonly options: CallOptions,
    queue: Key,
    private readonly handler: (job: never) => unknown,
    private readonly settings: ConsumeOptions,
  ) {
    checkOptions(settings, ['concurrency', 'leaseMs', 'retryDelayMs', 'onError']);
    const { concurrency = 1, leaseMs = 30_000, retryDelayMs = handler, onError = handler } = settings;
    if (![handler, retryDelayMs, onError].every((it) => typeof it === 'function'))
      throw new TypeError('The handler, retryDelayMs and onError must be functions');
    const length = checkCount('concurrency', concurrency, 1, MAX_CONCURRENCY);
    this.leaseMs = checkCount('leaseMs', leaseMs, MIN_LEASE_MS, MAX_TIMER_MS);
    this.queue = copyOf(queue);
    const { signal } = options;
    if (signal?.aborted) this.abort();
    if (signal) watchSignal(signal, this);
    const timer = setInterval(
      () => this.running.forEach((it) => it.renew(leaseMs)),
      leaseMs / CHECKS_PER_LEASE,
    );
    this.stopped = Promise.all(Array.from({ length }, () => this.work())).then(() => {
      clearInterval(timer);
      if (signal) unwatchSignal(signal, this);
    });
  }

  stop(): Promise<void> {
    this.abort();
    return this.stopped;
  }

  abort(): void {
    this.stopping.abort();
  }

  /** Deferred, so that a callback that throws cannot end a loop. */
  report(error: unknown, job?: Attempt): void {
    const { onError } = this.settings;
    queueMicrotask(() => (onError ? onError(error, job) : console.error(error)));
  }

  /** One handler's share. A job's outcome and the next take leave in one frame, with those of the other loops. */
  private async work(): Promise<void> {
    const { session, codec } = this.view;
    const { signal } = this.stopping;
    const take = park(['QTAKE', this.queue, 0, 'LEASE', this.leaseMs], (reply) => reply, Infinity);
    let finishing: Promise<void> | undefined;
    for (let failures = 0; !signal.aborted && session.status !== 'closed';) {
      const connection = session.pick(this.queue);
      const sentMs = performance.now();
      let reply;
      try {
        reply = await connection.send(take, undefined, signal);
        failures = 0;
      } catch (error) {
        // A call that was parked for long was healthy, although no job came.
        if (performance.now() - sentMs > MAX_PAUSE_MS) failures = 0;
        // Trouble with the connection is for onStatus.
        if (error instanceof TypeError || (error instanceof ReplyError && error.code !== 'SHUTDOWN'))
          this.report(error);
        if (session.status === 'connected' || session.status === 'reconnecting')
          await pause(backoffMs(failures++, 100, MAX_PAUSE_MS), signal);
      }
      // CLIENT UNBLOCK answers null. A job that comes as the client closes is about to go to another consumer.
      if (!reply || session.closed.signal.aborted) continue;
      const job = asRawJob(reply);
      const attempt = new Attempt(this, connection, job);
      let retryDelayMs;
      this.running.add(attempt);
      try {
        attempt.payload = codec.value(job.payload);
        await this.handler(attempt as never);
      } catch (error) {
        // A lost lease has been reported.
        if (error !== attempt.signal.reason || !attempt.signal.aborted) this.report(error, attempt);
        retryDelayMs = this.retryDelayMs(attempt);
      }
      this.running.delete(attempt);
      // In a pool, the last outcome may have gone by another connection.
      await finishing;
      finishing = attempt.finish(retryDelayMs);
    }
    await finishing;
  }

  private retryDelayMs(attempt: Attempt): number {
    const { attempts } = attempt;
    try {
      return Math.ceil(this.settings.retryDelayMs?.(attempts) ?? backoffMs(attempts - 1, 1000, 300_000));
    } catch (error) {
      this.report(error, attempt);
      return 0;
    }
  }
}
