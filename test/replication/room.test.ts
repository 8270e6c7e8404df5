// A replica has its primary's ceiling, so whatever the primary found room for must fit without a new copy.

import { expect, test } from 'vitest';
import { fill, runAll, temporaryDirectory } from '../persistence/support.js';
import { until } from '../support/wire.js';
import { field, inStep, type Node, node, pair } from './support.js';

const MIB = 1 << 20;
const SMALL = { maxMemory: '32mb' };

async function expectInStepWithOneCopy(primary: Node, replica: Node) {
  const position = await primary.wire.run('REPLPOSITION');
  await until(async () => {
    expect(await field(replica.wire, 'master_link_down_because')).toBe('');
    return (await replica.wire.run(`REPLAWAIT ${position} 20`)) === 1;
  });
  expect(await primary.wire.info('sync_full')).toBe(1);
}

test('a replica compacts for a small change that needs a large block', async () => {
  const { primary, replica } = await pair(SMALL, SMALL);
  await primary.wire.run('SET grows x');
  await fill(primary.wire, 1500, 'v'.repeat(16_000));
  const most = Array.from({ length: 1500 }, (_, i) => `k${i}`).filter((_, i) => i % 4 > 0);
  await primary.wire.callWith(['DEL', ...most]);
  expect(await primary.wire.run(`SETRANGE grows ${20 * MIB} x`)).toBe(20 * MIB + 1);
  await expectInStepWithOneCopy(primary, replica);
  expect(await replica.wire.run('STRLEN grows')).toBe(20 * MIB + 1);
});

test('a primary and its replica gather free pages that lie apart, for a write of many small values', async () => {
  const { primary, replica } = await pair(SMALL, SMALL);
  // Each takes five pages, and a span of the later values takes fifteen.
  await fill(primary.wire, 800, 'v'.repeat(36_000));
  await primary.wire.callWith(['DEL', ...Array.from({ length: 400 }, (_, i) => `k${2 * i}`)]);
  await fill(primary.wire, 500, 'v'.repeat(7600), 'small');
  await expectInStepWithOneCopy(primary, replica);
  expect(await replica.wire.run('DBSIZE')).toBe(900);
});

test('a replica does not try for every write to clear a window that it cannot', async () => {
  const { primary, replica } = await pair(SMALL, SMALL);
  const { wire } = primary;
  const value = 'v'.repeat(6000);
  for (let i = 0; i < 64; i++) await wire.call('SET', `k${i}`, value);
  // The gaps are too short for the large values to move into.
  const gaps = Array.from({ length: 210 }, (_, i) => `gap${i}`);
  for (const gap of gaps) {
    await wire.call('SET', `before-${gap}`, Buffer.alloc(100_000));
    await wire.call('SET', gap, Buffer.alloc(36_000));
  }
  await wire.callWith(['DEL', ...gaps]);
  for (let i = 0; i < 40; i++) {
    await inStep(primary, replica);
    await wire.call('SET', `more${i}`, Buffer.alloc(100_000));
  }
  await inStep(primary, replica);
  const before = await replica.wire.info('compaction_passes');
  for (let round = 0; round < 40; round++) {
    await Promise.all(Array.from({ length: 64 }, (_, i) => wire.call('SET', `k${i}`, value)));
    await inStep(primary, replica);
  }
  expect((await replica.wire.info('compaction_passes')) - before).toBeLessThan(24);
});

test('a replica frees what a transaction has deleted, for its later steps', async () => {
  const { primary, replica } = await pair(SMALL, SMALL);
  const { wire } = primary;
  for (const key of ['old', 'source'])
    for (let part = 0; part < 12; part++)
      await wire.callWith(['RPUSH', key, ...Array<string>(1000).fill('v'.repeat(1000))]);
  await inStep(primary, replica);
  await runAll(wire, 'MULTI; DEL old; COPY source new; EXEC');
  await expectInStepWithOneCopy(primary, replica);
  expect(await replica.wire.run('LLEN new')).toBe(12_000);
});

test('a replica keeps up with a primary that evicts for large values', async () => {
  const { primary, replica } = await pair({ ...SMALL, whenFull: 'evict-any' }, SMALL);
  for (let round = 0; round < 2; round++) {
    for (let i = 0; i < 100; i++) await primary.wire.call('SET', `k${round}-${i}`, Buffer.alloc(300_000));
    await inStep(primary, replica);
    expect(await primary.wire.call('SET', `large${round}`, Buffer.alloc(14 * MIB))).toBe('OK');
    await expectInStepWithOneCopy(primary, replica);
  }
});

test('a node that starts as a replica evicts to load its files under a lower ceiling', async () => {
  const cache = { persistence: 'log', dir: temporaryDirectory(), whenFull: 'evict-any' } as const;
  const [before, primary] = await Promise.all([node({ ...cache, ...SMALL }), node()]);
  await fill(before.wire, 1000, 'v'.repeat(12_000));
  await before.close();
  const { wire } = await node({ ...cache, maxMemory: '8mb', replicaOf: primary.url });
  expect(await wire.info('evicted_keys')).toBeGreaterThan(0);
  expect(await wire.run('DBSIZE')).toBeGreaterThan(100);
});
