import type { Call } from '../commands/call.js';
import type {
  Caller,
  ConnectionFilter,
  Identity,
  InquiryAction,
  InquiryAnswer,
  Petition,
} from '../commands/caller.js';
import type { Command } from '../commands/command.js';
import { ALL_RIGHTS, type Rights } from '../commands/rights.js';
import type { Batch } from '../protocol/batch.js';
import type { CloseReason } from '../protocol/close-codes.js';
import { CommandError, SHUTTING_DOWN } from '../protocol/errors.js';
import { Format, type RespFormat } from '../protocol/format.js';
import {
  MAX_QUEUED_INPUT_BYTES,
  MAX_STRANGER_FRAME_BYTES,
  MAX_STRANGER_INPUT_BYTES,
} from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { sharedWords } from '../sync/latch.js';
import { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { Backlog } from './backlog.js';
import type { Requester } from './executor.js';
import { Guard } from './guard.js';
import { Holdings } from './holdings.js';
import { describe } from './inquiry.js';
import { errand, type Job } from './job.js';
import { SessionKeyEvents } from './live/session-key-events.js';
import { SessionQueries } from './live/session-queries.js';
import { SessionMemberships } from './memberships.js';
import { SessionLeases } from './leases.js';
import { Outbox, type OutboxOwner, type Peer } from './outbox.js';
import type { ServingThread } from './serving-thread.js';
import { SessionLockTrace } from './session-lock-trace.js';
import { SessionParking } from './session-parking.js';
import { SessionStream } from './session-stream.js';
import { SessionTransaction } from './session-transaction.js';
import { SessionSubscriptions } from './subscriptions.js';
import type { ConnectionTimes } from './timing/connection-times.js';

/** Why a connection's next request has to wait. */
export const enum Hold {
  None,
  /** It is in the scheduler: set aside, or due another turn. */
  Scheduled,
  /** Its last request is on the heavy pool, or waits for other threads' answers. */
  Heavy,
  /** Too much of its output is unread. */
  Output,
  /** Its last request is parked, and RESP answers in order. */
  Parked,
  /** None of its remaining requests will run. */
  Finished,
}

/** Reading pauses, where it can, with this much input waiting. */
const PAUSE_BYTES = 1024 * 1024;
/** Some clients write a whole pipeline before they read any of its replies, and would never finish if paused. */
const PAUSE_BEHIND_OUTPUT_BYTES = 64 * 1024 * 1024;

export const CANCELLED = new CommandError('CANCELLED', 'the call was cancelled, and consumed nothing');

/** One connection, whatever its transport. It lasts until every request that it sent has been dealt with. */
export class Session implements Job, Requester, Caller, OutboxOwner {
  readonly contender = new Contender();
  readonly caller: Caller = this;
  readonly outbox: Outbox;
  /** Undefined with timing off. */
  readonly times: ConnectionTimes | undefined;
  readonly subscriptions: SessionSubscriptions;
  readonly holdings: Holdings;
  readonly transaction: SessionTransaction;
  readonly parked: SessionParking;
  readonly identity: Identity;
  respFormat: RespFormat | undefined = undefined;
  readonly guard: Guard | undefined;
  rights: Rights;
  hold = Hold.None;
  readonly backlog = new Backlog();
  readonly openedMs = performance.now();
  heardMs = this.openedMs;
  lastCommandId = -1;
  readsCopies = false;
  /** It is closed once it is idle. */
  private closing = false;
  private hungUp = false;
  private sharedHungUp: Int32Array | undefined = undefined;
  private killed = false;

  constructor(
    private readonly thread: ServingThread,
    peer: Peer,
  ) {
    this.identity = { id: thread.store.nextConnectionId(), name: '', libraryName: '', libraryVersion: '' };
    this.contender.client = this.identity;
    this.parked = new SessionParking(thread, this);
    this.outbox = new Outbox(peer, this, thread.store.facts.settings.subscriberBuffer, thread.heldOutput);
    this.times = thread.stopwatch?.follow(this);
    this.holdings = new Holdings(thread, this);
    this.subscriptions = new SessionSubscriptions(thread, this.outbox, this);
    this.transaction = new SessionTransaction(thread.store, thread.scheduler);
    this.guard = thread.warden && new Guard(thread, thread.warden, this);
    this.rights = this.guard?.rights ?? ALL_RIGHTS;
  }

  /** A caller that has only stopped sending counts too: TCP does not tell that from one that has left. */
  get gone(): boolean {
    return this.hungUp;
  }

  /** One word that follows `gone`, for a heavy thread to read. */
  shareGone(): Int32Array {
    return (this.sharedHungUp ??= new Int32Array(sharedWords(1)).fill(+this.hungUp));
  }

  get memberships(): SessionMemberships {
    return this.holdings.of(SessionMemberships);
  }

  get liveQueries(): SessionQueries {
    return this.holdings.of(SessionQueries);
  }

  get keyEvents(): SessionKeyEvents {
    return this.holdings.of(SessionKeyEvents);
  }

  get lockTrace(): SessionLockTrace {
    return this.holdings.of(SessionLockTrace);
  }

  get stream(): SessionStream {
    return this.holdings.of(SessionStream);
  }

  get clientName(): string {
    return this.identity.name;
  }

  get leases(): SessionLeases {
    return this.holdings.of(SessionLeases);
  }

  /** Whether every request that it has sent has been answered. */
  get isIdle(): boolean {
    return (
      this.backlog.isEmpty && this.hold !== Hold.Heavy && this.parked.count === 0 && !this.outbox.isHolding
    );
  }

  /** Runs what it can. The batch is the caller's again on return. */
  receive(batch: Batch): void {
    this.heardMs = this.thread.lastTickMs;
    this.times?.receive(batch.count);
    const next = this.hold === Hold.None ? this.thread.dispatcher.run(this, batch, 0) : 0;
    if (next < batch.count) {
      this.backlog.add(batch, next);
      // The turn's last write may have drained the output that ended it, when there was no backlog to resume.
      if (this.hold === Hold.None) this.resume();
    }
    const limit = this.guard?.hasSignedIn === false ? MAX_STRANGER_INPUT_BYTES : MAX_QUEUED_INPUT_BYTES;
    if (this.backlog.sizeBytes > limit) this.drop('INPUT_OVERFLOW', Counter.InputOverflows);
    this.endTurn();
    this.thread.settle();
  }

  /** Gives the backlog a turn. The dispatcher sets the session aside itself if it meets a lock. */
  attempt(): boolean {
    const { backlog } = this;
    this.hold = this.killed ? Hold.Finished : Hold.None;
    const next = backlog.first ? this.thread.dispatcher.run(this, backlog.first, backlog.next) : 0;
    // Sending the turn's replies can close the connection, which clears what was sent behind a parked call.
    if (!backlog.isEmpty) backlog.advanceTo(next);
    if (this.hold === Hold.None) this.resume();
    this.endTurn();
    return true;
  }

  /** Lifts the hold. */
  resume(): void {
    this.hold = this.backlog.isEmpty ? Hold.None : Hold.Scheduled;
    if (this.hold === Hold.Scheduled) this.thread.schedule(this);
    else this.retireIfDone();
  }

  /** Puts a request that came back from the heavy pool undone at the front of the backlog. */
  retry(request: Batch): void {
    this.backlog.prepend(request);
  }

  park(call: Call, command: Command): void {
    if (this.thread.stopping) throw SHUTTING_DOWN;
    this.parked.add(call, command);
    if (this.respFormat !== undefined) this.hold = Hold.Parked;
  }

  cancel(id: number): boolean {
    return this.parked.end(id, CANCELLED);
  }

  changeFormat(format: RespFormat): void {
    if (format === this.respFormat) return;
    this.respFormat = this.subscriptions.pushFormat = format;
    // RESP2 would take their pushes for replies.
    if (format === Format.Resp2) for (const holding of [this.liveQueries, this.keyEvents]) holding.end();
    if (this.hold === Hold.Heavy) return;
    // A turn has one writer, so this one ends.
    this.hold = Hold.Scheduled;
    this.thread.schedule(this);
  }

  letGo(): void {
    this.subscriptions.removeAll();
    this.holdings.end();
  }

  /** Takes new rights, and ends whatever they do not allow. */
  review(rights: Rights): void {
    this.rights = rights;
    this.parked.review(rights);
    this.subscriptions.review(rights, (kind, name) => this.revoked(kind, name));
    this.holdings.review();
  }

  /** Tells the caller that its rights no longer allow a subscription, which had pushes of this kind and name. */
  revoked(kind: string, name: string, format = this.subscriptions.pushFormat): void {
    this.guard?.revoked(kind, name, format);
  }

  /** The transport has a frame, or part of a request, of this size. If that is too much, the connection is closed. */
  admitsInput(sizeBytes: number): boolean {
    if (sizeBytes <= MAX_STRANGER_FRAME_BYTES) return true;
    if (this.guard?.hasSignedIn !== false && sizeBytes <= this.thread.store.facts.settings.maxFrameSize)
      return true;
    this.drop('FRAME_TOO_LARGE', Counter.OversizedFrames);
    return false;
  }

  quit(): void {
    this.hold = Hold.Finished;
  }

  /** Drops the requests that are waiting, except one that is already waiting for a lock. */
  kill(reason: CloseReason = 'KILLED'): void {
    this.killed = true;
    this.close(reason);
  }

  describe(): string {
    return describe(this, this.thread.store.thread);
  }

  inquire(action: InquiryAction, filter: ConnectionFilter, answer: InquiryAnswer): void {
    const askerId = this.identity.id;
    const answerLate = this.thread.dispatcher.postpone(this);
    this.thread.courier.inquire({ askerId, action, filter }, (found) => {
      const write = (reply: ReplyWriter): void => {
        if (found === undefined) throw SHUTTING_DOWN;
        answer(reply, found);
      };
      answerLate(write, action === 'kill' && found?.some((it) => it.id === askerId) ? 'KILLED' : undefined);
    });
  }

  petition(petition: Petition, answer: (reply: ReplyWriter) => void): void {
    const answerLate = this.thread.dispatcher.postpone(this);
    this.thread.courier.petition(petition, (failure) =>
      answerLate((reply) => {
        if (failure) throw failure;
        answer(reply);
      }),
    );
  }

  /** For when no more input will be given to it. */
  closeWhenAnswered(): void {
    this.closing = true;
    this.retireIfDone();
  }

  /** The caller will send no more, and may or may not still be reading. */
  inputEnded(): void {
    this.hangUp();
    this.endParkedCalls(CANCELLED);
    this.closeWhenAnswered();
  }

  /** They answer the error, or null. Returns whether there were any to end. */
  endParkedCalls(error?: CommandError): boolean {
    return this.parked.endAll(error);
  }

  /** One of its parked calls has been answered. */
  unparked(): void {
    if (this.hold !== Hold.Parked) return this.retireIfDone();
    // What was sent behind a blocking pop may count on its element.
    if (this.gone) this.backlog.clear();
    this.resume();
  }

  posted(): void {
    this.thread.flushSoon(this.outbox);
  }

  drained(): void {
    if (this.hold === Hold.Output) this.resume();
  }

  released(): void {
    this.retireIfDone();
  }

  acknowledges(): void {
    if (this.thread.store.keyspace.view.isClustered) this.outbox.expectAcknowledgment();
  }

  mayAcknowledge(): boolean {
    if (this.thread.store.standing.hasLease()) return true;
    this.outbox.peer?.close('DEPOSED');
    this.killed = true;
    this.disconnected();
    return false;
  }

  fellBehind(): void {
    this.drop('SLOW_SUBSCRIBER', Counter.SlowSubscribers);
  }

  close(reason: CloseReason): void {
    this.outbox.flush();
    this.outbox.peer?.close(reason);
    this.disconnected();
  }

  /** The socket has closed. This can be called from the middle of anything, so it only starts what must follow. */
  disconnected(): void {
    if (this.outbox.peer === undefined) return;
    this.outbox.peer = undefined;
    this.hangUp();
    this.thread.store.counters.add(Counter.Connections, -1);
    this.endParkedCalls(CANCELLED);
    this.outbox.noteUnread(0);
    this.thread.schedule(errand(() => this.letGo()));
    this.retireIfDone();
  }

  private hangUp(): void {
    this.hungUp = true;
    if (this.sharedHungUp) Atomics.store(this.sharedHungUp, 0, 1);
  }

  private endTurn(): void {
    const { backlog, hold } = this;
    if (hold === Hold.Finished) {
      backlog.clear();
      this.inputEnded();
    } else if (this.respFormat !== undefined) {
      // A parked caller is always read from, or its leaving would go unnoticed.
      const limit = hold === Hold.Output ? PAUSE_BEHIND_OUTPUT_BYTES : PAUSE_BYTES;
      // What follows a sign-in may be too large for a stranger, so it is left unread until the outcome is known.
      const hasRoom = hold === Hold.Parked || backlog.sizeBytes < limit;
      this.outbox.peer?.setReading?.(hasRoom && !this.guard?.isSigningIn);
    }
  }

  private drop(reason: CloseReason, counter: Counter): void {
    if (this.outbox.peer) this.thread.store.counters.add(counter);
    this.close(reason);
  }

  private retireIfDone(): void {
    if (!this.isIdle) return;
    if (this.outbox.peer) return this.closing ? this.close('QUIT') : undefined;
    const retire = (): void => {
      // A connection that is dropped during its own turn only looks idle: the rest of the frame is not in the backlog yet.
      if (!this.isIdle) return;
      this.letGo();
      this.transaction.discard();
      this.thread.sessions.delete(this);
    };
    this.thread.schedule(errand(retire));
  }
}
