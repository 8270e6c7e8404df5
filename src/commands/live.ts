/** Live queries, and events by key prefix. docs/realtime.md and src/client/client.ts say what they promise. */
import { Batch } from '../protocol/batch.js';
import { pastLimit } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import {
  MAX_LIVE_ARGUMENTS,
  MAX_LIVE_ID_BYTES,
  MAX_LIVE_QUERY_BYTES,
  MAX_PREFIX_BYTES,
  MAX_SUBSCRIPTIONS_PER_CONNECTION,
} from '../protocol/limits.js';
import type { Call } from './call.js';
import { Command, type Family, NO_KEYS, Scope } from './command.js';
import { refusal } from './errors.js';
import { reaching, Use } from './rights.js';

const RANDOM = 'its result is random';
const MOVED_BY_USE = 'an idle deadline moves without a change to the key; TTL can be live';
const STORAGE = 'how a value is stored can change without a change to the key';

const UNSTEADY = new Map([
  ['HRANDFIELD', RANDOM],
  ['SRANDMEMBER', RANDOM],
  ['ZRANDMEMBER', RANDOM],
  ['EXPIRETIME', MOVED_BY_USE],
  ['PEXPIRETIME', MOVED_BY_USE],
  ['OBJECT', STORAGE],
  ['MEMORY', STORAGE],
  ['KEYPEEK', STORAGE],
  ['TOUCH', 'a live query does not count as a use of its keys'],
]);

export function whyNotLive({ name, writes, keys, scope }: Command): string | undefined {
  if (writes) return 'it writes';
  if (scope === Scope.Listing) return 'it reads the whole keyspace; KSUBSCRIBE follows keys by prefix';
  if (scope !== Scope.Keys || keys === NO_KEYS) return 'it is not a read of named keys';
  return UNSTEADY.get(name);
}

const liveForms = new Map<Command, Command>();

/** The same read, which does not count as a use of its keys. */
export function liveFormOf(command: Command): Command {
  let form = liveForms.get(command);
  if (form === undefined) {
    form = new Command(command.id, command.family, { ...command, writes: undefined, inspects: true });
    liveForms.set(command, form);
  }
  return form;
}

function pushFormatOf(call: Call): Format {
  const { format } = call.reply;
  if (format !== Format.Resp2) return format;
  throw refusal(`${call.word(0)} needs pushes, which RESP2 lacks: send HELLO 3 first`);
}

function idAt(call: Call, index: number): string {
  const id = call.arg(index);
  if (id.length <= MAX_LIVE_ID_BYTES && /^[!-~]+$/.test(id.text())) return id.text();
  throw refusal(`a live query's id is 1 to ${MAX_LIVE_ID_BYTES} printable ASCII characters, without spaces`);
}

function prefixAt(call: Call, index: number): string {
  const prefix = call.arg(index);
  if (prefix.length <= MAX_PREFIX_BYTES) return prefix.text();
  throw pastLimit('the size of the prefix in bytes', prefix.length, MAX_PREFIX_BYTES);
}

/** Undefined if there are no arguments. */
function namesIn(call: Call, nameAt: (call: Call, index: number) => string): string[] | undefined {
  return call.count === 1 ? undefined : call.rest(1).map((_, i) => nameAt(call, i + 1));
}

function live(call: Call): void {
  const format = pushFormatOf(call);
  const id = idAt(call, 1);
  const words = call.rest(2);
  const sizeBytes = words.reduce((sum, { length }) => sum + length, 0);
  if (sizeBytes > MAX_LIVE_QUERY_BYTES)
    throw pastLimit('the size of the live query in bytes', sizeBytes, MAX_LIVE_QUERY_BYTES);
  const request = new Batch();
  request.format = format;
  request.addRequest(0);
  for (const { bytes, start, length } of words) request.addCopy(bytes, start, length);
  call.caller.liveQueries.add(id, request);
  call.reply.ok();
}

const naming = { scope: Scope.Connection, maxArguments: MAX_SUBSCRIPTIONS_PER_CONNECTION + 1 };

export const LIVE: Family = {
  title: 'Live queries and key events',
  commands: [
    {
      name: 'LIVE',
      syntax: 'id command [argument ...]',
      summary: "Pushes a read's result under this id, now and whenever it changes.",
      arity: -3,
      maxArguments: MAX_LIVE_ARGUMENTS + 1,
      scope: Scope.Connection,
      class: 'live',
      run: live,
    },
    {
      ...naming,
      name: 'UNLIVE',
      syntax: '[id ...]',
      summary: 'Ends these live queries, or all. Returns how many it ended.',
      arity: -1,
      class: 'connection',
      run: (call) => call.reply.integer(call.caller.liveQueries.remove(namesIn(call, idAt))),
    },
    {
      ...naming,
      name: 'KSUBSCRIBE',
      syntax: 'prefix [prefix ...]',
      summary:
        'Pushes an event when a key with one of these prefixes is written, deleted, expired or evicted.',
      arity: -2,
      class: 'live',
      reaches: reaching({ space: 'key', form: 'prefix', use: Use.Read }, 1, -1),
      run(call) {
        call.caller.keyEvents.add(namesIn(call, prefixAt) as string[], pushFormatOf(call));
        call.reply.ok();
      },
    },
    {
      ...naming,
      name: 'KUNSUBSCRIBE',
      syntax: '[prefix ...]',
      summary: 'Ends the events of these prefixes, or of all. Returns how many it ended.',
      arity: -1,
      class: 'connection',
      run: (call) => call.reply.integer(call.caller.keyEvents.remove(namesIn(call, prefixAt))),
    },
  ],
};
