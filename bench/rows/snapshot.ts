// What a snapshot of a large store costs its callers, and in memory. Linux only.
// With few cores the pause includes waits for a core, so it is an upper bound. Extra memory is the peak of anonymous
// memory, counted from before the first snapshot, against `used_memory`.

import { readdirSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { infoNumber, withClient } from '../client.js';
import { durableSides, withFolders } from '../durable.js';
import { randomPass } from '../keys.js';
import { Pool } from '../load/pool.js';
import type { Script } from '../load/script.js';
import { formatNumber, pluck, type Pair, type Row } from '../row.js';
import { withServer, type Server } from '../servers.js';
import { set } from '../workloads.js';

const LOAD = { ...set, keys: 5_000_000, visits: 1 };
const PROBE = { ...set, keys: 10_000, visits: 1, connections: 1, batchSize: 1 };
const MAX_ROUNDS = 3;
const SLICE_SECONDS = 0.05;
/** Batches from each connection between two looks at whether the snapshot is done. */
const PART_BATCHES = 16;
const SAMPLE_MS = 100;
/** More than either server writes to the file before its cut. */
const HEADER_BYTES = 4096;

interface Sample {
  readonly cutMs: number;
  readonly slowestMs: number;
  readonly p99Ms: number;
  readonly extraPercent: number;
  readonly loadedSeconds: number;
  readonly loadedRate: number;
}

/** With its children, since Valkey forks. A page that they share counts once. */
async function footprintBytes({ pid }: Server): Promise<number> {
  const children = (await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8')).split(' ').filter(Boolean);
  const read = (it: string | number) => readFile(`/proc/${it}/smaps_rollup`, 'utf8').catch(() => '');
  const kilobytes = (text: string, field: string) =>
    Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(text)?.[1] ?? 0);
  // A child's private pages are those that either side has written since the fork. Shares would move as it exits.
  const [own, ...forks] = await Promise.all([pid, ...children].map(read));
  return (
    1024 * forks.reduce((sum, text) => sum + kilobytes(text, 'Private_Dirty'), kilobytes(own, 'Anonymous'))
  );
}

function isPastCut(dir: string): boolean {
  const unfinished = readdirSync(dir).filter((name) => /\.snapshot\.tmp$|^temp-/.test(name));
  return unfinished.some(
    (name) => (statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0) > HEADER_BYTES,
  );
}

class Scene {
  private played = 0;

  constructor(
    private readonly server: Server,
    private readonly client: Redis,
    private readonly pool: Pool,
    private readonly pass: readonly Script[],
  ) {}

  /** One caller writes without a break, so any pause of the server's is the round trip of one of its writes. */
  async pauses(dir: string) {
    const script = randomPass(this.server.wire, PROBE);
    const probe = (latency?: RecordableHistogram) =>
      this.pool.run(script, { seconds: SLICE_SECONDS, latency });
    await this.pool.run(script);
    const latency = createHistogram();
    let probing = true;
    let cutMs: number | undefined;
    const prober = async (): Promise<void> => {
      while (probing) {
        const wasPastCut = cutMs === undefined && isPastCut(dir);
        await probe(latency);
        if (wasPastCut) cutMs = latency.max / 1e6;
      }
    };
    await Promise.all([prober(), this.snapshot().then(() => (probing = false))]);
    if (cutMs === undefined) throw new Error(`${this.server.name} was not seen writing its snapshot`);
    return { cutMs, slowestMs: latency.max / 1e6, p99Ms: latency.percentile(99) / 1e6 };
  }

  /** Overwrites keys as fast as the server allows, for as long as `work` takes. */
  async underLoad(work: () => Promise<unknown>) {
    let [busy, commands, peakBytes] = [true, 0, 0];
    const load = async (): Promise<void> => {
      while (busy) {
        const from = this.played;
        this.played = from + PART_BATCHES < this.pass[0].length ? from + PART_BATCHES : 0;
        commands += await this.pool.run(this.pass.map((script) => script.slice(from, from + PART_BATCHES)));
      }
    };
    const watch = async (): Promise<void> => {
      for (; busy; await sleep(SAMPLE_MS)) peakBytes = Math.max(peakBytes, await footprintBytes(this.server));
    };
    const startMs = performance.now();
    await Promise.all([load(), watch(), work().then(() => (busy = false))]);
    const seconds = (performance.now() - startMs) / 1000;
    return { peakBytes, seconds, rate: commands / seconds };
  }

  async snapshot(): Promise<void> {
    const { client, server } = this;
    await client.bgsave();
    while (await infoNumber(client, 'rdb_bgsave_in_progress')) await sleep(SAMPLE_MS);
    if (!(await client.info()).includes('rdb_last_bgsave_status:ok'))
      throw new Error(`${server.name} failed to save`);
  }
}

async function measure(server: Server, client: Redis, dir: string, rounds: number): Promise<Sample[]> {
  const pass = randomPass(server.wire, LOAD);
  const pool = await Pool.open(server, LOAD.connections);
  await pool.run(pass);
  const scene = new Scene(server, client, pool, pass);
  const dataBytes = await infoNumber(client, 'used_memory');
  await scene.underLoad(() => sleep(1000));
  // Read once, so that what a first snapshot takes and keeps counts in every round.
  const baseBytes = await footprintBytes(server);

  const samples: Sample[] = [];
  while (samples.length < rounds) {
    const { peakBytes, seconds, rate } = await scene.underLoad(() => scene.snapshot());
    const extraPercent = (100 * (peakBytes - baseBytes)) / dataBytes;
    samples.push({ ...(await scene.pauses(dir)), extraPercent, loadedSeconds: seconds, loadedRate: rate });
  }
  pool.close();
  // Latchkey would otherwise save it all once more as it stops.
  await client.flushall();
  return samples;
}

export const snapshotRow: Row = {
  name: 'snapshot',
  title: `BGSAVE of ${formatNumber(LOAD.keys)} keys, beside one writer and under full write load`,
  run: (options) =>
    withFolders(async (dirs) => {
      const rounds = Math.min(options.rounds, MAX_ROUNDS);
      const sides = durableSides(options, 'snapshot');
      const measureSide = (side: number): Promise<Sample[]> =>
        withServer(
          () => sides[side](dirs[side]),
          (server) => withClient(server, (client) => measure(server, client, dirs[side], rounds)),
        );
      const samples: Pair<Sample[]> = [await measureSide(0), await measureSide(1)];
      const figure = (name: string, field: keyof Sample, decimals: number, limit?: number) => ({
        name,
        decimals,
        samples: pluck(samples, (run) => run[field]),
        target: limit === undefined ? undefined : ({ on: 'subject', bound: 'under', limit } as const),
      });
      return {
        columns: ['Latchkey', 'Valkey'],
        measures: [
          figure('slowest SET around the cut, ms', 'cutMs', 1, 10),
          figure('slowest SET in the whole snapshot, ms', 'slowestMs', 1),
          figure('p99 of a SET, ms', 'p99Ms', 2),
          figure('under load: extra memory, % of the data', 'extraPercent', 1, 25),
          figure('under load: seconds to save', 'loadedSeconds', 1),
          figure('under load: SETs a second', 'loadedRate', 0),
        ],
        method:
          `${rounds} a side, one server after the other. "Around the cut" is from BGSAVE until at least ` +
          `${SLICE_SECONDS * 1000} ms after keys reach the file. Memory is the peak of samples ${SAMPLE_MS} ms apart.`,
      };
    }),
};
