/** One audit, from the evidence to the report. */
import { printable } from '../../shell/escape.js';
import { findingsOn, verdictOn } from './findings.js';
import type { SavedRun } from './history.js';
import { groupByPrefix } from './prefixes.js';
import {
  type Evidence,
  type Figures,
  figuresOf,
  type Report,
  rowsOf,
  type Trend,
  writersTo,
} from './report.js';
import { sharesKeys } from './store-facts.js';
import { trendOf } from './trend.js';

/**
 * A prefix with 5% of the keys gets 3,000 of these, give or take 55. A margin of 2 points takes 2,450 at a share of
 * one half, where it is widest.
 */
export const DEFAULT_SAMPLES = 60_000;
const RELEASES_SHOWN = 30;

interface AuditOptions {
  readonly server: string;
  readonly separators: string;
  /** Entries to list for each prefix. */
  readonly biggest: number;
  readonly toleratedShare: number;
  readonly registryPath?: string;
  /** Earlier runs, oldest first. */
  readonly history: readonly SavedRun[];
  readonly release?: string;
  readonly since?: string;
}

export function buildReport(evidence: Evidence, options: AuditOptions): Report {
  const { sample, facts, registry } = evidence;
  const { history, since, registryPath, toleratedShare } = options;
  const runs = history.filter(({ release }, i) => release === since || i >= history.length - RELEASES_SHOWN);
  const trendFor = (
    now: Figures,
    pick: (run: SavedRun) => SavedRun['total'] | undefined,
  ): Trend | undefined => {
    const releases = runs.flatMap((run) => {
      const share = pick(run)?.permanentShare;
      return share ? { label: run.release, share } : [];
    });
    return trendOf(releases, now.permanentShare, since);
  };

  const groups = groupByPrefix(sample.keys, registry?.namespaces ?? [], options.separators);
  const prefixes = rowsOf(groups, evidence, options.biggest).map((row) => ({
    ...row,
    verdict: verdictOn(row),
    trend: trendFor(row, (run) => run.prefixes.find(({ prefix }) => prefix === row.prefix)),
  }));
  const total = figuresOf(sample.keys, sample.fraction);
  const undeclared =
    sample.fraction < 1 && sharesKeys(facts, registry, '') ? facts.counted.get('') : undefined;
  return {
    format: 1,
    at: new Date().toISOString(),
    server: options.server,
    node: facts.node,
    release: options.release,
    registry: registry === undefined ? null : printable(registryPath ?? 'server'),
    memory: facts.memory,
    fraction: sample.fraction,
    total: { ...total, trend: trendFor(total, (run) => run.total) },
    prefixes,
    undeclaredWriters: writersTo('', evidence),
    findings: findingsOn(prefixes, { registry, memory: facts.memory, undeclared, toleratedShare }),
  };
}
