import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Prefixes } from '../../src/keyspace/namespaces/prefixes.js';
import { Slice } from '../../src/protocol/bytes.js';
import { takeClock } from '../support/clock.js';
import { hold, track } from '../support/locks.js';
import { repeat, serveRegistry, statsOf, transact } from '../support/registry.js';
import { MODELS, serve } from '../support/server.js';
import { until } from '../support/wire.js';

const OFF = { contract: 'off' };

test('the longest prefix wins, as a plain search finds', () => {
  const text = (minLength: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b', ':', '\0', '\xff'), minLength, maxLength: 5 });
  const property = fc.property(fc.uniqueArray(text(1)), text(0), (prefixes, key) => {
    const { bytes, length } = Slice.fromText(key);
    const found = new Prefixes(prefixes.map((it) => Buffer.from(it, 'latin1'))).match(bytes, 0, length);
    const [longest] = prefixes.filter((it) => key.startsWith(it)).sort((a, b) => b.length - a.length);
    expect(prefixes[found - 1]).toBe(longest);
  });
  fc.assert(property, { numRuns: 2000 });
});

test('live figures, by namespace and by client, in commands and in metrics', async () => {
  const odd = 'é"\\\n:';
  const rules = {
    'a:': { 'expected-keys': 1, contract: 'warn', 'max-lifetime': '1h' },
    'a:b:': { kind: 'permanent', 'max-size': '1kb' },
    [odd]: {},
  };
  const { server, wire } = await serveRegistry(rules);
  const pass = takeClock(server);
  const other = await server.connect();
  await other.run('CLIENT SETNAME bill"ing');
  const lines = [
    'SET a:1 v PX 100',
    'SET a:2 v EX 4000',
    'HSET a:3 f v',
    `RPUSH a:b:1${' e'.repeat(3000)}`,
    'SET x v',
  ];
  for (const line of lines) await wire.run(line);
  pass(101);
  for (const line of ['SET a:2 w', 'MGET a:1 a:2 a:2 a:b:none', 'HSET a:3 g v']) await other.run(line);

  const usage = (key: string) => wire.call('MEMORY', 'USAGE', key);
  const stats = await statsOf(wire);
  const bytes = (await usage('a:2')) + (await usage('a:3'));
  expect(stats['a:']).toEqual({
    prefix: 'a:',
    keys: 2,
    'permanent-keys': 2,
    bytes,
    'permanent-bytes': bytes,
    hits: 2,
    misses: 1,
    expired: 1,
    evicted: 0,
    refused: 0,
  });
  expect(stats['a:b:']).toMatchObject({ keys: 1, bytes: await usage('a:b:1'), hits: 0, misses: 1 });
  expect((await wire.run('NAMESPACE WRITERS')).filter((it: any) => it.prefix === 'a:')).toEqual([
    { prefix: 'a:', client: '(no name)', 'never-timed': 1, 'lost-lifetime': 0, 'too-long': 1, breaches: 2 },
    { prefix: 'a:', client: 'bill"ing', 'never-timed': 0, 'lost-lifetime': 1, 'too-long': 0, breaches: 2 },
  ]);

  const scrape = async () =>
    (await (await fetch(`http://127.0.0.1:${server.port}/metrics`)).text()).split('\n');
  const before = await scrape();
  expect(before).toEqual(
    expect.arrayContaining([
      'latchkey_namespace_keys{namespace="(undeclared)"} 1',
      'latchkey_namespace_keys{namespace="é\\"\\\\\\n:"} 0',
      'latchkey_namespace_permanent_ratio{namespace="a:"} 1',
      'latchkey_namespace_over_expected_keys{namespace="a:"} 1',
      'latchkey_namespace_over_expected_keys{namespace="a:b:"} 0',
      'latchkey_namespace_over_max_size{namespace="a:b:"} 1',
      'latchkey_namespace_lost_lifetime_total{namespace="a:",client="bill\\"ing"} 1',
    ]),
  );

  const documented = readFileSync('docs/metrics.md', 'utf8')
    .split('\n## ')
    .find((section) => section.startsWith('Namespaces'))!
    .match(/(?<=^\| `)\w+/gm);
  expect(before.join('\n').match(/(?<=^# TYPE latchkey_namespace_)\w+/gm)).toEqual(documented);

  // Neither keys nor names that callers invent add series without bound.
  await repeat(wire, 2000, (i) => (i % 2 ? ['SET', `prefix${i}:k`, 'v'] : ['CLIENT', 'SETNAME', `name${i}`]));
  const writers = (await wire.run('NAMESPACE WRITERS')).filter((it: any) => it.prefix === '');
  expect(writers).toHaveLength(65);
  expect(writers[1]).toMatchObject({ client: '(other names)', 'never-timed': 1000 - 63 });
  expect((await scrape()).length - before.length).toBe(64 * 3);
});

test('a reload re-attributes entries, waits for held ones, and keeps the old registry if the file is wrong', async () => {
  const { server, wire, reload, path } = await serveRegistry({ 'a:': OFF, 'gone:': OFF });
  const other = await server.connect();
  await repeat(wire, 9000, (i) => ['SET', `${['a:x', 'a:b:', 'gone:'][i % 3]}${i}`, 'v']);
  await wire.run('GET a:x0');
  const keys = async () => Object.values<any>(await statsOf(other)).map((it) => [it.prefix, it.keys]);

  const release = await hold(server, 'a:b:1');
  const reloading = reload({ 'a:': OFF, 'a:b:': OFF });
  const state = track(reloading);
  await until(async () => 'a:b:' in (await statsOf(other)));
  expect(await other.run('GET a:b:4')).toBe('v');
  expect(state.settled).toBe(false);
  release();
  expect(await reloading).toBe('OK');
  const settled = [
    ['a:', 3000],
    ['a:b:', 3000],
    ['', 3000],
  ];
  expect(await keys()).toEqual(settled);
  expect((await statsOf(wire))['a:'].hits).toBe(1);

  writeFileSync(path, '[namespace."p:"]\nowner = "o"\nkind = "permanent"\nexpected-keys = 1\n');
  await wire.check([['NAMESPACE RELOAD', /^ERR nothing was reloaded: .*p:.*leaves/]]);
  expect(await keys()).toEqual(settled);
  expect(JSON.parse(await wire.run('NAMESPACE REGISTRY')).namespaces).toHaveLength(2);
});

test('with no registry, every key is undeclared', async () => {
  const wire = await (await serve({ workers: 1 })).connect();
  await wire.check([
    ['SET k v', 'OK'],
    ['NAMESPACE STATS', [expect.objectContaining({ prefix: '', keys: 1 })]],
    ['NAMESPACE REGISTRY', null],
    ['NAMESPACE RELOAD', /started without --namespaces/],
  ]);
  await expect(serve({ namespaces: 'no-such.toml' })).rejects.toThrow(/no-such\.toml/);
});

// The audit at the end compares each namespace's figures with a walk of the store.
test.each(MODELS)('reloads race with writes on several threads: %s', async (isolation) => {
  const { server, reload } = await serveRegistry({}, {}, { isolation });
  let reloading = true;
  const writers = [0, 1, 2, 3].map(async (client) => {
    const wire = await server.connect();
    for (let round = client; reloading; round += 7) {
      const key = (i: number) => `${'abc'[(i + round) % 3]}:${'xy'[i % 2]}:${(i * round) % 500}`;
      const commands = (i: number) => [
        ['SET', key(i), 'v'.repeat(i * 9), 'PX', 1 + i],
        ['RENAME', key(i), key(i + 1)],
        ['SADD', key(i), ...Array.from({ length: i }, (_, member) => member)],
        ['DEL', key(i)],
        ['APPEND', key(i), 'v'],
      ];
      await repeat(wire, 200, (i) => commands(i)[i % 5]);
    }
  });
  const registries = [
    { 'a:': OFF },
    { 'a:x': OFF, 'b:': { 'default-lifetime': '1s' } },
    { 'c:': { ...OFF, quota: '20kb', 'when-full': 'evict-any' }, 'a:': OFF },
  ];
  for (let turn = 0; turn < 9; turn++) expect(await reload(registries[turn % 3])).toBe('OK');
  reloading = false;
  await Promise.all(writers);
});

test('a quota refuses growth on every path, and lets the rest go on', async () => {
  const { wire } = await serveRegistry({ 'q:': { ...OFF, quota: '64kb' } });
  const members = Array.from({ length: 3000 }, (_, i) => `member${i}`);
  await wire.callWith(['SADD', 'big', ...members]);
  await wire.run('SADD small member1');
  const large = 'x'.repeat(70_000);
  const past = /^OOM .* the quota of the namespace "q:"; when-full is 'refuse'/;
  await wire.check([
    [`SET q:k ${large}`, past],
    [`MSET free v q:k ${large}`, past],
    ['SETRANGE q:k 70000 v', past],
    ['COPY big q:k', past],
    ['RENAME big q:k', past],
    ['SUNIONSTORE q:k big', past],
    ['EXISTS free q:k', 0],
    ['SINTERSTORE q:k big small', 1],
    [`MSET free ${large} q:small v`, 'OK'],
  ]);
  const replies = await repeat(wire, 1000, (i) => ['SET', `q:${i}`, 'v'.repeat(100)]);
  expect(replies.at(-1).code).toBe('OOM');
  expect((await statsOf(wire))['q:'].bytes).toBeGreaterThan(64 * 1024 - 200);
  expect((await statsOf(wire))['q:'].bytes).toBeLessThan(64 * 1024 + 16);
  expect((await transact(wire, 'INCR free:n', `SET q:new ${'v'.repeat(300)}`)).code).toBe('OOM');
  expect(await transact(wire, 'INCR free:n', 'DEL q:0 q:1 q:2', `SET q:new ${'v'.repeat(300)}`)).toEqual([
    1,
    3,
    'OK',
  ]);
  await wire.check([
    [`SET q:3 ${'w'.repeat(100)}`, 'OK'],
    ['RENAME q:4 q:four', 'OK'],
    ['EXPIRE q:5 100', 1],
    ['SPOP q:k', 'member1'],
  ]);
});

test('at its quota a namespace evicts its own entries, and nobody else loses any', async () => {
  const rules = (quota: string) => ({ 'q:': { ...OFF, quota }, 'other:': OFF });
  const { wire, reload } = await serveRegistry(rules('1mb'), {}, { whenFull: 'evict-any', maxMemory: '8mb' });
  const value = 'v'.repeat(200);
  await repeat(wire, 6000, (i) => ['SET', `q:${i}`, value]);
  await repeat(wire, 24_000, (i) => ['SET', `other:${i}`, value]);
  expect(await wire.info('used_memory')).toBeGreaterThan(6.5 * 2 ** 20);
  const replies = await repeat(wire, 20_000, (i) => ['SET', `q:new:${i}`, 'v'.repeat(50 + (i >> 4))]);
  expect(new Set(replies)).toEqual(new Set(['OK']));
  const stats = await statsOf(wire);
  expect(stats['other:']).toMatchObject({ keys: 24_000, evicted: 0 });
  expect(stats['q:'].evicted).toBe(26_000 - stats['q:'].keys);
  expect(stats['q:'].bytes).toBeLessThan(2 ** 20 + 200);

  await reload(rules('100kb'));
  await until(async () => (await statsOf(wire))['q:'].bytes <= 100 * 1024);
  expect((await statsOf(wire))['other:'].keys).toBe(24_000);
});

test("a namespace's own posture holds at the ceiling", async () => {
  const rules = {
    'keep:': { ...OFF, 'when-full': 'refuse' },
    'cache:': { ...OFF, 'when-full': 'evict-any' },
  };
  const { wire } = await serveRegistry(rules, {}, { whenFull: 'evict-timed', maxMemory: '8mb' });
  const value = 'v'.repeat(900);
  await repeat(wire, 2000, (i) => ['SET', `keep:${i}`, value, 'EX', 1000]);
  await repeat(wire, 2000, (i) => ['SET', `cache:${i}`, value]);
  await repeat(wire, 2000, (i) => ['SET', `timed:${i}`, value, 'EX', 1000]);
  const replies = await repeat(wire, 8000, (i) => ['SET', `permanent:${i}`, value]);
  expect(replies.at(-1).code).toBe('OOM');
  expect(await statsOf(wire)).toMatchObject({
    'keep:': { keys: 2000, evicted: 0 },
    'cache:': { keys: 0, evicted: 2000 },
    '': { keys: replies.filter((it) => it === 'OK').length, evicted: 2000 },
  });
});
