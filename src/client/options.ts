/** The client's settings, their defaults and their checks. */
import { MAX_CLIENT_NAME_BYTES } from '../protocol/limits.js';
import type { DefaultLifetime } from './commands/lifetime.js';
import type { ConnectionError } from './errors.js';

export const DEFAULT_URL = 'ws://127.0.0.1:7379';
/** setTimeout fires at once when given more. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_CONNECTIONS = 256;

export type Status = 'connected' | 'reconnecting' | 'closed';

/** Where one call's time went. The three parts add up to the whole. */
export interface CallTiming {
  /** Its name, such as `GET`, or `EXEC` for a transaction. */
  readonly command: string;
  /** Waiting for a socket to be open and signed in. It is high if the connection was lost, or `watch` opened one. */
  readonly connectMs: number;
  /** Waiting with a socket open: for this program to finish its turn, or for earlier calls to leave room. */
  readonly sendMs: number;
  /**
   * From handing it to the socket until its reply was read, or it was given up. Undefined if it was never sent. It
   * covers the server, the network, a blocking pop's wait, and a program too busy to read.
   */
  readonly roundTripMs: number | undefined;
  /** What the call rejects with, if it does. */
  readonly error: Error | undefined;
}

export interface ConnectOptions {
  /** Each socket signs in with these before it sends anything else. The user is `default` unless given. */
  user?: string;
  password?: string;
  /** Or with a token. A function is called for each socket, and again before its token expires. */
  token?: string | (() => string | Promise<string>);
  /** What the server calls each of these connections, as in its counts of lost lifetimes. ASCII, with no spaces. */
  name?: string;
  /** PEM certificates to trust for `wss://`, in place of Node's own. A browser goes by its own. */
  ca?: string;
  /** The lifetime of each write that can create a key and states none of its own. */
  lifetime?: DefaultLifetime;
  /**
   * Sockets to spread commands over: each batch goes to the least busy. With more than one, order holds only within
   * a batch. Each holds up to 1,048,576 unanswered commands or 1 GiB of them, with at most 128 MiB in flight.
   * Default 1.
   */
  connections?: number;
  /** Further sockets that may be opened for `watch`, which needs one for each caller. Default 8. */
  maxWatchConnections?: number;
  /** How long a command may take, beyond the wait of a blocking pop. Default 30,000, or Infinity for no limit. */
  timeoutMs?: number;
  /** How long one attempt to connect may take. Default 10,000. */
  connectTimeoutMs?: number;
  /**
   * Drop a connection that stays silent this long although it was pinged. Default 30,000. Only a whole frame ends a
   * silence, so raise this if one value can take longer to arrive.
   */
  silenceTimeoutMs?: number;
  /** Commands that may wait for a lost connection to return. Default 10,000. With 0 they fail at once. */
  maxOfflineCommands?: number;
  /** With false, a lost connection closes the client. */
  reconnect?:
    | boolean
    | {
        /** The first delay, which doubles with each failed attempt. Default 100. */
        minDelayMs?: number;
        /** Default 5,000. */
        maxDelayMs?: number;
        /** Failed attempts in a row before the client closes. No limit by default. */
        maxAttempts?: number;
      };
  /** Told of each change of `status` after `connect`, with the error that caused it, if any. */
  onStatus?: (status: Status, error?: ConnectionError) => void;
  /**
   * Told of each call in a microtask as it settles, with no keys or values. Whatever it throws or rejects with is
   * dropped. Without it, calls are not timed.
   *
   * A transaction is one `EXEC`, and a helper such as `lock` or `update` is the commands that it sends. Not
   * reported: signing in, pings, starting and ending subscriptions, calls refused before they are queued, and the
   * wait of `watch` for a free socket.
   */
  onTiming?: (timing: CallTiming) => unknown;
}

const CONNECT_OPTIONS: (keyof ConnectOptions)[] = [
  'user',
  'password',
  'token',
  'name',
  'ca',
  'lifetime',
  'connections',
  'maxWatchConnections',
  'timeoutMs',
  'connectTimeoutMs',
  'silenceTimeoutMs',
  'maxOfflineCommands',
  'reconnect',
  'onStatus',
  'onTiming',
];

export interface CallOptions {
  /** How long each command may take in all, the wait of a blocking pop included. */
  timeoutMs?: number;
  /** Ends the commands and subscriptions that were started with it. */
  signal?: AbortSignal;
}

/** A client of one node has no replicas, so these change nothing for it. */
export interface ReadOptions {
  /**
   * With `replica`, a read of keys goes to a random replica of their group, or to the primary if none can take it,
   * as just after a restart. It may be stale, keeps no order with other commands, and does not renew an `idleMs`
   * lifetime. `getV`, `touch`, scans, `call`, live queries and helpers such as `update` and `getOrLoad` always use
   * the primary. Default `primary`.
   */
  readFrom?: 'primary' | 'replica';
  /**
   * A replica is used only once it has this client's earlier writes to the keys. The primary takes the read if a
   * write is unanswered, or the replica does not catch up within 50 ms.
   */
  readOwnWrites?: boolean;
}

export interface Settings {
  readonly user: string;
  /** The password or the token. */
  readonly secret: ConnectOptions['token'];
  readonly name: string | undefined;
  readonly connections: number;
  readonly maxWatchConnections: number;
  readonly timeoutMs: number;
  readonly connectTimeoutMs: number;
  readonly silenceTimeoutMs: number;
  readonly maxOfflineCommands: number;
  readonly minDelayMs: number;
  readonly maxDelayMs: number;
  readonly maxAttempts: number;
  readonly onTiming: ConnectOptions['onTiming'];
}

export function checkRange(name: string, value: number, min: number, max: number): number {
  if (typeof value === 'number' && value >= min && value <= max) return value;
  throw new TypeError(`${name} must be a number from ${min} to ${max}, not ${String(value)}`);
}

export function checkCount(name: string, value: number, min: number, max: number): number {
  if (Math.floor(checkRange(name, value, min, max)) === value) return value;
  throw new TypeError(`${name} must be a whole number, not ${value}`);
}

export function checkFlag(name: string, value: boolean | undefined): boolean {
  if (value === undefined || typeof value === 'boolean') return value === true;
  throw new TypeError(`${name} must be true or false`);
}

/** Ignoring another client's `{ NX: true }`, or its seconds in place of options, would run the wrong command. */
export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`Options must be an object with some of: ${known.join(', ')}`);
  }
  for (const name in options) {
    if (!known.includes(name)) throw new TypeError(`Unknown option ${name}. Known: ${known.join(', ')}`);
  }
}

/** The server's own rule. Nobody waits for its answer to the name, so a refusal would go unheard. */
function checkName(name: string): string {
  if (typeof name === 'string' && name.length <= MAX_CLIENT_NAME_BYTES && /^[!-~]+$/.test(name)) return name;
  throw new TypeError(
    `name must be 1 to ${MAX_CLIENT_NAME_BYTES} printable ASCII characters, with no spaces`,
  );
}

export function resolveSettings(options: ConnectOptions, alsoKnown: string[] = []): Settings {
  checkOptions(options, [...CONNECT_OPTIONS, ...alsoKnown]);
  const {
    user,
    password,
    token,
    connections = 1,
    maxWatchConnections = 8,
    timeoutMs = 30_000,
    connectTimeoutMs = 10_000,
    silenceTimeoutMs = 30_000,
    maxOfflineCommands = 10_000,
    reconnect = true,
    onTiming,
  } = options;
  if (onTiming !== undefined && typeof onTiming !== 'function')
    throw new TypeError('onTiming must be a function');
  if (token ? (user ?? password) : user && !password)
    throw new TypeError('Give a user and password, or a token');
  const retry = typeof reconnect === 'boolean' ? { maxAttempts: reconnect ? Infinity : 0 } : reconnect;
  checkOptions(retry, ['minDelayMs', 'maxDelayMs', 'maxAttempts']);
  const { minDelayMs = 100, maxDelayMs = Math.max(5000, minDelayMs), maxAttempts = Infinity } = retry;
  return {
    user: user ?? 'default',
    secret: token ?? password,
    name: options.name === undefined ? undefined : checkName(options.name),
    connections: checkCount('connections', connections, 1, MAX_CONNECTIONS),
    maxWatchConnections: checkCount('maxWatchConnections', maxWatchConnections, 1, MAX_CONNECTIONS),
    timeoutMs: checkRange('timeoutMs', timeoutMs, 1, Infinity),
    connectTimeoutMs: checkRange('connectTimeoutMs', connectTimeoutMs, 1, MAX_TIMER_MS),
    silenceTimeoutMs: checkRange('silenceTimeoutMs', silenceTimeoutMs, 1, MAX_TIMER_MS),
    maxOfflineCommands: checkCount('maxOfflineCommands', maxOfflineCommands, 0, Infinity),
    minDelayMs: checkRange('minDelayMs', minDelayMs, 1, MAX_TIMER_MS),
    maxDelayMs: checkRange('maxDelayMs', maxDelayMs, minDelayMs, MAX_TIMER_MS),
    maxAttempts: checkCount('maxAttempts', maxAttempts, 0, Infinity),
    onTiming,
  };
}

export function parseUrl(url: string | URL): URL {
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (parsed && /^wss?:$/.test(parsed.protocol) && !parsed.href.includes('#')) return parsed;
  throw new TypeError(`The URL must be a ws:// or wss:// address with no fragment, such as ${DEFAULT_URL}`);
}
