// Runs the valkey-benchmark on PATH against either server's RESP port.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Shape } from './keys.js';
import { cpuSeconds, type Server } from './servers.js';
import type { Sample } from './session.js';

export type Rates = Pick<Sample, 'commands' | 'seconds' | 'serverCpuSeconds'>;

/** `test` is the end of its command line: `-t` and a name, or a command. */
export async function runValkeyBenchmark(
  server: Server,
  { keys, valueBytes, connections, batchSize }: Shape,
  commands: number,
  test: readonly string[],
): Promise<Rates> {
  const flags = {
    h: '127.0.0.1',
    p: server.respPort,
    n: commands,
    r: keys,
    d: valueBytes,
    c: connections,
    P: batchSize,
  };
  const before = await cpuSeconds(server);
  const { stdout } = await promisify(execFile)(
    'valkey-benchmark',
    ['--csv', ...Object.entries(flags).flatMap(([flag, value]) => [`-${flag}`, String(value)]), ...test],
    { timeout: 120_000 },
  );
  const serverCpuSeconds = (await cpuSeconds(server)) - before;
  const perSecond = Number(/^"[^"]+","([\d.]+)"/m.exec(stdout)?.[1]);
  if (!(perSecond > 0)) throw new Error(`valkey-benchmark printed no rate:\n${stdout}`);
  return { commands, seconds: commands / perSecond, serverCpuSeconds };
}
