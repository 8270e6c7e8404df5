/** The system behind a cache serves its misses. An empty cache misses every read, which is reads / misses times as many. */
import type { NamespaceStats } from '../../../keyspace/namespaces/report.js';
import { estimateShare } from '../../audit/statistics.js';
import { count, counted, percent } from '../../audit/wording.js';
import type { Evidence } from '../evidence.js';
import { CannotCheck, type Finding } from '../finding.js';
import { duration, firstFew, namespaceName } from '../wording.js';
import { isReplica, replicasOf } from './replication.js';

const LEAST_READS = 100;
/** Few systems are given ten times the capacity that they usually need. */
const RISKY_FACTOR = 10;
/** An interval that is wider than this, from end to end, is shown. */
const TIGHT_RATIO = 1.25;

interface Factor {
  readonly reads: number;
  readonly misses: number;
  /** These two are Infinity if no read has missed. */
  readonly factor: number;
  readonly high: number;
  readonly low: number;
}

/** The interval takes reads to be independent, so it is too narrow if misses come in bursts. */
function factorOf({ hits, misses }: Pick<NamespaceStats, 'hits' | 'misses'>): Factor {
  const reads = hits + misses;
  const rate = estimateShare(misses, reads, 0);
  return { reads, misses, factor: 1 / rate.value, low: 1 / rate.high, high: 1 / rate.low };
}

function times({ factor, low, high }: Factor): string {
  const rough = (value: number): string => Number(value.toPrecision(2)).toLocaleString('en-US');
  if (factor === Infinity) return `at least ${count(Math.floor(low))} times`;
  if (rough(high) === '1') return 'about the same as';
  return `about ${rough(factor)} times${high / low > TIGHT_RATIO ? ` (${rough(low)} to ${rough(high)})` : ''}`;
}

function readsIn({ namespaces, earlier }: Evidence): Pick<NamespaceStats, 'prefix' | 'hits' | 'misses'>[] {
  const before = new Map(earlier?.namespaces().map((it) => [it.prefix, it]));
  // A reload of the registry can start a namespace's totals again.
  return namespaces().map(({ prefix, hits, misses }) => ({
    prefix,
    hits: Math.max(hits - (before.get(prefix)?.hits ?? 0), 0),
    misses: Math.max(misses - (before.get(prefix)?.misses ?? 0), 0),
  }));
}

export function checkColdRestart(evidence: Evidence): Finding {
  const { earlier } = evidence;
  const info = evidence.info();
  if (isReplica(info)) {
    const message =
      'A replica that restarts takes a new copy from its primary, and serves no keys until it has one.';
    return { level: 'note', message };
  }
  const isPersistent = info.text('persistence') !== 'none';
  const hasReplica = replicasOf(info).some(({ isWhole }) => isWhole);
  const failsOver = hasReplica && info.optional('group') !== undefined;
  const rows = readsIn(evidence);
  const total = (name: 'hits' | 'misses'): number => rows.reduce((sum, it) => sum + it[name], 0);
  const whole = factorOf({ hits: total('hits'), misses: total('misses') });
  const period = earlier ? `in ${duration(earlier.seconds * 1000)} of watching` : 'since the start';
  if (whole.reads < LEAST_READS) {
    throw new CannotCheck(
      `A miss rate needs ${LEAST_READS} reads, and the server has had ${count(whole.reads)} ${period}.`,
      `Run this again under the usual traffic${earlier ? ', or watch for longer' : ''}.`,
    );
  }

  const parts = rows
    .map((row) => ({ prefix: row.prefix, ...factorOf(row) }))
    .filter(({ reads }) => reads >= LEAST_READS)
    .sort((a, b) => b.low - a.low);
  // Each namespace may have a system of its own behind it, and another's misses would hide its risk.
  const isRisky = !isPersistent && !failsOver && [whole, ...parts].some(({ low }) => low >= RISKY_FACTOR);
  const missed = whole.misses === 0 ? 'None' : percent(whole.misses / whole.reads, 2);
  const when = isPersistent
    ? 'A restart loads the data again, but until it has, or if the files are lost or the entries expire meanwhile,'
    : failsOver
      ? 'A replica takes over from a restart. If the whole group restarts, at first'
      : 'A restart empties the store, and at first';
  const warmUp = earlier
    ? ''
    : ' Misses from warming up make that an underestimate: --watch leaves them out.';
  return {
    level: isRisky ? 'warning' : 'note',
    message: `${missed} of ${counted(whole.reads, 'read')} ${period} missed. ${when} the system behind the cache would take ${times(whole)} its usual read load.${whole.misses > 0 ? warmUp : ''}`,
    details:
      parts.length > 1 || (parts.length === 1 && parts[0].reads < whole.reads)
        ? firstFew(
            parts.map(
              (it) => `${namespaceName(it.prefix)}: ${times(it)} usual, from ${counted(it.reads, 'read')}`,
            ),
          )
        : undefined,
    remedy: isRisky
      ? `Unless it can take that, ${hasReplica ? 'promote a replica first, ' : ''}turn on persistence, or let traffic back in gradually after a restart.`
      : undefined,
    figures: { ...whole, namespaces: parts },
  };
}
