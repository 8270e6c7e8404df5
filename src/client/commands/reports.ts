/**
 * The replies of ENTRYLOCKS and PARKED, which the server sends with names such as `held_us`. They name every client, but
 * a key that the caller may not read is null. Keys and client names are cut to 128 bytes.
 */
import { asInteger } from '../replies.js';

/** One for each thread that holds a lock. Threads are read in turn, so they are not of one instant. */
export interface HeldEntryLock {
  /**
   * `keyspace` is a hold that keeps out every command that names a key. That is one of two things:
   *
   * - FLUSHALL has closed the gate. Until the commands inside have ended, its `command` is null and they are listed
   *   beside it, except for a serving thread's hold on a single key.
   * - The server runs to completion, where it is the only kind. `heldUs` is then for the whole batch. A serving
   *   thread's `command` may be the last that it ran, and the key of a command with only one is not given.
   */
  lock: 'entries' | 'keyspace';
  /** A serving thread's number is `worker` in CLIENT LIST. */
  thread: number;
  pool: 'serving' | 'heavy';
  /** A serving thread counts from the first lock of its present turn, which is short unless it has stalled. */
  heldUs: number;
  /** The connection's CLIENT ID. For housekeeping and live queries it is null, and the name is empty. */
  client: number | null;
  clientName: string;
  /** Its name, EXEC for a transaction, or null. */
  command: string | null;
  /** `expiry`, `eviction`, `compaction`, `snapshot`, `namespaces`, `replication`, `parked callers`, `upkeep`, or null. */
  housekeeping: string | null;
  /** The distinct keys that it holds, absent ones too. */
  keyCount: number;
  /** The first 16. One that the caller may not read is null. */
  keys: (string | null)[];
}

/**
 * `waits` and `waitedUs` halve each minute, and a key is forgotten ten minutes after its last wait. The figures of a
 * key with under 1/64 of a thread's waiting may be too low, but are never too high.
 */
export interface ContendedKey {
  /** Null if the caller may not read it. */
  key: string | null;
  /** Times that a command found it held. One that is woken and beaten to the lock counts again. */
  waits: number;
  /**
   * The time that they lost, summed as each wait ends. Under a steady load, this divided by 86,600,000 is the mean
   * number of commands that are waiting for the key.
   */
  waitedUs: number;
  /** How long ago the last wait was. */
  lastWaitMs: number;
  /** The command or housekeeping that held it then, or null. */
  holder: string | null;
}

/** A blocking call that is waiting. Unlike the metrics, PARKED asks each serving thread, and so waits for the busiest. */
export interface ParkedCall {
  /** The connection's CLIENT ID. */
  client: number;
  clientName: string;
  /** The connection's `worker` in CLIENT LIST. */
  thread: number;
  command: string;
  /** The distinct keys that it waits on. */
  keyCount: number;
  /** The first 16. One that the caller may not read is null. */
  keys: (string | null)[];
  waitedMs: number;
  /** 0 for none. */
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
