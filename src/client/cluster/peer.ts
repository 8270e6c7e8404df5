/** The sockets to one node. When any of them breaks it closes, and another takes its place. */
import type { ConnectOptions } from '../options.js';
import { Session } from '../session.js';
import type { Connection } from '../transport/connection.js';
import type { Platform } from '../transport/platform.js';

let lastId = 0;

export class Peer extends Session {
  readonly id = ++lastId;
  /** It has said what it is, and so may be given commands. */
  isKnown = false;
  /** How long it has owed an answer about the map. Undefined if it owes none. */
  owedTicks: number | undefined = undefined;
  private isReadOnly = false;

  constructor(
    platform: Platform,
    readonly url: string,
    options: ConnectOptions,
    private readonly onPush: (peer: Peer, push: unknown[]) => void,
  ) {
    super(platform, url, options);
  }

  get isUp(): boolean {
    return this.isKnown && this.status === 'connected';
  }

  isSilentFor(ticks: number): boolean {
    return (this.owedTicks ?? 0) >= ticks;
  }

  override pushed(push: unknown[]): void {
    this.onPush(this, push);
  }

  /** READONLY is taken back for what is meant for a primary, which must get MOVED from a node that no longer is one. */
  pickAs(role: 'primary' | 'replica'): Connection {
    if (this.isReadOnly !== (role === 'replica')) {
      this.isReadOnly = !this.isReadOnly;
      for (const connection of this.connections)
        connection.notify(this.isReadOnly ? 'READONLY' : 'READWRITE');
    }
    return this.pick();
  }

  /** Does not wait for replies, as `close` would. */
  sever(why: string): void {
    for (const connection of [...this.connections, ...this.lender.connections]) connection.drop(why);
  }
}
