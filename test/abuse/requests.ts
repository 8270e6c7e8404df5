// Requests for the fuzzers: commands shaped by the table's own syntax, with arguments from the edges.

import { COMMANDS } from '../../src/commands/table.js';
import type { Dice } from '../interop/differential/dice.js';
import { request } from '../support/resp.js';
import { encode } from '../support/wire.js';
import { mutate } from './fuzz.js';

/** One key of each type. */
export const FURNITURE = [
  'SET string 12',
  'RPUSH list a b c a',
  'HSET hash a 1 b x',
  'SADD set a b 1',
  'ZADD zset 1 a 2 b inf c',
  'QPUSH queue a',
  'CLAIM claim a 100000',
];
const KEYS = [...FURNITURE.map((line) => line.split(' ')[1]), 'absent', ''];
const HOME: [RegExp, string][] = [
  [/^B?Z/, 'zset'],
  [/^(B?[LR]|BRPOP)(?!ENAME|ATE)/, 'list'],
  [/^H/, 'hash'],
  [/^S(?!ET|TRLEN|UBSTR)/, 'set'],
  [/^Q/, 'queue'],
  [/CLAIM/, 'claim'],
  [/^/, 'string'],
];

const around = (power: bigint) => [-1n, 0n, 1n].flatMap((it) => [2n ** power + it, it - 2n ** power]);
const EDGES = [
  ...[16n, 31n, 32n, 52n, 53n, 62n, 63n, 64n].flatMap(around).map(String),
  ...[
    'inf',
    '-inf',
    'nan',
    '1e308',
    '1e-320',
    '-0',
    '0.5',
    '0x10',
    '(1',
    '[a',
    '-',
    '+',
    '',
    ' ',
    '*',
    '[',
    '\\',
  ],
  ...['__proto__', 'constructor', '\xff\xfe', '\r\n', '\0', '9'.repeat(400)],
];
const USUAL = ['0', '1', '1', '2', '3', '-1', '-2', '100', '100000'];

/** These would end the fuzzer's connection, or send the server to another address. */
const LEFT_OUT = /^(QUIT|REPL|SLAVEOF)/;
const FUZZED = COMMANDS.filter(({ name }) => !LEFT_OUT.test(name));

/** One way through a syntax such as `key [NX|XX] [COUNT count]`, up to its closing bracket. */
function walk(dice: Dice, tokens: string[]): string[] {
  const choices: string[][] = [[]];
  for (let token; (token = tokens.shift()) && token !== ']';) {
    const current = choices.at(-1)!;
    if (token === '|') choices.push([]);
    else if (token === '[') current.push(...walk(dice, tokens).slice(0, dice.percent(50) ? Infinity : 0));
    else if (token === '...') current.push(...(dice.percent(30) ? current : []));
    else current.push(token);
  }
  return dice.pick(choices);
}

export function anyCommand(dice: Dice): string[] {
  const { name, syntax } = dice.pick(FUZZED);
  const home = HOME.find(([pattern]) => pattern.test(name))![1];
  const chosen = syntax.replace(/(LEFT\|RIGHT|MIN\|MAX|BEFORE\|AFTER)/g, (it) => dice.pick(it.split('|')));
  const words = walk(dice, chosen.match(/[[\]|]|[^\s[\]|]+/g) ?? []).flatMap((word) => {
    if (word === 'command') return anyCommand(dice);
    if (/^[A-Z]+$/.test(word) && dice.percent(97)) return word;
    if (/^(key|newkey|queue|source|destination)$/.test(word))
      return dice.percent(75) ? home : dice.pick(KEYS);
    if (dice.percent(35)) return dice.pick(EDGES);
    if (word === 'numkeys') return dice.pick(['1', '2']);
    return /^(member|field|element|owner|pivot|channel)$/.test(word)
      ? dice.pick(['a', 'b'])
      : dice.pick(USUAL);
  });
  return [name, ...(dice.percent(3) ? words.slice(0, -1) : words)];
}

const latin1 = (hex: string) => Buffer.from(hex, 'hex').toString('latin1');
const CBOR_TOKENS =
  '18 19 1b 3b 5a7fffffff 5bffffffffffffffff 5f 7a04000001 80 81 9a000fffff 9bffffffffffffffff 9f a1 bb7fffffffffffffff c2 d9d9f7 f4 f6 f97e00 f97c00 fa fb ff'
    .split(' ')
    .map(latin1);
const JSON_TOKENS = [
  ...'[]{}",:\\\n\t-.e0',
  '\\u',
  '\\ud800',
  '\\u00e9',
  'null',
  '1e999',
  '4294967296',
  '\xef\xbb\xbf',
];
const RESP_TOKENS = [
  ...'*$\r\n-0"\'\\ ',
  '\r\n',
  '*0\r\n',
  '*-1\r\n',
  '*1048576\r\n',
  '$67108864\r\n',
  '99999999999',
  'PING\r\n',
];

const withNumbers = (dice: Dice, words: string[]) =>
  words.map((word) => (/^-?[1-9]\d{0,14}$/.test(word) && dice.percent(50) ? Number(word) : word));

/** Most are damaged. `command` makes what they carry. */
export function anyInput(dice: Dice, format: 'CBOR' | 'JSON' | 'RESP', command = anyCommand) {
  const pieces = dice.times(1, 4, () => {
    const words = command(dice);
    if (format === 'RESP')
      return Buffer.from(dice.percent(80) ? request(words) : `${words.join(' ')}\r\n`, 'latin1');
    const message = [dice.between(1, 70_000), ...withNumbers(dice, words)];
    return format === 'CBOR' ? encode(message) : Buffer.from(`${JSON.stringify(message)}\n`);
  });
  const sound = Buffer.concat(pieces);
  const tokens = { CBOR: CBOR_TOKENS, JSON: JSON_TOKENS, RESP: RESP_TOKENS }[format];
  const input = dice.percent(10) ? sound : mutate(dice, sound, tokens);
  // A text frame that is not UTF-8 never reaches the reader.
  return format === 'JSON' ? Buffer.from(input.toString()) : input;
}
