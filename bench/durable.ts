// Starts either server with persistence, in a folder that does not outlast the benchmark.
// The folder is in the system's temporary one: set TMPDIR to measure another disk.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startOneWorker, startValkey, type LatchkeyFlags, type Server } from './servers.js';

/** A log under one of the flush policies, or snapshots alone. */
export type Policy = 'everysec' | 'always' | 'snapshot';
export type StartIn = (dir: string) => Promise<Server>;

/** Neither server takes a snapshot or compacts its log unless it is asked to: that work would fall into the other's turn. */
export function durableSides(flags: LatchkeyFlags, policy: Policy): [StartIn, StartIn] {
  const [ours, theirs] =
    policy === 'snapshot'
      ? [['--persistence', 'snapshot', '--snapshot-interval', '1h'], []]
      : [
          ['--persistence', 'log', '--flush', policy, '--compact-log-at', '100gb'],
          ['--appendonly', 'yes', '--appendfsync', policy, '--auto-aof-rewrite-percentage', '0'],
        ];
  return [
    (dir) => startOneWorker(flags, '--dir', dir, ...ours),
    (dir) => startValkey(['--dir', dir, ...theirs]),
  ];
}

export async function withFolders<Result>(
  work: (dirs: [string, string]) => Promise<Result>,
): Promise<Result> {
  const root = mkdtempSync(join(tmpdir(), 'latchkey-bench-'));
  const remove = (): void => rmSync(root, { recursive: true, force: true });
  process.once('exit', remove);
  const result = await work([mkdtempSync(join(root, 'ours-')), mkdtempSync(join(root, 'theirs-'))]);
  process.off('exit', remove);
  remove();
  return result;
}
