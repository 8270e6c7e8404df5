// `latchkey serve` as a user runs it: the built bin, in a process of its own.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { settingKeys, settingName } from '../../src/config/settings.js';
import { memoryLimitBytes } from '../../src/server/memory-limit.js';
import { until, Wire } from '../support/wire.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const STACK_FRAME = /^\s+at /m;
const SERVE = ['serve', '--port', '0'];

interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

interface Run {
  /** The address in the summary, once all of the summary is out. */
  ready(): Promise<string>;
  signal(name: NodeJS.Signals): void;
  outcome: Promise<Outcome>;
}

function latchkey(args: string[], variables: Record<string, string> = {}): Run {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('LATCHKEY_'));
  const child = spawn(process.execPath, [manifest.bin.latchkey, ...args], {
    env: { ...Object.fromEntries(inherited), ...variables },
  });
  onTestFinished(() => void child.kill('SIGKILL'));

  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const outcome = once(child, 'close').then(([code]) => ({ code, ...output }));

  async function ready(): Promise<string> {
    while (!output.stdout.includes('loses everything\n')) {
      const ended = await Promise.race([once(child.stdout, 'data').then(() => false), outcome]);
      if (ended) throw new Error(`The server exited before it was ready:\n${output.stderr}`);
    }
    return /ws:\/\/\S+/.exec(output.stdout)![0];
  }
  return { ready, signal: (name) => void child.kill(name), outcome };
}

async function startAndStop(args: string[], variables?: Record<string, string>): Promise<Outcome> {
  const run = latchkey(args, variables);
  await run.ready();
  run.signal('SIGTERM');
  return run.outcome;
}

function saveFile(name: string, content: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'latchkey-serve-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

function jsonLines(text: string): any[] {
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

describe('help', () => {
  test('--version is the version of the package', async () => {
    expect(await latchkey(['--version']).outcome).toEqual({
      code: 0,
      stdout: `${manifest.version}\n`,
      stderr: '',
    });
  });

  test('the general help lists the subcommands', async () => {
    expect((await latchkey(['--help']).outcome).stdout).toMatch(/^ {2}serve [^]*^ {2}cli /m);
  });

  test('serve has a flag for every setting', async () => {
    const { stdout } = await latchkey(['serve', '--help']).outcome;
    for (const key of settingKeys) expect(stdout).toContain(`--${settingName(key)} `);
  });
});

describe('starting', () => {
  test('the summary gives an address that answers', async () => {
    const url = await latchkey(SERVE).ready();
    expect((await fetch(new URL('/healthz', url.replace('ws:', 'http:')))).status).toBe(200);
  });

  test('the summary shows settings from flags, variables and the file', async () => {
    const config = saveFile(
      'latchkey.toml',
      'workers = 5\nmax-memory = "16mb"\nisolation = "run-to-completion"',
    );
    const origins = ['--allow-origin', 'https://a.example', '--allow-origin', 'https://b.example'];
    const { stdout } = await startAndStop([...SERVE, '--config', config, '--workers', '3', ...origins], {
      LATCHKEY_WORKERS: '4',
      LATCHKEY_MAX_MEMORY: '64 MiB',
    });
    expect(stdout).toMatch(/Address +ws:\/\/127\.0\.0\.1:[1-9]\d*/);
    expect(stdout).toMatch(/Access +no authentication.*https:\/\/a\.example, https:\/\/b\.example/);
    expect(stdout).toMatch(/Workers +3 serving/);
    expect(stdout).toMatch(/Isolation +run-to-completion/);
    expect(stdout).toMatch(/Ceiling +64mb/);
    expect(stdout).toMatch(/Persistence +none: a crash .* loses everything/);
  });

  test('the summary shows the posture, and warns of a ceiling that does not fit', async () => {
    // Its pages are never touched.
    const tooMuch = Math.min(memoryLimitBytes(), 31 * 2 ** 30);
    const fits = await startAndStop([...SERVE, '--when-full', 'evict-timed', '--max-memory', '8mb']);
    expect(fits.stdout).toMatch(/Ceiling +8mb; when full, evict-timed/);
    expect(fits.stdout + fits.stderr).not.toMatch(/does not fit:/);
    const { stdout, stderr } = await startAndStop([...SERVE, '--workers', '1', '--max-memory', `${tooMuch}`]);
    const warned = [/WARNING .* does not fit:/.test(stdout), /"warn".* does not fit:/.test(stderr)];
    // Its overdraft and threads take it past the limit, unless the machine has more than any ceiling.
    const over = tooMuch + (64 + 64 + 3 * 24) * 2 ** 20 > memoryLimitBytes();
    if (tooMuch < 31 * 2 ** 30 || !over) expect(warned).toEqual([over, over]);
  });

  test('SIGHUP reloads the registry, and breaches under warn are logged', async () => {
    const rule = '[namespace."a:"]\nowner = "o"\nkind = "timed"\nexpected-keys = 1\n';
    const path = saveFile('namespaces.toml', `contract = "warn"\n${rule}`);
    const run = latchkey([...SERVE, '--namespaces', path]);
    const wire = await Wire.connect(await run.ready());
    await wire.run('CLIENT SETNAME careless');
    expect(await wire.run('SET a:1 v')).toBe('OK');
    writeFileSync(path, rule);
    run.signal('SIGHUP');
    await until(async () => (await wire.run('NAMESPACE REGISTRY')).includes('enforce'));
    expect((await wire.run('SET a:1 v')).code).toBe('CONTRACT');
    run.signal('SIGTERM');
    const { code, stdout, stderr } = await run.outcome;
    expect(stdout).toMatch(/Namespaces +1 from .*; contract: warn/);
    expect(jsonLines(stderr).filter((line) => line.level === 'warn')).toEqual([
      expect.objectContaining({ namespace: 'a:', client: 'careless', writes: 1 }),
    ]);
    expect(code).toBe(0);
  });

  test('SIGHUP with no file to reload is no error', async () => {
    const run = latchkey(SERVE);
    const wire = await Wire.connect(await run.ready());
    run.signal('SIGHUP');
    expect(await wire.run('PING')).toBe('PONG');
    run.signal('SIGTERM');
    const { code, stderr } = await run.outcome;
    expect(jsonLines(stderr).filter((line) => /reload/.test(line.msg))).toEqual([
      expect.objectContaining({ level: 'info', msg: expect.stringMatching(/^nothing to reload/) }),
    ]);
    expect(code).toBe(0);
  });

  test('stderr holds JSON lines and nothing else', async () => {
    const { stderr } = await startAndStop(SERVE);
    expect(jsonLines(stderr)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ level: 'info', msg: 'ready', url: expect.stringMatching(/^ws:/) }),
        expect.objectContaining({ level: 'info', msg: 'stopping', signal: 'SIGTERM' }),
      ]),
    );
  });

  test('a silent log leaves only the summary', async () => {
    expect(await startAndStop([...SERVE, '--log-level', 'silent'])).toMatchObject({ code: 0, stderr: '' });
  });
});

describe('refusing to start', () => {
  async function expectRefusal(run: Run, message: RegExp): Promise<void> {
    const { code, stdout, stderr } = await run.outcome;
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(STACK_FRAME);
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  }

  test.each<[string[], Record<string, string>, RegExp]>([
    [['--max-memory', '10 bananas'], {}, /max-memory must .*'10 bananas' \(from the flag --max-memory\)/],
    [['--max-memroy', '1gb'], {}, /unknown option '--max-memroy'\n.*--max-memory/],
    [['latchkey.toml'], {}, /too many arguments/],
    [['--config', 'absent.toml'], {}, /absent\.toml: no such file/],
    [['--host', '0.0.0.0'], {}, /there is no authentication/],
    [[], { LATCHKEY_WORKERS: '0' }, /workers must .*\(from the variable LATCHKEY_WORKERS\)/],
    [[], { LATCHKEY_WROKERS: '1' }, /Unknown setting LATCHKEY_WROKERS/],
  ])('%j with variables %j', (args, variables, message) =>
    expectRefusal(latchkey([...SERVE, ...args], variables), message),
  );

  test('a port that another program holds', async () => {
    const holder = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void holder.close());
    await once(holder, 'listening');
    const { port } = holder.address() as AddressInfo;
    await expectRefusal(latchkey(['serve', '--port', String(port)]), new RegExp(`^error: .*${port}.*in use`));
  });

  test('a port that another Latchkey holds', async () => {
    const { port } = new URL(await latchkey(SERVE).ready());
    await expectRefusal(latchkey(['serve', '--port', port]), /in use/);
  });
});

describe('stopping', () => {
  /** Returns once the call is parked: commands take effect in order, so the PONG comes after that. */
  async function parkCaller(url: string): Promise<{ replies: unknown[]; closed: Promise<unknown[]> }> {
    const socket = new WebSocket(url);
    const replies: unknown[] = [];
    socket.on('message', (frame) => replies.push(...jsonLines(String(frame))));
    await once(socket, 'open');
    socket.send('[1, "BLPOP", "jobs", 0]\n[2, "PING"]');
    await once(socket, 'message');
    return { replies, closed: once(socket, 'close') };
  }

  test.each<NodeJS.Signals[]>([['SIGTERM'], ['SIGINT'], ['SIGINT', 'SIGTERM']])(
    'signals answer a parked call, close with 1001 and exit 0 (%s, case %#)',
    async (...signals) => {
      const run = latchkey(SERVE);
      const { replies, closed } = await parkCaller(await run.ready());
      signals.forEach(run.signal);

      expect((await closed).map(String)).toEqual(['1001', 'SHUTDOWN']);
      expect(replies).toEqual([
        [2, 'PONG'],
        [1, null, expect.objectContaining({ code: 'SHUTDOWN' })],
      ]);
      expect((await run.outcome).code).toBe(0);
    },
  );

  test('a thread that dies ends the process, which logs why', async () => {
    // Node loads this into every thread, so the fault needs no hook in the product.
    const fault = saveFile(
      'fault.cjs',
      `const channel = new BroadcastChannel('fault');
       if (require('node:worker_threads').isMainThread) process.on('SIGUSR2', () => channel.postMessage(''));
       else channel.onmessage = () => { throw new Error('injected fault'); };
       channel.unref();`,
    );
    const run = latchkey(SERVE, { NODE_OPTIONS: `--require ${JSON.stringify(fault)}` });
    await parkCaller(await run.ready());
    run.signal('SIGUSR2');

    const { code, stderr } = await run.outcome;
    expect(stderr).toMatch(/^\{"level":"fatal".*injected fault/m);
    expect(code).not.toBe(0);
  });
});
