import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Experiment } from '../../src/lab/experiment.js';
import { parseHistory } from '../../src/lab/history/read.js';
import { asExperiment } from '../../src/lab/own/shapes.js';
import { Folder } from '../../src/lab/report/files.js';
import type { Results } from '../../src/lab/run/results.js';
import { runLab } from '../../src/lab/run/run.js';
import { scratch } from '../audit/support.js';
import { labRun } from './run-support.js';

const OPERATIONS = `operations: { add: ({ db, key }) => db.call('INCR', key('n')) }`;
const CHECK = `check: () => ({ anomaly: 'a', seen: 0 })`;

test("a run of the docs' example and of faulty modules tells each apart, and exits 1 for the failed check", async () => {
  const file = scratch();
  const module = (name: string, fields: string) =>
    file(`${name}.mjs`, `export default {\nclients: 2, steps: 10,\n${fields} };`);
  const run = labRun(
    'docs/examples/seats.mjs',
    module(
      'failing',
      `${OPERATIONS}, check: async ({ db, key }) => ({ anomaly: 'sum', seen: +(await db.call('GET', key('n'))) })`,
    ),
    module('misspelt', `operations: { get: async ({ db }) => await db.call('GTE', 'k') }, ${CHECK}`),
    module(
      'undefined',
      `operations: { set: ({ db, key }) => db.call('SET', key('k'), undefined) }, ${CHECK}`,
    ),
    module('boolean', `${OPERATIONS}, check: () => true`),
    ...['--scale', '0.2', '--seed', '7', '--workers', '2', '--out', file('out')],
  );
  expect(await run.exited, run.output).toBe(1);
  expect(run.output).toMatch(/wrong head count +none in \d+ counts +none in \d+ counts/);
  expect(run.output).toContain('per-entry failed failing: sum');
  expect(run.output).not.toContain('per-step failed');

  const { experiments, command }: Results = JSON.parse(readFileSync(file('out/results.json'), 'utf8'));
  const [seats, failing, ...broken] = experiments.map(({ trials }) => trials);
  expect(command).toMatch(/^latchkey lab run docs\/examples\/seats.mjs .* --seed 7 --scale 0.2 --workers 2$/);
  expect(failing.map(({ anomalies }) => anomalies![0].seen)).toEqual([4, 4, 4]);
  expect(broken.map(([{ error }]) => error)).toEqual([
    expect.stringMatching(/^The operation get threw: unknown command 'GTE'/),
    'The operation set threw: Argument 2 of SET must be text, a finite number or bytes; got undefined (line 3)',
    expect.stringMatching(
      /^What check returned is wrong: it must be an object with the fields anomaly.*got true/,
    ),
  ]);

  // The seed gives each client the same operations under every model.
  const [first, ...others] = seats.map(({ histories }) => {
    const { history } = parseHistory(readFileSync(file(`out/${histories![0].paths[0]}`), 'utf8'));
    return history.filter(({ process, type }) => process === 3 && type === 'ok').map(({ f }) => f);
  });
  expect(first).toHaveLength(100);
  expect(new Set(first)).toEqual(new Set(['move', 'count']));
  expect(others).toEqual([first, first]);
  expect(readFileSync(file('out/report.html'), 'utf8')).toContain('Anomalies by model');
  expect(readFileSync(file('out/results.csv'), 'utf8')).toContain(
    'failing,per-entry,anomaly,sum,,,,4,operations',
  );
});

test('the death of a server breaks its trial, even if the experiment carries on', async () => {
  const experiment: Experiment = {
    name: 'dying',
    question: '',
    models: ['per-entry'],
    async run(trial) {
      const db = await trial.connect();
      process.kill(Number(/process_id:(\d+)/.exec(String(await db.call('INFO')))![1]), 'SIGKILL');
      await db.call('PING').catch(() => {});
      return { anomalies: [{ name: 'a', seen: 0, of: 1, unit: 'calls' }] };
    },
  };
  const { experiments } = await runLab({ experiments: [experiment], workers: 1 });
  expect(experiments[0].trials).toEqual([
    { column: 'per-entry', error: 'The per-entry server ended (SIGKILL).' },
  ]);
});

const sound = { clients: 1, operations: { a() {} }, check() {} };

test.each([
  ['has no default export', undefined],
  ['the default export must be an object with the fields name, question, clients', () => {}],
  ["clients must be a whole number from 1 to 1000; got '8'", { ...sound, clients: '8' }],
  ['clients must be a whole number from 1 to 1000; got 0', { ...sound, clients: 0 }],
  ['has no field called stpes', { ...sound, stpes: 5 }],
  ['check must be a function; got undefined', { ...sound, check: undefined }],
  ['operations must have at least one operation', { ...sound, operations: {} }],
  ['operations.a must be a function', { ...sound, operations: { a: 1 } }],
])('a mistake in a module is named: %s', (message, exported) => {
  expect(() => asExperiment(exported, 'mine.mjs')).toThrow(message);
});

test('results never overwrite a folder, and a name cannot lead a history out of it', async () => {
  const file = scratch();
  const folder = await Folder.make(file('out'));
  const history = { name: '../../x', files: { edn: () => ['[]'] } };
  const saved = [
    await folder.saveHistory('/a', 'target', history),
    await folder.saveHistory('.a', 'target', history),
  ];
  expect(saved.flatMap(({ paths }) => paths)).toEqual([
    'histories/-a.target.-x.edn',
    'histories/-a.target.-x.2.edn',
  ]);
  await expect(Folder.make(file('out'))).rejects.toThrow('it is not empty');
});

test('a URL in the place of an experiment is not repeated', async () => {
  const run = labRun('valkey://marguerite:secret@127.0.0.1');
  expect(await run.exited).toBe(2);
  expect(run.output).toBe('error: A server to compare with goes after --target\n');
});
