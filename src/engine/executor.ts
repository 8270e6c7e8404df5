import { Call } from '../commands/call.js';
import type { Caller } from '../commands/caller.js';
import { type Command, Scope } from '../commands/command.js';
import { HEAVY_COST } from '../commands/cost.js';
import { Limit, Shortage } from '../keyspace/shortage.js';
import type { Batch } from '../protocol/batch.js';
import { CommandError } from '../protocol/errors.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { holderOf } from '../sync/lock-word.js';
import type { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { Lap } from '../telemetry/request-timer.js';
import { Admission } from './admission.js';
import { DiskGate } from './disk-gate.js';
import { Relief, Room } from './room.js';
import type { Store } from './store.js';
import { Usher } from './usher.js';

export const enum Outcome {
  /** The reply is written. */
  Answered,
  /** Nothing was done, and the contender will be woken. */
  Blocked,
  /** Nothing was done: it is too much work for a serving thread. */
  TooHeavy,
  /** A blocking pop found nothing. It is parked if the requester parks calls. */
  Parked,
}

export function lapOf(outcome: Outcome): Lap {
  if (outcome === Outcome.Blocked) return Lap.Blocked;
  return outcome === Outcome.TooHeavy ? Lap.HandedOver : Lap.Finished;
}

/** Who the work is for. */
export interface Requester {
  readonly contender: Contender;
  /** Known to be past hearing a reply, so no element may be popped for it. */
  readonly gone: boolean;
  /** For the counts of writes that leave an entry without a lifetime. */
  readonly clientName: string;
  /** It may read what a cluster's replica has. */
  readonly readsCopies: boolean;
  readonly caller?: Caller;
  /** Its reply will acknowledge a write, so it may leave only while the node has its lease. */
  acknowledges?(): void;
  /** Called with the keys still locked. It may throw. */
  park?(call: Call, command: Command): void;
}

/** A request that was short of room. */
interface Retry {
  readonly id: number;
  readonly contender: Contender;
  readonly attempt: number;
  readonly again: () => Outcome;
  /** It may overdraw if no room can be made. */
  readonly overdraws: boolean;
}

/** Finding, locking and releasing a key, or storing an element, in the units of commands/cost.ts. */
export const COST_PER_ARGUMENT = 4;

function postsBroadcast(scope: Scope): boolean {
  return scope === Scope.Broadcast || scope === Scope.Announcement;
}

/** Runs one command at a time: it takes the locks, calls the handler, and releases on every path. */
export class Executor {
  readonly call: Call;
  readonly admission: Admission;
  readonly room: Room;
  /** Undefined without persistence. */
  readonly disk: DiskGate | undefined;
  readonly usher: Usher;
  /** The estimated cost of all that has run. The dispatcher resets it. */
  spent = 0;
  /** How often it has had to make room, which no estimate covers. */
  shortages = 0;

  constructor(
    readonly store: Store,
    private readonly serving: boolean,
  ) {
    this.call = new Call(store);
    this.admission = new Admission(store);
    this.room = new Room(store, serving);
    const { recorder } = store.keyspace;
    this.disk = recorder.persists ? new DiskGate(store, recorder) : undefined;
    this.usher = new Usher(store);
  }

  beginTurn(): void {
    this.disk?.beginTurn();
    this.usher.beginTurn();
  }

  /** `firstHash` is the hash of argument 1, for a command with that one key. */
  run(
    batch: Batch,
    request: number,
    command: Command,
    firstHash: number,
    reply: ReplyWriter,
    requester: Requester,
    attempt = 0,
  ): Outcome {
    const { call, store } = this;
    call.pointAt(batch, request, command);
    call.reply = reply;
    call.caller = requester.caller as Caller;
    call.inTransaction = false;
    const baseCost = call.count * COST_PER_ARGUMENT;
    if (!this.affords(command.scope, baseCost)) return Outcome.TooHeavy;
    const needsEntry = command.usesKeyspace || postsBroadcast(command.scope);
    if (needsEntry && !this.enter(command.scope, requester.contender)) return Outcome.Blocked;
    reply.begin(batch.idOf(request));
    try {
      store.locks.clear();
      call.bindHashedKeys(command.keys, firstHash);
      const holder = holderOf(store.thread, command.id);
      const locked = store.locks.acquire(holder, requester.contender, command.loneRead);
      return this.conclude(reply, locked ? this.runLocked(command, baseCost, requester) : Outcome.Blocked);
    } catch (error) {
      if (!(error instanceof Shortage)) return this.refuse(batch.idOf(request), reply, error);
      // A closure would have V8 allocate its variables on every call.
      const again = this.run.bind(this, batch, request, command, firstHash, reply, requester, attempt + 1);
      const overdraws = command.writing?.retimes === true;
      return this.recover(error, {
        id: batch.idOf(request),
        contender: requester.contender,
        attempt,
        again,
        overdraws,
      });
    }
  }

  /** With no locks held: makes room and runs the request again, or refuses it. */
  recover(shortage: Shortage, { id, contender, attempt, again, overdraws }: Retry): Outcome {
    const { data } = this.store.heap;
    const { reply } = this.call;
    this.shortages++;
    // The compactor may need to become senior itself.
    this.store.seniority.retire(contender);
    const relief = data.mayOverdraw ? Relief.None : this.room.make(shortage, attempt);
    if (relief === Relief.None && (data.mayOverdraw || !overdraws))
      return this.refuse(id, reply, this.room.refuse(shortage));
    reply.abandon();
    if (relief === Relief.TooHeavy) return Outcome.TooHeavy;
    return relief === Relief.Made ? again() : this.overdrawing(again);
  }

  overdrawing<Result>(work: () => Result): Result {
    const { data } = this.store.heap;
    data.mayOverdraw = true;
    try {
      return work();
    } finally {
      data.mayOverdraw = false;
    }
  }

  /** Runs a write, whose keys are locked, under its namespaces' terms. A lack of room is thrown as a Shortage. */
  write(command: Command, clientName: string, mayPassQuota = false): void {
    const { admission, call, store } = this;
    const regulated = command.gives && admission.applies;
    store.keyspace.accounts.client = clientName;
    this.disk?.keep();
    try {
      if (regulated) {
        admission.begin();
        admission.foresee(call, command);
        admission.checkContracts();
        const shortage = admission.checkQuotas();
        if (shortage && !(mayPassQuota && shortage.namespace.evictableBits !== 0)) throw shortage;
        admission.prepare();
      }
      call.step(command);
      if (regulated) admission.conclude();
    } catch (error) {
      throw error === store.heap.data.full ? this.shortageOf(command) : error;
    }
  }

  /** Ends the reply that has been begun, or takes it back. */
  conclude(reply: ReplyWriter, outcome: Outcome): Outcome {
    if (outcome === Outcome.Answered) reply.end();
    else reply.abandon();
    return outcome;
  }

  /** Turns the reply that has been begun into an error. Anything but a CommandError is a broken invariant. */
  refuse(id: number, reply: ReplyWriter, error: unknown): Outcome {
    if (!(error instanceof CommandError)) throw error;
    reply.abandon();
    reply.failure(id, error);
    this.store.counters.add(Counter.Errors);
    return Outcome.Answered;
  }

  /** Returns false with a wake-up arranged. */
  enter(scope: Scope, contender: Contender): boolean {
    const { isolation, mail } = this.store;
    if (postsBroadcast(scope)) return mail.hasRoom(contender);
    return scope === Scope.Alone ? isolation.enterAlone(contender) : isolation.enter(contender);
  }

  /** Whether this thread may take on work of this scope and cost. */
  affords(scope: Scope, cost: number): boolean {
    return !this.serving || scope >= Scope.Connection || (cost <= HEAVY_COST && scope !== Scope.Alone);
  }

  /** The estimate for the call, whose keys are locked. */
  costOf(command: Command): number {
    if (command.cost === undefined || !this.serving) return 0;
    try {
      return command.cost(this.call);
    } catch (error) {
      if (error instanceof CommandError) return 0;
      throw error;
    }
  }

  private shortageOf(command: Command): Shortage {
    const { admission, store } = this;
    const { refusedBytes } = store.heap.data;
    admission.begin();
    admission.foresee(this.call, command);
    const { namespace = store.locks.slots[0].namespace, neededBytes = 0 } = admission.demand() ?? {};
    return new Shortage(Limit.Ceiling, namespace, Math.max(neededBytes, refusedBytes), refusedBytes);
  }

  private isAdmitted({ usesKeyspace, writes, scope }: Command, requester: Requester): boolean {
    const feeds = writes || scope === Scope.Broadcast;
    return !(usesKeyspace || feeds) || this.usher.admits(writes, feeds, requester, this.call.reply.format);
  }

  private runLocked(command: Command, baseCost: number, requester: Requester): Outcome {
    const { call, disk } = this;
    try {
      if (command.blocks !== undefined && requester.gone) return Outcome.Parked;
      if (!this.store.keyspace.view.isPlain && !this.isAdmitted(command, requester)) return Outcome.Blocked;
      const keepingCost = disk !== undefined && command.writes ? disk.costOfKeeping() : 0;
      const cost = baseCost + this.costOf(command) + keepingCost;
      if (!this.affords(command.scope, cost)) return Outcome.TooHeavy;
      if (disk !== undefined && command.usesKeyspace) {
        if (!disk.admits(command.writes, keepingCost > 0, requester.contender)) return Outcome.Blocked;
      }
      this.spent += cost;
      if (command.writes) this.write(command, requester.clientName);
      else call.step(command);
      if (call.wait === undefined) return Outcome.Answered;
      requester.park?.(call, command);
      return Outcome.Parked;
    } finally {
      this.store.locks.release();
    }
  }
}
