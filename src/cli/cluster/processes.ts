/** An etcd and servers as children of this process, on loopback. Each can be ended and started again where it was. */
import { type ChildProcess, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const KEPT_LOG_CHARACTERS = 200_000;
const SHOWN_LOG_CHARACTERS = 2000;
/** Below those that the system gives to outgoing connections, one of which could take a port during a restart. */
const PORTS = [10_000, 32_000] as const;
const PORT_ATTEMPTS = 100;

const NO_ETCD =
  'etcd is not on PATH. Install 3.4 or later, for example with "apt-get install etcd-server" or ' +
  '"micromamba create -p DIR -c conda-forge etcd"';

const handedOut = new Set<number>();

export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
    const port = randomInt(...PORTS);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const isFree = await new Promise((resolve) => {
      const probe = createServer().on('error', () => resolve(false));
      probe.listen(port, HOST, () => probe.close(() => resolve(true)));
    });
    if (isFree) return port;
  }
  throw new Error(`no free port was found from ${PORTS[0]} to ${PORTS[1]}`);
}

const running = new Set<ChildProcess>();
const folders = new Set<string>();
process.once('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** A process that is killed runs no handler, but its pipes close. A shell that reads one then ends the child. */
function tether(child: ChildProcess): void {
  if (child.pid === undefined) return;
  const shell = spawn('/bin/sh', ['-c', `read -r line; kill -KILL ${child.pid}`], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  shell.on('error', () => {});
  child.on('exit', () => shell.kill('SIGKILL'));
}

class Child {
  /** The end of all that it has written, over all its starts. */
  log = '';
  private process: ChildProcess | undefined = undefined;
  private gone = Promise.resolve();

  constructor(
    private readonly name: string,
    private readonly program: string,
    private readonly args: readonly string[],
    private readonly readySign: RegExp,
  ) {}

  /** Undefined unless it is running. */
  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** Resolves once the process that is running now has ended. */
  get ended(): Promise<void> {
    return this.gone;
  }

  /** Its own output is the proof that it is ready: an answer on the port could be some other server's. */
  async start(): Promise<void> {
    if (this.process) throw new Error(`${this.name} is running already`);
    // Settings meant for another server must not reach these.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([key]) => !/^(ETCD|LATCHKEY)_/.test(key)),
    );
    // Detached, so that Ctrl-C reaches only this process, which then ends things in order.
    const child = spawn(this.program, this.args, { env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
    running.add((this.process = child));
    tether(child);
    this.gone = new Promise((resolve) => {
      child.on('close', () => {
        running.delete(child);
        resolve((this.process = undefined));
      });
    });

    let timer: NodeJS.Timeout | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        let latest = '';
        const collect = (chunk: string): void => {
          this.log = (this.log + chunk).slice(-KEPT_LOG_CHARACTERS);
          if (this.readySign.test(latest + chunk)) resolve();
          latest = (latest + chunk).slice(-SHOWN_LOG_CHARACTERS);
        };
        const fail = (what: string): void => reject(new Error(`${this.name} ${what}:\n${latest.trim()}`));
        for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', collect);
        child.on('error', (error: NodeJS.ErrnoException) =>
          reject(error.code === 'ENOENT' && this.program === 'etcd' ? new Error(NO_ETCD) : error),
        );
        child.on('close', () => fail('ended as it started'));
        timer = setTimeout(fail, START_TIMEOUT_MS, `did not start within ${START_TIMEOUT_MS / 1000} s`);
      });
    } catch (error) {
      await this.kill();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  pause(): void {
    this.signal('SIGSTOP');
  }

  resume(): void {
    this.signal('SIGCONT');
  }

  /** A clean stop. */
  stop(): Promise<void> {
    this.signal('SIGTERM');
    return this.gone;
  }

  kill(): Promise<void> {
    this.signal('SIGKILL');
    return this.gone;
  }

  private signal(signal: NodeJS.Signals): void {
    if (this.pid !== undefined) this.process!.kill(signal);
  }
}

export class LocalEtcd extends Child {
  private constructor(
    readonly url: string,
    private readonly folder: string,
    flags: string[],
  ) {
    super('etcd', 'etcd', flags, /serving client traffic/);
  }

  /** One member, with its files in a temporary folder. With `--cert-file` among the flags, it speaks https. */
  static async start(flags: readonly string[] = []): Promise<LocalEtcd> {
    const url = `${flags.includes('--cert-file') ? 'https' : 'http'}://${HOST}:${await freePort()}`;
    const peerUrl = `http://${HOST}:${await freePort()}`;
    const folder = mkdtempSync(join(tmpdir(), 'latchkey-etcd-'));
    folders.add(folder);
    const etcd = new LocalEtcd(url, folder, [
      ...['--data-dir', folder, '--logger', 'zap', '--auto-compaction-retention', '1h'],
      ...['--listen-client-urls', url, '--advertise-client-urls', url],
      ...['--listen-peer-urls', peerUrl, '--initial-advertise-peer-urls', peerUrl],
      // With no peers to hear from, a long election only delays the start.
      ...[
        '--initial-cluster',
        `default=${peerUrl}`,
        '--heartbeat-interval',
        '20',
        '--election-timeout',
        '200',
      ],
      ...flags,
    ]);
    try {
      await etcd.start();
    } catch (error) {
      await etcd.close();
      throw error;
    }
    return etcd;
  }

  /** Ends it, and deletes its files. */
  async close(): Promise<void> {
    await this.kill();
    folders.delete(this.folder);
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export function binPath(): string {
  return createRequire(import.meta.url).resolve('#workers/main');
}

export class LocalNode extends Child {
  readonly url: string;

  constructor(
    readonly group: string,
    readonly port: number,
    readonly respPort: number,
    flags: readonly string[],
  ) {
    const url = `ws://${HOST}:${port}`;
    const own = ['--group', group, '--host', HOST, '--port', `${port}`, '--resp-port', `${respPort}`];
    super(
      `the node at ${url}`,
      process.execPath,
      [binPath(), 'serve', ...own, ...flags],
      /Latchkey \S+ is ready/,
    );
    this.url = url;
  }
}
