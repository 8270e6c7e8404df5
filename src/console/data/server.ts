/** The console's connections to the server that sent it. Credentials live here, in memory, and nowhere else. */
import {
  type Argument,
  type Client,
  connect,
  type ConnectionError,
  type ConnectOptions,
} from '../../client/browser.js';
import type { Status } from '../../client/options.js';
import { printable } from '../../shell/escape.js';
import { parseClients } from './replies.js';

export type Credentials = Pick<ConnectOptions, 'user' | 'password' | 'token'>;
export type BytesClient = Client<Uint8Array, Argument, Uint8Array>;

export interface Server {
  /** For commands that name no key. They never wait for a lock, so the figures go on while one is held. */
  readonly monitor: BytesClient;
  readonly data: BytesClient;
  readonly url: URL;
  /** For the command box, which opens a connection of its own. */
  readonly options: ConnectOptions;
  /** Undefined unless it has signed in. */
  readonly user: string | undefined;
  /** Grows when a connection is lost or comes back. The server may have restarted in between. */
  readonly epoch: number;
  close(): void;
}

const SHARED: ConnectOptions = {
  timeoutMs: 10_000,
  // A button that was pressed during a break must not take effect minutes later.
  maxOfflineCommands: 0,
  reconnect: { minDelayMs: 250, maxDelayMs: 2000 },
};
const SILENCE_MS = 8000;

function socketUrl(): URL {
  const url = new URL('.', location.href);
  url.protocol = location.protocol === 'https:' ? 'wss:' : 'ws:';
  return url;
}

/** The page shows this node, so a cluster's replica must answer reads itself. A read shows any failure of this. */
function readCopies(client: Client): void {
  client.call('READONLY').catch(() => {});
}

/** Rejects with `NOAUTH` if it has no credentials and needs some. `onStatus` speaks for both connections. */
export async function openServer(
  credentials: Credentials,
  onStatus: (status: Status, error?: ConnectionError) => void,
): Promise<Server> {
  const url = socketUrl();
  const options = { ...credentials, name: 'latchkey-console' };
  const clients: Client[] = [];
  let isClosed = false;
  let epoch = 0;
  const close = (): void => {
    isClosed = true;
    for (const client of clients) void client.close();
  };
  const report = (status: Status, error?: ConnectionError): void => {
    epoch++;
    if (isClosed || (status === 'connected' && clients.some((client) => client.status !== status))) return;
    if (status === 'closed') close();
    onStatus(status, error);
  };
  const open = async (more: ConnectOptions = {}): Promise<BytesClient> => {
    const onStatus = (status: Status, error?: ConnectionError): void => {
      if (status === 'connected') readCopies(client);
      report(status, error);
    };
    const client = await connect(url, { ...SHARED, ...options, ...more, onStatus });
    readCopies(client);
    clients.push(client);
    return client.bytes();
  };
  try {
    // One after the other, so that a wrong password counts once toward a lockout.
    const monitor = await open({ silenceTimeoutMs: SILENCE_MS });
    const [self] = parseClients(await monitor.call('CLIENT', 'INFO'));
    const user =
      credentials.password || credentials.token ? printable(decodeURIComponent(self.user)) : undefined;
    return {
      monitor,
      data: await open(),
      url,
      options,
      user,
      close,
      get epoch() {
        return epoch;
      },
    };
  } catch (error) {
    close();
    throw error;
  }
}
