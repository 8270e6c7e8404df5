/** The node's part among others, as it sees that itself. */
import { counted } from '../../audit/wording.js';
import type { Evidence, Info } from '../evidence.js';
import type { Finding } from '../finding.js';
import { duration, firstFew } from '../wording.js';

/** As long as a link may be silent before it is given up. */
const LAGGING_MS = 5000;
const TO_CATCH_UP =
  'Look for a slow network, or a replica that is short of CPU or waiting for its disk. Past replica-backlog it needs a new copy.';

interface Replica {
  readonly url: string;
  readonly isWhole: boolean;
  readonly lagMs: number;
}

export function isReplica(info: Info): boolean {
  return info.optional('role') === 'slave';
}

export function replicasOf(info: Info): Replica[] {
  return Array.from({ length: Number(info.optional('connected_slaves') ?? 0) }, (_, index) => {
    const [, state, lagMs, url] =
      /state=(\w+).*?lag_ms=(\d+),url=(.*)/.exec(info.text(`slave${index}`)) ?? [];
    return { url, isWhole: state === 'online', lagMs: Number(lagMs) };
  });
}

function checkReplica(info: Info, group: string | undefined): Finding {
  const [primary, cause] = [info.text('master_url'), info.text('master_link_down_because')];
  const isLinkUp = info.text('master_link_status') === 'up';
  const lagMs = info.number('slave_lag_ms');
  const figures = {
    role: 'replica',
    group,
    primary: primary || null,
    isLinkUp,
    lagMs: lagMs < 0 ? null : lagMs,
  };
  if (primary === '') {
    return {
      level: 'error',
      message: `This node has no primary to follow, and takes no writes${cause && `: ${cause}`}.`,
      remedy: group && 'An election takes a few seconds. If this lasts, run "latchkey cluster status".',
      figures,
    };
  }
  if (info.number('master_sync_in_progress') === 1) {
    return {
      level: 'warning',
      message: `This replica is taking a copy of ${primary}. Until that is whole it serves no keys, and cannot take over.`,
      remedy:
        'Wait. If copies keep starting again, the log says why: raise replica-backlog on the primary, or max-memory here.',
      figures,
    };
  }
  if (!isLinkUp) {
    const silentSeconds = info.number('master_last_io_seconds_ago');
    const age = silentSeconds > 0 ? `, which it last heard from ${duration(silentSeconds * 1000)} ago` : '';
    return {
      level: 'error',
      message: `This replica has no link to ${primary}${age}. Any keys that it serves are growing stale.`,
      details: cause === '' ? undefined : [cause],
      remedy: group
        ? 'It keeps trying, so remove the cause. "latchkey cluster status" shows whether the primary is alive.'
        : 'It keeps trying, so remove the cause. If the primary or its data is gone for good, promote this node with REPLICAOF NO ONE.',
      figures,
    };
  }
  const message = `This replica follows ${primary}, and is ${duration(lagMs)} behind.`;
  return lagMs >= LAGGING_MS
    ? {
        level: 'warning',
        message,
        remedy: `The figure compares two machines' clocks, so check those first. ${TO_CATCH_UP}`,
        figures,
      }
    : { level: 'ok', message, figures };
}

function checkPrimary(info: Info, group: string | undefined): Finding {
  const replicas = replicasOf(info);
  const whole = replicas.filter(({ isWhole }) => isWhole);
  const lacking = Number(info.optional('replicas_lacking') ?? 0);
  const figures = { role: 'primary', group, replicas, lacking };
  const lines = replicas.map(
    ({ url, isWhole, lagMs }) => `${url}: ${isWhole ? `${duration(lagMs)} behind` : 'taking a copy'}`,
  );
  const found = { details: lines.length > 0 ? firstFew(lines) : undefined, figures };
  if (info.optional('lease_held') === '0') {
    return {
      level: 'error',
      message: `This primary does not hold its lease, so writes get CLUSTERDOWN: ${info.text('lease_lost_because')}.`,
      remedy:
        'Restore etcd, or the way to it. The node then leads again, or follows whichever has taken over.',
      ...found,
    };
  }
  if (lacking > 0) {
    return {
      level: 'error',
      message: `Writes get NOREPLICAS until ${counted(lacking, 'more replica keeps', 'more replicas keep')} up, as min-replicas-to-write asks.`,
      remedy: 'Start the replicas that are missing, and run doctor on any that is running.',
      ...found,
    };
  }
  if (whole.some(({ lagMs }) => lagMs >= LAGGING_MS)) {
    const message =
      'A replica is far behind. Its reads are stale, and a failover to it would lose the writes that it lacks.';
    return { level: 'warning', message, remedy: TO_CATCH_UP, ...found };
  }
  if (whole.length > 0) {
    const message = `This primary has ${counted(whole.length, 'replica')} keeping up. A failover can lose the writes that WAIT has not confirmed.`;
    return { level: 'ok', message, ...found };
  }
  if (group === undefined && Number(info.optional('sync_full') ?? 0) === 0)
    return { level: 'ok', message: 'This node is on its own, with no replica.', figures };
  return {
    level: 'warning',
    message: `${group ? `The group ${group} has no replica` : 'Replicas have asked this primary for its data, but there is none'} with a whole copy now, so nothing can take over.`,
    remedy:
      'Start one, or run doctor on the one that should be there. If none is wanted, add --skip replication.',
    ...found,
  };
}

export function checkReplication(evidence: Evidence): Finding {
  const info = evidence.info();
  return (isReplica(info) ? checkReplica : checkPrimary)(info, info.optional('group'));
}

export function checkDiscards(evidence: Evidence): Finding {
  const discardedChanges = Number(evidence.info().optional('discarded_changes') ?? 0);
  const figures = { discardedChanges };
  if (discardedChanges === 0)
    return { level: 'ok', message: 'This node has given up no change in a failover.', figures };
  return {
    level: 'warning',
    message: `Since it started, this node has given up ${counted(discardedChanges, 'change')} that a new primary never had. Callers may have been told of their success.`,
    remedy: 'The log names their first keys. Follow a write that must survive a failover with WAIT.',
    figures,
  };
}
