/** The report as one HTML file, which loads nothing from anywhere. */
import { renderPage } from '../html.js';
import { chartsOf } from './charts.js';
import { LAYOUT } from './page-template.js';
import type { Report } from './report.js';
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
import { count, percent, size } from './wording.js';

function tilesOf(report: Report): Record<'name' | 'value' | 'detail' | 'tone', string>[] {
  const { total, memory, findings, fraction } = report;
  const cells = cellsOf(total);
  const [worst, ...lesser] = tally(report).split(', ');
  return [
    {
      name: 'Findings',
      value: worst,
      detail: lesser.join(', '),
      tone: findings[0]?.level === 'error' ? 'error' : 'bounded',
    },
    {
      name: 'Permanent share',
      value: cells.share || 'no keys',
      detail: [cells.margin, total.trend?.text].filter(Boolean).join(', '),
      tone: '',
    },
    {
      name: 'Live keys',
      value: cells.keys,
      detail: fraction === 1 ? 'exact' : `${count(total.keys.low)} to ${count(total.keys.high)}`,
      tone: '',
    },
    {
      name: 'Stored data',
      value: size(memory.usedBytes),
      detail: `${percent(memory.usedBytes / memory.ceilingBytes, 0)} of the ceiling`,
      tone: '',
    },
  ];
}

function biggestOf(report: Report): object | undefined {
  const entries = biggestEntries(report).map((entry) => ({
    ...entry,
    size: size(entry.bytes),
    lifetime: entry.permanent ? 'permanent' : 'timed',
  }));
  if (entries.length === 0) return undefined;
  const rest = entries.splice(BIGGEST_SHOWN);
  return { title: biggestTitle(report), entries, rest: rest.length > 0 && { entries: rest } };
}

export function htmlReport(report: Report): string {
  const view = {
    title: `Latchkey audit${report.release ? `: ${report.release}` : ''}`,
    server: report.server,
    time: `${report.at.slice(0, 16).replace('T', ' ')} UTC`,
    method: method(report),
    setting: setting(report),
    tiles: tilesOf(report),
    charts: chartsOf(report).map((chart) => ({ ...chart, json: JSON.stringify(chart.config) })),
    findings: report.findings,
    undeclaredBlame: undeclaredBlame(report),
    hasTrends: report.total.trend !== undefined,
    rows: report.prefixes.map((row) => ({
      ...row,
      ...cellsOf(row),
      declared: declaredAs(row),
      verdictText: row.verdict && VERDICTS[row.verdict],
    })),
    total: { ...cellsOf(report.total), trend: report.total.trend },
    biggest: biggestOf(report),
  };
  return renderPage(LAYOUT, view);
}
