import {
  type Argument,
  type Command,
  type Decode,
  EXPIRING,
  nameOf,
  park,
  type Reply,
  write,
} from '../command.js';
import { asReply } from '../replies.js';

/** These end through CANCEL, however they were sent. */
const PARKING_COMMANDS = new Set([
  'BLPOP',
  'BRPOP',
  'BLMOVE',
  'BRPOPLPUSH',
  'BLMPOP',
  'BZPOPMIN',
  'BZPOPMAX',
  'BZMPOP',
  'QTAKE',
  'WAIT',
  'REPLAWAIT',
]);

/** After a raw MULTI, for one, other callers' commands would be queued and never run. */
const CHANGES_CONNECTION =
  /^([KMPS]?(UN)?SUBSCRIBE|(UN)?LIVE|RESUME|JOIN|LEAVE|MULTI|EXEC|DISCARD|(UN)?WATCH|HELLO|AUTH|RESET|QUIT)$/i;

/** A command given by name. It may be one that this client has never heard of, so it counts as a write. */
export function rawCommand<T>(name: string, args: readonly Argument[], decode: Decode<T>): Command<T> {
  const request = [name.toUpperCase() === EXPIRING ? EXPIRING : name, ...args];
  return PARKING_COMMANDS.has(nameOf(request).toUpperCase())
    ? park(request, decode, Infinity)
    : write(request, decode);
}

/** A raw command for a connection that other callers use too. */
export function sharedRawCommand(name: string, args: readonly Argument[]): Command<Reply> {
  // Bytes that spell a name would pass the test below.
  if (typeof name !== 'string') throw new TypeError("A command's name must be text");
  if (CHANGES_CONNECTION.test(name)) {
    throw new TypeError(`call cannot send ${name}: it changes a connection that other commands share`);
  }
  return rawCommand(name, args, asReply);
}
