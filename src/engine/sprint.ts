import type { Command } from '../commands/command.js';
import { costOfBytes } from '../commands/cost.js';
import { COMMANDS } from '../commands/table.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { Overwrite } from '../keyspace/overwrite.js';
import type { Batch } from '../protocol/batch.js';
import { Slice } from '../protocol/bytes.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { COST_PER_ARGUMENT, type Executor } from './executor.js';
import { Glance } from './glance.js';
import type { Plan } from './plan.js';

const GET = COMMANDS.find(({ name }) => name === 'GET') as Command;
const SET = COMMANDS.find(({ name }) => name === 'SET') as Command;

export function hasShortWay(command: Command | undefined): command is Command {
  return command === GET || command === SET;
}

class PlainSet extends Overwrite {
  constructor(private readonly executor: Executor) {
    super(executor.store.keyspace);
  }

  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter): boolean {
    const key = batch.firstArgumentOf(request) + 1;
    const isDone =
      batch.argumentCountOf(request) === 3 &&
      this.attempt(
        batch.bytes,
        batch.startOf(key),
        batch.lengthOf(key),
        hash,
        batch.startOf(key + 1),
        batch.lengthOf(key + 1),
      );
    if (isDone) reply.answerOk(batch.idOf(request));
    return isDone;
  }

  protected admits({ isRegulated }: Namespace, state: number): boolean {
    const { disk, usher } = this.executor;
    return (
      !isRegulated &&
      (this.keyspace.view.isPlain || usher.waves(this)) &&
      (disk === undefined || disk.waves(state))
    );
  }

  protected record(start: number, length: number): void {
    const { keyBytes, keyStart, keyLength } = this;
    this.keyspace.journal?.overwrote(
      new Slice(keyBytes, keyStart, keyLength),
      new Slice(keyBytes, start, length),
    );
  }
}

/** Runs GETs and SETs that follow each other by their short ways, with nothing between one and the next. */
export class Sprint {
  private readonly glance: Glance;
  private readonly overwrite: PlainSet;

  constructor(
    private readonly executor: Executor,
    private readonly plan: Plan,
  ) {
    this.glance = new Glance(executor.store.keyspace, executor.store.standing);
    this.overwrite = new PlainSet(executor);
  }

  /** For planned requests that have been let in, on a thread that is in the keyspace. Returns the first that it left. */
  run(batch: Batch, from: number, end: number, reply: ReplyWriter, readsCopies: boolean): number {
    const { plan, glance, overwrite } = this;
    const replyStart = reply.length;
    let request = from;
    for (; request < end; request++) {
      const command = plan.commandOf(request);
      const isAnswered =
        command === GET
          ? glance.answer(batch, request, plan.hashOf(request), reply, readsCopies)
          : command === SET && overwrite.answer(batch, request, plan.hashOf(request), reply);
      if (!isAnswered) break;
    }
    this.executor.spent += 2 * COST_PER_ARGUMENT * (request - from) + costOfBytes(reply.length - replyStart);
    return request;
  }
}
