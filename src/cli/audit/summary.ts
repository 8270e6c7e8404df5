/** The sentences and cells that the terminal and the page share. */
import { blame, LEVELS } from './findings.js';
import type { BigEntry, Figures, Report, Row, Verdict } from './report.js';
import { count, counted, margin, percent, roughCount, size } from './wording.js';

export const BIGGEST_SHOWN = 10;

export const VERDICTS: Record<Verdict, string> = {
  bounded: 'intentional, bounded',
  unbounded: 'intentional, unbounded',
  accidental: 'accidental',
};

export function cellsOf(figures: Figures): Record<'keys' | 'size' | 'share' | 'margin', string> {
  const { keys, bytes, permanentShare: share } = figures;
  return {
    keys: roughCount(keys),
    size: share ? `${keys.low === keys.high ? '' : '~'}${size(bytes.value)}` : '',
    share: share ? percent(share.value) : '',
    margin: share ? margin(share) : '',
  };
}

export function declaredAs({ rule, depth }: Row): string {
  if (depth > 0) return '';
  return rule ? `${rule.kind}, ${rule.owner}` : 'undeclared';
}

export function method({ fraction, total }: Report): string {
  return fraction === 1
    ? `Counted all ${counted(total.sampledKeys, 'live key')}, so the figures are exact.`
    : `Sampled ${count(total.sampledKeys)} live keys, ${percent(fraction)} of the store. Margins are 95%, in percentage points.`;
}

function coverage(node: Report['node']): string {
  const sentences = [
    node?.group !== undefined &&
      `This covers only the slots of the group ${node.group}, so a bound may be exceeded across the cluster unseen.`,
    node?.role === 'replica' && 'This is a replica: only its primary can name the writers.',
    node?.isLinkUp === false && 'It has no link to a primary, so its keys may be stale.',
  ];
  return sentences.map((sentence) => (sentence ? ` ${sentence}` : '')).join('');
}

export function setting({ memory, registry, node }: Report): string {
  const judged =
    registry === null
      ? 'There is no registry; --draft writes a first one.'
      : `Judged by ${registry === 'server' ? "the server's registry" : registry}.`;
  return `${size(memory.usedBytes)} of ${size(memory.ceilingBytes)} in use, when-full ${memory.whenFull}. ${judged}${coverage(node)}`;
}

export function biggestTitle({ fraction }: Report): string {
  return fraction === 1
    ? 'Biggest entries of each prefix'
    : 'Biggest entries of each prefix in the sample (the store may hold bigger ones)';
}

/** Of every prefix, the biggest first. */
export function biggestEntries({ prefixes }: Report): (BigEntry & { prefix: string })[] {
  return prefixes
    .filter(({ depth }) => depth === 0)
    .flatMap(({ prefix, biggestSampled }) => biggestSampled.map((entry) => ({ prefix, ...entry })))
    .sort((a, b) => b.bytes - a.bytes);
}

export function undeclaredBlame({ undeclaredWriters }: Report): string {
  const sentence = blame(undeclaredWriters);
  return sentence && `Writers to undeclared prefixes, taken together. ${sentence}`;
}

export function tally({ findings }: Report): string {
  return LEVELS.map((level) =>
    counted(findings.filter((finding) => finding.level === level).length, level),
  ).join(', ');
}
