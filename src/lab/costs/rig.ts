import type { LockTraceReply } from '../../commands/lock-trace.js';
import type { Connection } from '../connection.js';
import type { Server, Trial } from '../experiment.js';
import { pace, type Paced, saturate, type Schedule } from './driver.js';
import type { Workload } from './operation.js';

/** Connections are dealt to the threads in turn, and this many divides evenly among 1, 2, 3, 4 or 6. */
export const CONNECTIONS = 12;

interface Saturation {
  /** Operations in each pipeline. */
  readonly depth: number;
  readonly durationMs: number;
}

/** Fewer than three would give no spread worth the name, so only the smallest scales have two. */
export function repeatsAt({ scale }: Trial): number {
  if (scale < 0.25) return 2;
  return scale < 3 ? 3 : 5;
}

/** Data shrinks with a small scale, and does not grow with a large one, so that longer runs measure the same thing. */
export function sizeAt({ scale }: Trial, full: number, least: number): number {
  return Math.max(least, Math.round(full * Math.min(scale, 1)));
}

/** The connections to one server. Durations are given for scale 1, and `label` seeds the workload. */
export class Rig {
  private constructor(
    readonly trial: Trial,
    readonly control: Connection,
    private readonly connections: readonly Connection[],
  ) {}

  static async open(trial: Trial, server: Server = trial): Promise<Rig> {
    const connections = [];
    while (connections.length < CONNECTIONS) connections.push(await server.connect());
    return new Rig(trial, await server.connect(), connections);
  }

  /** A user's server may have other callers, so its CPU time would mislead, and its locks are not ours to time. */
  get isOurs(): boolean {
    return this.trial.model !== undefined;
  }

  /** What stands in the place of those figures. */
  get leftOut(): string | undefined {
    return this.isOurs ? undefined : "only on the lab's servers";
  }

  pace(label: string, workload: Workload, { perSecond, durationMs }: Schedule): Promise<Paced> {
    const { trial, connections } = this;
    return pace(connections, workload, trial.random(label), {
      perSecond,
      durationMs: durationMs * trial.scale,
    });
  }

  async saturate(
    label: string,
    workload: Workload,
    { depth, durationMs }: Saturation,
  ): Promise<{ operations: number; seconds: number }> {
    const { trial, connections } = this;
    return saturate(connections, workload, (index) => trial.random(`${label} ${index}`), {
      depth,
      durationMs: durationMs * trial.scale,
    });
  }

  /** Also gives the CPU-seconds that the whole server process used meanwhile. */
  async metered<Result>(work: () => Promise<Result>): Promise<[Result, number | undefined]> {
    if (!this.isOurs) return [await work(), undefined];
    const before = await this.cpuSeconds();
    return [await work(), (await this.cpuSeconds()) - before];
  }

  /** Timing slows the server, so nothing else should be measured in the same run. */
  async traced<Result>(work: () => Promise<Result>): Promise<[Result, LockTraceReply]> {
    await this.control.call('LOCKTRACE', 'START');
    const result = await work();
    return [result, JSON.parse((await this.control.call('LOCKTRACE', 'STOP')) as string) as LockTraceReply];
  }

  private async cpuSeconds(): Promise<number> {
    const info = (await this.control.call('INFO', 'cpu')) as string;
    return [...info.matchAll(/^used_cpu_(?:sys|user):(.+)/gm)].reduce(
      (sum, [, used]) => sum + Number(used),
      0,
    );
  }
}
