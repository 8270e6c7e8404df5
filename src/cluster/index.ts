/** Where a server joins a cluster. docs/cluster.md has the rules that this folder keeps. */
import type { Logger } from 'pino';
import type { Settings } from '../config/settings.js';
import type { DataNode } from './data-node.js';
import { Etcd } from './etcd.js';
import { Member } from './member.js';
import { Records } from './records.js';

interface NodeFacts {
  /** With `group` set. */
  readonly settings: Settings;
  /** The address that it announces. */
  readonly url: string;
  readonly respPort: number | undefined;
  readonly log: Logger;
}

export interface Membership {
  /** Await it while commands are still served. It never rejects. */
  leave(): Promise<void>;
}

/** Returns at once, whether or not etcd is up. Throws if a file that the settings name cannot be read. */
export function joinCluster(node: DataNode, { settings, url, respPort, log }: NodeFacts): Membership {
  const leaseMs = Math.ceil(parseInt(settings.leaseTime) / 1000) * 1000;
  return new Member({
    node,
    self: { url, group: settings.group!, respPort: respPort ?? null },
    // When one endpoint goes quiet, there is time to renew at the next.
    etcd: new Etcd(settings, leaseMs / 2),
    records: new Records(settings.clusterName),
    leaseMs,
    log,
  });
}
