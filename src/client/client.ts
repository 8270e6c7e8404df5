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
  /**
   * `connected` while every connection is open. In a cluster, while every primary that has slots can be reached:
   * commands for the other groups go on while it is `reconnecting`.
   */
  readonly status: Status;

  /** A view of the same client that reads values, keys and channels as text. This is the default. */
  text(): Client<string, Argument, string, HasDefault>;
  /** A view of the same client that reads values, keys and channels as bytes. */
  bytes(): Client<Uint8Array, Argument, Uint8Array, HasDefault>;
  /**
   * A view of the same client that stores values as CBOR. What it reads is not checked against `T`. Keys, fields
   * and channels are read as text.
   *
   * It keeps what JSON has, and `undefined`, bigints, `Date`, `Map`, `Set`, `RegExp`, typed arrays and an error's
   * message. A class instance comes back as a plain object, a property named `__proto__` as `__proto_`, and half of
   * a surrogate pair may be replaced. A CBOR tag for any other type is a `DecodeError`.
   *
   * Node and browsers write the same bytes. Members of sets are compared as bytes, so the order of an object's
   * properties matters.
   */
  cbor<T = unknown>(): Client<T, T, string, HasDefault>;
  /**
   * A view of the same client whose writes have this lifetime, unless they state their own. It passes to the view's
   * own views, transactions, watches and updates, but not to `copy`, `rename`, `getEx` or `call`.
   */
  with(options: ViewOptions & { lifetime: DefaultLifetime }): Client<Value, Input, Name, true>;
  /** A view of the same client whose commands have this timeout, signal or source of reads. Cheap enough for each call. */
  with(options: ViewOptions): Client<Value, Input, Name, HasDefault>;

  /**
   * Sends a command by name and gives the raw reply, with maps as a `Map`. Those that change the shared connection,
   * such as SUBSCRIBE, MULTI, WATCH and RESET, are refused. It adds no lifetime, so write EXPIRING yourself.
   */
  call(name: string, ...args: Argument[]): Promise<Reply>;

  /**
   * Runs the steps that `build` returns with nothing between them. If one fails, the others stand. `build` cannot
   * be `async`, and a step that it makes but does not return is a `TypeError`. The steps, up to 65,534, must fit in
   * one frame. In a cluster their keys must share a slot, and of the methods with no key or channel only `ping`,
   * `echo` and `time` can be steps.
   */
  readonly transaction: Transact<Value, Input, Name, HasDefault>;
  /**
   * Watches keys while `task` runs, and gives what it returns. `commit` is a `transaction` that can be used once,
   * and that rejects with `ConflictError` if any of the keys has changed. A change includes a new lifetime, and
   * creating an absent key and deleting it again. A timeout applies to each command, and not to the whole.
   *
   * Each caller borrows a connection until it commits, ends or is aborted. Past `maxWatchConnections`, up to 65,536
   * callers wait in turn, within their timeout. A borrowed connection never reconnects: the error is then
   * `ConnectionError`, or `OutcomeUnknownError` if the commit had been sent.
   */
  watch<Result>(
    keys: OneOrMany<Key>,
    task: (commit: Transact<Value, Input, Name, HasDefault>) => Result | Promise<Result>,
  ): Promise<Result>;
  /**
   * Replaces a string with what `change` makes of it, or of null if it is absent, and gives the new value. `change`
   * is called again whenever another write came between, after a wait that doubles from 2 ms to 250 ms. It may
   * throw to give up. Errors are never retried, and a timeout applies to each command, not to the whole.
   */
  update<Next extends Input>(
    key: Key,
    change: (current: Value | null) => Next | Promise<Next>,
    options: WriteOptions<HasDefault, UpdateOptions>,
  ): Promise<Next>;

  /**
   * Takes a lock that renews itself until it is released, or gives null if another has it after `waitMs`. A view's
   * signal ends the wait, but not a held lock. An unanswered acquire is sent up to three times in all. If none is
   * answered, it sends a release and rejects with `OutcomeUnknownError`.
   */
  lock(key: Key, options?: LockOptions): Promise<Lock | null>;
  /**
   * Counts one use against a limit, unless that would pass it. The counter is an ordinary string. If it loses its
   * deadline, it gets one at its next use.
   */
  rateLimit(key: Key, options: RateLimitOptions): Promise<RateLimit>;
  /**
   * Claims the key, runs `work` and keeps its result, so that duplicates do not run it. If it throws, the next may.
   * In a namespace with a `max-lifetime`, `leaseMs` and `ttlMs` must be within it, or this rejects before the work.
   */
  once<Made extends Input | void>(
    key: Key,
    work: (claim: Pick<Lock, 'fence' | 'signal' | 'held'>) => Made | Promise<Made>,
    options: OnceOptions,
  ): Promise<OnceOutcome<Made, Made extends void ? undefined : Value>>;
  /**
   * Reads a string. On a miss, one caller among all clients runs `load` and stores it. All get the value as the
   * view would read it back. To cache "not found", return null in `cbor()`.
   *
   * - If the key is set or deleted during the load, the loader's callers get its value, and it is not stored.
   * - If `load` throws, its callers in this client reject, and a waiter in another client loads next. If the loader
   *   dies, a waiter loads once the lease ends.
   * - After `waitMs`, other clients load for themselves and store nothing. This client's callers wait on, and the
   *   claim is renewed until `load` ends, so give `load` a timeout.
   * - If the store is disconnected, full or loading, or a command takes longer than the view's `timeoutMs` or else
   *   500 ms, it loads at once and stores nothing. A client's callers share that load.
   * - It rejects if the key has another type, or rights or the namespace's contract forbid it.
   *
   * During a load the key holds a claim. GET, GETV and MGET read it as a miss, but EXISTS and SET NX find it taken,
   * and commands such as INCR answer WRONGTYPE.
   */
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
   * Resolves once the server has confirmed: every later broadcast is heard or marked as a gap. On a channel that
   * keeps a history, it takes up after a reconnect where it left off. A client's subscriptions share a connection,
   * and those to one channel count as one receiver.
   *
   * In a cluster it listens on the primary of the channel's slot, where `publish` goes too. So all users of this
   * client see one order, except that a message from just before a move can arrive late. After a break with no
   * move, it resumes as on one node.
   */
  subscribe(channels: OneOrMany<Key>, options?: ResumeOptions): Promise<Subscription<Value, Name>>;
  /**
   * Like `subscribe` with no history, for every channel that matches a glob pattern. In a cluster it has a gap
   * whenever any primary is replaced.
   */
  pSubscribe(patterns: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<Value, Name>>;
  /** Like `subscribe` with no history, for shard channels. */
  sSubscribe(channels: OneOrMany<Key>, options?: SubscribeOptions): Promise<Subscription<Value, Name>>;
  /**
   * Makes this client a member of a channel, now and after each reconnect. Two joins of one client to one channel
   * are one member, which has the later data and stays until both have left.
   */
  join(channel: Key, data?: Input): Promise<Membership<Input>>;
  /** The members of a channel, kept current, and each change to them. */
  presence(channel: Key, options?: SubscribeOptions): Promise<Presence<Value>>;

  /**
   * Follows the read that `build` returns: its result now, and after each change. Fast changes coalesce. Any read
   * of named keys will do, except TOUCH, random reads, EXPIRETIME, PEXPIRETIME, OBJECT, MEMORY and KEYPEEK.
   *
   * The first result includes whatever the connection wrote before asking. An unchanged result is sent again only
   * after a reconnect. A result can arrive after the reply to a later write, and the newer result then follows. A
   * run moves no idle deadline, and counts neither for eviction nor as a hit or a miss.
   *
   * A query runs within 10 ms of a change after a quiet spell, normally within 250 ms of an expiry, and also once a
   * second if its result depends on the time. It waits for a locked key while its connection goes on. It rests
   * between runs for up to 2 s if the read is costly, or 250 ms if its thread is busy with queries. While the
   * client has over 4 MiB unread it sends nothing, and then the latest.
   */
  live<Result>(
    build: (q: Transaction<Value, Input, Name, HasDefault>) => Step<Result>,
  ): Promise<LiveQuery<Result>>;
  /**
   * Like `subscribe`, for what happens to each key that starts with a prefix. An event comes once for each prefix
   * that matches, and `flushed` once for each prefix. If a server thread falls behind, all its subscribers get an
   * `overflow` gap with a `missed` of null. In a cluster there is also a gap when slots move, and each group sends
   * its own `flushed`.
   */
  kSubscribe(prefixes: OneOrMany<Key>, options?: SubscribeOptions): Promise<KeySubscription<Name>>;

  /**
   * Calls `handler` for each job of a queue. A job is acknowledged when its handler returns, and tried again later
   * if that throws or the payload cannot be decoded. After a refusal the consumer pauses for up to 5 seconds. It
   * ends with `stop()`, with the view's signal, or when the client closes.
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
