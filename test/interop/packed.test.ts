// The package as a user gets it: packed, and installed in a project of its own outside the checkout.
// PACKED_FROM names another source to install from, such as a git URL.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { spareChildrenInlining } from '../support/inlining.js';
import { until } from '../support/wire.js';
import { shareBrowser, shows } from './support/console.js';

const project = mkdtempSync(join(tmpdir(), 'latchkey-packed-'));
const BIN = join(project, 'node_modules/.bin/latchkey');
const openConsole = shareBrowser();

async function run(command: string, ...args: string[]) {
  const { stdout } = await promisify(execFile)(command, args, { cwd: project }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function pack() {
  const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
  // npm 10 runs `prepare` even when told to run no scripts, and other tests are using the build.
  const copy = join(project, 'checkout');
  for (const name of [...manifest.files, 'README.md']) cpSync(name, join(copy, name), { recursive: true });
  delete manifest.scripts.prepare;
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  await run('npm', 'pack', '--silent', copy);
  rmSync(copy, { recursive: true });
  return `./latchkey-${manifest.version}.tgz`;
}

beforeAll(async () => {
  writeFileSync(join(project, 'package.json'), '{ "type": "module", "private": true }');
  const source = process.env.PACKED_FROM ?? (await pack());
  await run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
}, 600_000);
afterAll(() => rmSync(project, { recursive: true }));

const PROGRAM = `
import { type Client, connect } from 'latchkey/client';

const store: Client = await connect(URL_OF_SERVER);
await store.set('greeting', 'hello', { ttlMs: 600_000 });
const greeting: string | null = await store.get('greeting');
// @ts-expect-error: a write needs a lifetime, which shows that the types are the package's own.
void (() => store.set('greeting', 'hello'));
console.log(greeting);
await store.close();
`;

test('latchkey serve, with a log, serves a typed program and the console', async () => {
  const server = spawn(
    BIN,
    'serve --port 0 --resp-port 0 --workers 1 --persistence log --dir data'.split(' '),
    {
      cwd: project,
    },
  );
  onTestFinished(() => void server.kill('SIGKILL'));
  const exited = once(server, 'close');
  let output = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (data) => (output += data));
  await until(() => output.includes('Persistence') || server.exitCode !== null);
  expect(output).toContain('is ready');
  const url = /Address +(\S+)/.exec(output)![1];

  // With no types for Node in the project, as in one for browsers.
  writeFileSync(join(project, 'program.ts'), PROGRAM.replace('URL_OF_SERVER', `'${url}'`));
  await run(
    resolve('node_modules/.bin/tsc'),
    ...'--strict --module nodenext --target es2022 program.ts'.split(' '),
  );
  expect(await run('node', 'program.js')).toBe('hello\n');

  const { main, page } = await openConsole({ url }, 'keys');
  await shows(main, 'greeting');
  await page.goto('about:blank');
  server.kill('SIGTERM');
  expect(await exited, output).toEqual([0, null]);
}, 180_000);

test('every export loads, and an embedded server has a replica', async () => {
  const script = `
    import { startServer } from 'latchkey';
    import { connect } from 'latchkey/client';
    import { defineExperiment } from 'latchkey/lab';
    import * as forBrowsers from 'latchkey/latchkey-client.js';
    const small = { port: 0, workers: 1, heavyWorkers: 1 };
    const primary = await startServer(small);
    const replica = await startServer({ ...small, replicaOf: primary.url });
    const store = await connect(primary.url);
    await store.set('k', 'v', { permanent: true });
    console.log(Number(await store.call('WAIT', 1, 0)), typeof defineExperiment, typeof forBrowsers.connect);
    await store.close();
    await replica.close();
    await primary.close();`;
  expect(await run('node', '--input-type=module', '--eval', script)).toBe('1 function function\n');
});

test('the lab runs, and writes its page with the charts in it', async () => {
  spareChildrenInlining();
  expect(await run(BIN, ...'lab run lost-update --scale 0.01 --out results'.split(' '))).toContain(
    'Lost update',
  );
  expect(readFileSync(join(project, 'results/report.html'), 'utf8')).toContain('Chart.js');
}, 180_000);
