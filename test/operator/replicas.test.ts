import { expect, test } from 'vitest';
import { diagnose } from '../../src/cli/doctor/diagnose.js';
import { gather, Info } from '../../src/cli/doctor/evidence.js';
import { summarise } from '../../src/cli/summary.js';
import { resolveSettings, type ServerOptions } from '../../src/config/settings.js';
import { auditCommand, openClient, range } from '../audit/support.js';
import { inStep, line, linkIsDown, node } from '../replication/support.js';
import { until } from '../support/wire.js';
import { MIB, scraped } from './support.js';

/** `edit` changes the text of INFO, for a state that a test could reach only by waiting. */
async function examine({ url }: { url: string }, edit = (info: string) => info) {
  const client = await openClient(url);
  const info = new Info(edit(Buffer.from((await client.call('INFO')) as string).toString()));
  const findings = diagnose({ ...(await gather(client, undefined)), info: () => info }, { huge: 8 * MIB });
  return Object.fromEntries(findings.map((it) => [it.check, it]));
}

const lagging = (lagMs: number) => (info: string) => info.replace(/lag_ms([:=])\d+/, `lag_ms$1${lagMs}`);
const finding = (level: string, text: string) => ({ level, message: expect.stringContaining(text) });

test('doctor, the audit and the metrics follow a pair from its start to a failover', async () => {
  const primary = await node({ minReplicasToWrite: 1, minReplicasMaxLag: '1h' });
  expect((await examine(primary)).replication).toMatchObject(finding('error', 'until 1 more replica keeps'));
  expect((await scraped(primary.port)).replicas_lacking).toBe(1);

  const way = await line(primary.port);
  const replica = await node({ replicaOf: way.url, minReplicasToWrite: 1 });
  await primary.wire.run('WAIT 1 0');
  await primary.wire.run('SET a 1');
  await inStep(primary, replica);
  for (const { wire, port } of [primary, replica]) {
    await wire.callWith(['MGET', ...range(100, () => 'a')]);
    expect((await scraped(port)).replicas_lacking).toBe(0);
  }
  expect(await examine(primary, lagging(4999))).toMatchObject({
    replication: { ...finding('ok', '1 replica keeping up'), details: [`${replica.url}: 5 s behind`] },
    'cold-restart': { level: 'warning', remedy: expect.stringContaining('promote a replica first') },
  });
  expect(await examine(replica, lagging(4999))).toMatchObject({
    replication: finding('ok', `follows ${way.url}`),
    'discarded-changes': { level: 'ok' },
    'cold-restart': finding('note', 'takes a new copy'),
    'loss-window': finding('note', 'what other nodes hold'),
    crowding: finding('note', 'evicts nothing'),
  });
  for (const it of [primary, replica])
    expect((await examine(it, lagging(5000))).replication).toMatchObject(finding('warning', 'behind'));

  way.stall();
  await primary.wire.run('SET lost 1');
  way.cut();
  await linkIsDown(replica.wire, /./);
  const { replication } = await examine(replica);
  expect(replication).toMatchObject({ ...finding('error', 'no link'), details: [expect.any(String)] });
  const { stdout } = await auditCommand(replica.url);
  expect(stdout).toMatch(/Counted all 1 live key[^]*This is a replica.*keys may be stale/);

  await replica.wire.run('REPLICAOF NO ONE');
  await primary.wire.run(`REPLICAOF ${replica.url}`);
  await inStep(replica, primary);
  expect((await examine(primary))['discarded-changes']).toMatchObject(
    finding('warning', 'given up 1 change'),
  );

  await primary.close();
  await until(async () => (await replica.wire.info('connected_slaves')) === 0);
  const unguarded = (info: string) => info.replace('replicas_lacking:1', 'replicas_lacking:0');
  expect((await examine(replica, unguarded)).replication).toMatchObject(
    finding('warning', 'nothing can take over'),
  );
});

test('a node on its own passes, and the summary says what an acknowledgment means in each role', async () => {
  const server = await node();
  expect((await examine(server)).replication).toMatchObject(finding('ok', 'on its own'));
  const summary = (options: ServerOptions) => summarise(resolveSettings(options), server, '1');
  expect(summary({})).toMatch(/Role +primary.*\n +Writes +acknowledged once this node has them/);
  expect(summary({ replicaOf: server.url })).toMatch(/Role +replica of ws:.*\n +Writes +refused/);
  expect(summary({ group: 'a', etcd: [server.url.replace('ws', 'http')], minReplicasToWrite: 2 })).toMatch(
    /Role +in the group a .*\n +Writes .*WAIT has not confirmed; refused unless 2 replicas keep up/,
  );
});
