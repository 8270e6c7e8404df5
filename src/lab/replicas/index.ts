import type { Experiment } from '../experiment.js';
import { lostWrites } from './lost-writes.js';
import { staleReads } from './stale-reads.js';

export const REPLICAS: readonly Experiment[] = [lostWrites, staleReads];
