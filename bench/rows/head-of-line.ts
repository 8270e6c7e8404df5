// How long a quick read waits while another caller runs slow commands on other keys.
// Latchkey has one serving worker, and runs the slow command on its heavy pool.

import type { Histogram } from 'node:perf_hooks';
import { Pool } from '../load/pool.js';
import { encodeScript } from '../load/script.js';
import { PACE_MS, PacedReaders } from '../paced-readers.js';
import { alternate, formatNumber, pluck, type Row } from '../row.js';
import { startLatchkey, startValkey, type Server } from '../servers.js';

const MEMBERS = 1_000_000;
const MEMBERS_A_COMMAND = 1000;
const MIN_SECONDS = 5;

interface Sample {
  readonly latency: Histogram;
  readonly unionMs: number;
}

class Scene {
  private constructor(
    private readonly server: Server,
    private readonly slow: Pool,
    private readonly readers: PacedReaders,
  ) {}

  static async prepare(server: Server): Promise<Scene> {
    const { wire } = server;
    const slow = await Pool.open(server, 1);
    const adds = Array.from({ length: MEMBERS / MEMBERS_A_COMMAND }, (_, block) => ({
      command: [
        'SADD',
        'big',
        ...Array.from({ length: MEMBERS_A_COMMAND }, (_, at) => `member:${block}:${at}`),
      ],
      reply: MEMBERS_A_COMMAND,
    }));
    await slow.run([encodeScript(wire, adds, 1)]);
    const scene = new Scene(server, slow, await PacedReaders.prepare(server));
    await scene.measure(1);
    return scene;
  }

  async measure(seconds: number): Promise<Sample> {
    const { server, slow } = this;
    const union = { command: ['SUNIONSTORE', 'copy', 'big'], reply: MEMBERS };
    const [unionMs, latency] = await this.readers.during(async () => {
      const startMs = performance.now();
      const unions = await slow.run([encodeScript(server.wire, [union], 1)], { seconds });
      return (performance.now() - startMs) / unions;
    });
    return { latency, unionMs };
  }

  async close(): Promise<void> {
    this.slow.close();
    this.readers.close();
    await this.server.close();
  }
}

export const headOfLineRow: Row = {
  name: 'head-of-line',
  title: `paced GETs while one caller loops SUNIONSTORE on ${formatNumber(MEMBERS)} members`,
  async run({ rounds, seconds, nodeFlags, serveFlags }) {
    const scenes = [
      await Scene.prepare(await startLatchkey({ nodeFlags, serveFlags: ['--workers', '1', ...serveFlags] })),
      await Scene.prepare(await startValkey()),
    ] as const;
    const samples = await alternate(rounds, scenes, (scene) => scene.measure(Math.max(seconds, MIN_SECONDS)));
    for (const scene of scenes) await scene.close();

    const percentile = (rank: number) => pluck(samples, ({ latency }) => latency.percentile(rank) / 1e6);
    return {
      columns: ['Latchkey', 'Valkey'],
      measures: [
        {
          name: 'p99 of a GET, ms',
          samples: percentile(99),
          decimals: 2,
          target: { on: 'ratio', bound: 'at most', limit: 0.033 },
        },
        { name: 'p50 of a GET, ms', samples: percentile(50), decimals: 2 },
        { name: 'a SUNIONSTORE, ms', samples: pluck(samples, ({ unionMs }) => unionMs), decimals: 0 },
      ],
      method: `One GET every ${PACE_MS} ms on other keys, whether or not earlier ones have been answered.`,
    };
  },
};
