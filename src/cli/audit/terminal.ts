/** The report as plain text. */
import Table, { type HorizontalAlignment } from 'cli-table3';
import type { Finding, Report } from './report.js';
import {
  BIGGEST_SHOWN,
  biggestEntries,
  biggestTitle,
  cellsOf,
  declaredAs,
  method,
  setting,
  tally,
  undeclaredBlame,
  VERDICTS,
} from './summary.js';
import { size } from './wording.js';

const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid';
export const PLAIN = {
  chars: { ...Object.fromEntries(BORDERS.split(' ').map((name) => [name, ''])), middle: '  ' },
  style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
};

/** Columns with nothing in them are left out. */
function table(columns: Record<string, HorizontalAlignment>, rows: string[][]): string {
  const used = <Cell>(cells: Cell[]): Cell[] =>
    cells.filter((_, column) => rows.some((row) => row[column] !== ''));
  const drawn = new Table({
    ...PLAIN,
    head: used(Object.keys(columns)),
    colAligns: used(Object.values(columns)),
  });
  drawn.push(...rows.map(used));
  return drawn.toString().replace(/ +$/gm, '');
}

function prefixTable({ prefixes, total }: Report): string {
  const rows = prefixes.map((row) => [
    '  '.repeat(row.depth) + row.prefix,
    ...Object.values(cellsOf(row)),
    declaredAs(row),
    row.verdict ? VERDICTS[row.verdict] : '',
    row.trend?.text ?? '',
  ]);
  rows.push(['(all keys)', ...Object.values(cellsOf(total)), '', '', total.trend?.text ?? '']);
  return table(
    {
      Prefix: 'left',
      Keys: 'right',
      Size: 'right',
      Permanent: 'right',
      Margin: 'right',
      Declared: 'left',
      Verdict: 'left',
      Trend: 'left',
    },
    rows,
  );
}

function biggestTable(report: Report): string {
  const rows = biggestEntries(report)
    .slice(0, BIGGEST_SHOWN)
    .map(({ key, type, bytes, permanent }) => [size(bytes), type, permanent ? 'permanent' : 'timed', key]);
  if (rows.length === 0) return '';
  return `${biggestTitle(report)}\n${table({ Size: 'right', Type: 'left', Lifetime: 'left', Key: 'left' }, rows)}`;
}

function findingText({ level, prefix = '(all keys)', message, owes }: Finding): string {
  return `${level.toUpperCase()} ${prefix}\n  ${message}\n  Owes: ${owes}`;
}

export function terminalReport(report: Report): string {
  const heading = `Audit of ${report.server}${report.release ? ` at ${report.release}` : ''}`;
  const parts = [
    [heading, method(report), setting(report)].join('\n'),
    prefixTable(report),
    biggestTable(report),
    ...report.findings.map(findingText),
    undeclaredBlame(report),
    `${tally(report)}.`,
  ];
  return `${parts.filter(Boolean).join('\n\n')}\n`;
}
