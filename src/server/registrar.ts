import type { Logger } from 'pino';
import { readRegistry, type Registry } from '../config/registry.js';
import { SettingsError } from '../config/settings.js';
import type { HeavyResult, HeavyTask } from '../engine/heavy-thread.js';
import type { Accounts } from '../keyspace/namespaces/accounts.js';
import { writersOf } from '../keyspace/namespaces/report.js';
import { CommandError, SHUTTING_DOWN } from '../protocol/errors.js';

const WARN_EVERY_MS = 10_000;

/** The main thread's part in namespaces: it loads the registry, one generation at a time, and logs breaches. */
export class Registrar {
  private reloads: Promise<unknown> = Promise.resolve();
  private stopped = false;
  private logged = new Map<string, number>();
  private readonly timer: NodeJS.Timeout | undefined;

  /** Throws if the file is wrong. The store must be empty. */
  constructor(
    private readonly path: string | undefined,
    private readonly accounts: Accounts,
    private readonly log: Logger,
    private readonly runTask: (task: HeavyTask) => Promise<HeavyResult>,
  ) {
    if (path === undefined) return;
    accounts.publish(readRegistry(path));
    this.timer = setInterval(() => this.warn(), WARN_EVERY_MS).unref();
  }

  get registry(): Registry | null {
    return this.accounts.namespaces.current.edition.registry;
  }

  /** Rejects with a CommandError, having changed nothing, if the file is wrong. */
  reload(): Promise<void> {
    if (this.stopped) return Promise.reject(SHUTTING_DOWN);
    const reload = this.reloads.then(() => this.reloadNow());
    this.reloads = reload.catch(() => {});
    return reload;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearInterval(this.timer);
    await this.reloads;
    this.warn();
  }

  private async reloadNow(): Promise<void> {
    const registry = this.read();
    this.warn();
    await this.accounts.republish(registry, async () => {
      let cursor = 0;
      do ({ cursor } = await this.runTask({ kind: 'reattribute', cursor }));
      while (cursor !== 0);
    });
    this.log.info({ file: this.path, namespaces: registry.namespaces.length }, 'reloaded the registry');
  }

  private read(): Registry {
    try {
      if (this.path === undefined) throw new SettingsError('the server was started without --namespaces');
      return readRegistry(this.path);
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      this.log.error({ problems: error.message }, 'did not reload the registry');
      const cause = error.message.replace(/\s*\n\s*/g, '; ').replace(/\p{Cc}/gu, ' ');
      throw new CommandError('ERR', `nothing was reloaded: ${cause}`);
    }
  }

  /** One line for each namespace and client with new breaches, however many there were. */
  private warn(): void {
    const levels = new Map(this.accounts.namespaces.current.all.map((it) => [it.prefix, it.contract]));
    const { logged } = this;
    this.logged = new Map();
    for (const { prefix, client, breaches } of writersOf(this.accounts)) {
      const key = `${client} ${prefix}`;
      const writes = breaches - (logged.get(key) ?? 0);
      this.logged.set(key, breaches);
      if (writes > 0 && levels.get(prefix) === 'warn')
        this.log.warn({ namespace: prefix, client, writes }, 'writes broke the lifetime contract');
    }
  }
}
