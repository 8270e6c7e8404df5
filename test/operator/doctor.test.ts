import { execFile } from 'node:child_process';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CHECK_NAMES, diagnose } from '../../src/cli/doctor/diagnose.js';
import { type Evidence, gather, Info } from '../../src/cli/doctor/evidence.js';
import { connect } from '../../src/client/index.js';
import { shareGuarded } from '../access/support.js';
import { fill, namespace, openClient, range, scratch } from '../audit/support.js';
import { persistent, temporaryDirectory } from '../persistence/support.js';
import { hold } from '../support/locks.js';
import { serve } from '../support/server.js';
import { until } from '../support/wire.js';
import { MIB, scraped } from './support.js';

const judge = (evidence: Evidence) =>
  Object.fromEntries(diagnose(evidence, { huge: 8 * MIB }).map((it) => [it.check, it]));

/** A function that examines the server as it is then, and gives each check's finding. */
async function doctorOf(url: string) {
  const client = await openClient(url);
  return async () => judge(await gather(client, undefined));
}

/** For what a test may not do to its machine: the server's own answers, with some fields of INFO replaced. */
async function judgeWith(url: string, fields: Record<string, number>, token?: string) {
  const client = await connect(url, { token, reconnect: false });
  onTestFinished(() => client.close());
  const report = Object.entries(fields).reduce(
    (text, [name, value]) => text.replace(new RegExp(`^${name}:.*`, 'm'), `${name}:${value}`),
    Buffer.from((await client.call('INFO')) as string).toString(),
  );
  return judge({ ...(await gather(client, undefined)), info: () => new Info(report) });
}

function doctorCommand(url: string, args: string[] = [], env = {}) {
  const words = ['dist/bundle/main.js', 'doctor', '--url', url, ...args];
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, words, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    ),
  );
}

const finding = (level: string, message: string | RegExp) => ({
  level,
  message: expect.stringMatching(message),
});

describe('with an access file', () => {
  const guarded = shareGuarded(() => '');
  const monitor = () => guarded.token({ commands: ['monitor'] });

  test('the exit code tells a pass from a risk, a check that was not made, and a failure to run', async () => {
    const { server, root } = guarded;
    const as = (token: string, ...args: string[]) =>
      doctorCommand(server.url, args, { LATCHKEY_TOKEN: token });
    // The test's machine may be swapping, or small.
    const skip = ['--skip', 'swap,memory-limit'];
    const [unread, barred, stranger, wrongFlag, help] = await Promise.all([
      as(monitor(), ...skip),
      as(guarded.token({ read: ['*'] }), '--json'),
      doctorCommand(server.url),
      as(monitor(), '--skip', 'luck'),
      doctorCommand(server.url, ['--help']),
    ]);
    expect(unread).toMatchObject({ code: 3, stdout: expect.stringContaining('UNCHECKED cold-restart') });
    expect([barred.code, JSON.parse(barred.stdout).checks]).toMatchObject([
      3,
      range(10, () => finding('unchecked', 'may not run')),
    ]);
    expect(stranger).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('LATCHKEY_TOKEN'),
    });
    expect(wrongFlag).toMatchObject({ code: 2, stderr: expect.stringContaining('The checks are access, ') });
    const described = /^Checks:\n([^]*?)\n\n/m.exec(help.stdout)?.[1].match(/(?<=^ {2})\S+/gm);
    expect(described).toEqual(CHECK_NAMES);

    await root.callWith(['MGET', ...range(100, String)]);
    await root.call('SETRANGE', 'big\x1b[2J\n\u202e', 2 * MIB, 'x');
    const [passed, named, unnamed] = await Promise.all([
      as(monitor(), ...skip),
      as(guarded.token({ commands: ['monitor'], read: ['*'] }), '--huge', '2mb'),
      as(monitor(), '--huge', '2mb', '--fail-on', 'error', ...skip),
    ]);
    expect(passed).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('0 errors, 0 warnings, 0 unchecked'),
    });
    expect(named).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(String.raw`"big\x1b[2J\n\xe2\x80\xae": 2.5 MB, a string`),
    });
    expect(unnamed).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('(a key that this caller may not read): 2.5 MB'),
    });
  });

  test('what strangers may do is followed through reloads', async () => {
    const { server } = guarded;
    const accessWith = async (tables: string, fields = {}) => {
      guarded.writeAccess(tables);
      server.reloadAccess();
      return (await judgeWith(server.url, fields, monitor())).access;
    };
    const admin = '[role.all]\ncommands = ["FLUSHALL"]\nwrite = ["*"]\n[anonymous]\nroles = ["all"]';
    expect(await accessWith(admin)).toMatchObject(finding('warning', 'admin commands'));
    expect(await accessWith(admin, { loopback_only: 0 })).toMatchObject(
      finding('error', 'anyone who can reach'),
    );
    expect(await accessWith('[anonymous]\ncommands = ["SLOWLOG"]')).toMatchObject(
      finding('warning', 'admin commands'),
    );
    expect(await accessWith('[anonymous]\nwrite = ["a:*"]')).toMatchObject(finding('warning', 'can write'));
    expect(await accessWith('[anonymous]\nsubscribe = ["news"]')).toMatchObject(finding('note', 'can read'));
    expect(await accessWith('', { loopback_only: 0 })).toMatchObject(finding('warning', 'clear text'));
    expect(await accessWith('')).toMatchObject(finding('ok', 'must sign in'));
  });

  test('swap and a nearly spent limit are risks, and unknown swap is no pass', async () => {
    const withFields = (fields: Record<string, number>) => judgeWith(guarded.server.url, fields, monitor());
    expect((await withFields({ memory_swapped: 5 * MIB })).swap).toMatchObject(finding('warning', '^5 MB'));
    expect((await withFields({ memory_swapped: -1 })).swap.level).toBe('unchecked');
    const limited = (residentMib: number) =>
      withFields({ memory_limit: 2000 * MIB, used_memory_rss: residentMib * MIB, memory_swapped: 0 });
    expect(await limited(1900)).toMatchObject({
      'memory-limit': finding('warning', '95%'),
      swap: { level: 'ok' },
    });
    expect((await limited(1700))['memory-limit'].level).toBe('ok');
  });
});

test('an open cache in a small container, as it is filled and used', async () => {
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(128 * MIB);
  const registry =
    namespace('page:', 'timed', 10_000) +
    namespace('cart:', 'timed', 100, 'quota = "1mb"\ncontract = "off"\n');
  const server = await serve({
    maxMemory: '8mb',
    whenFull: 'evict-timed',
    allowOrigin: ['*'],
    namespaces: scratch()('namespaces.toml', registry),
  });
  const [wire, doctor] = [await server.connect(), await doctorOf(server.url)];
  expect(await doctor()).toMatchObject({
    access: finding('error', 'no authentication, so any web page'),
    'memory-limit': finding('error', 'ceiling of 8 MB .* above the 128 MB'),
    crowding: { level: 'ok' },
    'huge-entries': { level: 'ok' },
    'hot-locks': { level: 'ok' },
    'loss-window': finding('note', 'loses everything'),
    'cold-restart': finding('unchecked', 'has had 0 '),
  });

  const value = 'v'.repeat(1000);
  await fill(wire, 'cart:', 600, 600, value);
  expect((await doctor()).crowding).toMatchObject({
    ...finding('warning', 'quota'),
    details: [expect.stringMatching(/^"cart:".* 600 permanent keys/)],
  });
  await fill(wire, 'old:', 4000, 4000, value);
  await fill(wire, 'page:', 4000, 0, value);
  const { crowding } = await doctor();
  expect(crowding).toMatchObject(
    finding('warning', `evicted ${(await wire.info('evicted_keys')).toLocaleString('en-US')} keys`),
  );
  expect(crowding.details![0]).toMatch(/^undeclared keys: .* 4,000 permanent keys/);
  await wire.run('FLUSHALL');

  await wire.callWith(['RPUSH', 'feed', ...range(1200, () => value)]);
  expect((await doctor())['huge-entries']).toMatchObject({
    level: 'warning',
    details: [expect.stringMatching(/^"feed": 1\.\d MB, a list of 1,200 elements/)],
  });

  const read = (key: string, times: number) => wire.callWith(['MGET', ...range(times, () => key)]);
  await wire.run('SET page:1 x EX 1000');
  await read('page:1', 980);
  expect((await doctor())['cold-restart']).toMatchObject(
    finding('warning', /^None of 980 .* at least 19\d times/),
  );
  await read('page:2', 20);
  expect((await doctor())['cold-restart']).toMatchObject({
    ...finding('warning', /about 50 times \(3\d to 8\d\)/),
    figures: { factor: 50 },
  });
  // Another namespace's misses do not hide it.
  await read('cart:1', 1000);
  const diluted = (await doctor())['cold-restart'];
  expect(diluted).toMatchObject(finding('warning', 'about 2 times'));
  expect(diluted.details![0]).toMatch(/^"page:": about 50 times/);

  // The doctor's first question is ahead of these reads on the connection.
  const client = await openClient(server.url);
  const watching = gather(client, 0.01);
  await client.call('MGET', ...range(200, (n) => (n < 150 ? 'page:1' : 'page:2')));
  expect(judge(await watching)['cold-restart']).toMatchObject({
    level: 'note',
    figures: { reads: 200, factor: 4 },
  });
});

test('a ceiling above the limit, a key that is held for long, and then its queue of callers', async () => {
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(512 * MIB);
  const server = await serve({ maxMemory: '1gb' });
  const doctor = await doctorOf(server.url);
  expect((await doctor())['memory-limit']).toMatchObject({
    ...finding('error', 'ceiling of 1 GB is above the 512 MB'),
    remedy: expect.stringMatching(/^Set max-memory to 2\d\dmb/),
  });

  const callers = await Promise.all(range(16, server.connect));
  await callers[0].run('MSET hot 0 cool 0');
  const release = await hold(server, 'hot');
  const replies = Promise.all(callers.map((wire) => wire.run('INCR hot')));
  const isHeld = async () => /^"hot": held for/.test((await doctor())['hot-locks'].details?.[0] ?? '');
  await vi.waitUntil(isHeld, { timeout: 30_000, interval: 100 }).finally(release);
  await replies;
  expect((await doctor())['hot-locks']).toMatchObject({
    ...finding('warning', 'queueing'),
    details: [expect.stringMatching(/^"hot": [\d.]+ callers waiting/)],
  });
});

test('a disk that keeps up, stalls, and fails', async () => {
  const { url, wire, faults } = await persistent({
    dir: temporaryDirectory(),
    flush: 'everysec',
    isolation: 'run-to-completion',
  });
  const doctor = await doctorOf(url);
  await wire.run('SET a 1');
  await wire.callWith(['MGET', ...range(1000, () => 'a')]);
  await until(async () => (await wire.info('oldest_unsafe_write_ms')) === 0);
  expect(await doctor()).toMatchObject({
    access: finding('warning', 'no authentication'),
    'loss-window': finding('ok', 'at most 1 s'),
    'cold-restart': finding('note', 'A restart loads the data again'),
    'hot-locks': finding('unchecked', 'run-to-completion'),
  });
  expect((await judgeWith(url, { loss_window_ms: -1 }))['loss-window']).toMatchObject(
    finding('warning', 'nothing bounds'),
  );

  faults.arm('log-sync', 'stall');
  await wire.run('SET a 2');
  const isLate = async () => (await doctor())['loss-window'].level === 'error';
  await vi.waitUntil(isLate, { timeout: 30_000, interval: 100 });
  expect((await doctor())['loss-window'].message).toContain('past the bound of 1 s');

  faults.arm('-sync', 'ENOSPC');
  await until(async () => /refused, because .*ENOSPC/.test((await doctor())['loss-window'].message));
  faults.clear();
  await until(async () => (await wire.run('SAVE')) === 'OK');
  await until(async () => (await doctor())['loss-window'].level === 'ok');
});

test('a server that gives no reply, since its sync hangs, has each check unmade and the disk named', async () => {
  const { url, port, wire, faults } = await persistent({ dir: temporaryDirectory(), flush: 'always' });
  const client = await connect(url, { reconnect: false, timeoutMs: 200 });
  onTestFinished(() => client.close());
  faults.arm('log-sync', 'stall');
  const write = wire.run('SET a 1');
  await until(() => faults.hits > 0);
  const checks = Object.values(judge(await gather(client, undefined)));
  expect((await scraped(port)).oldest_unsafe_write_seconds).toBeGreaterThan(0);
  faults.clear();
  await write;
  expect(checks).toMatchObject(
    range(10, () => ({
      ...finding('unchecked', 'did not answer'),
      remedy: expect.stringContaining('latchkey_oldest_unsafe_write_seconds'),
    })),
  );
});
