/** Where a command belongs. A test holds these lists to the server's command table. */
import { slotOf } from '../../protocol/slots.js';
import { type Argument, type Command, nameIndex, nameOf } from '../command.js';

const setOf = (names: string): ReadonlySet<string> => new Set(names.split(' '));

/** Every node gives the same answer. */
export const ON_ANY_NODE = setOf('PING ECHO TIME COMMAND CLUSTER SELECT EXPIRING');
/** Each node has a part of the answer. */
const ON_MANY_NODES = setOf('DBSIZE KEYS SCAN RANDOMKEY FLUSHALL FLUSHDB PUBSUB WAIT');
/** The answer is about one node, and would pass for the cluster's. */
export const ON_ONE_NODE = setOf(
  'INFO CONFIG CLIENT CANCEL KEYSAMPLE SAVE BGSAVE BGREWRITEAOF LASTSAVE ENTRYLOCKS LARGEKEYS LOCKTRACE NAMESPACE ' +
    'PARKED SLOWLOG TIMINGS ROLE READONLY READWRITE REPLICAOF REPLPOSITION REPLAWAIT REPLSYNC REPLACK',
);
/** The first argument is a channel, which has a slot as a key does. */
export const ON_CHANNEL = setOf('PUBLISH SPUBLISH MEMBERS');
/** Cursors, versions and members are each node's own, and a touch is meant for the primary. */
export const NOT_ON_REPLICAS = setOf('GETV HSCAN SSCAN ZSCAN TOUCH MEMBERS');
export const SEVERAL_KEYS = setOf(
  'MGET MSET MSETNX DEL UNLINK EXISTS TOUCH RENAME RENAMENX COPY LMOVE RPOPLPUSH LMPOP SMOVE SUNION SINTER SDIFF ' +
    'SINTERCARD SUNIONSTORE SINTERSTORE SDIFFSTORE ZUNION ZINTER ZDIFF ZINTERCARD ZUNIONSTORE ZINTERSTORE ZDIFFSTORE ' +
    'ZRANGESTORE ZMPOP BLPOP BRPOP BLMOVE BRPOPLPUSH BLMPOP BZPOPMIN BZPOPMAX BZMPOP EXEC',
);
const KEY_SECOND = setOf('OBJECT MEMORY SINTERCARD ZUNION ZINTER ZDIFF ZINTERCARD LMPOP ZMPOP');
/** Their timeout comes first. */
const KEY_THIRD = setOf('BLMPOP BZMPOP');

const utf8 = new TextEncoder();
const scratch = new Uint8Array(3 * 256);

export const upperNameOf = (args: readonly Argument[]): string => nameOf(args).toUpperCase();

export const isKeyless = (name: string): boolean =>
  ON_ANY_NODE.has(name) || ON_MANY_NODES.has(name) || ON_ONE_NODE.has(name);

export function firstKeyAt(name: string): number {
  return KEY_SECOND.has(name) ? 2 : KEY_THIRD.has(name) ? 3 : 1;
}

/** Whatever is no key gets some slot, and is refused as it is sent. */
export function slotOfKey(key: Argument | undefined): number {
  if (key instanceof Uint8Array) return slotOf(key);
  const text = typeof key === 'object' ? '' : String(key);
  if (text.length * 3 > scratch.length) return slotOf(utf8.encode(text));
  return slotOf(scratch, 0, utf8.encodeInto(text, scratch).written);
}

/** That of the first key. It is the server that refuses keys of several slots. */
export function slotOfRequest(args: readonly Argument[], name = upperNameOf(args)): number {
  return slotOfKey(args[nameIndex(args) + firstKeyAt(name)]);
}

export function slotOfTransaction(preamble: NonNullable<Command<unknown>['preamble']>): number {
  const steps = preamble.slice(1).filter((args) => !ON_ANY_NODE.has(upperNameOf(args)));
  const keyless = steps.map(upperNameOf).find(isKeyless);
  if (keyless)
    throw new TypeError(`In a cluster, ${keyless} cannot be a step: a transaction runs on one node`);
  const first = steps.find((args) => !ON_CHANNEL.has(upperNameOf(args))) ?? steps[0];
  return first ? slotOfRequest(first) : 0;
}

/** A blocking command with what is left of its wait. */
export function afterWaiting<T>(command: Command<T>, waitedMs: number): Command<T> {
  const args = [...command.args];
  const name = upperNameOf(args);
  const at = KEY_THIRD.has(name)
    ? nameIndex(args) + 1
    : name === 'QTAKE'
      ? nameIndex(args) + 2
      : args.length - 1;
  const given = args[at];
  const waitMs = 1000 * Number(given instanceof Uint8Array ? new TextDecoder().decode(given) : given);
  // 0 stands for no limit.
  if (waitMs > 0) args[at] = Math.max(1, Math.ceil(waitMs - waitedMs)) / 1000;
  return { ...command, args };
}
