/** Draws a uniform sample of a running store's live keys, as one stretch of the ring of their hashes. */
import { randomInt } from 'node:crypto';
import type { Client } from '../../client/client.js';

export interface SampledKey {
  /** Its first `KEPT_KEY_BYTES`, as latin1 text. */
  readonly key: string;
  readonly type: string;
  readonly sizeBytes: number;
  /** Negative for a permanent entry. */
  readonly leftMs: number;
}

export interface Sample {
  readonly keys: readonly SampledKey[];
  /** The chance that each key of the store had of being in the sample. It is 1 for a full count. */
  readonly fraction: number;
  /** Where a further sample would start, to share no key with this one. */
  readonly next: number;
}

/** Room for the longest declared prefix and what is nested under it. */
const KEPT_KEY_BYTES = 512;
const POSITIONS = 2 ** 32;
/** Enough to go to the heavy pool, and few enough to hold a run-to-completion store for only a moment. */
const KEYS_PER_CALL = 2000;

type Described = [key: Uint8Array, type: string, sizeBytes: number, leftMs: number | bigint];
type Page = [reached: number, entries: (Described | [key: Uint8Array])[]];

/** Not through a Buffer: asking a small array for its ArrayBuffer makes V8 allocate one. */
function keptOf(key: Uint8Array): string {
  return Reflect.apply(
    String.fromCharCode,
    null,
    key.length > KEPT_KEY_BYTES ? key.subarray(0, KEPT_KEY_BYTES) : key,
  );
}

/**
 * Waits for the command that held the key, up to the client's timeout of 30 s. Leaving such keys out would hide the busiest
 * and biggest entries. None of these three commands counts as a use.
 */
async function describeHeld(client: Client, key: Uint8Array): Promise<Described> {
  const replies = await client.transaction((tx) => [
    tx.call('TYPE', key),
    tx.call('MEMORY', 'USAGE', key),
    tx.call('PTTL', key),
  ]);
  return [key, ...replies] as Described;
}

/** Goes round from `start` until it has `wanted` keys. A store with no more than that is counted in full. */
export async function takeSample(
  client: Client,
  wanted: number,
  start = randomInt(POSITIONS),
): Promise<Sample> {
  const keys: SampledKey[] = [];
  let position = start;
  let covered = 0;
  // Asking for one key more lets a store of exactly `wanted` keys come full circle.
  while (covered < POSITIONS && keys.length <= wanted) {
    const end = position < start ? start : POSITIONS;
    const count = Math.min(KEYS_PER_CALL, Math.max(wanted - keys.length, 64));
    const [reached, entries] = (await client.call('KEYSAMPLE', position, end, count)) as Page;
    const free = entries.filter((entry) => entry.length > 1) as Described[];
    const held = entries.filter((entry) => entry.length === 1).map(([key]) => describeHeld(client, key));
    for (const [key, type, sizeBytes, leftMs] of [...free, ...(await Promise.all(held))]) {
      if (type === 'none') continue;
      keys.push({
        key: keptOf(key),
        type,
        sizeBytes,
        leftMs: Number(leftMs),
      });
    }
    covered += reached - position;
    position = reached % POSITIONS;
  }
  return { keys, fraction: covered / POSITIONS, next: position };
}
