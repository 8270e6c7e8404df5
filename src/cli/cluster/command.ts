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

const CLUSTER_HELP = `
All but "local" talk only to etcd, and write their progress to standard error.
The nodes do the work, so ending a command does not end a move or a switchover:
run it again to see the progress. Commands that run at once share one plan. If
they conflict, the later waits for the earlier, and one may stop with an error.

Nodes and these commands reach etcd with the same settings. A node reads the
files at start. For an etcd that
  speaks https            set tls-ca, unless the system trusts its certificate
  asks for a certificate  set tls-cert and tls-key. A node shows its own. If
                          etcd also has users, it must have no common name
  has users               set etcd-user and etcd-password-file, for a user who
                          may read and write under /latchkey/CLUSTER-NAME/

Exit codes: 0 done, 1 status found a problem, 2 it could not be done.`;

const REBALANCE_HELP = `
A rebalance is a plan of moves, which run one at a time. Each takes up to 2,048
slots from a source group to a target group. Both need a primary, and all of the
target's nodes must be up.
  1. The target copies the slots' keys and follows their changes, while the
     source serves them. It saves them, and its replicas confirm them.
  2. Both hold the slots' commands. The source records its last change.
  3. Once the target's log and all its replicas have that change, one
     transaction in etcd makes it the owner.
  4. The source deletes its copy.

A failure before step 3, a new primary on either side, or 5 s of holding rolls
the move back, and the target deletes its copy. Three rollbacks in a row end the
plan, and so does an obstacle that lasts twice lease-time, such as a side that
cannot save its deletions. "latchkey cluster status" gives the cause. Slots that
have moved stay moved, also after --cancel.

- The target evicts as its when-full allows, even keys that are arriving.
- With persistence but no synced log, a move costs each side a snapshot.
- KEYS, SCAN and RANDOMKEY list only a group's own slots, but DBSIZE counts the
  moving keys on both sides. FLUSHALL on either side gets TRYAGAIN.
- If etcd goes down in step 2, the held slots answer TRYAGAIN, to reads too,
  until it is back.
- A replica that missed step 4 and takes over keeps those keys. Nobody can reach
  them, but they count in DBSIZE and in memory until a FLUSHALL, or until the
  slots move back.`;

const REMOVE_HELP = `
A group's slots move as "latchkey cluster rebalance --help" describes. If that
is interrupted, run this again: until then the group is not forgotten, and a
rebalance would give it slots.

Forgetting a node needs --force while its group has no primary.`;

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
    .addHelpText('after', CLUSTER_HELP)
    .exitOverride(exitOnWrongFlag);

  define(
    cluster.command('status').description('Show the groups, their slots and nodes, and any problem'),
    status,
  );
  define(
    cluster
      .command('rebalance')
      .description('Give each group an even share of the slots, while serving')
      .option('--cancel', 'roll back the move under way, and drop the rest')
      .addHelpText('after', REBALANCE_HELP),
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
      .option('--force', "forget a node although it may have the only copy of its group's data")
      .addHelpText('after', REMOVE_HELP),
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
