/** `latchkey cluster local`. */
import { Exit } from '../reporting.js';
import { LocalCluster } from './local-cluster.js';
import { LocalEtcd } from './processes.js';
import { statusText } from './terminal.js';

export interface LocalFlags {
  groups: number;
  replicas: number;
  port: number;
  respPort: number;
}

async function populate(
  cluster: LocalCluster,
  { groups, replicas, port, respPort }: LocalFlags,
): Promise<void> {
  const add = (index: number): Promise<unknown> =>
    cluster.add(String.fromCharCode('a'.charCodeAt(0) + (index % groups)), {
      port: port && port + index,
      respPort: respPort && respPort + index,
    });
  // In this order the first node has the first slots, and the first nodes are the primaries.
  for (const [from, to] of [
    [0, 1],
    [1, groups],
    [groups, groups * (replicas + 1)],
  ]) {
    await Promise.all(Array.from({ length: to - from }, (_, index) => add(from + index)));
    await cluster.settled();
  }
  await cluster.admin.rebalance();
}

async function announce(cluster: LocalCluster): Promise<void> {
  const pidOf = (url: string): number | undefined => cluster.nodes.find((node) => node.url === url)?.pid;
  const status = statusText(await cluster.admin.status(), pidOf);
  console.log(
    `A local cluster is ready. Ctrl-C ends it, and its data is not kept.\n\n${status}\n` +
      `  latchkey cli --url ${cluster.nodes[0].url}\n  latchkey cluster status --etcd ${cluster.etcd.url}`,
  );
}

export async function runLocal(flags: LocalFlags): Promise<Exit> {
  let isEnding = false;
  const signalled = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
  const etcd = await LocalEtcd.start();
  const cluster = new LocalCluster(etcd);
  const run = async (): Promise<void> => {
    await populate(cluster, flags);
    await announce(cluster);
    // Killing a node is a thing to try, so the others go on.
    const children = [etcd, ...cluster.nodes];
    await Promise.all(
      children.map((it) => it.ended.then(() => isEnding || console.log(`${it.url} has ended.`))),
    );
  };
  try {
    await Promise.race([signalled, run()]);
    return Exit.Passed;
  } finally {
    isEnding = true;
    await cluster.close();
    await etcd.close();
  }
}
