import { type Command, Scope } from '../commands/command.js';
import type { Lease } from '../keyspace/queues.js';
import { Shortage } from '../keyspace/shortage.js';
import type { Slot } from '../keyspace/slot.js';
import { claimWaiter, leaveLease, loadWaiter, Waiter } from '../keyspace/waiter.js';
import { LetterKind } from '../memory/mail.js';
import { NULL, type Ref } from '../memory/ref.js';
import { Batch } from '../protocol/batch.js';
import { Slice } from '../protocol/bytes.js';
import { CommandError } from '../protocol/errors.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { createWriters } from '../protocol/writers.js';
import { Duty, holderOf } from '../sync/lock-word.js';
import { Contender } from '../sync/wakeups.js';
import { ValueType } from '../values/cell.js';
import { Queue } from '../values/queue/queue.js';
import type { Executor } from './executor.js';
import { acquireForEngine, type Job } from './job.js';
import { resolveCommand } from './resolve.js';

/** The reply to a parked call, on its way through the main thread. */
export interface Parcel {
  readonly thread: number;
  readonly ticket: number;
  readonly reply: Uint8Array;
}

/** A larger reply would hold up publishers, which share the mail's room. */
const MAX_LETTER_BYTES = 1024 * 1024;

/** Serving the callers parked on one key. */
class Round implements Job {
  readonly contender = new Contender(true);
  /** The other key that the next caller needs, once that is known. */
  destination: string | undefined = undefined;
  /** Why the destination cannot be locked. */
  failure: CommandError | undefined = undefined;

  constructor(
    private readonly service: WaiterService,
    readonly key: string,
  ) {}

  attempt(): boolean {
    return this.service.serve(this);
  }
}

/**
 * The thread whose write made a key ready serves its parked callers, oldest first, whichever thread they are on. Each
 * runs as a command of its own. Until the round ends the key is marked Owed, so no later pop overtakes them.
 */
export class WaiterService {
  /** Replies that did not fit in the mail. The thread's driver sends them on. */
  readonly parcels: Parcel[] = [];
  /** Queues that are ready, but too large for this thread to save for a snapshot. Its driver has the heavy pool serve them. */
  readonly tooHeavy: string[] = [];
  private readonly request = new Batch();
  private readonly writers = createWriters();

  constructor(private readonly executor: Executor) {}

  /** The next key that this thread has made ready, as a job. */
  nextRound(): Job | undefined {
    const key = this.executor.store.keyspace.ready.shift();
    return key === undefined ? undefined : new Round(this, key);
  }

  serve(round: Round): boolean {
    const { locks, keyspace } = this.executor.store;
    for (let more = true; more;) {
      locks.clear();
      const slot = locks.addText(round.key);
      if (!this.lock(round)) return false;
      const place = this.firstServable(slot);
      const isTooHeavy = place !== NULL && this.isTooHeavy(slot);
      if (isTooHeavy) this.tooHeavy.push(round.key);
      else if (place !== NULL) this.serveOne(round, slot, place);
      more = !isTooHeavy && this.firstServable(slot) !== NULL;
      if (!more) keyspace.settle(slot);
      locks.release();
    }
    return true;
  }

  private lock(round: Round): boolean {
    const { store } = this.executor;
    if (round.destination === undefined || round.failure)
      return acquireForEngine(store, round.contender, Duty.ParkedCallers);
    if (!store.isolation.enter(round.contender)) return false;
    try {
      store.locks.addText(round.destination);
      return store.locks.acquire(holderOf(store.thread, Duty.ParkedCallers), round.contender, false);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      round.failure = error;
      store.locks.clear();
      store.locks.addText(round.key);
      return this.lock(round);
    }
  }

  /**
   * Time or a disconnect makes a queue ready with no write that would have saved it already. It must not stay Owed on its
   * way to the heavy pool, whose threads may be waiting for it. QTAKE keeps behind parked callers anyway.
   */
  private isTooHeavy(slot: Slot): boolean {
    const { executor } = this;
    return (
      slot.type === ValueType.Queue && !executor.affords(Scope.Keys, executor.disk?.costOfKeeping() ?? 0)
    );
  }

  /** The place of the oldest caller who is still waiting for what the key holds. */
  private firstServable(slot: Slot): Ref {
    const { keyspace } = this.executor.store;
    const hasData =
      slot.type === ValueType.Queue ? new Queue(slot).firstDueMs <= keyspace.nowMs() : slot.count > 0;
    return hasData ? keyspace.tracking.oldestWaiting(slot) : NULL;
  }

  /** Does nothing but note the caller's destination, if that is not the one locked. */
  private serveOne(round: Round, slot: Slot, place: Ref): void {
    const { executor, request } = this;
    const { call } = executor;
    const { heap, tracking } = executor.store.keyspace;
    const waiter = tracking.waiterAt(place);
    const thread = heap.int(waiter, Waiter.Thread);
    executor.store.mail.forewarn(thread);
    loadWaiter(heap, waiter, request);
    const command = resolveCommand(request, 0) as Command;
    call.pointAt(request, 0, command);
    const destinationAt = command.blocks?.destination;
    const destination = destinationAt === undefined ? undefined : call.arg(destinationAt).text();
    const { failure } = round;
    round.failure = undefined;
    if (destination !== round.destination) {
      round.destination = destination;
      return;
    }
    if (!claimWaiter(heap, waiter)) return;

    const reply = this.writers[request.format];
    call.reply = reply;
    call.inTransaction = false;
    call.unbindKeys();
    call.readyKey = tracking.argumentAt(place);
    reply.begin(request.idOf(0));
    try {
      if (failure) throw failure;
      call.bindKey(call.readyKey);
      if (destinationAt !== undefined) call.bindKey(destinationAt);
      this.write(command, heap.int(waiter, Waiter.Writer));
      reply.end();
    } catch (error) {
      executor.refuse(
        request.idOf(0),
        reply,
        error instanceof Shortage ? executor.room.refuse(error) : error,
      );
    }
    for (const lease of executor.store.keyspace.queues.notes.splice(0))
      leaveLease(heap, waiter, lease as Lease);
    tracking.leave(slot, place);
    // The caller's thread may pick the reply up at once, and holds it only for records that are in the log by then.
    // The caller may then scan, which waits for no lock.
    executor.store.locks.commit();
    this.send(thread, heap.int(waiter, Waiter.Ticket), reply);
  }

  /** The caller is claimed and cannot wait for room. Where eviction can pay it back, its move may overdraw. */
  private write(command: Command, writer: number): void {
    const { executor } = this;
    executor.store.durability.checkWritable();
    if (!executor.store.keyspace.view.isPlain) executor.usher.checkWrite(executor.call.reply.format);
    const { namespaces, writers } = executor.store.keyspace.accounts;
    const write = (): void => executor.write(command, writers.nameOf(writer), true);
    if (namespaces.current.evicts) executor.overdrawing(write);
    else write();
  }

  private send(thread: number, ticket: number, reply: ReplyWriter): void {
    const { mail } = this.executor.store;
    const letter =
      reply.length > MAX_LETTER_BYTES ? NULL : mail.compose(LetterKind.Reply, ticket, reply.length);
    if (letter === NULL) {
      this.parcels.push({ thread, ticket, reply: reply.take() });
      return;
    }
    const body = mail.bodyOf(letter);
    new Slice(reply.bytes, 0, reply.length).copyTo(body.bytes, body.start);
    reply.clear();
    mail.send(letter, thread);
    mail.finish(letter);
  }
}
