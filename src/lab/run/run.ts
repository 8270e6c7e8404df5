/** Runs experiments in every column, on servers that are started once. */
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { arch, availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { counted } from '../../cli/audit/wording.js';
import { type Experiment, type Model, MODELS } from '../experiment.js';
import type { Findings, RecordedHistory } from '../findings.js';
import {
  type ExperimentResult,
  type Results,
  type SavedHistory,
  TARGET,
  type TrialResult,
} from './results.js';
import { ChildServer } from './servers.js';
import { Skip } from './skip.js';
import type { Target } from './target.js';
import { type Column, runTrial, Turns } from './trial.js';

/** One worker would run everything in turn under any model. */
const DEFAULT_WORKERS = Math.min(Math.max(availableParallelism() - 1, 2), 4);

interface Plan {
  readonly experiments: readonly Experiment[];
  readonly seed?: number;
  readonly scale?: number;
  readonly workers?: number;
  readonly target?: Target;
  /** The experiments as the user named them, for the recorded command. */
  readonly named?: readonly string[];
  readonly signal?: AbortSignal;
  progress?(experiment: Experiment, column: string, text: string): void;
  finished?(result: ExperimentResult): void;
  /** Called as each trial ends, so that a run never holds more than one experiment's histories. */
  save?(experiment: string, column: string, history: RecordedHistory): Promise<SavedHistory>;
}

class ModelColumn implements Column {
  readonly name: string;
  private server: ChildServer;

  constructor(
    readonly model: Model,
    private readonly workers: number,
  ) {
    this.name = model;
    this.server = new ChildServer(model, { workers });
  }

  has(): boolean {
    return true;
  }

  ready(): Promise<string> {
    if (this.server.failure) this.server = new ChildServer(this.model, { workers: this.workers });
    return this.server.ready();
  }

  async enter(): ReturnType<Column['enter']> {
    await this.ready();
    const { server } = this;
    return { open: () => server.open(), end: () => server.empty() };
  }

  stop(): Promise<void> {
    return this.server.stop();
  }
}

function targetColumn(target: Target): Column {
  return {
    name: TARGET,
    model: undefined,
    has: (command) => target.has(command),
    enter: (prefix) => target.visit(prefix),
  };
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

function describe({
  seed,
  scale,
  workers,
  target,
  named = [],
}: Plan & Required<Pick<Plan, 'seed' | 'scale' | 'workers'>>): Omit<Results, 'columns' | 'experiments'> {
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const cores = availableParallelism();
  const flags = { seed, scale, workers, ...(target && { target: target.address.shown }) };
  const words = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const warnings = [];
  if (cores < workers + 1) {
    warnings.push(
      `There are fewer cores than threads: ${counted(cores, 'core')} for ${counted(workers, 'serving thread')} and the thread that drives the load. ` +
        'Timings include waits for a core, and understate what threads gain from running at once.',
    );
  }
  const [load] = loadavg();
  if (load > cores) {
    warnings.push(
      `The machine was busy as the run began, with a load average of ${load.toFixed(1)}. Do not rely on its timings.`,
    );
  }
  if (workers === 1)
    warnings.push(
      'With one worker, short commands never run at once, so most anomalies cannot show under any model.',
    );
  return {
    at: new Date().toISOString(),
    // Built from the settings and not copied from argv, so that it has the seed and cannot have a password.
    command: ['latchkey', 'lab', 'run', ...named, ...words].map(shellWord).join(' '),
    seed,
    scale,
    workers,
    hardware: {
      cpu: cpus()[0]?.model.trim() ?? 'unknown',
      cores,
      memoryBytes: totalmem(),
      system: `${type()} ${release()} ${arch()}`,
    },
    versions: { Latchkey: version, Node: process.versions.node, V8: process.versions.v8 },
    target: target && { url: target.address.shown, version: target.version },
    warnings,
  };
}

async function runExperiment(
  experiment: Experiment,
  columns: readonly Column[],
  plan: Plan,
  setting: Pick<Results, 'seed' | 'scale' | 'workers'>,
): Promise<ExperimentResult> {
  const { name, question } = experiment;
  const startMs = performance.now();
  const prefix = `lab:${randomBytes(6).toString('hex')}:`;
  const turns = new Turns();
  const found = new Map<string, Findings>();

  const settled = await Promise.allSettled(
    columns.map((column) =>
      runTrial(experiment, column, {
        ...setting,
        prefix,
        turns,
        signal: plan.signal,
        progress: (text) => plan.progress?.(experiment, column.name, text),
      }),
    ),
  );
  const trials: TrialResult[] = [];
  for (const [index, outcome] of settled.entries()) {
    const column = columns[index].name;
    if (outcome.status === 'rejected') {
      const message = outcome.reason instanceof Error ? outcome.reason.message : String(outcome.reason);
      trials.push(outcome.reason instanceof Skip ? { column, skipped: message } : { column, error: message });
      continue;
    }
    found.set(column, outcome.value);
    const { histories = [], ...findings } = outcome.value;
    const saved = [];
    for (const history of histories) if (plan.save) saved.push(await plan.save(name, column, history));
    // The prefix says nothing about a key, and would take up most of a witness.
    const anomalies = JSON.parse(
      JSON.stringify(findings.anomalies ?? []).replaceAll(prefix, ''),
    ) as Findings['anomalies'];
    trials.push({ column, ...findings, anomalies, histories: saved });
  }
  const conclusions = found.size > 0 ? (experiment.conclude?.(found) ?? []) : [];
  return { name, question, durationMs: Math.round(performance.now() - startMs), trials, conclusions };
}

/** After an abort, the results end with the experiment that was cut short. */
export async function runLab(plan: Plan): Promise<Results> {
  const { seed = 1, scale = 1, workers = DEFAULT_WORKERS, target, signal } = plan;
  const description = describe({ ...plan, seed, scale, workers });
  const runsIn = ({ models = MODELS }: Experiment, { model }: Pick<Column, 'model'>): boolean =>
    model === undefined || models.includes(model);
  const own = MODELS.filter((model) =>
    plan.experiments.some((experiment) => runsIn(experiment, { model })),
  ).map((model) => new ModelColumn(model, workers));
  const columns = [...own, ...(target ? [targetColumn(target)] : [])];
  const experiments = [];
  try {
    // A server that is still starting would take a core from the first measurement.
    await Promise.all(own.map((column) => column.ready()));
    for (const experiment of plan.experiments) {
      if (signal?.aborted) break;
      const taking = columns.filter((column) => runsIn(experiment, column));
      const result = await runExperiment(experiment, taking, plan, { seed, scale, workers });
      experiments.push(result);
      if (!signal?.aborted) plan.finished?.(result);
    }
  } finally {
    await Promise.all(own.map((column) => column.stop()));
  }
  const stopped = signal?.aborted ? (signal.reason as Error).message : undefined;
  return { ...description, stopped, columns: columns.map(({ name }) => name), experiments };
}
