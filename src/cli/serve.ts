// The life of a server process: launch, say so, and wait for a signal or a failure.
// stdout is for people and gets the summary only. stderr is for log collectors and gets JSON lines.

import { setFlagsFromString } from 'node:v8';
import { pino } from 'pino';
import type { Settings } from '../config/settings.js';
import { TOKEN_SECRET_VARIABLE } from '../config/sources.js';
import { launch } from '../server/launch.js';
import { summarise } from './summary.js';

// A command passes through many small functions, and V8 stops inlining them too soon: these budgets save up to a
// third of the engine's time. A cumulative budget of 20,000 gained no more, and took three times as long to compile.
// They apply to the whole process, so `startServer` leaves them to the program around it.
const V8_FLAGS = [
  '--max-inlined-bytecode-size=1200',
  '--max-inlined-bytecode-size-cumulative=8000',
  '--max-inlined-bytecode-size-absolute=30000',
  // A young collection takes well under a millisecond alone. With helpers it took up to 50 ms when they had no core.
  '--no-parallel-scavenge',
].join(' ');

// The handlers stay in place after the first signal: Ctrl-C under `npm start` arrives twice, from the terminal and
// from npm, and the second must not cut the shutdown short.
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    process.on('SIGTERM', resolve);
    process.on('SIGINT', resolve);
  });
}

/** Runs a server until it stops, and returns the process's exit code. */
export async function serve(settings: Settings, version: string): Promise<number> {
  // Synchronous, so that the line that explains an exit is written before it.
  const log = pino(
    { level: settings.logLevel, formatters: { level: (level) => ({ level }) } },
    pino.destination({ dest: process.stderr.fd, sync: true }),
  );
  // Listening from before the launch lets a signal during start-up end in a clean stop too.
  const signalled = stopSignal();
  // A failure has been logged, and leaves the old file in force.
  process.on('SIGHUP', () => {
    void launching.then((it) => {
      it?.reloadAccess();
      if (settings.namespaces) it?.registrar.reload().catch(() => {});
      else if (it && !it.doorkeeper) log.info('nothing to reload: there is no registry and no access file');
    });
  });

  const launching = launch(settings, log, undefined, process.env[TOKEN_SECRET_VARIABLE] || undefined).catch(
    (error: Error) => {
      log.debug({ err: error }, 'could not start');
      console.error(`error: ${error.message}`);
    },
  );
  const server = await launching;
  if (!server) return 1;
  // Not sooner: new flags void the cache of Node's own code that each thread starts from, and a load is over before code
  // that is compiled with these has paid for itself.
  setFlagsFromString(V8_FLAGS);

  log.info({ version, url: server.url, respPort: server.respPort, settings }, 'ready');
  console.log(summarise(settings, server, version));

  try {
    const signal = await Promise.race([signalled, server.closed]);
    log.info({ signal }, 'stopping');
    await Promise.all([server.close(), server.closed]);
    log.info('stopped');
    return 0;
  } catch (error) {
    const loss =
      settings.persistence === 'none' ? 'its data is lost' : 'a restart recovers what had reached the disk';
    log.fatal({ err: error }, `the server failed, and ${loss}`);
    return 1;
  }
}
