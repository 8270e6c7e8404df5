/**
 * Watches one serving thread's event loop, to tell how long an event lay unseen. The system does not say when bytes
 * reached a socket, but the loop bounds it. Each pass polls once and then serves what it found. If the loop slept in that
 * poll, the event is what woke it, and did not wait. If not, the event came since the poll before.
 *
 * A timer beats as well. Its lateness is the thread's lag, and gives away a stall that no pass shows, such as a
 * process that was stopped while it slept.
 */
import { performance } from 'node:perf_hooks';
import { monotonicUs } from '../sync/spin-meter.js';
import type { Timings } from './timings.js';

const BEAT_MS = 25;
/**
 * Waking costs up to 0.2 ms, so a thread that has had nothing to do for this many beats takes them slower. A pause of an
 * idle process may then read one beat short, or go unseen.
 */
const BEATS_TO_REST = 40;
const RESTING_BEAT_MS = 125;
/** Timers go by whole milliseconds, so a beat can be this late on an idle thread. */
const TIMER_SLACK_US = 2000;

function originUs(): number {
  // A thread can lose its core between the two readings, which only ever makes the difference smaller.
  return Math.max(...Array.from({ length: 8 }, () => monotonicUs() - performance.now() * 1000));
}
const ORIGIN_US = originUs();

/** The clock of `monotonicUs`, with no bigint to allocate. */
export function nowUs(): number {
  return performance.now() * 1000 + ORIGIN_US;
}

export interface PassEnd {
  /** Infinity until the pass is over. */
  atUs: number;
}

export class LoopWatch {
  /** What this pass finds came no earlier than this. */
  sinceUs = nowUs();
  /** When this pass first read a socket, or else when it began. */
  polledUs = this.sinceUs;
  private isInPass = false;
  private hasRead = false;
  private end: PassEnd | undefined = undefined;
  private idleMs = performance.nodeTiming.idleTime;
  /** What the clock would read, less the time that the loop has slept, had the thread never been busy. */
  private readonly neverBusyUs = this.sinceUs - this.idleMs * 1000;
  /** Infinity until the first beat, since a thread that is still starting keeps nobody waiting. */
  private dueUs = Infinity;
  private quietBeats = 0;
  private periodMs = BEAT_MS;
  private beats = setInterval(() => this.beat(), BEAT_MS).unref();

  constructor(private readonly timings: Timings) {}

  /** Must come before any work that can be long. */
  noteWork(): void {
    this.noteRoutine();
    this.rouse();
  }

  /** The same, for work that an idle thread does too. */
  noteRoutine(): void {
    if (!this.isInPass) this.beginPass();
  }

  /** The same, for input from a socket. */
  noteRead(): void {
    if (this.hasRead) return;
    if (this.isInPass) this.polledUs = nowUs();
    else this.beginPass();
    this.hasRead = true;
    this.rouse();
  }

  /**
   * When a wake-up that is seen at `seenUs` most likely came. From then on, its caller was waiting for the thread. A busy
   * thread can thus put up to half a pass in the wrong part.
   */
  wokenUs(notBeforeUs: number, seenUs: number): number {
    return (Math.max(this.sinceUs, notBeforeUs) + seenUs) / 2;
  }

  endOfPass(): PassEnd {
    this.noteWork();
    return (this.end ??= { atUs: Infinity });
  }

  stop(): void {
    clearInterval(this.beats);
    this.periodMs = BEAT_MS;
    this.dueUs = Infinity;
    this.timings.expectBeat(0);
  }

  private beginPass(): void {
    const beganUs = nowUs();
    // It grows only when a poll finds nothing ready, and blocks.
    const idleMs = performance.nodeTiming.idleTime;
    this.sinceUs = idleMs === this.idleMs ? this.polledUs : beganUs;
    if (beganUs > this.dueUs + TIMER_SLACK_US) this.sinceUs = Math.min(this.sinceUs, this.dueUs);
    this.polledUs = beganUs;
    this.idleMs = idleMs;
    this.isInPass = true;
    // The loop does not sleep while this is pending, so one look at its idle time serves the whole pass.
    setImmediate(this.endPass);
  }

  private readonly endPass = (): void => {
    this.isInPass = this.hasRead = false;
    if (this.end !== undefined) this.end.atUs = nowUs();
    this.end = undefined;
  };

  private rouse(): void {
    this.quietBeats = 0;
    if (this.periodMs !== BEAT_MS && this.dueUs > nowUs() + BEAT_MS * 1000) this.expectBeat(nowUs(), BEAT_MS);
  }

  private expectBeat(fromUs: number, periodMs: number): void {
    this.dueUs = fromUs + periodMs * 1000;
    this.timings.expectBeat(this.dueUs);
    if (periodMs === this.periodMs) return;
    this.periodMs = periodMs;
    clearInterval(this.beats);
    this.beats = setInterval(() => this.beat(), periodMs).unref();
  }

  private beat(): void {
    this.noteRoutine();
    const beatUs = nowUs();
    this.timings.noteBeat(Math.max(beatUs - this.dueUs, 0), beatUs - this.idleMs * 1000 - this.neverBusyUs);
    this.expectBeat(beatUs, ++this.quietBeats < BEATS_TO_REST ? BEAT_MS : RESTING_BEAT_MS);
  }
}
