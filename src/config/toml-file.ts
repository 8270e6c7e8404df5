// Reads a TOML file that a person wrote, and says what is wrong with it in that person's terms.

import { closeSync, openSync, readSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { parse, TomlError } from 'smol-toml';
import { SettingsError } from './settings.js';

const LARGEST_FILE_BYTES = 1024 * 1024;

/** Reads one byte past the limit at most. The size that `stat` gives would not bound a pipe or a device. */
function readStart(path: string): Buffer {
  const buffer = Buffer.alloc(LARGEST_FILE_BYTES + 1);
  const file = openSync(path, 'r');
  try {
    let length = 0;
    for (let got = 1; got > 0 && length < buffer.length; length += got) {
      got = readSync(file, buffer, length, buffer.length - length, null);
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

export function readText(path: string, noun: string): string {
  try {
    const content = readStart(path);
    if (content.length > LARGEST_FILE_BYTES) throw new Error('it is larger than the limit of 1 MiB');
    return new TextDecoder('utf-8', { fatal: true }).decode(content);
  } catch (error) {
    const { code, errno, message } = error as NodeJS.ErrnoException;
    const cause =
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
        ? 'it is not UTF-8. Save it as UTF-8'
        : (getSystemErrorMap().get(errno ?? 0)?.[1] ?? message);
    throw new SettingsError(`Cannot read the ${noun} ${path}: ${cause}`);
  }
}

/** `noun` says what the file is, and `advice` follows an error of syntax. */
export function readToml(
  path: string,
  noun: string,
  advice: string,
  { holdsSecrets = false } = {},
): Record<string, unknown> {
  try {
    return parse(readText(path, noun));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // Below its first line, the parser's message quotes the file.
    const cause = holdsSecrets ? error.message.split('\n')[0] : error.message.trimEnd();
    throw new SettingsError(`${path}, line ${error.line}: ${cause}\n\n${advice}`);
  }
}

export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && !Array.isArray(value) && !(value instanceof Date);
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[^a-z]/g, '');
}

/** The known name that differs from this one only in case and punctuation. */
export function nameMeant(name: string, known: readonly string[]): string | undefined {
  return known.find((candidate) => lettersOf(candidate) === lettersOf(name));
}
