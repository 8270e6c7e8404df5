/** What views and helpers ask of whatever carries their commands: one node's session, or a cluster's. */
import type { Codec } from './codecs.js';
import type { Command, Key } from './command.js';
import type { Loans } from './lender.js';
import type { CallOptions, ReadOptions, Status } from './options.js';
import type { Subscriptions } from './subscriptions.js';
import type { Connection } from './transport/connection.js';

/** The way to one key's primary. */
export type Line = Pick<Connection, 'state' | 'dependents' | 'send'>;

export interface Backend {
  readonly status: Status;
  readonly subscriptions: Subscriptions;
  /** Aborted as the client closes, which ends its locks. */
  readonly closed: AbortController;
  /** What the callers of `getOrLoad` are sharing. */
  readonly loads: Map<string, Promise<Uint8Array>>;
  readonly cbor: Codec<unknown, unknown, string>;
  /** Names the latest live query. */
  lastQueryId: number;
  start(): Promise<void>;
  send<T>(command: Command<T>, options: CallOptions & ReadOptions): Promise<T>;
  pick(key: Key): Line;
  /** Gives `use` the lender of the node that has the keys of this WATCH. */
  lend<T>(use: (lender: Loans) => Promise<T>, watch: Command<void>, options: CallOptions): Promise<T>;
  close(): Promise<void>;
}
