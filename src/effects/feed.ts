/**
 * The pipe from every thread to the relay, which serves other nodes (src/replication). A record of the first sort is a
 * command's effects. One of the second, marked where the log's records have their parity, is a notice:
 *
 *   broadcast  0 kind   1 topic    2 the channel's length, 16 bits   4 channel, then payload
 *   entry      0 kind   1 stream, 32 bits                            5 effects, for that stream alone
 *   copied     0 kind   1 stream, 32 bits
 */
import { Bytes, Slice } from '../protocol/bytes.js';
import { Pipe, type PipeMemory } from './pipe.js';
import { EffectWriter } from './writer.js';

export const enum Sort {
  Effects = 0,
  Notice = 1,
}

export const enum Notice {
  Broadcast = 1,
  Entry = 2,
  Copied = 3,
}

const enum Field {
  Kind = 0,
  Topic = 1,
  ChannelLength = 2,
  Channel = 4,
  Stream = 1,
  Effects = 5,
}

export const FEED_RING_BYTES = 4 * 1024 * 1024;
export const ENTRY_HEADER_BYTES: number = Field.Effects;

export function streamOf({ view }: Bytes, start: number): number {
  return view.getInt32(start + Field.Stream, true);
}

export function topicOf({ view }: Bytes, start: number): number {
  return view.getUint8(start + Field.Topic);
}

/** Undefined if it is cut short. */
export function readBroadcast({ bytes, start, length }: Slice): [number, Slice, Slice] | undefined {
  if (length < Field.Channel) return undefined;
  const channel = new Slice(
    bytes,
    start + Field.Channel,
    bytes.view.getUint16(start + Field.ChannelLength, true),
  );
  const payloadBytes = length - Field.Channel - channel.length;
  if (payloadBytes < 0) return undefined;
  return [topicOf(bytes, start), channel, new Slice(bytes, channel.start + channel.length, payloadBytes)];
}

/** One thread's end. */
export class Feed {
  readonly pipe: Pipe;
  private readonly notice = new EffectWriter();

  static allocate(threads: number): PipeMemory {
    return Pipe.allocate(threads, FEED_RING_BYTES);
  }

  /** No thread waits in the middle of a record: two could each wait for the other, one here and one in the log's pipe. */
  constructor(memory: PipeMemory, thread: number, isServing: boolean) {
    this.pipe = new Pipe(memory, thread, false, !isServing);
  }

  /** Its place in the order may have been reserved. */
  broadcast(topic: number, channel: Slice, payload: Slice): void {
    const { notice } = this;
    notice.extend(Field.Channel);
    notice.bytes.view.setUint8(Field.Kind, Notice.Broadcast);
    notice.bytes.view.setUint8(Field.Topic, topic);
    notice.bytes.view.setUint16(Field.ChannelLength, channel.length, true);
    notice.append(channel);
    notice.append(payload);
    this.send();
  }

  /** What is written to the result is sent by `endEntry`, which must come before the key is released. */
  beginEntry(stream: number): EffectWriter {
    return this.begin(Notice.Entry, stream);
  }

  endEntry(): void {
    this.notice.endRecord();
    this.send();
  }

  copied(stream: number): void {
    this.begin(Notice.Copied, stream);
    this.send();
  }

  private begin(kind: Notice, stream: number): EffectWriter {
    const { notice } = this;
    notice.extend(Field.Effects);
    notice.bytes.view.setUint8(Field.Kind, kind);
    notice.bytes.view.setInt32(Field.Stream, stream, true);
    return notice;
  }

  private send(): void {
    const { notice } = this;
    this.pipe.deliver(notice.bytes, 0, notice.length, Sort.Notice, false);
    notice.clear();
  }
}
