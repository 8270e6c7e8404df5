import { nowUs } from '../../telemetry/loop-watch.js';
import type { SlowTicket } from '../../telemetry/slow-log.js';
import type { OutputWatcher } from '../outbox.js';
import type { Session } from '../session.js';
import { Arrivals } from './arrivals.js';
import { type Lap, LapQueue } from './lap.js';
import type { Recorder } from './recorder.js';

/** A connection's latest entry in the slow log. */
interface Logged {
  readonly ticket: SlowTicket;
  readonly atUs: number;
  readonly wholeUs: number;
}

/** Follows one connection's requests from their arrival until their replies are handed to the socket. */
export class ConnectionTimes implements OutputWatcher {
  readonly arrivals = new Arrivals();
  /** What its first unfinished request has itself waited so far, for locks and at the disk gate. */
  ownWaitUs = 0;
  /** The key of its latest wait for a lock, if that was for an entry. */
  waitedKey: string | undefined = undefined;
  /** Its first unfinished request must be timed alone: it has been set aside, or it is leaving the thread. */
  isApart = false;
  isLeaving = false;
  /** The request that is with another thread, and when it went. */
  away: Lap | undefined = undefined;
  leftUs = 0;
  logged: Logged | undefined = undefined;
  private repliedUs = 0;
  private releases = 0;
  /** Only under `flush always`. */
  private held: LapQueue | undefined = undefined;
  private readonly unsent = new LapQueue();

  constructor(
    readonly session: Session,
    private readonly recorder: Recorder,
  ) {
    session.outbox.watcher = this;
  }

  receive(requests: number): void {
    if (requests === 0) return;
    const { loop } = this.recorder;
    loop.noteRead();
    // A caller that sends one request at a time sent this one after its last reply, however long that pass was.
    const isInStep =
      requests === 1 &&
      this.arrivals.isEmpty &&
      this.unsent.first === undefined &&
      this.held?.first === undefined;
    const earliestUs = isInStep ? Math.max(loop.sinceUs, this.repliedUs) : loop.sinceUs;
    this.arrivals.push(requests, earliestUs, Math.max(loop.polledUs, earliestUs));
  }

  leave(lap: Lap, executionUs: number, atUs: number): void {
    lap.executionUs = executionUs;
    this.away = lap;
    this.leftUs = atUs;
  }

  /** Gives the lap, whose requests are the first unfinished ones, its arrival and waits. */
  finish(lap: Lap, executionUs: number): void {
    const { arrivals } = this;
    const { first } = arrivals;
    lap.arrivedUs = first.atUs + Math.max(arrivals.dataUs - first.dataUs, 0);
    lap.doubtUs = first.doubtUs;
    lap.executionUs = executionUs;
    lap.lockWaitUs = Math.max(arrivals.lockUs - first.lockUs, 0);
    lap.syncWaitUs = Math.max(arrivals.diskUs - first.diskUs, 0);
    lap.ownUs = executionUs + this.ownWaitUs;
    lap.waitedKey = lap.lockWaitUs > 0 ? this.waitedKey : undefined;
    this.ownWaitUs = 0;
    arrivals.finish(lap.requests);
  }

  /** For a finished lap whose replies the outbox has been given. */
  follow(lap: Lap, atUs: number): void {
    const { outbox } = this.session;
    if (outbox.held.length > 0) {
      lap.release = this.releases + outbox.held.length;
      // The log writer is rung as the pass ends, so until then it is the thread that they wait for.
      lap.held = this.recorder.loop.endOfPass();
      (this.held ??= new LapQueue()).push(lap);
    } else if (outbox.hasUnsent) {
      this.unsent.push(lap);
    } else {
      this.recorder.record(this, lap, (this.repliedUs = atUs));
    }
  }

  released(): void {
    const { held } = this;
    this.releases++;
    while (held?.first?.release === this.releases) {
      const lap = held.shift() as Lap;
      const seenUs = nowUs();
      const rungUs = Math.min(lap.held?.atUs ?? seenUs, seenUs);
      lap.syncWaitUs += this.recorder.loop.wokenUs(rungUs, seenUs) - rungUs;
      this.unsent.push(lap);
    }
  }

  sent(): void {
    if (this.unsent.first !== undefined) this.recorder.noteSent(this);
  }

  recordSent(repliedUs: number): void {
    this.repliedUs = repliedUs;
    for (let lap; (lap = this.unsent.shift());) this.recorder.record(this, lap, repliedUs);
  }
}
