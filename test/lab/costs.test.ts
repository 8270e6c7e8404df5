import { beforeEach, expect, test } from 'vitest';
import { COSTS } from '../../src/lab/costs/index.js';
import { overfilling } from '../../src/lab/costs/overfill.js';
import { runLab } from '../../src/lab/run/run.js';
import { spareChildrenInlining } from '../support/inlining.js';
import { sized } from '../support/size.js';

beforeEach(spareChildrenInlining);

test('the cost experiments give both models the same rows, each with a unit, and lock timelines', async () => {
  const omitted = sized(['workers', 'overfill', 'crossings'], ['overfill']);
  const experiments = COSTS.filter(({ name }) => !omitted.includes(name));
  const results = await runLab({ experiments, scale: 0.02, workers: 2 });
  for (const { name, trials, conclusions } of results.experiments) {
    expect(
      trials.map(({ error, skipped }) => error ?? skipped),
      name,
    ).toEqual([undefined, undefined]);
    const [rows, others] = trials.map(({ measures }) => measures!.map((measure) => measure.name));
    expect(rows, name).toEqual(others);
    expect(conclusions.length, name).toBeGreaterThan(1);
    for (const { measures, curves } of trials) {
      for (const { name, unit, value } of measures!) {
        expect(unit, name).not.toBe('');
        if (name.endsWith('lock wait')) expect(value, name).toBeGreaterThanOrEqual(0);
        else expect(value, name).toBeGreaterThan(0);
      }
      for (const { chart, points } of curves!) expect(points.length, chart).toBeGreaterThan(0);
    }
  }
  for (const { timelines } of results.experiments[0].trials)
    expect(timelines![0].spans).toContainEqual(
      expect.objectContaining({ lane: expect.stringMatching(/^heavy/), kind: 'executing' }),
    );
}, 180_000);

test('overfilling tells the three postures apart by what happened', async () => {
  const { experiments } = await runLab({
    experiments: [{ ...overfilling, models: ['per-entry'] }],
    workers: 1,
  });
  const [{ measures, error }] = experiments[0].trials;
  expect(error).toBeUndefined();
  expect(measures!.filter(({ name }) => name.endsWith('posture seen')).map(({ value }) => value)).toEqual([
    'refuses writes',
    'evicts timed, then refuses',
    'evicts permanent entries',
  ]);
}, 180_000);
