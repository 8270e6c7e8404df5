// The load generator: a closed loop, in which each connection has one batch in flight.

import type { RecordableHistogram } from 'node:perf_hooks';
import { Connection, type Listener } from './connection.js';
import type { Batches } from './script.js';

/** How long a server may take beyond a run's own length before it counts as hung. */
const PATIENCE_MS = 120_000;
/** Connections opened at once. More would overflow the listen backlog, and each dropped SYN costs a second. */
const OPENING_AT_ONCE = 250;

export interface RunOptions {
  /** Repeat the scripts for this long. Without it, each is played once. */
  readonly seconds?: number;
  /** Takes each batch's round trip, in nanoseconds. */
  readonly latency?: RecordableHistogram;
}

export function withinTime<Result>(work: Promise<Result>, name: string, seconds = 0): Promise<Result> {
  let timer: NodeJS.Timeout;
  const hung = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${name} stopped answering`)), seconds * 1000 + PATIENCE_MS);
  });
  return Promise.race([work, hung]).finally(() => clearTimeout(timer));
}

function play(connection: Connection, script: Batches, { seconds, latency }: RunOptions): Promise<number> {
  if (script.length === 0) return Promise.resolve(0);
  return new Promise((resolve, reject) => {
    let played = 0;
    let commands = 0;
    let sentAtMs = performance.now();
    const stopAtMs = sentAtMs + (seconds ?? 0) * 1000;

    const sendNext = (): void => {
      const batch = script.at(played++ % script.length)!;
      commands += batch.commands;
      connection.send(batch.request, batch.replies);
    };
    connection.onFailure = reject;
    connection.onReplies = () => {
      const nowMs = performance.now();
      latency?.record(Math.ceil((nowMs - sentAtMs) * 1e6));
      sentAtMs = nowMs;
      if (seconds === undefined ? played === script.length : nowMs >= stopAtMs) resolve(commands);
      else sendNext();
    };
    sendNext();
  });
}

export class Pool {
  private constructor(
    private readonly name: string,
    readonly connections: readonly Connection[],
  ) {}

  static async open(endpoint: Listener, size: number): Promise<Pool> {
    const connections: Connection[] = [];
    while (connections.length < size) {
      const length = Math.min(OPENING_AT_ONCE, size - connections.length);
      const opening = Promise.all(Array.from({ length }, () => Connection.open(endpoint)));
      connections.push(...(await withinTime(opening, endpoint.name)));
    }
    return new Pool(endpoint.name, connections);
  }

  /** Plays one script on each connection, and returns how many commands were answered. A wrong reply rejects. */
  async run(scripts: readonly Batches[], options: RunOptions = {}): Promise<number> {
    const playing = Promise.all(
      scripts.map((script, index) => play(this.connections[index], script, options)),
    );
    const counts = await withinTime(playing, this.name, options.seconds);
    return counts.reduce((sum, count) => sum + count, 0);
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }
}
