import { beforeEach, expect, test } from 'vitest';
import type { Experiment, Trial } from '../../src/lab/experiment.js';
import { lostWrites } from '../../src/lab/replicas/lost-writes.js';
import { staleReads } from '../../src/lab/replicas/stale-reads.js';
import { runLab } from '../../src/lab/run/run.js';
import { spareChildrenInlining } from '../support/inlining.js';

/** Each run all but surely shows it. A process that is kept off its core for the whole delay can hide it. */
const MOST_RUNS = 5;

beforeEach(spareChildrenInlining);

/** Runs until the unguarded way has shown its anomaly over the slow link, and checks the guarded way each time. */
async function shown(experiment: Experiment) {
  const run = async (trial: Trial) => {
    for (let left = MOST_RUNS; ; left--) {
      const findings = await experiment.run(trial);
      expect(findings.anomalies!.map(({ allowed }) => allowed)).toEqual([true, false, true, false]);
      for (const { name, seen, of, allowed } of findings.anomalies!) {
        expect(of, name).toBeGreaterThan(0);
        if (!allowed) expect(seen, name).toBe(0);
      }
      if (findings.anomalies![2].seen > 0 || left === 1) return findings;
    }
  };
  const { experiments } = await runLab({ experiments: [{ ...experiment, run }], scale: 0.2, workers: 1 });
  const [{ error, anomalies, measures }] = experiments[0].trials;
  expect(error).toBeUndefined();
  return {
    steps: anomalies![2].witness?.steps?.map((step) => step.replace(/^client \d: /, '')),
    figure: (name: string) => measures!.find((it) => it.name === name)!.value,
  };
}

test('a failover loses writes that were only acknowledged, and none that WAIT confirmed', async () => {
  const { steps, figure } = await shown(lostWrites);
  const key = steps![0].split(' ')[1];
  expect(steps).toEqual([`SET ${key} 1 → OK`, 'REPLICAOF NO ONE → OK', `GET ${key} → null`]);
  // There and back, less what timers round away.
  expect(figure('Time for a write, confirmed, 20 ms link: p50')).toBeGreaterThan(30);
}, 300_000);

test('a replica gives stale reads, and none after REPLAWAIT', async () => {
  const { steps } = await shown(staleReads);
  const [, key, value] = steps![0].split(' ');
  expect(steps).toEqual([`SET ${key} ${value} → OK`, `GET ${key} → ${Number(value) - 1 || null}`]);
}, 300_000);
