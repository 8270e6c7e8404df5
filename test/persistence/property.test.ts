// Random commands run, the server restarts, and every key must be as it was.
// RESTART_SEED is the first run's seed, and RESTART_RUNS the number of runs under each posture.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NO_KEYS } from '../../src/commands/command.js';
import { COMMANDS } from '../../src/commands/table.js';
import type { ServerOptions } from '../../src/config/settings.js';
import { Dice } from '../interop/differential/dice.js';
import { attach } from '../support/audit.js';
import { MODELS } from '../support/server.js';
import { until } from '../support/wire.js';
import { expectRestored, observe, type Observed } from './property/observe.js';
import { GENERATORS, REGISTRY, Scenes, STAGED } from './property/scenes.js';
import { crashImage, persistent, temporaryDirectory } from './support.js';
import { sized } from '../support/size.js';

const SEED = Number(process.env.RESTART_SEED ?? 1);
const RUNS = Number(process.env.RESTART_RUNS ?? 1);
const MINUTE_MS = 60_000;
const MIXED_SCENES = 100;

async function run(persistence: ServerOptions['persistence'], seed: number) {
  const dice = new Dice(`${persistence} ${seed}`);
  const scenes = new Scenes(dice);
  const namespaces = join(temporaryDirectory(), 'namespaces.toml');
  writeFileSync(namespaces, REGISTRY);
  let dir = temporaryDirectory();
  // A clock that is set ahead stands still until it is moved.
  let nowMs = Math.ceil(Date.now() / (60 * MINUTE_MS) + 2) * 60 * MINUTE_MS;
  let previous = { contents: new Map() as Observed, stoppedCleanly: false };

  const mixed = () => dice.times(MIXED_SCENES, MIXED_SCENES, () => () => scenes.mixed());
  const lives = [
    { maxMemory: '8mb', snapshots: 2, acts: () => [...mixed(), () => scenes.overfill('', 256 * 1024)] },
    // With no snapshot, each command's effects can only have come back from the log.
    { snapshots: 0, acts: () => [...mixed(), () => scenes.conditionalOnVersion(), ...scenes.everyWrite()] },
    { snapshots: 4, acts: () => [() => scenes.overfill('cache:', 32 * 1024), ...mixed(), ...mixed()] },
    {
      snapshots: 0,
      acts: () => [() => scenes.flush(persistence === 'log' ? 'FLUSHALL' : 'FLUSHDB'), ...mixed()],
    },
    undefined,
  ];
  for (const life of lives) {
    const packed = dice.pick([3, 128]);
    const server = await persistent({
      dir,
      persistence,
      flush: 'everysec',
      isolation: dice.pick(MODELS),
      namespaces,
      maxMemory: life?.maxMemory ?? '256mb',
      whenFull: 'evict-any',
      snapshotInterval: '1h',
      hashMaxListpackEntries: packed,
      setMaxListpackEntries: packed,
      zsetMaxListpackEntries: packed,
    });
    const { wire } = server;
    const { clock } = attach(server.memory);
    clock.advanceTo(nowMs);
    expectRestored(await observe(wire), previous.contents, previous.stoppedCleanly);
    if (!life) return;

    await scenes.use(server);
    const acts = life.acts();
    const snapshotsAt = dice.times(life.snapshots, life.snapshots, () => dice.between(0, acts.length - 1));
    for (const [at, act] of acts.entries()) {
      if (snapshotsAt.includes(at)) await wire.run('BGSAVE SCHEDULE');
      if (at < MIXED_SCENES && dice.percent(5)) clock.advanceTo((nowMs += dice.between(1, 12 * MINUTE_MS)));
      await act();
    }

    // An idle deadline comes back a little later, so a key that has only just idled out must be gone for good by then.
    clock.advanceTo(++nowMs);
    await until(async () => (await wire.run('DBSIZE')) === (await wire.run('KEYS *')).length);
    expect(await wire.run('DBSIZE')).toBeGreaterThan(10);

    // A clean stop takes a snapshot, unless there is only a log.
    const stoppedCleanly = persistence !== 'both' && dice.percent(50);
    if (persistence === 'snapshot' && !stoppedCleanly) await wire.run('SAVE');
    await until(async () => (await wire.info('rdb_bgsave_in_progress')) === 0);
    if (persistence !== 'snapshot')
      await until(async () => (await wire.info('oldest_unsafe_write_ms')) === 0);
    if (!stoppedCleanly) dir = crashImage(dir);
    previous = { contents: await observe(wire), stoppedCleanly };
    await server.close();
  }
}

test('every command that writes or names a key has a generator', () => {
  const touching = COMMANDS.filter(({ writes, keys }) => writes || keys !== NO_KEYS).map(({ name }) => name);
  expect(touching.filter((name) => !(name in GENERATORS) && !STAGED.includes(name))).toEqual([]);
});

for (let seed = SEED; seed < SEED + RUNS; seed++) {
  test.each(sized<Parameters<typeof run>[0][]>(['both'], ['log', 'both', 'snapshot']))(
    `a restart under %s keeps contents and deadlines, with RESTART_SEED=${seed}`,
    (persistence) => run(persistence, seed),
    300_000,
  );
}
