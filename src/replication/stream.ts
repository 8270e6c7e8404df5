import type { MessagePort } from 'node:worker_threads';
import type { FromRelay, ToRelay } from '../engine/session-stream.js';
import type { SlotRange } from '../protocol/slots.js';
import { slotFlags } from '../standing/view.js';
import { FrameBuilder } from './frame.js';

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
  private queue: Queued[] = [];
  private queuedChangeBytes = 0;
  private sentBytes = 0;
  private takenBytes = 0;
  private isSlicing = false;

  /** `ended` may be called more than once. */
  constructor(
    readonly number: number,
    readonly wish: Wish,
    resumes: boolean,
    private readonly port: MessagePort,
    private readonly limitBytes: number,
    private readonly ended: (cause?: string) => void,
  ) {
    this.builder = resumes ? undefined : new FrameBuilder();
    this.isCopying = !resumes && wish.kind !== 'broadcasts';
    this.slots = wish.kind === 'slots' ? slotFlags(wish.slots) : undefined;
    if (wish.kind === 'replica') this.post({ kind: 'replica', id: wish.id, url: wish.url });
    port.on('close', () => ended());
    port.on('message', (message: ToRelay) => {
      if (message.kind === 'taken') this.takenBytes = message.bytes;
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
    this.queue.push({ frame, changeBytes });
    this.queuedChangeBytes += changeBytes;
    this.pump();
  }

  end(cause: string): void {
    this.queue = [];
    this.post({ kind: 'end', cause });
    this.port.close();
    this.ended(cause);
  }

  private pump(): void {
    let sent = 0;
    for (; sent < this.queue.length && this.sentBytes - this.takenBytes < WINDOW_BYTES; sent++) {
      const { frame, changeBytes } = this.queue[sent];
      this.sentBytes += frame.length;
      this.queuedChangeBytes -= changeBytes;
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
