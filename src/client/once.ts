/** Work that must not be repeated: it is claimed before it starts, and its result is kept for the duplicates. */
import { type Key, write } from './command.js';
import { ConflictError } from './errors.js';
import { checkCount } from './options.js';
import { asNothing } from './replies.js';
import {
  checkLease,
  Claimant,
  type Context,
  decodeStored,
  type LeaseOptions,
  type Lock,
} from './claimant.js';

export interface OnceOptions extends LeaseOptions {
  /** How long the result is kept, and so how long a duplicate is known for one. */
  ttlMs: number;
}

/** `Made` is what the work returned, and `Stored` how the view reads it back. */
export type OnceOutcome<Made, Stored = Made> =
  /**
   * This call did the work. With an `error` its result could not be stored, and duplicates will not get it. If the
   * store was full or the view could not encode it, they are told `running` for `ttlMs`. A `ConflictError` means
   * that the lease ran out and another call has taken the work up.
   */
  | { status: 'ran'; value: Made; error?: Error }
  /** An earlier call did. */
  | { status: 'replayed'; value: Stored }
  /** Another call is doing it. */
  | { status: 'running'; value?: undefined };

export async function once(
  context: Context,
  key: Key,
  work: (claim: Lock) => unknown,
  options: OnceOptions,
): Promise<OnceOutcome<unknown>> {
  checkLease(options, ['ttlMs']);
  const ttlMs = checkCount('ttlMs', options.ttlMs, 1, Number.MAX_SAFE_INTEGER);
  const claimant = new Claimant(context, key, options);
  const taking = claimant.take();
  // A contract that forbids the lifetime must refuse before the work. A stranger's renewal asks it, and changes nothing.
  const question = write(['CLAIMRENEW', claimant.key, `not ${claimant.owner}`, ttlMs], asNothing);
  const asking = context.session
    .pick(claimant.key)
    .send(question, claimant.leaseMs / 3, undefined)
    .catch((error) => error);
  const [state, fence, , result] = await taking;
  if (state === 'held') return { status: 'running' };
  if (state === 'finished')
    return { status: 'replayed', value: result ? decodeStored(context, 'CLAIM', result) : undefined };

  let value;
  try {
    const claim = claimant.hold(fence);
    const answer = await asking;
    if (answer?.code === 'CONTRACT') throw answer;
    value = await work(claim);
  } catch (error) {
    await claimant.release().catch(asNothing);
    throw error;
  }
  // The view's signal is left out: the work is done, and that must be recorded.
  const limits = { timeoutMs: context.options.timeoutMs };
  try {
    const stored = value === undefined ? [] : [context.codec.encode(value as never)];
    if (await claimant.send('CLAIMFINISH', [ttlMs, ...stored], limits)) return { status: 'ran', value };
    throw new ConflictError('The claim was lost, and another caller has taken it');
  } catch (error) {
    // A full store still renews. Duplicates are then told that it is running, which is better than running it again.
    claimant.stop();
    await claimant.send('CLAIMRENEW', [ttlMs], limits).catch(asNothing);
    return { status: 'ran', value, error: error as Error };
  } finally {
    claimant.stop();
  }
}
