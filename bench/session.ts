// One workload loaded into one server, ready to be timed again and again.

import { createHistogram } from 'node:perf_hooks';
import { eachKey, randomPass } from './keys.js';
import { Pool } from './load/pool.js';
import type { Script } from './load/script.js';
import { cpuSeconds, type Server } from './servers.js';
import type { Workload } from './workloads.js';

const WARM_UP_SECONDS = 1;

export interface Sample {
  readonly commands: number;
  readonly seconds: number;
  readonly serverCpuSeconds: number;
  readonly generatorCpuSeconds: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
}

/** Percentiles are means of the turns'. */
export function joined(turns: readonly Sample[]): Sample {
  const sum = (figure: keyof Sample): number => turns.reduce((total, turn) => total + turn[figure], 0);
  return {
    commands: sum('commands'),
    seconds: sum('seconds'),
    serverCpuSeconds: sum('serverCpuSeconds'),
    generatorCpuSeconds: sum('generatorCpuSeconds'),
    p50Ms: sum('p50Ms') / turns.length,
    p99Ms: sum('p99Ms') / turns.length,
  };
}

export interface Scripts {
  readonly fill: readonly Script[];
  readonly pass: readonly Script[];
  readonly check: readonly Script[] | undefined;
  readonly restore: readonly Script[] | undefined;
}

/** They take seconds to encode, so servers on the same wire can share them. */
export function scriptsOf(wire: Server['wire'], workload: Workload): Scripts {
  return {
    fill: eachKey(wire, workload, workload.fill),
    pass: randomPass(wire, workload),
    check: workload.check && eachKey(wire, workload, workload.check),
    restore: workload.restore && eachKey(wire, workload, workload.restore),
  };
}

export class Session {
  constructor(
    private readonly server: Server,
    private readonly pool: Pool,
    private readonly pass: readonly Script[],
    private readonly restore: readonly Script[] | undefined,
  ) {}

  /** Fills the keys, then warms the server up with at least one whole pass, and checks what that stored. */
  static async prepare(
    server: Server,
    workload: Workload,
    { fill, pass, check, restore } = scriptsOf(server.wire, workload),
  ): Promise<Session> {
    const pool = await Pool.open(server, workload.connections);

    await pool.run(fill);
    await pool.run(pass);
    if (check) await pool.run(check);
    if (restore) await pool.run(restore);
    else await pool.run(pass, { seconds: WARM_UP_SECONDS });
    return new Session(server, pool, pass, restore);
  }

  /** A workload that must be restored runs in whole passes, with the clocks stopped between them. */
  async measure(seconds: number): Promise<Sample> {
    const latency = createHistogram();
    const total = { commands: 0, seconds: 0, serverCpuSeconds: 0, generatorCpuSeconds: 0 };
    while (total.seconds < seconds) {
      const serverCpuBefore = await cpuSeconds(this.server);
      const generatorCpuBefore = process.cpuUsage();
      const startMs = performance.now();

      total.commands += await this.pool.run(this.pass, this.restore ? { latency } : { latency, seconds });

      total.seconds += (performance.now() - startMs) / 1000;
      const { user, system } = process.cpuUsage(generatorCpuBefore);
      total.generatorCpuSeconds += (user + system) / 1e6;
      total.serverCpuSeconds += (await cpuSeconds(this.server)) - serverCpuBefore;
      if (this.restore) await this.pool.run(this.restore);
    }
    return { ...total, p50Ms: latency.percentile(50) / 1e6, p99Ms: latency.percentile(99) / 1e6 };
  }

  close(): void {
    this.pool.close();
  }
}
