import type { Store } from '../../engine/store.js';
import type { FamilyTimings, Histogram, WorkerTimings } from '../../telemetry/timings.js';
import { type Distribution, type Family, family, histogram, type Labels, type Sample } from './family.js';

const PARTS: [part: keyof FamilyTimings, name: string, help: string][] = [
  [
    'queue',
    'queue_seconds',
    'Time that a request waited for a thread, from its arrival until its reply left',
  ],
  ['lockWait', 'lock_wait_seconds', 'Time that a request waited for locks'],
  ['execution', 'execution_seconds', 'Time that a request took to run'],
  ['syncWait', 'sync_wait_seconds', 'Time that a request waited for the disk'],
];

function distributionOf(labels: Labels, { counts, sumSeconds }: Histogram): Distribution {
  return { labels, counts, sum: sumSeconds };
}

/** With timing off there are none, since zeros would say that nothing waits. */
export function timingMetrics({ timings }: Store): Family[] {
  const { enabled, boundsSeconds, families, workers, slowRequests } = timings.report();
  if (!enabled) return [];
  const byWorker = (read: (worker: WorkerTimings) => number): Sample[] =>
    workers.map((it, worker) => [{ worker: `${worker}` }, read(it)]);
  return [
    ...PARTS.map(([part, name, help]) =>
      histogram(
        name,
        help,
        boundsSeconds,
        Object.entries(families).map(([label, parts]) => distributionOf({ family: label }, parts[part])),
      ),
    ),
    histogram(
      'event_loop_lag_seconds',
      "How late a worker's timer ran",
      boundsSeconds,
      workers.map(({ lag }, worker) => distributionOf({ worker: `${worker}` }, lag)),
    ),
    family(
      'event_loop_stall_seconds',
      'How long that timer is overdue at this moment',
      byWorker((it) => it.stallSeconds),
    ),
    family(
      'worker_busy_seconds_total',
      "Time that a worker's event loop was not asleep",
      byWorker((it) => it.busySeconds),
    ),
    family('slow_requests_total', "Requests whose whole wait reached the slow log's threshold", slowRequests),
  ];
}
