import { SettingsError } from './settings.js';
import { readText } from './toml-file.js';

/** The one line of the file, without the space around it. No message quotes the contents. */
export function readPasswordFile(path: string, setting: string): string {
  const password = readText(path, setting).trim();
  if (/^[^\r\n\0]+$/.test(password)) return password;
  const fault = password === '' ? 'is empty' : 'must hold the password alone, as one line of UTF-8';
  throw new SettingsError(`The ${setting} ${path} ${fault}`);
}
