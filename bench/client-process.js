// One side of the client row: an application that does nothing but call its client and check the answers.
// Plain JavaScript, so that no loader slows it.

import { performance } from 'node:perf_hooks';
import process from 'node:process';

const [kind, port] = process.argv.slice(2);

const CLIENTS = {
  async latchkey() {
    const { connect } = await import('../dist/src/client/index.js');
    const store = await connect(`ws://127.0.0.1:${port}`);
    const lifetime = { permanent: true };
    return {
      get: (key) => store.get(key),
      set: (key, value) => store.set(key, value, lifetime),
      stored: true,
    };
  },
  async ioredis() {
    const { Redis } = await import('ioredis');
    const redis = new Redis({ host: '127.0.0.1', port: Number(port), enableAutoPipelining: true });
    return { get: (key) => redis.get(key), set: (key, value) => redis.set(key, value), stored: 'OK' };
  },
};

const client = await CLIENTS[kind]();
let work;
let sent = 0;

/** Goes on through the keys from where the last run stopped. */
async function run(seconds) {
  const { verb, names, values, callers } = work;
  const sentBefore = sent;
  let isOver = false;
  const caller = async () => {
    while (!isOver) {
      const at = sent++ % names.length;
      const reply = await (verb === 'GET' ? client.get(names[at]) : client.set(names[at], values[at]));
      if (reply !== (verb === 'GET' ? values[at] : client.stored))
        throw new Error(`Wrong reply to ${verb} ${names[at]}: ${reply}`);
    }
  };
  const cpuBefore = process.cpuUsage();
  const startMs = performance.now();
  globalThis.setTimeout(() => (isOver = true), seconds * 1000);
  await Promise.all(Array.from({ length: callers }, caller));
  const { user, system } = process.cpuUsage(cpuBefore);
  return {
    commands: sent - sentBefore,
    seconds: (performance.now() - startMs) / 1000,
    cpuSeconds: (user + system) / 1e6,
  };
}

process.on('message', async (message) => {
  if (message.work) [work, sent] = [message.work, 0];
  process.send(await run(message.seconds));
});
process.on('disconnect', () => process.exit());
process.send('ready');
