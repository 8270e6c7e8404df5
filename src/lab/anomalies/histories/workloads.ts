/** For each of the checker's models, the operations that clients draw, and the commands that carry them out. */
import type { ModelName } from '../../check/verdict.js';
import type { Command, Reply } from '../../connection.js';
import type { Random } from '../../experiment.js';
import type { Value } from '../../history/operation.js';
import { below } from '../clients.js';

/** One sequential client's way to the server. */
export interface Caller {
  /** Resolves to the last command's reply, and rejects if any was refused. */
  send(commands: readonly Command[]): Promise<Reply>;
  /** Its connection is not shared, so it may WATCH. */
  readonly watches: boolean;
  /** It may wait on a blocking pop. */
  readonly parks: boolean;
}

export interface Draw {
  readonly random: Random;
  /** A number that no other operation of the history is given. */
  unique(): number;
  /** One of the keys now in use, as the history names it. */
  key(): number;
  /** What the server calls that key. */
  nameOf(key: number): string;
  readonly hasVersions: boolean;
}

interface Step {
  readonly f: string;
  readonly value: Value;
  readonly key?: number;
  /** Resolves to the operation's result, or to undefined if it was turned down and so had no effect. */
  perform(caller: Caller): Promise<Value | undefined>;
}

interface Workload {
  /** What the operations are, for the report. */
  readonly description: string;
  readonly draw: (draw: Draw) => Step;
}

const REGISTER_VALUES = 5;
/** Larger than any sum that a key reaches, so that a total with the fee still in it cannot pass for a true one. */
const FEE = 1_000_000;
const MOST_STEPS = 4;
const PARK_SECONDS = 0.001;

function transaction(commands: readonly Command[]): Command[] {
  return [['MULTI'], ...commands, ['EXEC']];
}

function numberOrNull(reply: Reply): number | null {
  return reply === null ? null : Number(reply);
}

/** A step that is one round trip. Its result is its argument, unless the reply is read. */
function step(
  f: string,
  value: Value,
  key: number | undefined,
  commands: Command[],
  read?: (reply: Reply) => Value,
): Step {
  return {
    f,
    value,
    key,
    perform: (caller) => caller.send(commands).then((reply) => (read ? read(reply) : value)),
  };
}

async function swapByWatch(caller: Caller, name: string, old: number, next: number): Promise<boolean> {
  const found = await caller.send([
    ['WATCH', name],
    ['GET', name],
  ]);
  if (numberOrNull(found) === old) return (await caller.send(transaction([['SET', name, next]]))) !== null;
  await caller.send([['UNWATCH']]);
  return false;
}

async function swapByVersion(caller: Caller, name: string, old: number, next: number): Promise<boolean> {
  const found = (await caller.send([['GETV', name]])) as string[] | null;
  if (found === null || Number(found[0]) !== old) return false;
  return (await caller.send([['SET', name, next, 'IFVERSION', found[1]]])) !== null;
}

function register(draw: Draw): Step {
  const key = draw.key();
  const name = draw.nameOf(key);
  const choice = draw.random();
  const [old, next] = [below(draw.random, REGISTER_VALUES), below(draw.random, REGISTER_VALUES)];
  if (choice < 0.35) return step('read', null, key, [['GET', name]], numberOrNull);
  if (choice < 0.55) return step('write', next, key, [['SET', name, next]]);
  const value = [old, next];
  const perform = async (caller: Caller): Promise<Value | undefined> => {
    const swap = draw.hasVersions && (choice < 0.7 || !caller.watches) ? swapByVersion : swapByWatch;
    return (await swap(caller, name, old, next)) ? value : undefined;
  };
  return { f: 'cas', value, key, perform };
}

function keyValue(draw: Draw): Step {
  const key = draw.key();
  const name = draw.nameOf(key);
  const choice = draw.random();
  if (choice < 0.5) return step('get', null, key, [['GET', name]], (reply) => (reply as string | null) ?? '');
  const halves = [`(${draw.unique()}`, ')'];
  const text = halves.join('');
  if (choice < 0.65) return step('put', text, key, [['SET', name, text]]);
  if (choice < 0.85) return step('append', text, key, [['APPEND', name, text]]);
  return step('append', text, key, transaction(halves.map((half) => ['APPEND', name, half])));
}

function counter(draw: Draw): Step {
  const key = draw.key();
  const name = draw.nameOf(key);
  const choice = draw.random();
  const amount = 1 + below(draw.random, 5);
  if (choice < 0.4) return step('read', null, key, [['GET', name]], Number);
  if (choice < 0.8)
    return step('add-and-get', amount, key, [['INCRBY', name, amount]], (total) => [amount, Number(total)]);
  const credit: Command = ['INCRBY', name, amount + FEE];
  return step('add', amount, key, transaction([credit, ['DECRBY', name, FEE]]));
}

function queue(draw: Draw): Step {
  const key = draw.key();
  const name = draw.nameOf(key);
  const choice = draw.random();
  // More pops than pushes: in a long queue, the order of concurrent pushes would stay open for long.
  if (choice < 0.45) {
    const element = draw.unique();
    return step('enqueue', element, key, [['RPUSH', name, element]]);
  }
  const perform = async (caller: Caller): Promise<Value> => {
    if (choice < 0.9 || !caller.parks) return numberOrNull(await caller.send([['LPOP', name]]));
    const popped = (await caller.send([['BLPOP', name, PARK_SECONDS]])) as string[] | null;
    return popped && Number(popped[1]);
  };
  return { f: 'dequeue', value: null, key, perform };
}

function listAppend(draw: Draw): Step {
  const parts = Array.from(
    { length: 1 + below(draw.random, MOST_STEPS) },
    (): [string, number, number | null] =>
      draw.random() < 0.5 ? ['append', draw.key(), draw.unique()] : ['r', draw.key(), null],
  );
  const commands = parts.map(([, key, element]) =>
    element === null ? ['LRANGE', draw.nameOf(key), 0, -1] : ['RPUSH', draw.nameOf(key), element],
  );
  return step('txn', parts, undefined, transaction(commands), (replies) =>
    parts.map((part, i) => (part[0] === 'r' ? ['r', part[1], (replies as string[][])[i].map(Number)] : part)),
  );
}

export const WORKLOADS: Record<ModelName, Workload> = {
  'cas-register': {
    description: 'GET, SET, and compare-and-set by WATCH and, where there are any, by version tokens',
    draw: register,
  },
  kv: {
    description: 'GET, SET, APPEND, and an append made in two halves by one transaction',
    draw: keyValue,
  },
  counter: {
    description: 'GET, INCRBY, and an addition made by a credit and a fee in one transaction',
    draw: counter,
  },
  queue: {
    description: "RPUSH and LPOP, with some BLPOP on the lab's own servers. None has more than one step",
    draw: queue,
  },
  'list-append': {
    description: `transactions of up to ${MOST_STEPS} RPUSH and LRANGE commands`,
    draw: listAppend,
  },
};
