/** What doctor asks a server. Each answer comes from counters, so the cost does not grow with the store. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/client.js';
import type { Reply } from '../../client/command.js';
import { OutcomeUnknownError, ReplyError, TimeoutError } from '../../client/errors.js';
import type { Registry } from '../../config/registry.js';
import type { NamespaceStats } from '../../keyspace/namespaces/report.js';
import { asBuffer } from '../../protocol/bytes.js';
import { printable } from '../../shell/escape.js';
import { CannotCheck } from './finding.js';

export const ANSWER_WITHIN_MS = 10_000;
const MOST_LARGE_KEYS = 1000;

/** Gives the answer, or throws CannotCheck with the reason that there is none. */
export type Answer<Value> = () => Value;

/** As latin1 text. Null if the caller may not read it. */
export type Key = string | null;

export interface LargeKeys {
  readonly total: number;
  readonly unlisted: number;
  readonly largest: { key: Key; type: string; bytes: number; elements: number }[];
}

export interface HeldLock {
  readonly lock: 'entries' | 'keyspace';
  readonly held_us: number;
  readonly client_name: string;
  readonly command: string | null;
  readonly housekeeping: string | null;
  readonly keys: Key[];
}

export interface ContendedKey {
  readonly key: Key;
  readonly waited_us: number;
  readonly holder: string | null;
}

export interface Evidence {
  readonly info: Answer<Info>;
  readonly registry: Answer<Registry | null>;
  readonly namespaces: Answer<NamespaceStats[]>;
  readonly largeKeys: Answer<LargeKeys>;
  readonly held: Answer<HeldLock[]>;
  readonly contended: Answer<ContendedKey[]>;
  /** The namespaces as they were when `--watch` began. */
  readonly earlier?: { readonly seconds: number; readonly namespaces: Answer<NamespaceStats[]> };
}

/**
 * The fields of INFO. Besides those of docs/memory.md and docs/persistence.md, the checks read these:
 *
 *   access_file, tls                 1 if there is one
 *   anonymous_rights                 the most that a caller may do without signing in: none, read, write or admin
 *   loopback_only, any_origin        1 if `host` is a loopback address; 1 if `allow-origin` has `*`
 *   memory_resident_when_full        about what would be resident at the ceiling
 *   memory_swapped                   bytes of the process in swap, or -1 if the system does not say
 *   group                            the node's group, if it is in one
 *   lease_held, lease_lost_because   on a group's primary: 1 while it may acknowledge writes, and otherwise the cause
 *   replicas_lacking                 how many more replicas `min-replicas-to-write` needs
 */
export class Info {
  private readonly fields: Map<string, string>;

  constructor(report: string) {
    this.fields = new Map([...report.matchAll(/^(\w+):(.*)\r$/gm)].map(([, name, value]) => [name, value]));
  }

  text(name: string): string {
    const value = this.fields.get(name);
    if (value === undefined) throw new CannotCheck(`The server's INFO has no ${name}.`, UPGRADE);
    return printable(value);
  }

  /** For a field that only some nodes have. */
  optional(name: string): string | undefined {
    return this.fields.has(name) ? this.text(name) : undefined;
  }

  number(name: string): number {
    return Number(this.text(name));
  }
}

const UPGRADE = 'Upgrade the server to the version of this command.';

const utf8 = (latin1: string): string => Buffer.from(latin1, 'latin1').toString();

/** Bytes become latin1 text, which loses nothing, and maps become objects. */
function plain(reply: Reply): unknown {
  if (reply instanceof Uint8Array) return asBuffer(reply).toString('latin1');
  if (reply instanceof Map) return Object.fromEntries([...reply].map((pair) => pair.map(plain)));
  if (typeof reply === 'bigint') return Number(reply);
  return Array.isArray(reply) ? reply.map(plain) : reply;
}

/** Throws the error itself if no check could be made after it. */
function excuseFor(failure: unknown, command: string): CannotCheck {
  // The client takes a command that is sent by name for a write, and none of these is one.
  const error = failure instanceof OutcomeUnknownError ? failure.cause : failure;
  if (error instanceof TimeoutError) {
    return new CannotCheck(
      `The server did not answer ${command} within ${ANSWER_WITHIN_MS / 1000} seconds.`,
      'Look in the metrics for a stalled worker, and at latchkey_oldest_unsafe_write_seconds: under flush always, ' +
        'every reply waits for the disk.',
    );
  }
  if (!(error instanceof ReplyError)) throw error;
  if (error.code === 'NOAUTH')
    throw new Error('the server needs a sign-in: give --user with LATCHKEY_PASSWORD, or set LATCHKEY_TOKEN');
  if (error.code === 'NOPERM')
    return new CannotCheck(
      `This caller may not run ${command}.`,
      'Give it the class "monitor" in the access file.',
    );
  const remedy = /unknown (sub)?command/i.test(error.message) ? UPGRADE : undefined;
  return new CannotCheck(`The server refused ${command}: ${printable(error.message)}`, remedy);
}

export async function gather(client: Client, watchSeconds: number | undefined): Promise<Evidence> {
  async function ask<Value>(command: string, read = (it: never): Value => it): Promise<Answer<Value>> {
    const [name, ...args] = command.split(' ');
    try {
      const value = read(plain(await client.call(name, ...args)) as never);
      return () => value;
    } catch (error) {
      const excuse = excuseFor(error, command);
      return () => {
        throw excuse;
      };
    }
  }
  const askNamespaces = (): Promise<Answer<NamespaceStats[]>> =>
    ask('NAMESPACE STATS', (rows: NamespaceStats[]) =>
      rows.map((it) => ({ ...it, prefix: utf8(it.prefix) })),
    );

  let earlier;
  if (watchSeconds !== undefined) {
    earlier = { seconds: watchSeconds, namespaces: await askNamespaces() };
    await sleep(watchSeconds * 1000);
  }
  const [held, contended, largeKeys, namespaces, registry, info] = await Promise.all([
    ask<HeldLock[]>('ENTRYLOCKS HELD'),
    ask<ContendedKey[]>('ENTRYLOCKS CONTENDED'),
    ask<LargeKeys>(`LARGEKEYS ${MOST_LARGE_KEYS}`),
    askNamespaces(),
    ask('NAMESPACE REGISTRY', (json: string | null) => JSON.parse(utf8(json ?? 'null')) as Registry | null),
    ask('INFO', (report: string) => new Info(utf8(report))),
  ]);
  return { info, registry, namespaces, largeKeys, held, contended, earlier };
}
