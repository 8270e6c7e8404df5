// FUZZ_SEED is the first round's seed, and FUZZ_SCALE multiplies the rounds. A failure names the seed of its round.

import { Dice } from '../interop/differential/dice.js';
import { sized } from '../support/size.js';

export const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SCALE = Number(process.env.FUZZ_SCALE ?? sized(1, 10));
export const PATIENCE = { timeout: 60_000 * Math.max(SCALE, 2) };

/** Each round says how it went. Returns the outcomes that were seen, so that a test can tell that it reached them. */
export async function fuzz(rounds: number, round: (dice: Dice) => Promise<string> | string) {
  console.log(`FUZZ_SEED=${SEED} FUZZ_SCALE=${SCALE}`);
  const outcomes = new Set<string>();
  for (let seed = SEED; seed < SEED + rounds * SCALE; seed++) {
    try {
      outcomes.add(await round(new Dice(`fuzz ${seed}`)));
    } catch (error) {
      (error as Error).message = `FUZZ_SEED=${seed}: ${(error as Error).message}`;
      throw error;
    }
    // The test runner gives up on a process that is silent for a minute.
    await new Promise(setImmediate);
  }
  return [...outcomes].sort();
}

const EDGE_BYTES = [
  '\0',
  '\x01',
  '\x7f',
  '\x80',
  '\xff',
  '\xff\xff\xff\x7f',
  '\xff'.repeat(8),
  '\0'.repeat(8),
];

/** A few changes to sound input. `tokens` are latin1 pieces that mean something in its format. */
export function mutate(dice: Dice, input: Buffer, tokens: string[] = EDGE_BYTES) {
  let text = input.toString('latin1');
  for (let left = dice.pick([1, 1, 1, 2, 3, 8]); left > 0; left--) {
    const [at, from] = [dice.between(0, text.length), dice.between(0, text.length)];
    const token = dice.pick(dice.percent(75) ? tokens : EDGE_BYTES);
    const [removed, added] = dice.pick<[number, string]>([
      [1, String.fromCharCode((text.charCodeAt(at) || 0) ^ (1 << dice.between(0, 7)))],
      [1, dice.bytes(1)],
      [token.length, token],
      [0, token],
      [0, dice.percent(20) ? token.repeat(dice.between(2, 300)) : token],
      [0, text.slice(from, from + dice.between(1, 60))],
      [dice.between(1, 12), ''],
      [dice.percent(30) ? text.length : 1, ''],
    ]);
    text = text.slice(0, at) + added + text.slice(at + removed);
  }
  return Buffer.from(text, 'latin1');
}
