/** The lab's own servers: children of the built bin, on loopback and free ports. */
import { type ChildProcess, fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { setTimeout as delay } from 'node:timers/promises';
import { resolveSettings, type ServerOptions } from '../../config/settings.js';
import { connectionOver, type Wire } from '../connection.js';
import type { Model } from '../experiment.js';
import { openWebSocket } from './websocket.js';

const START_TIMEOUT_MS = 60_000;
const EMPTY_TIMEOUT_MS = 60_000;
const KEPT_LOG_CHARACTERS = 2000;

export class ChildServer {
  /** Why it ended, if it did so without being stopped. */
  failure: Error | undefined = undefined;
  private readonly child: ChildProcess;
  private readonly gone: Promise<void>;
  private readonly url: Promise<string>;
  private isStopped = false;

  constructor(
    private readonly model: Model,
    options: ServerOptions,
  ) {
    // A wrong setting is better told here than dug out of the child's log.
    resolveSettings(options);
    const bin = createRequire(import.meta.url).resolve('#workers/main');
    // Detached, so that Ctrl-C reaches only the lab, which then ends things in order.
    const child = fork(bin, ['lab', 'child', model, JSON.stringify(options)], {
      execArgv: [],
      silent: true,
      detached: true,
    });
    this.child = child;

    let log = '';
    child.stderr?.on('data', (chunk) => (log = (log + chunk).slice(-KEPT_LOG_CHARACTERS)));
    this.gone = new Promise((resolve) => {
      const ended = (cause: unknown): void => {
        if (!this.isStopped)
          this.failure ??= new Error(`The ${model} server ended (${cause}). ${log}`.trim());
        resolve();
      };
      child.on('error', ended);
      child.on('close', (code, signal) => ended(signal ?? `exit status ${code}`));
    });

    let timer: NodeJS.Timeout;
    this.url = new Promise<string>((resolve, reject) => {
      let summary = '';
      child.stdout?.on('data', (chunk) => {
        const address = /(ws:\/\/\S+)\s/.exec((summary += chunk));
        if (address) resolve(address[1]);
      });
      void this.gone.then(() => reject(this.failure ?? new Error(`The ${model} server was stopped`)));
      const late = `The ${model} server did not start within ${START_TIMEOUT_MS / 1000} s`;
      timer = setTimeout(() => reject(new Error(late)), START_TIMEOUT_MS);
    }).finally(() => clearTimeout(timer));
    // Whoever next waits for the server is told.
    this.url.catch(() => {});
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  /** Resolves with its address. */
  ready(): Promise<string> {
    return this.url;
  }

  async open(): Promise<Wire> {
    return openWebSocket(await this.url);
  }

  /** A server that has hung is ended, or the run would wait for it for ever. */
  async empty(timeoutMs = EMPTY_TIMEOUT_MS): Promise<void> {
    const timer = setTimeout(() => {
      this.failure ??= new Error(`The ${this.model} server stopped answering, and was ended`);
      this.child.kill('SIGKILL');
    }, timeoutMs);
    try {
      const wire = await this.open();
      await connectionOver(wire).call('FLUSHALL').finally(wire.close);
    } catch (error) {
      // Its sockets close a moment before its end is known.
      await Promise.race([this.gone, delay(1000)]);
      throw this.failure ?? error;
    } finally {
      clearTimeout(timer);
    }
  }

  stop(): Promise<void> {
    this.isStopped = true;
    this.child.kill('SIGKILL');
    return this.gone;
  }
}
