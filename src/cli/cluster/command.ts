/** `latchkey cluster` as the command line sees it. */
import { type Command, Option } from 'commander';
import { Admin } from '../../cluster/admin.js';
import { url as urlKind } from '../../config/kinds.js';
import { declarations, settingName, type Settings } from '../../config/settings.js';
import { variableName } from '../../config/sources.js';
import { printable } from '../../shell/escape.js';
import { wholeNumber } from '../audit/command.js';
import { counted } from '../audit/wording.js';
import { Exit, exitOnWrongFlag, runReport } from '../reporting.js';
import type { LocalFlags } from './local.js';
import { showProgress, statusText } from './terminal.js';

/** They are the server's settings, so the variables that a node runs with serve here too. */
const SETTINGS = [
  'etcd',
  'clusterName',
  'etcdUser',
  'etcdPasswordFile',
  'tlsCa',
  'tlsCert',
  'tlsKey',
] as const;
type Key = (typeof SETTINGS)[number];

const DESCRIPTIONS: Partial<Record<Key, string>> = {
  tlsCa: "PEM authorities that etcd is checked against, in place of the system's",
  tlsCert: 'PEM certificate chain to show to etcd',
};

type Flags = Partial<Record<Key, string>> & { json?: true; cancel?: true; force?: true; to?: string };

interface Outcome {
  readonly report: object;
  readonly text: string;
  readonly exit?: Exit;
}

function settingsOf(flags: Flags): Pick<Settings, Key> {
  const entries = SETTINGS.map((key) => {
    const { schema, fromText, default: fallback } = declarations[key];
    const text = flags[key]?.trim();
    const { data, error } = schema.safeParse(text ? fromText(text) : fallback);
    if (error) throw new Error(`${settingName(key)} ${error.issues[0].message}`);
    return [key, data];
  });
  const settings = Object.fromEntries(entries) as Pick<Settings, Key>;
  if (settings.etcd.length === 0)
    throw new Error(`name the cluster's etcd with --etcd or ${variableName('etcd')}`);
  if ((settings.etcdUser === undefined) !== (settings.etcdPasswordFile === undefined))
    throw new Error('etcd-user and etcd-password-file go together: set both, or neither');
  return settings;
}

function addressOf(text: string): string {
  const { data, error } = urlKind('ws', 'wss').schema.safeParse(text);
  if (error) throw new Error(`a node's address ${error.issues[0].message}`);
  return data;
}

async function status(admin: Admin): Promise<Outcome> {
  const report = await admin.status();
  return { report, text: statusText(report), exit: report.problems.length > 0 ? Exit.Findings : Exit.Passed };
}

const said = (report: object, sentence: string): Outcome => ({ report, text: `${printable(sentence)}\n` });

async function rebalance(admin: Admin, { cancel }: Flags): Promise<Outcome> {
  if (cancel) {
    const cancelled = await admin.cancel();
    return said(
      { cancelled },
      cancelled ? 'Cancelled. Slots that had moved stay moved.' : 'No slots were moving.',
    );
  }
  const slotsMoved = await admin.rebalance(showProgress());
  return said({ slotsMoved }, `Moved ${counted(slotsMoved, 'slot')}. The groups have even shares.`);
}

async function switchover(admin: Admin, { to }: Flags, group: string): Promise<Outcome> {
  const done = await admin.switchover(group, to === undefined ? null : addressOf(to));
  return said(done, `${done.to} has taken over group ${group} from ${done.from}, at epoch ${done.epoch}.`);
}

async function remove(admin: Admin, { force }: Flags, name: string): Promise<Outcome> {
  if (name.includes(':')) {
    const node = addressOf(name);
    const group = await admin.removeNode(node, force);
    return said({ node, group }, `Removed ${node} from group ${group}.`);
  }
  if (force) throw new Error("--force is for a node. A group's slots are always moved away first");
  const slotsMoved = await admin.removeGroup(name, showProgress());
  return said(
    { group: name, slotsMoved },
    `Moved ${counted(slotsMoved, 'slot')} and removed group ${name}. Its nodes can be stopped.`,
  );
}

function define(
  command: Command,
  act: (admin: Admin, flags: Flags, argument: string) => Promise<Outcome>,
): void {
  command.option('--json', 'print the outcome as one line of JSON');
  for (const key of SETTINGS) {
    const { description, placeholder, isList } = declarations[key];
    const option = new Option(`--${settingName(key)} <${placeholder}>`, DESCRIPTIONS[key] ?? description);
    if (isList) option.argParser((text, earlier?: string) => `${earlier ?? ''} ${text}`);
    command.addOption(option.env(variableName(key)));
  }
  command.action(() =>
    runReport(async () => {
      const flags = command.opts<Flags>();
      const settings = settingsOf(flags);
      const admin = new Admin(settings, settings.clusterName);
      const { report, text, exit } = await act(admin, flags, command.args[0]).finally(() => admin.close());
      process.stdout.write(flags.json ? `${JSON.stringify({ format: 1, ...report })}\n` : text);
      return exit ?? Exit.Passed;
    }),
  );
}

export function addClusterCommand(program: Command): void {
  const cluster = program
    .command('cluster')
    .description('See and change a cluster, or start one on this machine')
    .addHelpText('after', '\nExit codes: 0 done, 1 status found a problem, 2 it could not be done.')
    .exitOverride(exitOnWrongFlag);

  define(
    cluster.command('status').description('Show the groups, their slots and nodes, and any problem'),
    status,
  );
  define(
    cluster
      .command('rebalance')
      .description('Give each group an even share of the slots, while serving')
      .option('--cancel', 'roll back the move under way, and drop the rest'),
    rebalance,
  );
  define(
    cluster
      .command('switchover')
      .description("Make one of a group's replicas its primary, losing nothing")
      .argument('<group>')
      .option('--to <url>', 'the replica (default: the first to catch up)'),
    switchover,
  );
  define(
    cluster
      .command('remove')
      .description("Forget a node that is down, or move a group's slots away and forget the group")
      .argument('<url-or-group>')
      .option('--force', "forget a node although it may have the only copy of its group's data"),
    remove,
  );
  cluster
    .command('local')
    .description('Start an etcd from PATH and some nodes on loopback, until Ctrl-C')
    .option('--groups <count>', 'groups', wholeNumber(1, 8), 2)
    .option('--replicas <count>', 'replicas in each group', wholeNumber(0, 3), 1)
    .option(
      '--port <port>',
      "the first node's, and the others follow; 0 picks free ones",
      wholeNumber(0, 65_500),
      7379,
    )
    .option('--resp-port <port>', 'the same, for Valkey and Redis clients', wholeNumber(0, 65_500), 7479)
    .action((flags: LocalFlags) => runReport(async () => (await import('./local.js')).runLocal(flags)));
}
