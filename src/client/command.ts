/**
 * A command as plain data: what to send, how to read the answer and what it may do. The families under
 * commands/ only build these. They know nothing of sockets or promises, so whatever holds a `Command`
 * decides whether to send it now or to queue it with others.
 */

/** Text stands for its UTF-8 bytes, and a number for its decimal text. */
export type Argument = string | Uint8Array | number | bigint;

/** A key, a channel or a pattern. */
export type Key = string | Uint8Array;

export type OneOrMany<T> = T | readonly T[];

/** A reply as the server sent it: stored data as bytes, a status as text, and a bigint only past 2^53. */
export type Reply = Uint8Array | string | number | bigint | boolean | null | Reply[] | Map<Reply, Reply>;

/** Turns what cbor-x read into a method's result, and throws if it cannot. */
export type Decode<T> = (reply: unknown) => T;

export interface Command<T> {
  readonly args: readonly Argument[];
  readonly decode: Decode<T>;
  /** Whether running it may change anything, which decides how a missing reply is reported. */
  readonly writes: boolean;
  /** How long the server may keep it parked: 0 if it never parks, Infinity if without limit. */
  readonly parkMs: number;
  /** Requests that go just before it in the same frame and share its fate: MULTI and the steps, for EXEC. */
  readonly preamble?: readonly (readonly Argument[])[];
  /** An MGET that a cluster may read slot by slot. */
  readonly splits?: boolean;
}

export function read<T>(args: readonly Argument[], decode: Decode<T>): Command<T> {
  return { args, decode, writes: false, parkMs: 0 };
}

export function write<T>(args: readonly Argument[], decode: Decode<T>): Command<T> {
  return { args, decode, writes: true, parkMs: 0 };
}

export function park<T>(args: readonly Argument[], decode: Decode<T>, parkMs: number): Command<T> {
  return { args, decode, writes: true, parkMs };
}

export const EXPIRING = 'EXPIRING';

const EXPIRING_OPTION_LENGTHS = new Map(Object.entries({ NX: 1, EX: 2, PX: 2, EXAT: 2, PXAT: 2, IDLE: 2 }));
const lenient = new TextDecoder();

/** A raw command's words may be bytes, and in any case. */
export function wordAt(args: readonly Argument[], index: number): string {
  const arg = args[index];
  return (arg instanceof Uint8Array ? lenient.decode(arg) : String(arg)).toUpperCase();
}

/** Where the command proper starts: after EXPIRING and its options, if it has them. */
export function nameIndex(args: readonly Argument[]): number {
  if (args[0] !== EXPIRING) return 0;
  for (let index = 1; index < args.length;) {
    const length = EXPIRING_OPTION_LENGTHS.get(wordAt(args, index));
    if (length === undefined) return index;
    index += length;
  }
  return 0;
}

/** The command that the caller asked for, which is the one to name in an error. */
export function nameOf(args: readonly Argument[]): string {
  return args[0] === EXPIRING ? wordAt(args, nameIndex(args)) : (args[0] as string);
}

export function many(keys: OneOrMany<Key>): readonly Key[] {
  return Array.isArray(keys) ? keys : [keys as Key];
}

/** For an argument that is encoded later, by when the caller may have reused its buffer. */
export function copyOf<T extends Argument>(arg: T): T | Uint8Array {
  return arg instanceof Uint8Array ? new Uint8Array(arg) : arg;
}

/** As text, since a float such as 1e20 would be refused as an integer that may have been rounded. */
export function float<Other extends Argument>(value: number | Other): Argument {
  return Number.isFinite(value) ? String(value) : value;
}

/** The protocol's word for one of an option's values. A misspelt value must not read as "not given". */
export function keyword<Choice extends string>(
  option: string,
  choice: Choice,
  keywords: Readonly<Record<Choice, string>>,
): string {
  if (Object.hasOwn(keywords, choice)) return keywords[choice];
  throw new TypeError(`${option} must be one of ${Object.keys(keywords).join(', ')}, not ${String(choice)}`);
}
