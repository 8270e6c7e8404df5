/** COMMAND: the command table, in the shapes that Valkey's clients read. */
import { Slice } from '../protocol/bytes.js';
import { matchesGlob } from '../protocol/glob.js';
import type { Call } from './call.js';
import { type Command, NO_KEYS, Scope } from './command.js';
import { container, fitsArity } from './container.js';
import { refusal, SYNTAX } from './errors.js';
import { type Tree, write } from './tree.js';

const BAD_ARGUMENTS = refusal('Invalid arguments specified for command');
const KEY_NAMES = ['key', 'newkey', 'source', 'destination'];

function flagsOf({ writes, usesKeyspace, blocks, scope, keys }: Command): Set<Tree> {
  const flags = {
    write: writes,
    readonly: usesKeyspace && !writes && scope < Scope.Connection,
    pubsub: scope === Scope.Broadcast,
    blocking: blocks !== undefined,
    movablekeys: keys.countAt > 0,
  };
  return new Set(Object.entries(flags).flatMap(([flag, isSet]) => (isSet ? [flag] : [])));
}

function keySpecsOf({ keys: { first, last, step, countAt }, writes }: Command): Set<Tree> {
  const specs = new Set<Tree>();
  const add = (index: number, type: string, spec: Tree): void => {
    const flags = new Set([writes ? 'RW' : 'RO']);
    specs.add({ flags, begin_search: { type: 'index', spec: { index } }, find_keys: { type, spec } });
  };
  if (first > 0) add(first, 'range', { lastkey: last < 0 ? last : last - first, keystep: step, limit: 0 });
  if (countAt > 0) add(countAt, 'keynum', { keynumidx: 0, firstkey: 1, keystep: 1 });
  return specs;
}

/** The empty ones are access categories, tips and subcommands. */
function infoOf(command: Command): Tree {
  const { first, last, step } = command.keys;
  const none = new Set<Tree>();
  const places = [first, last, first > 0 ? step : 0];
  return [nameOf(command), command.arity, flagsOf(command), ...places, none, none, keySpecsOf(command), none];
}

/** Splits at the spaces that are outside brackets. */
function partsOf(syntax: string): string[] {
  const parts: string[] = [];
  let depth = 0;
  for (const word of syntax.match(/\S+/g) ?? []) {
    parts.push(depth > 0 ? `${parts.pop()} ${word}` : word);
    depth += word.split('[').length - word.split(']').length;
  }
  return parts;
}

/** Each part of the syntax is one argument, which is enough for valkey-cli to show it as it is written. */
function docsOf({ summary, family, syntax }: Command): Tree {
  const args = partsOf(syntax).map((part): Tree => {
    const name = part.replace(/^\[(.*)\]$/, '$1');
    const type = KEY_NAMES.includes(name) ? 'key' : 'string';
    return name === part ? { name, type } : { name, type, flags: new Set(['optional']) };
  });
  return { summary, group: family.toLowerCase().replace(/\W+/g, '-'), arguments: args };
}

function nameOf(command: Command): string {
  return command.name.toLowerCase();
}

function commandAt(call: Call, index: number): Command | undefined {
  const word = call.word(index);
  return call.services.commands.find(({ name }) => name === word);
}

function asked(call: Call): readonly (Command | undefined)[] {
  return call.count <= 2 ? call.services.commands : call.rest(2).map((_, i) => commandAt(call, i + 2));
}

function listNames(call: Call): void {
  const names = call.services.commands.map(nameOf);
  if (call.count === 2) return write(call.reply, names);
  if (call.count !== 5 || call.word(2) !== 'FILTERBY') throw SYNTAX;
  // There are no modules and no access categories.
  if (call.word(3) === 'MODULE' || call.word(3) === 'ACLCAT') return call.reply.array(0);
  if (call.word(3) !== 'PATTERN') throw SYNTAX;
  const pattern = Slice.fromText(call.pattern(4).text().toLowerCase());
  const matching = names.filter((name) => matchesGlob(pattern, Slice.fromText(name)));
  write(call.reply, matching);
}

/** The command in question starts at argument 2. */
function getKeys(call: Call): void {
  const command = commandAt(call, 2);
  const count = call.count - 2;
  if (command === undefined) throw refusal('Invalid command specified');
  if (command.keys === NO_KEYS) throw refusal('The command has no key arguments');
  if (!fitsArity(command.arity, count)) throw refusal('Invalid number of arguments specified for command');
  const { first, last, step, countAt } = command.keys;
  const places: number[] = [];
  const end = last < 0 ? count + last : Math.min(last, count - 1);
  for (let at = first; at > 0 && at <= end; at += step) places.push(at);
  const counted = countAt > 0 ? call.atLeast(2 + countAt, 1, BAD_ARGUMENTS) : 0;
  if (countAt + counted >= count) throw BAD_ARGUMENTS;
  for (let i = 1; i <= counted; i++) places.push(countAt + i);
  call.reply.array(places.length);
  for (const at of places) call.reply.bulk(call.arg(2 + at));
}

function info(call: Call): void {
  const commands = asked(call);
  call.reply.array(commands.length);
  for (const command of commands) write(call.reply, command ? infoOf(command) : null);
}

function docs(call: Call): void {
  const known = [...new Set(asked(call))].filter((command) => command !== undefined);
  write(call.reply, Object.fromEntries(known.map((command) => [nameOf(command), docsOf(command)])));
}

export const COMMAND = container(
  { name: 'COMMAND', class: 'monitor', summary: 'Describes the commands. Alone, it is COMMAND INFO.' },
  [
    {
      name: 'COUNT',
      syntax: '',
      summary: 'Returns the number of commands.',
      arity: 2,
      run: ({ reply, services }) => reply.integer(services.commands.length),
    },
    {
      name: 'INFO',
      syntax: '[name ...]',
      summary: 'Returns the arity, flags and key positions of these commands, or of all.',
      arity: -2,
      run: info,
    },
    {
      name: 'DOCS',
      syntax: '[name ...]',
      summary: 'Returns the summary and arguments of these commands, or of all.',
      arity: -2,
      run: docs,
    },
    {
      name: 'LIST',
      syntax: '[FILTERBY PATTERN pattern]',
      summary: 'Returns the names of the commands.',
      arity: -2,
      run: listNames,
    },
    {
      name: 'GETKEYS',
      syntax: 'command [arg ...]',
      summary: 'Returns the keys that a command would use.',
      arity: -3,
      run: getKeys,
    },
  ],
  info,
);
