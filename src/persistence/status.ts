/** The state of persistence, as INFO and the metrics show it. */
import type { Settings } from '../config/settings.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import { Counter } from '../telemetry/counters.js';
import { type Durability, Gauge, steadyNowMs } from './durability.js';
import { logsWrites } from './posture.js';

interface Observed {
  readonly facts: { readonly settings: Settings; readonly startedMs: number };
  readonly keyspace: Keyspace;
  readonly durability: Durability;
}

export function changesSinceSnapshot({ keyspace, durability }: Observed): number {
  return keyspace.counters.total(Counter.Changes) - durability.gauges[Gauge.SnapshotChanges];
}

export function logBytes({ durability: { gauges } }: Observed): number {
  return gauges[Gauge.SealedBytes] + gauges[Gauge.SegmentBytes];
}

/**
 * The age of the oldest write that a crash of the machine could lose, or 0. It can read up to a quarter of a second high.
 * Under `os` it counts from the latest snapshot, since the server cannot know what the system has written.
 */
export function oldestUnsafeWriteMs(observed: Observed): number {
  const { facts, keyspace, durability } = observed;
  const { settings } = facts;
  const since = (gauge: Gauge): number => Math.max(Math.ceil(steadyNowMs() - durability.gauges[gauge]), 1);
  if (settings.persistence === 'none') {
    return keyspace.counters.total(Counter.Keys) === 0 ? 0 : Date.now() - facts.startedMs;
  }
  if (logsWrites(settings) && settings.flush !== 'os') {
    return durability.safeRecord === keyspace.journal?.pipe.issued ? 0 : since(Gauge.LogSafeAsOfMs);
  }
  return changesSinceSnapshot(observed) === 0 ? 0 : since(Gauge.SnapshotSafeAsOfMs);
}
