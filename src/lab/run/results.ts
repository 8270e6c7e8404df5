/** A whole run, as results.json holds it. */
import { REAL_MODELS } from '../experiment.js';
import type { Anomaly, Findings } from '../findings.js';

export const TARGET = 'target';

export interface SavedHistory {
  readonly name: string;
  readonly model?: string;
  /** Relative to the report. */
  readonly paths: readonly string[];
}

export interface TrialResult extends Omit<Findings, 'histories'> {
  /** A model, or `target`. */
  readonly column: string;
  readonly skipped?: string;
  readonly error?: string;
  readonly histories?: readonly SavedHistory[];
}

export interface ExperimentResult {
  readonly name: string;
  readonly question: string;
  readonly durationMs: number;
  readonly trials: readonly TrialResult[];
  readonly conclusions: readonly string[];
}

export interface Results {
  readonly at: string;
  readonly command: string;
  readonly seed: number;
  readonly scale: number;
  readonly workers: number;
  readonly hardware: {
    readonly cpu: string;
    readonly cores: number;
    readonly memoryBytes: number;
    readonly system: string;
  };
  readonly versions: Readonly<Record<string, string>>;
  readonly target?: { readonly url: string; readonly version: string };
  readonly warnings: readonly string[];
  /** Why the run ended early, if it did. */
  readonly stopped?: string;
  readonly columns: readonly string[];
  readonly experiments: readonly ExperimentResult[];
}

export function isReal(column: string): boolean {
  return (REAL_MODELS as readonly string[]).includes(column);
}

export function isViolation({ seen, allowed }: Anomaly): boolean {
  return seen > 0 && !allowed;
}

interface Verdict {
  /** The checks that a real model failed. */
  readonly failures: string[];
  /** The trials that broke, and the checks of a real model that reached no verdict. */
  readonly gaps: string[];
  /** The checks that a real model passed. */
  readonly passed: number;
}

export function verdictOf({ experiments, stopped }: Results): Verdict {
  const verdict = { failures: [] as string[], gaps: [] as string[], passed: 0 };
  for (const { name, trials } of experiments) {
    for (const { column, error, anomalies = [] } of trials) {
      if (error !== undefined) verdict.gaps.push(`${name} broke under ${column}: ${error}`);
      for (const anomaly of isReal(column) ? anomalies : []) {
        if (isViolation(anomaly)) verdict.failures.push(`${column} failed ${name}: ${anomaly.name}`);
        else if (anomaly.undecided)
          verdict.gaps.push(`${name} is undecided under ${column}: ${anomaly.undecided}`);
        else if (!anomaly.allowed) verdict.passed++;
      }
    }
  }
  if (stopped !== undefined) verdict.gaps.push(`The run is incomplete. ${stopped}`);
  return verdict;
}
