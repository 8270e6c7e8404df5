import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import type { ServerOptions } from '../../src/config/settings.js';
import { serve } from '../support/server.js';
import { until, type Wire } from '../support/wire.js';

/** A server with one connection, which is closed and audited when the test ends. */
export async function node(options: ServerOptions = {}) {
  const server = await serve({ workers: 1, maxMemory: '64mb', ...options });
  return { ...server, wire: await server.connect() };
}

export type Node = Awaited<ReturnType<typeof node>>;

/** Resolves once the replica has all that the primary has. */
export async function inStep(primary: { wire: Wire }, replica: { wire: Wire }) {
  expect(await replica.wire.call('REPLAWAIT', await primary.wire.run('REPLPOSITION'), 30_000)).toBe(1);
}

export async function pair(ofPrimary: ServerOptions = {}, ofReplica: ServerOptions = {}) {
  const primary = await node(ofPrimary);
  const replica = await node({ replicaOf: primary.url, ...ofReplica });
  await inStep(primary, replica);
  return { primary, replica };
}

export async function field(wire: Wire, name: string) {
  return new RegExp(`^${name}:(.*)\r$`, 'm').exec(await wire.run('INFO replication'))?.[1];
}

export const linkIsDown = (wire: Wire, cause: RegExp) =>
  until(async () => cause.test((await field(wire, 'master_link_down_because')) ?? ''));

/** A way to a port on loopback that can be cut, or stalled in the direction of whoever connected. */
export async function line(port: number) {
  const pairs = new Set<[near: Socket, far: Socket]>();
  let state: 'open' | 'cut' | 'stalled' = 'open';
  const server = createServer((near) => {
    if (state === 'cut') return void near.destroy();
    const far = connect(self.port, '127.0.0.1');
    const both: [Socket, Socket] = [near, far];
    pairs.add(both);
    for (const socket of both)
      socket
        .on('error', () => {})
        .on('close', () => pairs.delete(both) && both.forEach((it) => it.destroy()));
    near.pipe(far);
    far.on('data', (data) => {
      near.write(data);
      self.carriedBytes += data.length;
      if (self.carriedBytes > self.stallAtBytes) self.stall();
    });
    if (state === 'stalled') far.pause();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const self = {
    port,
    url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    carriedBytes: 0,
    stallAtBytes: Infinity,
    cut() {
      state = 'cut';
      for (const [near] of pairs) near.destroy();
    },
    stall() {
      state = 'stalled';
      for (const [, far] of pairs) far.pause();
    },
    mend() {
      state = 'open';
      self.stallAtBytes = Infinity;
      for (const [, far] of pairs) far.resume();
    },
  };
  onTestFinished(() => void (self.cut(), server.close()));
  return self;
}
