import getPort from 'get-port';
import { expect, onTestFinished, test } from 'vitest';
import { diagnose } from '../../src/cli/doctor/diagnose.js';
import { gather } from '../../src/cli/doctor/evidence.js';
import { auditCommand, openClient } from '../audit/support.js';
import { MIB, scraped } from '../operator/support.js';
import { inStep, node } from '../replication/support.js';
import { eventually, shareBrowser, shows, VIEWS } from './support/console.js';
import { startEtcd, startProxy } from './support/etcd.js';

const openConsole = shareBrowser();

async function verdictOn({ url }: { url: string }) {
  const evidence = await gather(await openClient(url), undefined);
  const { level, message } = diagnose(evidence, { huge: 8 * MIB }).find((it) => it.check === 'replication')!;
  return `${level}: ${message}`;
}

test("the console, the audit, doctor and the metrics work on a group's nodes", async () => {
  const etcd = await startEtcd();
  const link = await startProxy(etcd.url);
  onTestFinished(() => (link.close(), etcd.close()));
  // The lease outlasts any stall of the machine that a test survives.
  const options = { etcd: [link.url], group: 'a', leaseTime: '10m' };
  const primary = await node(options);
  await eventually(() => primary.wire.run('SET greeting hello')).toBe('OK');
  await primary.wire.run('QPUSH mail x');
  expect(await verdictOn(primary)).toMatch(/^warning: The group a has no replica/);
  expect((await scraped(primary.port)).lease_held).toBe(1);

  const ofReplica = { ...options, port: await getPort() };
  const replica = await node(ofReplica);
  await inStep(primary, replica);
  const report = JSON.parse((await auditCommand(replica.url, '--json')).stdout);
  expect(report).toMatchObject({ node: { role: 'replica', group: 'a' }, total: { sampledKeys: 2 } });

  const { page, go, button, main, dialog, rows, run } = await openConsole(replica, 'overview');
  await shows(page.getByRole('group', { name: 'Role' }), /^Replica of ws:.*group a, epoch 1/);
  for (const view of VIEWS) await go(view);
  await run('SET other 1');
  await shows(main, new RegExp(`MOVED \\d+ ${primary.url}`));
  await go('Queues');
  await eventually(async () => (await rows('Queues'))[0]?.slice(0, 2)).toEqual(['mail', '1']);
  await button('mail').click();
  await shows(main, 'No job has used up its attempts.');
  await go('Keys');
  await button('greeting').click();
  await shows(page.locator('pre[aria-label=Value]'), 'hello');
  await button('Delete').click();
  await button('Delete', dialog).click();
  await shows(page.getByRole('alert'), /^MOVED .*Use the console of the node/);

  // The new connection must ask for the replica's own reads too.
  await primary.wire.run('SET greeting again');
  await replica.close();
  await node(ofReplica);
  await shows(page.locator('pre[aria-label=Value]'), 'again');
}, 180_000);

test('doctor and the console name etcd when a primary has no lease', async () => {
  const etcd = await startEtcd();
  const link = await startProxy(etcd.url);
  onTestFinished(() => (link.close(), etcd.close()));
  const primary = await node({ etcd: [link.url], group: 'a', leaseTime: '2s' });
  await eventually(() => primary.wire.run('SET a 1')).toBe('OK');
  link.close();
  const { page } = await openConsole(primary, 'overview');
  await shows(page.getByRole('alert'), /etcd is out of reach/);
  expect(await verdictOn(primary)).toMatch(/^error: .*etcd is out of reach/);
});
