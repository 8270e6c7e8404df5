/** Clients that remember what they sent and what came back, so that an anomaly can be shown as it was seen. */
import { type Command, type Connection, RefusedError, type Reply } from '../connection.js';
import type { Random, Server, Trial } from '../experiment.js';

/** One round trip. */
export interface Exchange<Answer extends Reply = Reply> {
  readonly client: Client;
  readonly commands: readonly Command[];
  readonly inTransaction: boolean;
  readonly reply: Answer;
  readonly startMs: number;
  readonly endMs: number;
  /** Stands in for commands and replies that are too many to show. */
  readonly abridged?: string;
}

export class Client {
  constructor(
    readonly number: number,
    readonly prefix: string,
    private readonly connection: Connection,
  ) {}

  call(...command: Command): Promise<Exchange> {
    return this.exchange([command], false, () => this.connection.call(...command));
  }

  /** Rejects if any command is refused. */
  pipeline(commands: readonly Command[]): Promise<Exchange<Reply[]>> {
    return this.exchange(commands, false, async () => unlessRefused(await this.connection.batch(commands)));
  }

  /** The reply is null if a watched key had changed. Rejects if any step is refused. */
  transaction(commands: readonly Command[]): Promise<Exchange<Reply[] | null>> {
    return this.exchange(commands, true, async () =>
      unlessRefused(await this.connection.transaction(commands)),
    );
  }

  /** For a transaction that is meant to fail: refusals, of a step or of the whole, are its reply. */
  failingTransaction(commands: readonly Command[]): Promise<Exchange> {
    return this.exchange(commands, true, () =>
      this.connection.transaction(commands).catch((error: unknown) => {
        if (error instanceof RefusedError) return error;
        throw error;
      }),
    );
  }

  private async exchange<Answer extends Reply>(
    commands: readonly Command[],
    inTransaction: boolean,
    send: () => Promise<Answer>,
  ): Promise<Exchange<Answer>> {
    const startMs = performance.now();
    const reply = await send();
    return { client: this, commands, inTransaction, reply, startMs, endMs: performance.now() };
  }
}

export function unlessRefused<Replies extends Reply[] | null>(replies: Replies): Replies {
  for (const reply of replies ?? []) if (reply instanceof RefusedError) throw reply;
  return replies;
}

/** Each has a connection of its own. They connect in turn, so that they are dealt evenly to the server's threads. */
export async function connectClients(trial: Trial, count: number, server: Server = trial): Promise<Client[]> {
  const clients: Client[] = [];
  while (clients.length < count)
    clients.push(new Client(clients.length + 1, trial.prefix, await server.connect()));
  return clients;
}

export function overlap(a: Exchange, b: Exchange): boolean {
  return a.startMs < b.endMs && b.startMs < a.endMs;
}

export function scaled({ scale }: Trial, count: number): number {
  return Math.ceil(count * scale);
}

/** A whole number from 0 up to `limit`. */
export function below(random: Random, limit: number): number {
  return Math.floor(random() * limit);
}

export function shuffled<Item>(random: Random, items: readonly Item[]): Item[] {
  const rest = [...items];
  return items.map(() => rest.splice(below(random, rest.length), 1)[0]);
}
