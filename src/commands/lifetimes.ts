import { type Lifetime, PERMANENT } from '../keyspace/entry.js';
import { addInt64, type Int64, toInt64 } from '../protocol/int64.js';
import { ValueType } from '../values/cell.js';
import type { Call } from './call.js';
import { type Declaration, type Family, ONE_KEY } from './command.js';
import { costOfValue } from './cost.js';
import { readDeadline, readIdleMs, TIME_UNITS, type TimeUnit } from './deadlines.js';
import { refusal } from './errors.js';
import { EXPIRING } from './expiring.js';
import { When } from './forecast.js';
import { Use } from './rights.js';
import { retiming } from './writing.js';

const NO_KEY = -2;
const NO_DEADLINE = -1;
const CLAIM_NEEDS_LIFETIME = refusal(
  'a lock or claim must have a lifetime, or its owner could hold it for ever by crashing',
);

/** Whether a new deadline may replace the present one. 0 is no deadline, which is later than any. */
const CONDITIONS = new Map<string, (present: Int64, next: Int64) => boolean>([
  ['NX', (present) => present === 0],
  ['XX', (present) => present !== 0],
  ['GT', (present, next) => present !== 0 && next > present],
  ['LT', (present, next) => present === 0 || next < present],
]);

function readConditions(call: Call): Set<string> {
  const names = new Set<string>();
  for (let at = 3; at < call.count; at++) {
    if (!CONDITIONS.has(call.word(at))) throw refusal(`Unsupported option ${call.quoted(at)}`);
    names.add(call.word(at));
  }
  if (names.has('NX') && names.size > 1) {
    throw refusal('NX and XX, GT or LT options at the same time are not compatible');
  }
  if (names.has('GT') && names.has('LT'))
    throw refusal('GT and LT options at the same time are not compatible');
  return names;
}

/** XX and GT never give a lifetime to a key that has none. A deadline that has passed deletes the key. */
function termsOfExpire(call: Call, unit: TimeUnit): [When, Lifetime] {
  const conditions = readConditions(call);
  const when = conditions.has('XX') || conditions.has('GT') ? When.Present | When.Unsure : When.Present;
  const deadlineMs = readDeadline(call, 2, unit);
  return [when, { deadlineMs: deadlineMs > 0 ? deadlineMs : 1, idleMs: 0 }];
}

function expire(name: string, timeName: string, summary: string, unit: TimeUnit): Declaration {
  return {
    name,
    syntax: `key ${timeName} [NX|XX|GT|LT]`,
    summary,
    arity: -3,
    keys: ONE_KEY,
    uses: Use.Write,
    writes: retiming((call) => termsOfExpire(call, unit)),
    run(call) {
      const slot = call.key(1);
      const conditions = call.count > 3 ? [...readConditions(call)] : [];
      const deadlineMs = readDeadline(call, 2, unit);
      const present = slot.lifetime;
      const allowed =
        slot.exists && conditions.every((it) => CONDITIONS.get(it)?.(present.deadlineMs, deadlineMs));
      if (allowed && deadlineMs <= call.nowMs) slot.expire();
      else if (allowed) slot.setLifetime({ deadlineMs, idleMs: present.idleMs });
      call.reply.integer(+allowed);
    },
  };
}

function inUnits(timeMs: Int64, unitMs: number): Int64 {
  if (typeof timeMs === 'number') return Math.round(timeMs / unitMs);
  return toInt64((timeMs + BigInt(unitMs >> 1)) / BigInt(unitMs)) as Int64;
}

function timeToLive(name: string, summary: string, unit: TimeUnit): Declaration {
  return {
    name,
    syntax: 'key',
    summary: `${summary} Returns -1 if it has no deadline, and -2 if it does not exist.`,
    arity: 2,
    keys: ONE_KEY,
    inspects: true,
    run(call) {
      const { exists, deadlineMs } = call.key(1);
      if (deadlineMs === 0) return call.reply.integer(exists ? NO_DEADLINE : NO_KEY);
      call.reply.integer(inUnits(addInt64(deadlineMs, unit.relative ? -call.nowMs : 0) as Int64, unit.ms));
    },
  };
}

export const LIFETIMES: Family = {
  title: 'Lifetimes',
  commands: [
    expire('EXPIRE', 'seconds', 'Sets a fixed deadline, in seconds from now.', TIME_UNITS.EX),
    expire('PEXPIRE', 'ms', 'Sets a fixed deadline, in milliseconds from now.', TIME_UNITS.PX),
    expire('EXPIREAT', 'unix-seconds', 'Sets a fixed deadline, in seconds since 1970.', TIME_UNITS.EXAT),
    expire('PEXPIREAT', 'unix-ms', 'Sets a fixed deadline, in milliseconds since 1970.', TIME_UNITS.PXAT),
    {
      name: 'EXPIREIDLE',
      syntax: 'key ms',
      summary:
        'Makes a key expire once it has gone unused for this long, or at its fixed deadline if that is earlier.',
      arity: 3,
      uses: Use.Write,
      keys: ONE_KEY,
      writes: retiming((call) => [When.Present, { deadlineMs: 0, idleMs: readIdleMs(call, 2) }]),
      run(call) {
        const slot = call.key(1);
        const idleMs = readIdleMs(call, 2);
        if (slot.exists) slot.setLifetime({ deadlineMs: slot.lifetime.deadlineMs, idleMs });
        call.reply.integer(+slot.exists);
      },
    },
    EXPIRING,
    timeToLive('TTL', 'The seconds that a key has left.', TIME_UNITS.EX),
    timeToLive('PTTL', 'The milliseconds that a key has left.', TIME_UNITS.PX),
    timeToLive('EXPIRETIME', "A key's deadline in seconds since 1970.", TIME_UNITS.EXAT),
    timeToLive('PEXPIRETIME', "A key's deadline in milliseconds since 1970.", TIME_UNITS.PXAT),
    {
      name: 'PERSIST',
      syntax: 'key',
      summary: "Removes a key's fixed and idle deadlines. Returns 1 if it had either.",
      arity: 2,
      uses: Use.Write,
      keys: ONE_KEY,
      writes: retiming(() => [When.Present, PERMANENT]),
      // During a copy, the whole value is sent again.
      cost: (call) => (call.services.standing.isCopying ? costOfValue(call.key(1)) : 0),
      run(call) {
        if (call.key(1).type === ValueType.Claim) throw CLAIM_NEEDS_LIFETIME;
        const timed = call.key(1).deadlineMs !== 0;
        if (timed) call.key(1).setLifetime(PERMANENT);
        call.reply.integer(+timed);
      },
    },
  ],
};
