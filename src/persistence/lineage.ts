/** The file that says which data a directory's is a copy of, or the source of. It has 16 hexadecimal digits. */
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILE_MODE, TEMPORARY } from './directory.js';

const NAME = 'lineage';

/** Undefined if there is no such file. Throws, naming the cause, if it is damaged. */
export function readLineage(dir: string): string | undefined {
  const path = join(dir, NAME);
  if (!existsSync(path)) return undefined;
  const text = readFileSync(path, 'utf8').trim().toLowerCase();
  if (/^[0-9a-f]{16}$/.test(text)) return text;
  throw new Error(`${path} does not hold 16 hexadecimal digits`);
}

export function writeLineage(dir: string, lineage: string): void {
  const path = join(dir, NAME);
  writeFileSync(path + TEMPORARY, `${lineage}\n`, { mode: FILE_MODE, flush: true });
  renameSync(path + TEMPORARY, path);
}

export function forgetLineage(dir: string): void {
  rmSync(join(dir, NAME), { force: true });
}
