import type { Topology } from '../../protocol/topology.js';
import type { Context } from './context.js';
import { writeRequest } from './handshake.js';
import { Subscription } from './subscription.js';

/**
 * Each node takes the broadcasts of the other groups from their primaries. Those of its own come with the changes.
 * With 100 groups of three, that makes 29,700 links, and a failover remakes 297.
 */
export class BroadcastLinks {
  private readonly byUrl = new Map<string, Subscription>();

  constructor(private readonly context: Context) {}

  /** With no topology, it ends them all. */
  async keepTo(topology: Topology | undefined): Promise<void> {
    const { byUrl } = this;
    const { group } = this.context.store.facts.settings;
    const urls = new Set(
      topology?.groups.flatMap(({ name, primary }) => (name === group ? [] : (primary ?? []))),
    );
    for (const url of urls) if (!byUrl.has(url)) byUrl.set(url, this.subscribe(url));
    const ended = [...byUrl].filter(([url]) => !urls.has(url) && byUrl.delete(url));
    await Promise.all(ended.map(([, subscription]) => subscription.stop()));
  }

  private subscribe(url: string): Subscription {
    const { crew, log, workers } = this.context;
    let logged = '';
    const attempt = async (id: number): Promise<string> => {
      await crew.follower.call('open', id, 'broadcasts', url, writeRequest({ kind: 'broadcasts' }));
      logged = '';
      return crew.follower.call('take', id, false);
    };
    const ended = (cause: string): void => {
      if (cause !== logged) log.warn({ primary: url, cause }, "is not getting another group's broadcasts");
      logged = cause;
    };
    return new Subscription(crew, attempt, ended, workers.fail);
  }
}
