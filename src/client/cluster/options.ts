import type { Client } from '../client.js';
import type { Argument, OneOrMany } from '../command.js';
import type { DefaultLifetime } from '../commands/lifetime.js';
import {
  checkCount,
  checkFlag,
  checkRange,
  type ConnectOptions,
  parseUrl,
  resolveSettings,
  type Settings,
} from '../options.js';

const MAX_ADDRESSES = 1024;

export type Addresses = OneOrMany<string | URL>;

/**
 * The client opens `connections` sockets to every node, at the address that the node announces, and never goes from
 * `wss://` to `ws://`. `reconnect` applies to each node, and the client closes once every node has used up
 * `maxAttempts`. `maxOfflineCommands` limits the commands that wait for another try, which may hold 1 GiB.
 * `onTiming` reports each try. Errors and the other types come from `latchkey/client`.
 */
export interface ClusterOptions extends ConnectOptions {
  /**
   * How long a command that has not run is tried again, from its first setback, before it rejects with the last
   * cause. Default 10,000. The refusals that are tried again are MOVED, TRYAGAIN, CLUSTERDOWN, READONLY, LOADING
   * and SHUTDOWN. A blocking pop parks again for the rest of its wait, and keeps no order with others. If a command
   * is refused and a later write of the same turn and slot runs, the first rejects with its refusal.
   */
  retryMs?: number;
  /**
   * Park a blocking pop or move again even if its socket broke. An element that was on its way is then lost with no
   * error. Default false: the call rejects with `OutcomeUnknownError`.
   */
  repeatLostPops?: boolean;
}

export interface ConnectCluster {
  /** Connects, with a lifetime for the writes that state none. */
  (
    urls: Addresses,
    options: ClusterOptions & { lifetime: DefaultLifetime },
  ): Promise<Client<string, Argument, string, true>>;
  /**
   * Connects to a cluster through any of its nodes, or to a primary and the replicas listed with it. It takes up to
   * 1,024 addresses. With no cluster there are no slots, and it refuses to start if two nodes are primaries. It
   * follows a replica that is promoted with REPLICAOF NO ONE once the old primary is gone, has been silent for two
   * seconds, or has become a replica.
   */
  (urls: Addresses, options?: ClusterOptions): Promise<Client>;
}

export interface ClusterSettings extends Settings {
  readonly seeds: readonly string[];
  readonly retryMs: number;
  readonly repeatLostPops: boolean;
  /** For the session with each node, which ends at its first lost socket. */
  readonly ofPeers: ConnectOptions;
}

export function resolveClusterSettings(urls: Addresses, options: ClusterOptions): ClusterSettings {
  const settings = resolveSettings(options, ['retryMs', 'repeatLostPops']);
  const { retryMs = 10_000, repeatLostPops, ...common } = options;
  const seeds = [urls].flat();
  checkCount('The number of addresses', seeds.length, 1, MAX_ADDRESSES);
  return {
    ...settings,
    seeds: [...new Set(seeds.map((url) => parseUrl(url).href))],
    retryMs: checkRange('retryMs', retryMs, 0, Infinity),
    repeatLostPops: checkFlag('repeatLostPops', repeatLostPops),
    ofPeers: { ...common, reconnect: false, onStatus: undefined },
  };
}
