// `latchkey serve` in a process of its own, which is killed, and fails the test, if it takes more memory than it may.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { Resp } from '../support/resp.js';
import { sized } from '../support/size.js';
import { until, Wire } from '../support/wire.js';

const WATCH_EVERY_MS = 20;

export async function startCapped(capMib: number, flags = '') {
  const fixed = '--port 0 --resp-port 0 --workers 1 --heavy-workers 1 --max-memory 128mb --log-level warn';
  const words = `--max-old-space-size=${capMib} dist/bundle/main.js serve ${fixed} ${flags}`
    .trim()
    .split(' ');
  const child = spawn(process.execPath, [...sized(['--no-turbo-inlining'], []), ...words]);
  const exited = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
  const isRunning = () => child.exitCode === null && child.signalCode === null;

  let peakMib = 0;
  const watch = () => {
    const status = isRunning() ? readFileSync(`/proc/${child.pid}/status`, 'utf8') : '';
    peakMib = Math.max(peakMib, Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) >> 10);
    if (peakMib > capMib) child.kill('SIGKILL');
  };
  const watcher = setInterval(watch, WATCH_EVERY_MS);
  await until(() => output.includes('Persistence') || !isRunning()).catch(
    () => child.kill('SIGKILL') && exited,
  );
  expect(isRunning(), output).toBe(true);

  const url = /ws:\/\/\S+/.exec(output)![0];
  const respPort = Number(/redis:\/\/\S+:(\d+)/.exec(output)![1]);
  return {
    port: Number(new URL(url).port),
    resp: () => Resp.connect(respPort),
    async connect() {
      const wire = await Wire.connect(url);
      onTestFinished(() => wire.socket.terminate());
      return wire;
    },
    /** Checks that it has lived until now. */
    async stop() {
      watch();
      clearInterval(watcher);
      const hasLived = isRunning();
      child.kill('SIGKILL');
      await exited;
      expect(peakMib, 'its peak memory in MiB').toBeLessThanOrEqual(capMib);
      expect(hasLived, output).toBe(true);
    },
  };
}

export type Capped = Awaited<ReturnType<typeof startCapped>>;

export async function serveCapped(capMib: number, flags?: string) {
  const server = await startCapped(capMib, flags);
  onTestFinished(server.stop);
  return server;
}
