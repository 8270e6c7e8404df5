// CLUSTER's replies, beside those of a real Valkey that has the same layout.

import fc from 'fast-check';
import getPort from 'get-port';
import { expect, onTestFinished, test } from 'vitest';
import { infoView, nodeIdOf, nodesView, shardsView, slotsView } from '../../src/commands/cluster-views.js';
import { slotOf } from '../../src/protocol/slots.js';
import type { Topology } from '../../src/protocol/topology.js';
import { request, Resp } from '../support/resp.js';
import { until } from '../support/wire.js';
import { startValkey } from './support/valkey.js';

async function startNode() {
  const busPort = await getPort({ host: '127.0.0.1' });
  const flags = `--cluster-enabled yes --cluster-port ${busPort} --cluster-announce-ip 127.0.0.1 --repl-diskless-sync-delay 0`;
  const valkey = await startValkey(flags.split(' '));
  onTestFinished(valkey.close);
  const resp = await Resp.connect(valkey.port);
  await resp.run('HELLO 3');
  const id: string = await resp.run('CLUSTER MYID');
  return { resp, id, busPort, url: `ws://127.0.0.1:${busPort}`, respPort: valkey.port, online: true };
}

test('keys have the slots that Valkey gives them', async () => {
  const { resp } = await startNode();
  const byte = fc.oneof(fc.constantFrom(0x7b, 0x7d), fc.nat(255));
  const keys = fc
    .sample(fc.array(byte, { maxLength: 12 }), { numRuns: 5000, seed: 1 })
    .map((it) => Buffer.from(it));
  resp.write(keys.map((key) => request(['CLUSTER', 'KEYSLOT', key.toString('latin1')])).join(''));
  expect(keys.map((key) => slotOf(key))).toEqual(await resp.next(keys.length));
});

test('SLOTS, SHARDS, NODES and INFO are as Valkey has them', async () => {
  const nodes = await Promise.all([startNode(), startNode()]);
  const [primary, replica] = nodes;
  await primary.resp.run('CLUSTER ADDSLOTSRANGE 0 100 102 102 104 16383');
  await primary.resp.run('CLUSTER SET-CONFIG-EPOCH 7');
  await primary.resp.run(`CLUSTER MEET 127.0.0.1 ${replica.respPort} ${replica.busPort}`);
  await until(async () => (await replica.resp.run(`CLUSTER REPLICATE ${primary.id}`)) === 'OK');
  // Valkey shows a replica once that has an offset.
  await replica.resp.run('READONLY');
  await until(
    async () => (
      await primary.resp.run('SPUBLISH a b'),
      (await replica.resp.run('CLUSTER SLOTS'))[0]?.length === 4
    ),
  );

  const slots = [
    [0, 100],
    [102, 102],
    [104, 16_383],
  ] as const;
  const topology: Topology = {
    revision: 1,
    self: replica.url,
    groups: [{ name: 'a', epoch: 7, slots, primary: primary.url, nodes: [replica, primary] }],
  };
  const ask = async (what: string) => {
    let text = JSON.stringify(await replica.resp.run(`CLUSTER ${what}`));
    for (const { id, url } of nodes) text = text.replaceAll(id, nodeIdOf(url));
    return JSON.parse(
      text.replace(/"replication-offset":\d+/g, '"replication-offset":0').replace('"txt:', '"'),
    );
  };
  expect(slotsView(topology, 'resp')).toEqual(await ask('SLOTS'));
  const [shard] = await ask('SHARDS');
  shard.nodes.sort((x: any, y: any) => x.role.localeCompare(y.role));
  expect(shardsView(topology, 'resp')).toEqual([{ ...shard, id: expect.stringMatching(/^[0-9a-f]{40}$/) }]);
  const linesOf = (text: string) =>
    text
      .replace(/ \d+ \d+ 7 (dis)?connected/g, ' 0 0 7 connected')
      .split('\n')
      .sort();
  expect(linesOf(nodesView(topology, 'resp'))).toEqual(linesOf(await ask('NODES')));
  expect((await ask('INFO')).split('\r\n')).toEqual(expect.arrayContaining(infoView(topology).split('\r\n')));
});

test('a group with no primary leaves no hole in the slots, and WebSocket callers get WebSocket ports', () => {
  const nodes = [
    { url: 'ws://[::1]:7000', respPort: 6000, online: false },
    { url: 'wss://b.test', respPort: null, online: true },
  ];
  const group = { name: 'a', epoch: 2, slots: [[0, 16_383] as const], primary: null, nodes };
  const topology: Topology = { revision: 1, self: nodes[1].url, groups: [group] };
  expect(slotsView(topology, 'websocket')).toEqual([
    [0, 16_383, ['b.test', 443, nodeIdOf('wss://b.test'), {}]],
  ]);
  expect(nodesView(topology, 'resp')).toMatch(
    /myself,master,fail .* 0-16383\n\w{40} ::1:6000@7000 slave,fail /,
  );
  expect(infoView(topology)).toMatch(/^cluster_state:fail[^]*cluster_slots_fail:16384/);
});
