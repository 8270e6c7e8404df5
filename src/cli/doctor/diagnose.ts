/** Runs every check over what the server said. */
import { checkAccess } from './checks/access.js';
import { checkColdRestart } from './checks/cold-restart.js';
import { checkCrowding, checkHugeEntries } from './checks/entries.js';
import { checkLocks } from './checks/locks.js';
import { checkLossWindow } from './checks/loss-window.js';
import { checkMemoryLimit, checkSwap } from './checks/memory.js';
import { checkDiscards, checkReplication } from './checks/replication.js';
import type { Evidence } from './evidence.js';
import { CannotCheck, type Finding } from './finding.js';

export interface Standards {
  /** In bytes. */
  readonly huge: number;
  readonly skip?: readonly string[];
}

export type Diagnosis = ({ readonly check: string } & Finding)[];

/** The help in command.ts describes each, with its thresholds. */
const CHECKS: Record<string, (evidence: Evidence, standards: Standards) => Finding> = {
  access: checkAccess,
  'memory-limit': checkMemoryLimit,
  swap: checkSwap,
  crowding: checkCrowding,
  'huge-entries': checkHugeEntries,
  'hot-locks': checkLocks,
  'loss-window': checkLossWindow,
  'cold-restart': checkColdRestart,
  replication: checkReplication,
  'discarded-changes': checkDiscards,
};

export const CHECK_NAMES = Object.keys(CHECKS);

export function diagnose(evidence: Evidence, standards: Standards): Diagnosis {
  return CHECK_NAMES.filter((check) => !standards.skip?.includes(check)).map((check) => {
    try {
      return { check, ...CHECKS[check](evidence, standards) };
    } catch (error) {
      if (!(error instanceof CannotCheck)) throw error;
      return { check, level: 'unchecked', message: error.message, remedy: error.remedy };
    }
  });
}
