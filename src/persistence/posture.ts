/** What the settings promise. */
import type { Settings } from '../config/settings.js';

/** Under `everysec`, no write is accepted while an older one has been unsafe for nearly this long. */
export const EVERYSEC_MS = 1000;

export function logsWrites({ persistence }: Settings): boolean {
  return persistence === 'log' || persistence === 'both';
}

/** On an interval and at a clean stop. The log is compacted by a snapshot under any posture. */
export function takesSnapshots({ persistence }: Settings): boolean {
  return persistence === 'snapshot' || persistence === 'both';
}

export function snapshotIntervalMs({ snapshotInterval }: Settings): number {
  return parseInt(snapshotInterval);
}

/**
 * How the log is synced: under `os`, only around a snapshot and at a stop. Under `snapshot` `flush` does not count, and
 * the log holds only fencing marks and idle deadlines, so that an old snapshot does not expire a session in use.
 */
export function flushOf(settings: Settings): Settings['flush'] {
  return logsWrites(settings) ? settings.flush : 'everysec';
}

/** Whether only snapshots bound the loss window. */
export function restsOnSnapshots(settings: Settings): boolean {
  return takesSnapshots(settings) && (!logsWrites(settings) || settings.flush === 'os');
}

/** How much of the acknowledged writes a crash of the machine can cost. A snapshot's own duration comes on top. */
export function lossWindowMs(settings: Settings): number {
  const bySnapshot = takesSnapshots(settings) ? snapshotIntervalMs(settings) : Infinity;
  if (!logsWrites(settings)) return bySnapshot;
  return { always: 0, everysec: EVERYSEC_MS, os: bySnapshot }[settings.flush];
}
