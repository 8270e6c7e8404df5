import { type Command, Scope } from '../commands/command.js';
import { COMMANDS } from '../commands/table.js';
import { Limit, Shortage } from '../keyspace/shortage.js';
import type { Slot } from '../keyspace/slot.js';
import type { Batch } from '../protocol/batch.js';
import { Slice } from '../protocol/bytes.js';
import { CommandError, pastLimit } from '../protocol/errors.js';
import { MAX_TRANSACTION_KEYS } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { holderOf } from '../sync/lock-word.js';
import type { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { COST_PER_ARGUMENT, type Executor, Outcome, type Requester } from './executor.js';
import { resolveCommand } from './resolve.js';

export interface Watch {
  /** As latin1 text. */
  readonly key: string;
  readonly version: number;
  /** On a replica, a key that expires is absent before its version changes. */
  readonly existed: boolean;
}

const EXEC = COMMANDS.find(({ name }) => name === 'EXEC') as Command;

/** One attempt at an EXEC. It locks the keys that are named or watched, all at once, and no others. */
export class TransactionRun {
  private commands: Command[] = [];
  private readonly baseCost: number;

  constructor(
    private readonly executor: Executor,
    private readonly steps: Batch,
    private readonly watches: readonly Watch[],
    private readonly reply: ReplyWriter,
    private readonly requester: Requester,
  ) {
    this.baseCost = (steps.argumentCount + watches.length) * COST_PER_ARGUMENT;
  }

  attempt(id: number, contender: Contender, attempt = 0): Outcome {
    const { executor, steps, reply } = this;
    if (!executor.affords(Scope.Keys, this.baseCost)) return Outcome.TooHeavy;
    const commands = (this.commands = [] as Command[]);
    for (let step = 0; step < steps.count; step++) commands.push(resolveCommand(steps, step) as Command);
    const needs = (scope: Scope): boolean => commands.some((command) => command.scope === scope);
    const scope = needs(Scope.Alone) ? Scope.Alone : Scope.Keys;
    if (!executor.affords(scope, 0)) return Outcome.TooHeavy;
    if (needs(Scope.Broadcast) && !executor.enter(Scope.Broadcast, contender)) return Outcome.Blocked;
    if (!executor.enter(scope, contender)) return Outcome.Blocked;
    executor.call.reply = reply;
    executor.call.inTransaction = true;
    reply.begin(id);
    try {
      return executor.conclude(reply, this.lockAndRun(contender));
    } catch (error) {
      if (!(error instanceof Shortage)) return executor.refuse(id, reply, error);
      const again = (): Outcome => this.attempt(id, contender, attempt + 1);
      // A single command that only sets a lifetime does overdraw, since that is how a full store is cured.
      return executor.recover(error, { id, contender, attempt, again, overdraws: false });
    }
  }

  private lockAndRun(contender: Contender): Outcome {
    const { executor, commands, watches } = this;
    const { locks, keyspace, thread } = executor.store;
    locks.clear();
    for (let step = 0; step < commands.length; step++) {
      this.pointAt(step);
      if (locks.count > MAX_TRANSACTION_KEYS)
        throw pastLimit('the number of keys in the transaction', locks.count, MAX_TRANSACTION_KEYS);
    }
    const watched = watches.map(({ key }) => locks.addText(key));
    if (!locks.acquire(holderOf(thread, EXEC.id), contender, false)) return Outcome.Blocked;
    try {
      const writes = commands.some((command) => command.writes);
      if (!keyspace.view.isPlain && !this.isAdmitted(writes)) return Outcome.Blocked;
      const hasChanged = (slot: Slot, i: number): boolean =>
        keyspace.versionOf(slot) !== watches[i].version || slot.exists !== watches[i].existed;
      if (watched.some(hasChanged)) {
        this.reply.nullArray();
        return Outcome.Answered;
      }
      const { disk } = executor;
      const keepingCost = disk !== undefined && writes ? disk.costOfKeeping() : 0;
      let cost = this.baseCost + keepingCost;
      executor.admission.begin();
      for (let step = 0; step < commands.length; step++) {
        if (commands[step].cost === undefined && !commands[step].writes) continue;
        cost += executor.costOf(this.pointAt(step));
        commands[step].requires?.(executor.call);
        executor.admission.foresee(executor.call, commands[step]);
      }
      if (!executor.affords(Scope.Keys, cost)) return Outcome.TooHeavy;
      if (disk?.admits(writes, keepingCost > 0, contender) === false) return Outcome.Blocked;
      executor.spent += cost;
      keyspace.accounts.client = this.requester.clientName;
      this.admit();
      if (writes) disk?.keep();
      executor.overdrawing(() => this.runSteps());
      return Outcome.Answered;
    } finally {
      locks.release();
    }
  }

  private isAdmitted(writes: boolean): boolean {
    const { commands, executor, requester, reply } = this;
    const has = (scope: Scope): boolean => commands.some((command) => command.scope === scope);
    const refusal = has(Scope.Alone) && executor.store.keyspace.view.refusalOfFlush();
    if (refusal) throw refusal;
    return executor.usher.admits(writes, writes || has(Scope.Broadcast), requester, reply.format);
  }

  /** Throws if the transaction is refused whole. */
  private admit(): void {
    const { admission, room, store } = this.executor;
    admission.checkContracts();
    const shortage = admission.checkQuotas();
    if (shortage) throw shortage;
    admission.allowOverdraft(store.heap.data.overdraftBytes);
    const demand = admission.emptiesStore ? undefined : admission.demand();
    if (demand && !room.admits(demand.neededBytes, demand.blockBytes))
      throw new Shortage(Limit.Admission, demand.namespace, demand.neededBytes, demand.blockBytes);
  }

  private runSteps(): void {
    const { executor, commands, reply } = this;
    const broadcasts: { step: number; place: number }[] = [];
    executor.admission.prepare();
    const array = reply.openArray();
    for (let step = 0; step < commands.length; step++) {
      if (commands[step].scope === Scope.Broadcast) broadcasts.push({ step, place: reply.length });
      else this.runStep(step);
    }
    executor.admission.conclude();
    executor.store.keyspace.journal?.commit();
    if (broadcasts.length > 0) this.broadcast(broadcasts);
    reply.closeArray(array, commands.length);
  }

  /** Broadcasts leave once the transaction has its place in the log. Their replies go where their steps were. */
  private broadcast(broadcasts: { step: number; place: number }[]): void {
    const { reply } = this;
    const first = broadcasts[0].place;
    const later = new Slice(reply.bytes, first, reply.length - first).clone();
    reply.rewind(first);
    for (const [index, { step, place }] of broadcasts.entries()) {
      this.runStep(step);
      const next = broadcasts.at(index + 1)?.place ?? first + later.length;
      reply.restore(new Slice(later.bytes, place - first, next - place));
    }
  }

  /** A step that fails answers its error, and the others stand. */
  private runStep(step: number): void {
    const { executor, reply } = this;
    const mark = reply.length;
    try {
      const command = this.pointAt(step);
      if (command.writing?.targets) executor.room.freeGarbage();
      executor.admission.step(executor.call, command);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      reply.rewind(mark);
      reply.error(error);
      executor.store.counters.add(Counter.Errors);
    }
  }

  private pointAt(step: number): Command {
    const { call } = this.executor;
    call.pointAt(this.steps, step, this.commands[step]);
    call.bindKeys(this.commands[step].keys);
    return this.commands[step];
  }
}
