/**
 * A cache read that fills its own miss. The loader's claim is on the cache key itself, so any write or delete of the key
 * ends it, and the loader's value is then not stored.
 *
 * Callers in this process share a load by its fencing number, not by its key: one that comes after a delete must not be
 * given what was read from the source before it.
 */
import { abortError, unwatchSignal, watchSignal } from './abort.js';
import { type Argument, copyOf, type Key, read, type Reply, write } from './command.js';
import { chooseLifetime, FIXED_LIFETIME_OPTIONS, withTimes } from './commands/lifetime.js';
import { LatchkeyError, ReplyError } from './errors.js';
import { asNothing, asReply } from './replies.js';
import {
  type Answer,
  checkLease,
  Claimant,
  type Context,
  decodeStored,
  DEFAULT_LEASE_MS,
  type LeaseOptions,
  pauseToPoll,
} from './claimant.js';

/** How long the store has for each command, unless the view says. */
const STORE_TIMEOUT_MS = 500;
/** Other refusals are the caller's mistakes, which the source would only hide. */
const OUTAGE_CODES = /^(OOM|LOADING|MISCONF|SHUTDOWN|LIMIT|THROTTLED|NOREPLICAS|MOVED|TRYAGAIN|CLUSTERDOWN)$/;
/** Stands for the fencing number of a load that has no claim. */
const UNCLAIMED = 0;

export async function getOrLoad(
  context: Context,
  givenKey: Key,
  load: () => unknown,
  options: LeaseOptions = {},
): Promise<unknown> {
  checkLease(options, [...FIXED_LIFETIME_OPTIONS, 'idleMs']);
  const lifetime = chooseLifetime('getOrLoad', options as object, context.lifetime);
  const { session, codec } = context;
  const { timeoutMs = STORE_TIMEOUT_MS, signal } = context.options;
  const key = copyOf(givenKey);
  const untilMs = performance.now() + (options.waitMs ?? DEFAULT_LEASE_MS);

  /** Undefined if the store is of no help now. */
  async function ask(args: Argument[]): Promise<Reply | undefined> {
    const connection = session.pick(key);
    const command = (args[0] === 'GET' ? read : write)(args, asReply);
    try {
      if (connection.state === 'open') return await connection.send(command, timeoutMs, undefined);
    } catch (error) {
      if (error instanceof ReplyError ? !OUTAGE_CODES.test(error.code) : !(error instanceof LatchkeyError))
        throw error;
    }
    return undefined;
  }

  /** Gives bytes, so that each caller reads a copy of its own, just as it would on a hit. */
  async function fill(claimant?: Claimant): Promise<Uint8Array> {
    let isStored;
    try {
      const loaded = await load();
      const value = loaded === undefined ? null : codec.encode(loaded as never);
      const isBytes = value instanceof Uint8Array;
      if (!isBytes && typeof value === 'object')
        throw new TypeError(
          'The loader must return text, bytes or a number, or in cbor() anything but undefined',
        );
      isStored = claimant && (await ask(withTimes(['SET', key, value, 'IFOWNER', claimant.owner], lifetime)));
      return isBytes ? new Uint8Array(value) : new TextEncoder().encode(String(value));
    } finally {
      if (isStored) claimant?.stop();
      else claimant?.release().catch(asNothing);
    }
  }

  /** Joins what is under way for a claim, or starts it. Joining ends as `start` calls `leave`, or settles. */
  function share(
    fence: number,
    start: (leave: () => void) => Promise<Uint8Array>,
    joins = true,
  ): Promise<Uint8Array> {
    const id = `${fence} ${typeof key} ${key}`;
    const leave = (): void => void (session.loads.get(id) === flight && session.loads.delete(id));
    const flight: Promise<Uint8Array> = (joins && session.loads.get(id)) || start(leave).finally(leave);
    session.loads.set(id, flight);
    return flight;
  }

  const loadUnclaimed = (): Promise<Uint8Array> => share(UNCLAIMED, () => fill());

  async function miss(attempt: number): Promise<Uint8Array> {
    const claimant = new Claimant(context, key, options);
    const answer = (await ask(['GETORCLAIM', key, claimant.owner, claimant.leaseMs])) as Answer | undefined;
    if (!answer) {
      // It may yet be taken, and would then hold up the others.
      ask(['CLAIMRELEASE', key, claimant.owner]).catch(asNothing);
      return loadUnclaimed();
    }
    const [state, fence, , value] = answer;
    if (value) return value;
    if (state === 'taken') {
      claimant.hold(fence);
      return share(fence, () => fill(claimant), false);
    }
    return share(fence, async (leave) => {
      await pauseToPoll(attempt, untilMs);
      // Two polls that were both open to joining could each end up waiting for the other.
      leave();
      return performance.now() < untilMs ? miss(attempt + 1) : loadUnclaimed();
    });
  }

  // The signal ends only this caller's wait: others may be sharing its load.
  const stored = await new Promise<Uint8Array>((resolve, abort) => {
    const watcher = { abort };
    if (signal?.aborted) throw abortError(signal);
    if (signal) watchSignal(signal, watcher);
    ask(['GET', key])
      .then((found) => (found === null ? miss(0) : ((found as Uint8Array | undefined) ?? loadUnclaimed())))
      .then(resolve, abort)
      .finally(() => signal && unwatchSignal(signal, watcher));
  });
  return decodeStored(context, 'GET', stored);
}
