// Holds docs/compatibility.md to what the two servers do.

import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Resp, request, shareResp } from '../support/resp.js';
import { until } from '../support/wire.js';
import { GRAMMAR, TRANSACTION_COMMANDS } from './differential/grammar.js';
import { type RunningValkey, startValkey } from './support/valkey.js';

const GROUPS = ['string', 'generic', 'list', 'hash', 'set', 'sorted-set', 'transactions'];
const PAGE = readFileSync(new URL('../../docs/compatibility.md', import.meta.url), 'utf8');

/** The first cell of each row in the table under a heading. */
function subjectsUnder(heading: string): string[] {
  const section = PAGE.split('\n## ').find((it) => it.startsWith(heading))!;
  return [...section.matchAll(/^\| (.*?) +\|/gm)].slice(2).map((match) => match[1]);
}

const latchkey = shareResp({ maxMemory: '16mb' });
let valkey: RunningValkey;
beforeAll(async () => void (valkey = await startValkey(['--maxmemory', '16mb'])));
afterAll(() => valkey.close());

test('every Valkey 8 command of the data families is compared, or listed as omitted', async () => {
  const [ours, theirs] = await Promise.all([latchkey.resp(), Resp.connect(valkey.port)]);
  await theirs.run('HELLO 3');
  const namesIn = (docs: object): string[] =>
    Object.entries(docs)
      .filter(([, { group, since }]) => GROUPS.includes(group) && parseInt(since) <= 8)
      .flatMap(([name, { subcommands }]) =>
        subcommands ? namesIn(subcommands) : name.toUpperCase().replace('|', ' '),
      );
  const omitted = subjectsUnder('Omitted').flatMap((cell) => cell.replaceAll('`', '').split(', '));
  const compared = [...Object.keys(GRAMMAR), ...TRANSACTION_COMMANDS].flatMap((name) =>
    name === 'OBJECT' ? [...new Set(GRAMMAR.OBJECT.match(/[A-Z]+/g))].map((it) => `OBJECT ${it}`) : name,
  );
  // Valkey files DBSIZE under the server, and HELP is each server's own text.
  const expected = [...namesIn(await theirs.run('COMMAND DOCS')), 'DBSIZE'].filter(
    (it) => it !== 'OBJECT HELP',
  );
  // WAIT needs replicas, and is tested with them.
  expect([...compared, ...omitted, 'WAIT'].sort()).toEqual(expected.sort());
  for (const name of omitted) expect((await ours.run(name)).error, name).toMatch(/^ERR unknown/);
});

/** Runs the lines in turn, and returns the last reply. */
async function last(resp: Resp, ...lines: string[]) {
  resp.send(...lines);
  return (await resp.next(lines.length)).at(-1);
}

const error = (pattern: RegExp) => ({ error: expect.stringMatching(pattern) });
const LONG = 'z'.repeat(100);

function slowLogWith(...words: unknown[]) {
  const [number, address] = [expect.any(Number), expect.stringMatching(/^127\.0\.0\.1:\d+$/)];
  return [
    [[number, number, number, ['SET', 'key', ...words], address, 'me']],
    [error(/^ERR count should be greater than or equal to -1$/), error(/'slowlog\|len' command$/)],
  ];
}

type Case = [run: (resp: Resp, other: Resp) => Promise<unknown>, ours: unknown, theirs: unknown];

const DIFFERENCES: Record<string, Case> = {
  'Sizes and counts': [
    async (resp) => [await resp.run(`SET ${'k'.repeat(65_536)} v`), await resp.run('SETRANGE a 536870912 v')],
    [error(/^LIMIT/), error(/^LIMIT/)],
    ['OK', error(/^ERR string exceeds/)],
  ],
  '`SLOWLOG`': [
    async (resp) => {
      await last(resp, 'CONFIG SET slowlog-log-slower-than 0', 'CLIENT SETNAME me');
      await resp.run('SET key value');
      const entries = await resp.run('SLOWLOG GET 1');
      const refusals = [await resp.run('SLOWLOG GET -2'), await resp.run('SLOWLOG LEN 1')];
      await resp.run('CONFIG SET slowlog-log-slower-than 10000');
      return [entries, refusals];
    },
    slowLogWith('... (1 more arguments)', expect.stringMatching(/^queue_us=\d+ lock_wait_us=\d+ /)),
    slowLogWith('value'),
  ],
  Databases: [(resp) => resp.run('SELECT 1'), error(/^ERR DB index is out of range/), 'OK'],
  'Full memory': [
    async (resp) => [await resp.run('SETRANGE big 20000000 v'), await resp.run('SET small v')],
    [error(/^OOM/), 'OK'],
    [20_000_001, error(/^OOM/)],
  ],
  'Connection commands inside `MULTI`': [
    async (resp) => [
      await last(resp, 'MULTI', 'HELLO'),
      await resp.run('SUBSCRIBE c'),
      await last(resp, 'DISCARD', 'MULTI', 'CLIENT GETNAME', 'EXEC'),
    ],
    [error(/not allowed/), error(/not allowed/), error(/^EXECABORT/)],
    ['QUEUED', 'QUEUED', [null]],
  ],
  'A pop parked on several keys': [
    async (resp, other) => {
      resp.send('BLPOP a b 0');
      await until(async () => (await other.run('INFO clients')).includes('blocked_clients:1'));
      await last(other, 'MULTI', 'RPUSH b 1', 'RPUSH a 2', 'EXEC');
      return (await resp.next())[0];
    },
    ['b', '1'],
    ['a', '2'],
  ],
  '`PSUBSCRIBE *`': [
    async (resp, other) => (await resp.run('PSUBSCRIBE *')) && other.run('PUBLISH  hello'),
    1,
    0,
  ],
  '`OBJECT ENCODING`': [
    async (resp) => [
      await last(resp, 'SADD t 1', 'OBJECT ENCODING t'),
      await last(resp, 'SET s 1', 'APPEND s 2', 'OBJECT ENCODING s'),
    ],
    ['listpack', 'int'],
    ['intset', 'raw'],
  ],
  'Scores in `ZSCAN`': [
    (resp) => last(resp, `ZADD z 0.1 ${LONG}`, 'ZSCAN z 0'),
    ['0', [LONG, '0.1']],
    ['0', [LONG, '0.10000000000000001']],
  ],
  'A score of `-0`': [(resp) => last(resp, `ZADD z -0 a 1 ${LONG}`, 'ZSCORE z a'), '0', '-0'],
  Cursors: [(resp) => resp.run('SCAN -0'), error(/^ERR invalid cursor/), ['0', []]],
  Timeouts: [
    (resp) => last(resp, 'RPUSH l a', 'BLPOP l 0x10'),
    error(/^ERR timeout is not a float/),
    ['l', 'a'],
  ],
  'A negative timeout of under 1 ms': [
    async (resp, other) => {
      resp.send('BLPOP l -0.0001');
      // Only Valkey has the second field.
      const waitsForEver = async () =>
        /blocked_clients:1.*clients_in_timeout_table:0/s.test(await other.run('INFO clients'));
      await until(async () => resp.received !== '' || (await waitsForEver()));
      return resp.received;
    },
    '*-1\r\n',
    '',
  ],
  'A negative offset in `LIMIT`': [
    (resp) => last(resp, `ZADD z 1 a 2 ${LONG}`, 'ZRANGEBYSCORE z 0 9 LIMIT -1 1'),
    [],
    [LONG],
  ],
  'An `LSET` index past 32 bits': [
    (resp) => last(resp, 'RPUSH l a', 'LSET l 4294967296 b', 'LINDEX l 0'),
    'a',
    'b',
  ],
  'Arguments quoted in an error': [
    async (resp) => {
      resp.write(request(['EXPIRE', 'k', '1', 'a\x1b\xff\0b']));
      return (await resp.next())[0].error;
    },
    'ERR Unsupported option a \xef\xbf\xbd b',
    'ERR Unsupported option a\x1b\xff',
  ],
};

test('each row of the table of differences has a case', () => {
  expect(subjectsUnder('Differences')).toEqual(Object.keys(DIFFERENCES));
});

test.for(Object.entries(DIFFERENCES))('%s', async ([, [run, ours, theirs]]) => {
  expect(await run(await latchkey.resp(), await latchkey.resp())).toEqual(ours);
  const other = await Resp.connect(valkey.port);
  await other.run('FLUSHALL');
  expect(await run(await Resp.connect(valkey.port), other)).toEqual(theirs);
});

test('Latchkey follows Valkey 8 where 9.1 has moved on', async () => {
  const resp = await latchkey.resp();
  expect(await resp.run('GETEX absent EX 0')).toBeNull();
  expect(await last(resp, 'MULTI', 'MULTI')).toEqual({
    error: 'ERR Command not allowed inside a transaction',
  });
});
