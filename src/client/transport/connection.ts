/**
 * The commands of one link: gives them ids, batches them, matches replies to them, and decides what each
 * caller is told when its wait is cut short. A request is sent at most once.
 */
import { abortError } from '../abort.js';
import { type Command, read } from '../command.js';
import { ConnectionError, LimitError } from '../errors.js';
import { MAX_TIMER_MS, type Settings } from '../options.js';
import { asNothing, refusalIn } from '../replies.js';
import { Call, type CallOwner, Deadline, type Interruption } from './call.js';
import { CallTable, MAX_ID } from './call-table.js';
import { Link, type LinkListener } from './link.js';
import { Outbox } from './outbox.js';
import type { Platform } from './platform.js';
import { encodeCommand } from './request.js';
import { Stopwatch } from './stopwatch.js';

const MAX_PENDING_COMMANDS = 1_048_576;
const MAX_PENDING_BYTES = 1024 * 1024 * 1024;
const SIGN_IN_ID = MAX_ID + 1;

type Message = [id: number, value: unknown, error?: unknown];

export interface ConnectionListener {
  /** What this sends with `sendInternal` goes ahead of the commands that waited for the socket. */
  opened(connection: Connection): void;
  lost(error: ConnectionError): void;
  failed(error: ConnectionError): void;
  pushed(push: unknown[]): void;
}

export class Connection implements CallOwner, LinkListener {
  /** What the server keeps only while the present socket lasts. Each is told when that ends. */
  readonly dependents = new Set<{ abort(why: ConnectionError): void }>();
  /** Every call that is unsent or unanswered. One whose caller gave up stays until its reply comes. */
  private readonly calls = new CallTable();
  private readonly outbox = new Outbox();
  private readonly link: Link;
  private readonly stopwatch: Stopwatch | undefined;
  private pendingBytes = 0;
  private flushScheduled = false;
  private batchDeadline: Deadline | undefined = undefined;
  /** Set once the connection takes no more commands. */
  private closedBy: ConnectionError | undefined = undefined;
  /** What `close` may still have to wait for, oldest last. */
  private draining: Call[] = [];
  private onDrained: (() => void) | undefined = undefined;

  constructor(
    private readonly platform: Platform,
    url: URL,
    private readonly settings: Settings,
    private readonly listener: ConnectionListener,
  ) {
    this.link = new Link(platform, url, settings, this);
    this.stopwatch = settings.onTiming && new Stopwatch(settings.onTiming);
  }

  get state(): Link['state'] {
    return this.link.state;
  }

  get load(): number {
    return this.calls.size;
  }

  connect(): void {
    this.link.connect();
  }

  /** Without `timeoutMs`, the command gets the client's timeout on top of the time it may be parked. */
  send<T>(command: Command<T>, timeoutMs: number | undefined, signal: AbortSignal | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      this.admit(signal);
      const call = this.enqueue(command, resolve, reject);
      call.lap = this.stopwatch?.start();
      call.watch(this.deadlineIn(timeoutMs ?? this.settings.timeoutMs + command.parkMs), signal);
    });
  }

  /** Sends on the present socket or not at all, with no timeout and past the limits on waiting commands. */
  sendInternal<T>(command: Command<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.state !== 'open') throw new ConnectionError('Not connected');
      this.enqueue(command, resolve, reject).internal = true;
    });
  }

  /** Sends a command whose reply does not matter. If the socket fails, `lost` tells those concerned. */
  notify(...args: (string | number)[]): void {
    this.sendInternal(read(args, asNothing)).catch(asNothing);
  }

  /** Takes no more commands, cancels the parked ones, waits for the rest, and closes the socket. */
  async close(why: ConnectionError): Promise<void> {
    this.closedBy = why;
    for (const dependent of this.dependents) dependent.abort(why);
    for (const call of this.calls.values()) {
      if (call.parks || this.state !== 'open') call.abort(why);
    }
    this.draining = [...this.calls.values()].filter((call) => !call.internal).reverse();
    await new Promise<void>((resolve) => {
      this.onDrained = resolve;
      this.checkDrained();
    });
    await this.link.close();
  }

  /** Gives up the socket, as if it had broken. */
  drop(why: string): void {
    this.link.drop(why);
  }

  interrupt(call: Call, why: Interruption): void {
    if (call.request) {
      this.withdraw(call, why);
    } else if (!call.parks) {
      call.abandon(why);
    } else if (!call.cancelledBy) {
      // The call stays open. An element may be on its way, and only the server knows which came first.
      call.cancelledBy = why;
      this.notify('CANCEL', call.id);
    }
    this.checkDrained();
  }

  opened(): void {
    this.stopwatch?.setOnline(true);
    if (this.settings.name !== undefined) this.notify('CLIENT', 'SETNAME', this.settings.name);
    this.listener.opened(this);
    this.outbox.putInternalFirst();
    this.scheduleFlush();
  }

  present(secret: string): void {
    const command = read(['AUTH', this.settings.user, secret], asNothing);
    this.link.send(encodeCommand(this.platform.cbor, SIGN_IN_ID, command));
  }

  probe(): void {
    this.notify('PING');
  }

  received(frame: Uint8Array): void {
    try {
      for (const message of this.platform.cbor.decodeFrame(frame) as Message[]) {
        // The next socket signs in afresh and restores the subscriptions, as after any other break.
        if (message[0] === 0 && message[1] === 'signed-out') return this.link.drop(message[2] as string);
        this.dispatch(message);
      }
    } catch (cause) {
      // Some replies may be lost, so no caller on this socket can count on one any more.
      return this.link.drop(`protocol error (${(cause as Error).message})`, cause);
    }
    if (this.outbox.size > 0) this.scheduleFlush();
    this.checkDrained();
  }

  lost(error: ConnectionError, allAnswered: boolean): void {
    this.stopwatch?.setOnline(false);
    for (const call of this.calls.values()) {
      if (call.request) {
        if (call.internal || this.closedBy) this.withdraw(call, error);
        continue;
      }
      this.outbox.release(call);
      this.forget(call);
      if (allAnswered) call.fail(error);
      else call.abandon(error);
    }
    this.checkDrained();
    for (const dependent of this.dependents) dependent.abort(error);
    this.listener.lost(error);
  }

  failed(error: ConnectionError): void {
    this.listener.failed(error);
  }

  private admit(signal: AbortSignal | undefined): void {
    if (this.closedBy) throw this.closedBy;
    if (signal?.aborted) throw abortError(signal);
    if (this.calls.size >= MAX_PENDING_COMMANDS || this.pendingBytes >= MAX_PENDING_BYTES) {
      throw new LimitError(`${this.calls.size} commands of ${this.pendingBytes} bytes are already waiting`);
    }
    if (this.state !== 'open' && this.outbox.size >= this.settings.maxOfflineCommands) {
      const limit = this.settings.maxOfflineCommands;
      throw new ConnectionError(
        `Not connected, and the offline queue is full (maxOfflineCommands: ${limit})`,
      );
    }
  }

  private enqueue<T>(
    command: Command<T>,
    resolve: (result: T) => void,
    reject: (error: Error) => void,
  ): Call {
    const id = this.calls.nextId();
    const request = encodeCommand(this.platform.cbor, id, command);
    const call = new Call(this, id, command, request, resolve, reject);
    this.calls.add(call);
    this.pendingBytes += call.sizeBytes;
    this.outbox.add(call);
    this.scheduleFlush();
    return call;
  }

  private deadlineIn(timeoutMs: number): Deadline | undefined {
    if (timeoutMs > MAX_TIMER_MS) return undefined;
    if (!this.batchDeadline?.canShare(timeoutMs)) this.batchDeadline = new Deadline(timeoutMs);
    return this.batchDeadline;
  }

  private scheduleFlush(): void {
    if (this.flushScheduled) return;
    this.flushScheduled = true;
    this.platform.defer(this.flush);
  }

  private readonly flush = (): void => {
    this.flushScheduled = false;
    this.batchDeadline = undefined;
    if (this.state === 'open') this.outbox.drain(this.link);
  };

  private dispatch(message: Message): void {
    const id = message[0];
    const error = refusalIn(message[2]);
    if (id === SIGN_IN_ID) return this.link.signedIn(error);
    if (id === 0) {
      if (message[1] === 'expiring')
        return void (typeof this.settings.secret === 'function' && this.link.signIn());
      if (message[1] !== null) return this.listener.pushed(message);
      // The server threw a frame away, and could not name every request in it.
      if (error?.code === 'PROTOCOL') throw new Error(error.message);
      return;
    }
    const call = this.calls.get(id);
    if (!call || call.request) throw new Error('a reply to no request');
    if (call.repliesDue > 1) return call.notePreambleReply(error);
    this.outbox.release(call);
    this.forget(call);
    if (error) call.refuse(error);
    else call.answer(message[1]);
  }

  private withdraw(call: Call, why: Interruption): void {
    this.outbox.withdraw(call);
    this.forget(call);
    call.fail(why);
  }

  private forget(call: Call): void {
    this.calls.delete(call);
    this.pendingBytes -= call.sizeBytes;
  }

  private checkDrained(): void {
    if (!this.onDrained) return;
    while (this.draining.at(-1)?.settled) this.draining.pop();
    if (this.draining.length === 0) this.onDrained();
  }
}
