/**
 * HSCAN, SSCAN and ZSCAN. Each node hashes with a seed of its own, so another's cursor would make it pass over members.
 * A cursor therefore names the primary that gave it, in the bits above those that a node reads.
 */
import { type Argument, wordAt } from '../command.js';
import { asText } from '../replies.js';
import { hashOf } from './map.js';

export const MEMBER_SCANS: ReadonlySet<string> = new Set(['HSCAN', 'SSCAN', 'ZSCAN']);

const CURSOR_AT = 2;
const PLACES = 2 ** 31;
/** So that a cursor is a safe integer. */
const MARKS = 2 ** 22 - 1;

/** Gives the reply, and the term of the primary that made it. */
type Step = (args: readonly Argument[]) => Promise<[reply: unknown, term: string]>;

const markOf = (term: string): number => 1 + (hashOf(term) % MARKS);

/** Under another primary the walk starts again. */
export async function scanMembers(args: readonly Argument[], step: Step): Promise<unknown> {
  let [reply, term] = await step(args);
  const mark = Math.floor(Number(wordAt(args, CURSOR_AT)) / PLACES);
  if (mark > 0 && mark !== markOf(term))
    [reply, term] = await step(args.map((arg, at) => (at === CURSOR_AT ? '0' : arg)));
  const [next, items] = reply as unknown[];
  const place = Number(asText(next));
  return [new TextEncoder().encode(`${place && markOf(term) * PLACES + place}`), items];
}
