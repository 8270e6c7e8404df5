import type { DiskThreadData } from './disk-thread.js';
import { Remote } from './remote.js';
import { poolOf } from './workers.js';

/** The system refused an operation on a file. */
export class DiskError extends Error {}

/** A thread that writes files, seen from the main thread. */
export class DiskPool<Writer> extends Remote<Writer> {
  constructor(workerData: DiskThreadData, fail: (error: unknown) => void) {
    // The writer works between calls, which the default would freeze.
    super(poolOf('disk', 1, { workerData, atomics: 'disabled' }), DiskError, fail);
  }
}
