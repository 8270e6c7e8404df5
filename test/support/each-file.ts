// Test files share their modules, so what must happen once for each file is registered here.

import { totalmem } from 'node:os';
import { afterAll, beforeAll, beforeEach } from 'vitest';
import { endOfFile } from './end-of-file.js';

// Shared memory does not prompt a collection, and Linux refuses to fork a process that has reserved more than the
// machine has. The stores of stopped servers would pile up until no test could start a program.
function collectStores() {
  if (process.memoryUsage().arrayBuffers < totalmem() / 4) return;
  globalThis.gc!();
  // Buffers are freed in the background, and the next collection waits for that.
  globalThis.gc!();
}

beforeAll(collectStores);
beforeEach(collectStores);

afterAll(async () => {
  for (const cleanUp of endOfFile.splice(0)) await cleanUp();
});
