/** The few calls that a cluster makes to etcd, through the JSON gateway that etcd 3.4 and later serve under /v3. */
import { readFileSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { readPasswordFile } from '../config/password-file.js';
import type { Settings } from '../config/settings.js';

export type EtcdAccess = Pick<Settings, 'etcd'> &
  Partial<Pick<Settings, 'etcdUser' | 'etcdPasswordFile' | 'tlsCa' | 'tlsCert' | 'tlsKey'>>;

export interface Entry {
  readonly key: string;
  /** Undefined in a watch's report of a deletion. */
  readonly text: string | undefined;
  /** Of its latest change. */
  readonly revision: number;
  readonly lease: string | undefined;
}

export interface Reading {
  readonly entries: Entry[];
  readonly revision: number;
  /** It rises when etcd's own leader changes. */
  readonly term: string;
}

/** Holds if the key was last changed at this revision, or with 0, if it is absent. */
export type Guard = readonly [key: string, revision: number];
/** With no text, a deletion. */
export type Write = readonly [key: string, text?: string, lease?: string];

export class EtcdError extends Error {
  constructor(
    message: string,
    /** gRPC's, if etcd answered. */
    readonly code?: number,
  ) {
    super(message);
  }
}

// The gateway sends bytes as base64 and 64-bit numbers as text, and leaves out whatever is zero or empty.
interface WireEntry {
  key: string;
  value?: string;
  mod_revision: string;
  lease?: string;
}

interface Reply {
  header?: { revision: string; raft_term: string };
  kvs?: WireEntry[];
  events?: { type?: 'DELETE'; kv: WireEntry }[];
  succeeded?: boolean;
  canceled?: boolean;
  cancel_reason?: string;
  ID?: string;
  TTL?: string;
  grantedTTL?: string;
  token?: string;
}

interface Envelope extends Reply {
  /** In a stream, each reply is wrapped in this. */
  result?: Reply;
  error?: string | { message: string; code?: number; grpc_code?: number };
  message?: string;
  code?: number;
}

const NOT_FOUND = 5;
const PROBE_IDLE_AFTER_MS = 10_000;
const STALE_TOKEN = /invalid auth token|revision of auth store is old/;

const encode = (plain: string): string => Buffer.from(plain).toString('base64');
const decode = (base64 = ''): string => Buffer.from(base64, 'base64').toString();

/** A key that ends in a slash stands for all under it. '0' is the character after '/'. */
const span = (key: string): object =>
  key.endsWith('/') ? { key: encode(key), range_end: encode(`${key.slice(0, -1)}0`) } : { key: encode(key) };

function entryOf(wire: WireEntry, isDeleted = false): Entry {
  return {
    key: decode(wire.key),
    text: isDeleted ? undefined : decode(wire.value),
    revision: Number(wire.mod_revision),
    lease: wire.lease,
  };
}

function unwrap(body: string): Reply {
  let envelope: Envelope;
  try {
    envelope = Object(JSON.parse(body)) as Envelope;
  } catch {
    envelope = {};
  }
  const { error, message, code, result = envelope } = envelope;
  if (typeof error === 'object') throw new EtcdError(error.message, error.grpc_code ?? error.code);
  if (code !== undefined) throw new EtcdError(`${message ?? error}`, code);
  if (!result.header)
    throw new EtcdError(`the answer is not that of etcd 3.4 or later: ${JSON.stringify(body.slice(0, 120))}`);
  return result;
}

function contentsOf(setting: string, path: string | undefined): string | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path, 'utf8');
  } catch (error) {
    throw new Error(`${setting} cannot be read: ${(error as Error).message}`);
  }
}

export class Etcd {
  private readonly endpoints: readonly string[];
  private readonly plain = new http.Agent({ keepAlive: true });
  private readonly secure: https.Agent;
  private readonly login: { name: string; password: string } | undefined;
  private token: string | undefined;
  /** The endpoint that is tried first. */
  private favourite = 0;
  /** Ends the watch, whose endpoint has failed if another has become the favourite. */
  private dropWatch = (): void => {};
  private isClosed = false;

  /** `timeoutMs` is for one request to one endpoint. */
  constructor(
    access: EtcdAccess,
    private readonly timeoutMs: number,
  ) {
    this.endpoints = access.etcd;
    this.secure = new https.Agent({
      keepAlive: true,
      ca: contentsOf('tls-ca', access.tlsCa),
      cert: contentsOf('tls-cert', access.tlsCert),
      key: contentsOf('tls-key', access.tlsKey),
    });
    const file = access.etcdPasswordFile;
    const password = file === undefined ? '' : readPasswordFile(file, 'etcd-password-file');
    this.login = access.etcdUser === undefined ? undefined : { name: access.etcdUser, password };
  }

  /** Linearizable: a majority of etcd's members vouch for it. */
  async read(key: string): Promise<Reading> {
    const { header, kvs = [] } = await this.call('kv/range', span(key));
    return {
      entries: kvs.map((it) => entryOf(it)),
      revision: Number(header!.revision),
      term: header!.raft_term,
    };
  }

  /**
   * Makes all the writes if all the guards hold. After a rejection they may have been made, or may yet be. So may they
   * have after `false`, by an attempt at another endpoint: only what is read back tells.
   */
  async change(guards: readonly Guard[], writes: readonly Write[]): Promise<boolean> {
    const { succeeded = false } = await this.call('kv/txn', {
      compare: guards.map(([key, revision]) => ({
        key: encode(key),
        target: 'MOD',
        result: 'EQUAL',
        mod_revision: `${revision}`,
      })),
      success: writes.map(([key, value, lease]) =>
        value === undefined
          ? { request_delete_range: { key: encode(key) } }
          : { request_put: { key: encode(key), value: encode(value), lease } },
      ),
    });
    return succeeded;
  }

  async grant(seconds: number): Promise<string> {
    return (await this.call('lease/grant', { TTL: seconds })).ID!;
  }

  /** The seconds that the lease now has, which are 0 if it has ended. */
  async keepAlive(lease: string): Promise<{ seconds: number; term: string }> {
    const { TTL = 0, header } = await this.call('lease/keepalive', { ID: lease });
    return { seconds: Math.max(0, Number(TTL)), term: header!.raft_term };
  }

  async timeLeft(lease: string): Promise<{ seconds: number; granted: number }> {
    const { TTL = 0, grantedTTL = 0 } = await this.call('lease/timetolive', { ID: lease });
    return { seconds: Number(TTL), granted: Number(grantedTTL) };
  }

  async revoke(lease: string): Promise<void> {
    await this.call('lease/revoke', { ID: lease }).catch((error: EtcdError) => {
      if (error.code !== NOT_FOUND) throw error;
    });
  }

  /** Yields the changes after a revision, never a part of a transaction's. One at a time. It ends only by throwing. */
  async *watch(key: string, after: number, ending: AbortController): AsyncGenerator<Entry[], never> {
    const { signal } = ending;
    this.dropWatch = () => ending.abort();
    const endpoint = this.endpoints[this.favourite];
    const body = { create_request: { ...span(key), start_revision: `${after + 1}` } };
    let response: IncomingMessage | undefined;
    try {
      response = await this.post(endpoint, 'watch', body, signal);
      response.socket.setKeepAlive(true, PROBE_IDLE_AFTER_MS);
      const lines = createInterface({ input: response, signal });
      response.on('close', () => lines.close());
      for await (const line of lines) {
        const { events, canceled, cancel_reason: reason = 'its revision is compacted' } = unwrap(line);
        if (canceled) throw new Error(`the watch was cancelled: ${reason}`);
        if (events) yield events.map(({ type, kv }) => entryOf(kv, type === 'DELETE'));
      }
      throw new Error('the watch has ended');
    } catch (error) {
      throw new EtcdError(`etcd at ${endpoint}: ${(error as Error).message}`);
    } finally {
      response?.on('error', () => {}).destroy();
    }
  }

  /** Calls under way reject. */
  close(): void {
    this.isClosed = true;
    this.plain.destroy();
    this.secure.destroy();
  }

  private async call(path: string, body: object): Promise<Reply> {
    const failures = [];
    const first = this.favourite;
    for (let tried = 0; tried < this.endpoints.length; tried++) {
      const index = (first + tried) % this.endpoints.length;
      try {
        const reply = await this.callSignedIn(this.endpoints[index], path, body);
        if (tried > 0 && this.favourite !== index) {
          this.favourite = index;
          this.dropWatch();
        }
        return reply;
      } catch (error) {
        const { message, code } = error as EtcdError;
        if (code === NOT_FOUND) throw error;
        failures.push(`etcd at ${this.endpoints[index]}: ${message || code}`);
      }
    }
    throw new EtcdError(failures.join('; '));
  }

  private async callSignedIn(endpoint: string, path: string, body: object): Promise<Reply> {
    if (!this.login || this.token !== undefined) {
      try {
        return await this.exchange(endpoint, path, body);
      } catch (error) {
        if (!this.login || !STALE_TOKEN.test((error as Error).message)) throw error;
        this.token = undefined;
      }
    }
    this.token = (await this.exchange(endpoint, 'auth/authenticate', this.login)).token;
    return this.exchange(endpoint, path, body);
  }

  private async exchange(endpoint: string, path: string, body: object): Promise<Reply> {
    const signal = AbortSignal.timeout(this.timeoutMs);
    try {
      return unwrap(await text(await this.post(endpoint, path, body, signal)));
    } catch (error) {
      throw signal.aborted ? new Error(`no answer within ${this.timeoutMs} ms`) : error;
    }
  }

  private post(endpoint: string, path: string, body: object, signal: AbortSignal): Promise<IncomingMessage> {
    if (this.isClosed) return Promise.reject(new Error('the connection is closed'));
    const [transport, agent] = endpoint.startsWith('https:') ? [https, this.secure] : [http, this.plain];
    const headers = {
      'content-type': 'application/json',
      // A member that is cut off from the others then refuses, and ends its watches, in place of going quiet.
      'grpc-metadata-hasleader': 'true',
      ...(this.token !== undefined && path !== 'auth/authenticate' && { authorization: this.token }),
    };
    return new Promise((resolve, reject) => {
      transport
        .request(`${endpoint}/v3/${path}`, { method: 'POST', agent, headers, signal }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  }
}
