import type { Evidence } from '../evidence.js';
import type { Finding } from '../finding.js';
import { duration } from '../wording.js';
import { isReplica, replicasOf } from './replication.js';

/** The age errs high by a quarter of a second, and a sync or a snapshot needs a moment to start. */
const SLACK_MS = 1000;

export function checkLossWindow(evidence: Evidence): Finding {
  const info = evidence.info();
  const [persistence, flush, refusal] = ['persistence', 'flush', 'writes_refused_because'].map((name) =>
    info.text(name),
  );
  const [windowMs, ageMs] = [info.number('loss_window_ms'), info.number('oldest_unsafe_write_ms')];
  const figures = {
    persistence,
    flush,
    windowMs: windowMs < 0 ? null : windowMs,
    oldestUnsafeWriteMs: ageMs,
  };

  const hasPeers = isReplica(info) || replicasOf(info).some(({ isWhole }) => isWhole);

  if (persistence === 'none') {
    return {
      level: 'note',
      message: hasPeers
        ? 'This node has no persistence, so after a restart or a crash the data is only what other nodes hold.'
        : 'There is no persistence, so a restart or a crash loses everything.',
      remedy:
        'If any of it cannot be made again, such as jobs in queues, start with --persistence log --dir DIR.',
      figures,
    };
  }
  if (refusal !== '') {
    return {
      level: 'error',
      message: `Writes are refused, because ${refusal}. The latest ones may be in memory only.`,
      remedy: 'Free or repair the disk, then run SAVE. Do not restart before that succeeds.',
      figures,
    };
  }
  if (windowMs < 0) {
    return {
      level: 'warning',
      message:
        'With flush os and no snapshots on an interval, nothing bounds what a failure of the machine loses.',
      remedy: 'Set flush to everysec, or persistence to both.',
      figures,
    };
  }
  const isBySnapshot = persistence === 'snapshot' || flush === 'os';
  const boundMs = windowMs + (isBySnapshot ? info.number('snapshot_duration_ms') : 0);
  if (ageMs <= boundMs + SLACK_MS) {
    const message = isReplica(info)
      ? "The disk is keeping up. What a crash of the primary loses is for the primary's doctor to say."
      : windowMs === 0
        ? 'A crash loses no acknowledged write, and the disk is keeping up.'
        : `A crash loses at most ${duration(boundMs)} of writes, and the disk is keeping up.`;
    const caveat =
      hasPeers && !isReplica(info)
        ? ' That holds if this node leads again, and not if a replica takes over.'
        : '';
    return { level: 'ok', message: message + caveat, figures };
  }
  const behind = `A write from ${duration(ageMs)} ago is not yet safe on disk`;
  const byLog =
    windowMs === 0
      ? `${behind}. It has not been acknowledged, but every caller's replies are waiting for it.`
      : `${behind}, past the bound of ${duration(boundMs)}. New writes are waiting for it.`;
  return {
    level: 'error',
    message: isBySnapshot
      ? `${behind}, past the bound of ${duration(boundMs)}. A crash now loses every write since.`
      : byLog,
    remedy: `Find what is slowing the disk of the data directory, or move it to a faster one${isBySnapshot ? ', or use persistence log' : ''}.`,
    figures,
  };
}
