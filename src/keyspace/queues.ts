/** What queues need beyond their values: numbers that never repeat, the end of leases, and the passing of time. */
import type { Ref } from '../memory/ref.js';
import { CommandError } from '../protocol/errors.js';
import { Counter } from '../telemetry/counters.js';
import { ValueType } from '../values/cell.js';
import { isSpent } from '../values/queue/job.js';
import { Queue } from '../values/queue/queue.js';
import { KeyBoard, type KeyBoardMemory } from './boards/key-board.js';
import { QueueBoard } from './boards/queue-board.js';
import type { Keyspace } from './keyspace.js';
import type { Slot } from './slot.js';

/** Keys are latin1 text. */
export interface Lease {
  readonly key: string;
  readonly jobId: number;
  readonly number: number;
}

/** A lease that a command has granted, or the number of one that it has ended. */
export type LeaseNote = Lease | number;

/** When time alone may give a queue's parked callers a job. */
export interface Alarm {
  readonly key: string;
  readonly atMs: number;
}

export interface QueuesMemory {
  readonly nextJobId: BigInt64Array;
  readonly board: KeyBoardMemory;
}

/** Ids start from the time, so they are past an earlier run's unless that used a million for each second it ran. */
const IDS_PER_MS = 1024;
/** If the clock has gone back, this passes the ids of jobs that were done with before the snapshot. */
const LEAP = 2 ** 32;
const EXHAUSTED = new CommandError(
  'LIMIT',
  'job ids have reached 2^53: a job that was loaded or copied had an id close to that',
);
/** Above any thread's number, so that leases from different threads never meet. */
const LEASE_STRIDE = 128;

export class Queues {
  /** The engine gives these to the connection that the command ran for. */
  readonly notes: LeaseNote[] = [];
  /** The engine sets these on a serving thread. */
  readonly alarms: Alarm[] = [];
  readonly board: QueueBoard;
  private readonly next: BigInt64Array;
  private lastLease: number;

  static allocate(): QueuesMemory {
    const next = new BigInt64Array(new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT));
    return { nextJobId: next.fill(BigInt(Date.now() * IDS_PER_MS)), board: KeyBoard.allocate() };
  }

  constructor(
    memory: QueuesMemory,
    private readonly keyspace: Keyspace,
    thread: number,
  ) {
    this.next = memory.nextJobId;
    this.board = new QueueBoard(memory.board);
    this.lastLease = thread;
  }

  /** Taken under a queue's lock, they rise in the order of its pushes. */
  nextJobId(): number {
    const id = Number(Atomics.add(this.next, 0, 1n));
    if (id > Number.MAX_SAFE_INTEGER) throw EXHAUSTED;
    return id;
  }

  /** Never 0, and unique only until a restart. Small numbers are quicker to print, and to keep in a map. */
  nextLease(): number {
    return (this.lastLease += LEASE_STRIDE);
  }

  /** For the one thread that applies effects. */
  keepAbove(jobId: number): void {
    const next = Number(Atomics.load(this.next, 0));
    if (jobId >= next) Atomics.add(this.next, 0, BigInt(jobId + LEAP - next));
  }

  /** Whether a queue that is awaited has a job ready. If not, this sees to it that it is looked at when it may have. */
  isReadyElseAlarm(slot: Slot): boolean {
    const queue = new Queue(slot);
    const { firstDueMs } = queue;
    if (firstDueMs <= this.keyspace.nowMs()) return true;
    const atMs = Math.min(firstDueMs, queue.firstLeaseEndMs);
    if (atMs < Infinity) this.alarms.push({ key: slot.key.text(), atMs });
    return false;
  }

  /** Like an expiry, this stands whatever becomes of the command that finds it due, which may be a read. */
  releaseLapsed(slot: Slot, most = Infinity, nowMs = this.keyspace.nowMs()): void {
    if (slot.type !== ValueType.Queue) return;
    const queue = new Queue(slot);
    for (let left = Math.min(most, queue.leased.size); left > 0 && queue.firstLeaseEndMs <= nowMs; left--)
      this.release(slot, queue.firstToLapse);
  }

  release(slot: Slot, job: Ref): void {
    new Queue(slot).release(job);
    this.countReturn(job);
    this.keyspace.recordChange(slot);
  }

  countReturn(job: Ref): void {
    const { counters, heap } = this.keyspace;
    counters.add(isSpent(heap, job) ? Counter.JobsDead : Counter.JobsReturned);
  }
}
