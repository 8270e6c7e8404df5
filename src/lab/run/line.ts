/** A slow way to one of the lab's own servers: a proxy on loopback that holds every byte for a time. */
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Line } from '../experiment.js';

const HOST = '127.0.0.1';

/** What it holds is bounded by the sender: a primary has at most 8 MiB on its way to a replica. */
export async function openLine(url: string, delayMs: number): Promise<Line> {
  const sockets = new Set<Socket>();
  const carry = (from: Socket, to: Socket): void => {
    sockets.add(from);
    // Timers of one length run in the order that they were set.
    from.on('data', (chunk) => setTimeout(() => to.writable && to.write(chunk), delayMs));
    from.on('close', () => sockets.delete(from) && setTimeout(() => to.end(), delayMs));
    from.on('error', () => {});
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: HOST, port: Number(new URL(url).port), noDelay: true });
    carry(near, far);
    carry(far, near);
  });
  await once(server.listen(0, HOST), 'listening');
  return {
    url: `ws://${HOST}:${(server.address() as AddressInfo).port}`,
    cut() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
