import type { Command } from '../commands/command.js';
import { costOfBytes } from '../commands/cost.js';
import { TIME_UNITS } from '../commands/deadlines.js';
import { COMMANDS } from '../commands/table.js';
import type { Batch } from '../protocol/batch.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { COST_PER_ARGUMENT, type Executor, type Requester } from './executor.js';
import { Glance } from './glance.js';
import { PlainCount, PlainSet } from './plain-writes.js';
import type { Plan } from './plan.js';

const enum Way {
  None,
  Read,
  Set,
  Add,
  Subtract,
  SetForSeconds,
  SetForMs,
}

/** They are of one family, so a run of them is timed together. */
const WAYS: Record<string, Way> = {
  GET: Way.Read,
  SET: Way.Set,
  SETEX: Way.SetForSeconds,
  PSETEX: Way.SetForMs,
  INCR: Way.Add,
  INCRBY: Way.Add,
  DECR: Way.Subtract,
  DECRBY: Way.Subtract,
};
const WAY_BY_ID = Uint8Array.from(COMMANDS, ({ name }) => WAYS[name] ?? Way.None);

function wayOf(command: Command | undefined): Way {
  return command === undefined || command.carried ? Way.None : WAY_BY_ID[command.id];
}

export function hasShortWay(command: Command | undefined): command is Command {
  return wayOf(command) !== Way.None;
}

/**
 * Runs commands that follow each other by their short ways, with nothing between one and the next.
 * glance.ts and plain-writes.ts have the ways, and `Dispatcher.isClear` says when a row of them needs no other check.
 */
export class Sprint {
  private readonly glance: Glance;
  private readonly set: PlainSet;
  private readonly count: PlainCount;

  constructor(
    private readonly executor: Executor,
    private readonly plan: Plan,
  ) {
    this.glance = new Glance(executor.store.keyspace, executor.store.standing, plan);
    this.set = new PlainSet(executor);
    this.count = new PlainCount(executor);
  }

  /** For planned requests that have been let in, on a thread that is in the keyspace. Returns the first that it left. */
  run(
    batch: Batch,
    from: number,
    end: number,
    reply: ReplyWriter,
    { readsCopies, clientName }: Requester,
  ): number {
    this.executor.store.keyspace.accounts.client = clientName;
    const replyStart = reply.length;
    let request = from;
    while (request < end && this.answer(batch, request, reply, readsCopies)) request++;
    this.executor.spent += 2 * COST_PER_ARGUMENT * (request - from) + costOfBytes(reply.length - replyStart);
    return request;
  }

  private answer(batch: Batch, request: number, reply: ReplyWriter, readsCopies: boolean): boolean {
    const way = wayOf(this.plan.commandOf(request));
    const hash = this.plan.hashOf(request);
    if (way === Way.Read) return this.glance.answer(batch, request, hash, reply, readsCopies);
    if (way === Way.Set) return this.set.answer(batch, request, hash, reply);
    if (way === Way.Add || way === Way.Subtract)
      return this.count.answer(batch, request, hash, reply, way === Way.Add ? 1 : -1);
    if (way === Way.None) return false;
    const unit = way === Way.SetForSeconds ? TIME_UNITS.EX : TIME_UNITS.PX;
    return this.set.answerTimed(batch, request, hash, reply, unit.ms);
  }
}
