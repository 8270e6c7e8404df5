// One publisher and many subscribers, beside NATS. Both are reached over WebSocket.
// The channel has no history. Sent singly, each delivery is one system call. The published figures are against Debian 12's
// NATS 2.9.10; later versions were not measured.

import { setTimeout as sleep } from 'node:timers/promises';
import { type Broker, BROKERS } from '../brokers.js';
import type { Connection } from '../load/connection.js';
import { Pool, withinTime } from '../load/pool.js';
import type { Batch } from '../load/script.js';
import { FIRST_PING_MS, type Process } from '../nats.js';
import { alternate, formatNumber, type Options, pluck, type Row } from '../row.js';
import { cpuSeconds } from '../servers.js';

const SUBSCRIBERS = 1000;
const PAYLOAD_BYTES = 100;
const CHANNEL = 'news';
/** Bursts differ from each other, so that one which came twice or out of turn would be a wrong reply. */
const DISTINCT_BURSTS = 64;
const WARM_UP_SECONDS = 2;

interface Burst {
  readonly publish: Batch;
  readonly deliveries: Buffer;
}

interface Stage {
  readonly server: Process;
  /** The first is the publisher. */
  readonly pool: Pool;
  readonly bursts: Burst[];
}

/** Resolves once every subscriber has had every byte of the burst, and the publisher its replies. */
function play(
  [publisher, ...subscribers]: readonly Connection[],
  { publish, deliveries }: Burst,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let waiting = subscribers.length + (publish.replies.length > 0 ? 1 : 0);
    const arrived = (): void => (--waiting === 0 ? resolve() : undefined);
    for (const connection of [publisher, ...subscribers]) {
      connection.onReplies = arrived;
      connection.onFailure = reject;
    }
    for (const subscriber of subscribers) subscriber.expect(deliveries);
    publisher.send(publish.request, publish.replies);
  });
}

async function measure(
  { server, pool, bursts }: Stage,
  seconds: number,
): Promise<{ perCpuSecond: number; perSecond: number }> {
  const cpuBefore = await cpuSeconds(server);
  const startMs = performance.now();
  let played = 0;
  const playAll = async (): Promise<void> => {
    while (performance.now() - startMs < seconds * 1000)
      await play(pool.connections, bursts[played++ % bursts.length]);
  };
  await withinTime(playAll(), server.name, seconds);
  const elapsedSeconds = (performance.now() - startMs) / 1000;
  const deliveries = played * bursts[0].publish.commands * SUBSCRIBERS;
  return {
    perCpuSecond: deliveries / ((await cpuSeconds(server)) - cpuBefore),
    perSecond: deliveries / elapsedSeconds,
  };
}

async function prepare(broker: Broker, burstSize: number, options: Options): Promise<Stage> {
  const server = await broker.start(options);
  const pool = await Pool.open(server, 1 + SUBSCRIBERS);
  await sleep(FIRST_PING_MS);
  await pool.run(pool.connections.map((_, index) => (index === 0 ? [] : [broker.subscribe(CHANNEL)])));
  const bursts = Array.from({ length: DISTINCT_BURSTS }, (_, burst) => {
    const payloads = Array.from({ length: burstSize }, (_, index) =>
      `${burst}.${index}`.padEnd(PAYLOAD_BYTES, '-'),
    );
    return {
      publish: broker.publish(CHANNEL, payloads, SUBSCRIBERS),
      deliveries: Buffer.from(payloads.map((it) => broker.delivery(CHANNEL, it)).join(''), 'latin1'),
    };
  });
  const stage = { server, pool, bursts };
  await measure(stage, WARM_UP_SECONDS);
  return stage;
}

function fanOutRow(name: string, burstSize: number, how: string): Row {
  return {
    name,
    title: `${PAYLOAD_BYTES}-byte messages to ${formatNumber(SUBSCRIBERS)} subscribers, ${how}`,
    async run(options) {
      const stages = [
        await prepare(BROKERS[0], burstSize, options),
        await prepare(BROKERS[1], burstSize, options),
      ] as const;
      const samples = await alternate(options.rounds, stages, (stage) => measure(stage, options.seconds));
      for (const { pool, server } of stages) {
        pool.close();
        await server.close();
      }
      return {
        columns: ['Latchkey', `NATS ${stages[1].server.version}`],
        measures: [
          {
            name: 'deliveries per server CPU-second',
            samples: pluck(samples, (it) => it.perCpuSecond),
            decimals: 0,
            target: { on: 'ratio', bound: 'at least', limit: 1.5 },
          },
          { name: 'deliveries a second', samples: pluck(samples, (it) => it.perSecond), decimals: 0 },
        ],
        method:
          `Both with their default threads. The publisher sends ${burstSize} in one frame, and the next frame once every ` +
          'subscriber has them all. Every byte of every delivery is checked.',
      };
    },
  };
}

export const fanOutRows = [
  fanOutRow('fan-out', 1, 'singly'),
  fanOutRow('fan-out-burst', 32, 'in bursts of 32'),
];
