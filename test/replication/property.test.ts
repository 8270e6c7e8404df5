// Random commands from the whole table run on a primary, and its replica must end up with the same contents.
// REPLICA_SEED is the first run's seed, and REPLICA_RUNS the number of runs.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Dice } from '../interop/differential/dice.js';
import { expectRestored, observe } from '../persistence/property/observe.js';
import { REGISTRY, Scenes } from '../persistence/property/scenes.js';
import { temporaryDirectory } from '../persistence/support.js';
import { attach } from '../support/audit.js';
import { MODELS } from '../support/server.js';
import { until } from '../support/wire.js';
import { inStep, line, node } from './support.js';

const SEED = Number(process.env.REPLICA_SEED ?? 1);
const RUNS = Number(process.env.REPLICA_RUNS ?? 1);
const MINUTE_MS = 60_000;

async function run(seed: number) {
  const dice = new Dice(`replica ${seed}`);
  const scenes = new Scenes(dice);
  const namespaces = join(temporaryDirectory(), 'namespaces.toml');
  writeFileSync(namespaces, REGISTRY);
  const optionsOf = (persistence: 'none' | 'log' | 'snapshot') => {
    const packed = dice.pick([3, 128]);
    const packing = {
      hashMaxListpackEntries: packed,
      setMaxListpackEntries: packed,
      zsetMaxListpackEntries: packed,
    };
    const dir = temporaryDirectory();
    return {
      ...packing,
      dir,
      persistence,
      isolation: dice.pick(MODELS),
      namespaces,
      whenFull: 'evict-any' as const,
    };
  };
  const ofReplica = optionsOf('log');
  const [primary, replica] = await Promise.all([
    node({ ...optionsOf(dice.pick(['none', 'log', 'snapshot'] as const)), workers: 2 }),
    node(ofReplica),
  ]);
  const way = await line(primary.port);
  // A clock that is set ahead stands still until it is moved.
  let nowMs = Date.now() + 120 * MINUTE_MS;
  const { clock } = attach(primary.memory);
  clock.advanceTo(nowMs);
  await scenes.use(primary);

  const mixed = (count: number) => dice.times(count, count, () => () => scenes.mixed());
  const passTime = async () => clock.advanceTo((nowMs += dice.between(10, 40) * MINUTE_MS));
  const acts = [
    ...mixed(60),
    // The copy is taken while the next scenes run.
    () => replica.wire.run(`REPLICAOF ${way.url}`),
    ...mixed(40),
    () => inStep(primary, replica),
    ...(dice.percent(30) ? [() => scenes.flush('FLUSHALL')] : []),
    () => scenes.overfill('cache:', 32 * 1024),
    () => replica.wire.run('BGSAVE SCHEDULE'),
    passTime,
    ...mixed(30),
    async () => way.cut(),
    ...mixed(30),
    passTime,
    async () => way.mend(),
    // Each command's effects can only have come from the stream.
    () => scenes.conditionalOnVersion(),
    ...scenes.everyWrite(),
  ];
  for (const act of acts) await act();

  clock.advanceTo(++nowMs);
  await until(async () => (await primary.wire.run('DBSIZE')) === (await primary.wire.run('KEYS *')).length);
  await inStep(primary, replica);
  expect(await replica.wire.info('copies_loaded')).toBe(1);
  await replica.wire.run('REPLICAOF NO ONE');
  attach(replica.memory).clock.advanceTo(nowMs);
  const expected = await observe(primary.wire);
  expect(expected.size).toBeGreaterThan(100);
  expectRestored(await observe(replica.wire), expected, false);

  await replica.close();
  const restarted = await node(ofReplica);
  attach(restarted.memory).clock.advanceTo(nowMs);
  expectRestored(await observe(restarted.wire), expected, true);
}

for (let seed = SEED; seed < SEED + RUNS; seed++)
  test(
    `a replica and its disk have what the primary has, with REPLICA_SEED=${seed}`,
    () => run(seed),
    300_000,
  );
