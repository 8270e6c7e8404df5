// Leases last an hour here, so a job comes back only because its consumer's connection has ended.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { ConnectionError, type ConsumedJob, OutcomeUnknownError } from '../../src/client/index.js';
import { Counter } from '../../src/telemetry/counters.js';
import { Dice } from '../interop/differential/dice.js';
import { attach } from '../support/audit.js';
import { serve } from '../support/server.js';
import { sized } from '../support/size.js';
import { open, QUICK_RETRY, times, until } from './support.js';

const SEED = process.env.QUEUE_SEED ?? '1';
const JOBS = sized(40_000, 100_000);
const WAVES = 4;
const BATCH = 1000;
const [CONSUMERS, CONCURRENCY] = [3, 100];

/** A transaction for every job would double the test's time. The processes commit all of theirs. */
const commits = (job: string) => Number(job) % 10 === 0;

/** Each connection is cut once a random number of bytes has passed, in either direction and in the middle of a frame. */
async function startCutter(url: string, dice: Dice) {
  const cutter = { url: '', cuts: 0 };
  const listener = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
    let leftBytes = dice.between(1000, JOBS * 10);
    const relay = (from: Socket, to: Socket) => {
      from.on('error', () => {}).on('close', () => to.destroy());
      from.on('data', (data) => {
        to.write(data.subarray(0, leftBytes));
        if ((leftBytes -= data.length) > 0) return;
        cutter.cuts++;
        for (const socket of [near, far]) socket.destroy();
      });
    };
    relay(near, far);
    relay(far, near);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  cutter.url = `ws://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  return cutter;
}

test(`with consumers killed at random, ${JOBS} jobs are each acknowledged exactly once (seed ${SEED})`, async () => {
  const dice = new Dice(SEED);
  const server = await serve();
  const { counters } = attach(server.memory);
  const client = await open(server.url);
  const cutter = await startCutter(server.url, dice);
  const surprises: unknown[] = [];
  const onError = (error: any) => {
    const isExpected =
      error instanceof ConnectionError || error instanceof OutcomeUnknownError || error.code === 'STALE';
    if (!isExpected) surprises.push(error);
  };
  const handled = new Set<string>();
  const handle = (job: ConsumedJob) => {
    handled.add(job.payload);
    return commits(job.payload) && job.commit((tx) => [tx.hIncrBy('acknowledged', job.payload, 1)]);
  };
  const takers = await Promise.all(times(CONSUMERS, () => open(cutter.url, QUICK_RETRY)));
  const consumers = takers.map((taker) =>
    taker.consume('jobs', handle, {
      concurrency: CONCURRENCY,
      leaseMs: 3_600_000,
      retryDelayMs: () => 0,
      onError,
    }),
  );

  for (let pushed = 0, wave = 1; wave <= WAVES; wave++) {
    const victim = fork(new URL('queue-victim.js', import.meta.url), [server.url, `${dice.between(0, 60)}`], {
      execArgv: [],
    });
    onTestFinished(() => void victim.kill('SIGKILL'));
    const exited = once(victim, 'exit');
    await until(() => counters.total(Counter.Parked) > CONSUMERS * CONCURRENCY);
    while (pushed < (JOBS / WAVES) * wave)
      await Promise.all(times(BATCH, () => client.qPush('jobs', pushed++, { maxAttempts: 1000 })));
    expect(await exited).toEqual([null, 'SIGKILL']);
    // On a slow machine a wave outlasts one wait, so each wait is only for progress.
    for (let done; (done = counters.total(Counter.JobsAcknowledged)) < pushed;)
      await until(() => counters.total(Counter.JobsAcknowledged) > done!);
  }
  await Promise.all(consumers.map((consumer) => consumer.stop()));

  const acknowledged = await client.hGetAll('acknowledged');
  const isDone = (job: string) => acknowledged.has(job) || (handled.has(job) && !commits(job));
  expect(times(JOBS, String).filter((job) => !isDone(job))).toEqual([]);
  expect(new Set(acknowledged.values())).toEqual(new Set(['1']));
  // Only an acknowledgement removes a job here. So with as many of them as jobs, and none left, each had one.
  expect(counters.total(Counter.JobsAcknowledged)).toBe(JOBS);
  expect([await client.exists('jobs'), surprises]).toEqual([0, []]);
  expect(cutter.cuts).toBeGreaterThan(10);
  expect(counters.total(Counter.JobsReturned)).toBeGreaterThan(100);
}, 300_000);
