import { Arguments } from '../commands/arguments.js';
import type { TransactionControl } from '../commands/caller.js';
import { type Command, Scope } from '../commands/command.js';
import { refusal } from '../commands/errors.js';
import type { Slot } from '../keyspace/slot.js';
import { Batch } from '../protocol/batch.js';
import { CommandError, pastLimit } from '../protocol/errors.js';
import { MAX_TRANSACTION_BYTES, MAX_WATCHED_KEYS } from '../protocol/limits.js';
import { Chore } from './job.js';
import type { Watch } from './run-transaction.js';
import type { Scheduler } from './scheduler.js';
import type { Store } from './store.js';

function subcommandFault(batch: Batch, request: number, command: Command): CommandError | undefined {
  const given = new Arguments();
  given.point(batch, request);
  try {
    command.checkSubcommand?.(given);
    return undefined;
  } catch (error) {
    if (error instanceof CommandError) return error;
    throw error;
  }
}

/** One connection's queued commands and watched keys. */
export class SessionTransaction implements TransactionControl {
  /** Defined between MULTI and EXEC. */
  steps: Batch | undefined = undefined;
  /** A command could not be queued, so EXEC will run none. */
  spoiled = false;
  /** A queued command may write. */
  writes = false;
  private watched: Map<string, Watch> | undefined = undefined;

  constructor(
    private readonly store: Store,
    private readonly scheduler: Scheduler,
  ) {}

  get isOpen(): boolean {
    return this.steps !== undefined;
  }

  get watches(): Watch[] {
    return [...(this.watched?.values() ?? [])];
  }

  open(): void {
    this.steps = new Batch();
  }

  /** Returns why the command cannot be queued, if it cannot. */
  queue(batch: Batch, request: number, command: Command): CommandError | undefined {
    const steps = this.steps as Batch;
    if (command.scope >= Scope.Connection) return refusal('Command not allowed inside a transaction');
    const fault = command.checkSubcommand && subcommandFault(batch, request, command);
    if (fault || this.spoiled) return fault;
    steps.append(batch, request);
    this.writes ||= command.writes;
    if (steps.sizeBytes <= MAX_TRANSACTION_BYTES) return undefined;
    return pastLimit('the size of the transaction in bytes', steps.sizeBytes, MAX_TRANSACTION_BYTES);
  }

  spoil(): void {
    if (!this.isOpen) return;
    this.spoiled = true;
    this.steps?.clear();
  }

  discard(): void {
    const { store } = this;
    // The placeholder of a key that was absent has been kept.
    for (const { key, existed } of this.watched?.values() ?? []) {
      if (!existed)
        this.scheduler.add(new Chore(store, key, (slot) => store.keyspace.tracking.pin(slot, -1)));
    }
    this.steps = undefined;
    this.spoiled = this.writes = false;
    this.watched = undefined;
  }

  watch(slots: Slot[]): void {
    const { keyspace } = this.store;
    const watched = (this.watched ??= new Map<string, Watch>());
    const added = [...new Set(slots)].filter((slot) => !watched.has(slot.key.text()));
    const total = watched.size + added.length;
    if (total > MAX_WATCHED_KEYS) throw pastLimit('the number of watched keys', total, MAX_WATCHED_KEYS);
    this.pinAll(added.filter((slot) => !slot.exists));
    for (const slot of added) {
      const key = slot.key.text();
      watched.set(key, { key, version: keyspace.versionOf(slot), existed: slot.exists });
    }
  }

  private pinAll(slots: Slot[]): void {
    const { tracking } = this.store.keyspace;
    let done = 0;
    try {
      for (; done < slots.length; done++) tracking.pin(slots[done], 1);
    } catch (error) {
      while (done > 0) tracking.pin(slots[--done], -1);
      throw error;
    }
  }
}
