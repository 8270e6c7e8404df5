/** The client's public type, and how one is opened. view.ts has the methods. */
import type { Backend } from './backend.js';
import { TEXT } from './codecs.js';
import type { Argument, Command, Key, OneOrMany, Reply } from './command.js';
import type { Definitions } from './commands/index.js';
import type { KeyScanOptions } from './commands/keys.js';
import { checkDefault, type DefaultLifetime, type WriteOptions } from './commands/lifetime.js';
import type { ScanOptions } from './commands/scan.js';
import type { Scored } from './commands/scores.js';
import type { LeaseOptions, Lock, LockOptions } from './claimant.js';
import type { OnceOptions, OnceOutcome } from './once.js';
import type { RateLimit, RateLimitOptions } from './rate-limit.js';
import type { ConsumedJob, ConsumeOptions, Consumer } from './consumer.js';
import type { KeySubscription, LiveQuery } from './live.js';
import type { CallOptions, ConnectOptions, ReadOptions, Status } from './options.js';
import type { Membership, Presence } from './presence.js';
import type { ResumeOptions, SubscribeOptions, Subscription } from './subscription.js';
import type { Step, Transact, Transaction } from './transaction.js';
import type { UpdateOptions } from './update.js';
import { View } from './view.js';

/** The same methods, sending their command at once. */
type Sent<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...parameters: infer Parameters) => Command<infer Result>
    ? (...parameters: Parameters) => Promise<Result>
    : never;
};

export interface ViewOptions extends CallOptions, ReadOptions {
  /** The lifetime of each write that can create a key and states none of its own. */
  lifetime?: DefaultLifetime;
}

/**
 * Reads values as `Value`, writes them from `Input`, and reads keys and channels as `Name`. `HasDefault` is
 * `true` for a view with a default lifetime, whose writes need not state one.
 */
export interface Client<
  Value = string,
  Input = Argument,
  Name = string,
  out HasDefault extends boolean = boolean,
> extends Sent<Definitions<Value, Input, Name, HasDefault>> {
  /** `connected` while every connection is open. */
  readonly status: Status;

  /** A view of the same client that reads values, keys and channels as text. This is the default. */
  text(): Client<string, Argument, string, HasDefault>;
  /** A view of the same client that reads values, keys and channels as bytes. */
  bytes(): Client<Uint8Array, Argument, Uint8Array, HasDefault>;
  /** A view of the same client that stores values as CBOR. What it reads is not checked against `T`. */
  cbor<T = unknown>(): Client<T, T, string, HasDefault>;
  /** A view of the same client whose writes have this lifetime, unless they state their own. */
  with(options: ViewOptions & { lifetime: DefaultLifetime }): Client<Value, Input, Name, true>;
  /** A view of the same client whose commands have this timeout, signal or source of reads. Cheap enough for each call. */
  with(options: ViewOptions): Client<Value, Input, Name, HasDefault>;

  /** Sends a command by name and gives the raw reply. Those that change the connection are refused. */
  call(name: string, ...args: Argument[]): Promise<Reply>;

  /** Runs the steps that `build` returns with nothing between them. If one fails, the others stand. */
  readonly transaction: Transact<Value, Input, Name, HasDefault>;
  /**
   * Watches keys while `task` runs, and gives what it returns. `commit` is a `transaction` that can be used
   * once, and that rejects with `ConflictError` if any of the keys has changed.
   */
  watch<Result>(
    keys: OneOrMany<Key>,
    task: (commit: Transact<Value, Input, Name, HasDefault>) => Result | Promise<Result>,
  ): Promise<Result>;
  /**
   * Replaces a string with what `change` makes of it, or of null if it is absent, and gives the new value.
   * `change` is called again whenever another write came between.
   */
  update<Next extends Input>(
    key: Key,
    change: (current: Value | null) => Next | Promise<Next>,
    options: WriteOptions<HasDefault, UpdateOptions>,
  ): Promise<Next>;

  /** Takes a lock that renews itself until it is released, or gives null if another has it after `waitMs`. */
  lock(key: Key, options?: LockOptions): Promise<Lock | null>;
  /** Counts one use against a limit, unless that would pass it. */
  rateLimit(key: Key, options: RateLimitOptions): Promise<RateLimit>;
  /** Claims the key, runs `work` and keeps its result, so that duplicates do not run it. If it throws, the next may. */
  once<Made extends Input | void>(
    key: Key,
    work: (claim: Pick<Lock, 'fence' | 'signal' | 'held'>) => Made | Promise<Made>,
    options: OnceOptions,
  ): Promise<OnceOutcome<Made, Made extends void ? undefined : Value>>;
  /** Reads a string. On a miss, one caller among all clients runs `load` and stores it. Works with the store down. */
  getOrLoad(
    key: Key,
    load: () => Input | Promise<Input>,
    options: WriteOptions<HasDefault, LeaseOptions>,
  ): Promise<Value>;

  /** Every key that exists throughout the walk, some perhaps more than once. */
  scanIterator(options?: KeyScanOptions): AsyncIterableIterator<Name>;
  /** Like `scanIterator`, for the fields of a hash. */
  hScanIterator(key: Key, options?: ScanOptions): AsyncIterableIterator<{ field: Name; value: Value }>;
  /** Like `scanIterator`, for the members of a set. */
  sScanIterator(key: Key, options?: ScanOptions): AsyncIterableIterator<Value>;
  /** Like `scanIterator`, for the members of a sorted set. */
  zScanIterator(key: Key, options?: ScanOptions): AsyncIterableIterator<Scored<Value>>;

  /**
   * Resolves once the server has confirmed: every later broadcast is heard or marked as a gap. On a channel that keeps
   * a history, it takes up after a reconnect where it left off.
   */
  subscribe(channels: OneOrMany<Key>, options?: ResumeOptions): Promise<Subscription<Value, Name>>;
  /** Like `subscribe` with no history, for every channel that matches a glob pattern. */
  pSubscribe(patterns: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<Value, Name>>;
  /** Like `subscribe` with no history, for shard channels. */
  sSubscribe(channels: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<Value, Name>>;
  /** Makes this client a member of a channel, now and after each reconnect. */
  join(channel: Key, data?: Input): Promise<Membership<Input>>;
  /** The members of a channel, kept current, and each change to them. */
  presence(channel: Key, options?: SubscribeOptions): Promise<Presence<Value>>;

  /** Follows the read that `build` returns: its result now, and after each change. Fast changes coalesce. */
  live<Result>(
    build: (q: Transaction<Value, Input, Name, HasDefault>) => Step<Result>,
  ): Promise<LiveQuery<Result>>;
  /** Like `subscribe`, for what happens to each key that starts with a prefix. */
  kSubscribe(prefixes: OneOrMany<Key>, options?: SubscribeOptions): Promise<KeySubscription<Name>>;

  /**
   * Calls `handler` for each job of a queue until it is stopped. A job is acknowledged when its handler returns, and
   * tried again later if that throws.
   */
  consume(
    queue: Key,
    handler: (job: ConsumedJob<Value, Input, Name, HasDefault>) => unknown,
    options?: ConsumeOptions,
  ): Consumer;

  /** Ends subscriptions, cancels blocking pops, waits for other replies, and closes all views. */
  close(): Promise<void>;
}

export interface Connect {
  /** Connects, with a lifetime for the writes that state none. */
  (
    url: string | URL | undefined,
    options: ConnectOptions & { lifetime: DefaultLifetime },
  ): Promise<Client<string, Argument, string, true>>;
  /** Connects, or rejects with `ConnectionError` after one attempt. From then on it reconnects by itself. */
  (url?: string | URL, options?: ConnectOptions): Promise<Client>;
}

export async function openClient(
  session: Backend,
  options: ConnectOptions,
): Promise<Client<string, Argument, string, true>> {
  const lifetime = checkDefault(options.lifetime);
  await session.start();
  const none = { timeoutMs: undefined, signal: undefined, readFrom: undefined, readOwnWrites: undefined };
  // The compiler cannot see the methods that the static block adds.
  return new View(session, TEXT, lifetime, none) as never;
}
