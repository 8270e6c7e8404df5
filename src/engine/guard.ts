import type { Principal } from '../access/policy.js';
import type { Credentials, Door } from '../commands/caller.js';
import { type Command, Scope } from '../commands/command.js';
import type { Batch } from '../protocol/batch.js';
import { CommandError } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import { MAX_FAILED_LOGINS_PER_CONNECTION } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { createWriters } from '../protocol/writers.js';
import { Counter } from '../telemetry/counters.js';
import { GrantedRights } from './granted-rights.js';
import { resolveCommand } from './resolve.js';
import type { ServingThread } from './serving-thread.js';
import type { Session } from './session.js';
import type { SignIn, Warden } from './warden.js';

const barredFor = (cause: string): GrantedRights =>
  new GrantedRights(undefined, [], new CommandError('NOAUTH', `${cause}. Sign in again`));
const EXPIRED = barredFor('The token has expired');
const WITHDRAWN = barredFor('The credentials have been withdrawn');
const REPLACED = barredFor('The connection has changed its subject');

/** A token's holder is reminded when a third of what was left remains, within these bounds. */
const LONGEST_NOTICE_MS = 60_000;
const SHORTEST_NOTICE_MS = 200;

const writers = createWriters();

/** One connection's sign-in, and what follows from it. There is none on a server without an access file. */
export class Guard implements Door {
  rights: GrantedRights;
  isSigningIn = false;
  /** It stays set when a token expires, so that what was sent just before is refused and not cut off. */
  hasSignedIn = false;
  private principal: Principal | undefined = undefined;
  private failedLogins = 0;
  /** When its token expires or, if it is barred, when it is closed. */
  private deadlineMs = Infinity;
  private reminderMs = Infinity;
  /** The format of its latest frame. */
  private format = Format.Cbor;
  private turnMs = 0;
  /** Commands that it may send now: a bucket that holds one second's worth. */
  private credit = Infinity;
  private hasStaleSteps = false;

  constructor(
    private readonly thread: ServingThread,
    private readonly warden: Warden,
    private readonly session: Session,
  ) {
    this.rights = warden.strangers;
    this.setDeadline();
  }

  beginTurn(format: Format): void {
    const nowMs = this.thread.store.clock.nowMs();
    if (this.principal && nowMs >= this.deadlineMs) this.tend(nowMs);
    const rate = this.rights.allowances.commandsPerSecond;
    this.credit =
      rate === Infinity ? rate : Math.min(rate, this.credit + ((nowMs - this.turnMs) * rate) / 1000);
    this.turnMs = nowMs;
    this.format = format;
  }

  /** Why a request may neither run nor be queued, if it may not. */
  refusalOf(batch: Batch, request: number, command: Command): CommandError | undefined {
    const error =
      this.rights.refusalOf(batch, request, command) ??
      (this.hasStaleSteps && command.name === 'EXEC' ? this.refusalOfSteps() : undefined);
    if (error) {
      this.thread.store.counters.add(Counter.DeniedCommands);
      return error;
    }
    // A refused MULTI would let its steps run singly, and a caller must always be able to let go of what it holds.
    const isAnyones = command.class === 'connection' || command.class === 'open';
    if (isAnyones && command.scope >= Scope.Connection) return undefined;
    if (this.credit >= 1) return void this.credit--;
    this.thread.store.counters.add(Counter.RateLimited);
    const rate = this.rights.allowances.commandsPerSecond;
    return new CommandError('THROTTLED', `this connection is over its limit of ${rate} commands a second`);
  }

  signIn(credentials: Credentials, answer: (reply: ReplyWriter) => void): void {
    const { session, thread } = this;
    const answerLate = thread.dispatcher.postpone(session);
    this.isSigningIn = true;
    this.warden.signIn(credentials, session.outbox.peer?.addresses().remote ?? '', (outcome) => {
      this.isSigningIn = false;
      session.outbox.peer?.setReading?.(true);
      if (!(outcome instanceof CommandError)) {
        this.enter(outcome);
        return answerLate(answer);
      }
      this.warden.expect(this.deadlineMs);
      const isLastTry = ++this.failedLogins >= MAX_FAILED_LOGINS_PER_CONNECTION;
      const fail = (): never => {
        throw outcome;
      };
      answerLate(fail, isLastTry ? 'FAILED_LOGINS' : undefined);
    });
  }

  signOut(): void {
    // Or RESET would be a way to put off the deadline for signing in.
    if (!this.hasSignedIn) return;
    this.hasSignedIn = false;
    this.change(undefined, this.warden.strangers);
  }

  /** The policy has changed. */
  reconsider(): void {
    if (this.principal) {
      const outcome = this.warden.admit(this.principal);
      if (outcome instanceof CommandError) this.bar(WITHDRAWN);
      else this.change(this.principal, outcome.rights);
    } else if (!this.hasSignedIn && this.rights !== this.warden.strangers) {
      this.change(undefined, this.warden.strangers);
    }
  }

  /** Does what has fallen due, and tells the warden when more will. */
  tend(nowMs: number): void {
    const { session, thread } = this;
    if (nowMs >= this.deadlineMs && this.principal) {
      thread.store.counters.add(Counter.ExpiredTokens);
      return this.bar(EXPIRED);
    }
    if (nowMs >= this.deadlineMs) {
      if (this.isSigningIn || !session.outbox.peer) return;
      thread.store.counters.add(Counter.AuthTimeouts);
      return session.kill('AUTH_TIMEOUT');
    }
    if (nowMs < this.reminderMs) return this.warden.expect(Math.min(this.deadlineMs, this.reminderMs));
    // A browser slows the timers of a hidden page and may have the wrong time, but it still hears this.
    if (session.respFormat === undefined)
      this.push('expiring', 1, (it) => it.integer(Math.floor(this.deadlineMs - nowMs)));
    this.setDeadline();
  }

  revoked(kind: string, name: string, format: Format): void {
    // RESP2 has no way to say so, and a subscriber must not go on waiting in silence. Valkey does the same.
    if (this.session.respFormat === Format.Resp2) return this.session.kill('REVOKED');
    this.push(
      'revoked',
      2,
      (writer) => {
        writer.status(kind);
        writer.bulkText(name);
      },
      format,
    );
  }

  private enter({ principal, rights }: SignIn): void {
    // What one subject holds, such as its place on a channel, must not pass to another.
    if (this.principal && this.principal.subject !== principal.subject) this.change(undefined, REPLACED);
    this.hasSignedIn = true;
    this.change(principal, rights);
  }

  private bar(rights: GrantedRights): void {
    const { message } = rights.barred as CommandError;
    if (this.session.respFormat !== Format.Resp2) this.push('signed-out', 1, (it) => it.status(message));
    this.change(undefined, rights);
  }

  /** The session ends what the new rights do not allow. A parked call gets NOPERM or NOAUTH, and a subscription `revoked`. */
  private change(principal: Principal | undefined, rights: GrantedRights): void {
    this.principal = principal;
    this.rights = rights;
    this.hasStaleSteps = true;
    this.setDeadline();
    this.session.review(rights);
  }

  private setDeadline(): void {
    const { clock, facts } = this.thread.store;
    const nowMs = clock.nowMs();
    const expiresMs = this.principal?.token?.expiresMs ?? Infinity;
    const noticeMs = Math.min((expiresMs - nowMs) / 3, LONGEST_NOTICE_MS);
    this.deadlineMs = this.rights.barred ? nowMs + parseInt(facts.settings.authTimeout) : expiresMs;
    this.reminderMs = noticeMs < SHORTEST_NOTICE_MS ? Infinity : expiresMs - noticeMs;
    this.warden.expect(Math.min(this.deadlineMs, this.reminderMs));
  }

  /** Steps that were queued, and keys that were watched, under other rights are held to the present ones. */
  private refusalOfSteps(): CommandError | undefined {
    const { steps, watches } = this.session.transaction;
    if (steps === undefined) return undefined;
    this.hasStaleSteps = false;
    if (!watches.every(({ key }) => this.rights.permits(['WATCH', key])))
      return new CommandError('NOPERM', 'No permissions to read a watched key');
    for (let step = 0; step < steps.count; step++) {
      const error = this.rights.refusalOf(steps, step, resolveCommand(steps, step) as Command);
      if (error) return error;
    }
    return undefined;
  }

  private push(
    kind: string,
    count: number,
    write: (writer: ReplyWriter) => void,
    format = this.format,
  ): void {
    const writer = writers[this.session.respFormat ?? format];
    writer.beginPush(kind, count);
    try {
      write(writer);
      writer.end();
    } catch (error) {
      // A name that is not UTF-8 cannot go in a text frame.
      if (!(error instanceof CommandError)) throw error;
      writer.abandon();
      writer.failure(
        0,
        new CommandError('NOPERM', 'a subscription has ended, since the rights no longer allow it'),
      );
    }
    this.session.outbox.post(writer.take(), writer.format);
  }
}
