/** What one subscriber reads from: a bounded buffer of messages, in which every loss leaves a mark. */
import { checkOptions, checkRange } from './options.js';

/**
 * A place in the history of one channel. It is plain data, so it can be saved as JSON. Offsets count from 1. The
 * epoch changes when the server can no longer vouch for that count, as after a restart.
 */
export interface Position {
  readonly epoch: string;
  readonly offset: number;
}

export interface Message<Value = string, Name = string> {
  readonly kind: 'message';
  readonly channel: Name;
  readonly payload: Value;
  /** The pattern that matched, for a subscription made by `pSubscribe`. */
  readonly pattern?: Name;
  /** Only from `subscribe`, on a channel that keeps a history. */
  readonly position?: Position;
}

/**
 * Messages were missed here, or may have been. Gaps that follow each other are merged into one. What a history
 * still holds follows the gap, and a subscription to several channels may report one for each.
 */
export interface Gap {
  readonly kind: 'gap';
  /**
   * `reconnect`: what was sent while the subscriber was away is not all in a history. It is subscribed again.
   * The connection was lost, or the server closed it for passing `subscriber-buffer`.
   * `overflow`: a buffer was full. `undecodable`: a message or key was not text, or not CBOR. `bytes()` reads any.
   */
  readonly reason: 'reconnect' | 'overflow' | 'undecodable';
  /**
   * How many, or null if nobody knows, and there may have been none. That is so after a reconnect with no history to
   * go by, after a restart or a move in a cluster, or if `history-memory` was full and the server forgot a channel
   * that had no messages left.
   */
  readonly missed: number | null;
}

export interface SubscribeOptions {
  /** Unread messages to hold, replayed ones included. Default 100,000. */
  maxBufferedMessages?: number;
  /** Unread bytes to hold, of payloads and channel names. Default 64 MiB. An empty buffer takes a message of any size. */
  maxBufferedBytes?: number;
}

export interface ResumeOptions extends SubscribeOptions {
  /** Start with what came after this position of the one channel. */
  after?: Position | null;
  /** Without `after`, start with up to this many messages from each channel's history. */
  last?: number;
}

/**
 * Leaving a `for await` loop over a subscription closes it. The loop throws if the view's signal is aborted, the
 * client gives up reconnecting, or its rights end. If `max-commands-per-second` refuses a resubscription or a page
 * of a replay, the client asks again each second.
 */
export interface Subscription<Value = string, Name = string> extends AsyncIterableIterator<
  Message<Value, Name> | Gap
> {
  /** How far it has been read, for a subscription to one channel that keeps a history. */
  readonly position: Position | undefined;
  /** Unsubscribes. The iterator ends after the messages that it already holds. */
  close(): Promise<void>;
}

/** A gap, or whatever the feed yields. */
type Item = { readonly kind: string };
type Step = IteratorResult<Item, undefined>;

interface Slot {
  item: Item;
  readonly sizeBytes: number;
  /** Where a reader is once it has taken the item. */
  position?: Position;
  next: Slot | undefined;
}

export class Inbox implements AsyncIterableIterator<Item> {
  position: Position | undefined;
  private readonly maxMessages: number;
  private readonly maxBytes: number;
  private first: Slot | undefined;
  private last: Slot | undefined;
  private messages = 0;
  private sizeBytes = 0;
  /** Calls of `next` that wait. There are some only while the buffer is empty. */
  private readonly readers: ((step: Step | Promise<Step>) => void)[] = [];
  ended = false;
  private failure: Error | undefined;

  constructor(
    options: SubscribeOptions,
    readonly close: () => Promise<void>,
  ) {
    checkOptions(options, ['maxBufferedMessages', 'maxBufferedBytes']);
    const { maxBufferedMessages = 100_000, maxBufferedBytes = 64 * 1024 * 1024 } = options;
    this.maxMessages = checkRange('maxBufferedMessages', maxBufferedMessages, 1, Infinity);
    this.maxBytes = checkRange('maxBufferedBytes', maxBufferedBytes, 1, Infinity);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Step> {
    const slot = this.first;
    if (slot) {
      this.first = slot.next;
      if (!this.first) this.last = undefined;
      if (slot.item.kind !== 'gap') this.messages--;
      this.sizeBytes -= slot.sizeBytes;
      this.position = slot.position ?? this.position;
      return Promise.resolve({ done: false, value: slot.item });
    }
    if (!this.ended) return new Promise((resolve) => this.readers.push(resolve));
    const { failure } = this;
    this.failure = undefined;
    return failure ? Promise.reject(failure) : Promise.resolve({ done: true, value: undefined });
  }

  async return(): Promise<Step> {
    this.first = this.last = this.failure = undefined;
    await this.close();
    return { done: true, value: undefined };
  }

  addMessage<Yielded extends Item>(message: Yielded, sizeBytes: number): void {
    const full = this.messages >= this.maxMessages || this.sizeBytes + sizeBytes > this.maxBytes;
    if (full && this.messages > 0) this.addGap('overflow');
    else this.add(message, sizeBytes);
  }

  /** Drops whatever is unread. */
  replace<Yielded extends Item>(item: Yielded): void {
    this.first = this.last = undefined;
    this.messages = 0;
    this.add(item, 0);
  }

  addGap(reason: Gap['reason'], missed: number | null = reason === 'reconnect' ? null : 1): void {
    const { last } = this;
    let gap: Gap = { kind: 'gap', reason, missed };
    if (last?.item.kind !== 'gap') return this.add(gap, 0);
    // Merging is what bounds the number of gaps. One without a count outranks the rest.
    const earlier = last.item as Gap;
    if (missed !== null) gap = { ...earlier, missed: earlier.missed && earlier.missed + missed };
    last.item = gap;
  }

  /** What has been added so far reaches this position. */
  reach(position: Position): void {
    (this.last ?? this).position = position;
  }

  /** Nothing more will be added. Readers get what is buffered, then `failure` if there is one. */
  end(failure?: Error): void {
    this.ended = true;
    this.failure = failure;
    for (const reader of this.readers.splice(0)) reader(this.next());
  }

  private add(item: Item, sizeBytes: number): void {
    const reader = this.readers.shift();
    if (reader) return reader({ done: false, value: item });
    const slot = { item, sizeBytes, next: undefined };
    if (this.last) this.last.next = slot;
    else this.first = slot;
    this.last = slot;
    if (item.kind !== 'gap') this.messages++;
    this.sizeBytes += sizeBytes;
  }
}
