/** The life of `latchkey lab run`. */
import { constants } from 'node:os';
import { join } from 'node:path';
import { printable } from '../../shell/escape.js';
import { EXPERIMENTS } from '../catalogue.js';
import type { Experiment } from '../experiment.js';
import { Folder } from '../report/files.js';
import { closingText, experimentText, table } from '../report/terminal.js';
import { Progress } from './progress.js';
import { verdictOf } from './results.js';
import { runLab } from './run.js';

const enum Exit {
  Passed = 0,
  CheckFailed = 1,
  Incomplete = 2,
}

export interface RunFlags {
  readonly seed: number;
  readonly scale: number;
  readonly workers?: number;
  readonly target?: string;
  readonly out?: string;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Ctrl-C under npm arrives twice, and only a later one means that the user will not wait. */
const ECHO_MS = 1000;

export function listText(): string {
  const rows = EXPERIMENTS.map(({ name, question, inTour = true }) => [
    name,
    inTour ? question : `${question} (Not in the tour.)`,
  ]);
  const widestName = Math.max(...rows.map(([name]) => name.length));
  return table([], rows, [widestName, Math.max(40, (process.stdout.columns || 200) - widestName - 3)]);
}

async function experimentNamed(name: string): Promise<Experiment> {
  const builtIn = EXPERIMENTS.find((experiment) => experiment.name === name);
  if (builtIn) return builtIn;
  // Any other message would repeat the URL, password and all.
  if (/^rediss?:|:\/\//i.test(name)) throw new Error('A server to compare with goes after --target');
  if (/[./\\]/.test(name)) return (await import('../own/load.js')).loadExperiment(name);
  const names = EXPERIMENTS.map((experiment) => experiment.name).join(', ');
  throw new Error(
    `There is no experiment called ${name}. Give the path of your own, such as ./mine.js, or one of: ${names}`,
  );
}

/** A signal stops the run in order, so that servers are ended and a target is left clean. Gives the exit status. */
function stopOnSignals(controller: AbortController): () => number {
  let status: number = Exit.Incomplete;
  let firstMs = Infinity;
  for (const name of SIGNALS) {
    process.on(name, () => {
      status = 128 + constants.signals[name];
      // The servers end by themselves when this process has gone.
      if (performance.now() > firstMs + ECHO_MS) process.exit(status);
      firstMs = Math.min(firstMs, performance.now());
      controller.abort(new Error(`Interrupted by ${name}`));
    });
  }
  return () => status;
}

export async function run(named: readonly string[], flags: RunFlags): Promise<number> {
  const controller = new AbortController();
  const { signal } = controller;
  // Node's own status for a stray error is 1, which a script would read as a failed check.
  process.on('uncaughtException', (error) =>
    controller.abort(new Error(`Nothing caught or awaited this: ${error?.stack ?? error}`)),
  );
  // A reader that has seen enough, such as head, need not end the run.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const experiments = named.length > 0 ? [] : EXPERIMENTS.filter(({ inTour = true }) => inTour);
  for (const name of new Set(named)) experiments.push(await experimentNamed(name));
  const twice = experiments.find(
    ({ name }, index) => experiments.findIndex((other) => other.name === name) < index,
  );
  if (twice) throw new Error(`Two of the experiments are called ${twice.name}`);
  const target =
    flags.target === undefined ? undefined : await (await import('./target.js')).Target.reach(flags.target);
  const folder = await Folder.make(
    flags.out ?? join('lab-results', new Date().toISOString().replace(/[:.]/g, '-')),
  );

  const status = stopOnSignals(controller);
  const progress = new Progress();
  progress.show('Starting servers');
  const results = await runLab({
    ...flags,
    experiments,
    named,
    target,
    signal,
    save: (...history) => folder.saveHistory(...history),
    progress: (experiment, column, text) =>
      progress.show(
        `[${experiments.indexOf(experiment) + 1}/${experiments.length}] ${experiment.name}`,
        text ? `${column}: ${text}` : column,
      ),
    finished(result) {
      progress.clear();
      console.log(experimentText(result));
    },
  }).finally(() => progress.end());

  const report = await folder.saveResults(results);
  console.log(
    `${closingText(results)}\nThe report is ${printable(report)}, with results.json and results.csv beside it.`.trim(),
  );
  if (signal.aborted) return status();
  const { failures, gaps } = verdictOf(results);
  return failures.length > 0 ? Exit.CheckFailed : gaps.length > 0 ? Exit.Incomplete : Exit.Passed;
}
