import { type Argument, type Command, float, type Key, keyword, many, read, write } from '../command.js';
import { checkFlag, checkOptions } from '../options.js';
import { asFlag, asFloatText, asInteger, asNothing, asNumber, asText, listOf, orNull } from '../replies.js';
import { type Entries, withEntries } from './entries.js';
import { Family } from './family.js';
import {
  chooseLifetime,
  creating,
  type DefaultLifetime,
  expiring,
  type FixedLifetime,
  type Keep,
  type KeepOnly,
  LIFETIME_OPTIONS,
  optionsOf,
  replacing,
  withFixedLifetime,
  withTimes,
  type WriteOptions,
} from './lifetime.js';

interface Conditions<Input> extends Keep {
  /** Write only if the key is absent (NX), or only if it is present (XX). */
  when?: 'absent' | 'present';
  /** Write only if the key has not changed since `getV` gave this version. */
  ifVersion?: string;
  /** Write only if the key holds the same bytes as this value. */
  ifEquals?: Input;
}

type SetOptions<Input, HasDefault extends boolean> =
  | WriteOptions<HasDefault, Conditions<Input>>
  | (KeepOnly & ({ when: 'present' } | { ifVersion: string } | { ifEquals: Input }));

const SET_OPTIONS = [...LIFETIME_OPTIONS, 'when', 'ifVersion', 'ifEquals'];
const CONDITIONS = { absent: 'NX', present: 'XX' };

const wasWritten = (reply: unknown): boolean => reply !== null;

/** `{ ifVersion: found?.version }` must not turn into a write with no condition. */
function isGiven<Input>(options: Conditions<Input>, name: 'ifVersion' | 'ifEquals'): boolean {
  if (!(name in options)) return false;
  if (options[name] !== undefined) return true;
  throw new TypeError(`${name} is undefined. To write only a new key, use when: 'absent'`);
}

function setArgs<Input>(
  key: Key,
  value: Input,
  given: unknown,
  encode: (value: Input) => Argument,
  fallback: DefaultLifetime | undefined,
): Argument[] {
  const options = optionsOf<Conditions<Input>>(given, SET_OPTIONS);
  const { when } = options;
  const byVersion = isGiven(options, 'ifVersion');
  const byValue = isGiven(options, 'ifEquals');
  if (Number(when !== undefined) + Number(byVersion) + Number(byValue) > 1) {
    throw new TypeError('Give at most one of when, ifVersion and ifEquals');
  }
  const lifetime = chooseLifetime('SET', options, fallback, !(when === 'present' || byVersion || byValue));
  const args: Argument[] = ['SET', key, encode(value)];
  if (when !== undefined) args.push(keyword('when', when, CONDITIONS));
  if (byVersion) args.push('IFVERSION', options.ifVersion as string);
  if (byValue) args.push('IFEQ', encode(options.ifEquals as Input));
  if (!lifetime.keepTtl) return withTimes(args, lifetime);
  args.push('KEEPTTL');
  return expiring(args, lifetime);
}

export class StringCommands<Value, Input, Name, HasDefault extends boolean> extends Family<
  Value,
  Input,
  Name
> {
  /** The value, or null if the key is absent. */
  get(key: Key): Command<Value | null> {
    return read(['GET', key], this.codec.valueOrNull);
  }

  /** The value and its version, for `set` with `ifVersion`, or null if the key is absent. */
  getV(key: Key): Command<{ value: Value; version: string } | null> {
    return read(
      ['GETV', key],
      orNull((reply) => {
        const [value, version] = reply as unknown[];
        return { value: this.codec.value(value), version: asText(version) };
      }),
    );
  }

  /** Stores a value with a lifetime, or with `{ permanent: true }`. False if a condition prevented it. */
  set(key: Key, value: Input, options: SetOptions<Input, HasDefault>): Command<boolean> {
    return write(setArgs(key, value, options, this.codec.encode, this.lifetime), wasWritten);
  }

  /** `set` with `when: 'absent'`. */
  setNx(key: Key, value: Input, lifetime: WriteOptions<HasDefault>): Command<boolean> {
    const options = { ...optionsOf(lifetime), when: 'absent' };
    return write(setArgs(key, value, options, this.codec.encode, this.lifetime), wasWritten);
  }

  /** Stores a value for some seconds. */
  setEx(key: Key, seconds: number, value: Input): Command<void> {
    return write(['SETEX', key, seconds, this.codec.encode(value)], asNothing);
  }

  /** Stores a value for some milliseconds. */
  pSetEx(key: Key, milliseconds: number, value: Input): Command<void> {
    return write(['PSETEX', key, milliseconds, this.codec.encode(value)], asNothing);
  }

  /** Like `set`, but gives the value that was there before. */
  getSet(key: Key, value: Input, options: SetOptions<Input, HasDefault>): Command<Value | null> {
    return write(
      [...setArgs(key, value, options, this.codec.encode, this.lifetime), 'GET'],
      this.codec.valueOrNull,
    );
  }

  /** Reads a value and gives it a new lifetime. */
  getEx(key: Key, lifetime: FixedLifetime): Command<Value | null> {
    return write(withFixedLifetime(['GETEX', key], lifetime), this.codec.valueOrNull);
  }

  /** Reads a value and deletes it. */
  getDel(key: Key): Command<Value | null> {
    return write(['GETDEL', key], this.codec.valueOrNull);
  }

  /**
   * The values of several keys at one moment, with null for each that holds no string. In a cluster they must share a
   * slot, unless `split` lets each slot be read at a moment of its own.
   */
  mGet(keys: readonly Key[], options?: { split?: boolean }): Command<(Value | null)[]> {
    const command = read(['MGET', ...many(keys)], listOf(this.codec.valueOrNull));
    // As the callback of `map`, it is given an index.
    if (options === undefined || typeof options === 'number') return command;
    checkOptions(options, ['split']);
    return { ...command, splits: checkFlag('split', options.split) };
  }

  /** Stores several values at once, all with the same lifetime. */
  mSet(entries: Entries<Input>, lifetime: WriteOptions<HasDefault, unknown>): Command<void> {
    return write(
      replacing(withEntries(['MSET'], entries, this.codec.encode), lifetime, this.lifetime),
      asNothing,
    );
  }

  /** Like `mSet`, but stores nothing and gives false if any of the keys exists. */
  mSetNx(entries: Entries<Input>, lifetime: WriteOptions<HasDefault>): Command<boolean> {
    return write(
      creating(withEntries(['MSETNX'], entries, this.codec.encode), lifetime, this.lifetime),
      asFlag,
    );
  }

  /** Adds one. The new count is a bigint only when a number could not hold it exactly. */
  incr(key: Key, lifetime: WriteOptions<HasDefault>): Command<number | bigint> {
    return write(creating(['INCR', key], lifetime, this.lifetime), asInteger);
  }

  /** Subtracts one. The new count is a bigint only when a number could not hold it exactly. */
  decr(key: Key, lifetime: WriteOptions<HasDefault>): Command<number | bigint> {
    return write(creating(['DECR', key], lifetime, this.lifetime), asInteger);
  }

  /** Adds an integer. The new count is a bigint only when a number could not hold it exactly. */
  incrBy(key: Key, increment: number | bigint, lifetime: WriteOptions<HasDefault>): Command<number | bigint> {
    return write(creating(['INCRBY', key, increment], lifetime, this.lifetime), asInteger);
  }

  /** Subtracts an integer. The new count is a bigint only when a number could not hold it exactly. */
  decrBy(key: Key, decrement: number | bigint, lifetime: WriteOptions<HasDefault>): Command<number | bigint> {
    return write(creating(['DECRBY', key, decrement], lifetime, this.lifetime), asInteger);
  }

  /** Adds a floating-point number and gives the sum. */
  incrByFloat(key: Key, increment: number, lifetime: WriteOptions<HasDefault>): Command<number> {
    return write(creating(['INCRBYFLOAT', key, float(increment)], lifetime, this.lifetime), asFloatText);
  }

  /** Appends text or bytes, never CBOR, and gives the new length in bytes. */
  append(key: Key, suffix: string | Uint8Array, lifetime: WriteOptions<HasDefault>): Command<number> {
    return write(creating(['APPEND', key, suffix], lifetime, this.lifetime), asNumber);
  }

  /** The length in bytes, or 0 if the key is absent. */
  strLen(key: Key): Command<number> {
    return read(['STRLEN', key], asNumber);
  }

  /** The bytes from `start` to `end`, both included. Negative offsets count from the end. */
  getRange(key: Key, start: number, end: number): Command<Name> {
    return read(['GETRANGE', key, start, end], this.codec.name);
  }

  /** Overwrites from a byte offset, padding with zeros, and gives the new length in bytes. */
  setRange(
    key: Key,
    offset: number,
    part: string | Uint8Array,
    lifetime: WriteOptions<HasDefault>,
  ): Command<number> {
    return write(creating(['SETRANGE', key, offset, part], lifetime, this.lifetime), asNumber);
  }
}
