import { MessageChannel, type MessagePort } from 'node:worker_threads';
import type { StreamControl } from '../commands/caller.js';
import { refusal } from '../commands/errors.js';
import { MAX_REPLICAS } from '../config/names.js';
import { Format } from '../protocol/format.js';
import type { SlotRange } from '../protocol/slots.js';
import type { Holding } from './holdings.js';
import type { ServingThread } from './serving-thread.js';
import type { Session } from './session.js';

/** What the relay says to the thread that has a stream's connection. */
export type FromRelay =
  | { readonly kind: 'frame'; readonly frame: Uint8Array }
  /** The stream is a replica's, and counts for WAIT. */
  | { readonly kind: 'replica'; readonly id: number; readonly url: string }
  /** For the next slice of its copy. The thread answers when that is done. */
  | { readonly kind: 'copy'; readonly stream: number; readonly slots: readonly SlotRange[] | undefined }
  /** It is the last. */
  | { readonly kind: 'end'; readonly cause: string };

export type ToRelay = { readonly kind: 'taken'; readonly bytes: number } | { readonly kind: 'sliced' };

/** The relay hears how much the other node has taken in steps of this. */
const REPORT_BYTES = 256 * 1024;

/** A connection on which another node has asked for a stream. The relay makes the frames, and this thread sends them. */
export class SessionStream implements Holding, StreamControl {
  readonly subscriptionCount = 0;
  private port: MessagePort | undefined = undefined;
  private wasOpened = false;
  private row = -1;
  private sentBytes = 0;
  private reportedBytes = 0;
  /** Of its copy, while one is under way. */
  private cursor: number | undefined = undefined;

  constructor(
    private readonly thread: ServingThread,
    private readonly session: Session,
  ) {}

  open(request: string): void {
    if (this.wasOpened) throw refusal('this connection has had its stream');
    const { port1, port2 } = new MessageChannel();
    this.wasOpened = true;
    this.port = port1.on('message', (message: FromRelay) => this.receive(message));
    this.thread.courier.openStream(request, port2);
  }

  confirm(offset: number, asOfMs: number, bytes: number): void {
    // The relay would overwrite frames that this thread has yet to send, and would no longer keep to its window.
    if (bytes > this.sentBytes)
      throw refusal(`it confirms ${bytes} bytes, and only ${this.sentBytes} were sent`);
    if (this.row >= 0) this.thread.store.progress.confirm(this.row, offset, asOfMs);
    if (bytes - this.reportedBytes < REPORT_BYTES) return;
    this.reportedBytes = bytes;
    this.port?.postMessage({ kind: 'taken', bytes } satisfies ToRelay);
  }

  review(): void {
    if (this.port && !this.session.rights.permits(['REPLSYNC', ''])) this.session.kill('REVOKED');
  }

  end(): void {
    this.port?.close();
    this.port = undefined;
    if (this.row >= 0) this.thread.store.progress.freeRow(this.row);
    this.row = -1;
    this.endCopy();
  }

  private receive(message: FromRelay): void {
    const { thread } = this;
    if (this.port === undefined) return;
    thread.stopwatch?.loop.noteWork();
    if (message.kind === 'frame') this.send(message.frame);
    else if (message.kind === 'copy') this.copy(message.stream, message.slots);
    else if (message.kind === 'end') this.refuse(message.cause);
    else if ((this.row = thread.store.progress.claimRow(message.id, message.url)) < 0)
      this.refuse(`it has ${MAX_REPLICAS} replicas, which is the limit`);
  }

  private send(frame: Uint8Array): void {
    this.sentBytes += frame.length;
    this.session.outbox.sendApart(frame, Format.Cbor);
  }

  private copy(stream: number, slots: readonly SlotRange[] | undefined): void {
    const { thread } = this;
    if (thread.stopping) return;
    if (this.cursor === undefined) thread.store.standing.countCopies(1);
    this.cursor ??= 0;
    thread.startHeavy({ kind: 'copy', cursor: this.cursor, stream, slots }, ({ cursor }) => {
      // A group that takes slots passes the records on, perhaps to a replica that is taking a copy of its own.
      if (cursor === 0 && slots !== undefined) return;
      if (this.port === undefined || cursor === 0) return this.endCopy();
      this.cursor = cursor;
      this.port.postMessage({ kind: 'sliced' } satisfies ToRelay);
    });
  }

  private endCopy(): void {
    if (this.cursor !== undefined) this.thread.store.standing.countCopies(-1);
    this.cursor = undefined;
  }

  private refuse(cause: string): void {
    this.session.outbox.sendApart(Buffer.from(JSON.stringify([0, 'end', cause])), Format.Json);
    this.end();
    this.session.kill('QUIT');
    this.thread.settle();
  }
}
