// Reads settings from flags, `LATCHKEY_*` variables and a TOML file, in that order of precedence.

import {
  declarations,
  resolveLayers,
  settingKeys,
  settingName,
  SettingsError,
  type Layer,
  type SettingKey,
  type Settings,
} from './settings.js';
import { isTable, nameMeant, readToml } from './toml-file.js';

type Environment = Readonly<Record<string, string | undefined>>;

/** Flags as typed: text, or true for a switch. Those not given are absent. */
export type Flags = { readonly [Key in SettingKey]?: string | true } & { readonly config?: string };

const PREFIX = 'LATCHKEY_';
export const CONFIG_VARIABLE = `${PREFIX}CONFIG`;
/** It is no setting, so that it cannot be given as a flag, logged with the others, or read by CONFIG GET. */
export const TOKEN_SECRET_VARIABLE = `${PREFIX}TOKEN_SECRET`;
/** Variables with our prefix that are not settings. A shell that runs `latchkey cli` may well start a server too. */
const OTHER_VARIABLES = [
  CONFIG_VARIABLE,
  TOKEN_SECRET_VARIABLE,
  ...['URL', 'USER', 'PASSWORD', 'TOKEN'].map((name) => PREFIX + name),
];

export function variableName(key: string): string {
  return PREFIX + settingName(key).replaceAll('-', '_').toUpperCase();
}

/**
 * Makes a layer of values that are named as one source spells them. Text is read the same way in every source, so a
 * quoted number in the file means what it does in a flag.
 */
function readLayer(
  given: Readonly<Record<string, unknown>>,
  spell: (key: string) => string,
  source: (name: string) => string,
): Layer {
  const values: Record<string, unknown> = {};
  const problems: string[] = [];
  for (const [name, value] of Object.entries(given)) {
    const key = settingKeys.find((candidate) => spell(candidate) === name);
    if (key !== undefined) {
      values[key] = typeof value === 'string' ? declarations[key].fromText(value.trim()) : value;
      continue;
    }
    const names = settingKeys.map(spell);
    const meant = nameMeant(name, names);
    const advice = meant === undefined ? `The settings are ${names.join(', ')}` : `Write it as ${meant}`;
    problems.push(`Unknown setting ${name} (from ${source(name)}). ${advice}`);
  }
  if (problems.length > 0) throw new SettingsError(problems.join('\n'));
  return { values, source: (key) => source(spell(key)) };
}

function environmentLayer(environment: Environment): Layer {
  // Compose files and unit files pass on an unset variable as an empty one.
  const ours = Object.entries(environment).filter(
    ([name, text]) => name.startsWith(PREFIX) && !OTHER_VARIABLES.includes(name) && text?.trim(),
  );
  return readLayer(Object.fromEntries(ours), variableName, (name) => `the variable ${name}`);
}

function fileLayer(path: string): Layer {
  const table = readToml(
    path,
    'settings file',
    'Write each setting once, as name = value, with sizes and other text in straight quotes: max-memory = "1gb"',
  );
  const section = Object.keys(table).find((name) => isTable(table[name]));
  if (section !== undefined) {
    throw new SettingsError(
      `Unknown section [${section}] (from the file ${path}). Settings go at the top level`,
    );
  }
  return readLayer(table, settingName, () => `the file ${path}`);
}

/** The settings of `latchkey serve`. A file is read only if `--config` or `LATCHKEY_CONFIG` names one. */
export function loadSettings({ config, ...flags }: Flags, environment: Environment): Settings {
  const path = config ?? (environment[CONFIG_VARIABLE]?.trim() || undefined);
  return resolveLayers([
    readLayer(flags, String, (key) => `the flag --${settingName(key)}`),
    environmentLayer(environment),
    ...(path === undefined ? [] : [fileLayer(path)]),
  ]);
}
