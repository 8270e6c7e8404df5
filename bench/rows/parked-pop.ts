// How soon a push reaches a caller that is parked in BLPOP. In Latchkey the element must cross between two workers.
// So a second thread has to wake, which only partly overlaps with the writing of the reply.

import { createHistogram, type Histogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { withClient } from '../client.js';
import { Connection } from '../load/connection.js';
import { withinTime } from '../load/pool.js';
import { type Batch, encodeScript } from '../load/script.js';
import { OK, type Step } from '../load/wire.js';
import { alternate, pluck, type Row } from '../row.js';
import { type Server, startLatchkey, startValkey } from '../servers.js';

const LIST = 'jobs';
/** Lets the server's threads go to sleep, as they would while a caller waits for work. */
const PAUSE_MS = 1;
/** Enough for the compiler, which a warm-up at the pace of the timed runs would not be. */
const WARM_UP_PUSHES = 10_000;
const MAX_CONNECTIONS = 16;

const PING: Step = { command: ['PING'], reply: { status: 'PONG' } };

/** Resolves with the time at which the last expected byte came. */
function answered(connection: Connection): Promise<number> {
  return new Promise((resolve, reject) => {
    connection.onReplies = () => resolve(performance.now());
    connection.onFailure = reject;
  });
}

function exchange(connection: Connection, { request, replies }: Omit<Batch, 'commands'>): Promise<number> {
  const answer = answered(connection);
  connection.send(request, replies);
  return answer;
}

/** Also returns the worker that serves the connection. Valkey names none. */
async function open(server: Server, name: string): Promise<[Connection, string | undefined]> {
  const connection = await Connection.open(server);
  await exchange(
    connection,
    encodeScript(server.wire, [{ command: ['CLIENT', 'SETNAME', name], reply: OK }], 1)[0],
  );
  const list = (await withClient(server, (client) => client.client('LIST'))) as string;
  return [connection, new RegExp(` name=${name} .* worker=(\\d+)`).exec(list)?.[1]];
}

class Scene {
  private pushes = 0;

  private constructor(
    private readonly server: Server,
    private readonly popper: Connection,
    private readonly pusher: Connection,
  ) {}

  static async prepare(server: Server, hasWorkers: boolean): Promise<Scene> {
    const [popper, popperWorker] = await open(server, 'popper');
    for (let attempt = 0; attempt < MAX_CONNECTIONS; attempt++) {
      const [pusher, pusherWorker] = await open(server, `pusher${attempt}`);
      if (!hasWorkers || pusherWorker !== popperWorker) return new Scene(server, popper, pusher).warmUp();
      pusher.close();
    }
    throw new Error(`${server.name} put every connection on one worker`);
  }

  async measure(seconds: number): Promise<Histogram> {
    const latency = createHistogram();
    const stopAtMs = performance.now() + seconds * 1000;
    while (performance.now() < stopAtMs) latency.record(Math.ceil(1e6 * (await this.handOver(PAUSE_MS))));
    return latency;
  }

  async close(): Promise<void> {
    this.popper.close();
    this.pusher.close();
    await this.server.close();
  }

  private async warmUp(): Promise<this> {
    while (this.pushes < WARM_UP_PUSHES) await this.handOver(0);
    return this;
  }

  /** Returns the milliseconds from sending the push until the parked caller has the element. */
  private async handOver(pauseMs: number): Promise<number> {
    const { popper, pusher } = this;
    const { wire } = this.server;
    const job = `job:${this.pushes++}`.padEnd(32, '-');
    const [push] = encodeScript(wire, [{ command: ['LPUSH', LIST, job], reply: 1 }], 1);
    const [both] = encodeScript(wire, [PING, { command: ['BLPOP', LIST, '0'], reply: [LIST, job] }], 2);
    const pongBytes = wire.encodeReply(1, PING.reply).length;

    // The PONG shows that the server has read the BLPOP behind it.
    await exchange(popper, { request: both.request, replies: both.replies.subarray(0, pongBytes) });
    const delivery = answered(popper);
    popper.expect(both.replies.subarray(pongBytes));
    if (pauseMs > 0) await Promise.race([sleep(pauseMs), delivery]);

    const sentAtMs = performance.now();
    const [deliveredAtMs] = await Promise.all([delivery, exchange(pusher, push)]);
    return deliveredAtMs - sentAtMs;
  }
}

export const parkedPopRow: Row = {
  name: 'parked-pop',
  title: 'an LPUSH to a caller parked in BLPOP on another worker',
  async run(options) {
    const latchkey = await startLatchkey({
      ...options,
      serveFlags: ['--workers', '2', ...options.serveFlags],
    });
    const scenes = [
      await withinTime(Scene.prepare(latchkey, true), 'Latchkey'),
      await withinTime(Scene.prepare(await startValkey(), false), 'Valkey'),
    ] as const;
    const samples = await alternate(options.rounds, scenes, (scene) =>
      withinTime(scene.measure(options.seconds), 'A server', options.seconds),
    );
    for (const scene of scenes) await scene.close();

    const percentile = (rank: number) => pluck(samples, (latency) => latency.percentile(rank) / 1000);
    return {
      columns: ['Latchkey', 'Valkey'],
      measures: [
        {
          name: 'p50 from push to pop, µs',
          samples: percentile(50),
          decimals: 0,
          target: { on: 'ratio', bound: 'at most', limit: 1.5 },
        },
        { name: 'p99 of the same, µs', samples: percentile(99), decimals: 0 },
      ],
      method:
        `One push at a time, ${PAUSE_MS} ms after the pop has parked. Latchkey has two workers, and CLIENT LIST shows ` +
        'that the two connections are on different ones. Every reply verified.',
    };
  },
};
