/**
 * The subscriptions of a client. The server knows one subscription for each name,
 * so this fans its pushes out, unsubscribes when the last reader leaves, and subscribes again on each
 * new socket.
 */
import { MAX_CHANNEL_BYTES } from '../protocol/limits.js';
import { type Abortable, abortError, unwatchSignal, watchSignal } from './abort.js';
import { type Argument, type Command, type Key, read } from './command.js';
import { ConnectionError, LimitError, ReplyError } from './errors.js';
import type { CallOptions } from './options.js';
import { asNothing } from './replies.js';
import { Inbox, type SubscribeOptions } from './subscription.js';
import type { Connection } from './transport/connection.js';

/** Something that the server keeps for a connection under a name, and reports on as `[0, kind, name, ...]`. */
export interface Feed {
  readonly kind: string;
  readonly name: Uint8Array;
  /** The command that ends it, given the name. */
  readonly stop: string;
  /** The request that starts it, on each socket. */
  start(): Argument[];
  /** Takes the reply, before any later push. It returns true to have `start` sent again, and hear nothing until then. */
  started(inbox: Inbox, reply: unknown, again: boolean): boolean | void;
  /** The next start is on another node, where its position means nothing. */
  moved?(): void;
  /** Takes the whole push. It must not throw. */
  pushed?(inbox: Inbox, push: unknown[]): void;
}

interface Reader extends Abortable {
  readonly taps: Tap[];
  readonly inbox: Inbox;
  readonly signal: AbortSignal | undefined;
}

/** One feed of one reader. */
interface Tap {
  readonly feed: Feed;
  readonly reader: Reader;
  /** `live` once the server has confirmed it on this socket. Earlier pushes under its name are others'. */
  state: 'opening' | 'live' | 'restoring';
  retry?: ReturnType<typeof setTimeout>;
}

/** A connection's allowance of commands is whole again after this long. */
const RATE_RETRY_MS = 1000;

const utf8 = new TextEncoder();

/** A copy, because it is sent again after a reconnect. */
export function nameBytes(name: Key): Uint8Array {
  const valid = typeof name === 'string' ? name.isWellFormed() : name instanceof Uint8Array;
  if (!valid) throw new TypeError('A channel or pattern must be well-formed text or a Uint8Array');
  const bytes = typeof name === 'string' ? utf8.encode(name) : new Uint8Array(name);
  if (bytes.length <= MAX_CHANNEL_BYTES) return bytes;
  throw new LimitError(`A channel or pattern is past the limit of ${MAX_CHANNEL_BYTES} bytes`);
}

/** One character for each byte: names need not be UTF-8. */
export const routeOf = (kind: unknown, name: unknown): string =>
  `${kind} ${String.fromCharCode.apply(null, name as number[])}`;

export abstract class Subscriptions {
  protected readonly routes = new Map<string, Set<Tap>>();
  protected readonly all = new Set<Reader>();

  /** Sends on the socket that has the feed now, or rejects with `ConnectionError`. */
  abstract sendNow(feed: Feed, command: Command<unknown>): Promise<unknown>;

  /** Sends a feed's first start, which may wait for a socket. */
  protected abstract sendFirst(feed: Feed, command: Command<unknown>, options: CallOptions): Promise<unknown>;

  /** Resolves once each feed has its first reply. Of feeds with the same kind and name, the first counts. */
  async open(feeds: Feed[], options: SubscribeOptions, callOptions: CallOptions): Promise<Inbox> {
    const { signal } = callOptions;
    if (feeds.length === 0) throw new TypeError('There is nothing to subscribe to');
    const inbox = new Inbox(options, () => this.remove(reader));
    const reader: Reader = { taps: [], inbox, signal, abort: (error) => void this.remove(reader, error) };
    // It holds its names from now, or another reader that leaves meanwhile would unsubscribe them.
    this.all.add(reader);
    for (const feed of feeds) {
      const route = routeOf(feed.kind, feed.name);
      const taps = this.routes.get(route) ?? new Set();
      if ([...taps].at(-1)?.reader === reader) continue;
      const tap: Tap = { feed, reader, state: 'opening' };
      reader.taps.push(tap);
      this.routes.set(route, taps.add(tap));
    }
    try {
      await Promise.all(reader.taps.map((tap) => this.sendFirst(tap.feed, this.start(tap), callOptions)));
      if (signal?.aborted) throw abortError(signal);
    } catch (error) {
      void this.remove(reader);
      throw error;
    }
    if (signal && this.all.has(reader)) watchSignal(signal, reader);
    return inbox;
  }

  deliver(push: unknown[]): void {
    const revoked = +(push[1] === 'revoked');
    for (const { state, feed, reader } of this.routes.get(routeOf(push[1 + revoked], push[2 + revoked])) ??
      []) {
      if (state !== 'live') continue;
      if (revoked) void this.remove(reader, new ReplyError('NOPERM', 'The right to this was withdrawn'));
      else feed.pushed?.(reader.inbox, push);
    }
  }

  /** For a connection that is closing, where nothing needs to be unsubscribed. */
  endAll(failure?: Error): void {
    for (const reader of this.all) this.detach(reader, failure);
  }

  /** Confirming inside the decoder does not wait for a promise: pushes may follow in the same frame. */
  private start(tap: Tap): Command<unknown> {
    const { feed, reader } = tap;
    return read(feed.start(), (reply) => {
      // The request may have waited for a socket until after its reader had gone.
      if (!this.all.has(reader)) return void this.stop(tap);
      if (feed.started(reader.inbox, reply, tap.state !== 'opening')) this.restart(tap);
      else tap.state = 'live';
    });
  }

  protected restart(tap: Tap): void {
    tap.state = 'restoring';
    // Two starts from one position would give its messages twice.
    clearTimeout(tap.retry);
    this.sendNow(tap.feed, this.start(tap)).catch((error) => {
      // After another lost socket, or one that is about to close, the next one tries again.
      if (error instanceof ConnectionError || error.code === 'SHUTDOWN' || tap.reader.inbox.ended) return;
      // A return sends all its starts at once, and a replay asks for page after page.
      if (error.code === 'THROTTLED') tap.retry = setTimeout(() => this.restart(tap), RATE_RETRY_MS);
      else void this.remove(tap.reader, error);
    });
  }

  private async stop({ feed }: Tap): Promise<void> {
    if (this.routes.has(routeOf(feed.kind, feed.name))) return;
    // If this fails the socket is gone, and its subscriptions with it.
    await this.sendNow(feed, read([feed.stop, feed.name], asNothing)).catch(asNothing);
  }

  /** Ends a reader, and returns whether it was open. */
  private detach(reader: Reader, failure: Error | undefined): boolean {
    if (!this.all.delete(reader)) return false;
    if (reader.signal) unwatchSignal(reader.signal, reader);
    reader.inbox.end(failure);
    for (const tap of reader.taps) {
      clearTimeout(tap.retry);
      const route = routeOf(tap.feed.kind, tap.feed.name);
      const taps = this.routes.get(route);
      if (taps?.delete(tap) && taps.size === 0) this.routes.delete(route);
    }
    return true;
  }

  private async remove(reader: Reader, failure?: Error): Promise<void> {
    if (this.detach(reader, failure)) await Promise.all(reader.taps.map((tap) => this.stop(tap)));
  }
}

/** All on one connection. */
export class NodeSubscriptions extends Subscriptions {
  constructor(readonly connection: Connection) {
    super();
  }

  restore(): void {
    for (const { taps } of this.all) for (const tap of taps) if (tap.state !== 'opening') this.restart(tap);
  }

  sendNow(_: Feed, command: Command<unknown>): Promise<unknown> {
    return this.connection.sendInternal(command);
  }

  protected sendFirst(_: Feed, command: Command<unknown>, options: CallOptions): Promise<unknown> {
    return this.connection.send(command, options.timeoutMs, options.signal);
  }
}
