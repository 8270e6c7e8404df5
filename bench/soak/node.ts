// A server in a process of its own. Told to stop, it walks its store for leaks, and says what it found.

import { resolveSettings, type ServerOptions } from '../../src/config/settings.js';
import { launch } from '../../src/server/launch.js';
import { audit } from '../../test/support/audit.js';

process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const server = await launch(resolveSettings(JSON.parse(process.argv[2]) as ServerOptions));
process.once('message', () => void server.close());
process.send!({ url: server.url, respPort: server.respPort });
await server.closed;
try {
  audit(server.memory);
  process.send!('');
} catch (error) {
  process.send!((error as Error).message);
}
