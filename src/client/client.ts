/** The object that callers hold: a light view of a session, with a codec and perhaps a lifetime, timeout or signal. */
import type { Backend } from './backend.js';
import { channelFeeds, plainFeed } from './channels.js';
import { BYTES, type Codec, TEXT } from './codecs.js';
import { type Argument, type Command, type Key, many, type OneOrMany, type Reply } from './command.js';
import { DEFINITIONS, type Definitions } from './commands/index.js';
import type { KeyScanOptions } from './commands/keys.js';
import { checkDefault, type DefaultLifetime, type WriteOptions } from './commands/lifetime.js';
import { sharedRawCommand } from './commands/raw.js';
import { type ScanOptions, walk } from './commands/scan.js';
import type { Scored } from './commands/scores.js';
import { type LeaseOptions, lock, type Lock, type LockOptions } from './claimant.js';
import { getOrLoad } from './get-or-load.js';
import { once, type OnceOptions, type OnceOutcome } from './once.js';
import { type RateLimit, rateLimit, type RateLimitOptions } from './rate-limit.js';
import { type ConsumedJob, type ConsumeOptions, type Consumer, QueueConsumer } from './consumer.js';
import { keyFeed, type KeySubscription, liveFeed, type LiveQuery } from './live.js';
import {
  type CallOptions,
  checkFlag,
  checkOptions,
  checkRange,
  type ConnectOptions,
  type ReadOptions,
  type Status,
} from './options.js';
import { join, type Membership, type Presence, watchPresence } from './presence.js';
import type { ResumeOptions, SubscribeOptions, Subscription } from './subscription.js';
import {
  type Build,
  resultsOf,
  type Step,
  type Transact,
  type Transaction,
  transactionOf,
} from './transaction.js';
import { update, type UpdateOptions } from './update.js';
import { watch } from './watch.js';

/** The same methods, sending their command at once. */
type Sent<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...parameters: infer Parameters) => Command<infer Result>
    ? (...parameters: Parameters) => Promise<Result>
    : never;
};

interface ViewOptions extends CallOptions, ReadOptions {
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

type AnyClient = Client<unknown, unknown, unknown>;

class View {
  constructor(
    readonly session: Backend,
    /** These two are also read by the families' methods, which run with a view as `this`. */
    readonly codec: Codec<unknown, never, unknown>,
    readonly lifetime: DefaultLifetime | undefined,
    readonly options: CallOptions & ReadOptions,
  ) {}

  static {
    for (const [name, define] of DEFINITIONS) {
      const value = function (this: View, ...parameters: unknown[]): Promise<unknown> {
        // Not an async function, which would cost each command a second promise.
        try {
          return this.send(define.apply(this, parameters));
        } catch (error) {
          return Promise.reject(error);
        }
      };
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true });
    }
  }

  get status(): Status {
    return this.session.status;
  }

  text(): View {
    return new View(this.session, TEXT, this.lifetime, this.options);
  }

  bytes(): View {
    return new View(this.session, BYTES, this.lifetime, this.options);
  }

  cbor(): View {
    return new View(this.session, this.session.cbor, this.lifetime, this.options);
  }

  with(options: ViewOptions): View {
    checkOptions(options, ['lifetime', 'timeoutMs', 'signal', 'readFrom', 'readOwnWrites']);
    const { timeoutMs = this.options.timeoutMs, signal = this.options.signal } = options;
    if (timeoutMs !== undefined) checkRange('timeoutMs', timeoutMs, 1, Infinity);
    if (signal !== undefined && typeof signal?.aborted !== 'boolean') {
      throw new TypeError('signal must be an AbortSignal');
    }
    const { readFrom = this.options.readFrom, readOwnWrites = this.options.readOwnWrites } = options;
    if (readFrom !== undefined && readFrom !== 'primary' && readFrom !== 'replica') {
      throw new TypeError('readFrom must be primary or replica');
    }
    checkFlag('readOwnWrites', readOwnWrites);
    const lifetime = checkDefault(options.lifetime) ?? this.lifetime;
    return new View(this.session, this.codec, lifetime, { timeoutMs, signal, readFrom, readOwnWrites });
  }

  async call(name: string, ...args: Argument[]): Promise<Reply> {
    return this.send(sharedRawCommand(name, args));
  }

  async transaction(build: Build): Promise<unknown[]> {
    return resultsOf(await this.send(transactionOf(build, this)));
  }

  watch(
    keys: OneOrMany<Key>,
    task: (commit: (build: Build) => Promise<unknown[]>) => unknown,
  ): Promise<unknown> {
    return watch(this.session, keys, task, this, this.options);
  }

  update(key: Key, change: (current: unknown) => unknown, options: unknown): Promise<unknown> {
    return update(this as unknown as AnyClient, key, change, options, this.lifetime, this.options.signal);
  }

  lock(key: Key, options?: LockOptions): Promise<Lock | null> {
    return lock(this, key, options);
  }

  async rateLimit(key: Key, options: RateLimitOptions): Promise<RateLimit> {
    return this.send(rateLimit(key, options));
  }

  once(key: Key, work: (claim: Lock) => unknown, options: OnceOptions): Promise<unknown> {
    return once(this, key, work, options);
  }

  getOrLoad(key: Key, load: () => unknown, options?: LeaseOptions): Promise<unknown> {
    return getOrLoad(this, key, load, options);
  }

  scanIterator(this: AnyClient, options?: KeyScanOptions): AsyncGenerator<unknown> {
    return walk('keys', (cursor) => this.scan(cursor, options));
  }

  hScanIterator(this: AnyClient, key: Key, options?: ScanOptions): AsyncGenerator<unknown> {
    return walk('entries', (cursor) => this.hScan(key, cursor, options));
  }

  sScanIterator(this: AnyClient, key: Key, options?: ScanOptions): AsyncGenerator<unknown> {
    return walk('members', (cursor) => this.sScan(key, cursor, options));
  }

  zScanIterator(this: AnyClient, key: Key, options?: ScanOptions): AsyncGenerator<unknown> {
    return walk('members', (cursor) => this.zScan(key, cursor, options));
  }

  async subscribe(channels: OneOrMany<Key>, options: ResumeOptions = {}): Promise<unknown> {
    checkOptions(options, ['after', 'last', 'maxBufferedMessages', 'maxBufferedBytes']);
    const { after, last, ...limits } = options;
    const feeds = channelFeeds(many(channels), this.codec, after, last);
    return this.session.subscriptions.open(feeds, limits, this.options);
  }

  pSubscribe(patterns: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<unknown, unknown>> {
    return this.listen('P', patterns, options);
  }

  sSubscribe(channels: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<unknown, unknown>> {
    return this.listen('S', channels, options);
  }

  join(channel: Key, data?: unknown): Promise<unknown> {
    return join(this.session.subscriptions, channel, data, this.codec, this.options);
  }

  presence(channel: Key, options: SubscribeOptions = {}): Promise<unknown> {
    return watchPresence(this.session.subscriptions, channel, this.codec, options, this.options);
  }

  async live(build: Build): Promise<unknown> {
    const { session } = this;
    return session.subscriptions.open([liveFeed(++session.lastQueryId, build, this)], {}, this.options);
  }

  async kSubscribe(prefixes: OneOrMany<Key>, options: SubscribeOptions = {}): Promise<unknown> {
    const feeds = many(prefixes).map((prefix) => keyFeed(prefix, this.codec));
    return this.session.subscriptions.open(feeds, options, this.options);
  }

  consume(queue: Key, handler: (job: never) => unknown, options: ConsumeOptions = {}): Consumer {
    return new QueueConsumer(this, this.options, queue, handler, options);
  }

  close(): Promise<void> {
    return this.session.close();
  }

  private async listen(
    prefix: 'P' | 'S',
    names: OneOrMany<Key>,
    options: SubscribeOptions = {},
  ): Promise<Subscription<unknown, unknown>> {
    const feeds = many(names).map((name) => plainFeed(prefix, name, this.codec));
    return this.session.subscriptions.open(feeds, options, this.options) as Promise<never>;
  }

  private send<T>(command: Command<T>): Promise<T> {
    return this.session.send(command, this.options);
  }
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
