/** What the server knows exactly, beside the sample. */
import type { Client } from '../../client/client.js';
import type { Reply } from '../../client/command.js';
import type { Posture, Registry } from '../../config/registry.js';
import { asBuffer } from '../../protocol/bytes.js';
import { printable } from '../../shell/escape.js';

/** The server's own counters. They include keys past their deadline that the sweep has yet to reach. */
export interface Counted {
  readonly keys: number;
  readonly permanentKeys: number;
  readonly bytes: number;
}

/** One client's writes to one namespace since the server started. */
export interface Writer {
  readonly client: string;
  readonly neverTimed: number;
  readonly lostLifetime: number;
  readonly tooLong: number;
}

export interface Memory {
  readonly whenFull: Posture;
  readonly usedBytes: number;
  readonly ceilingBytes: number;
}

/** Which part of a larger whole the server holds. */
export interface Part {
  readonly role: 'primary' | 'replica';
  readonly group?: string;
  /** Of a replica. */
  readonly isLinkUp?: boolean;
}

export interface StoreFacts {
  /** Undefined for a primary that is in no group. */
  readonly node?: Part;
  readonly memory: Memory;
  readonly registry: Registry | undefined;
  /** By the server's declared prefixes. The empty one stands for all undeclared keys. */
  readonly counted: ReadonlyMap<string, Counted>;
  readonly writers: ReadonlyMap<string, Writer[]>;
}

type Fields = Record<string, string | undefined>;

function textOf(reply: Reply | undefined): string {
  return reply instanceof Uint8Array ? asBuffer(reply).toString() : String(reply ?? '');
}

function recordsOf(reply: Reply): Record<string, Reply>[] {
  return (reply as Map<Reply, Reply>[]).map((map) =>
    Object.fromEntries([...map].map(([name, value]) => [textOf(name), value])),
  );
}

function partOf({ role, group: name, master_link_status }: Fields): Part | undefined {
  const group = name && printable(name);
  if (role === 'slave') return { role: 'replica', group, isLinkUp: master_link_status === 'up' };
  return group === undefined ? undefined : { role: 'primary', group };
}

function memoryOf(fields: Fields): Memory {
  return {
    whenFull: fields.when_full as Posture,
    usedBytes: Number(fields.used_memory),
    ceilingBytes: Number(fields.maxmemory),
  };
}

function countedOf(stats: Reply): Map<string, Counted> {
  return new Map(
    recordsOf(stats).map((row) => [
      textOf(row.prefix),
      { keys: Number(row.keys), permanentKeys: Number(row['permanent-keys']), bytes: Number(row.bytes) },
    ]),
  );
}

function writersOf(reply: Reply): Map<string, Writer[]> {
  const writers = new Map<string, Writer[]>();
  for (const row of recordsOf(reply)) {
    const writer = {
      client: textOf(row.client),
      neverTimed: Number(row['never-timed']),
      lostLifetime: Number(row['lost-lifetime']),
      tooLong: Number(row['too-long']),
    };
    writers.set(textOf(row.prefix), [...(writers.get(textOf(row.prefix)) ?? []), writer]);
  }
  return writers;
}

export async function readStoreFacts(client: Client): Promise<StoreFacts> {
  const [info, registry, stats, writers] = await Promise.all([
    client.call('INFO', 'memory', 'replication'),
    client.call('NAMESPACE', 'REGISTRY'),
    client.call('NAMESPACE', 'STATS'),
    client.call('NAMESPACE', 'WRITERS'),
  ]);
  const fields: Fields = Object.fromEntries(
    textOf(info)
      .split('\r\n')
      .map((line) => line.split(/:(.*)/)),
  );
  return {
    node: partOf(fields),
    memory: memoryOf(fields),
    registry: registry === null ? undefined : (JSON.parse(textOf(registry)) as Registry),
    counted: countedOf(stats),
    writers: writersOf(writers),
  };
}

/** Whether the server gives a prefix the same keys as this registry does, so that its counters apply. */
export function sharesKeys(facts: StoreFacts, registry: Registry | undefined, prefix: string): boolean {
  const within = (some: Registry | undefined): string =>
    JSON.stringify(
      (some?.namespaces ?? [])
        .map((rule) => rule.prefix)
        .filter((other) => other.startsWith(prefix))
        .sort(),
    );
  return within(facts.registry) === within(registry);
}
