import ms from 'ms';
import type { Policy } from '../access/policy.js';
import { formatSize, isLoopback } from '../config/names.js';
import type { Registry } from '../config/registry.js';
import type { Settings } from '../config/settings.js';
import type { Launched } from '../server/launch.js';

const ISOLATION: Record<Settings['isolation'], string> = {
  'per-entry': 'commands wait for each other only on the same key',
  'run-to-completion': 'one command at a time, across all workers',
  'per-step': 'for the lab only: nothing that names several keys is atomic',
};

const POSTURE: Record<Settings['whenFull'], string> = {
  refuse: 'a write that does not fit is refused',
  'evict-timed': 'entries with a lifetime make room, and permanent ones never do',
  'evict-any': 'ANY entry but a queue or a lock may go to make room',
};

function describeRegistry({ namespaces: path, whenFull }: Settings, registry: Registry | null): string {
  if (registry === null) return 'none declared; namespaces names a registry file';
  const { namespaces, contract, undeclared } = registry;
  const own = namespaces.filter((rule) => (rule.whenFull ?? whenFull) !== whenFull).length;
  const postures = own > 0 ? `; ${own} with another when-full` : '';
  return `${namespaces.length} from ${path}; contract: ${contract}; undeclared: ${undeclared}${postures}`;
}

const BY_FLUSH: Record<Settings['flush'], string> = {
  always: 'a crash loses no acknowledged write',
  everysec: 'a crash loses at most 1 second of acknowledged writes',
  os: 'UNBOUNDED if the machine fails, since syncing is left to the system',
};

function describePersistence({
  persistence,
  dir,
  flush,
  snapshotInterval,
  replicaOf,
  group,
}: Settings): string[] {
  if (persistence === 'none') {
    const others = (replicaOf ?? group) === undefined ? '' : ' that no other node has';
    const unused = dir === undefined ? '' : `; ${dir} is not used`;
    return [`  Persistence  none: a crash or a restart loses everything${others}${unused}`];
  }
  const interval = ms(ms(snapshotInterval), { long: true });
  const log = `a write log, with flush ${flush}`;
  const kept = {
    snapshot: `a snapshot every ${interval}`,
    log,
    both: `${log}, and a snapshot every ${interval}`,
  };
  const bySnapshot = `a crash loses up to ${interval} of writes, plus the time that a snapshot takes`;
  const isBySnapshot = persistence === 'snapshot' || (persistence === 'both' && flush === 'os');
  return [
    `  Persistence  ${persistence}: ${kept[persistence]}, in ${dir}`,
    `  Loss window  ${isBySnapshot ? bySnapshot : BY_FLUSH[flush]}`,
  ];
}

function describePolicy({ users, roles, tokenStamp, anonymous }: Policy, path: string | undefined): string {
  const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
  const strangers = anonymous ? 'ANONYMOUS callers have rights' : 'callers must sign in';
  return `${counted(users.size, 'user')} and ${counted(roles.size, 'role')} from ${path}; ${tokenStamp ? 'takes' : 'no'} tokens; ${strangers}`;
}

function describeAccess(
  { host, allowOrigin, access, tlsCert }: Settings,
  policy: Policy | undefined,
): string {
  const beyond = policy
    ? `open to the network${tlsCert ? '' : ', with secrets in CLEAR TEXT unless a proxy adds TLS'}`
    : 'ANYONE who can reach the port';
  const reach = isLoopback(host) ? 'this machine only' : beyond;
  const pages = allowOrigin.includes('*') ? 'ANY site' : allowOrigin.join(', ');
  return `${policy ? describePolicy(policy, access) : 'no authentication'}; ${reach}${pages && `, including web pages from ${pages}`}`;
}

function describeRole({ replicaOf, group, clusterName, minReplicasToWrite }: Settings): string[] {
  if (replicaOf !== undefined) {
    return [
      `  Role         replica of ${new URL(replicaOf).origin}: reads may be behind, and it never evicts`,
      '  Writes       refused with READONLY; they go to the primary',
    ];
  }
  const role =
    group === undefined
      ? 'primary, in no group'
      : `in the group ${group} of the cluster ${clusterName}; etcd decides whether primary or replica`;
  const meaning =
    group === undefined
      ? 'acknowledged once this node has them; with replicas, WAIT confirms the copies'
      : 'acknowledged once the primary has them; a failover can lose those that WAIT has not confirmed';
  const least =
    minReplicasToWrite > 0
      ? `; refused unless ${minReplicasToWrite} ${minReplicasToWrite === 1 ? 'replica keeps' : 'replicas keep'} up`
      : '';
  return [`  Role         ${role}`, `  Writes       ${meaning}${least}`];
}

/** What an operator should know about the server that has just started. */
export function summarise(
  settings: Settings,
  { url, respPort, registrar, doorkeeper, warnings }: Launched,
  version: string,
): string {
  return [
    `Latchkey ${version} is ready`,
    `  Address      ${url}`,
    `  Console      ${url.replace(/^ws/, 'http')}/console`,
    `  RESP         ${respPort === undefined ? 'off; resp-port opens it to Valkey and Redis clients' : `${settings.tlsCert ? 'rediss' : 'redis'}://${new URL(url).hostname}:${respPort}`}`,
    `  Access       ${describeAccess(settings, doorkeeper?.policy)}`,
    `  Workers      ${settings.workers} serving, ${settings.heavyWorkers} for long commands`,
    `  Isolation    ${settings.isolation}: ${ISOLATION[settings.isolation]}`,
    `  Ceiling      ${formatSize(settings.maxMemory)}; when full, ${settings.whenFull}: ${POSTURE[settings.whenFull]}`,
    `  Namespaces   ${describeRegistry(settings, registrar.registry)}`,
    ...describeRole(settings),
    ...describePersistence(settings),
    ...warnings.map((warning) => `  WARNING      ${warning}`),
  ].join('\n');
}
