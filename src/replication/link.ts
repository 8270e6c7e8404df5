import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import WebSocket from 'ws';
import { readPasswordFile } from '../config/password-file.js';
import type { Settings } from '../config/settings.js';
import { BadEffect } from '../effects/reader.js';
import { MAX_PAYLOAD_BYTES } from '../persistence/layout.js';
import { CommandError, quotable } from '../protocol/errors.js';
import { Frame } from './frame.js';

/** Why a stream from another node has ended, or could not begin. */
export class LinkError extends Error {}

const TICK_MS = 1000;
/** Counted in ticks, so that a long stretch of this thread's own work is not taken for silence. */
const SILENT_TICKS = 5;

/** Both files are read at each attempt, so that a new password or authority needs no restart. */
function credentialsOf({ nodeUser, nodePasswordFile }: Settings): string[] | undefined {
  if (nodePasswordFile === undefined) return undefined;
  const secret = readPasswordFile(nodePasswordFile, 'node-password-file');
  return nodeUser === undefined ? [secret] : [nodeUser, secret];
}

/** Requests go as JSON, so their replies are text and the stream's frames are the only binary messages. */
function troubleIn(line: string): string | undefined {
  let message: unknown;
  try {
    message = JSON.parse(line);
  } catch {
    return 'it does not speak as Latchkey does';
  }
  const [id, kind, detail] = Array.isArray(message) ? (message as unknown[]) : [];
  if (id === 0) return kind === 'end' && typeof detail === 'string' ? detail : undefined;
  const { code, message: words } = Object(detail) as Record<string, unknown>;
  return typeof code === 'string' && typeof words === 'string' ? `${code} ${words}` : undefined;
}

/** One connection to another node, on which this one has asked for a stream. */
export class Link {
  /** Resolves with the cause. */
  readonly ended: Promise<string>;
  isEnded = false;
  private finish!: (cause: string) => void;
  private socket: WebSocket | undefined = undefined;
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  /** Under the WebSocket. Its bytes count, since one large frame can take longer than the silence that is allowed. */
  private carrier: Socket | undefined = undefined;
  private heardBytes = 0;
  private silentTicks = 0;
  private takenBytes = 0;
  private confirmation: [offset: number, sentMs: number] | undefined = undefined;

  /** `take` may throw a LinkError, a BadEffect or a CommandError, which ends the link. */
  constructor(
    settings: Settings,
    url: string,
    request: string,
    private readonly take: (frame: Frame) => void,
  ) {
    this.ended = new Promise((resolve) => (this.finish = resolve));
    try {
      this.connect(url, request, credentialsOf(settings), settings.tlsCa && readFileSync(settings.tlsCa));
    } catch (error) {
      this.end((error as Error).message);
    }
  }

  /** Tells the other node, once whatever else has arrived has been dealt with. An offset of -1 confirms only the bytes. */
  confirm(frame: Frame, offset: number): void {
    this.takenBytes += frame.data.length;
    if (this.confirmation === undefined) setImmediate(() => this.sendConfirmation());
    this.confirmation = [offset, frame.sentMs];
  }

  guard(work: () => void): void {
    try {
      if (!this.isEnded) work();
    } catch (error) {
      if (error instanceof BadEffect) this.end(`its stream is damaged: ${error.message}`);
      else if (error instanceof LinkError || error instanceof CommandError) this.end(error.message);
      else throw error;
    }
  }

  end(cause: string): void {
    this.isEnded = true;
    clearInterval(this.timer);
    this.socket?.terminate();
    this.finish(cause.slice(0, 500).replace(/\p{Cc}/gu, ' '));
  }

  private connect(
    url: string,
    request: string,
    credentials: string[] | undefined,
    ca: Buffer | '' | undefined,
  ): void {
    const socket = new WebSocket(url, {
      maxPayload: MAX_PAYLOAD_BYTES,
      perMessageDeflate: false,
      ca: ca || undefined,
    });
    this.socket = socket;
    socket.on('upgrade', (response) => (this.carrier = response.socket));
    socket.on('open', () => {
      if (credentials) socket.send(JSON.stringify([1, 'AUTH', ...credentials]));
      else socket.send(JSON.stringify([2, 'REPLSYNC', request]));
    });
    socket.on('message', (data: Buffer, isBinary) => {
      if (isBinary) return this.guard(() => this.take(new Frame(data)));
      for (const line of data.toString().trimEnd().split('\n')) {
        const trouble = troubleIn(line);
        if (trouble !== undefined) return this.end(trouble);
        // A request may be larger than a stranger is allowed.
        if (line.startsWith('[1,')) socket.send(JSON.stringify([2, 'REPLSYNC', request]));
      }
    });
    socket.on('unexpected-response', (_, response) => {
      const refuse = (body = ''): void =>
        this.end(`it answered ${response.statusCode} ${quotable(Buffer.from(body.trim()))}`);
      if (Number(response.headers['content-length']) < 1024) text(response).then(refuse, () => refuse());
      else refuse();
    });
    // A name with several addresses fails with one error for each, and no message of its own.
    socket.on('error', (error) =>
      this.end((error instanceof AggregateError ? error.errors[0] : error).message),
    );
    socket.on('close', (code, reason) => this.end(`the connection closed: ${reason.toString() || code}`));
  }

  private sendConfirmation(): void {
    const { confirmation = [] } = this;
    this.confirmation = undefined;
    if (!this.isEnded) this.socket?.send(JSON.stringify([3, 'REPLACK', ...confirmation, this.takenBytes]));
  }

  private tick(): void {
    const heardBytes = this.carrier?.bytesRead ?? 0;
    if (heardBytes > this.heardBytes) this.silentTicks = 0;
    this.heardBytes = heardBytes;
    if (++this.silentTicks > SILENT_TICKS)
      this.end(`it sent nothing for ${(SILENT_TICKS * TICK_MS) / 1000} seconds`);
  }
}
