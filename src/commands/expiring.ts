/** EXPIRING is a prefix: the engine runs the command that follows it, in a form that also sets the lifetime. */
import { type Lifetime, PERMANENT, State } from '../keyspace/entry.js';
import type { Slot } from '../keyspace/slot.js';
import type { Batch } from '../protocol/batch.js';
import type { Call } from './call.js';
import { Command, type Declaration } from './command.js';
import { isOver, readIdleMs, readPositiveDeadline, TIME_UNITS, type TimeUnit } from './deadlines.js';
import { refusal } from './errors.js';
import type { Targets } from './writing.js';

const LOWER_CASE = 0x20202020;

/** A word of two or four letters as a number, so that options are read without becoming strings. */
function codeOf(word: string): number {
  return Buffer.from(word).readIntLE(0, word.length);
}

const NX = codeOf('NX');
const IDLE = codeOf('IDLE');
const UNITS = new Map(Object.entries(TIME_UNITS).map(([word, unit]) => [codeOf(word), unit]));

function codeAt(batch: Batch, argument: number): number {
  const { view } = batch.bytes;
  const start = batch.startOf(argument);
  if (batch.lengthOf(argument) === 2) return view.getUint16(start, true) & ~LOWER_CASE;
  return batch.lengthOf(argument) === 4 ? view.getInt32(start, true) & ~LOWER_CASE : 0;
}

/** The options of the request last read. Places count from the word EXPIRING, and are 0 if the option is absent. */
const prefix = { length: 0, onlyIfNone: false, unit: TIME_UNITS.PX as TimeUnit, deadlineAt: 0, idleAt: 0 };

/** The arguments before the carried command's name, or 0 if they give no lifetime or no command follows. */
export function prefixLengthOf(batch: Batch, request: number): number {
  const first = batch.firstArgumentOf(request);
  const count = batch.argumentCountOf(request);
  prefix.onlyIfNone = false;
  prefix.deadlineAt = prefix.idleAt = 0;
  let at = 1;
  for (; at < count; at++) {
    const code = codeAt(batch, first + at);
    const unit = UNITS.get(code);
    if (code === NX && !prefix.onlyIfNone) prefix.onlyIfNone = true;
    else if (code === IDLE && prefix.idleAt === 0) prefix.idleAt = ++at;
    else if (unit === undefined || prefix.deadlineAt !== 0) break;
    else {
      prefix.unit = unit;
      prefix.deadlineAt = ++at;
    }
  }
  prefix.length = at < count && prefix.deadlineAt + prefix.idleAt > 0 ? at : 0;
  return prefix.length;
}

function readLifetime(call: Call): Lifetime {
  const length = prefixLengthOf(call.batch, call.request);
  const { deadlineAt, idleAt, unit } = prefix;
  return {
    deadlineMs: deadlineAt && readPositiveDeadline(call, deadlineAt - length, unit),
    idleMs: idleAt && readIdleMs(call, idleAt - length),
  };
}

function giveLifetime(call: Call, slot: Slot, lifetime: Lifetime, { renewed }: Targets): void {
  if (!slot.exists || !(renewed || slot.touched) || (prefix.onlyIfNone && slot.has(State.Timed))) return;
  if (isOver(call, lifetime)) slot.expire();
  else slot.setLifetime(lifetime);
}

/**
 * The form of a command that runs after EXPIRING, if it has one. One that sets, moves or copies gives the lifetime only
 * if it did write, so that EXPIRING ... SETNX never renews another's lock.
 */
export function carriedFormOf(command: Command): Command | undefined {
  const { writing } = command;
  const targets = writing?.targets;
  if (writing === undefined || targets === undefined) return undefined;
  const { first } = targets;
  const step = targets.step || Infinity;
  const declaration: Declaration = {
    ...command,
    writes: {
      foresee(call, forecast) {
        forecast.carried = readLifetime(call);
        forecast.carriedIfNone = prefix.onlyIfNone;
        try {
          writing.foresee(call, forecast);
        } finally {
          forecast.carried = PERMANENT;
        }
      },
    },
    run(call) {
      const lifetime = readLifetime(call);
      for (let at = first; at < call.count; at += step) call.key(at).expectLifetime(lifetime);
      command.run(call);
      for (let at = first; at < call.count; at += step) giveLifetime(call, call.key(at), lifetime, targets);
    },
  };
  return new Command(command.id, command.family, declaration, true);
}

export const BAD_PREFIX = refusal(
  'EXPIRING takes a lifetime (EX, PX, EXAT, PXAT or IDLE, each at most once) and then a command',
);

export const EXPIRING: Declaration = {
  name: 'EXPIRING',
  syntax: '[NX] [EX seconds|PX ms|EXAT unix-seconds|PXAT unix-ms] [IDLE ms] command [argument ...]',
  summary:
    'Runs a write, and in the same step gives the lifetime to each key that it writes into; with NX, only to those that have none. A command that adds to a value renews it even if it changes nothing, and one that sets, moves or copies only if it did write.',
  arity: -5,
  run() {
    // The engine runs the carried command in its place.
    throw BAD_PREFIX;
  },
};
