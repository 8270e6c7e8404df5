/** The object that callers hold: a light view of a session, with a codec and perhaps a lifetime, timeout or signal. */
import type { Backend } from './backend.js';
import { channelFeeds, plainFeed } from './channels.js';
import type { Client, ViewOptions } from './client.js';
import { BYTES, type Codec, TEXT } from './codecs.js';
import { type Argument, type Command, type Key, many, type OneOrMany, type Reply } from './command.js';
import { DEFINITIONS } from './commands/index.js';
import type { KeyScanOptions } from './commands/keys.js';
import { checkDefault, type DefaultLifetime } from './commands/lifetime.js';
import { sharedRawCommand } from './commands/raw.js';
import { type ScanOptions, walk } from './commands/scan.js';
import { type LeaseOptions, lock, type Lock, type LockOptions } from './claimant.js';
import { getOrLoad } from './get-or-load.js';
import { once, type OnceOptions } from './once.js';
import { type RateLimit, rateLimit, type RateLimitOptions } from './rate-limit.js';
import { type ConsumeOptions, type Consumer, QueueConsumer } from './consumer.js';
import { keyFeed, liveFeed } from './live.js';
import {
  type CallOptions,
  checkFlag,
  checkOptions,
  checkRange,
  type ReadOptions,
  type Status,
} from './options.js';
import { join, watchPresence } from './presence.js';
import type { ResumeOptions, SubscribeOptions, Subscription } from './subscription.js';
import { type Build, resultsOf, transactionOf } from './transaction.js';
import { update } from './update.js';
import { watch } from './watch.js';

type AnyClient = Client<unknown, unknown, unknown>;

export class View {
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
