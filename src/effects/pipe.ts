/**
 * Carries records of effects from every thread to one that writes them, in one order. A serving thread never waits to send.
 *
 * Each thread has a ring, and a shared counter numbers the records. The receiver merges by number (pipe-outlet.ts).
 *
 *   item:  0 length, with the top bit for its epoch's parity   4 number   8 effects, padded to 4 bytes
 *
 * An item never wraps: a length of 0 sends the receiver back to the ring's start. What does not fit in the ring, and
 * each piece of a long record, goes as a message. Senders keep that rare by asking `hasRoom` before they start.
 */
import { randomUUID } from 'node:crypto';
import { BroadcastChannel } from 'node:worker_threads';
import { Bytes, copyBytes, Slice } from '../protocol/bytes.js';
import { LINE_WORDS, sharedWords } from '../sync/latch.js';
import { diskMeter } from '../sync/spin-meter.js';
import { EffectWriter, FIELD_BYTES } from './writer.js';

export interface PipeMemory {
  readonly control: SharedArrayBuffer;
  readonly rings: SharedArrayBuffer;
  /** A power of two. */
  readonly ringBytes: number;
  readonly threads: number;
  readonly channel: string;
}

export const enum Control {
  /** The latest record's number. Numbers wrap, so they are compared by difference. */
  Issued = 0,
  Bell = 16,
  Lanes = 32,
}

/** For each thread. Only the first is written for each record, so it has a cache line to itself. */
export const enum Lane {
  Head = 0,
  Tail = 16,
  /** What has been posted and not yet received. */
  PostedBytes,
  PostedCount,
  Words = 32,
}

export const enum Item {
  Length = 0,
  Number = 4,
  HeaderBytes = 8,
  ParityShift = 31,
  LengthMask = 0x7fffffff,
}

export interface Posted {
  readonly thread: number;
  readonly number: number;
  readonly parity: number;
  /** More of the record follows. */
  readonly continued: boolean;
  readonly effects: ArrayBuffer;
}

/** A long record is sent in pieces of about this size. */
export const PIECE_BYTES = 512 * 1024;
/** Reads send too, and do not ask for room. They wait only behind this many messages. */
const MAX_POSTED = 65_536;
const MAX_POSTED_AHEAD = 4;

export function itemBytes(length: number): number {
  return (Item.HeaderBytes + length + 3) & ~3;
}

export function isAfter(number: number, other: number): boolean {
  return ((number - other) | 0) > 0;
}

/** One thread's end of a pipe. */
export class Pipe {
  /** There are records that the receiver has not been woken for. */
  unrung = false;
  private readonly control: Int32Array;
  private readonly ring: Bytes;
  private readonly ringStart: number;
  private readonly ringBytes: number;
  private readonly lane: number;
  private readonly inRing: EffectWriter;
  private head = 0;
  /** Where the record that is being written starts. */
  private at = 0;
  /** As last read, so never ahead of the truth. */
  private tail = 0;
  private hasPosted = false;
  /** The record whose pieces are being sent. */
  private open: number | undefined = undefined;
  private reserved: number | undefined = undefined;

  static allocate(threads: number, ringBytes: number): PipeMemory {
    return {
      control: sharedWords(Control.Lanes + threads * LINE_WORDS * 2),
      // A writer would leave its buffer for a larger one if it came this near the end.
      rings: new SharedArrayBuffer(threads * ringBytes + FIELD_BYTES),
      ringBytes,
      threads,
      channel: randomUUID(),
    };
  }

  /**
   * A thread that `mayWait` is held back when it overflows its ring. One that `wakes` does so for each record.
   * Only a heavy thread waits so with locks held, as it streams a large value. The writers that it waits for take no locks.
   */
  constructor(
    private readonly memory: PipeMemory,
    private readonly thread: number,
    private readonly mayWait: boolean,
    private readonly wakes = mayWait,
  ) {
    this.control = new Int32Array(memory.control);
    this.ring = new Bytes(memory.rings);
    this.inRing = new EffectWriter(this.ring);
    this.ringBytes = memory.ringBytes;
    this.ringStart = thread * memory.ringBytes;
    this.lane = Control.Lanes + thread * Lane.Words;
  }

  get issued(): number {
    return Atomics.load(this.control, Control.Issued);
  }

  get isInRecord(): boolean {
    return this.open !== undefined;
  }

  /** Whether less than half a ring of this thread's is on its way. */
  hasRoom(): boolean {
    if (!this.hasPosted && this.usedBytes * 2 < this.ringBytes) return true;
    this.tail = Atomics.load(this.control, this.lane + Lane.Tail);
    const postedBytes = Atomics.load(this.control, this.lane + Lane.PostedBytes);
    this.hasPosted = postedBytes !== 0;
    return (this.usedBytes + postedBytes) * 2 < this.ringBytes;
  }

  /** Blocks for up to this long, and returns `hasRoom`. Not for serving threads. */
  awaitRoom(mostMs: number): boolean {
    for (let naps = 0; naps < mostMs && !this.hasRoom(); naps++) {
      Atomics.wait(this.control, this.lane + Lane.Tail, this.tail, 1);
    }
    return this.hasRoom();
  }

  isFlooded(): boolean {
    return (
      this.hasPosted &&
      !this.hasRoom() &&
      Atomics.load(this.control, this.lane + Lane.PostedCount) > MAX_POSTED
    );
  }

  /** Ends the record and sends it, which fixes its place in the order. The writer is emptied. */
  send(effects: EffectWriter, parity: number): void {
    effects.endRecord();
    this.deliver(effects.bytes, 0, effects.length, parity, false);
    effects.clear();
  }

  /** Sends part of a record. The first piece fixes its place, and holds up later records until `send` ends it. */
  sendPiece(effects: EffectWriter, parity: number): void {
    this.deliver(effects.bytes, 0, effects.length, parity, true);
    effects.clear();
  }

  /** Either of those, for bytes that are ready as they are. */
  deliver(bytes: Bytes, start: number, length: number, parity: number, continued: boolean): void {
    if (continued || this.open !== undefined || !this.tryRing(bytes, start, length, parity))
      this.post(new Slice(bytes, start, length), parity, continued);
  }

  /** A writer on the ring itself, for one effect whose strings have this many bytes. Undefined if there is no room. */
  claim(stringBytes: number): EffectWriter | undefined {
    if (!this.place(stringBytes + FIELD_BYTES)) return undefined;
    this.inRing.length = this.at + Item.HeaderBytes;
    return this.inRing;
  }

  sendClaimed(parity: number): void {
    this.inRing.endRecord();
    this.publish(this.inRing.length - this.at - Item.HeaderBytes, parity);
  }

  /** Fixes the place of this thread's next record, which holds up later ones until it is sent. */
  reserve(): void {
    this.reserved = this.nextNumber();
  }

  wakeReceiver(): void {
    this.unrung = false;
    if (Atomics.exchange(this.control, Control.Bell, 1) === 0) Atomics.notify(this.control, Control.Bell);
  }

  private get usedBytes(): number {
    return (this.head - this.tail) | 0;
  }

  private nextNumber(): number {
    const { reserved } = this;
    if (reserved === undefined) return (Atomics.add(this.control, Control.Issued, 1) + 1) | 0;
    this.reserved = undefined;
    return reserved;
  }

  private tryRing(bytes: Bytes, start: number, length: number, parity: number): boolean {
    if (!this.place(length)) return false;
    copyBytes(bytes, start, this.ring, this.at + Item.HeaderBytes, length);
    this.publish(length, parity);
    return true;
  }

  /** Finds where in the ring a record of up to this length goes. If it can, it must be published next. */
  private place(length: number): boolean {
    const { ringBytes } = this;
    const sizeBytes = itemBytes(length);
    const place = this.head & (ringBytes - 1);
    const skipped = place + sizeBytes > ringBytes ? ringBytes - place : 0;
    if (this.usedBytes + skipped + sizeBytes > ringBytes) {
      this.tail = Atomics.load(this.control, this.lane + Lane.Tail);
      if (this.usedBytes + skipped + sizeBytes > ringBytes) return false;
    }
    if (skipped > 0) this.ring.view.setInt32(this.ringStart + place + Item.Length, 0, true);
    this.head = (this.head + skipped) | 0;
    this.at = this.ringStart + (skipped > 0 ? 0 : place);
    return true;
  }

  private publish(length: number, parity: number): void {
    const { view } = this.ring;
    view.setInt32(this.at + Item.Length, length | (parity << Item.ParityShift), true);
    view.setInt32(this.at + Item.Number, this.nextNumber(), true);
    this.head = (this.head + itemBytes(length)) | 0;
    Atomics.store(this.control, this.lane + Lane.Head, this.head);
    this.unrung = true;
    if (this.wakes) this.wakeReceiver();
  }

  private post({ bytes, start, length }: Slice, parity: number, continued: boolean): void {
    const number = this.open ?? this.nextNumber();
    this.open = continued ? number : undefined;
    this.hasPosted = true;
    Atomics.add(this.control, this.lane + Lane.PostedBytes, length);
    Atomics.add(this.control, this.lane + Lane.PostedCount, 1);
    const effects = new Uint8Array(bytes.buffer.subarray(start, start + length)).buffer;
    // A channel that stayed open would receive, and keep, what other threads post.
    const channel = new BroadcastChannel(this.memory.channel);
    channel.postMessage({ thread: this.thread, number, parity, continued, effects } satisfies Posted);
    channel.close();
    this.wakeReceiver();
    const ahead = this.lane + Lane.PostedCount;
    const startUs = diskMeter.start();
    for (let count; this.mayWait && (count = Atomics.load(this.control, ahead)) > MAX_POSTED_AHEAD;) {
      Atomics.wait(this.control, ahead, count);
    }
    diskMeter.stop(startUs);
  }
}
