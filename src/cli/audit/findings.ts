/** Holds the figures against the registry. A limit counts as passed only if the low end of the estimate passes it. */
import type { Registry } from '../../config/registry.js';
import type { Finding, Level, Row, Verdict } from './report.js';
import { exactly } from './statistics.js';
import type { Counted, Memory, Writer } from './store-facts.js';
import { count, counted, percent, roughCount, size } from './wording.js';

export const LEVELS: readonly Level[] = ['error', 'warning', 'note'];

/** Permanent entries crowd timed ones once they take this much of the room, or the lesser share of a full one. */
const CROWDING_SHARE = 0.5;
const CROWDING_SHARE_WHEN_FULL = 0.25;
const FULL = 0.9;
const WRITERS_NAMED = 3;
/** What the server calls the clients that it cannot tell apart. */
const SHARED_NAMES = new Map([
  ['(no name)', 'clients with no name'],
  ['(other names)', 'clients past the limit on names'],
]);
const UNSEEN_BYTES = 1024 * 1024;

interface Standards {
  readonly registry: Registry | undefined;
  readonly memory: Memory;
  /** The server's counters of all undeclared keys, if they apply. */
  readonly undeclared: Counted | undefined;
  /** The accidental share of a prefix that is not yet an error. */
  readonly toleratedShare: number;
}

type Remark = Omit<Finding, 'prefix'>;

/** The server's counters are sharper than a sample. A full count is better still: it has no expired keys. */
function sharpest({ keys, bytes, counted }: Row): Pick<Row, 'keys' | 'bytes'> {
  if (counted === undefined || keys.low === keys.high) return { keys, bytes };
  return { keys: exactly(counted.keys), bytes: exactly(counted.bytes) };
}

function passedLimits(row: Row): Remark[] {
  const { rule } = row;
  if (rule === undefined) return [];
  const { keys, bytes } = sharpest(row);
  const remarks: Remark[] = [];
  if (keys.low > rule.expectedKeys) {
    remarks.push({
      level: 'error',
      code: 'past-expected-keys',
      message: `It has ${roughCount(keys)} keys, and ${rule.owner} declared ${count(rule.expectedKeys)}.`,
      owes: 'The cause of the growth, or a new expected-keys that has been reviewed.',
    });
  }
  // A quota is enforced, but can be passed by lowering it, or in a registry that is not in force yet.
  const ceilingBytes = Math.min(rule.maxSizeBytes ?? Infinity, rule.quotaBytes ?? Infinity);
  if (bytes.low > ceilingBytes) {
    remarks.push({
      level: 'error',
      code: 'past-size',
      message: `It takes ${size(bytes.value)}, and ${rule.owner} declared ${size(ceilingBytes)}.`,
      owes: 'Fewer or smaller entries, or a new ceiling that has been reviewed.',
    });
  }
  return remarks;
}

export function verdictOn(row: Row): Verdict | undefined {
  const { rule } = row;
  if (row.depth > 0 || row.permanentKeys.value === 0) return undefined;
  if (rule?.kind !== 'permanent') return 'accidental';
  const hasCeiling = rule.quotaBytes !== undefined || rule.maxSizeBytes !== undefined;
  return hasCeiling && passedLimits(row).length === 0 ? 'bounded' : 'unbounded';
}

/** A sentence that names the clients, or nothing. */
export function blame(writers: readonly Writer[] = []): string {
  const guilty = writers.filter(({ neverTimed, lostLifetime }) => neverTimed + lostLifetime > 0);
  const named = guilty.slice(0, WRITERS_NAMED).map(({ client, neverTimed, lostLifetime }) => {
    const deeds = [
      neverTimed > 0 && `created ${count(neverTimed)} without a lifetime`,
      lostLifetime > 0 && `removed ${counted(lostLifetime, 'lifetime')}`,
    ];
    return `${SHARED_NAMES.get(client) ?? `"${client}"`} ${deeds.filter(Boolean).join(' and ')}`;
  });
  if (guilty.length > WRITERS_NAMED) named.push(`${counted(guilty.length - WRITERS_NAMED, 'other')} did too`);
  return named.length === 0 ? '' : `Since the server started, ${named.join('; ')}.`;
}

/** Whether it forbids undeclared keys that have no lifetime. */
function forbidsUndeclared(registry: Registry | undefined): boolean {
  return registry?.undeclared === 'require-lifetime' || registry?.undeclared === 'refuse';
}

function accidental(row: Row, { registry, toleratedShare }: Standards): Remark {
  const { rule, permanentKeys, permanentShare } = row;
  const isBreach = rule !== undefined || forbidsUndeclared(registry);
  // The server's counters can show permanent keys that the sample missed.
  const leastShare = Math.max(
    permanentShare?.low ?? 0,
    row.counted ? row.counted.permanentKeys / row.counted.keys : 0,
  );
  const amount = `${roughCount(permanentKeys)} ${permanentKeys.value === 1 ? 'key has' : 'keys have'} no lifetime`;
  const share =
    row.permanentBytes > 0 && permanentShare
      ? ` (${percent(permanentShare.value)}, ${size(row.permanentBytes)})`
      : '';
  const where = rule ? `in a timed namespace of ${rule.owner}` : 'and nobody has declared them';
  return {
    level: isBreach && leastShare > toleratedShare ? 'error' : 'warning',
    code: 'accidental',
    message: `Accidental: ${amount}${share}, ${where}. ${blame(row.writers)}`.trim(),
    owes: rule
      ? 'A lifetime on every write, then an EXPIRE or DEL for the entries already there.'
      : 'An owner and a place in the registry, and then either a lifetime or a way to leave.',
  };
}

function intentional(row: Row): Remark[] {
  const { rule, verdict } = row;
  if (rule === undefined) return [];
  const amount = `${roughCount(row.keys)} of ${counted(rule.expectedKeys, 'expected key')}, ${size(row.bytes.value)}`;
  const ceilingBytes = rule.maxSizeBytes ?? rule.quotaBytes;
  if (verdict === 'bounded') {
    const message = `Intentional and bounded: ${amount} of ${size(ceilingBytes ?? 0)}.`;
    return [
      { level: 'note', code: 'bounded', message, owes: 'Nothing, while its declared figures stay true.' },
    ];
  }
  const isPast = passedLimits(row).length > 0;
  const cause = isPast ? 'past what was declared' : 'with no ceiling';
  const removal = rule.leaves
    ? `a check that its way to leave works ("${rule.leaves}")`
    : 'a way for entries to leave';
  return [
    {
      level: 'warning',
      code: 'unbounded',
      message: `Intentional but unbounded: ${amount}, ${cause}.`,
      owes: `${rule.quotaBytes !== undefined ? 'Room under its quota' : isPast ? 'A quota' : 'A max-size or a quota'}, and ${removal}.`,
    },
  ];
}

/** Whether permanent entries leave timed ones too little of a ceiling or a quota. */
export function crowds(permanentBytes: number, usedBytes: number, roomBytes: number): boolean {
  return (
    permanentBytes / roomBytes >= (usedBytes >= roomBytes * FULL ? CROWDING_SHARE_WHEN_FULL : CROWDING_SHARE)
  );
}

function crowding(permanentBytes: number, usedBytes: number, roomBytes: number, room: string): Remark[] {
  const share = permanentBytes / roomBytes;
  if (!crowds(permanentBytes, usedBytes, roomBytes)) return [];
  return [
    {
      level: 'warning',
      code: 'crowding',
      message:
        `Permanent entries take ${size(permanentBytes)}, ${percent(Math.min(share, 1), 0)} of the ${room} of ${size(roomBytes)}. ` +
        'Under evict-timed they are never evicted, so timed entries are pushed out early, and with none left writes are refused.',
      owes: `Fewer permanent entries, or a higher ${room}.`,
    },
  ];
}

function unseenBytes(exact: Counted | undefined, estimatedBytes: number, where: string): Remark[] {
  if (exact === undefined || exact.bytes <= estimatedBytes * 2 + UNSEEN_BYTES) return [];
  return [
    {
      level: 'note',
      code: 'unseen-bytes',
      message:
        `The server counts ${size(exact.bytes)} ${where}, and the sample suggests ${size(estimatedBytes)}: ` +
        'it missed some large entries, or many have just expired.',
      owes: 'Another audit, with a larger --samples.',
    },
  ];
}

function remarksOn(row: Row, standards: Standards): Remark[] {
  const { rule, verdict, trend } = row;
  const remarks = passedLimits(row);
  if (verdict === 'accidental') remarks.push(accidental(row, standards));
  else if (verdict !== undefined) remarks.push(...intentional(row));
  else if (rule === undefined && standards.registry !== undefined) {
    remarks.push({
      level: ['warn', 'refuse'].includes(standards.registry.undeclared) ? 'warning' : 'note',
      code: 'undeclared',
      message: `Nobody has declared these keys (${roughCount(row.keys)}, ${size(row.bytes.value)}). Those seen have lifetimes.`,
      owes: 'An owner and a place in the registry.',
    });
  }
  if (trend?.direction === 'rising' && rule?.kind !== 'permanent') {
    remarks.push({
      level: 'warning',
      code: 'rising',
      message: `Its permanent share has gone from ${trend.text}.`,
      owes: `A look at the writes that changed after ${trend.since}.`,
    });
  }
  if (
    rule?.kind === 'timed' &&
    rule.quotaBytes !== undefined &&
    (rule.whenFull ?? standards.memory.whenFull) === 'evict-timed'
  ) {
    remarks.push(...crowding(row.permanentBytes, row.bytes.value, rule.quotaBytes, 'quota'));
  }
  return [...remarks, ...unseenBytes(row.counted, row.bytes.value, 'here')];
}

/** What the sample missed among undeclared keys, which the server counts only as a whole. */
function unseenUndeclared(
  rows: readonly Row[],
  { undeclared, registry, toleratedShare }: Standards,
): Remark[] {
  if (undeclared === undefined) return [];
  const estimatedBytes = rows.reduce((sum, { bytes }) => sum + bytes.value, 0);
  const remarks = unseenBytes(undeclared, estimatedBytes, 'of undeclared keys');
  if (undeclared.permanentKeys > 0 && rows.every(({ verdict }) => verdict === undefined)) {
    remarks.push({
      level: forbidsUndeclared(registry) && toleratedShare === 0 ? 'error' : 'warning',
      code: 'accidental',
      message: `Accidental: the server counts ${counted(undeclared.permanentKeys, 'undeclared key')} with no lifetime, too few for the sample to find.`,
      owes: 'Another audit, with a larger --samples, to learn their prefixes.',
    });
  }
  return remarks;
}

/** `rows` have their verdicts and trends. */
export function findingsOn(rows: readonly Row[], standards: Standards): Finding[] {
  const { memory } = standards;
  const namespaces = rows.filter(({ depth }) => depth === 0);
  const findings: Finding[] = namespaces.flatMap((row) =>
    remarksOn(row, standards).map((remark) => ({ prefix: row.prefix, ...remark })),
  );
  findings.push(
    ...unseenUndeclared(
      namespaces.filter(({ rule }) => rule === undefined),
      standards,
    ),
  );
  const postureOf = ({ rule }: Row): string => rule?.whenFull ?? memory.whenFull;
  if (memory.whenFull === 'evict-timed' || namespaces.some((row) => postureOf(row) === 'evict-timed')) {
    const staying = namespaces.filter((row) => postureOf(row) !== 'evict-any');
    const permanentBytes = staying.reduce((sum, row) => sum + row.permanentBytes, 0);
    findings.unshift(...crowding(permanentBytes, memory.usedBytes, memory.ceilingBytes, 'ceiling'));
  }
  return findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}
