import { recordedHistory } from '../../check/for-report.js';
import { MODEL_NAMES, type ModelName } from '../../check/verdict.js';
import type { Experiment } from '../../experiment.js';
import { scaled } from '../clients.js';
import { loneCaller } from './callers.js';
import { record } from './record.js';
import { Verdicts } from './verdicts.js';
import { type Caller, WORKLOADS } from './workloads.js';

const CLIENTS = 6;
/**
 * `check-cas-register` may need a larger `--scale` to catch `per-step`. `check-queue` never does, since each of its
 * operations is one command on one key.
 */
const OPERATIONS = 1200;
const KEYS_AT_ONCE = 2;

const QUESTIONS: Record<ModelName, string> = {
  'cas-register': 'Is a history of reads, writes and compare-and-sets linearizable?',
  kv: 'Is a history of gets, puts and appends linearizable?',
  counter: 'Is a history of additions and reads linearizable?',
  queue: 'Is a history of pushes and pops that of a first-in, first-out queue?',
  'list-append': 'Is a history of transactions over several lists strictly serializable?',
};

export const CHECKS: readonly Experiment[] = MODEL_NAMES.map((model) => ({
  name: `check-${model}`,
  question: QUESTIONS[model],
  async run(trial) {
    const callers: Caller[] = [];
    // Valkey ends a blocking pop only on its next tick, which may be 100 ms away.
    while (callers.length < CLIENTS)
      callers.push(loneCaller(await trial.connect(), trial.model !== undefined));
    const round = {
      model,
      operations: scaled(trial, OPERATIONS),
      prefix: trial.prefix,
      keysAtOnce: KEYS_AT_ONCE,
      random: trial.random(model),
      hasVersions: trial.has('GETV'),
    };
    const history = await record(round, callers);
    trial.progress('checking');
    const verdicts = new Verdicts(model);
    verdicts.judge(history);
    const kinds = [...verdicts.kinds].map(([kind, count]) => `${count} ${kind}`).join(', ');
    return {
      anomalies: [verdicts.anomaly],
      measures: [
        { name: 'Checked', unit: 'operations', value: verdicts.operations },
        ...(model === 'list-append'
          ? [{ name: 'Kinds of violation', unit: '', value: kinds || 'none' }]
          : []),
      ],
      histories: [recordedHistory(model, history, model)],
      notes: [`${CLIENTS} clients on ${KEYS_AT_ONCE} keys at a time: ${WORKLOADS[model].description}.`],
    };
  },
}));
