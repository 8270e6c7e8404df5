// What a command costs the application: our client on Latchkey, and ioredis on Valkey, each in a process of its own.

import { Child } from '../child.js';
import { readKeys } from '../client.js';
import { fillKeys, makeKey, shuffle } from '../keys.js';
import { alternate, formatNumber, type Measure, type Options, type Pair, pluck, type Row } from '../row.js';
import { type Server, startOneWorker, startValkey } from '../servers.js';
import { STANDARD } from '../workloads.js';

const SCRIPT = new URL('../client-process.js', import.meta.url);
const CALLERS = 256;
const WARM_UP_SECONDS = 1.5;

interface Side {
  readonly server: Server;
  readonly application: Child;
}

interface Work {
  readonly verb: 'GET' | 'SET';
  readonly names: readonly string[];
  /** What a GET must return, or what a SET stores. */
  readonly values: readonly string[];
  readonly callers: number;
}

interface Sample {
  readonly commands: number;
  readonly seconds: number;
  readonly cpuSeconds: number;
}

async function prepare(server: Server, kind: 'latchkey' | 'ioredis'): Promise<Side> {
  const application = new Child(`The client of ${server.name}`, SCRIPT, [kind, String(server.port)]);
  await application.hear();
  await fillKeys(server, STANDARD);
  return { server, application };
}

async function checkStored(server: Server, { names, values }: Work, runs: readonly Sample[]): Promise<void> {
  const sent = runs.reduce((sum, run) => sum + run.commands, 0);
  const found = await readKeys(server, names.slice(0, sent));
  const wrong = found.findIndex((value, at) => value !== values[at]);
  if (wrong >= 0) throw new Error(`${server.name} has ${found[wrong]} in ${names[wrong]}`);
}

async function compare(sides: Pair<Side>, work: Work, { rounds, seconds }: Options): Promise<Measure[]> {
  const warmUps: Sample[] = [];
  for (const { application } of sides)
    warmUps.push(await application.ask({ work, seconds: WARM_UP_SECONDS }));
  const samples = await alternate(rounds, sides, ({ application }) => application.ask<Sample>({ seconds }));
  if (work.verb === 'SET')
    await Promise.all(
      sides.map(({ server }, at) => checkStored(server, work, [warmUps[at], ...samples[at]])),
    );
  return [
    {
      name: `${work.verb}s per client CPU-second`,
      samples: pluck(samples, (run) => run.commands / run.cpuSeconds),
      decimals: 0,
      target: { on: 'ratio', bound: 'at least', limit: 1.5 },
    },
    {
      name: `${work.verb}s a second`,
      samples: pluck(samples, (run) => run.commands / run.seconds),
      decimals: 0,
    },
  ];
}

export const clientRow: Row = {
  name: 'client',
  title: `${formatNumber(STANDARD.keys)} keys, ${STANDARD.valueBytes}-byte values, ${CALLERS} callers on one client`,
  async run(options) {
    const sides = await Promise.all([
      prepare(await startOneWorker(options), 'latchkey'),
      prepare(await startValkey(), 'ioredis'),
    ]);
    const keys = shuffle(
      Array.from({ length: STANDARD.keys }, (_, number) => makeKey(number, STANDARD.valueBytes)),
      0,
    );
    const names = keys.map((key) => key.name);
    const measures: Measure[] = [];
    for (const [version, verb] of (['GET', 'SET'] as const).entries()) {
      const values = keys.map((key) => key.value(version));
      measures.push(...(await compare(sides, { verb, names, values, callers: CALLERS }, options)));
    }
    for (const { application, server } of sides) await application.close().then(server.close);
    return {
      columns: ['latchkey/client', 'ioredis'],
      measures,
      method:
        'Each caller awaits one command at a time, on keys in uniformly random order. ioredis has auto-pipelining on. ' +
        "CPU is that of the client's whole process. Every reply is verified, and what was stored is read back.",
    };
  },
};
