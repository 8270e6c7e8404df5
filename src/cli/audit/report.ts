/** The audit's result, which is also its JSON. Prefixes, keys and names in it are escaped, and safe to print. */
import type { NamespaceRule, Registry } from '../../config/registry.js';
import { printable } from '../../shell/escape.js';
import type { Group } from './prefixes.js';
import type { Sample, SampledKey } from './sample.js';
import { type Estimate, estimateCount, estimateShare, exactly, leastTotal, marginOf } from './statistics.js';
import {
  type Counted,
  type Memory,
  type Part,
  sharesKeys,
  type StoreFacts,
  type Writer,
} from './store-facts.js';
import { escaped, shownKey } from './wording.js';

export type Verdict = 'bounded' | 'unbounded' | 'accidental';
export type Level = 'error' | 'warning' | 'note';

export interface Figures {
  readonly sampledKeys: number;
  /** An estimate is a value and its 95% interval. The table's `<80` is a value of 0 with a `high` of 80. */
  readonly keys: Estimate;
  readonly permanentKeys: Estimate;
  /** What MEMORY USAGE gives, scaled up. It has no `high`, since one unseen entry can be of any size. */
  readonly bytes: { readonly value: number; readonly low: number };
  readonly permanentBytes: number;
  /** Of the keys, from 0 to 1. Null if none was seen. The margin is the distance to the interval's farther end. */
  readonly permanentShare: (Estimate & { readonly margin: number }) | null;
}

export interface BigEntry {
  /** Escaped as `latchkey cli` escapes it, and cut at 120 bytes. */
  readonly key: string;
  readonly type: string;
  readonly bytes: number;
  readonly permanent: boolean;
}

export interface Trend {
  /** The release that the present share is compared with. */
  readonly since: string;
  readonly from: number;
  readonly direction: 'rising' | 'falling' | 'steady';
  readonly text: string;
  /** Oldest first. */
  readonly releases: readonly { readonly label: string; readonly share: Estimate }[];
}

export interface Row extends Figures {
  readonly prefix: string;
  /** 0 for a namespace or an undeclared prefix. A deeper row is part of the nearest shallower one before it. */
  readonly depth: number;
  /** Its entry in the registry, if it is declared. */
  readonly rule?: NamespaceRule;
  /** The server's own counters, if it gives this prefix the same keys as the registry that is judged by. */
  readonly counted?: Counted;
  readonly writers?: readonly Writer[];
  readonly biggestSampled: readonly BigEntry[];
  /** Of its permanent entries, if it has any and its depth is 0. */
  readonly verdict?: Verdict;
  readonly trend?: Trend;
}

export interface Finding {
  readonly level: Level;
  readonly code:
    | 'accidental'
    | 'unbounded'
    | 'bounded'
    | 'past-expected-keys'
    | 'past-size'
    | 'undeclared'
    | 'rising'
    | 'crowding'
    | 'unseen-bytes';
  /** Absent for a finding about the whole store. */
  readonly prefix?: string;
  readonly message: string;
  /** The remedy. */
  readonly owes: string;
}

/** What `--json` prints. Shares run from 0 to 1, and sizes are in bytes. */
export interface Report {
  readonly format: 1;
  /** In ISO 8601. */
  readonly at: string;
  /** The server's origin. */
  readonly server: string;
  /** Absent for a primary that is in no group. */
  readonly node?: Part;
  /** The label of `--save`. */
  readonly release?: string;
  /** `server`, the path of a file, or null. */
  readonly registry: string | null;
  readonly memory: Memory;
  /** The share of the keys that was sampled. At 1, every figure is exact. */
  readonly fraction: number;
  readonly total: Figures & { readonly trend?: Trend };
  readonly prefixes: readonly Row[];
  /** Who wrote to any undeclared prefix without a lifetime. The server does not tell those prefixes apart. */
  readonly undeclaredWriters: readonly Writer[];
  /** The most serious first. */
  readonly findings: readonly Finding[];
}

function isPermanent({ leftMs }: SampledKey): boolean {
  return leftMs < 0;
}

export function figuresOf(keys: readonly SampledKey[], fraction: number): Figures {
  const permanent = keys.filter(isPermanent);
  const bytesOf = (some: readonly SampledKey[]): number =>
    Math.round(some.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) / fraction);
  const share = estimateShare(permanent.length, keys.length, fraction);
  return {
    sampledKeys: keys.length,
    keys: estimateCount(keys.length, fraction),
    permanentKeys: estimateCount(permanent.length, fraction),
    bytes: {
      value: bytesOf(keys),
      low: leastTotal(
        keys.map(({ sizeBytes }) => sizeBytes),
        fraction,
      ),
    },
    permanentBytes: bytesOf(permanent),
    permanentShare: keys.length === 0 ? null : { ...share, margin: marginOf(share) },
  };
}

/** The server's counters include expired keys, so they replace the sample only where no key has a deadline. */
function exactFigures({ keys, permanentKeys, bytes }: Counted): Partial<Figures> {
  if (keys !== permanentKeys) return { permanentKeys: exactly(permanentKeys) };
  return {
    keys: exactly(keys),
    permanentKeys: exactly(keys),
    bytes: { value: bytes, low: bytes },
    permanentBytes: bytes,
    permanentShare: keys === 0 ? null : { ...exactly(1), margin: 0 },
  };
}

function biggestOf(keys: readonly SampledKey[], most: number): BigEntry[] {
  return keys
    .toSorted((a, b) => b.sizeBytes - a.sizeBytes)
    .slice(0, most)
    .map((sampled) => ({
      key: shownKey(sampled.key),
      type: printable(sampled.type),
      bytes: sampled.sizeBytes,
      permanent: isPermanent(sampled),
    }));
}

function printableRule(rule: NamespaceRule): NamespaceRule {
  const { prefix, owner, leaves } = rule;
  return { ...rule, prefix: printable(prefix), owner: printable(owner), leaves: leaves && printable(leaves) };
}

/** What a report is made from. */
export interface Evidence {
  readonly sample: Sample;
  readonly facts: StoreFacts;
  /** The one to judge by, which may not be the server's. */
  readonly registry: Registry | undefined;
}

/** The busiest first. */
export function writersTo(prefix: string, { facts, registry }: Evidence): Writer[] {
  const writes = ({ neverTimed, lostLifetime }: Writer): number => neverTimed + lostLifetime;
  return ((sharesKeys(facts, registry, prefix) && facts.writers.get(prefix)) || [])
    .map((writer) => ({ ...writer, client: printable(writer.client) }))
    .sort((a, b) => writes(b) - writes(a));
}

export function rowsOf(groups: readonly Group[], evidence: Evidence, biggest: number, depth = 0): Row[] {
  const { sample, facts, registry } = evidence;
  return groups.flatMap(({ prefix, keys, rule, nested }) => {
    const counted =
      rule && sharesKeys(facts, registry, rule.prefix) ? facts.counted.get(rule.prefix) : undefined;
    const row: Row = {
      prefix: escaped(prefix),
      depth,
      ...figuresOf(keys, sample.fraction),
      ...(counted && sample.fraction < 1 && exactFigures(counted)),
      rule: rule && printableRule(rule),
      counted,
      writers: rule && writersTo(rule.prefix, evidence),
      biggestSampled: biggestOf(keys, biggest),
    };
    return [row, ...rowsOf(nested, evidence, biggest, depth + 1)];
  });
}
