/**
 * What a primary sends on a stream: each WebSocket message is one frame. docs/formats.md is the specification.
 *
 *   0  kind     1  flags     8  offset, a float     16  when it was made, a float     24  items, or a greeting's JSON
 *
 *   item:  0 length, with the top bit for a broadcast     4 unused     8 a record of effects, or a broadcast, padded to 4 bytes
 *
 * That is how records lie in a pipe's ring, so the relay copies a run of them at once.
 */
import { itemBytes } from '../effects/pipe.js';
import { BadEffect } from '../effects/reader.js';
import { Bytes, copyBytes, Slice } from '../protocol/bytes.js';

export const STREAM_VERSION = 1;

export const enum FrameKind {
  Greeting = 1,
  Changes = 2,
  /** The copy is complete, as of the frame's offset. */
  Copied = 3,
}

const enum Field {
  Kind = 0,
  Flags = 1,
  Offset = 8,
  SentMs = 16,
  Items = 24,
}

/** Its one item is a piece of a record, which goes on in the first item of the next frame that has any. */
const CONTINUED = 1;
const BROADCAST = 1 << 31;
const ITEM_HEADER_BYTES = 8;
/** A frame is sent once it has this much. */
export const FRAME_BYTES = 256 * 1024;

interface Item {
  readonly isBroadcast: boolean;
  readonly data: Slice;
}

export class FrameBuilder {
  private bytes = Bytes.allocate(2 * FRAME_BYTES);
  private length: number = Field.Items;

  get isEmpty(): boolean {
    return this.length === Field.Items;
  }

  get isFull(): boolean {
    return this.length >= FRAME_BYTES;
  }

  add(source: Bytes, start: number, length: number, isBroadcast: boolean): void {
    const at = this.extend(itemBytes(length));
    const { view } = this.bytes;
    view.setInt32(this.length - 4, 0);
    view.setInt32(at, isBroadcast ? length | BROADCAST : length, true);
    view.setInt32(at + 4, 0);
    copyBytes(source, start, this.bytes, at + ITEM_HEADER_BYTES, length);
  }

  /** Records as they lie in a ring of the feed. Their padding is whatever the ring held before, which a replica may read anyway. */
  addItems(source: Bytes, start: number, length: number): void {
    const at = this.extend(length);
    copyBytes(source, start, this.bytes, at, length);
  }

  /** The frame, in a buffer of its own. The builder is emptied. */
  finish(kind: FrameKind, offset: number, continued = false): Uint8Array {
    return new Uint8Array(this.seal(kind, offset, continued));
  }

  /** The same, but the frame is good only until the builder is next used. */
  seal(kind: FrameKind, offset: number, continued: boolean): Uint8Array {
    const { view, buffer } = this.bytes;
    buffer.fill(0, 0, Field.Items);
    view.setUint8(Field.Kind, kind);
    view.setUint8(Field.Flags, continued ? CONTINUED : 0);
    view.setFloat64(Field.Offset, offset, true);
    view.setFloat64(Field.SentMs, Date.now(), true);
    const frame = buffer.subarray(0, this.length);
    if (this.bytes.length > 2 * FRAME_BYTES) this.bytes = Bytes.allocate(2 * FRAME_BYTES);
    this.length = Field.Items;
    return frame;
  }

  greeting(offset: number, text: string): Uint8Array {
    const { bytes, length } = Slice.fromText(text);
    this.add(bytes, 0, length, false);
    return this.finish(FrameKind.Greeting, offset);
  }

  private extend(length: number): number {
    const at = this.length;
    if (at + length > this.bytes.length) this.bytes = this.bytes.grown(at + length, at);
    this.length = at + length;
    return at;
  }
}

/** It trusts nothing that it reads, and throws BadEffect. */
export class Frame {
  readonly kind: FrameKind;
  readonly continued: boolean;
  readonly offset: number;
  readonly sentMs: number;
  readonly isEmpty: boolean;
  private readonly bytes: Bytes;

  constructor(readonly data: Uint8Array) {
    if (data.length < Field.Items) throw new BadEffect('a frame is shorter than its header');
    this.bytes = new Bytes(data.buffer);
    const { view } = this.bytes;
    const at = data.byteOffset;
    this.kind = view.getUint8(at + Field.Kind);
    this.continued = (view.getUint8(at + Field.Flags) & CONTINUED) !== 0;
    this.offset = view.getFloat64(at + Field.Offset, true);
    this.sentMs = view.getFloat64(at + Field.SentMs, true);
    this.isEmpty = data.length === Field.Items;
    if (!(this.kind >= FrameKind.Greeting && this.kind <= FrameKind.Copied))
      throw new BadEffect(`a frame has the unknown kind ${this.kind}`);
    if (![this.offset, this.sentMs].every((it) => Number.isSafeInteger(it) && it >= 0))
      throw new BadEffect("a frame's offset or time is out of range");
  }

  items(): Item[] {
    const { bytes, data } = this;
    const items: Item[] = [];
    const end = data.byteOffset + data.length;
    for (let at = data.byteOffset + Field.Items; at < end;) {
      const word = end - at < ITEM_HEADER_BYTES ? -1 : bytes.view.getInt32(at, true);
      const item = new Slice(bytes, at + ITEM_HEADER_BYTES, word & ~BROADCAST);
      at += item.length > end - at ? Infinity : itemBytes(item.length);
      if (at > end) throw new BadEffect('an item runs past the end of its frame');
      items.push({ isBroadcast: word < 0, data: item });
    }
    return items;
  }
}
