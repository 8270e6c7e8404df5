import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { FULL_SIZE } from './size.js';

const PRELOAD = fileURLToPath(new URL('no-inlining.cjs', import.meta.url));

/**
 * For the programs that the running test starts. With the inlining budgets of `latchkey serve`, a server that lives for
 * a second spends more on compiling than on serving. It is not for races, which are about what a compiler may reorder.
 */
export function spareChildrenInlining() {
  if (FULL_SIZE) return;
  vi.stubEnv('NODE_OPTIONS', `--require ${JSON.stringify(PRELOAD)}`);
  onTestFinished(() => void vi.unstubAllEnvs());
}
