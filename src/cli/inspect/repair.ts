/** Cuts a directory back to its sound part, once every original has been copied aside. */
import { closeSync, constants, copyFileSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { DataFile, Survey } from '../../persistence/directory.js';
import { Disk, type OpenFile } from '../../persistence/disk.js';
import { filesOf } from './examine.js';

interface Cut {
  readonly file: DataFile;
  /** Undefined if the file is removed. */
  readonly keptBytes: number | undefined;
}

const disk = new Disk('log');

export function cutsFor(survey: Survey, sound: Survey): Cut[] {
  const kept = new Map([...sound.obsolete, ...filesOf(sound)].map((it) => [it.path, it.sizeBytes]));
  return [...survey.obsolete, ...filesOf(survey)]
    .map((file) => ({ file, keptBytes: kept.get(file.path) }))
    .filter(({ file, keptBytes }) => keptBytes !== file.sizeBytes);
}

/** The caller holds the directory's lock. Returns the folder that has the originals. */
export function repair(survey: Survey, sound: Survey): string {
  const originals = keepOriginals(survey);
  // Latest first: if this is interrupted, what is left is still a start of the history, and can be repaired again.
  for (const { file, keptBytes } of cutsFor(survey, sound).reverse()) {
    if (keptBytes === undefined) disk.remove(file.path);
    else syncAfter(file.path, (open) => disk.truncate(open, keptBytes));
    disk.syncDirectory(survey.dir);
  }
  return originals;
}

/** Copies, not links, since a server appends to the last segment in place. */
function keepOriginals(survey: Survey): string {
  const { dir } = survey;
  const folder = mkdtempSync(join(dir, `before-repair-${new Date().toISOString().slice(0, 10)}-`));
  try {
    for (const { path } of [...survey.obsolete, ...filesOf(survey)]) {
      const copy = join(folder, basename(path));
      copyFileSync(path, copy, constants.COPYFILE_FICLONE);
      syncAfter(copy, () => {});
    }
    disk.syncDirectory(folder);
    disk.syncDirectory(dir);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    const { message } = error as Error;
    throw new Error(`the originals could not be copied, so nothing was changed: ${message}`, {
      cause: error,
    });
  }
  return folder;
}

function syncAfter(path: string, change: (file: OpenFile) => void): void {
  const file = { path, descriptor: openSync(path, 'r+') };
  try {
    change(file);
    disk.sync(file, 0);
  } finally {
    closeSync(file.descriptor);
  }
}
