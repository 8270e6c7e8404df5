/** What the blocking pops of every type share. */
import { parseDouble } from '../protocol/double.js';
import { MAX_BLOCKING_KEYS } from '../protocol/limits.js';
import type { Call } from './call.js';
import { type Declaration, Scope } from './command.js';
import { refusal, SYNTAX } from './errors.js';
import { TAKES } from './writing.js';

const MAX_TIMEOUT_BYTES = 5 * 1024;
/** BLMPOP has the most: its name, timeout, key count, end, and COUNT with its value. */
const OTHER_ARGUMENTS = 6;

export const BAD_KEY_COUNT = refusal('numkeys should be greater than 0');
const BAD_COUNT = refusal('count should be greater than 0');

export const BLOCKING = { writes: TAKES, maxArguments: MAX_BLOCKING_KEYS + OTHER_ARGUMENTS };

/** The argument is in seconds. 0 means no timeout. */
export function readTimeoutMs(call: Call, index: number): number {
  const text = call.arg(index);
  const seconds = text.length > MAX_TIMEOUT_BYTES ? undefined : parseDouble(text.text());
  if (seconds === undefined) throw refusal('timeout is not a float or out of range');
  const timeoutMs = Math.ceil(seconds * 1000);
  if (timeoutMs < 0) throw refusal('timeout is negative');
  if (timeoutMs + call.nowMs >= 2 ** 63) throw refusal('timeout is out of range');
  // Rounding up must not turn a tiny negative timeout into a wait without end.
  return seconds === 0 ? 0 : Math.max(timeoutMs, 1);
}

interface MultiPop<Where> {
  readonly keyCount: number;
  readonly where: Where;
  readonly count: number;
}

/** Reads `numkeys key [key ...] WHERE [COUNT count]`. */
export function readMultiPop<Where>(
  call: Call,
  countAt: number,
  readWhere: (call: Call, index: number) => Where,
): MultiPop<Where> {
  const keyCount = call.atLeast(countAt, 1, BAD_KEY_COUNT);
  const whereAt = countAt + keyCount + 1;
  const where = readWhere(call, whereAt);
  if (whereAt + 1 === call.count) return { keyCount, where, count: 1 };
  if (call.word(whereAt + 1) !== 'COUNT') throw SYNTAX;
  const count = call.atLeast(whereAt + 2, 1, BAD_COUNT);
  if (whereAt + 3 < call.count) throw SYNTAX;
  return { keyCount, where, count };
}

export const CANCEL: Declaration = {
  name: 'CANCEL',
  syntax: 'id',
  summary: 'Ends a parked call of this connection. Returns 1 if that call will answer CANCELLED.',
  arity: 2,
  class: 'connection',
  scope: Scope.Connection,
  run: (call) => call.reply.integer(+call.caller.cancel(call.integer(1))),
};
