// `latchkey lab check` as a user runs it.

import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { toJson } from '../../../src/lab/history/write.js';
import { hardHistory } from './simulate.js';

const FIXTURES = 'test/lab/check/fixtures';
const directory = mkdtempSync(join(tmpdir(), 'latchkey-check-'));
afterAll(() => rmSync(directory, { recursive: true }));

function saved(name: string, contents: string): string {
  writeFileSync(join(directory, name), contents);
  return join(directory, name);
}

function labCheck(...args: string[]) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, ['dist/bundle/main.js', 'lab', 'check', ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

describe.concurrent('exits with', () => {
  test('0 for a valid history, even as Windows saves it', async () => {
    const text = `\ufeff${readFileSync(`${FIXTURES}/kv-valid.edn`, 'utf8').replaceAll('\n', '\r\n')}`;
    const { code, stdout } = await labCheck(saved('windows.edn', text), '--model', 'kv', '--json');
    expect(JSON.parse(stdout)).toMatchObject({ verdict: 'valid', operations: 6, keys: 2 });
    expect(code).toBe(0);
  });

  test('1 for an invalid one, drawn as the manual shows it', async () => {
    const page = join(directory, 'violation.html');
    const { code, stdout } = await labCheck(
      `${FIXTURES}/list-append-invalid.edn`,
      '--model',
      'list-append',
      '--html',
      page,
    );
    expect(readFileSync(page, 'utf8')).toContain('so no serial order exists');
    expect(stdout).toContain('╞');
    expect(readFileSync('docs/lab.md', 'utf8')).toContain(stdout);
    expect(code).toBe(1);
  });

  test('2 when the budget runs out', async () => {
    const file = saved('hard.json', toJson(hardHistory()));
    const { code, stdout } = await labCheck(file, '--model', 'counter', '--max-time', '1ms');
    expect(stdout).toMatch(/^undecided.*the time budget ran out/s);
    expect(code).toBe(2);
  });

  test('3 for a file that does not fit the model, naming the line', async () => {
    const { code, stderr } = await labCheck(`${FIXTURES}/queue-valid.edn`, '--model', 'kv');
    expect(stderr).toMatch(/line 2: .* no "dequeue"; the history fits the model queue/);
    expect(code).toBe(3);
  });

  test('3 for a file that is missing', async () => {
    const { code, stdout } = await labCheck(join(directory, 'missing.edn'), '--model', 'kv', '--json');
    expect(JSON.parse(stdout)).toEqual({
      verdict: 'unreadable',
      error: expect.stringContaining('no such file'),
    });
    expect(code).toBe(3);
  });

  test('64 for wrong usage, which is no verdict', async () => {
    const { code, stderr } = await labCheck(`${FIXTURES}/kv-valid.edn`, '--model', 'mutex');
    expect(stderr).toContain('cas-register, kv, counter, queue, list-append');
    expect(code).toBe(64);
  });
});
