/** The built-in experiments, in the order of the tour. */
import { ANOMALIES } from './anomalies/index.js';
import { COSTS } from './costs/index.js';
import type { Experiment } from './experiment.js';
import { REPLICAS } from './replicas/index.js';

export const EXPERIMENTS: readonly Experiment[] = [
  // Anomalies.
  ...ANOMALIES,

  // A primary and its replica.
  ...REPLICAS,

  // Costs.
  ...COSTS,
];
