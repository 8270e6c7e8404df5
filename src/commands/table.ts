import { type Bytes, Slice } from '../protocol/bytes.js';
import { CANCEL } from './blocking.js';
import { COORDINATION } from './claims.js';
import { Command, type Family } from './command.js';
import { HASHES } from './hashes.js';
import { KEYS } from './keys.js';
import { LIFETIMES } from './lifetimes.js';
import { BLOCKING_LIST_POPS } from './list-pops.js';
import { LISTS } from './lists.js';
import { LIVE } from './live.js';
import { PERSISTENCE } from './persistence.js';
import { PRESENCE } from './presence.js';
import { PUBSUB } from './pubsub.js';
import { QUEUES } from './queues.js';
import { REPLICATION } from './replication.js';
import { SERVER } from './server.js';
import { SETS } from './sets.js';
import { BLOCKING_SORTED_POPS } from './sorted-pops.js';
import { SORTED_SETS } from './sorted-sets.js';
import { STRINGS } from './strings.js';
import { TRANSACTIONS } from './transactions.js';

const FAMILIES: Family[] = [
  STRINGS,
  KEYS,
  LIFETIMES,
  LISTS,
  HASHES,
  SETS,
  SORTED_SETS,
  { title: 'Blocking pops', commands: [...BLOCKING_LIST_POPS, ...BLOCKING_SORTED_POPS, CANCEL] },
  QUEUES,
  COORDINATION,
  PUBSUB,
  PRESENCE,
  LIVE,
  TRANSACTIONS,
  PERSISTENCE,
  REPLICATION,
  SERVER,
];

export const COMMANDS: readonly Command[] = FAMILIES.flatMap(({ title, commands }) =>
  commands.map((declaration) => ({ title, declaration })),
).map(({ title, declaration }, id) => new Command(id, title, declaration));

const PLACE_BITS = 10;
const PLACES = 1 << PLACE_BITS;
const LONGEST_NAME = Math.max(...COMMANDS.map(({ name }) => name.length));
const SHORTEST_NAME = 3;
/** Clearing these bits makes each letter of a word upper case, and makes no other byte a letter. */
const LOWER_CASE = 0x20202020;

/** The first four bytes of a name, or all three. */
function headOf({ view }: Bytes, start: number, length: number): number {
  const last = length > SHORTEST_NAME ? view.getUint8(start + 3) << 24 : 0;
  return (view.getUint16(start, true) | (view.getUint8(start + 2) << 16) | last) & ~LOWER_CASE;
}

function placeOf(head: number, length: number): number {
  return Math.imul(head + length, 0x9e3779b1) >>> (32 - PLACE_BITS);
}

interface Listed {
  readonly head: number;
  readonly length: number;
  readonly command: Command;
}

/** An open-addressed table, so that a name is looked up where it lies, without becoming a string. */
const byName = new Array<Listed | undefined>(PLACES).fill(undefined);
for (const command of COMMANDS) {
  const { bytes, length } = Slice.fromText(command.name);
  const head = headOf(bytes, 0, length);
  let place = placeOf(head, length);
  while (byName[place]) place = (place + 1) % PLACES;
  byName[place] = { head, length, command };
}

export function findCommand(bytes: Bytes, start: number, length: number): Command | undefined {
  if (length < SHORTEST_NAME || length > LONGEST_NAME) return undefined;
  const head = headOf(bytes, start, length);
  for (let place = placeOf(head, length); ; place = (place + 1) % PLACES) {
    const listed = byName[place];
    if (listed === undefined) return undefined;
    if (listed.head !== head || listed.length !== length) continue;
    const { name } = listed.command;
    let same = 4;
    while (same < length && (bytes.buffer[start + same] & ~LOWER_CASE) === name.charCodeAt(same)) same++;
    if (same >= length) return listed.command;
  }
}
