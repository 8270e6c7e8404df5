// Jobs added and processed, through each product's own client. One process holds the producer and the consumer.

import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import type * as Client from '../../src/client/index.js';
import { alternate, formatNumber, pluck, type Row } from '../row.js';
import { cpuSeconds, type Server, startOneWorker, startValkey } from '../servers.js';

/** The built client, as users get it. */
const CLIENT = new URL('../../dist/src/client/index.js', import.meta.url).href;

const JOBS_PER_SECOND_ASKED = 10_000;
const BATCH = 1000;
const CONCURRENCY = 100;
const TEXT_BYTES = 100;
/** By time, since one run of the quicker side is over long before its code is compiled. */
const WARM_UP_SECONDS = 4;
const LONGEST_RUN_MS = 300_000;

interface Payload {
  readonly number: number;
  readonly text: string;
}

interface Side {
  readonly server: Server;
  add(payloads: Payload[]): Promise<unknown>;
  /** Resolves once every outcome is stored, with the number of jobs that are left. */
  finish(): Promise<number>;
}

type Open = (handle: (payload: Payload) => void, fail: (error: unknown) => void) => Promise<Side>;

const payloadOf = (number: number): Payload => ({ number, text: `${number}`.padStart(TEXT_BYTES, '.') });

const latchkeyOn =
  (server: Server): Open =>
  async (handle, fail) => {
    const { connect } = (await import(CLIENT)) as typeof Client;
    const open = async () => (await connect(`ws://127.0.0.1:${server.port}`)).cbor<Payload>();
    const [producer, taker] = [await open(), await open()];
    const consumer = taker.consume('jobs', async (job) => handle(job.payload), {
      concurrency: CONCURRENCY,
      onError: fail,
    });
    return {
      server,
      add: (payloads) => Promise.all(payloads.map((it) => producer.qPush('jobs', it, { permanent: true }))),
      async finish() {
        await consumer.stop();
        const { ready, delayed, leased, dead } = await producer.qStats('jobs');
        await Promise.all([producer.close(), taker.close()]);
        return ready + delayed + leased + dead;
      },
    };
  };

const bullOn =
  (server: Server): Open =>
  async (handle, fail) => {
    const open = () => new Redis({ host: '127.0.0.1', port: server.respPort, maxRetriesPerRequest: null });
    const [producer, taker] = [open(), open()];
    // Latchkey keeps no record of a finished job either.
    const queue = new Queue<Payload>('jobs', {
      connection: producer,
      defaultJobOptions: { removeOnComplete: true },
    });
    const worker = new Worker<Payload>('jobs', async (job) => handle(job.data), {
      connection: taker,
      concurrency: CONCURRENCY,
    });
    worker.on('error', fail).on('failed', (_, error) => fail(error));
    await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
    return {
      server,
      add: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'job', data }))),
      async finish() {
        await worker.close();
        const counts = await queue.getJobCounts();
        await queue.close();
        for (const connection of [producer, taker]) connection.disconnect();
        return Object.values(counts).reduce((sum, count) => sum + count);
      },
    };
  };

async function measure(open: Open, jobs: number) {
  const seen = new Uint8Array(jobs);
  let handled = 0;
  let done!: () => void;
  let fail!: (error: unknown) => void;
  const allHandled = new Promise<void>((resolve, reject) => ([done, fail] = [resolve, reject]));
  const side = await open(({ number, text }) => {
    if (seen[number]++ !== 0 || text !== payloadOf(number).text)
      fail(new Error(`job ${number} is wrong, or came twice`));
    if (++handled === jobs) done();
  }, fail);
  const timer = setTimeout(() => fail(new Error(`only ${handled} of ${jobs} jobs came`)), LONGEST_RUN_MS);
  const produce = async (): Promise<void> => {
    for (let from = 0; from < jobs; from += BATCH)
      await side.add(Array.from({ length: Math.min(BATCH, jobs - from) }, (_, i) => payloadOf(from + i)));
  };

  const serverCpuBefore = await cpuSeconds(side.server);
  const clientCpuBefore = process.cpuUsage();
  const startMs = performance.now();
  await Promise.all([produce(), allHandled]);
  // The last outcomes are on their way, and closing is no part of the work.
  const seconds = (performance.now() - startMs) / 1000;
  const { user, system } = process.cpuUsage(clientCpuBefore);
  const serverCpuSeconds = (await cpuSeconds(side.server)) - serverCpuBefore;

  clearTimeout(timer);
  const left = await side.finish();
  if (left !== 0 || handled !== jobs)
    throw new Error(`of ${jobs} jobs, ${handled} were handled and ${left} are left`);
  return { seconds, serverCpuSeconds, clientCpuSeconds: (user + system) / 1e6 };
}

export const queueRow: Row = {
  name: 'queue',
  title: 'jobs added and processed, beside BullMQ on Valkey',
  async run(options) {
    const jobs = Math.round(options.seconds * JOBS_PER_SECOND_ASKED);
    const servers = [await startOneWorker(options), await startValkey()];
    const sides = [latchkeyOn(servers[0]), bullOn(servers[1])] as const;
    for (const side of sides) {
      for (let seconds = 0; seconds < WARM_UP_SECONDS;) seconds += (await measure(side, jobs)).seconds;
    }
    const samples = await alternate(options.rounds, sides, (side) => measure(side, jobs));
    await Promise.all(servers.map((server) => server.close()));
    return {
      columns: ['Latchkey', 'BullMQ'],
      measures: [
        {
          name: 'jobs a second',
          samples: pluck(samples, (it) => jobs / it.seconds),
          decimals: 0,
          target: { on: 'ratio', bound: 'at least', limit: 5 },
        },
        {
          name: 'jobs per server CPU-second',
          samples: pluck(samples, (it) => jobs / it.serverCpuSeconds),
          decimals: 0,
        },
        {
          name: 'jobs per client CPU-second',
          samples: pluck(samples, (it) => jobs / it.clientCpuSeconds),
          decimals: 0,
        },
      ],
      method:
        `${formatNumber(jobs)} jobs, each a number and ${TEXT_BYTES} characters, added ${formatNumber(BATCH)} at a time while a ` +
        `consumer runs ${CONCURRENCY} at once, after ${WARM_UP_SECONDS} s of the same to warm up. Timed until the last handler has run. No persistence. ` +
        'Every job is checked to come once and intact, and the queue to end empty.',
    };
  },
};
