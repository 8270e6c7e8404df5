import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { Bytes } from '../protocol/bytes.js';
import { Control, isAfter, Item, itemBytes, Lane, type PipeMemory, type Posted } from './pipe.js';

export interface RecordSink {
  /** The bytes are good until it returns. If `continued`, the next call has more of the same record. */
  take(bytes: Bytes, start: number, length: number, parity: number, continued: boolean): void;
  /** How many bytes of consecutive items with the parity 0 it would now take as they lie in a ring. */
  readonly runBytes?: number;
  takeRun?(bytes: Bytes, start: number, length: number, records: number): void;
}

/** The receiving end of a pipe. It must exist before anything is sent. */
export class PipeOutlet {
  /** The number of the latest record that has been received whole. */
  received = 0;
  /** Part of the next record has been received. */
  isInRecord = false;
  private readonly control: Int32Array;
  private readonly rings: Bytes;
  private readonly channel: BroadcastChannel;
  /** Messages whose turn has not come, by their record's number. */
  private readonly early = new Map<number, Posted[]>();

  constructor(private readonly memory: PipeMemory) {
    this.control = new Int32Array(memory.control);
    this.rings = new Bytes(memory.rings);
    this.channel = new BroadcastChannel(memory.channel);
    this.channel.onmessage = (event) => this.keep((event as { data: Posted }).data);
  }

  get issued(): number {
    return Atomics.load(this.control, Control.Issued);
  }

  /** Resolves once a sender has rung since the last `drain` began. */
  async rung(): Promise<void> {
    const wait = Atomics.waitAsync(this.control, Control.Bell, 0);
    // The thread's timers and messages get a turn either way.
    await (wait.async ? wait.value : new Promise(setImmediate));
  }

  /** Receives, in order, what had been sent when it was called. Returns false if some of that has yet to arrive. */
  drain(sink: RecordSink): boolean {
    const { threads } = this.memory;
    Atomics.store(this.control, Control.Bell, 0);
    const last = this.issued;
    while (isAfter(last, this.received)) {
      const before = this.received;
      for (let thread = 0; thread < threads; thread++) this.drainRing(thread, last, sink);
      if (this.received === before && !this.takePosted(sink)) return false;
    }
    return true;
  }

  close(): void {
    this.channel.close();
  }

  private drainRing(thread: number, last: number, sink: RecordSink): void {
    const { control, rings } = this;
    const { ringBytes } = this.memory;
    const lane = Control.Lanes + thread * Lane.Words;
    const head = Atomics.load(control, lane + Lane.Head);
    let tail = control[lane + Lane.Tail];
    while (tail !== head && this.received !== last) {
      const place = tail & (ringBytes - 1);
      const at = thread * ringBytes + place;
      const word = rings.view.getInt32(at + Item.Length, true);
      const length = word & Item.LengthMask;
      if (length > 0) {
        const number = rings.view.getInt32(at + Item.Number, true);
        if (number !== ((this.received + 1) | 0)) break;
        if (word > 0 && sink.runBytes) {
          const mostBytes = Math.min(sink.runBytes, ringBytes - place, (head - tail) | 0);
          tail = (tail + this.drainRun(at, at + mostBytes, last, sink)) | 0;
          continue;
        }
        sink.take(rings, at + Item.HeaderBytes, length, word >>> Item.ParityShift, false);
        this.received = number;
      }
      tail = (tail + (length > 0 ? itemBytes(length) : ringBytes - place)) | 0;
    }
    if (tail !== control[lane + Lane.Tail]) Atomics.store(control, lane + Lane.Tail, tail);
  }

  /** Takes the items that start before `end`, while their numbers follow each other. Returns their size. */
  private drainRun(start: number, end: number, last: number, sink: RecordSink): number {
    const { view } = this.rings;
    let number = this.received;
    let at = start;
    while (at < end && number !== last) {
      const length = view.getInt32(at + Item.Length, true);
      if (length <= 0 || view.getInt32(at + Item.Number, true) !== ((number + 1) | 0)) break;
      number = (number + 1) | 0;
      at += itemBytes(length);
    }
    sink.takeRun?.(this.rings, start, at - start, (number - this.received) | 0);
    this.received = number;
    return at - start;
  }

  private takePosted(sink: RecordSink): boolean {
    const channel = this.channel as unknown as MessagePort;
    for (let next; (next = receiveMessageOnPort(channel));) this.keep(next.message as Posted);
    const number = (this.received + 1) | 0;
    const pieces = this.early.get(number);
    if (pieces === undefined) return false;
    this.early.delete(number);
    for (const { thread, parity, continued, effects } of pieces) {
      sink.take(new Bytes(effects), 0, effects.byteLength, parity, continued);
      this.isInRecord = continued;
      const lane = Control.Lanes + thread * Lane.Words;
      Atomics.sub(this.control, lane + Lane.PostedBytes, effects.byteLength);
      Atomics.sub(this.control, lane + Lane.PostedCount, 1);
      Atomics.notify(this.control, lane + Lane.PostedCount);
    }
    if (!this.isInRecord) this.received = number;
    return true;
  }

  private keep(posted: Posted): void {
    const pieces = this.early.get(posted.number);
    if (pieces) pieces.push(posted);
    else this.early.set(posted.number, [posted]);
  }
}
