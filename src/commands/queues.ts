/** Leased queues: a job stays in the store until its consumer acknowledges it. */
import { NULL, type Ref } from '../memory/ref.js';
import { CommandError } from '../protocol/errors.js';
import { parseInt64 } from '../protocol/int64.js';
import { MAX_JOB_ATTEMPTS, MAX_JOB_WAIT_MS } from '../protocol/limits.js';
import { Counter } from '../telemetry/counters.js';
import { ValueType } from '../values/cell.js';
import { floatOf, JOB_HEADER_BYTES, JobFloat, JobInt, payloadOf } from '../values/queue/job.js';
import { Queue } from '../values/queue/queue.js';
import { readTimeoutMs } from './blocking.js';
import type { Call } from './call.js';
import { type Declaration, type Family, ONE_KEY } from './command.js';
import { costOfBytes } from './cost.js';
import { DEAD_LETTER_COMMANDS } from './dead-letters.js';
import {
  COST_PER_JOB,
  costOfLapsed,
  currentQueue,
  readOptions,
  readRanged,
  type Range,
} from './queue-common.js';
import { Use } from './rights.js';
import { adding, TAKES, type Writing } from './writing.js';

const DEFAULT_ATTEMPTS = 5;
const DEFAULT_LEASE_MS = 30_000;

const DELAY: Range = [0, MAX_JOB_WAIT_MS];
const LEASE: Range = [1, MAX_JOB_WAIT_MS];
const PRIORITY: Range = [-(2 ** 31), 2 ** 31 - 1];
const ATTEMPTS: Range = [1, MAX_JOB_ATTEMPTS];

const PUSH_OPTIONS = { DELAY, PRIORITY, ATTEMPTS };
const TAKE_OPTIONS = { LEASE };
const NACK_OPTIONS = { DELAY };

const STALE = new CommandError('STALE', "the receipt's lease has ended, or it is not from this queue");
const MAX_RECEIPT_BYTES = 128;
const SEPARATOR = '-'.charCodeAt(0);

/** The boot id keeps a receipt from before a restart from ever naming a new lease. */
function receiptOf(call: Call, jobId: string, lease: number): string {
  return `${jobId}-${call.services.facts.bootId}-${lease}`;
}

/** The job that the receipt in argument 2 is for. Throws STALE. It is read in place, which is quicker than as text. */
function leasedJob(call: Call): Ref {
  const { bytes, start, length } = call.arg(2);
  const { bootId } = call.services.facts;
  if (!call.key(1).holds(ValueType.Queue) || length > MAX_RECEIPT_BYTES) throw STALE;
  const end = start + length;
  let bootAt = start;
  while (bootAt < end && bytes.buffer[bootAt++] !== SEPARATOR);
  const leaseAt = bootAt + bootId.length + 1;
  if (leaseAt >= end || bytes.buffer[leaseAt - 1] !== SEPARATOR) throw STALE;
  for (let i = 0; i < bootId.length; i++) if (bytes.buffer[bootAt + i] !== bootId.charCodeAt(i)) throw STALE;
  const jobId = parseInt64(bytes, start, bootAt - 1 - start);
  const lease = parseInt64(bytes, leaseAt, end - leaseAt);
  const job = new Queue(call.key(1)).findLeased(Number(jobId ?? 0), Number(lease ?? 0), call.nowMs);
  if (job === NULL) throw STALE;
  return job;
}

function noteEnded({ services: { keyspace } }: Call, job: Ref): void {
  keyspace.queues.notes.push(floatOf(keyspace.heap, job, JobFloat.Lease));
}

function push(call: Call): void {
  const { queues, counters } = call.services.keyspace;
  const options = readOptions(call, 3, PUSH_OPTIONS);
  const id = queues.nextJobId();
  const queue = new Queue(call.key(1).open(ValueType.Queue));
  queue.add({
    id,
    dueMs: call.nowMs + (options.DELAY ?? 0),
    pushedMs: call.nowMs,
    priority: options.PRIORITY ?? 0,
    attempts: 0,
    maxAttempts: options.ATTEMPTS ?? DEFAULT_ATTEMPTS,
    payload: call.arg(2),
  });
  counters.add(Counter.JobsPushed);
  call.reply.status(`${id}`);
}

function nextJob(call: Call): Ref {
  const slot = call.key(1);
  // A parked call is served where no cost is weighed, so its alarm releases lapsed leases for it, a few at a time.
  if (call.readyKey !== 0) return new Queue(slot).waiting.heaviestDue(call.nowMs);
  const queue = currentQueue(call);
  // A job that time has only just made ready belongs to those who were waiting. A transaction cannot wait behind them.
  const isBehind = !call.inTransaction && call.services.keyspace.tracking.oldestWaiting(slot) !== NULL;
  return queue === undefined || isBehind ? NULL : queue.waiting.heaviestDue(call.nowMs);
}

function take(call: Call): void {
  const { reply } = call;
  const { heap, queues } = call.services.keyspace;
  const timeoutMs = readTimeoutMs(call, 2);
  const leaseMs = readOptions(call, 3, TAKE_OPTIONS).LEASE ?? DEFAULT_LEASE_MS;
  const job = nextJob(call);
  if (job === NULL) {
    call.wait = { firstKey: 1, keyCount: 1, timeoutMs };
    return reply.nullArray();
  }
  const jobId = floatOf(heap, job, JobFloat.Id);
  const id = `${jobId}`;
  const number = queues.nextLease();
  reply.map(4);
  reply.status('id');
  reply.status(id);
  reply.status('receipt');
  reply.status(receiptOf(call, id, number));
  reply.status('payload');
  reply.bulk(payloadOf(heap, job));
  reply.status('attempts');
  reply.integer(heap.int(job, JobInt.Attempts) + 1);
  new Queue(call.key(1)).lease(job, number, call.nowMs + leaseMs);
  queues.notes.push({ key: call.arg(1).text(), jobId, number });
}

function costOfTake(call: Call): number {
  const slot = call.key(1);
  if (slot.type !== ValueType.Queue) return 0;
  const job = new Queue(slot).waiting.heaviestDue(call.nowMs);
  return (
    COST_PER_JOB +
    costOfLapsed(slot, call.nowMs) +
    (job === NULL ? 0 : costOfBytes(payloadOf(slot.heap, job).length))
  );
}

function stats(call: Call): void {
  const { reply, nowMs } = call;
  const queue = currentQueue(call);
  const ageOf = (job: Ref | undefined, since: JobFloat): number =>
    queue && job ? Math.max(nowMs - floatOf(queue.heap, job, since), 0) : 0;
  const ready = queue?.waiting.countDue(nowMs) ?? 0;
  const figures = Object.entries({
    ready,
    delayed: (queue?.waiting.size ?? 0) - ready,
    leased: queue?.leased.size ?? 0,
    dead: queue?.dead.size ?? 0,
    readyAgeMs: ageOf(queue?.waiting.first, JobFloat.DueMs),
    leasedAgeMs: ageOf(queue?.leased.first, JobFloat.PushedMs),
    deadAgeMs: ageOf(queue?.dead.first, JobFloat.PushedMs),
  });
  reply.map(figures.length);
  for (const [name, figure] of figures) {
    reply.status(name);
    reply.integer(figure);
  }
}

const WITH_RECEIPT = { keys: ONE_KEY, writes: TAKES, requires: leasedJob };

/** A job's memory pays for the result that is committed with it, or a queue that had filled the store could not drain. */
const ACKNOWLEDGING: Writing = {
  onlyRemoves: true,
  foresee: (call, forecast) => forecast.frees(call.key(1), call.key(1).heap.data.sizeOf(leasedJob(call))),
};

const commands: Declaration[] = [
  {
    name: 'QPUSH',
    syntax: 'queue payload [DELAY ms] [PRIORITY n] [ATTEMPTS n]',
    summary: `Adds a job, and returns its id. A higher priority is taken first. It gets ${DEFAULT_ATTEMPTS} attempts by default.`,
    arity: -3,
    keys: ONE_KEY,
    uses: Use.Write,
    writes: adding((call) => call.arg(2).length + JOB_HEADER_BYTES),
    cost: (call) => COST_PER_JOB + costOfBytes(call.arg(2).length),
    run: push,
  },
  {
    name: 'QTAKE',
    syntax: 'queue timeout [LEASE ms]',
    summary: `Leases the next job, for ${DEFAULT_LEASE_MS / 1000} s by default, waiting as BLPOP does if none is ready. Returns its id, receipt, payload and attempts.`,
    arity: -3,
    maxArguments: 5,
    keys: ONE_KEY,
    writes: TAKES,
    blocks: { type: ValueType.Queue },
    cost: costOfTake,
    run: take,
  },
  {
    ...WITH_RECEIPT,
    name: 'QACK',
    syntax: 'queue receipt',
    summary:
      'Removes a job that is done. If its lease has ended, this fails with STALE, and so does a whole transaction.',
    arity: 3,
    writes: ACKNOWLEDGING,
    run(call) {
      const job = leasedJob(call);
      noteEnded(call, job);
      new Queue(call.key(1)).remove(job);
      call.services.keyspace.counters.add(Counter.JobsAcknowledged);
      call.reply.ok();
    },
  },
  {
    ...WITH_RECEIPT,
    name: 'QNACK',
    syntax: 'queue receipt [DELAY ms]',
    summary:
      'Puts a leased job at the back of the queue, or with the dead letters if that was its last attempt.',
    arity: -3,
    run(call) {
      const { heap, queues } = call.services.keyspace;
      const delayMs = readOptions(call, 3, NACK_OPTIONS).DELAY ?? 0;
      const job = leasedJob(call);
      noteEnded(call, job);
      new Queue(call.key(1)).reschedule(job, heap.int(job, JobInt.Attempts), call.nowMs + delayMs);
      queues.countReturn(job);
      call.reply.ok();
    },
  },
  {
    ...WITH_RECEIPT,
    name: 'QEXTEND',
    syntax: 'queue receipt ms',
    summary: 'Makes a lease end this long from now.',
    arity: 4,
    run(call) {
      const leaseMs = readRanged(call, 3, 'the lease', LEASE);
      const job = leasedJob(call);
      new Queue(call.key(1)).extend(job, call.nowMs + leaseMs);
      call.services.keyspace.recordChange(call.key(1));
      call.reply.ok();
    },
  },
  {
    name: 'QSTATS',
    syntax: 'queue',
    summary: 'Returns how many jobs are ready, delayed, leased and dead, and the ages of the oldest.',
    arity: 2,
    keys: ONE_KEY,
    inspects: true,
    cost: (call) => costOfLapsed(call.key(1), call.nowMs),
    run: stats,
  },
];

export const QUEUES: Family = {
  title: 'Queues',
  commands: [...commands, ...DEAD_LETTER_COMMANDS].map((command) => ({ ...command, class: 'queue' })),
};
