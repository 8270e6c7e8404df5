// A cluster of real server processes from dist/bundle, on a real etcd. The benchmark uses it too.
//
//   const cluster = await startCluster({ a: 2, b: 1 });   // nodes in each group; the slots are shared out
//   const primary = await cluster.primaryOf('a');
//   await primary.kill();                                 // or stop(), pause(), resume(), link.cut(), link.heal()
//   await primary.start();                                // at the same address
//   await cluster.settled();
//   await cluster.admin.switchover('a');                  // or cluster.cli('switchover', 'a')
//   await cluster.close();

import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { LocalCluster, type NodeOptions } from '../../../src/cli/cluster/local-cluster.js';
import { binPath, type LocalNode } from '../../../src/cli/cluster/processes.js';
import { type LocalEtcd, type Proxy, startEtcd, startProxy } from './etcd.js';

/** `link` is its way to etcd. */
export type TestNode = LocalNode & { readonly link: Proxy };

export interface ClusterOptions {
  /** For every node. They override the lease of 2 s. */
  readonly flags?: readonly string[];
  /** With false, the first group keeps all the slots. */
  readonly rebalance?: boolean;
}

/** Runs `latchkey cluster`. */
export function runCli(...args: string[]) {
  const child = spawn(process.execPath, [binPath(), 'cluster', ...args], {
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const code = new Promise<number | null>((resolve) => child.on('close', resolve));
  const outcome = Promise.all([code, text(child.stdout), text(child.stderr)]);
  return Object.assign(
    outcome.then(([code, stdout, stderr]) => ({ code, stdout, stderr })),
    { child },
  );
}

export class TestCluster extends LocalCluster {
  declare readonly nodes: TestNode[];
  private readonly links: Proxy[] = [];

  constructor(
    etcd: LocalEtcd,
    private readonly flags: readonly string[] = [],
  ) {
    super(etcd);
  }

  override async add(group: string, options: NodeOptions = {}): Promise<TestNode> {
    const link = await startProxy(this.etcd.url);
    this.links.push(link);
    const flags = ['--lease-time', '2s', ...this.flags, ...(options.flags ?? [])];
    return Object.assign(await super.add(group, { etcd: link.url, ...options, flags }), { link });
  }

  /** Waits for etcd to name a primary that is running, and is not `other`. The node hears of it a moment later. */
  async primaryOf(group: string, other?: LocalNode): Promise<TestNode> {
    for (const deadlineMs = performance.now() + 30_000; ; await delay(20)) {
      const status = await this.admin.status();
      const url = status.groups.find(({ name }) => name === group)?.primary;
      const node = this.nodes.find((it) => it.url === url && it.pid !== undefined && it !== other);
      if (node) return node;
      if (performance.now() > deadlineMs)
        throw new Error(`no primary for ${group}: ${JSON.stringify(status)}`);
    }
  }

  async replicasOf(group: string): Promise<TestNode[]> {
    const primary = await this.primaryOf(group);
    return this.nodes.filter((it) => it.group === group && it.pid !== undefined && it !== primary);
  }

  cli(...args: string[]) {
    return runCli(...args, '--etcd', this.etcd.url);
  }

  override async close(): Promise<void> {
    await super.close();
    for (const link of this.links) link.close();
    await this.etcd.close();
  }
}

export async function startCluster(
  sizes: Record<string, number>,
  { flags, rebalance = true }: ClusterOptions = {},
): Promise<TestCluster> {
  const cluster = new TestCluster(await startEtcd(), flags);
  const [first, ...rest] = Object.entries(sizes).map(([group, size]) => Array<string>(size).fill(group));
  try {
    for (const groups of [first, rest.flat()]) {
      await Promise.all(groups.map((group) => cluster.add(group)));
      await cluster.settled();
    }
    if (rebalance) await cluster.admin.rebalance();
    return cluster;
  } catch (error) {
    await cluster.close();
    throw error;
  }
}
