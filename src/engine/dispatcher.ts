import { type Command, Scope } from '../commands/command.js';
import { HEAVY_COST } from '../commands/cost.js';
import { refusal } from '../commands/errors.js';
import type { Journal } from '../keyspace/journal.js';
import { Batch } from '../protocol/batch.js';
import type { CloseReason } from '../protocol/close-codes.js';
import { CommandError, SHUTTING_DOWN } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { createWriters } from '../protocol/writers.js';
import { Counter } from '../telemetry/counters.js';
import { lapOf, Outcome } from './executor.js';
import type { WriteReply } from './held-output.js';
import { SEND_BYTES } from './outbox.js';
import { Plan } from './plan.js';
import { namedCommand, whyUnresolved } from './resolve.js';
import { TransactionRun } from './run-transaction.js';
import type { ServingThread } from './serving-thread.js';
import { CANCELLED, Hold, type Session } from './session.js';
import { hasShortWay, Sprint } from './sprint.js';

/**
 * After this much work, a connection's replies leave and the thread's others have a turn. At eight times this, a queue's
 * consumer and the server spent 43% of their time waiting for each other, and did a quarter fewer jobs.
 */
const TURN_COST = HEAVY_COST / 4;

/** Copying larger replies, to send them with the others of a pass, costs more than it saves. */
const MOST_GATHERED_BYTES = 16 * 1024;

const SPOILED = new CommandError('EXECABORT', 'Transaction discarded because of previous errors.');

const LOADING = new CommandError('LOADING', 'the server is loading its data');
/** PING is not among them, since health checks go by it. */
const WHILE_LOADING =
  /^(INFO|ROLE|HELLO|AUTH|CLIENT|COMMAND|CONFIG|SELECT|QUIT|RESET|TIME|[MPS]?(UN)?SUBSCRIBE|RESUME|JOIN|LEAVE)$/;

const NEVER_QUEUED = new Set(['AUTH', 'QUIT', 'RESET']);
/** RESP2 has no mark for a push, so a subscriber may send only what has a reply that cannot be taken for one. */
const FOR_SUBSCRIBERS = /^([MPS]?(UN)?SUBSCRIBE|RESUME|JOIN|LEAVE|PING|QUIT|RESET)$/;

function notForSubscribers({ name }: Command): CommandError {
  return refusal(
    `Can't execute '${name.toLowerCase()}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context`,
  );
}

/** Runs a connection's requests in order on its serving thread, until one has to wait. */
export class Dispatcher {
  private readonly writers = createWriters();
  private readonly plan: Plan;
  private readonly sprint: Sprint;
  /** The request of this turn at which a sprint last stopped. */
  private stumbled = -1;
  /** The replies to writes that are in the turn's writer. Kept only where output is held. */
  private writes: WriteReply[] | undefined = undefined;
  private loading = true;

  constructor(protected readonly thread: ServingThread) {
    this.plan = new Plan(thread.store);
    this.sprint = new Sprint(thread.executor, this.plan);
  }

  /** Returns the first request that is still to run. If there is one, the session has a hold. */
  run(session: Session, batch: Batch, from: number): number {
    const { plan, thread } = this;
    const { executor, store, stopwatch } = thread;
    const reply = this.writers[session.respFormat ?? batch.format];
    const { notes } = store.keyspace.queues;
    let request = from;
    session.guard?.beginTurn(batch.format);
    executor.spent = 0;
    executor.beginTurn();
    this.loading &&= store.durability.loading;
    plan.clear();
    this.stumbled = -1;
    const isTraced = store.timer.beginTurn();
    stopwatch?.beginTurn(session);
    while (request < batch.count && this.mayGoOn(session, reply)) {
      if (request >= plan.end) plan.lookAhead(batch, request);
      const next =
        isTraced || request === this.stumbled ? request : this.sprintFrom(session, batch, request, reply);
      if (next > request) {
        request = next;
        continue;
      }
      const replyStart = reply.length;
      const outcome = thread.heldOutput
        ? this.dispatchNotingWrites(session, batch, request, reply)
        : this.dispatch(session, batch, request, reply);
      if (isTraced) store.timer.lap(plan.commandOf(request)?.id ?? -1, session.contender, lapOf(outcome));
      if (outcome !== Outcome.Blocked) {
        if (session.contender.failures > 0) store.seniority.retire(session.contender);
        if (notes.length > 0) session.leases.note(notes.splice(0));
        if (store.keyspace.ready.length > 0) thread.serveWaiters();
      }
      // Serving the callers that a request woke is part of its execution.
      stopwatch?.count(batch, request, plan.commandOf(request), outcome, reply.length - replyStart);
      if (outcome === Outcome.Blocked) {
        session.hold = Hold.Scheduled;
        thread.scheduler.setAside(session);
        break;
      }
      request++;
    }
    store.counters.add(Counter.Commands, request - from);
    store.isolation.leave();
    this.send(session, reply);
    stopwatch?.endTurn(batch, request);
    return request;
  }

  /** Holds the session for the running command. The function that it returns sends the reply, between turns. */
  postpone(session: Session): (write: (reply: ReplyWriter) => void, thenKill?: CloseReason) => void {
    const { batch, request, reply } = this.thread.executor.call;
    const id = batch.idOf(request);
    session.hold = Hold.Heavy;
    this.thread.stopwatch?.postpone();
    return (write, thenKill) => {
      reply.begin(id);
      try {
        write(reply);
        reply.end();
      } catch (error) {
        this.thread.executor.refuse(id, reply, error);
      }
      this.send(session, reply);
      this.thread.stopwatch?.comeBack(session);
      if (thenKill) session.kill(thenKill);
      session.resume();
      this.thread.settle();
    };
  }

  private mayGoOn(session: Session, reply: ReplyWriter): boolean {
    // A request that has been set aside may have reserved locks, so it must get its attempt.
    if (session.contender.failures > 0) return true;
    if (reply.length > SEND_BYTES) this.send(session, reply);
    if (session.hold !== Hold.None) return false;
    if (session.outbox.isCongested) {
      session.hold = Hold.Output;
    } else if (this.thread.executor.spent > TURN_COST) {
      session.hold = Hold.Scheduled;
      this.thread.scheduleLater(session);
    }
    return session.hold === Hold.None;
  }

  private dispatchNotingWrites(session: Session, batch: Batch, request: number, reply: ReplyWriter): Outcome {
    const journal = this.thread.store.keyspace.journal as Journal;
    const { records } = journal;
    const start = reply.length;
    // Reads send records too, for an expiry or an idle deadline, and their replies stand whatever becomes of those.
    const hasQueuedWrites = session.transaction.writes;
    const outcome = this.dispatch(session, batch, request, reply);
    if (journal.records === records || outcome !== Outcome.Answered) return outcome;
    const { writes, name } = this.plan.commandOf(request) as Command;
    if (writes || (name === 'EXEC' && hasQueuedWrites))
      (this.writes ??= []).push({ id: batch.idOf(request), start, end: reply.length });
    return outcome;
  }

  private dispatch(session: Session, batch: Batch, request: number, reply: ReplyWriter): Outcome {
    const command = this.plan.commandOf(request);
    if (this.thread.stopping && session.contender.failures === 0) {
      return this.refuse(session, batch.idOf(request), reply, SHUTTING_DOWN);
    }
    if (command === undefined) {
      // The arguments of a mistyped AUTH are a secret.
      const error = whyUnresolved(batch, request, session.guard === undefined);
      return this.turnAway(session, batch, request, reply, error);
    }
    session.lastCommandId = command.id;
    // A pattern must lie wholly inside the rights, so the heavy pool, scans and delivery need check nothing.
    // A request that has been set aside has passed already, and must get its attempt.
    if (session.guard !== undefined && session.contender.failures === 0) {
      const error = session.guard.refusalOf(batch, request, command);
      if (error) return this.turnAway(session, batch, request, reply, error);
    }
    if (this.loading && !WHILE_LOADING.test(command.name))
      return this.refuse(session, batch.idOf(request), reply, LOADING);
    if (
      session.respFormat === Format.Resp2 &&
      session.subscriptions.count > 0 &&
      !FOR_SUBSCRIBERS.test(command.name)
    ) {
      return this.refuse(session, batch.idOf(request), reply, notForSubscribers(command));
    }
    if (session.transaction.isOpen && !NEVER_QUEUED.has(command.name)) {
      if (command.name === 'EXEC') return this.exec(session, batch.idOf(request), reply);
      if (command.name !== 'DISCARD') return this.queue(session, batch, request, command, reply);
    }
    // A request that has been set aside may have reservations to withdraw.
    if (hasShortWay(command) && request !== this.stumbled && session.contender.failures === 0) {
      if (!this.thread.store.isolation.enter(session.contender)) return Outcome.Blocked;
      if (this.sprint.run(batch, request, request + 1, reply, session) > request) return Outcome.Answered;
    }
    return this.execute(session, batch, request, command, reply);
  }

  /** Whether `dispatch` would let in any command of this connection that has a short way, and run it at once. */
  private isClear(session: Session): boolean {
    const { thread } = this;
    return (
      session.guard === undefined &&
      session.contender.failures === 0 &&
      !session.transaction.isOpen &&
      session.subscriptions.count === 0 &&
      thread.heldOutput === undefined &&
      !thread.stopping &&
      !this.loading
    );
  }

  /** Returns the first request that it left. */
  private sprintFrom(session: Session, batch: Batch, from: number, reply: ReplyWriter): number {
    const { plan, thread } = this;
    const { stopwatch } = thread;
    const command = plan.commandOf(from);
    if (!hasShortWay(command) || !this.isClear(session)) return from;
    const end = Math.min(plan.end, from + (stopwatch?.roomFor(command) ?? batch.count));
    if (end === from || !thread.store.isolation.enter(session.contender)) return from;
    const next = this.sprint.run(batch, from, end, reply, session);
    if (next < end) this.stumbled = next;
    if (next === from) return from;
    const last = plan.commandOf(next - 1) as Command;
    session.lastCommandId = last.id;
    stopwatch?.countRun(batch, next - 1, last, next - from);
    return next;
  }

  protected execute(
    session: Session,
    batch: Batch,
    request: number,
    command: Command,
    reply: ReplyWriter,
  ): Outcome {
    // What the command posts to its own connection must come after the replies so far, and before its own.
    if (command.scope === Scope.Connection && reply.length > 0)
      session.outbox.post(reply.take(), reply.format, this.takeWrites());
    const outcome = this.thread.executor.run(
      batch,
      request,
      command,
      this.plan.hashOf(request),
      reply,
      session,
    );
    if (outcome === Outcome.TooHeavy) this.sendToHeavyPool(session, batch, request, command, reply);
    // A postponed command is answered late.
    else if (session.hold === Hold.Heavy) reply.abandon();
    else if (outcome === Outcome.Parked && session.gone && session.respFormat !== undefined) {
      // The pop did not run, and what was sent behind it may count on its element.
      session.quit();
      return this.refuse(session, batch.idOf(request), reply, CANCELLED);
    }
    return outcome;
  }

  private refuse(session: Session, id: number, reply: ReplyWriter, error: CommandError): Outcome {
    session.transaction.spoil();
    reply.begin(id);
    return this.thread.executor.refuse(id, reply, error);
  }

  /** Refuses a request that cannot be run or queued. If it is EXEC, the transaction ends. */
  private turnAway(
    session: Session,
    batch: Batch,
    request: number,
    reply: ReplyWriter,
    error: CommandError,
  ): Outcome {
    if (namedCommand(batch, request)?.name === 'EXEC') {
      session.transaction.discard();
      error = new CommandError('EXECABORT', `Transaction discarded because of: ${error.message}`);
    }
    return this.refuse(session, batch.idOf(request), reply, error);
  }

  private queue(
    session: Session,
    batch: Batch,
    request: number,
    command: Command,
    reply: ReplyWriter,
  ): Outcome {
    const error = session.transaction.queue(batch, request, command);
    if (error) return this.refuse(session, batch.idOf(request), reply, error);
    reply.begin(batch.idOf(request));
    reply.status('QUEUED');
    reply.end();
    return Outcome.Answered;
  }

  protected exec(session: Session, id: number, reply: ReplyWriter): Outcome {
    const { transaction, clientName } = session;
    const { spoiled, watches } = transaction;
    const steps = transaction.steps as Batch;
    const outcome = spoiled
      ? this.refuse(session, id, reply, SPOILED)
      : new TransactionRun(this.thread.executor, steps, watches, reply, session).attempt(
          id,
          session.contender,
        );
    if (outcome === Outcome.Answered) transaction.discard();
    if (outcome === Outcome.TooHeavy) {
      const task = {
        kind: 'transaction',
        id,
        format: reply.format,
        steps: steps.pack(),
        watches,
        readsCopies: session.readsCopies,
        clientId: session.identity.id,
        clientName,
      } as const;
      this.thread.runHeavy(session, task, transaction.writes ? id : undefined, () => transaction.discard());
    }
    return outcome;
  }

  private sendToHeavyPool(
    session: Session,
    batch: Batch,
    request: number,
    { writes }: Command,
    { format }: ReplyWriter,
  ): void {
    const copy = new Batch();
    copy.format = batch.format;
    copy.append(batch, request);
    const task = {
      kind: 'command',
      format,
      request: copy.pack(),
      gone: session.shareGone(),
      readsCopies: session.readsCopies,
      clientId: session.identity.id,
      clientName: session.clientName,
    } as const;
    this.thread.runHeavy(session, task, writes ? batch.idOf(request) : undefined, (answered) => {
      if (!answered) session.retry(copy);
    });
  }

  private send(session: Session, reply: ReplyWriter): void {
    if (reply.length === 0) return;
    const { heldOutput, tray } = this.thread;
    if (reply.length <= MOST_GATHERED_BYTES)
      return session.outbox.post(
        heldOutput ? reply.take() : tray.take(reply),
        reply.format,
        this.takeWrites(),
      );
    session.outbox.send(reply.written(), reply.format, this.takeWrites());
    reply.clear();
  }

  private takeWrites(): WriteReply[] | undefined {
    const { writes } = this;
    this.writes = undefined;
    return writes;
  }
}
