// The workloads that are measured against Valkey. Each entry becomes a row of the benchmark.
// Reads hit, and `set` and `incr` find their key there. Lists and collections hold one to five members, so they are packed.

import { OK, type Step } from './load/wire.js';

export interface Key {
  /** From 0 up to the number of keys. */
  readonly number: number;
  /** 16 bytes. */
  readonly name: string;
  /** A value that belongs to this key alone, so that a reply meant for another key is caught. */
  value(version?: number): string;
}

export interface Workload {
  readonly name: string;
  readonly keys: number;
  readonly valueBytes: number;
  readonly connections: number;
  readonly batchSize: number;
  /** How many times one pass uses each key. */
  readonly visits: number;
  /** The least ratio to Valkey, in commands per server CPU-second. */
  readonly target?: number;
  /** Latchkey is reached on its RESP port, like Valkey. */
  readonly overResp?: boolean;
  /** Creates a key. Not timed. */
  fill(key: Key): Step;
  /** The timed command. `visit` counts this key's earlier uses in the pass. */
  step(key: Key, visit: number): Step;
  /** Undoes a pass, for commands whose replies would otherwise change from one pass to the next. Not timed. */
  restore?(key: Key): Step;
  /** Reads a key back after a pass, for commands whose replies do not show what was stored. Not timed. */
  check?(key: Key): Step;
}

export const STANDARD = { keys: 500_000, valueBytes: 32, connections: 50, batchSize: 64, visits: 2 };

export const setValue = (key: Key, version = 0): Step => ({
  command: ['SET', key.name, key.value(version)],
  reply: OK,
});
export const getValue = (key: Key, version = 0): Step => ({
  command: ['GET', key.name],
  reply: key.value(version),
});

const setForAnHour = (key: Key, version: number): Step => ({
  command: ['SET', key.name, key.value(version), 'EX', '3600'],
  reply: OK,
});
const setCounter = (key: Key): Step => ({ command: ['SET', key.name, String(key.number)], reply: OK });

// Lists always keep their element 0, so that no timed command creates or deletes a key.
const LIST_VISITS = 4;
const versions = (key: Key, count: number): string[] =>
  Array.from({ length: count }, (_, at) => key.value(count - at));

// A collection always keeps its member 0, for the same reason. Each timed command adds a new member to it.
const MEMBER_VISITS = 4;
const member = (version: number): string => `member:${version}`;
const ADDED = Array.from({ length: MEMBER_VISITS }, (_, visit) => member(visit + 1));

function adding(add: string, remove: string, item: (key: Key, version: number) => string[]): Workload {
  const step = (key: Key, version: number): Step => ({
    command: [add, key.name, ...item(key, version)],
    reply: 1,
  });
  return {
    ...STANDARD,
    name: add.toLowerCase(),
    visits: MEMBER_VISITS,
    target: 0.9,
    fill: (key) => step(key, 0),
    step: (key, visit) => step(key, visit + 1),
    restore: (key) => ({ command: [remove, key.name, ...ADDED], reply: MEMBER_VISITS }),
  };
}

export const get: Workload = {
  ...STANDARD,
  name: 'get',
  target: 1.2,
  fill: setValue,
  step: (key) => getValue(key),
};

export const set: Workload = {
  ...STANDARD,
  name: 'set',
  target: 1.2,
  fill: setValue,
  step: (key, visit) => setValue(key, visit + 1),
  check: (key) => getValue(key, STANDARD.visits),
};

/** 164 MB of values: few enough for the scripts to hold each of them again. */
const LARGE = { keys: 40_000, valueBytes: 4096, batchSize: 16, visits: 1, target: 0.9 };

export const workloads: readonly Workload[] = [
  get,
  set,
  {
    ...STANDARD,
    name: 'set-new',
    visits: 1,
    fill: (key) => ({ command: ['DEL', key.name], reply: 0 }),
    step: (key) => setValue(key),
    check: (key) => getValue(key),
    restore: (key) => ({ command: ['DEL', key.name], reply: 1 }),
  },
  {
    ...set,
    name: 'set-ex',
    target: undefined,
    fill: (key) => setForAnHour(key, 0),
    step: (key, visit) => setForAnHour(key, visit + 1),
  },
  {
    ...STANDARD,
    name: 'incr',
    target: 0.9,
    visits: 4,
    fill: setCounter,
    step: (key, visit) => ({ command: ['INCR', key.name], reply: key.number + visit + 1 }),
    restore: setCounter,
  },
  {
    ...STANDARD,
    name: 'lpush',
    visits: LIST_VISITS,
    target: 0.9,
    fill: (key) => ({ command: ['LPUSH', key.name, key.value()], reply: 1 }),
    step: (key, visit) => ({ command: ['LPUSH', key.name, key.value(visit + 1)], reply: visit + 2 }),
    restore: (key) => ({ command: ['LTRIM', key.name, '-1', '-1'], reply: OK }),
    check: (key) => ({ command: ['LRANGE', key.name, '0', '-2'], reply: versions(key, LIST_VISITS) }),
  },
  {
    ...STANDARD,
    name: 'lpop',
    visits: LIST_VISITS,
    target: 0.9,
    fill: (key) => ({
      command: ['LPUSH', key.name, key.value(), ...versions(key, LIST_VISITS)],
      reply: LIST_VISITS + 1,
    }),
    step: (key, visit) => ({ command: ['LPOP', key.name], reply: key.value(visit + 1) }),
    restore: (key) => ({
      command: ['LPUSH', key.name, ...versions(key, LIST_VISITS)],
      reply: LIST_VISITS + 1,
    }),
  },
  {
    ...adding('HSET', 'HDEL', (key, version) => [member(version), key.value(version)]),
    check: (key) => ({
      command: ['HMGET', key.name, ...ADDED],
      reply: versions(key, MEMBER_VISITS).reverse(),
    }),
  },
  adding('SADD', 'SREM', (_, version) => [member(version)]),
  {
    ...adding('ZADD', 'ZREM', (key, version) => [String(key.number - version), member(version)]),
    check: (key) => ({ command: ['ZRANGE', key.name, '0', '-2'], reply: ADDED.toReversed() }),
  },
  { ...get, name: 'get-resp', target: undefined, overResp: true },
  { ...set, name: 'set-resp', target: undefined, overResp: true },
  { ...get, name: 'get-single', target: 0.9, batchSize: 1, visits: 1 },
  {
    ...set,
    name: 'set-single',
    target: 0.9,
    batchSize: 1,
    visits: 1,
    check: (key) => getValue(key, 1),
  },
  { ...get, ...LARGE, name: 'get-4k' },
  { ...set, ...LARGE, name: 'set-4k', check: (key) => getValue(key, 1) },
];
