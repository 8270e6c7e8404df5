// Checks the settings that were given, and fills in the rest from their declarations.

import { inspect } from 'node:util';
import { z } from 'zod';
import { declarations } from './declarations.js';
import { isLoopback, settingName } from './names.js';

export { declarations, settingName };

type Declarations = typeof declarations;
export type SettingKey = keyof Declarations;
export const settingKeys = Object.keys(declarations) as SettingKey[];

/** Checked and complete. Plain data, so it can be posted to a thread. Sizes are in bytes. */
export type Settings = {
  readonly [Key in SettingKey]: Key extends 'isolation'
    ? IsolationModel
    : z.output<Declarations[Key]['schema']>;
};

/** No flag, variable, file or option gives `per-step`: the lab puts it into settings that are already resolved. */
export type IsolationModel = z.output<Declarations['isolation']['schema']> | 'per-step';

/** What `startServer` takes. A size is a number of bytes, or text such as `'512mb'`. */
export type ServerOptions = { [Key in SettingKey]?: z.input<Declarations[Key]['schema']> };

/** A setting is unknown or wrong. The message has one line for each problem. */
export class SettingsError extends Error {
  override readonly name = 'SettingsError';
}

/** The settings given in one place, not yet checked. */
export interface Layer {
  readonly values: Readonly<Record<string, unknown>>;
  /** Where a value came from, to follow the word "from" in a message. */
  source(key: string): string;
}

const schema = z.strictObject(
  Object.fromEntries(settingKeys.map((key) => [key, declarations[key].schema.optional()])),
);

/** A setting's default as help and docs show it. */
export function defaultText(key: SettingKey): string {
  return declarations[key].defaultText ?? (String(declarations[key].default) || 'none');
}

function describeIssue(issue: z.core.$ZodIssue, layer: Layer): string[] {
  if (issue.code === 'unrecognized_keys') {
    const known = settingKeys.join(', ');
    return issue.keys.map(
      (key) => `Unknown setting ${key} (from ${layer.source(key)}). The settings are ${known}`,
    );
  }
  const [key, index] = issue.path as [string, number?];
  const whole = layer.values[key];
  const given = inspect(index === undefined ? whole : (whole as unknown[])[index], { breakLength: Infinity });
  return [`${settingName(key)} ${issue.message}; got ${given} (from ${layer.source(key)})`];
}

/**
 * Merges layers over the defaults; an earlier layer wins. Overridden values are checked too, so that a mistake in a
 * file does not lie in wait until the flag that hides it is dropped.
 */
export function resolveLayers(layers: readonly Layer[]): Settings {
  const results = layers.map((layer) => schema.safeParse(layer.values));
  const problems = results.flatMap(
    (result, index) => result.error?.issues.flatMap((issue) => describeIssue(issue, layers[index])) ?? [],
  );
  if (problems.length > 0) throw new SettingsError(problems.join('\n'));

  const pick = (key: SettingKey): unknown =>
    results.find((result) => result.data?.[key] !== undefined)?.data?.[key] ??
    declarations[key].schema.parse(declarations[key].default);
  const settings = Object.fromEntries(settingKeys.map((key) => [key, pick(key)])) as Settings;

  if (!isLoopback(settings.host) && !settings.allowNoAuth && settings.access === undefined) {
    const source = layers.find((layer) => layer.values.host !== undefined)?.source('host');
    throw new SettingsError(
      `host ${settings.host} (from ${source}) is not a loopback address, and there is no authentication: ` +
        'anyone who can reach the port could read and change everything. Set access to a file of users and roles. On a network you trust, set allow-no-auth',
    );
  }
  if ((settings.tlsCert === undefined) !== (settings.tlsKey === undefined)) {
    throw new SettingsError('tls-cert and tls-key go together: set both, or neither');
  }
  if (settings.persistence !== 'none' && settings.dir === undefined) {
    const source = layers.find((layer) => layer.values.persistence !== undefined)?.source('persistence');
    throw new SettingsError(
      `persistence ${settings.persistence} (from ${source}) needs a directory for its files: set dir`,
    );
  }
  checkCluster(settings);
  return settings;
}

function checkCluster(settings: Settings): void {
  const { etcd, group, replicaOf, announce, host, nodeUser, nodePasswordFile } = settings;
  if (nodeUser !== undefined && nodePasswordFile === undefined)
    throw new SettingsError('node-user needs its password: set node-password-file');
  if ((settings.etcdUser === undefined) !== (settings.etcdPasswordFile === undefined))
    throw new SettingsError('etcd-user and etcd-password-file go together: set both, or neither');
  if (etcd.length > 0 !== (group !== undefined))
    throw new SettingsError('etcd and group go together: set both, or neither');
  if (group === undefined) return;
  if (replicaOf !== undefined)
    throw new SettingsError(
      'replica-of cannot be combined with group: etcd decides which node is the primary',
    );
  if (announce === undefined && (host === '0.0.0.0' || host === '::'))
    throw new SettingsError(`host ${host} is no address for other nodes to reach this one at: set announce`);
}

/** Checks options given in code and fills in the defaults. It reads no variable and no file. */
export function resolveSettings(options: ServerOptions): Settings {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new SettingsError(`The options must be an object, such as { port: 7379 }; got ${inspect(options)}`);
  }
  return resolveLayers([{ values: options, source: (key) => `the option ${key}` }]);
}
