/**
 * Sorts sampled keys under their prefixes: the declared ones, those that the other keys start with, and those nested
 * in either. `*` stands for an id. The number of groups is bounded, whatever the keys are.
 */
import type { NamespaceRule } from '../../config/registry.js';
import type { SampledKey } from './sample.js';

export interface Group {
  /** As latin1 text, like the keys. */
  readonly prefix: string;
  /** With those of the nested groups. */
  readonly keys: readonly SampledKey[];
  readonly rule?: NamespaceRule;
  nested: Group[];
}

export const ANY = '*';
/** The most that are named: undeclared prefixes, prefixes directly under one row, and nested rows in all. */
const MOST_UNDECLARED = 100;
const MOST_SIBLINGS = 20;
const MOST_NESTED = 200;
const DEEPEST = 4;
const LONGEST_NAME = 48;
/** Where names are many, one that is seen less often than this is taken for an id. */
const RARE = 5;

const ID_PATTERNS = [
  // Numbers, dates, addresses and UUIDs. Names such as v2, s3, i18n and sha256 pass.
  /^[\d.+-]+$|\d{4}/,
  /^(?=.*\d)[\da-f-]{8,}$/i,
  // Tokens, in which digits and letters take turns.
  /\d\D+\d+\D+\d/,
  // Mail addresses, and what would pass for our own wildcard.
  /[@*]/,
];

/** A key, and how much of it the prefix so far accounts for. */
interface Member {
  readonly sampled: SampledKey;
  at: number;
}

export function asLatin1(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function sortInto<Item>(items: readonly Item[], nameOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const name = nameOf(item);
    if (groups.get(name)?.push(item) === undefined) groups.set(name, [item]);
  }
  return groups;
}

function largestFirst(a: Group, b: Group): number {
  return b.keys.length - a.keys.length || (a.prefix < b.prefix ? -1 : 1);
}

function isId(name: string): boolean {
  return name.length > LONGEST_NAME || ID_PATTERNS.some((pattern) => pattern.test(name));
}

class Splitter {
  constructor(private readonly separators: string) {}

  /**
   * Groups members by their next segment, and moves them past it. A key's last segment is its own name and makes no
   * group, unless it follows an id, as in `user:*:cart`.
   */
  split(prefix: string, members: readonly Member[], most: number): Map<string, Member[]> {
    const followsId = prefix.at(-2) === ANY;
    const going = followsId ? members : members.filter((member) => this.endOfSegment(member) >= 0);
    const bySegment = sortInto(going, (member) => {
      const end = this.endOfSegment(member);
      const segment = member.sampled.key.slice(member.at, end < 0 ? undefined : end);
      member.at += segment.length;
      return segment;
    });
    const names = this.namesAmong(bySegment, going.length, most);
    const groups = new Map<string, Member[]>();
    for (const [segment, sharing] of bySegment) {
      const label = names.has(segment) ? segment : ANY + this.separatorOf(segment);
      if (label === ANY) continue;
      const group = groups.get(prefix + label) ?? [];
      for (const member of sharing) group.push(member);
      groups.set(prefix + label, group);
    }
    return groups;
  }

  nestedIn(prefix: string, members: readonly Member[], depth: number): Group[] {
    if (depth === DEEPEST) return [];
    return [...this.split(prefix, members, MOST_SIBLINGS)]
      .flatMap(([longer, some]) => {
        const nested = this.nestedIn(longer, some, depth + 1);
        // A group with all of its parent's keys would only repeat it.
        return some.length === members.length ? nested : { prefix: longer, keys: keysOf(some), nested };
      })
      .sort(largestFirst);
  }

  /** Ids that look like words, such as user names, give themselves away by being many and each rare. */
  private namesAmong(bySegment: Map<string, Member[]>, total: number, most: number): Set<string> {
    let names = [...bySegment].filter(([segment]) => {
      const name = this.separatorOf(segment) === '' ? segment : segment.slice(0, -1);
      return segment !== '' && !isId(name);
    });
    for (const least of [RARE, total / most]) {
      if (names.length > most) names = names.filter(([, sharing]) => sharing.length >= least);
    }
    return new Set(names.map(([segment]) => segment));
  }

  /** Just past the next separator, or -1. */
  private endOfSegment({ sampled: { key }, at }: Member): number {
    for (let i = at; i < key.length; i++) if (this.separators.includes(key[i])) return i + 1;
    return -1;
  }

  private separatorOf(segment: string): string {
    return this.separators.includes(segment.slice(-1)) ? segment.slice(-1) : '';
  }
}

function keysOf(members: readonly Member[]): SampledKey[] {
  return members.map(({ sampled }) => sampled);
}

/** Each group before those nested in it. */
export function flatten(groups: readonly Group[]): Group[] {
  return groups.flatMap((group) => [group, ...flatten(group.nested)]);
}

function keepLargestNested(groups: Group[]): Group[] {
  const all = flatten(groups);
  const kept = new Set(
    flatten(groups.flatMap(({ nested }) => nested))
      .sort(largestFirst)
      .slice(0, MOST_NESTED),
  );
  for (const group of all) group.nested = group.nested.filter((nested) => kept.has(nested));
  return groups;
}

/** Each key is in one of the groups returned. Every rule has one, with or without keys. */
export function groupByPrefix(
  keys: readonly SampledKey[],
  rules: readonly NamespaceRule[],
  separators: string,
): Group[] {
  const splitter = new Splitter(separators);
  const declared = new Map(rules.map((rule) => [asLatin1(rule.prefix), rule]));
  const lengths = [...new Set([...declared.keys()].map(({ length }) => length))].sort((a, b) => b - a);
  const members = keys.map((sampled) => ({
    sampled,
    at:
      lengths.find((length) => length <= sampled.key.length && declared.has(sampled.key.slice(0, length))) ??
      0,
  }));
  const byNamespace = sortInto(members, ({ sampled, at }) => sampled.key.slice(0, at));
  const undeclared = byNamespace.get('') ?? [];

  const groupOf = (prefix: string, some: readonly Member[], rule?: NamespaceRule): Group => ({
    prefix,
    keys: keysOf(some),
    rule,
    nested: splitter.nestedIn(prefix, some, 1),
  });
  const groups = [
    ...[...declared].map(([prefix, rule]) => groupOf(prefix, byNamespace.get(prefix) ?? [], rule)),
    ...[...splitter.split('', undeclared, MOST_UNDECLARED)].map(([prefix, some]) => groupOf(prefix, some)),
  ];
  const bare = undeclared.filter(({ at }) => at === 0);
  if (bare.length > 0) groups.push({ prefix: ANY, keys: keysOf(bare), nested: [] });
  return keepLargestNested(groups.sort(largestFirst));
}
