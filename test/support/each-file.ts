// Test files share their modules, so what must happen once for each file is registered here.

import { afterAll, beforeEach } from 'vitest';
import { endOfFile } from './end-of-file.js';

const MOST_GARBAGE_BYTES = 4 * 2 ** 30;
const reservedBytes = () => process.memoryUsage().arrayBuffers;
let keptBytes = 0;

// Shared memory does not prompt a collection, and Linux refuses to fork a process that has reserved more than the
// machine has. The stores of stopped servers would pile up until no test could start a program.
beforeEach(() => {
  keptBytes = Math.min(keptBytes, reservedBytes());
  if (reservedBytes() - keptBytes < MOST_GARBAGE_BYTES) return;
  globalThis.gc!();
  // Buffers are freed in the background, and the next collection waits for that.
  globalThis.gc!();
  keptBytes = reservedBytes();
});

afterAll(async () => {
  for (const cleanUp of endOfFile.splice(0)) await cleanUp();
});
