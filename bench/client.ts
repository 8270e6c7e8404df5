// An ordinary client on either server's RESP port, for what is not timed and whose replies cannot be known beforehand.

import { Redis } from 'ioredis';
import type { Server } from './servers.js';

export async function withClient<Result>(
  server: Server,
  work: (client: Redis) => Promise<Result>,
): Promise<Result> {
  const client = new Redis({ host: '127.0.0.1', port: server.respPort, retryStrategy: () => null });
  return work(client).finally(() => client.disconnect());
}

export async function infoNumber(client: Redis, field: string): Promise<number> {
  const line = new RegExp(`^${field}:(\\d+)`, 'm').exec(await client.info());
  if (!line) throw new Error(`INFO has no ${field}`);
  return Number(line[1]);
}

export function askInfo(server: Server, field: string): Promise<number> {
  return withClient(server, (client) => infoNumber(client, field));
}

const KEYS_A_READ = 1000;

export function readKeys(server: Server, names: readonly string[]): Promise<(string | null)[]> {
  return withClient(server, async (client) => {
    const values: (string | null)[] = [];
    for (let first = 0; first < names.length; first += KEYS_A_READ)
      values.push(...(await client.mget(names.slice(first, first + KEYS_A_READ))));
    return values;
  });
}
