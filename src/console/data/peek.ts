import { recordOf } from './replies.js';
import { count, counted, duration } from './figures.js';
import type { BytesClient } from './server.js';

/** Some of the bytes, and how many there are in all. */
export type Piece = [bytes: Uint8Array, length: number];

/** The reply of KEYPEEK. */
export interface Peek {
  /** As TYPE gives it. */
  readonly type: string;
  /** The entry's size in memory. */
  readonly bytes: number;
  /** Time to its earlier deadline, or -1. */
  readonly ttlMs: number | bigint;
  /** Its idle time, or 0. */
  readonly idleMs: number;
  /** A string's bytes, or the number of items. */
  readonly length: number;
  /**
   * COUNT items (10) from the index FROM (0), with each piece cut to BYTES (256). An item is an element, a member, a field and
   * its value, or a member and its score. A string is one item, from the byte FROM, and a queue or claim has none. A hash or
   * set that changes between two calls may change its order.
   */
  readonly items: [Piece, (Piece | number)?][];
}

/** What the length of each type counts. */
export const UNITS: Record<string, string> = {
  string: 'byte',
  list: 'element',
  hash: 'field',
  set: 'member',
  zset: 'member',
  queue: 'job',
  claim: '',
};

export async function peek(
  client: BytesClient,
  key: Uint8Array,
  from = 0,
  items = 0,
  mostBytes = 0,
): Promise<Peek | null> {
  const reply = await client.call('KEYPEEK', key, 'FROM', from, 'COUNT', items, 'BYTES', mostBytes);
  return reply === null ? null : recordOf<Peek>(reply);
}

export function lengthOf({ type, length }: Peek): string {
  return UNITS[type] ? counted(length, UNITS[type]) : count(NaN);
}

export function lifetimeOf({ ttlMs, idleMs }: Peek): string {
  if (ttlMs === -1) return 'permanent';
  return duration(Number(ttlMs)) + (idleMs > 0 ? ' if idle' : '');
}
