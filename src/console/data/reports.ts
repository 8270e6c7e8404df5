/**
 * The maps that ENTRYLOCKS, PARKED and SLOWLOG GET answer, under the names that the server sends. They name every client,
 * but a key that the caller may not read is null. Keys and client names are cut to 128 bytes.
 */
import type { Reply } from '../../client/browser.js';

export interface Caller {
  /** The connection's CLIENT ID. For housekeeping and live queries it is null, and the name is empty. */
  readonly client: number | null;
  readonly client_name: Reply;
  /** A serving thread's number is `worker` in CLIENT LIST. */
  readonly thread: number;
  /** Its name, EXEC for a transaction, or null. */
  readonly command: Reply;
  /** The distinct keys, absent ones too. `keys` has the first 16. */
  readonly key_count: number;
  readonly keys: (Uint8Array | null)[];
}

/** ENTRYLOCKS HELD has one for each thread that holds a lock. Threads are read in turn, so they are not of one instant. */
export interface Hold extends Caller {
  /**
   * `entries`, or `keyspace` for a hold that keeps out every command that names a key. That is one of two things:
   *
   * - FLUSHALL has closed the gate. Until the commands inside have ended, its `command` is null and they are listed beside
   *   it, except for a serving thread's hold on a single key.
   * - The server runs to completion, where it is the only kind. `held_us` is then for the whole batch. A serving thread's
   *   `command` may be the last that it ran, and the key of a command with only one is not given.
   */
  readonly lock: Reply;
  /** `serving` or `heavy`. */
  readonly pool: Reply;
  /** A serving thread counts from the first lock of its present turn, which is short unless it has stalled. */
  readonly held_us: number;
  /** `expiry`, `eviction`, `compaction`, `snapshot`, `namespaces`, `replication`, `parked callers`, `upkeep`, or null. */
  readonly housekeeping: Reply;
}

/**
 * A key of ENTRYLOCKS CONTENDED. `waits` and `waited_us` halve each minute, and it is forgotten ten minutes after its last
 * wait. The figures of a key with under 1/64 of a thread's waiting may be too low, but are never too high.
 */
export interface Contended {
  readonly key: Uint8Array | null;
  /** Times that a command found it held. One that is woken and beaten to the lock counts again. */
  readonly waits: number;
  /**
   * Summed as each wait ends. Under a steady load, this divided by 86,600,000 is the mean number of commands that are
   * waiting for the key.
   */
  readonly waited_us: number;
  /** How long ago the last wait was. */
  readonly last_wait_ms: number;
  /** The command or housekeeping that held it then, or null. */
  readonly holder: Reply;
}

/** A call of PARKED. Unlike the metrics, that asks each serving thread, and so waits for the busiest. */
export interface Parked extends Caller {
  readonly waited_ms: number;
  /** 0 for none. */
  readonly timeout_ms: number;
}

/**
 * The details of an entry in the slow log. The four parts add up to its whole wait. A key that the reader may not read is
 * `(hidden)` here. In a JSON reply, bytes of a key that are not UTF-8 become U+FFFD.
 */
export interface SlowDetails {
  readonly queue_us: number;
  readonly lock_wait_us: number;
  readonly execution_us: number;
  readonly sync_wait_us: number;
  /** How much of `queue_us` is the estimate of the time before it was read. The true time is between 0 and this. */
  readonly unread_us: number;
  /**
   * Further slow requests that this entry stands for: those that were timed together with it; those that only waited behind
   * it on its connection, until one has waited twice as long; and those of the connections past the first 16 that one stall
   * kept queueing on its worker.
   */
  readonly behind: number;
  /** The connection's CLIENT ID, and the worker that serves it. */
  readonly client_id: number;
  readonly worker: number;
  /** The key whose lock it last waited for. Null, or absent over RESP, if it waited for none or for a lock that has no key. */
  readonly waited_for: Uint8Array | null;
}
