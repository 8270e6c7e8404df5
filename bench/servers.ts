// Starts the two servers, each as a process of its own on loopback, and reads what they consume.

import { spawn } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import pidusage from 'pidusage';
import { startValkey as startValkeyProcess } from '../test/interop/support/valkey.js';
import type { Endpoint } from './load/connection.js';
import { withinTime } from './load/pool.js';
import { resp } from './load/resp.js';
import { webSocket } from './load/websocket.js';

export interface Server extends Endpoint {
  readonly pid: number;
  /** A process that stands in front of the server, and whose CPU counts as the server's. */
  readonly frontPid?: number;
  readonly version: string;
  readonly respPort: number;
  close(): Promise<void>;
}

export interface LatchkeyFlags {
  readonly nodeFlags: readonly string[];
  readonly serveFlags: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
}

export type StartServer = () => Promise<Server>;

const BIN = fileURLToPath(new URL('../dist/bundle/main.js', import.meta.url));
/** The load generator answers no pings, and one side's connections are silent while the other runs. */
const PATIENT = ['--peer-timeout', '16m'];

export async function startLatchkey(
  { nodeFlags, serveFlags, env }: LatchkeyFlags,
  overResp = false,
): Promise<Server> {
  const ports = ['--host', '127.0.0.1', '--port', '0', '--resp-port', '0'];
  // Settings left in the shell would change the figures unseen.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('LATCHKEY_'));
  const child = spawn(
    process.execPath,
    [...nodeFlags, BIN, 'serve', '--log-level', 'warn', ...PATIENT, ...serveFlags, ...ports],
    {
      env: { ...Object.fromEntries(inherited), ...env },
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  const exited = new Promise((resolve) => child.once('close', (code, signal) => resolve(signal ?? code)));
  const kill = (): boolean => child.kill('SIGKILL');
  process.once('exit', kill);

  let version = 'unknown';
  let webSocketPort = 0;
  const listening = new Promise<number>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      // Flags such as --trace-deopt write here.
      if (nodeFlags.some((flag) => flag.startsWith('--trace'))) console.error(line);
      version = /^Latchkey (\S+)/.exec(line)?.[1] ?? version;
      webSocketPort = Number(/ws:\/\/.*:(\d+)/.exec(line)?.[1] ?? webSocketPort);
      const address = /RESP .*:(\d+)/.exec(line);
      if (address) resolve(Number(address[1]));
    });
    void exited.then((status) => reject(new Error(`Latchkey exited as it started (${status})`)));
  });
  const respPort = await withinTime(listening, 'Latchkey');

  // A clean stop, because profilers write their files on the way out.
  const close = async (): Promise<void> => {
    child.kill('SIGTERM');
    const status = await withinTime(exited, 'Latchkey');
    process.off('exit', kill);
    if (status !== 0) throw new Error(`Latchkey did not stop cleanly (${status})`);
  };
  const reach = overResp ? { wire: resp, port: respPort } : { wire: webSocket, port: webSocketPort };
  return { name: 'Latchkey', ...reach, respPort, pid: child.pid!, version, close };
}

export function startOneWorker(flags: LatchkeyFlags, ...serveFlags: string[]): Promise<Server> {
  return startLatchkey({ ...flags, serveFlags: ['--workers', '1', ...serveFlags, ...flags.serveFlags] });
}

export async function startValkey(flags: readonly string[] = []): Promise<Server> {
  const valkey = await startValkeyProcess(flags);
  return { ...valkey, name: 'Valkey', wire: resp, respPort: valkey.port };
}

/** Runs `work` on a new server. If it fails, the server is left for the exit of this process to end. */
export async function withServer<Result>(
  start: StartServer,
  work: (server: Server) => Promise<Result>,
): Promise<Result> {
  const server = await start();
  const result = await work(server);
  await server.close();
  return result;
}

/** User and system time of the whole process, all threads, as the kernel counts it: in steps of 10 ms on Linux. */
export async function cpuSeconds({ pid, frontPid }: Pick<Server, 'pid' | 'frontPid'>): Promise<number> {
  const seconds = (await pidusage(pid)).ctime / 1000;
  return frontPid === undefined ? seconds : seconds + (await cpuSeconds({ pid: frontPid }));
}

/** Without the pages of the program's own files, which the kernel loads and drops as it likes. Linux only. */
export async function residentBytes(server: Pick<Server, 'pid'>): Promise<number> {
  const status = await readFile(`/proc/${server.pid}/status`, 'utf8');
  return 1024 * Number(/^RssAnon:\s*(\d+) kB/m.exec(status)![1]);
}
