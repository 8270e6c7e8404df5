import { type Command, type Key, type OneOrMany, read, write } from '../command.js';
import { asFlag, asNothing, asNumber, asStatus, asText, listOf, orNull } from '../replies.js';
import { Family } from './family.js';
import { carrying, type CarryOptions, LIFETIME_OPTIONS } from './lifetime.js';
import { asScanStep, scanArgs, type ScanOptions } from './scan.js';

export interface KeyScanOptions extends ScanOptions {
  /** Only keys of this type, as `type` names it. */
  type?: string;
}

const COPY_OPTIONS = [...LIFETIME_OPTIONS, 'replace'];

export class KeyCommands<Value, Input, Name> extends Family<Value, Input, Name> {
  /** Deletes keys and gives how many existed. */
  del(...keys: OneOrMany<Key>[]): Command<number> {
    return write(['DEL', ...keys.flat()], asNumber);
  }

  /** Deletes keys and gives how many existed. */
  unlink(...keys: OneOrMany<Key>[]): Command<number> {
    return write(['UNLINK', ...keys.flat()], asNumber);
  }

  /** How many of the keys exist. */
  exists(...keys: OneOrMany<Key>[]): Command<number> {
    return read(['EXISTS', ...keys.flat()], asNumber);
  }

  /** Marks keys as used and gives how many exist. */
  touch(...keys: OneOrMany<Key>[]): Command<number> {
    return read(['TOUCH', ...keys.flat()], asNumber);
  }

  /** The name of the key's type, such as `string` or `list`, or `none`. */
  type(key: Key): Command<string> {
    return read(['TYPE', key], asStatus);
  }

  /** Valkey's name for the way that the value is stored, such as `listpack`, or null. */
  objectEncoding(key: Key): Command<string | null> {
    return read(['OBJECT', 'ENCODING', key], orNull(asText));
  }

  /** The bytes that the key and its value take, or null. */
  memoryUsage(key: Key): Command<number | null> {
    return read(['MEMORY', 'USAGE', key], orNull(asNumber));
  }

  /** Moves a value to another key, replacing what was there. Its lifetime goes along, unless one is given. */
  rename(source: Key, destination: Key, lifetime?: CarryOptions): Command<void> {
    return write(carrying(['RENAME', source, destination], lifetime), asNothing);
  }

  /** Like `rename`, but does nothing and gives false if the destination exists. */
  renameNx(source: Key, destination: Key, lifetime?: CarryOptions): Command<boolean> {
    return write(carrying(['RENAMENX', source, destination], lifetime), asFlag);
  }

  /**
   * Copies a value, and its lifetime unless one is given. False if the source is absent, or the destination
   * exists and `replace` is not set.
   */
  copy(source: Key, destination: Key, options?: CarryOptions & { replace?: boolean }): Command<boolean> {
    const args = ['COPY', source, destination, ...(options?.replace ? ['REPLACE'] : [])];
    return write(carrying(args, options, COPY_OPTIONS), asFlag);
  }

  /** One step of a walk that starts and ends at cursor `'0'`. `scanIterator` does the whole walk. */
  scan(cursor: string, options: KeyScanOptions = {}): Command<{ cursor: string; keys: Name[] }> {
    const args = ['SCAN', ...scanArgs(cursor, options, ['type'])];
    if (options.type !== undefined) args.push('TYPE', options.type);
    return read(args, asScanStep('keys', listOf(this.codec.name)));
  }

  /** Every key that matches a glob pattern, in one reply. In a cluster it fails if any primary cannot answer. */
  keys(pattern: Key): Command<Name[]> {
    return read(['KEYS', pattern], listOf(this.codec.name));
  }

  /** Some key, or null if there is none. In a cluster it fails if any primary cannot answer. */
  randomKey(): Command<Name | null> {
    return read(['RANDOMKEY'], orNull(this.codec.name));
  }

  /** The number of keys. In a cluster it needs every primary, and counts a key twice while it is being moved. */
  dbSize(): Command<number> {
    return read(['DBSIZE'], asNumber);
  }

  /** Deletes every key. In a cluster, if only some groups were emptied, it rejects with `OutcomeUnknownError`. */
  flushAll(): Command<void> {
    return write(['FLUSHALL'], asNothing);
  }

  /** Deletes every key, as `flushAll` does: there is one database. */
  flushDb(): Command<void> {
    return write(['FLUSHDB'], asNothing);
  }
}
