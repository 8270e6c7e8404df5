/**
 * The maps that ENTRYLOCKS, PARKED and SLOWLOG GET answer, under the names that the server sends. The fields of the first
 * two are described in client/commands/reports.ts.
 */
import type { Reply } from '../../client/browser.js';

export interface Caller {
  readonly client: number | null;
  readonly client_name: Reply;
  readonly thread: number;
  readonly command: Reply;
  readonly key_count: number;
  readonly keys: (Uint8Array | null)[];
}

export interface Hold extends Caller {
  readonly lock: Reply;
  readonly pool: Reply;
  readonly held_us: number;
  readonly housekeeping: Reply;
}

export interface Contended {
  readonly key: Uint8Array | null;
  readonly waits: number;
  readonly waited_us: number;
  readonly last_wait_ms: number;
  readonly holder: Reply;
}

export interface Parked extends Caller {
  readonly waited_ms: number;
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
