import type { MessagePort } from 'node:worker_threads';
import type { FromRelay, ToRelay } from '../engine/session-stream.js';
import type { SlotRange } from '../protocol/slots.js';
import { slotFlags } from '../standing/view.js';
import { FrameBuilder } from './frame.js';
import type { Slabs } from './slabs.js';

/** What another node asks for. */
export type Wish =
  | {
      readonly kind: 'replica';
      /** Stands for its process. */
      readonly id: number;
      readonly url: string;
      /** Where it is, if it has a whole copy of anything. */
      readonly position: { readonly history: string; readonly offset: number } | null;
    }
  | { readonly kind: 'slots'; readonly slots: readonly SlotRange[] }
  | { readonly kind: 'broadcasts' };

/** What may be on its way and not yet taken. Over a link with a round trip of 50 ms, it allows 160 MB a second. */
const WINDOW_BYTES = 8 * 1024 * 1024;

interface Queued {
  readonly frame: Uint8Array;
  readonly changeBytes: number;
}

/** The relay's end of one connection. Nothing here waits for the other node. */
export class Stream {
  /** Unless it gets the same frames as the backlog. */
  builder: FrameBuilder | undefined;
  isCopying: boolean;
  /** Whether the record that is being relayed is for it. It is not, if it began before the stream did. */
  takesRecord = false;
  /** How much of the builder's frame is changes, and not the copy. */
  changeBytes = 0;
  readonly slots: Uint8Array | undefined;
  private readonly queue: Queued[] = [];
  private queuedChangeBytes = 0;
  /** The serving thread reads a frame where it lies, so each is held until it has been taken or that thread has closed the port. */
  private readonly posted: { readonly frame: Uint8Array; endBytes: number }[] = [];
  private sentBytes = 0;
  private takenBytes = 0;
  private isSlicing = false;

  /** `ended` may be called more than once. */
  constructor(
    readonly number: number,
    readonly wish: Wish,
    resumes: boolean,
    private readonly port: MessagePort,
    private readonly slabs: Slabs,
    private readonly limitBytes: number,
    private readonly ended: (cause?: string) => void,
  ) {
    this.builder = resumes ? undefined : new FrameBuilder();
    this.isCopying = !resumes && wish.kind !== 'broadcasts';
    this.slots = wish.kind === 'slots' ? slotFlags(wish.slots) : undefined;
    if (wish.kind === 'replica') this.post({ kind: 'replica', id: wish.id, url: wish.url });
    port.on('close', () => {
      this.dropQueue();
      this.noteTaken(Infinity);
      ended();
    });
    port.on('message', (message: ToRelay) => {
      if (message.kind === 'taken') this.noteTaken(message.bytes);
      else this.isSlicing = false;
      this.pump();
    });
  }

  get isBehind(): boolean {
    return this.queue.length > 0;
  }

  /** Only changes count toward the limit. A copy is made no faster than it is taken. */
  send(frame: Uint8Array, changeBytes = frame.length): void {
    if (this.queuedChangeBytes > this.limitBytes)
      return this.end('it fell behind by more than replica-backlog');
    this.slabs.hold(frame);
    this.queue.push({ frame, changeBytes });
    this.queuedChangeBytes += changeBytes;
    this.pump();
  }

  end(cause: string): void {
    this.dropQueue();
    this.post({ kind: 'end', cause });
    this.ended(cause);
  }

  private dropQueue(): void {
    for (const { frame } of this.queue.splice(0)) this.slabs.release(frame);
  }

  private noteTaken(bytes: number): void {
    const { posted } = this;
    this.takenBytes = bytes;
    while (posted.length > 0 && posted[0].endBytes <= bytes) this.slabs.release(posted.splice(0, 1)[0].frame);
  }

  /** One hold serves all that follow each other in a slab. */
  private notePosted(frame: Uint8Array): void {
    const last = this.posted.at(-1);
    if (!(frame.buffer instanceof SharedArrayBuffer)) return;
    if (last?.frame.buffer !== frame.buffer)
      return void this.posted.push({ frame, endBytes: this.sentBytes });
    last.endBytes = this.sentBytes;
    this.slabs.release(frame);
  }

  private pump(): void {
    let sent = 0;
    for (; sent < this.queue.length && this.sentBytes - this.takenBytes < WINDOW_BYTES; sent++) {
      const { frame, changeBytes } = this.queue[sent];
      this.sentBytes += frame.length;
      this.queuedChangeBytes -= changeBytes;
      this.notePosted(frame);
      this.post({ kind: 'frame', frame });
    }
    if (sent > 0) this.queue.splice(0, sent);
    if (!this.isCopying || this.isSlicing || this.sentBytes - this.takenBytes >= WINDOW_BYTES) return;
    this.isSlicing = true;
    const { wish } = this;
    this.post({ kind: 'copy', stream: this.number, slots: wish.kind === 'slots' ? wish.slots : undefined });
  }

  private post(message: FromRelay): void {
    this.port.postMessage(message);
  }
}
