/**
 * The connections that `watch` borrows, one caller at a time. They are opened on demand and kept. None ever
 * reconnects: a new socket would have no watches, and EXEC on it would commit whatever had changed.
 */
import { abortError, unwatchSignal, watchSignal } from './abort.js';
import { ConnectionError, LimitError, TimeoutError } from './errors.js';
import { type CallOptions, MAX_TIMER_MS, type Settings } from './options.js';
import { asNothing } from './replies.js';
import { Connection } from './transport/connection.js';
import type { Platform } from './transport/platform.js';

const MAX_WAITING_BORROWERS = 65_536;

interface Borrower {
  take(connection: Connection): void;
  abort(error: Error): void;
}

export interface Loans<Lent extends Pick<Connection, 'send'> = Pick<Connection, 'send'>> {
  borrow(options: CallOptions): Promise<Lent>;
  giveBack(connection: Lent, watching: boolean): void;
}

export class Lender implements Loans<Connection> {
  private readonly settings: Settings;
  /** Lent, idle or closing. All count towards the limit. */
  readonly connections = new Set<Connection>();
  private readonly idle = new Set<Connection>();
  private readonly closing = new Map<Connection, Promise<void>>();
  /** Oldest first. */
  private readonly waiting = new Set<Borrower>();
  private closedBy: ConnectionError | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly url: URL,
    settings: Settings,
  ) {
    // The one command that ever waits for the socket is the first WATCH.
    this.settings = { ...settings, maxAttempts: 0, maxOfflineCommands: 1 };
  }

  borrow({ timeoutMs = this.settings.timeoutMs, signal }: CallOptions): Promise<Connection> {
    return new Promise((resolve, reject) => {
      if (this.closedBy) throw this.closedBy;
      if (signal?.aborted) throw abortError(signal);
      if (this.waiting.size >= MAX_WAITING_BORROWERS) {
        throw new LimitError(`${this.waiting.size} callers are already waiting to watch`);
      }
      const leave = (): void => {
        this.waiting.delete(borrower);
        clearTimeout(timer);
        if (signal) unwatchSignal(signal, borrower);
      };
      const borrower: Borrower = {
        take(connection) {
          leave();
          resolve(connection);
        },
        abort(error) {
          leave();
          reject(error);
        },
      };
      const giveUp = (): void => {
        const limit = `maxWatchConnections: ${this.settings.maxWatchConnections}`;
        borrower.abort(new TimeoutError(`No connection came free in ${timeoutMs} ms (${limit})`));
      };
      const timer = timeoutMs > MAX_TIMER_MS ? undefined : setTimeout(giveUp, timeoutMs);
      if (signal) watchSignal(signal, borrower);
      this.waiting.add(borrower);
      this.lend();
    });
  }

  /** `watching`: the server may still hold watches for it. */
  giveBack(connection: Connection, watching: boolean): void {
    if (!this.connections.has(connection) || this.closing.has(connection)) return;
    // The next borrower should not wait behind a reply that this one gave up on.
    if (connection.state !== 'open' || connection.load > 0) {
      return this.retire(connection, new ConnectionError('The watch has ended'));
    }
    // Commands run in order, so the next WATCH need not wait for the reply.
    if (watching) connection.notify('UNWATCH');
    this.idle.add(connection);
    this.lend();
  }

  /** Waits for the commits that are on their way. */
  async close(why: ConnectionError): Promise<void> {
    this.closedBy = why;
    for (const borrower of this.waiting) borrower.abort(why);
    for (const connection of this.connections) this.retire(connection, why);
    await Promise.all(this.closing.values());
  }

  private lend(): void {
    for (const borrower of this.waiting) {
      const [idle] = this.idle;
      if (!idle && this.connections.size >= this.settings.maxWatchConnections) return;
      this.idle.delete(idle);
      borrower.take(idle ?? this.open());
    }
  }

  private open(): Connection {
    const connection: Connection = new Connection(this.platform, this.url, this.settings, {
      opened: asNothing,
      pushed: asNothing,
      lost: asNothing,
      failed: (error) => this.retire(connection, error),
    });
    this.connections.add(connection);
    connection.connect();
    return connection;
  }

  private retire(connection: Connection, why: ConnectionError): void {
    if (this.closing.has(connection)) return;
    this.idle.delete(connection);
    const closed = connection.close(why).then(() => {
      this.closing.delete(connection);
      this.connections.delete(connection);
      this.lend();
    });
    this.closing.set(connection, closed);
  }
}
