// The soak's two servers, seen from outside.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../../src/client/index.js';
import type { ServerOptions } from '../../src/config/settings.js';

export interface Node {
  readonly pid: number;
  readonly url: string;
  readonly respPort: number;
  /** Resolves with what the leak check found, or with nothing. */
  stop(): Promise<string>;
}

export async function startNode(options: ServerOptions): Promise<Node> {
  const child = fork(new URL('node.ts', import.meta.url), [
    JSON.stringify({ ...options, port: 0, respPort: 0 }),
  ]);
  const died = (code: number | null, signal: string | null): never => {
    throw new Error(`a server ended by itself (${signal ?? code})`);
  };
  child.on('exit', died);
  const [address] = await once(child, 'message');
  return {
    ...address,
    pid: child.pid,
    async stop() {
      child.send('stop');
      const [found] = await once(child, 'message');
      child.off('exit', died).kill('SIGKILL');
      return found;
    },
  };
}

export async function info(store: Client, field: string): Promise<number> {
  const report = Buffer.from((await store.call('INFO')) as Uint8Array).toString();
  return Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(report)?.[1]);
}

const READERS: Record<string, (store: Client, key: string) => Promise<unknown>> = {
  string: (store, key) => store.get(key),
  list: (store, key) => store.lRange(key, 0, -1),
  hash: (store, key) => store.hGetAll(key),
  set: async (store, key) => [...(await store.sMembers(key))].sort(),
  zset: (store, key) => store.call('ZRANGE', key, 0, -1, 'WITHSCORES'),
  queue: (store, key) => store.call('QDEAD', key),
};

async function describe(store: Client, key: string): Promise<unknown> {
  const [type, deadline] = await Promise.all([store.call('TYPE', key), store.call('PEXPIRETIME', key)]);
  return [type, deadline, await READERS[type as string]?.(store, key)];
}

const KEYS_AT_ONCE = 500;

/** Every key that either has, by type, deadline and value. Nothing may be writing, or about to expire. */
export async function compare(
  primary: Client,
  replica: Client,
): Promise<{ keys: number; differing: string[] }> {
  const lists = await Promise.all([primary, replica].map((store) => store.call('KEYS', '*')));
  const keys = [...new Set((lists.flat() as Uint8Array[]).map((key) => Buffer.from(key).toString()))];
  const differing: string[] = [];
  for (let from = 0; from < keys.length; from += KEYS_AT_ONCE) {
    const check = async (key: string): Promise<void> => {
      const [ours, theirs] = await Promise.all([describe(primary, key), describe(replica, key)]);
      if (!isDeepStrictEqual(ours, theirs)) differing.push(key);
    };
    await Promise.all(keys.slice(from, from + KEYS_AT_ONCE).map(check));
  }
  return { keys: keys.length, differing };
}
