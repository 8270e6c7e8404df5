// Formats results for a terminal, and their summary as Markdown.

import { availableParallelism, cpus, release, totalmem, type } from 'node:os';
import Table from 'cli-table3';
import { formatNumber, type Measure, type Options, type Result, type Target } from './row.js';

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median, and half the distance from the lowest round to the highest as a share of it. */
function formatSamples(samples: readonly number[], decimals: number): string {
  const middle = median(samples);
  const spread = (Math.max(...samples) - Math.min(...samples)) / 2 / middle;
  const figure = formatNumber(middle, decimals);
  return samples.length > 1 && middle > 0 ? `${figure} ±${formatNumber(100 * spread)}%` : figure;
}

function ratioOf({ samples }: Measure): number {
  return median(samples[0]) / median(samples[1]);
}

function formatRatio(measure: Measure): string {
  return ratioOf(measure).toPrecision(3);
}

function isMet(measure: Measure, { on, bound, limit }: Target): boolean {
  const figure = on === 'ratio' ? ratioOf(measure) : median(measure.samples[0]);
  return { 'at least': figure >= limit, 'at most': figure <= limit, under: figure < limit }[bound];
}

function formatTarget(measure: Measure): string {
  const { target } = measure;
  if (!target) return '';
  const limit = `${target.on === 'ratio' ? 'ratio ' : ''}${target.bound} ${target.limit}`;
  return `${limit}: ${isMet(measure, target) ? 'met' : 'MISSED'}`;
}

export function formatResult({ columns, measures, method, caveat }: Result): string {
  const table = new Table({
    head: ['', ...columns, 'ratio', 'target'],
    colAligns: ['left', 'right', 'right', 'right', 'left'],
    style: { head: [], border: [], compact: true },
  });
  for (const measure of measures) {
    const figures = measure.samples.map((samples) => formatSamples(samples, measure.decimals));
    table.push([measure.name, ...figures, formatRatio(measure), formatTarget(measure)]);
  }
  return `${table.toString()}\n${method}${caveat ? ` ${caveat}` : ''}`;
}

function markdownTable(lines: readonly string[][], isRightAligned: readonly boolean[]): string {
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  const rule = widths.map((width, column) => (isRightAligned[column] ? ':' : '-').padStart(width, '-'));
  const pad = (cell: string, column: number): string =>
    isRightAligned[column] ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return [lines[0], rule, ...lines.slice(1)].map((cells) => `| ${cells.map(pad).join(' | ')} |`).join('\n');
}

/** One table of every row's main figures, under the lines of `formatSetting` as a list. */
export function formatSummary(setting: string, results: ReadonlyMap<string, Result>): string {
  const lines = [...results].flatMap(([name, { columns, measures }]) =>
    measures
      .filter((measure, index) => index === 0 || measure.target || measure.isMain)
      .map((measure) => {
        const [ours, theirs] = measure.samples.map((samples) => formatSamples(samples, measure.decimals));
        return [
          `\`${name}\``,
          measure.name,
          ours,
          columns[1],
          theirs,
          formatRatio(measure),
          formatTarget(measure),
        ];
      }),
  );
  const head = ['Row', 'Measure', 'Latchkey', 'Peer', "Peer's", 'Ratio', 'Target'];
  const caveats = new Set([...results.values()].flatMap(({ caveat }) => caveat ?? []));
  return [
    setting.replace(/^(\w+) +/gm, '- $1: '),
    markdownTable([head, ...lines], [false, false, true, false, true, true, false]),
    [formatTally(results), ...caveats].join(' '),
  ].join('\n\n');
}

function formatTally(results: ReadonlyMap<string, Result>): string {
  const verdicts = [...results].flatMap(([name, { measures }]) =>
    measures.flatMap((measure) => (measure.target ? [{ name, met: isMet(measure, measure.target) }] : [])),
  );
  const missed = verdicts.filter(({ met }) => !met).map(({ name }) => name);
  const tally = `Targets met: ${verdicts.length - missed.length} of ${verdicts.length}.`;
  return missed.length === 0 ? tally : `${tally} Missed: ${[...new Set(missed)].join(', ')}.`;
}

export function formatSetting(
  versions: readonly string[],
  { rounds, seconds, nodeFlags, serveFlags }: Options,
): string {
  const memoryGib = formatNumber(totalmem() / 2 ** 30);
  const flags = [...nodeFlags, ...serveFlags];
  return [
    `Hardware  ${cpus()[0]?.model}, ${availableParallelism()} cores, ${memoryGib} GiB, ${type()} ${release()} ${process.arch}`,
    `Versions  ${versions.join(', ')}, Node ${process.versions.node}`,
    'Servers   Latchkey on WebSocket with CBOR, Valkey on RESP2; loopback; one worker and no persistence unless stated',
    `Runs      ${rounds} a side unless stated, alternating, ${seconds} s each after a warm-up; median ± half the range`,
    ...(flags.length > 0 ? [`Flags     ${flags.join(' ')}`] : []),
  ].join('\n');
}
