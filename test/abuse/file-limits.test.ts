// The limits of docs/limits.md on files and flags, each at its last good value and at the next.

import { truncateSync } from 'node:fs';
import { Command } from 'commander';
import { stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { readAccessFile } from '../../src/access/file.js';
import { addAuditCommand } from '../../src/cli/audit/command.js';
import { addDoctorCommand } from '../../src/cli/doctor/command.js';
import { readHistory } from '../../src/cli/audit/history.js';
import { readRegistry } from '../../src/config/registry.js';
import { resolveSettings } from '../../src/config/settings.js';
import { loadSettings } from '../../src/config/sources.js';
import { scratchFiles } from '../access/support.js';
import { MIB } from '../support/heap.js';

const write = scratchFiles();
const text = (length: number) => 'x'.repeat(length);
const comment = (sizeBytes: number) => write('comment.toml', '#'.padEnd(sizeBytes));
const toml = (contents: object) => write('file.toml', stringify(contents));

function namespace(prefix: string, rule: object = {}) {
  const usual = { owner: 'team', kind: 'permanent', leaves: 'by hand', 'expected-keys': 1 };
  return readRegistry(toml({ namespace: { [prefix]: { ...usual, ...rule } } }));
}

function parseFlag(add: (program: Command) => unknown, flag: string, value: number) {
  const program = new Command();
  add(program);
  return program.commands[0].options.find(({ long }) => long === flag)!.parseArg!(`${value}`, undefined);
}

function auditHistory(sizeBytes: number) {
  const path = write('history.jsonl', ' '.repeat(64 * MIB));
  truncateSync(path, sizeBytes);
  return readHistory(path, false);
}

test.each<[string, number, (size: number) => unknown, RegExp]>([
  ['the settings file', MIB, (size) => loadSettings({ config: comment(size) }, {}), /1 MiB/],
  ['the access file', MIB, (size) => readAccessFile(comment(size)), /1 MiB/],
  [
    'a list of rights',
    256,
    (size) => readAccessFile(toml({ role: { a: { read: Array(size).fill('k') } } })),
    /256/,
  ],
  ["a namespace's prefix", 256, (size) => namespace(text(size)), /257 bytes/],
  ["a namespace's owner", 128, (size) => namespace('a:', { owner: text(size) }), /128/],
  ['how entries leave', 1024, (size) => namespace('a:', { leaves: text(size) }), /1,?024/],
  [
    'rules for histories',
    64,
    (size) => resolveSettings({ channelHistory: Array(size).fill('a=1/1s') }),
    /64/,
  ],
  ["an audit's sample", 1e6, (size) => parseFlag(addAuditCommand, '--samples', size), /1,?000,?000\b/],
  ["an audit's history", 64 * MIB, auditHistory, /64 MiB/],
  ["the doctor's watch", 3600, (size) => parseFlag(addDoctorCommand, '--watch', size), /3,?600/],
])('%s: %i', (_, limit, read, refusal) => {
  expect(() => read(limit)).not.toThrow();
  expect(() => read(limit + 1)).toThrow(refusal);
});
