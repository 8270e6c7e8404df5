import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import type { Results, TrialResult } from '../../src/lab/run/results.js';
import { spareChildrenInlining } from '../support/inlining.js';

export const MARKUP = `=1+1,"</script><b id=x>{{title}}\x1b[2J`;

export function labRun(...args: string[]) {
  spareChildrenInlining();
  const child = spawn(process.execPath, ['dist/bundle/main.js', 'lab', 'run', ...args]);
  const run = { child, output: '', exited: once(child, 'close').then(([code]) => code as number) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (run.output += data));
  onTestFinished(() => void child.kill('SIGKILL'));
  return run;
}

export function resultsOf(...trials: TrialResult[]): Results {
  return {
    at: '2025-01-01T00:00:00.000Z',
    command: 'latchkey lab run --seed 1',
    seed: 1,
    scale: 1,
    workers: 2,
    hardware: { cpu: 'A CPU', cores: 2, memoryBytes: 2 ** 30, system: 'Linux' },
    versions: { Node: '20' },
    warnings: [],
    columns: trials.map(({ column }) => column),
    experiments: [{ name: MARKUP, question: MARKUP, durationMs: 1, conclusions: [MARKUP], trials }],
  };
}

/** A trial with markup in every place that takes text. */
export function hostileTrial(): TrialResult {
  const timeline = {
    title: MARKUP,
    caption: MARKUP,
    unit: MARKUP,
    spans: [0, 1].map((start) => ({ lane: MARKUP, start, end: 2, kind: MARKUP, label: MARKUP })),
    arrows: [{ from: 0, to: 1, label: MARKUP }],
  };
  const axis = { label: MARKUP, unit: MARKUP };
  return {
    column: 'per-step',
    anomalies: [
      { name: MARKUP, seen: 2, of: 9, unit: MARKUP, witness: { summary: MARKUP, steps: [MARKUP], timeline } },
    ],
    measures: [{ name: MARKUP, unit: 'ms', value: -1.5, spread: [-2, 3], repeats: 3 }],
    curves: [
      { chart: MARKUP, label: MARKUP, x: axis, y: axis, points: [{ x: MARKUP, y: 4, spread: [3, 5] }] },
    ],
    timelines: [timeline],
    notes: [MARKUP],
  };
}
