/** What every view of one client shares: its connections, its subscriptions and its status. */
import type { Backend } from './backend.js';
import { cborCodec, type Codec } from './codecs.js';
import type { Command } from './command.js';
import { ConnectionError } from './errors.js';
import { Lender, type Loans } from './lender.js';
import { type CallOptions, type ConnectOptions, parseUrl, resolveSettings, type Status } from './options.js';
import { NodeSubscriptions } from './subscriptions.js';
import { Connection, type ConnectionListener } from './transport/connection.js';
import type { Platform } from './transport/platform.js';

export class Session implements Backend, ConnectionListener {
  status: Status = 'reconnecting';
  readonly subscriptions: NodeSubscriptions;
  readonly lender: Lender;
  readonly closed = new AbortController();
  readonly loads = new Map<string, Promise<Uint8Array>>();
  readonly cbor: Codec<unknown, unknown, string>;
  lastQueryId = 0;
  readonly connections: Connection[];
  private readonly onStatus: ConnectOptions['onStatus'];
  /** The connection that takes the present batch. */
  private current: Connection | undefined;
  private turn = 0;
  /** Set until every connection has opened once. */
  private starting: { resolve(): void; reject(error: Error): void } | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly platform: Platform,
    url: string | URL,
    options: ConnectOptions,
  ) {
    const address = parseUrl(url);
    const settings = resolveSettings(options);
    this.onStatus = options.onStatus;
    this.cbor = cborCodec(platform.cbor);
    this.connections = Array.from(
      { length: settings.connections },
      () => new Connection(platform, address, settings, this),
    );
    this.subscriptions = new NodeSubscriptions(this.connections[0]);
    this.lender = new Lender(platform, address, settings);
  }

  /** Tries once. A wrong address should be an error at start-up, and not an endless quiet retry. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.starting = { resolve, reject };
      for (const connection of this.connections) connection.connect();
    });
  }

  send<T>(command: Command<T>, options: CallOptions): Promise<T> {
    return this.pick().send(command, options.timeoutMs, options.signal);
  }

  lend<T>(use: (lender: Loans) => Promise<T>): Promise<T> {
    return use(this.lender);
  }

  /** A whole batch goes to one connection, so commands issued together keep their order in a pool too. */
  pick(): Connection {
    if (this.connections.length === 1) return this.connections[0];
    if (!this.current) {
      this.current = this.leastBusy();
      this.platform.defer(() => (this.current = undefined));
    }
    return this.current;
  }

  close(failure?: ConnectionError): Promise<void> {
    if (this.closing) return this.closing;
    const why = failure ?? new ConnectionError('The client is closed');
    this.setStatus('closed', failure);
    this.closed.abort(why);
    this.subscriptions.endAll(failure);
    const parts = [...this.connections, this.lender];
    this.closing = Promise.all(parts.map((part) => part.close(why))).then(() => {});
    return this.closing;
  }

  opened(connection: Connection): void {
    if (connection === this.subscriptions.connection) this.subscriptions.restore();
    if (!this.connections.every(({ state }) => state === 'open')) return;
    this.setStatus('connected');
    this.starting?.resolve();
    this.starting = undefined;
  }

  lost(error: ConnectionError): void {
    // A connection that will not try again reports `failed` next.
    if (this.connections.some(({ state }) => state === 'reconnecting')) this.setStatus('reconnecting', error);
  }

  failed(error: ConnectionError): void {
    this.starting?.reject(error);
    void this.close(error);
  }

  pushed(push: unknown[]): void {
    this.subscriptions.deliver(push);
  }

  private setStatus(status: Status, error?: ConnectionError): void {
    if (this.status === status || this.status === 'closed') return;
    this.status = status;
    // Deferred, so that a callback that throws or closes the client finds no change half made.
    if (!this.starting) queueMicrotask(() => this.onStatus?.(status, error));
  }

  /** The search starts one further on each time, so that idle connections take turns. */
  private leastBusy(): Connection {
    const { connections } = this;
    this.turn = (this.turn + 1) % connections.length;
    let best = connections[this.turn];
    for (const connection of connections) {
      if (connection.state !== 'open') continue;
      if (best.state !== 'open' || connection.load < best.load) best = connection;
    }
    return best;
  }
}
