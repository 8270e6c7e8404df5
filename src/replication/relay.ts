/**
 * The thread that takes the feed's records, in order, and makes frames of them for other nodes. It keeps the backlog, and
 * never waits for a node, so a slow one holds up no write.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { ENTRY_HEADER_BYTES, Notice, Sort, streamOf, topicOf } from '../effects/feed.js';
import { PipeOutlet, type RecordSink } from '../effects/pipe-outlet.js';
import type { StoreMemory } from '../engine/store.js';
import type { Bytes } from '../protocol/bytes.js';
import { Topic } from '../pubsub/broker.js';
import { endOf, type Origin } from '../standing/charter.js';
import { BEAT_MS, Progress, Reading } from '../standing/progress.js';
import { Doorbells, NO_THREAD } from '../sync/doorbells.js';
import { WakeEvent, Wakeups } from '../sync/wakeups.js';
import { Backlog, type Discarded } from './backlog.js';
import { Frame, FRAME_BYTES, FrameBuilder, FrameKind } from './frame.js';
import { EVERY_SLOT, NO_SLOT, slotOfRecord } from './record-keys.js';
import { Slabs } from './slabs.js';
import { Stream, type Wish } from './stream.js';

/** From the follower: a frame that it has applied, or the offset of a copy that it has completed. */
export type Applied = Uint8Array | number;

export interface Greeting {
  readonly origin: Origin;
  /** Otherwise a copy follows. */
  readonly resumes: boolean;
}

/** A frame costs the primary about 100 µs, whatever its size. So records gather, and for longer when there are many. */
const NAP_MS = 1;
const BUSY_NAP_MS = 4;
const BUSY_RECORDS = 32;

export class Relay implements RecordSink {
  private readonly outlet: PipeOutlet;
  private readonly progress: Progress;
  private readonly wakeups: Wakeups;
  private readonly limitBytes: number;
  private readonly slabs = new Slabs();
  private readonly backlog: Backlog;
  private readonly builder = new FrameBuilder();
  private streams: Stream[] = [];
  /** Those with a builder of their own. */
  private particular: Stream[] = [];
  /** Of each stream that has ended, and whose end the main thread has yet to ask for. */
  private readonly causes = new Map<number, Promise<string | undefined>>();
  private lastStream = 0;
  private origin: Origin | undefined = undefined;
  private isLeading = false;
  private isInRecord = false;
  private offset = 0;

  constructor(
    memory: StoreMemory,
    private readonly follower: MessagePort,
  ) {
    const { workers, replicaBacklog } = memory.facts.settings;
    const doorbells = new Doorbells(memory.doorbells, NO_THREAD);
    this.outlet = new PipeOutlet(memory.keyspace.journal.feed);
    this.progress = new Progress(memory.progress, doorbells, workers);
    this.wakeups = new Wakeups(memory.wakeups, NO_THREAD, doorbells);
    this.limitBytes = replicaBacklog;
    this.backlog = new Backlog(replicaBacklog, this.slabs);
    follower.on('message', (applied: Applied) => this.keep(applied));
    setInterval(() => this.beat(), BEAT_MS);
    void this.listen();
  }

  /** Before the node takes writes. Its replicas connect again, unless the history is the one that they have been told. */
  async lead(origin: Origin, offset: number): Promise<void> {
    await this.catchUp();
    for (let next; (next = receiveMessageOnPort(this.follower));) this.keep(next.message as Applied);
    if (origin.history !== this.origin?.history) this.dismiss('it has a new epoch');
    if (this.backlog.offset !== offset) this.backlog.reset(offset);
    this.origin = origin;
    this.offset = offset;
    this.isLeading = true;
    this.progress.align(this.outlet.received, offset);
  }

  /** Once no write is running. Returns the last offset. Replicas with a whole copy go on getting what they lack. */
  async standBy(): Promise<number> {
    await this.catchUp();
    this.isLeading = false;
    this.progress.endAlignment();
    for (const stream of this.particular) stream.end('it is no longer the primary');
    return this.offset;
  }

  dismiss(cause: string): void {
    for (const stream of this.streams) stream.end(cause);
  }

  /** While it leads. Returns the stream's number, for `ended`. */
  attach(wish: Wish, port: MessagePort): { number: number; resumes: boolean } {
    const origin = this.origin as Origin;
    const position = wish.kind === 'replica' ? wish.position : null;
    const isOurs = position !== null && position.offset <= endOf(position.history, origin);
    const missed = isOurs ? this.backlog.after(position.offset) : undefined;
    const resumes = missed !== undefined;
    for (const earlier of this.streams)
      if (wish.kind === 'replica' && earlier.wish.kind === 'replica' && earlier.wish.id === wish.id)
        earlier.end('it has connected again');
    const number = ++this.lastStream;
    let ended!: (cause?: string) => void;
    this.causes.set(number, new Promise((resolve) => (ended = resolve)));
    const stream: Stream = new Stream(number, wish, resumes, port, this.slabs, this.limitBytes, (cause) => {
      this.list(this.streams.filter((it) => it !== stream));
      ended(cause);
    });
    this.list([...this.streams, stream]);
    if (wish.kind === 'replica') this.progress.readings[resumes ? Reading.Resumes : Reading.CopiesSent]++;
    stream.send(this.builder.greeting(this.offset, JSON.stringify({ origin, resumes } satisfies Greeting)));
    for (const frame of missed ?? []) stream.send(frame);
    this.beat();
    return { number, resumes };
  }

  /** Resolves with the cause, if it was the relay that ended the stream. */
  async ended(number: number): Promise<string | undefined> {
    return this.causes.get(number)?.finally(() => this.causes.delete(number));
  }

  /** What this node has past an offset. */
  describeAfter(offset: number): Discarded {
    for (let next; (next = receiveMessageOnPort(this.follower));) this.keep(next.message as Applied);
    return this.backlog.describeAfter(offset);
  }

  take(bytes: Bytes, start: number, length: number, sort: Sort, continued: boolean): void {
    if (!this.isLeading) return;
    const notice: Notice | undefined = sort === Sort.Notice ? bytes.buffer[start] : undefined;
    if (continued) this.flush();
    if (notice === undefined || notice === Notice.Broadcast)
      this.share(bytes, start, length, notice !== undefined);
    this.isInRecord = continued;
    if (!continued) this.offset++;
    if (notice === Notice.Entry || notice === Notice.Copied) this.takeCopy(notice, bytes, start, length);
    if (continued || this.builder.isFull) this.flush();
  }

  get runBytes(): number {
    return this.isLeading && this.particular.length === 0 ? FRAME_BYTES / 2 : 0;
  }

  takeRun(bytes: Bytes, start: number, length: number, records: number): void {
    this.builder.addItems(bytes, start, length);
    this.offset += records;
    if (this.builder.isFull) this.flush();
  }

  private share(bytes: Bytes, start: number, length: number, isBroadcast: boolean): void {
    this.builder.add(bytes, start, length, isBroadcast);
    for (const stream of this.particular) {
      if (!this.isInRecord) stream.takesRecord = this.isFor(stream, bytes, start, isBroadcast);
      if (!stream.takesRecord) continue;
      stream.builder?.add(bytes, start, length, isBroadcast);
      stream.changeBytes += length;
    }
  }

  private isFor(stream: Stream, bytes: Bytes, start: number, isBroadcast: boolean): boolean {
    if (stream.wish.kind === 'broadcasts') return isBroadcast && topicOf(bytes, start) === Topic.Channel;
    if (stream.slots === undefined || isBroadcast) return stream.slots === undefined;
    const slot = slotOfRecord(bytes, start);
    if (slot === EVERY_SLOT) stream.end('it has been flushed');
    return slot === NO_SLOT || stream.slots[slot] === 1;
  }

  private takeCopy(notice: Notice, bytes: Bytes, start: number, length: number): void {
    const number = streamOf(bytes, start);
    const stream = this.particular.find((it) => it.number === number);
    const builder = stream?.builder;
    if (stream === undefined || builder === undefined) return;
    if (notice === Notice.Entry) {
      builder.add(bytes, start + ENTRY_HEADER_BYTES, length - ENTRY_HEADER_BYTES, false);
      if (builder.isFull) this.flush();
      return;
    }
    this.flush();
    stream.isCopying = false;
    stream.send(builder.finish(FrameKind.Copied, this.offset));
    if (stream.wish.kind === 'replica') stream.builder = undefined;
    this.list(this.streams);
  }

  /** All streams are cut at the same offsets, so that any of those is a place to resume from. */
  private flush(): void {
    const { builder, backlog, offset, isInRecord } = this;
    if (builder.isEmpty && offset === backlog.offset) return;
    const frame = backlog.add(builder.seal(FrameKind.Changes, offset, isInRecord), offset, isInRecord);
    this.progress.readings[Reading.Offset] = offset;
    this.progress.readings[Reading.BacklogBytes] = backlog.sizeBytes;
    for (const stream of this.streams) {
      const { builder: own, changeBytes } = stream;
      stream.changeBytes = 0;
      if (own === undefined) stream.send(frame);
      else if (!own.isEmpty || stream.slots)
        stream.send(own.finish(FrameKind.Changes, offset, isInRecord && !own.isEmpty), changeBytes);
    }
  }

  /** Between drains, when every builder is empty. */
  private beat(): void {
    for (const stream of this.streams)
      if (!stream.isBehind) stream.send(this.builder.finish(FrameKind.Changes, this.offset), 0);
  }

  private keep(applied: Applied): void {
    if (typeof applied === 'number') return this.backlog.reset(applied);
    const { offset, continued } = new Frame(applied);
    this.backlog.add(applied, offset, continued);
    this.progress.readings[Reading.BacklogBytes] = this.backlog.sizeBytes;
  }

  private list(streams: Stream[]): void {
    this.streams = streams;
    this.particular = streams.filter(({ builder }) => builder !== undefined);
  }

  /** Returns false if some record has its number and has yet to arrive. */
  private drain(): boolean {
    const isDone = this.outlet.drain(this);
    if (this.isLeading) this.flush();
    this.wakeups.signal(WakeEvent.Standing);
    return isDone;
  }

  private async catchUp(): Promise<void> {
    while (!this.drain()) await sleep(NAP_MS);
  }

  private async listen(): Promise<void> {
    for (;;) {
      await this.outlet.rung();
      const before = this.offset;
      this.drain();
      await this.progress.nap(this.offset - before > BUSY_RECORDS ? BUSY_NAP_MS : NAP_MS);
    }
  }
}
