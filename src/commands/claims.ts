/**
 * Locks, idempotency claims and cache fills. Each is a claim: a key with an owner, a fencing number and a lifetime.
 * TYPE says `claim`. COPY and RENAME keep the owner and the number. Owners guard against mistakes, not against users.
 */
import { ClaimStage } from '../effects/format.js';
import type { Lifetime } from '../keyspace/entry.js';
import type { Slot } from '../keyspace/slot.js';
import { EMPTY, type Slice } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { addInt64, type Int64 } from '../protocol/int64.js';
import { MAX_OWNER_BYTES } from '../protocol/limits.js';
import { ValueType } from '../values/cell.js';
import { Claim, CLAIM_HEADER_BYTES, isLoading } from '../values/claim.js';
import type { Call } from './call.js';
import { type Declaration, type Family, ONE_KEY } from './command.js';
import { costOfBytes, costOfValue } from './cost.js';
import { readPositiveDeadline, TIME_UNITS } from './deadlines.js';
import { refusal, SYNTAX } from './errors.js';
import { When } from './forecast.js';
import { RATELIMIT } from './rate-limit.js';
import { FIRST, retiming, TAKES, type Writing } from './writing.js';

const NO_OWNER = refusal('the owner is empty. Give one that no other caller can have, such as a random id');
const DEADLINE_BYTES = 8;

function readOwner(call: Call): Slice {
  const owner = call.arg(2);
  if (owner.length === 0) throw NO_OWNER;
  if (owner.length > MAX_OWNER_BYTES)
    throw pastLimit('the size of the owner in bytes', owner.length, MAX_OWNER_BYTES);
  return owner;
}

function readLifetime(call: Call): Lifetime {
  return { deadlineMs: readPositiveDeadline(call, 3, TIME_UNITS.PX), idleMs: 0 };
}

function resultOf(call: Call): Slice {
  return call.count > 4 ? call.arg(4) : EMPTY;
}

function sizeOf(call: Call): number {
  return DEADLINE_BYTES + CLAIM_HEADER_BYTES + readOwner(call).length + resultOf(call).length;
}

/** Whether the key is a claim that this owner has yet to finish. */
export function isHeldBy(slot: Slot, owner: Slice): boolean {
  if (slot.type !== ValueType.Claim) return false;
  const claim = new Claim(slot);
  return !claim.isFinished && claim.owner.equals(owner);
}

/** As PTTL gives it. */
function leftMs(call: Call, { deadlineMs }: Slot): Int64 {
  return deadlineMs === 0 ? -1 : (addInt64(deadlineMs, -call.nowMs) as Int64);
}

/** A key that has no claim yet gets a new fencing number. */
function put(call: Call, stage: ClaimStage): void {
  const { fences, journal } = call.services.keyspace;
  const slot = call.key(1);
  const isNew = !slot.exists;
  const fence = isNew ? fences.next(call.nowMs) : new Claim(slot).fence;
  const fill = (claim: Claim): void => claim.set(fence, stage, readOwner(call), resultOf(call));
  slot.rebuild(ValueType.Claim, (cell) => fill(new Claim(cell)), readLifetime(call));
  if (isNew) journal?.fenced(fences.mark);
}

function replyWithState(call: Call, state: string, fence: number, result?: Slice): void {
  const { reply } = call;
  reply.array(4);
  reply.status(state);
  reply.integer(fence);
  reply.integer(leftMs(call, call.key(1)));
  if (result) reply.bulk(result);
  else reply.null();
}

function storedResult(claim: Claim): Slice | undefined {
  return claim.stage === ClaimStage.FinishedWithResult ? claim.result : undefined;
}

/** The owner may take it again, since a caller that never heard the first answer has no other way to learn it. */
function take(call: Call, stage: ClaimStage): void {
  const slot = call.key(1);
  const owner = readOwner(call);
  const lifetime = readLifetime(call);
  if (!slot.holds(ValueType.Claim)) put(call, stage);
  else if (isHeldBy(slot, owner)) slot.setLifetime(lifetime);
  const claim = new Claim(slot);
  if (claim.isFinished) replyWithState(call, 'finished', claim.fence, storedResult(claim));
  else replyWithState(call, isHeldBy(slot, owner) ? 'taken' : 'held', claim.fence);
}

function getOrClaim(call: Call): void {
  const slot = call.key(1);
  // Wrong arguments are refused on a hit too.
  readOwner(call);
  readLifetime(call);
  if (!isLoading(slot) && slot.holds(ValueType.String)) replyWithState(call, 'finished', 0, slot.value);
  else take(call, ClaimStage.Loading);
}

/** A claim that lapsed and that nobody else has taken is finished too: the work is done, and must not be done again. */
function finish(call: Call): void {
  const slot = call.key(1);
  const owner = readOwner(call);
  readLifetime(call);
  if (call.count > 5) throw SYNTAX;
  const stage = call.count > 4 ? ClaimStage.FinishedWithResult : ClaimStage.Finished;
  if (!slot.holds(ValueType.Claim) || isHeldBy(slot, owner)) put(call, stage);
  call.reply.integer(+new Claim(slot).owner.equals(owner));
}

function describe(call: Call): void {
  const { reply } = call;
  const slot = call.key(1);
  if (!slot.holds(ValueType.Claim)) return reply.null();
  const claim = new Claim(slot);
  const result = storedResult(claim);
  reply.map(4);
  reply.bulkText('state');
  reply.bulkText(claim.state);
  reply.bulkText('owner');
  reply.bulk(claim.owner);
  reply.bulkText('fence');
  reply.integer(claim.fence);
  reply.bulkText('result');
  if (result) reply.bulk(result);
  else reply.null();
}

const TAKING: Writing = {
  targets: FIRST,
  foresee(call, forecast) {
    const [sizeBytes, lifetime] = [sizeOf(call), readLifetime(call)];
    forecast.retimes(call.key(1), When.Present | When.Unsure, lifetime);
    forecast.replaces(call.key(1), When.Absent, sizeBytes, lifetime);
  },
};

const FINISHING: Writing = {
  targets: FIRST,
  foresee: (call, forecast) =>
    forecast.replaces(call.key(1), When.Always | When.Unsure, sizeOf(call), readLifetime(call)),
};

const costOfClaim = (call: Call): number => costOfValue(call.key(1));

const commands: Declaration[] = [
  {
    name: 'CLAIM',
    syntax: 'key owner ms',
    summary:
      'Takes a lock or claim for some milliseconds. Returns `taken`, `held` or `finished`, the fencing number, the milliseconds left, and the result or null.',
    arity: 4,
    keys: ONE_KEY,
    writes: TAKING,
    // Those who wait for a claim must not keep it alive, should someone give it an idle time.
    inspects: true,
    cost: costOfClaim,
    run: (call) => take(call, ClaimStage.Held),
  },
  {
    name: 'CLAIMRENEW',
    syntax: 'key owner ms',
    summary: 'Gives an unfinished claim a new lifetime. Returns 1, or 0 if the owner does not hold it.',
    arity: 4,
    keys: ONE_KEY,
    writes: retiming((call) => [When.Present | When.Unsure, readLifetime(call)]),
    run(call) {
      const slot = call.key(1);
      const [owner, lifetime] = [readOwner(call), readLifetime(call)];
      const holds = isHeldBy(slot, owner);
      if (holds) slot.setLifetime(lifetime);
      call.reply.integer(+holds);
    },
  },
  {
    name: 'CLAIMFINISH',
    syntax: 'key owner ms [result]',
    summary:
      'Marks the work as done, and keeps that and its result for some milliseconds. Returns 1, or 0 if another owner has the key.',
    arity: -4,
    keys: ONE_KEY,
    writes: FINISHING,
    cost: (call) => costOfBytes(resultOf(call).length),
    run: finish,
  },
  {
    name: 'CLAIMRELEASE',
    syntax: 'key owner',
    summary: 'Deletes an unfinished claim. Returns 1, or 0 if the owner does not hold it.',
    arity: 3,
    keys: ONE_KEY,
    writes: TAKES,
    run(call) {
      const slot = call.key(1);
      const owner = readOwner(call);
      call.reply.integer(+(isHeldBy(slot, owner) && slot.remove()));
    },
  },
  {
    name: 'CLAIMINFO',
    syntax: 'key',
    summary: "Returns a map of a claim's `state`, `owner`, `fence` and `result`, or null.",
    arity: 2,
    keys: ONE_KEY,
    inspects: true,
    cost: costOfClaim,
    run: describe,
  },
  {
    name: 'GETORCLAIM',
    syntax: 'key owner ms',
    summary:
      'Returns a string as the result of a `finished` claim. If there is none it acts as CLAIM, for a loader that ends with SET IFOWNER.',
    arity: 4,
    keys: ONE_KEY,
    writes: TAKING,
    cost: costOfClaim,
    run: getOrClaim,
  },
];

export const COORDINATION: Family = {
  title: 'Locks, claims and rate limits',
  commands: [...commands, RATELIMIT].map((declaration) => ({ ...declaration, class: 'coordination' })),
};
