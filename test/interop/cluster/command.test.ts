import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { binPath } from '../../../src/cli/cluster/processes.js';
import { Admin } from '../../../src/cluster/admin.js';
import { runCli } from '../support/cluster.js';
import { open } from './load.js';

function local(env = process.env) {
  const flags = ['--groups', '2', '--replicas', '0', '--port', '0', '--resp-port', '0'];
  const child = spawn(process.execPath, [binPath(), 'cluster', 'local', ...flags], { env });
  const run = { child, output: '', closed: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (run.output += chunk));
  onTestFinished(async () => void (child.kill(), await run.closed));
  return run;
}

test('one command starts a cluster, wrong requests to it are explained, and Ctrl-C ends it all', async () => {
  const run = local();
  await vi.waitUntil(() => /--etcd \S+\n/.test(run.output) || run.child.exitCode !== null, 55_000);
  expect(run.output).toContain('Group b, epoch 1, 8,192 slots: 8192-16383');
  const [, etcd] = /--etcd (\S+)/.exec(run.output)!;
  const [, url] = /--url (\S+)/.exec(run.output)!;
  expect(await (await open(url)).call('SET', 'b', 1)).toBe('OK');

  const admin = new Admin({ etcd: [etcd] }, 'latchkey');
  const stranger = new Admin({ etcd: [etcd] }, 'other');
  const misled = new Admin({ etcd: [url.replace('ws', 'http')] }, 'latchkey');
  onTestFinished(() => [admin, stranger, misled].forEach((it) => it.close()));
  await expect(admin.switchover('c')).rejects.toThrow('the cluster has no group c. It has a, b');
  await expect(admin.switchover('a')).rejects.toThrow('group a has no replica that is up');
  await expect(admin.removeNode(url)).rejects.toThrow(`${url} is up`);
  await expect(admin.removeNode('ws://localhost:1')).rejects.toThrow('as "latchkey cluster status" shows it');
  await expect(stranger.status()).rejects.toThrow('etcd has no cluster under /latchkey/other/');
  await expect(misled.status()).rejects.toThrow('the answer is not that of etcd');
  expect(await runCli('remove', 'localhost:7379', '--etcd', etcd)).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining("a node's address must be ws://HOST:PORT"),
  });
  const { code, stdout } = await runCli('status', '--json', '--etcd', etcd);
  expect([code, JSON.parse(stdout)]).toMatchObject([
    0,
    { format: 1, problems: [], groups: [{ primary: url }, {}] },
  ]);

  run.child.kill('SIGINT');
  expect(await run.closed).toEqual([0, null]);
  const pids = [...run.output.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid));
  expect(pids).toHaveLength(2);
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  await expect(admin.status()).rejects.toThrow('ECONN');
});

test('without etcd, it says how to get one', async () => {
  const run = local({ PATH: '/nonexistent' });
  expect(await run.closed).toEqual([2, null]);
  expect(run.output).toContain('etcd is not on PATH');
});
