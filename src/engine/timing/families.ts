import { COMMANDS } from '../../commands/table.js';

/** Labels are public names, so they do not follow the titles of the reference. */
const LABELS: Record<string, string> = {
  'Strings and counters': 'strings',
  Keys: 'keys',
  Lifetimes: 'lifetimes',
  Lists: 'lists',
  Hashes: 'hashes',
  Sets: 'sets',
  'Sorted sets': 'sorted_sets',
  'Blocking pops': 'blocking',
  Queues: 'queues',
  'Locks, claims and rate limits': 'coordination',
  Broadcasts: 'pubsub',
  Presence: 'presence',
  'Live queries and key events': 'live',
  Transactions: 'transactions',
  Persistence: 'persistence',
  Replication: 'replication',
  'Server and connection': 'server',
};

/** The last is for requests that name no command, or have the wrong number of arguments. */
export const FAMILY_LABELS: readonly string[] = [...Object.values(LABELS), 'unknown'];
export const UNKNOWN_FAMILY = FAMILY_LABELS.length - 1;

/** By command id. */
export const FAMILY_OF = Uint8Array.from(COMMANDS, ({ family }) => {
  if (!(family in LABELS)) throw new Error(`the command family ${family} has no label`);
  return FAMILY_LABELS.indexOf(LABELS[family]);
});
