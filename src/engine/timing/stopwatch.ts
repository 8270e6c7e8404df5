/**
 * Times the turns of one serving thread. Reading the clock takes a tenth as long as a pipelined command, so small
 * requests are timed in laps and share a lap's time evenly. Every request is counted. One that waits, costs much or
 * leaves the thread has a lap to itself.
 *
 * A transaction's work and waits belong to its EXEC, and serving the parked callers that a push wakes is the push's
 * execution. A blocking pop is counted as it parks.
 */
import { type Command, Scope } from '../../commands/command.js';
import { COMMANDS } from '../../commands/table.js';
import type { Batch } from '../../protocol/batch.js';
import { spinMeter } from '../../sync/spin-meter.js';
import { LoopWatch, nowUs } from '../../telemetry/loop-watch.js';
import { type Executor, Outcome } from '../executor.js';
import type { Session } from '../session.js';
import { ConnectionTimes } from './connection-times.js';
import { FAMILY_LABELS, FAMILY_OF, UNKNOWN_FAMILY } from './families.js';
import type { HeavyTimes } from './heavy-times.js';
import { type Lap, LapQueue } from './lap.js';
import { Recorder } from './recorder.js';
import { Wait, waitOf } from './waits.js';

const MAX_LAP_REQUESTS = 64;
/** In the units of commands/cost.ts: some microseconds. */
const SMALL_COST = 128;
const SMALL_REPLY_BYTES = 16 * 1024;
/** The most that is put down to each small request that ran between the last reading and a request that is timed alone. */
const SMALL_US = 1;
/** A lap could be slow by itself under a lower threshold than this, so each request is then timed alone. */
const LEAST_SHARED_THRESHOLD_US = 1000;

const UNESTIMATED_FAMILIES = ['server', 'persistence'].map((label) => FAMILY_LABELS.indexOf(label));

/** By command id: whether it may be slow with no estimate to say so. */
const IS_UNESTIMATED = Uint8Array.from(COMMANDS, ({ id, name, scope }) => {
  if (name === 'PING') return 0;
  return +(
    UNESTIMATED_FAMILIES.includes(FAMILY_OF[id]) ||
    scope === Scope.Listing ||
    scope === Scope.Connection
  );
});

export class Stopwatch {
  readonly loop: LoopWatch;
  readonly recorder: Recorder;
  /** The connection whose turn it is, and the laps that it has finished. */
  private times!: ConnectionTimes;
  private readonly finished = new LapQueue();
  private lap: Lap;
  private lapStartUs = 0;
  /** The command of the lap's latest request. */
  private latest: Command | undefined = undefined;
  /** How many requests the lap may have. */
  private lapRequests = 0;
  private smallCost = SMALL_COST;
  /** The executor's and the spin meter's totals after the last request. */
  private spent = 0;
  private shortages = 0;
  private spunUs = 0;

  constructor(private readonly executor: Executor) {
    this.loop = new LoopWatch(executor.store.timings);
    this.recorder = new Recorder(executor.store, this.loop);
    this.lap = this.recorder.newLap();
  }

  follow(session: Session): ConnectionTimes {
    return new ConnectionTimes(session, this.recorder);
  }

  /** `count` must follow each attempt at a request, and `endTurn` the sending of the replies. */
  beginTurn(session: Session): void {
    const { executor } = this;
    const times = (this.times = session.times as ConnectionTimes);
    const { arrivals } = times;
    this.loop.noteWork();
    this.beginLap(nowUs());
    this.smallCost = executor.store.slowLog.thresholdUs < LEAST_SHARED_THRESHOLD_US ? -1 : SMALL_COST;
    this.spent = executor.spent;
    this.shortages = executor.shortages;
    this.spunUs = spinMeter.spunUs;
    if (arrivals.wait === Wait.Thread) return;
    const { wait, waitBeganUs } = arrivals;
    this.addWait(times, wait, this.loop.wokenUs(waitBeganUs, this.lapStartUs) - waitBeganUs);
    arrivals.wait = Wait.Thread;
  }

  count(
    batch: Batch,
    request: number,
    command: Command | undefined,
    outcome: Outcome,
    replyBytes: number,
  ): void {
    const { executor, lap } = this;
    const cost = executor.spent - this.spent;
    this.spent = executor.spent;
    const isSmall =
      outcome === Outcome.Answered &&
      cost <= this.smallCost &&
      replyBytes <= SMALL_REPLY_BYTES &&
      command !== undefined &&
      executor.shortages === this.shortages &&
      spinMeter.spunUs === this.spunUs &&
      ((command === this.latest && lap.requests > 0) || this.admit(command));
    if (!isSmall) return this.timeAlone(batch, request, command, outcome);
    if (++lap.requests === this.lapRequests) this.endLap(batch, request);
  }

  /** How many small requests of the command's family may run now, to be counted together by `countRun`. */
  roomFor(command: Command): number {
    return this.smallCost >= 0 && this.admit(command) ? this.lapRequests - this.lap.requests : 0;
  }

  countRun(batch: Batch, last: number, command: Command, requests: number): void {
    this.lap.requests += requests - 1;
    this.latest = command;
    this.spent = this.executor.spent;
    this.count(batch, last, command, Outcome.Answered, 0);
  }

  /** `next` is the first request that did not run. */
  endTurn(batch: Batch, next: number): void {
    if (this.lap.requests > 0) this.endLap(batch, next - 1);
    for (let lap; (lap = this.finished.shift());) this.times.follow(lap, this.lapStartUs);
  }

  /** The running request will be answered between turns, and `comeBack` called then. */
  postpone(): void {
    this.times.isApart = this.times.isLeaving = true;
    // The turn ends with it, and it must not pass for another of the small ones before it.
    this.smallCost = -1;
  }

  /**
   * After the outbox has the reply of a request that left the thread. With no `heavy`, another thread was doing its work
   * all that time. One that is not answered will have another turn.
   */
  comeBack(session: Session, heavy?: HeavyTimes, isAnswered = true): void {
    const times = session.times as ConnectionTimes;
    const lap = times.away as Lap;
    this.loop.noteWork();
    const backUs = nowUs();
    times.away = undefined;
    if (heavy !== undefined) {
      if (heavy.lockUs > 0) times.waitedKey = heavy.waitedKey ?? times.waitedKey;
      this.addWait(times, Wait.Lock, heavy.lockUs);
      this.addWait(times, Wait.Disk, heavy.diskUs);
    }
    if (!isAnswered) return;
    const awayUs = heavy?.executionUs ?? this.loop.wokenUs(times.leftUs, backUs) - times.leftUs;
    times.finish(lap, lap.executionUs + awayUs);
    times.follow(lap, backUs);
  }

  /** Whether a small request may share the lap. If so, the lap turns to its command. */
  private admit(command: Command): boolean {
    if (IS_UNESTIMATED[command.id] === 1 || this.times.isApart) return false;
    this.lap.turnTo(FAMILY_OF[command.id]);
    this.latest = command;
    return true;
  }

  private beginLap(atUs: number): void {
    this.lapStartUs = atUs;
    this.lapRequests = Math.min(this.times.arrivals.first.requests, MAX_LAP_REQUESTS);
  }

  private endLap(batch: Batch, last: number): void {
    const endUs = nowUs();
    this.finish(this.takeLap(batch, last), endUs - this.lapStartUs);
    this.beginLap(endUs);
  }

  private timeAlone(batch: Batch, request: number, command: Command | undefined, outcome: Outcome): void {
    const { times } = this;
    const { session, arrivals } = times;
    const endUs = nowUs();
    let elapsedUs = endUs - this.lapStartUs;
    const spunUs = Math.min(spinMeter.spunUs - this.spunUs, elapsedUs);
    const before = this.lap.requests;
    if (before > 0) {
      const beforeUs = before * Math.min((elapsedUs - spunUs) / (before + 1), SMALL_US);
      this.finish(this.takeLap(batch, request - 1), beforeUs);
      elapsedUs -= beforeUs;
    }

    const wait = outcome === Outcome.Blocked ? waitOf(session.contender) : Wait.Thread;
    // A request that has waited for a key may then meet a latch, which has no key.
    if (spunUs > 0 || wait === Wait.Lock)
      times.waitedKey = session.contender.waitedKey ?? (wait === Wait.Lock ? undefined : times.waitedKey);
    if (outcome === Outcome.Blocked) {
      this.addWait(times, wait, elapsedUs);
      arrivals.wait = wait;
    } else {
      session.contender.waitedKey = undefined;
      this.addWait(times, Wait.Lock, spunUs);
      this.lap.turnTo(command === undefined ? UNKNOWN_FAMILY : FAMILY_OF[command.id]);
      this.lap.requests++;
      this.latest = command;
      const lap = this.takeLap(batch, request);
      if (outcome === Outcome.TooHeavy || times.isLeaving) times.leave(lap, elapsedUs - spunUs, endUs);
      else this.finish(lap, elapsedUs - spunUs);
      // RESP answers in order, so what follows waits for the same data.
      if (outcome === Outcome.Parked && session.respFormat !== undefined) arrivals.wait = Wait.Data;
    }
    arrivals.waitBeganUs = endUs;
    times.isApart = outcome === Outcome.Blocked;
    times.isLeaving = false;
    this.shortages = this.executor.shortages;
    this.spunUs = spinMeter.spunUs;
    this.beginLap(endUs);
  }

  private addWait(times: ConnectionTimes, wait: Wait, us: number): void {
    times.arrivals.add(wait, us);
    if (wait === Wait.Lock || wait === Wait.Disk) times.ownWaitUs += us;
  }

  private takeLap(batch: Batch, last: number): Lap {
    const { lap } = this;
    lap.nameAfter(batch, last, this.latest);
    this.lap = this.recorder.newLap();
    return lap;
  }

  private finish(lap: Lap, executionUs: number): void {
    this.times.finish(lap, executionUs);
    this.finished.push(lap);
  }
}
