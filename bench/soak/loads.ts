// The soak's kinds of work. Each runs until it is told to stop, keeps little, and then says whether its promise held.

import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { type Client, connect } from '../../src/client/index.js';
import { check } from '../../src/lab/check/check.js';
import { Recorder } from '../../src/lab/history/recorder.js';
import { info, type Node } from './nodes.js';

export interface Stage {
  readonly primary: Node;
  readonly replica: Node;
  readonly isOver: () => boolean;
}

export interface Finding {
  readonly what: string;
  readonly holds: boolean;
  readonly detail: string;
}

export const SHORT_LIFE_MS = 2000;
const LONG_LIFE_MS = 30 * 24 * 3_600_000;
const PERMANENT = { permanent: true } as const;
const SETTLE_MS = 60_000;

const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));

async function settle(isSettled: () => boolean | Promise<boolean>): Promise<void> {
  for (const end = performance.now() + SETTLE_MS; !(await isSettled()) && performance.now() < end;)
    await sleep(20);
}

/** Entries of every type and of many sizes, far more than fit. */
export async function overfill({ primary, isOver }: Stage): Promise<Finding> {
  const store = await connect(primary.url);
  const write = (): Promise<unknown> => {
    const [id, kind] = [randomInt(randomInt(4) === 0 ? 2000 : 1e7), randomInt(8)];
    const value = `${id},`.repeat(randomInt(50) === 0 ? randomInt(1, 10_000) : randomInt(1, 200));
    const life = ['PX', randomInt(8) === 0 ? randomInt(1, SHORT_LIFE_MS) : LONG_LIFE_MS];
    const member = value.slice(0, 100 * randomInt(1, 3));
    const change = [
      ['HSET', `hash:${id}`, randomInt(8), value],
      ['SADD', `set:${id}`, member, randomInt(300)],
      ['ZADD', `zset:${id}`, randomInt(100), member],
      ['RPUSH', `list:${id}`, value, id],
    ].at(kind);
    if (change) return store.call('EXPIRING', ...life, ...change);
    return kind === 4 ? store.get(`string:${id}`) : store.call('SET', `string:${id}`, value, ...life);
  };
  let commands = 0;
  while (!isOver()) commands += (await Promise.all(times(100, write))).length;
  const [evicted, expired] = [await info(store, 'evicted_keys'), await info(store, 'expired_keys')];
  await store.close();
  const detail = `${commands} commands, ${evicted} keys evicted, ${expired} expired`;
  return { what: 'At the ceiling', holds: evicted > 0, detail };
}

const MOST_OPEN_JOBS = 2000;

/** Some consumers fail, and `churn` takes jobs and vanishes. */
export async function queue({ primary, isOver }: Stage): Promise<Finding> {
  const [producer, worker] = [await connect(primary.url), await connect(primary.url)];
  const open = new Set<string>();
  let [pushed, repeated] = [0, 0];
  const consumer = worker.consume(
    'jobs',
    async (job) => {
      if (randomInt(20) === 0) throw new Error('this attempt fails');
      await job.commit((tx) => [tx.incr('jobs done', PERMANENT)]);
      if (!open.delete(job.payload)) repeated++;
    },
    { concurrency: 10, retryDelayMs: () => 5, onError() {} },
  );
  const push = (): Promise<string> => {
    open.add(`${++pushed}`);
    return producer.qPush('jobs', `${pushed}`, { ...PERMANENT, maxAttempts: 1e6, priority: randomInt(3) });
  };
  while (!isOver()) await (open.size < MOST_OPEN_JOBS ? Promise.all(times(10, push)) : sleep(10));
  await settle(() => open.size === 0);
  await consumer.stop();
  const done = Number(await producer.get('jobs done'));
  await Promise.all([producer.close(), worker.close()]);
  const detail = `${pushed} pushed, ${done} committed, ${open.size} missing, ${repeated} repeated`;
  return { what: 'Each job done once', holds: done === pushed && open.size + repeated === 0, detail };
}

const MOST_UNHEARD = 5000;

/** A subscriber on each node. */
export async function broadcasts({ primary, replica, isOver }: Stage): Promise<Finding> {
  const stores = await Promise.all([primary, replica, primary].map(({ url }) => connect(url)));
  const heard = [0, 0];
  let [sent, faults] = [0, 0];
  const subscriptions = await Promise.all(heard.map((_, i) => stores[i].subscribe('news')));
  const listening = subscriptions.map(async (subscription, i) => {
    for await (const item of subscription) {
      if (item.kind !== 'message' || Number(item.payload) !== heard[i] + 1) faults++;
      if (item.kind === 'message') heard[i] = Number(item.payload);
    }
  });
  const publish = (): Promise<number> => stores[2].publish('news', `${++sent}`.padEnd(200));
  while (!isOver()) await (sent - heard[0] < MOST_UNHEARD ? Promise.all(times(10, publish)) : sleep(10));
  await settle(() => heard.every((it) => it === sent));
  await Promise.all(subscriptions.map((it) => it.close()));
  await Promise.all([...listening, ...stores.map((it) => it.close())]);
  const detail = `${sent} sent, heard up to ${heard.join(' and ')}, ${faults} gaps or out of turn`;
  return { what: 'Broadcasts in order', holds: faults === 0 && heard.every((it) => it === sent), detail };
}

/** Connections that take up all that a connection can hold, and are cut without a goodbye. */
export async function churn({ primary, replica, isOver }: Stage): Promise<Finding> {
  let connections = 0;
  for (; !isOver(); connections += 2) {
    const { url, respPort } = randomInt(3) === 0 ? replica : primary;
    const name = `${randomInt(1e9)}`;
    const holdings = [
      `WATCH w${name}`,
      `BLPOP b${name} 0`,
      `JOIN room${name}`,
      `LIVE q GET string:${randomInt(2000)}`,
    ];
    const lines = [
      ...holdings,
      `SUBSCRIBE news c${name}`,
      `PSUBSCRIBE ${name}*`,
      'KSUBSCRIBE set:1',
      'QTAKE jobs 0',
    ];
    const socket = new WebSocket(url);
    await once(socket, 'open');
    socket.send(
      [...lines, 'MULTI', `SET ${name} 1`]
        .map((it, i) => JSON.stringify([i + 1, ...it.split(' ')]))
        .join('\n'),
    );
    const client = connectTcp(respPort, '127.0.0.1');
    client.write(
      `WATCH w${name}\r\nHELLO 3\r\nSUBSCRIBE news\r\nBLPOP b${name} 0\r\n*2\r\n$100000\r\nunfinished`,
    );
    await Promise.all([once(socket, 'message'), once(client, 'data')]);
    await sleep(randomInt(5));
    socket.terminate();
    client.destroy();
  }
  const stores = await Promise.all([primary, replica].map(({ url }) => connect(url)));
  const parked = async (): Promise<number[]> => Promise.all(stores.map((it) => info(it, 'blocked_clients')));
  await settle(async () => (await parked()).every((it) => it === 0));
  const left = await parked();
  await Promise.all(stores.map((it) => it.close()));
  const detail = `${connections} connections cut, ${left.join(' and ')} calls left parked`;
  return { what: 'Churn leaves nothing', holds: left.every((it) => it === 0), detail };
}

const CALLERS = 6;
const STEPS = 60;
const KEYS = 4;

type Step = (
  store: Client,
  recorder: Recorder,
  caller: number,
  key: () => string,
  value: string,
) => Promise<void>;

const STEP_OF: Record<'kv' | 'list-append', Step> = {
  async kv(store, recorder, caller, pickKey, value) {
    const [key, f] = [pickKey(), ['get', 'get', 'put', 'append'][randomInt(4)]];
    const operation = recorder.invoke(caller, f, f === 'get' ? null : `${value},`, key);
    if (f === 'get') return operation.ok(await store.get(key));
    await store.call(f === 'put' ? 'SET' : 'APPEND', key, `${value},`);
    operation.ok();
  },
  async 'list-append'(store, recorder, caller, pickKey, value) {
    const [target, source] = [pickKey(), pickKey()];
    const append = ['append', target, value];
    const operation = recorder.invoke(caller, 'txn', [append, ['r', source, null]]);
    const [, list] = await store.transaction((tx) => [
      tx.rPush(target, value, PERMANENT),
      tx.lRange(source, 0, -1),
    ]);
    operation.ok([append, ['r', source, list]]);
  },
};

/** Short histories on fresh keys, one after another, each checked and then dropped. */
export async function histories({ primary, isOver }: Stage): Promise<Finding> {
  const stores = await Promise.all(times(CALLERS, () => connect(primary.url)));
  const verdicts = { valid: 0, invalid: 0, undecided: 0 };
  let [operations, firstViolation] = [0, ''];
  for (let round = 0; !isOver(); round++) {
    const model = round % 2 === 0 ? 'kv' : 'list-append';
    const keys = times(KEYS, (i) => `checked:${round}:${i}`);
    const recorder = new Recorder();
    const run = async (store: Client, caller: number): Promise<void> => {
      for (let step = 0; step < STEPS; step++)
        await STEP_OF[model](store, recorder, caller, () => keys[randomInt(KEYS)], `${caller}.${step}`);
    };
    await Promise.all(stores.map(run));
    const result = check(recorder.history, model, { timeMs: 2000 });
    verdicts[result.verdict]++;
    operations += result.operations;
    if (result.verdict === 'invalid') firstViolation ||= `; ${JSON.stringify(result.violations[0])}`;
    await stores[0].call('DEL', ...keys);
  }
  await Promise.all(stores.map((it) => it.close()));
  const { valid, invalid, undecided } = verdicts;
  const detail = `${operations} operations: ${valid} histories valid, ${invalid} invalid, ${undecided} undecided`;
  return {
    what: 'Histories valid',
    holds: valid > 0 && invalid + undecided === 0,
    detail: detail + firstViolation,
  };
}
