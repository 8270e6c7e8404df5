// Random commands go to Latchkey and to a real Valkey, and replies and final contents must agree.
// DIFFERENTIAL_SEED is the first episode's seed, and DIFFERENTIAL_EPISODES the number in each run.

import { afterAll, beforeAll, expect, test } from 'vitest';
import { settingName } from '../../src/config/settings.js';
import { serveResp } from '../support/resp.js';
import { Comparison } from './differential/comparison.js';
import { connectCbor, connectResp } from './differential/connections.js';
import { GRAMMAR, TRANSACTION_COMMANDS } from './differential/grammar.js';
import { episodeFrom } from './differential/script.js';
import { sized } from '../support/size.js';
import { type RunningValkey, startValkey } from './support/valkey.js';

const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const USUAL_EPISODES = sized(20, 50);
const EPISODES = Number(process.env.DIFFERENTIAL_EPISODES ?? USUAL_EPISODES);
const MOST_REPORTED = 5;

const thresholds = (hashEntries: number, entries: number, bytes: number) => ({
  hashMaxListpackEntries: hashEntries,
  hashMaxListpackValue: bytes,
  setMaxListpackEntries: entries,
  setMaxListpackValue: bytes,
  zsetMaxListpackEntries: entries,
  zsetMaxListpackValue: bytes,
});
const THRESHOLDS = { default: thresholds(512, 128, 64), tiny: thresholds(3, 3, 8) };

const RUNS = [
  ['RESP3', 'tiny', 'per-entry'],
  ['RESP2', 'tiny', 'run-to-completion'],
  ['CBOR', 'default', 'per-entry'],
  ['RESP2', 'default', 'per-entry'],
  ['RESP3', 'default', 'run-to-completion'],
] as const;

const CHOSEN_RUNS = RUNS.slice(0, sized(3, RUNS.length));
/** The comparisons whose coverage has not been checked: at full size each is long enough by itself. */
const unchecked: Comparison[] = [];

let valkey: RunningValkey;
beforeAll(async () => {
  // Valkey notices that a pop has timed out only `hz` times a second.
  valkey = await startValkey(['--hz', '500', '--databases', '1']);
  console.log(`Valkey ${valkey.version}, DIFFERENTIAL_SEED=${SEED} DIFFERENTIAL_EPISODES=${EPISODES}`);
});
afterAll(() => valkey.close());

test.for(CHOSEN_RUNS)('%s, %s thresholds, %s', { timeout: 60_000 + EPISODES * 2000 }, async (run) => {
  const [protocol, size, isolation] = run;
  const server = await serveResp({ isolation, ...THRESHOLDS[size] });
  const connect = async () => ({
    ours: await (protocol === 'CBOR' ? connectCbor(server.url) : connectResp(server.respPort, protocol)),
    theirs: await connectResp(valkey.port, protocol),
  });
  const main = await connect();
  const settings = Object.entries(THRESHOLDS[size]).flatMap(([key, value]) => [settingName(key), `${value}`]);
  expect(await main.theirs([['CONFIG', 'SET', ...settings]])).toEqual([{ mark: '+', text: 'OK' }]);

  const comparison = new Comparison(main, await connect());
  const disagreements: string[] = [];
  for (let seed = SEED; seed < SEED + EPISODES && disagreements.length < MOST_REPORTED; seed++) {
    const disagreement = await comparison.play(episodeFrom(`${run} ${seed}`));
    if (disagreement) disagreements.push(`DIFFERENTIAL_SEED=${seed}: ${disagreement}`);
  }
  if (disagreements.length > 0) expect.fail(disagreements.join('\n\n'));

  const counts = [...comparison.tally.values()];
  const total = (field: keyof (typeof counts)[0]) => counts.reduce((sum, it) => sum + it[field], 0);
  console.log(`${total('ran')} commands: ${total('succeeded')} succeeded, ${total('found')} found something`);
  if (EPISODES < USUAL_EPISODES || unchecked.push(comparison) < sized(CHOSEN_RUNS.length, 1)) return;
  const together = unchecked.splice(0);

  // Agreement means little if commands only fail, or find nothing.
  const idle = [...Object.keys(GRAMMAR), ...TRANSACTION_COMMANDS].filter((name) => {
    const sum = (field: Parameters<typeof total>[0]) =>
      together.reduce((all, { tally }) => all + (tally.get(name)?.[field] ?? 0), 0);
    return sum('found') === 0 || sum('succeeded') < sum('ran') / 4;
  });
  expect(idle).toEqual([]);
  expect(total('found') / total('ran')).toBeGreaterThan(0.5);
  expect(together.flatMap(({ encodings }) => [...encodings])).toEqual(
    expect.arrayContaining([
      'hash listpack',
      'hash hashtable',
      'set listpack',
      'set hashtable',
      'zset listpack',
      'zset skiplist',
    ]),
  );
});
