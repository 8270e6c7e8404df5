import type { Codec } from '../codecs.js';
import {
  type Argument,
  type Command,
  type Decode,
  type Key,
  many,
  type OneOrMany,
  park,
} from '../command.js';
import { checkOptions } from '../options.js';
import { orNull } from '../replies.js';
import { Family } from './family.js';
import {
  chooseLifetime,
  type DefaultLifetime,
  expiring,
  type Keep,
  LIFETIME_OPTIONS,
  optionsOf,
  type WriteOptions,
} from './lifetime.js';
import { asMultiPop, type End, moveArgs, multiPopArgs } from './lists.js';
import { asKeyedScored, asScoredMultiPop, type Extreme, type Scored, scoredMultiPopArgs } from './scores.js';

export interface WaitOptions {
  /** Give null after this long without an element. By default the wait has no limit. */
  waitMs?: number;
}

const MOVE_OPTIONS = [...LIFETIME_OPTIONS, 'waitMs'];

export function waitOf(options: WaitOptions = {}, known = ['waitMs']): number {
  checkOptions(options, known);
  const { waitMs = Infinity } = options;
  // The protocol reads 0 as "for ever", the opposite of what a caller whose time has run out means.
  if (!(waitMs > 0)) throw new TypeError('waitMs must be above 0. Leave it out to wait without limit');
  return Math.ceil(waitMs);
}

export const inSeconds = (waitMs: number): number => (waitMs === Infinity ? 0 : waitMs / 1000);

function asPop<Value, Name>(codec: Codec<Value, never, Name>): Decode<{ key: Name; value: Value } | null> {
  return orNull((reply) => {
    const [key, value] = reply as unknown[];
    return { key: codec.name(key), value: codec.value(value) };
  });
}

function blockingMove<T>(
  args: Argument[],
  given: unknown,
  fallback: DefaultLifetime | undefined,
  decode: Decode<T>,
): Command<T> {
  const options = optionsOf<WaitOptions>(given, MOVE_OPTIONS);
  const waitMs = waitOf(options, MOVE_OPTIONS);
  const lifetime = chooseLifetime(args[0], options, fallback);
  return park(expiring([...args, inSeconds(waitMs)], lifetime), decode, waitMs);
}

export class BlockingCommands<Value, Input, Name, HasDefault extends boolean> extends Family<
  Value,
  Input,
  Name
> {
  /** Takes the leftmost element of the first list that has one, waiting for it if need be. */
  blPop(keys: OneOrMany<Key>, options?: WaitOptions): Command<{ key: Name; value: Value } | null> {
    const waitMs = waitOf(options);
    return park(['BLPOP', ...many(keys), inSeconds(waitMs)], asPop(this.codec), waitMs);
  }

  /** Takes the rightmost element of the first list that has one, waiting for it if need be. */
  brPop(keys: OneOrMany<Key>, options?: WaitOptions): Command<{ key: Name; value: Value } | null> {
    const waitMs = waitOf(options);
    return park(['BRPOP', ...many(keys), inSeconds(waitMs)], asPop(this.codec), waitMs);
  }

  /** Like `lMove`, but waits for an element. The destination's lifetime starts when the element arrives. */
  blMove(
    source: Key,
    destination: Key,
    from: End,
    to: End,
    options: WriteOptions<HasDefault, Keep & WaitOptions>,
  ): Command<Value | null> {
    const args = ['BLMOVE', ...moveArgs(source, destination, from, to)];
    return blockingMove(args, options, this.lifetime, this.codec.valueOrNull);
  }

  /** `blMove` from the right of the source to the left of the destination. */
  brPopLPush(
    source: Key,
    destination: Key,
    options: WriteOptions<HasDefault, Keep & WaitOptions>,
  ): Command<Value | null> {
    return blockingMove(['BRPOPLPUSH', source, destination], options, this.lifetime, this.codec.valueOrNull);
  }

  /** Like `lmPop`, but waits for an element. */
  blmPop(
    keys: OneOrMany<Key>,
    from: End,
    options?: WaitOptions & { count?: number },
  ): Command<{ key: Name; values: Value[] } | null> {
    const waitMs = waitOf(options, ['waitMs', 'count']);
    const args = ['BLMPOP', inSeconds(waitMs), ...multiPopArgs(keys, from, options?.count)];
    return park(args, asMultiPop(this.codec), waitMs);
  }

  /** Takes the lowest member of the first sorted set that has one, waiting for it if need be. */
  bzPopMin(keys: OneOrMany<Key>, options?: WaitOptions): Command<({ key: Name } & Scored<Value>) | null> {
    const waitMs = waitOf(options);
    return park(['BZPOPMIN', ...many(keys), inSeconds(waitMs)], asKeyedScored(this.codec), waitMs);
  }

  /** Takes the highest member of the first sorted set that has one, waiting for it if need be. */
  bzPopMax(keys: OneOrMany<Key>, options?: WaitOptions): Command<({ key: Name } & Scored<Value>) | null> {
    const waitMs = waitOf(options);
    return park(['BZPOPMAX', ...many(keys), inSeconds(waitMs)], asKeyedScored(this.codec), waitMs);
  }

  /** Like `zmPop`, but waits for a member. */
  bzmPop(
    keys: OneOrMany<Key>,
    from: Extreme,
    options?: WaitOptions & { count?: number },
  ): Command<{ key: Name; members: Scored<Value>[] } | null> {
    const waitMs = waitOf(options, ['waitMs', 'count']);
    const args = ['BZMPOP', inSeconds(waitMs), ...scoredMultiPopArgs(keys, from, options?.count)];
    return park(args, asScoredMultiPop(this.codec), waitMs);
  }
}
