/** The replies of ENTRYLOCKS and PARKED, which docs/latency.md describes. A key is null if the caller may not read it. */
import { asInteger } from '../replies.js';

export interface HeldEntryLock {
  lock: 'entries' | 'keyspace';
  thread: number;
  pool: 'serving' | 'heavy';
  heldUs: number;
  client: number | null;
  clientName: string;
  command: string | null;
  housekeeping: string | null;
  keyCount: number;
  keys: (string | null)[];
}

export interface ContendedKey {
  key: string | null;
  waits: number;
  waitedUs: number;
  lastWaitMs: number;
  holder: string | null;
}

export interface ParkedCall {
  client: number;
  clientName: string;
  thread: number;
  command: string;
  keyCount: number;
  keys: (string | null)[];
  waitedMs: number;
  timeoutMs: number;
}

/** A key in a report may be cut in the middle of a character, or be no text at all. */
const lenient = new TextDecoder('utf-8', { ignoreBOM: true });

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** Maps become objects, and byte strings text. */
export function asReport<Report>(reply: unknown): Report {
  if (reply instanceof Uint8Array) return lenient.decode(reply) as Report;
  if (Array.isArray(reply)) return reply.map(asReport) as Report;
  if (!(reply instanceof Map)) return asInteger(reply) as Report;
  const fields = Array.from(reply as Map<string, unknown>, ([name, value]) => [
    camelCase(name),
    asReport(value),
  ]);
  return Object.fromEntries(fields) as Report;
}
