/**
 * `per-step`, the lab's third model. It has the entry locks of `per-entry`, but takes them for one key of a command, or one
 * step of a transaction, at a time. Each piece goes through the ordinary executor, so memory is as safe as ever: only
 * atomicity is lost. Between pieces the thread serves its other connections for one turn of its event loop, which makes
 * the window wide enough to hit on two cores. No fault is injected.
 */
import type { Command } from '../../commands/command.js';
import type { Batch } from '../../protocol/batch.js';
import { pastLimit } from '../../protocol/errors.js';
import { MAX_REPLY_BYTES } from '../../protocol/limits.js';
import type { ReplyWriter } from '../../protocol/reply-writer.js';
import { createWriters } from '../../protocol/writers.js';
import { Contender } from '../../sync/wakeups.js';
import { Counter } from '../../telemetry/counters.js';
import { Dispatcher } from '../dispatcher.js';
import { Outcome } from '../executor.js';
import type { HeavyRequest } from '../heavy-thread.js';
import type { Job } from '../job.js';
import { firstKeyOf, resolveCommand } from '../resolve.js';
import { TransactionRun } from '../run-transaction.js';
import type { ServingThread } from '../serving-thread.js';
import { Hold, type Session } from '../session.js';
import { Framing } from './framing.js';
import { isSeparable, type Piece, type Pieces, piecesOfCommand, piecesOfTransaction } from './pieces.js';

/** One request, run a piece in each turn of the event loop. Its connection is held until the last. */
class SplitRun implements Job {
  readonly contender = new Contender();
  private readonly framing: Framing;
  private readonly pieces: Pieces;
  private piece!: Piece;
  private answeredBytes = 0;

  constructor(
    private readonly thread: ServingThread,
    private readonly session: Session,
    private readonly id: number,
    private readonly writer: ReplyWriter,
    split: (framing: Framing) => Pieces,
  ) {
    this.contender.client = session.identity;
    this.framing = new Framing(writer, id);
    this.pieces = split(this.framing);
  }

  start(): Outcome {
    this.session.hold = Hold.Heavy;
    this.thread.stopwatch?.postpone();
    this.goOn(this.pieces.next());
    return Outcome.Answered;
  }

  attempt(): boolean {
    const { thread, session } = this;
    const { keyspace, seniority } = thread.store;
    const outcome = this.runPiece();
    if (outcome === Outcome.Blocked) return false;
    seniority.retire(this.contender);
    if (keyspace.queues.notes.length > 0) session.leases.note(keyspace.queues.notes.splice(0));
    if (keyspace.ready.length > 0) thread.serveWaiters();
    if (outcome === Outcome.TooHeavy) this.runOnHeavyPool();
    else this.take(this.writer.take());
    return true;
  }

  private runPiece(): Outcome {
    const { contender, writer } = this;
    const { executor, store } = this.thread;
    const requester = { contender, clientName: this.session.clientName, gone: false, readsCopies: false };
    const { batch, watches } = this.piece;
    if (watches)
      return new TransactionRun(executor, batch, watches, writer, requester).attempt(this.id, contender);
    const command = resolveCommand(batch, 0) as Command;
    const key = batch.slice(firstKeyOf(batch, 0, command));
    const hash = store.heap.hasher.hash(key.bytes, key.start, key.length);
    return executor.run(batch, 0, command, hash, writer, requester);
  }

  private runOnHeavyPool(): void {
    const { id, session, thread } = this;
    const { batch, watches } = this.piece;
    const shared = {
      format: this.writer.format,
      readsCopies: false,
      clientId: session.identity.id,
      clientName: session.clientName,
    };
    const task: HeavyRequest = watches
      ? { kind: 'transaction', id, steps: batch.pack(), watches, ...shared }
      : { kind: 'command', request: batch.pack(), gone: session.shareGone(), ...shared };
    thread.store.counters.add(Counter.HeavyCommands);
    thread.startHeavy(task, ({ reply, leases }) => {
      if (leases.length > 0) session.leases.note(leases);
      // No piece parks, so each has a reply.
      this.take(Buffer.from(reply as Uint8Array));
    });
  }

  private take(reply: Buffer): void {
    const value = this.framing.valueOf(reply);
    this.answeredBytes += reply.length;
    if (value === undefined) return this.finish(reply);
    if (this.answeredBytes <= MAX_REPLY_BYTES) return this.goOn(this.pieces.next(value));
    const error = pastLimit('the size of the reply in bytes', this.answeredBytes, MAX_REPLY_BYTES);
    this.finish(this.framing.encode((writer) => writer.failure(this.id, error)));
  }

  private goOn(next: IteratorResult<Piece, Buffer>): void {
    if (next.done) return this.finish(this.framing.reply(next.value));
    this.piece = next.value;
    this.thread.scheduleLater(this);
  }

  private finish(reply: Buffer): void {
    const { session } = this;
    if (session.transaction.isOpen) session.transaction.discard();
    session.outbox.send(reply, this.writer.format);
    this.thread.stopwatch?.comeBack(session);
    session.resume();
  }
}

export class PerStepDispatcher extends Dispatcher {
  private readonly pieceWriters = createWriters();

  protected override execute(
    session: Session,
    batch: Batch,
    request: number,
    command: Command,
    reply: ReplyWriter,
  ): Outcome {
    if (!isSeparable(batch, request, command)) return super.execute(session, batch, request, command, reply);
    return this.split(session, batch.idOf(request), reply, (framing) =>
      piecesOfCommand(framing, batch, request, command),
    );
  }

  protected override exec(session: Session, id: number, reply: ReplyWriter): Outcome {
    const { spoiled, watches } = session.transaction;
    const steps = session.transaction.steps as Batch;
    if (spoiled || steps.count === 0) return super.exec(session, id, reply);
    return this.split(session, id, reply, (framing) => piecesOfTransaction(framing, steps, watches));
  }

  private split(
    session: Session,
    id: number,
    { format }: ReplyWriter,
    split: (framing: Framing) => Pieces,
  ): Outcome {
    return new SplitRun(this.thread, session, id, this.pieceWriters[format], split).start();
  }
}
