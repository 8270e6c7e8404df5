/** The file that says which data a directory's is a copy of, or the source of. It has 16 hexadecimal digits. */
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILE_MODE, TEMPORARY } from './directory.js';

const NAME = 'lineage';

/** Undefined if it is missing or damaged. The data then passes for new, so no replica gives up its keys for it. */
export function readLineage(dir: string): string | undefined {
  try {
    return /^[0-9a-f]{16}$/.exec(readFileSync(join(dir, NAME), 'utf8').trim())?.[0];
  } catch {
    return undefined;
  }
}

export function writeLineage(dir: string, lineage: string): void {
  const path = join(dir, NAME);
  writeFileSync(path + TEMPORARY, `${lineage}\n`, { mode: FILE_MODE, flush: true });
  renameSync(path + TEMPORARY, path);
}

export function forgetLineage(dir: string): void {
  rmSync(join(dir, NAME), { force: true });
}
