import { type Argument, type Command, type Decode, type Key, park, read, write } from '../command.js';
import { checkOptions } from '../options.js';
import { asNothing, asNumber, asReply, listOf, orNull } from '../replies.js';
import { inSeconds, waitOf, type WaitOptions } from './blocking.js';
import { Family } from './family.js';
import {
  chooseLifetime,
  expiring,
  type Keep,
  LIFETIME_OPTIONS,
  optionsOf,
  type WriteOptions,
} from './lifetime.js';

export interface Job<Value = string> {
  /** Ids do not repeat, even after a restart, unless the clock was set back to the time of an earlier start. */
  readonly id: string;
  /** Names this lease of the job, for any connection. Once the lease ends it gets `STALE`, for good. */
  readonly receipt: string;
  readonly payload: Value;
  /** This one included. */
  readonly attempts: number;
}

interface DeadLetter<Value> extends Omit<Job<Value>, 'receipt'> {
  /** Since it was pushed. */
  readonly ageMs: number;
}

interface QueueStats {
  ready: number;
  delayed: number;
  leased: number;
  dead: number;
  /** The longest that a ready job has been due, or 0. */
  readyAgeMs: number;
  /** Since the oldest leased job was pushed, or 0. */
  leasedAgeMs: number;
  /** Since the oldest dead letter was pushed, or 0. */
  deadAgeMs: number;
}

interface PushOptions extends Keep {
  /** It is not ready for this long. */
  delayMs?: number;
  /** A higher one is taken first. Default 0. */
  priority?: number;
  /** After this many it is a dead letter. Default 5. */
  maxAttempts?: number;
}

const PUSH_OPTIONS = [...LIFETIME_OPTIONS, 'delayMs', 'priority', 'maxAttempts'];

/** Appends each word that has a value. */
function withWords(args: Argument[], words: Record<string, Argument | undefined>): Argument[] {
  for (const word in words) if (words[word] !== undefined) args.push(word, words[word]);
  return args;
}

/** The reply's names are the result's. */
export function asFields<T>(asPayload: Decode<unknown>): Decode<T> {
  return (reply) => {
    const fields: Record<string, unknown> = {};
    for (const [name, value] of reply as Map<string, unknown>)
      fields[name] = name === 'payload' ? asPayload(value) : asReply(value);
    return fields as T;
  };
}

function clearing(name: string, queue: Key, ids: readonly string[] | 'all'): Command<number> {
  if (ids !== 'all' && !Array.isArray(ids)) throw new TypeError("Give the ids as an array, or 'all'");
  // No job has the id 0, and the command needs one.
  return write([name, queue, ...(ids === 'all' ? [ids] : [0, ...ids])], asNumber);
}

export class QueueCommands<Value, Input, Name, HasDefault extends boolean> extends Family<
  Value,
  Input,
  Name
> {
  /**
   * Adds a job, and gives its id. The lifetime is the whole queue's, so it is usually `permanent`. A job takes 76
   * bytes beside its payload, before rounding. A queue with no jobs is removed.
   */
  qPush(queue: Key, payload: Input, options: WriteOptions<HasDefault, PushOptions>): Command<string> {
    const given = optionsOf<PushOptions>(options, PUSH_OPTIONS);
    const words = { DELAY: given.delayMs, PRIORITY: given.priority, ATTEMPTS: given.maxAttempts };
    const args = withWords(['QPUSH', queue, this.codec.encode(payload)], words);
    return write(expiring(args, chooseLifetime('QPUSH', given, this.lifetime)), String);
  }

  /**
   * Leases the next job, for 30 seconds by default, waiting for it if need be. The oldest caller is served first,
   * and in a transaction it does not wait. The job is ready again at once if the connection ends, is RESET or loses
   * its rights, or if the queue is renamed, unless that was its last attempt. In a copy of the queue, leased jobs
   * are ready.
   */
  qTake(queue: Key, options?: WaitOptions & { leaseMs?: number }): Command<Job<Value> | null> {
    const waitMs = waitOf(options, ['waitMs', 'leaseMs']);
    const args = withWords(['QTAKE', queue, inSeconds(waitMs)], { LEASE: options?.leaseMs });
    return park(args, orNull(asFields(this.codec.value)), waitMs);
  }

  /**
   * Removes a job that is done. Once its lease has ended this fails with `STALE`, as does a transaction that has
   * it. So do `qNack` and `qExtend`. A transaction's receipts are checked before its first step, so one that an
   * earlier step makes stale fails alone.
   */
  qAck(queue: Key, receipt: string): Command<void> {
    return write(['QACK', queue, receipt], asNothing);
  }

  /** Puts a job at the back of the queue, or with the dead letters after its last attempt. */
  qNack(queue: Key, receipt: string, options: { delayMs?: number } = {}): Command<void> {
    checkOptions(options, ['delayMs']);
    return write(withWords(['QNACK', queue, receipt], { DELAY: options.delayMs }), asNothing);
  }

  /** Makes a lease end this long from now. */
  qExtend(queue: Key, receipt: string, leaseMs: number): Command<void> {
    return write(['QEXTEND', queue, receipt, leaseMs], asNothing);
  }

  /** The number of jobs in each state, and the ages of the oldest. */
  qStats(queue: Key): Command<QueueStats> {
    return read(['QSTATS', queue], asFields(asReply));
  }

  /** Dead letters in the order pushed, 100 by default. For the next page, give the last id as `after`. */
  qDead(queue: Key, options: { after?: string; count?: number } = {}): Command<DeadLetter<Value>[]> {
    checkOptions(options, ['after', 'count']);
    const args = withWords(['QDEAD', queue], { AFTER: options.after, COUNT: options.count });
    return read(args, listOf(asFields(this.codec.value)));
  }

  /** Gives dead letters all their attempts again, and says how many it found. */
  qReplay(queue: Key, ids: readonly string[] | 'all'): Command<number> {
    return clearing('QREPLAY', queue, ids);
  }

  /** Deletes dead letters, and says how many it found. */
  qDrop(queue: Key, ids: readonly string[] | 'all'): Command<number> {
    return clearing('QDROP', queue, ids);
  }
}
