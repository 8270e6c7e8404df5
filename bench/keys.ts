// Turns a workload's keys into one script for each connection.
//
// Each key belongs to one connection. The order in which a server interleaves connections then changes no reply, and
// so the exact reply to every command, even an INCR, is known in advance.

import type { Endpoint } from './load/connection.js';
import { Pool } from './load/pool.js';
import { encodeScript, encodeSteps, type Script } from './load/script.js';
import type { Step, Wire } from './load/wire.js';
import { type Key, setValue, type Workload } from './workloads.js';

export type Shape = Pick<Workload, 'keys' | 'valueBytes' | 'connections' | 'batchSize'> & {
  readonly firstKey?: number;
};

class NumberedKey implements Key {
  readonly name: string;
  private readonly digits: string;

  constructor(
    readonly number: number,
    private readonly valueBytes: number,
  ) {
    this.digits = String(number);
    this.name = 'key:000000000000'.slice(0, -this.digits.length) + this.digits;
  }

  value(version = 0): string {
    return ''.padEnd(this.valueBytes, `v${version}:${this.digits};`);
  }
}

/** Names match those of `valkey-benchmark -r`, whose reads therefore hit as well. */
export function makeKey(number: number, valueBytes: number): Key {
  return new NumberedKey(number, valueBytes);
}

function keysOf(connection: number, { keys, valueBytes, connections, firstKey = 0 }: Shape): Key[] {
  const owned: Key[] = [];
  for (let at = connection; at < keys; at += connections) owned.push(makeKey(firstKey + at, valueBytes));
  return owned;
}

/** Fisher-Yates with a seeded Lehmer generator, so that both servers get the same order. */
export function shuffle<Item>(items: Item[], seed: number): Item[] {
  const modulus = 2 ** 31 - 1;
  let state = ((seed + 1) * 2_654_435_761) % modulus;
  for (let last = items.length - 1; last > 0; last--) {
    state = (state * 48_271) % modulus;
    const pick = Math.floor((state / modulus) * (last + 1));
    [items[last], items[pick]] = [items[pick], items[last]];
  }
  return items;
}

function perConnection(shape: Shape, script: (keys: Key[], connection: number) => Script): Script[] {
  return Array.from({ length: shape.connections }, (_, connection) =>
    script(keysOf(connection, shape), connection),
  );
}

/** Every key once, in order. */
export function eachKey(wire: Wire, shape: Shape, step: (key: Key) => Step | Step[]): Script[] {
  return perConnection(shape, (keys) => {
    const steps: Step[] = [];
    for (const key of keys) {
      const made = step(key);
      if (Array.isArray(made)) steps.push(...made);
      else steps.push(made);
    }
    return encodeScript(wire, steps, shape.batchSize);
  });
}

/**
 * One pass: every key `visits` times, in uniformly random order. Independent draws would miss a seventh of the keys
 * in a pass of this length, and repeating that pass would then flatter the caches.
 */
export function randomPass(wire: Wire, workload: Workload): Script[] {
  return perConnection(workload, (keys, connection) => {
    const visited = new Uint32Array(keys.length);
    const order: number[] = [];
    for (let at = 0; at < keys.length * workload.visits; at++) order.push(at % keys.length);
    shuffle(order, connection);
    return encodeSteps(wire, order.length, workload.batchSize, (at) =>
      workload.step(keys[order[at]], visited[order[at]]++),
    );
  });
}

/** Gives every key its first value. */
export async function fillKeys(server: Endpoint, shape: Shape): Promise<void> {
  const pool = await Pool.open(server, shape.connections);
  await pool.run(eachKey(server.wire, shape, setValue));
  pool.close();
}
