/** The results as rows and cells of text, the same in the terminal and on the page. */
import { count, counted, size } from '../../cli/audit/wording.js';
import type { Anomaly, Measure } from '../findings.js';
import {
  type ExperimentResult,
  isReal,
  isViolation,
  type Results,
  type TrialResult,
  verdictOf,
} from '../run/results.js';

type Tone = '' | 'absent' | 'text' | 'clean' | 'allowed' | 'seen' | 'failed' | 'best';

export interface Cell {
  readonly text: string;
  readonly detail: string;
  readonly tone: Tone;
}

export interface Row {
  readonly name: string;
  readonly cells: readonly Cell[];
}

export const TARGET_CAVEAT =
  'The target is reached by another protocol and client: RESP3 through node-redis, where the other columns have WebSocket and CBOR. ' +
  'It may be on other hardware and have other load, and the lab gives its keys lifetimes. Its timings compare whole set-ups, not models.';

/** Three digits are as many as a measurement here can mean. Counts stay exact. */
function figure(value: number): string {
  return Math.abs(value) >= 100 ? count(value) : String(Number(value.toPrecision(3)));
}

function absent(trial: TrialResult | undefined): Cell {
  let text = trial?.leftOut ?? 'not run';
  if (trial?.skipped !== undefined) text = 'cannot run';
  if (trial?.error !== undefined) text = 'broke';
  return { text, detail: '', tone: 'absent' };
}

function anomalyCell(anomaly: Anomaly, column: string): Cell {
  const { seen, of, unit, undecided } = anomaly;
  const chances = `${count(of)} ${unit}`;
  if (seen === 0 && undecided) return { text: 'undecided', detail: undecided, tone: 'text' };
  if (seen === 0) return { text: 'none', detail: `in ${chances}`, tone: 'clean' };
  const hasFailed = isViolation(anomaly) && isReal(column);
  return {
    text: `${hasFailed ? 'FAILED: ' : ''}${count(seen)}`,
    detail: `in ${chances}`,
    tone: hasFailed ? 'failed' : anomaly.allowed ? 'allowed' : 'seen',
  };
}

/** Only a lead that the repeats bear out counts: the whole of its spread is ahead of every rival's. */
function isBest(measure: Measure, rivals: readonly Measure[]): boolean {
  const { spread, better } = measure;
  const isBehind = (rival: Measure): boolean =>
    !!spread &&
    !!rival.spread &&
    (better === 'higher' ? rival.spread[1] < spread[0] : rival.spread[0] > spread[1]);
  return better !== undefined && measure.repeats !== 1 && rivals.length > 0 && rivals.every(isBehind);
}

function measureCell(measure: Measure, rivals: readonly Measure[]): Cell {
  const { value, unit, spread } = measure;
  if (typeof value === 'string') return { text: value, detail: '', tone: 'text' };
  return {
    text: `${figure(value)}${unit === '%' ? '' : ' '}${unit}`,
    detail: spread && measure.repeats !== 1 ? `(${figure(spread[0])} to ${figure(spread[1])})` : '',
    tone: isBest(measure, rivals) ? 'best' : '',
  };
}

function rowsOf<Item extends { name: string }>(
  { trials }: ExperimentResult,
  columns: readonly string[],
  itemsOf: (trial: TrialResult) => readonly Item[] | undefined,
  cellOf: (item: Item, column: string, rivals: Item[]) => Cell,
): Row[] {
  const names = new Set(trials.flatMap((trial) => itemsOf(trial) ?? []).map(({ name }) => name));
  return [...names].map((name) => {
    const itemOf = (trial: TrialResult): Item | undefined =>
      itemsOf(trial)?.find((item) => item.name === name);
    const cells = columns.map((column) => {
      const trial = trials.find((candidate) => candidate.column === column);
      const item = trial && itemOf(trial);
      // The models are compared with each other only: per-step promises less, and a target is reached another way.
      const rivals = trials.filter((other) => other !== trial && isReal(column) && isReal(other.column));
      return item
        ? cellOf(
            item,
            column,
            rivals.flatMap((other) => itemOf(other) ?? []),
          )
        : absent(trial);
    });
    return { name, cells };
  });
}

export function anomalyRows(experiment: ExperimentResult, columns: readonly string[]): Row[] {
  const all = experiment.trials.flatMap(({ anomalies = [] }) => anomalies);
  const isAllowed = (row: Row): boolean => all.every(({ name, allowed }) => name !== row.name || allowed);
  return rowsOf(experiment, columns, (trial) => trial.anomalies, anomalyCell).map((row) =>
    isAllowed(row) ? { ...row, name: `${row.name} †` } : row,
  );
}

export const ALLOWED_NOTE = '† No model promises to prevent this, so seeing it fails no check.';

export function measureRows(experiment: ExperimentResult, columns: readonly string[]): Row[] {
  return rowsOf(
    experiment,
    columns,
    (trial) => trial.measures,
    (measure, _, rivals) => measureCell(measure, rivals),
  );
}

/** Why columns have no figures. */
export function excuses({ trials }: ExperimentResult): string[] {
  return trials.flatMap(({ column, skipped, error }) => {
    if (error !== undefined) return `${column} broke: ${error}`;
    return skipped === undefined ? [] : `${column} did not run this: ${skipped}`;
  });
}

export function hardwareText({ hardware: { cpu, cores, memoryBytes, system } }: Results): string {
  return `${cpu}, ${counted(cores, 'core')}, ${size(memoryBytes)} of memory, ${system}`;
}

export function verdictLines(results: Results): string[] {
  const { failures, gaps, passed } = verdictOf(results);
  const lines = [...failures, ...gaps];
  if (lines.length > 0 || passed === 0) return lines;
  return [`No check failed under per-entry or run-to-completion: ${counted(passed, 'check')} passed.`];
}
