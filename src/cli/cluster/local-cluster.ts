/** A whole cluster on this machine, for trying things out. It keeps nothing once it is closed. */
import { setTimeout as delay } from 'node:timers/promises';
import { Admin } from '../../cluster/admin.js';
import type { Status } from '../../cluster/status.js';
import { freePort, LocalEtcd, LocalNode } from './processes.js';

const SETTLE_TIMEOUT_MS = 60_000;
const POLL_MS = 50;
const SMALL = ['--workers', '1', '--heavy-workers', '1'];

export interface NodeOptions {
  /** Free ones, unless given. */
  readonly port?: number;
  readonly respPort?: number;
  /** Another way to the cluster's etcd, such as a proxy. */
  readonly etcd?: string;
  /** For `latchkey serve`. */
  readonly flags?: readonly string[];
}

export class LocalCluster {
  readonly nodes: LocalNode[] = [];
  readonly admin: Admin;
  private isClosed = false;

  constructor(
    readonly etcd: LocalEtcd,
    readonly name = 'latchkey',
  ) {
    this.admin = new Admin({ etcd: [etcd.url] }, name);
  }

  /** Resolves once the node serves, which is before it has a role. */
  async add(group: string, { port, respPort, etcd, flags = [] }: NodeOptions = {}): Promise<LocalNode> {
    const ours = ['--etcd', etcd ?? this.etcd.url, '--cluster-name', this.name, ...SMALL];
    const node = new LocalNode(group, port || (await freePort()), respPort || (await freePort()), [
      ...ours,
      ...flags,
    ]);
    if (this.isClosed) throw new Error('the cluster is closed');
    this.nodes.push(node);
    await node.start();
    return node;
  }

  /** Waits until no slots are moving, and each node that is running is a primary or has had a whole copy. */
  async settled(): Promise<Status> {
    for (const deadlineMs = performance.now() + SETTLE_TIMEOUT_MS; ; await delay(POLL_MS)) {
      const status = await this.admin.status().catch((error: Error) => error);
      if (!(status instanceof Error) && this.isSettled(status)) return status;
      if (this.isClosed || performance.now() > deadlineMs)
        throw new Error(
          `the cluster did not settle: ${status instanceof Error ? status.message : JSON.stringify(status)}`,
        );
    }
  }

  /** Ends the nodes. The etcd is its starter's to close. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.admin.close();
    await Promise.all(this.nodes.map((node) => node.kill()));
  }

  private isSettled({ groups, moving }: Status): boolean {
    const states = new Map(groups.flatMap(({ nodes }) => nodes.map(({ url, state }) => [url, state])));
    return (
      moving === null &&
      this.nodes.every(({ url, pid }) => {
        const state = states.get(url) ?? 'down';
        return pid === undefined ? state === 'down' : state === 'primary' || state === 'replica';
      })
    );
  }
}
