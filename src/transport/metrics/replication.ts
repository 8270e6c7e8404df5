import { currentOffset, replicasLacking } from '../../commands/replication.js';
import type { Store } from '../../engine/store.js';
import { Reading } from '../../standing/progress.js';
import { type Family, family, type Sample } from './family.js';

export function replicationMetrics(store: Store): Family[] {
  const { standing, progress } = store;
  const { readings } = progress;
  const { role, origin, upstream } = standing.charter;
  const offset = currentOffset(store);
  const replicas =
    role === 'primary' ? progress.replicas(offset).filter((it) => it.offset !== undefined) : [];
  // Replicas that announce no address of their own can share one.
  const worst = (read: (replica: (typeof replicas)[number]) => number): Sample[] =>
    [...new Set(replicas.map(({ url }) => url))].map((replica) => [
      { replica },
      Math.max(...replicas.filter(({ url }) => url === replica).map(read)),
    ]);
  const ofReplica = (value: number | undefined): Sample[] => [[{}, upstream ? value : undefined]];
  const hasLease = standing.view.isClustered && role === 'primary' ? +standing.hasLease() : undefined;
  return [
    family('primary', '1 on a primary, and 0 on a replica.', +(role === 'primary')),
    family('epoch', "The group's epoch, or 0.", origin.epoch),
    family('lease_held', "1 while a group's primary may acknowledge writes.", [[{}, hasLease]]),
    family('replication_offset', 'How far the node is in the change stream.', offset),
    family(
      'replication_link_up',
      '1 while a replica follows its primary.',
      ofReplica(+(upstream?.state === 'connected')),
    ),
    family(
      'replication_lag_seconds',
      'How far a replica is behind, by its own clock.',
      ofReplica(readings[Reading.HeardMs] > 0 ? progress.lagMs / 1000 : undefined),
    ),
    family('replicas', 'Replicas that are connected, and have a whole copy.', replicas.length),
    family('replicas_lacking', 'How many more must keep up before writes are taken.', replicasLacking(store)),
    family(
      'replica_lag_seconds',
      'How far each is behind.',
      worst(({ lagMs }) => lagMs / 1000),
    ),
    family(
      'replica_lag_changes',
      'Changes that each has yet to confirm.',
      worst((it) => Math.max(offset - (it.offset ?? 0), 0)),
    ),
    family(
      'replication_backlog_bytes',
      'Memory in use under replica-backlog.',
      readings[Reading.BacklogBytes],
    ),
    family(
      'replication_copies_total',
      'Whole copies that replicas have asked for.',
      readings[Reading.CopiesSent],
    ),
    family(
      'replication_resumes_total',
      'Times that a replica resumed from the backlog.',
      readings[Reading.Resumes],
    ),
    family(
      'discarded_changes_total',
      'Changes that this node gave up because a new primary never had them.',
      readings[Reading.DiscardedChanges],
    ),
  ];
}
