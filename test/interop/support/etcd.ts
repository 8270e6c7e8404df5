// A real etcd for the interop tests and the benchmark, and a way to cut a node off from it.

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LocalEtcd } from '../../../src/cli/cluster/processes.js';

export type { LocalEtcd };

/** Starts `etcd` from PATH on free loopback ports, or says how to install it. `kill` then `start` keeps its data. */
export const startEtcd = (flags: readonly string[] = []): Promise<LocalEtcd> => LocalEtcd.start(flags);

export interface Proxy {
  readonly url: string;
  /** Nothing passes either way, and nothing is refused, as when a cable is pulled. */
  cut(): void;
  /** What was held back arrives late. */
  heal(): void;
  close(): void;
}

/** A TCP proxy to a port on loopback. */
export async function startProxy(target: string): Promise<Proxy> {
  const { protocol, hostname, port } = new URL(target);
  const sockets = new Set<Socket>();
  let held: (() => void)[] | undefined;
  const pass = (act: () => void) => (held ? held.push(act) : act());
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: hostname, port: Number(port), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('data', (chunk) => pass(() => to.write(chunk)));
      from.on('error', () => {});
      from.on('close', () => {
        sockets.delete(from);
        pass(() => to.end());
      });
    }
  });
  await once(server.listen(0, hostname), 'listening');
  return {
    url: `${protocol}//${hostname}:${(server.address() as AddressInfo).port}`,
    cut: () => void (held ??= []),
    heal() {
      const late = held ?? [];
      held = undefined;
      for (const act of late) act();
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
