// Callers that follow redirections by hand, so that each outcome is known: it ran, it did not, or nobody can tell.

import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { slotOf } from '../../../src/protocol/slots.js';
import { type Argument, until, Wire } from '../../support/wire.js';
import type { TestCluster } from '../support/cluster.js';

export const UNKNOWN = { code: 'UNKNOWN', message: 'the connection closed' };
const DID_NOT_RUN = ['MOVED', 'TRYAGAIN', 'CLUSTERDOWN', 'READONLY', 'LOADING', 'SHUTDOWN'];

/** A connection that ends with the test. A call that it loses gets UNKNOWN. */
export async function open(url: string) {
  const wire = await Wire.connect(url);
  onTestFinished(() => wire.socket.terminate());
  const pending = new Set<(reply: unknown) => void>();
  void wire.closed.then(() => pending.forEach((settle) => settle(UNKNOWN)));
  const isOpen = () => wire.socket.readyState === wire.socket.OPEN;
  const call = (...args: Argument[]) =>
    new Promise<any>((resolve) => {
      if (!isOpen()) return resolve(UNKNOWN);
      pending.add(resolve);
      void wire.call(...args).then((reply) => (pending.delete(resolve), resolve(reply)));
    });
  return { wire, isOpen, call };
}

export type Line = Awaited<ReturnType<typeof open>>;

/** Sends a command on one key until some node runs it. */
export function router(cluster: TestCluster) {
  const lines = new Map<string, Promise<Line | undefined>>();
  const owners = new Map<number, string>();
  let isEnded = false;
  onTestFinished(() => void (isEnded = true));
  return async (name: string, key: string, ...args: Argument[]): Promise<any> => {
    const slot = slotOf(Buffer.from(key));
    for (let attempt = 0; !isEnded; attempt++) {
      const url = owners.get(slot) ?? cluster.nodes[attempt % cluster.nodes.length].url;
      if (!lines.has(url))
        lines.set(
          url,
          open(url).catch(() => undefined),
        );
      const opening = lines.get(url);
      const line = await opening;
      const reply = line?.isOpen() ? await line.call(name, key, ...args) : { code: 'SHUTDOWN' };
      if (!DID_NOT_RUN.includes(reply?.code)) {
        owners.set(slot, url);
        return reply;
      }
      if (!line?.isOpen() && lines.get(url) === opening) lines.delete(url);
      if (reply.code === 'MOVED') owners.set(slot, reply.message.split(' ')[1]);
      else owners.delete(slot);
      await delay(Math.min(attempt, 20));
    }
    return UNKNOWN;
  };
}

/** Runs each step over and over. `stop` rejects with the first failure. */
export function repeat(steps: (() => Promise<unknown>)[]) {
  let isStopped = false;
  onTestFinished(() => void (isStopped = true));
  const rounds = steps.map(() => 0);
  const running = Promise.all(
    steps.map(async (step, index) => {
      for (; !isStopped; rounds[index]++) await step().then(() => delay(5));
    }),
  );
  running.catch(() => {});
  return {
    /** Waits for every step to have run again from its start. */
    async goesOn() {
      const before = [...rounds];
      await Promise.race([running, until(() => rounds.every((count, index) => count > before[index] + 1))]);
    },
    stop: () => ((isStopped = true), running),
  };
}

/** Counters, lists and queues in many slots. Each reply must follow from the one before, so nothing is lost or doubled. */
export function losslessLoad(cluster: TestCluster, prefix: string, width: number) {
  const call = router(cluster);
  const read = async (name: string, key: string): Promise<unknown> => {
    const reply = await call(name, key);
    return reply === UNKNOWN ? call(name, key) : reply;
  };
  const checks: (() => Promise<void>)[] = [];
  const growing = (key: string, grow: (next: number) => Promise<any>, measure: () => Promise<unknown>) => {
    let size = 0;
    checks.push(async () => expect(Number(await measure()), key).toBe(size));
    return async () => {
      const reply = await grow(size + 1);
      // A node that stops closes its connections.
      const now = reply === UNKNOWN ? Number(await measure()) : reply;
      expect(reply === UNKNOWN ? [size, size + 1] : [size + 1], key).toContain(now);
      size = now;
    };
  };
  const steps = Array.from({ length: width }, (_, index) => {
    const [counter, list, queue] = ['counter', 'list', 'queue'].map((it) => `${prefix}:${it}:${index}`);
    checks.push(async () => {
      const items: string[] = await call('LRANGE', list, 0, -1);
      expect(items).toEqual(items.map((_, at) => `${at + 1}`));
    });
    let jobs = 0;
    return [
      growing(
        counter,
        () => call('INCR', counter),
        () => read('GET', counter),
      ),
      growing(
        list,
        (next) => call('RPUSH', list, next),
        () => read('LLEN', list),
      ),
      async () => {
        jobs++;
        const isThere = async () => (await read('EXISTS', queue)) !== 0;
        while ((await call('QPUSH', queue, jobs, 'ATTEMPTS', 100)) === UNKNOWN && !(await isThere()));
        // A lease is given back when its slot changes hands, and the job is then taken again.
        for (let isDone = false; !isDone;) {
          const job = await call('QTAKE', queue, 20);
          if (job === UNKNOWN) continue;
          expect(job, queue).toMatchObject({ payload: `${jobs}` });
          const reply = await call('QACK', queue, job.receipt);
          isDone = reply === UNKNOWN ? !(await isThere()) : reply.code !== 'STALE';
        }
        expect(await isThere(), queue).toBe(false);
      },
    ];
  });
  const load = repeat(steps.flat());
  return {
    goesOn: load.goesOn,
    async finish() {
      await load.goesOn();
      await load.stop();
      await Promise.all(checks.map((check) => check()));
    },
  };
}
