import { State } from '../keyspace/entry.js';
import { ValueType } from '../values/cell.js';
import { kindOf, typeName } from '../values/kinds.js';
import type { Call } from './call.js';
import { ALL_KEYS, type Declaration, type Family, ONE_KEY, TWO_KEYS } from './command.js';
import { costOfValue } from './cost.js';
import { NO_SUCH_KEY, refusal, SYNTAX } from './errors.js';
import { When } from './forecast.js';
import { INSPECTION_COMMANDS } from './inspection.js';
import { KEYSPACE_COMMANDS } from './keyspace.js';
import { KEYPEEK } from './peek.js';
import { costOfLapsed } from './queue-common.js';
import { firstToSecond, Use } from './rights.js';
import { KEYSAMPLE } from './sample.js';
import { DELETES, copying } from './writing.js';

/** Only 0 is accepted. */
export function checkDatabase(call: Call, index: number): void {
  const database = call.integer(index);
  if (database !== (database | 0))
    throw refusal('value is out of range, value must between -2147483648 and 2147483647');
  if (database !== 0) throw refusal('DB index is out of range');
}

function removeAll(call: Call): void {
  call.reply.integer(call.keys().filter((slot) => slot.remove()).length);
}

function countPresent(call: Call): void {
  call.reply.integer(call.keys().filter((slot) => slot.exists).length);
}

/** Returns whether the value moved. */
function rename(call: Call, replace: boolean): boolean {
  const [source, target] = call.keys();
  if (!source.exists) throw NO_SUCH_KEY;
  if (source === target || (target.exists && !replace)) return false;
  target.moveFrom(source);
  // Consumers, and their connections, know a queue by its name.
  call.services.keyspace.queues.releaseLapsed(target, Infinity, Infinity);
  return true;
}

/** Renaming is quick, but it can hand a large value to a parked pop, or to a later step whose estimate saw nothing. */
function costOfRename(call: Call): number {
  const leases = costOfLapsed(call.key(1), Number.MAX_VALUE);
  const isCopied = call.inTransaction || call.key(2).has(State.Awaited) || call.services.standing.isCopying;
  return isCopied ? costOfValue(call.key(1)) + leases : leases;
}

function readReplace(call: Call): boolean {
  let replace = false;
  for (let at = 3; at < call.count; at++) {
    if (call.word(at) === 'REPLACE') replace = true;
    else if (call.word(at) !== 'DB') throw SYNTAX;
    else checkDatabase(call, ++at);
  }
  return replace;
}

function copy(call: Call): void {
  const [source, target] = call.keys();
  const replace = readReplace(call);
  if (source === target) throw refusal('source and destination objects are the same');
  const { type, lifetime } = source;
  if (!source.exists || (target.exists && !replace)) return call.reply.integer(0);
  if (type === ValueType.String) target.setString(source.value, lifetime);
  else target.rebuild(type, (cell) => kindOf(type).copy(source, cell), lifetime);
  call.reply.integer(1);
}

const commands: Declaration[] = [
  {
    name: 'DEL',
    syntax: 'key [key ...]',
    summary: 'Deletes keys, and returns how many existed. Their memory is free when it answers.',
    arity: -2,
    uses: Use.Write,
    keys: ALL_KEYS,
    writes: DELETES,
    cost: (call) => call.keys().reduce((sum, slot) => sum + slot.count * 2, 0),
    run: removeAll,
  },
  {
    name: 'UNLINK',
    syntax: 'key [key ...]',
    summary: 'As DEL, but a large collection is freed in the background.',
    arity: -2,
    uses: Use.Write,
    keys: ALL_KEYS,
    writes: DELETES,
    run: removeAll,
  },
  {
    name: 'EXISTS',
    syntax: 'key [key ...]',
    summary: 'Returns how many of the keys exist.',
    arity: -2,
    keys: ALL_KEYS,
    inspects: true,
    run: countPresent,
  },
  {
    name: 'TOUCH',
    syntax: 'key [key ...]',
    summary: 'As EXISTS, but it counts as a use of the keys, which moves their idle deadlines.',
    arity: -2,
    keys: ALL_KEYS,
    run: countPresent,
  },
  {
    name: 'TYPE',
    syntax: 'key',
    summary: "Returns the name of a key's type, or `none`.",
    arity: 2,
    keys: ONE_KEY,
    inspects: true,
    run: (call) => call.reply.status(typeName(call.key(1).type)),
  },
  {
    name: 'RENAME',
    syntax: 'key newkey',
    summary: 'Moves a value and its lifetime to another key, replacing what is there.',
    arity: 3,
    uses: firstToSecond,
    keys: TWO_KEYS,
    writes: copying(true, () => When.Always),
    cost: costOfRename,
    run(call) {
      rename(call, true);
      call.reply.ok();
    },
  },
  {
    name: 'RENAMENX',
    syntax: 'key newkey',
    summary: 'As RENAME, unless the new key exists. Returns 1 if it moved the value.',
    arity: 3,
    uses: firstToSecond,
    keys: TWO_KEYS,
    writes: copying(true, () => When.Absent),
    cost: costOfRename,
    run: (call) => call.reply.integer(+rename(call, false)),
  },
  {
    name: 'COPY',
    syntax: 'source destination [DB 0] [REPLACE]',
    summary: 'Copies a value and its lifetime. Returns 1 if it did.',
    arity: -3,
    uses: (_, index) => (index === 1 ? Use.Read : Use.Write),
    keys: TWO_KEYS,
    writes: copying(false, (call) => (readReplace(call) ? When.Always : When.Absent)),
    cost: (call) => costOfValue(call.key(1)),
    run: copy,
  },
];

export const KEYS: Family = {
  title: 'Keys',
  commands: [...commands, ...INSPECTION_COMMANDS, ...KEYSPACE_COMMANDS, KEYSAMPLE, KEYPEEK],
};
