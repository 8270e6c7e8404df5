import type { Codec } from '../codecs.js';
import { type Command, type Decode, float, type Key, many, type OneOrMany, read, write } from '../command.js';
import { asFlag, asFloatText, asInteger, asNumber, listOf, mapOf, orNull } from '../replies.js';
import { type Entries, isArgument, withEntries } from './entries.js';
import { Family } from './family.js';
import { creating, type WriteOptions } from './lifetime.js';
import { asScanStep, flatPairsOf, scanArgs, type ScanOptions } from './scan.js';

/** In a union of parameter lists, `void` does not make one optional. */
type Last<HasDefault extends boolean> = [HasDefault] extends [true]
  ? [lifetime?: WriteOptions<true>]
  : [lifetime: WriteOptions<boolean>];

function asEntry<Value, Name>(codec: Codec<Value, never, Name>): Decode<{ field: Name; value: Value }> {
  return (reply) => {
    const [field, value] = reply as unknown[];
    return { field: codec.name(field), value: codec.value(value) };
  };
}

/** Fields are named as keys are. Only their values pass through the view's codec. */
export class HashCommands<Value, Input, Name, HasDefault extends boolean> extends Family<Value, Input, Name> {
  /** Sets one field, or those of an object, a Map or a list of pairs. Gives how many are new. */
  hSet(
    key: Key,
    ...rest: [field: Key, value: Input, ...Last<HasDefault>] | [entries: Entries<Input>, ...Last<HasDefault>]
  ): Command<number> {
    const lifetimeAt = rest.length > 1 && isArgument(rest[0]) ? 2 : 1;
    if (rest.length > lifetimeAt + 1) throw new TypeError('Give several fields as an object, a Map or pairs');
    const { encode } = this.codec;
    const args =
      lifetimeAt === 2
        ? ['HSET', key, rest[0] as Key, encode(rest[1] as Input)]
        : withEntries(['HSET', key], rest[0] as Entries<Input>, encode);
    return write(creating(args, rest[lifetimeAt], this.lifetime), asNumber);
  }

  /** Sets a field. False if it already exists. */
  hSetNx(key: Key, field: Key, value: Input, lifetime: WriteOptions<HasDefault>): Command<boolean> {
    return write(creating(['HSETNX', key, field, this.codec.encode(value)], lifetime, this.lifetime), asFlag);
  }

  /** A field's value, or null. */
  hGet(key: Key, field: Key): Command<Value | null> {
    return read(['HGET', key, field], this.codec.valueOrNull);
  }

  /** The value of each field, or null for one that is absent. */
  hmGet(key: Key, fields: readonly Key[]): Command<(Value | null)[]> {
    return read(['HMGET', key, ...many(fields)], listOf(this.codec.valueOrNull));
  }

  /**
   * Every field and its value. In a Map, no field's name has a special meaning. A hash of more than 2^24 fields,
   * the most that a Map holds, drops the connection, so scan it.
   */
  hGetAll(key: Key): Command<Map<Name, Value>> {
    return read(['HGETALL', key], mapOf(this.codec.name, this.codec.value));
  }

  /** Removes fields and gives how many were there. */
  hDel(key: Key, ...fields: OneOrMany<Key>[]): Command<number> {
    return write(['HDEL', key, ...fields.flat()], asNumber);
  }

  /** The number of fields. */
  hLen(key: Key): Command<number> {
    return read(['HLEN', key], asNumber);
  }

  /** Whether the field exists. */
  hExists(key: Key, field: Key): Command<boolean> {
    return read(['HEXISTS', key, field], asFlag);
  }

  /** The length of a field's value in bytes, or 0. */
  hStrLen(key: Key, field: Key): Command<number> {
    return read(['HSTRLEN', key, field], asNumber);
  }

  /** Adds an integer to a field. The sum is a bigint only when a number could not hold it exactly. */
  hIncrBy(
    key: Key,
    field: Key,
    increment: number | bigint,
    lifetime: WriteOptions<HasDefault>,
  ): Command<number | bigint> {
    return write(creating(['HINCRBY', key, field, increment], lifetime, this.lifetime), asInteger);
  }

  /** Adds a floating-point number to a field and gives the sum. */
  hIncrByFloat(key: Key, field: Key, increment: number, lifetime: WriteOptions<HasDefault>): Command<number> {
    return write(
      creating(['HINCRBYFLOAT', key, field, float(increment)], lifetime, this.lifetime),
      asFloatText,
    );
  }

  /** Every field. */
  hKeys(key: Key): Command<Name[]> {
    return read(['HKEYS', key], listOf(this.codec.name));
  }

  /** Every value. */
  hVals(key: Key): Command<Value[]> {
    return read(['HVALS', key], listOf(this.codec.value));
  }

  /** A random field, or null. */
  hRandField(key: Key): Command<Name | null> {
    return read(['HRANDFIELD', key], orNull(this.codec.name));
  }

  /** Up to `count` distinct random fields. A negative count allows repeats. */
  hRandFieldCount(key: Key, count: number): Command<Name[]> {
    return read(['HRANDFIELD', key, count], listOf(this.codec.name));
  }

  /** Like `hRandFieldCount`, with each field's value. */
  hRandFieldCountWithValues(key: Key, count: number): Command<{ field: Name; value: Value }[]> {
    return read(['HRANDFIELD', key, count, 'WITHVALUES'], listOf(asEntry(this.codec)));
  }

  /** One step of a walk that starts and ends at cursor `'0'`. `hScanIterator` does the whole walk. */
  hScan(
    key: Key,
    cursor: string,
    options?: ScanOptions,
  ): Command<{ cursor: string; entries: { field: Name; value: Value }[] }> {
    const asEntries = flatPairsOf(asEntry(this.codec));
    return read(['HSCAN', key, ...scanArgs(cursor, options)], asScanStep('entries', asEntries));
  }

  /** Like `hScan`, for the fields alone. */
  hScanNoValues(
    key: Key,
    cursor: string,
    options?: ScanOptions,
  ): Command<{ cursor: string; fields: Name[] }> {
    const args = ['HSCAN', key, ...scanArgs(cursor, options), 'NOVALUES'];
    return read(args, asScanStep('fields', listOf(this.codec.name)));
  }
}
