/**
 * The shell's connection. It sits below the client's subscriptions, so that SUBSCRIBE is a command like
 * any other and broadcasts on different channels print in the server's order. It connects on demand.
 */
import { pause } from '../client/abort.js';
import { type Argument, type Command, type Reply, write } from '../client/command.js';
import { rawCommand } from '../client/commands/raw.js';
import { ConnectionError, ReplyError } from '../client/errors.js';
import { type ConnectOptions, parseUrl, resolveSettings } from '../client/options.js';
import { asNothing, asReply } from '../client/replies.js';
import { Connection } from '../client/transport/connection.js';
import type { Platform } from '../client/transport/platform.js';
import { latin1 } from './escape.js';
import type { Broadcast } from './replies.js';

const SUBSCRIPTION_COMMAND = /^[MPS]?(UN)?SUBSCRIBE$/;
/** Two nodes may point at each other for a moment, while a slot changes hands. */
const MAX_REDIRECTS = 8;
const REDIRECT_PAUSE_MS = 25;

interface RemoteListener {
  /** Called as the reply is read, and so before a broadcast that follows it in the same frame. */
  replied(reply: Reply, commandName: string): void;
  heard(broadcast: Broadcast): void;
  /** The connection broke with no command waiting to be told. */
  lost(error: ConnectionError, wasSubscribed: boolean): void;
  /** With this, MOVED is followed, and later commands go to the new node too. */
  moved?(url: URL, slot: string): void;
}

export class Remote {
  private hearsChannels = false;
  /** The live queries and key prefixes, by the command that starts them. */
  private readonly followed = new Map([
    ['LIVE', new Set<string>()],
    ['KSUBSCRIBE', new Set<string>()],
  ]);
  private connection: Connection | undefined;
  private waiting = false;
  /** What another node would need to be told: the last AUTH that was accepted, and MULTI with the steps so far. */
  private signIn: Argument[] | undefined;
  private queued: Argument[][] = [];
  private isWatching = false;

  constructor(
    private readonly platform: Platform,
    private url: URL,
    private readonly options: ConnectOptions,
    private readonly listener: RemoteListener,
  ) {}

  get subscribed(): boolean {
    return this.hearsChannels || [...this.followed.values()].some(({ size }) => size > 0);
  }

  /** Commands go one at a time. */
  async send(name: string, args: Uint8Array[], signal: AbortSignal): Promise<void> {
    const commandName = name.toUpperCase();
    const command = rawCommand(name, args, (reply) => {
      if (SUBSCRIPTION_COMMAND.test(commandName) && typeof reply === 'number') this.hearsChannels = reply > 0;
      if (commandName === 'MSUBSCRIBE') this.hearsChannels = true;
      if (commandName === 'RESUME' && !(reply as Map<string, unknown> | null)?.get('more'))
        this.hearsChannels = true;
      this.noteFollowed(commandName, args);
      if (commandName === 'RESET') this.forgetState();
      this.noteState(commandName, args, reply);
      this.listener.replied(asReply(reply), commandName);
    });
    this.waiting = true;
    try {
      await this.follow(command, commandName === 'EXEC', signal);
    } finally {
      if (this.queued.length > 0 && /^(EXEC|DISCARD)$/.test(commandName)) {
        this.queued = [];
        this.isWatching = false;
      }
      this.waiting = false;
    }
  }

  connect(): Promise<Connection> {
    return new Promise((resolve, reject) => {
      const settings = resolveSettings({ ...this.options, reconnect: false, timeoutMs: Infinity });
      const connection = new Connection(this.platform, this.url, settings, {
        opened: () => resolve((this.connection = connection)),
        pushed: (push) => this.pushed(push),
        lost: (error) => this.lost(error),
        failed: (error) => {
          reject(error);
          void connection.close(error);
        },
      });
      connection.connect();
    });
  }

  /** Also the way to end every subscription at once. */
  async disconnect(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    this.forgetState();
    await connection?.close(new ConnectionError('The shell has disconnected'));
  }

  private noteFollowed(commandName: string, args: Uint8Array[]): void {
    const followed = this.followed.get(commandName.replace('UN', ''));
    if (followed === undefined) return;
    if (args.length === 0) followed.clear();
    for (const arg of commandName === 'LIVE' ? args.slice(0, 1) : args) {
      const name = latin1(arg);
      if (commandName.includes('UN')) followed.delete(name);
      else followed.add(name);
    }
  }

  private noteState(commandName: string, args: Uint8Array[], reply: unknown): void {
    if (commandName === 'AUTH') this.signIn = [commandName, ...args];
    else if (commandName === 'MULTI' || (this.queued.length > 0 && reply === 'QUEUED'))
      this.queued.push([commandName, ...args]);
    else if (/^(UN)?WATCH$/.test(commandName)) this.isWatching = commandName === 'WATCH';
  }

  private async follow(command: Command<void>, isExec: boolean, signal: AbortSignal): Promise<void> {
    const { signIn, queued } = this;
    for (let redirects = 0; ; redirects++) {
      const connection = this.connection ?? (await this.connect());
      if (redirects > 0 && signIn) {
        await connection.send(write(signIn, asNothing), undefined, signal);
        this.signIn = signIn;
      }
      try {
        const preamble = redirects > 0 && isExec ? queued : undefined;
        return await connection.send({ ...command, preamble }, undefined, signal);
      } catch (error) {
        const isMoved = error instanceof ReplyError && error.code === 'MOVED';
        if (!isMoved || !this.listener.moved || redirects === MAX_REDIRECTS) throw error;
        const [slot, address] = error.message.split(' ');
        const url = parseUrl(address);
        const obstacle = this.obstacleTo(url, isExec);
        if (obstacle) throw new ReplyError('MOVED', `${error.message} (not followed: ${obstacle})`);
        await this.disconnect();
        this.listener.moved((this.url = url), slot);
        await pause(redirects * REDIRECT_PAUSE_MS, signal);
      }
    }
  }

  private obstacleTo(url: URL, isExec: boolean): string | undefined {
    if (this.url.protocol === 'wss:' && url.protocol !== 'wss:') return 'that address has no TLS';
    if (this.isWatching) return 'the watches would be lost';
    if (this.queued.length > 0 && !isExec) return 'a transaction is open';
    return this.subscribed ? 'the subscriptions would end' : undefined;
  }

  /** All that the server keeps for one connection. */
  private forgetState(): void {
    this.signIn = undefined;
    this.queued = [];
    this.isWatching = false;
    this.hearsChannels = false;
    for (const followed of this.followed.values()) followed.clear();
  }

  private lost(error: ConnectionError): void {
    const { subscribed } = this;
    this.connection = undefined;
    this.forgetState();
    if (subscribed || !this.waiting) this.listener.lost(error, subscribed);
  }

  private pushed(push: unknown[]): void {
    const [, kind, first, second, third] = push as [0, string, Uint8Array, Uint8Array, Uint8Array];
    if (kind === 'message' || kind === 'smessage') this.listener.heard({ channel: first, payload: second });
    else if (kind === 'pmessage') this.listener.heard({ pattern: first, channel: second, payload: third });
    else if (kind === 'presence') this.listener.replied(asReply(push.slice(1)), 'MSUBSCRIBE');
    else if (kind === 'keyevent') this.listener.replied(asReply(push.slice(1)), 'KSUBSCRIBE');
    else if (kind === 'live') this.listener.replied(asReply([kind, first, push.at(-1)]), 'LIVE');
  }
}
