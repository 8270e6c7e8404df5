import type { CloseReason } from '../protocol/close-codes.js';
import { Format } from '../protocol/format.js';
import type { Held, HeldOutput, Holder, WriteReply } from './held-output.js';

/** A connection's socket. */
export interface Peer {
  /** Copies the data, and never drops it. Returns the bytes that are now waiting to go out. */
  send(data: Uint8Array, format: Format): number;
  close(reason: CloseReason): void;
  /** Each as `ip:port`, or as much of that as the transport knows. */
  addresses(): { remote: string; local: string };
  /** Of a request that has partly arrived, where the transport knows. */
  readonly unfinishedBytes?: number;
  /** Only where reading can be paused. */
  setReading?(reading: boolean): void;
}

export interface OutboxOwner {
  /** There is something for the next `flush`. */
  posted(): void;
  /** `isCongested` has become false. */
  drained(): void;
  fellBehind(): void;
  /** `isHolding` has become false. */
  released(): void;
  /** Whether replies to writes may leave now. If not, it closes the connection. */
  mayAcknowledge(): boolean;
}

/** Told as output moves on, so that a request is timed until its reply leaves. */
export interface OutputWatcher {
  /** The oldest held message is no longer held. */
  released(): void;
  /** All that was posted, and is not held, has gone to the socket. */
  sent(): void;
}

/** Output is sent in pieces of about this size. */
export const SEND_BYTES = 256 * 1024;
/** A connection's commands wait while more output than this is unread. */
const CONGESTED_BYTES = 4 * 1024 * 1024;

const NO_WRITES: readonly WriteReply[] = [];

/** A peer copies what it sends, so one buffer serves all of a thread's connections. */
const joined = Buffer.allocUnsafeSlow(SEND_BYTES);

/** The pieces come to SEND_BYTES at most. The result is good until the next call. */
function join(first: Uint8Array, later: readonly Uint8Array[]): Uint8Array {
  joined.set(first);
  let { length } = first;
  for (const piece of later) {
    joined.set(piece, length);
    length += piece.length;
  }
  return joined.subarray(0, length);
}

/** A connection's output. Messages posted from outside its own turn are gathered, so that many share one write. */
export class Outbox implements Holder {
  /** Undefined once the socket has closed. */
  peer: Peer | undefined;
  watcher: OutputWatcher | undefined = undefined;
  unreadBytes = 0;
  readonly held: Held[] = [];
  private heldBytes = 0;
  /** Some of what has yet to leave may be the reply to a write in a cluster. */
  private acknowledges = false;
  /** What is waiting for the next `flush`. Most often that is one piece, which then touches no array. */
  private first: Uint8Array | undefined = undefined;
  private later: Uint8Array[] | undefined = undefined;
  private pendingBytes = 0;
  private format = Format.Cbor;

  constructor(
    peer: Peer,
    private readonly owner: OutboxOwner,
    private readonly subscriberBufferBytes: number,
    /** Only under `flush always`. */
    private readonly heldOutput: HeldOutput | undefined,
  ) {
    this.peer = peer;
  }

  get isCongested(): boolean {
    return this.unreadBytes + this.heldBytes > CONGESTED_BYTES;
  }

  get spareBytes(): number {
    return this.subscriberBufferBytes / 2 - this.unreadBytes - this.heldBytes - this.pendingBytes;
  }

  /** All output that has not reached the system: unread, held for the log, or gathered for the next write. */
  get sizeBytes(): number {
    return this.unreadBytes + this.heldBytes + this.pendingBytes;
  }

  get hasUnsent(): boolean {
    return this.first !== undefined;
  }

  get isHolding(): boolean {
    return this.heldBytes > 0;
  }

  /** Keeps the message, which must not change. */
  post(message: Uint8Array, format: Format, writes = NO_WRITES): void {
    if (!this.heldOutput?.mustHold(this)) return this.gather(message, format);
    this.heldBytes += message.length;
    this.heldOutput.hold(this, message, format, writes);
  }

  release(message: Uint8Array, format: Format, heldBytes: number): void {
    this.gather(message, format);
    this.watcher?.released();
    const wasCongested = this.isCongested;
    this.heldBytes -= heldBytes;
    if (wasCongested && !this.isCongested) this.owner.drained();
    if (!this.isHolding) this.owner.released();
  }

  postBroadcast(message: Uint8Array, format: Format): void {
    if (this.unreadBytes + this.heldBytes > this.subscriberBufferBytes) this.owner.fellBehind();
    else this.post(message, format);
  }

  /** Sends at once, after anything that was posted, unless it must be held. */
  send(data: Uint8Array, format: Format, writes = NO_WRITES): void {
    if (this.heldOutput?.mustHold(this)) return this.post(Buffer.from(data), format, writes);
    this.sendApart(data, format);
  }

  /** As a frame of its own, ahead of anything that is held. */
  sendApart(data: Uint8Array, format: Format): void {
    this.flush();
    this.transmit(data, format);
  }

  /** Call before the reply is posted. */
  expectAcknowledgment(): void {
    if (!this.acknowledges) this.owner.posted();
    this.acknowledges = true;
  }

  /** Between turns, when no reply is half made. */
  flushAll(): void {
    this.flush();
    this.acknowledges &&= this.isHolding;
  }

  flush(): void {
    const { first, later } = this;
    if (first === undefined) return;
    this.first = this.later = undefined;
    this.pendingBytes = 0;
    this.transmit(later === undefined ? first : join(first, later), this.format);
    this.watcher?.sent();
  }

  noteUnread(bytes: number): void {
    const wasCongested = this.isCongested;
    this.unreadBytes = bytes;
    if (wasCongested && !this.isCongested) this.owner.drained();
  }

  private gather(message: Uint8Array, format: Format): void {
    if (format !== this.format || this.pendingBytes + message.length > SEND_BYTES) this.flush();
    if (this.first === undefined) {
      this.owner.posted();
      this.first = message;
    } else {
      (this.later ??= []).push(message);
    }
    this.pendingBytes += message.length;
    this.format = format;
  }

  private transmit(data: Uint8Array, format: Format): void {
    if (this.acknowledges && !this.owner.mayAcknowledge()) return;
    this.noteUnread(this.peer?.send(data, format) ?? 0);
  }
}
