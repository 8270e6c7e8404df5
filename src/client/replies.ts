/** Readers for the shapes that replies come in. */
import type { Decode, Reply } from './command.js';
import { ContractError, DecodeError, OutOfMemoryError, ReplyError } from './errors.js';

// By default a decoder replaces bad bytes and strips a leading U+FEFF. Both would change a stored value.
const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function asText(reply: unknown): string {
  try {
    return utf8.decode(reply as Uint8Array);
  } catch {
    throw new TypeError('it is not UTF-8 text, so read it through bytes()');
  }
}

/** A copy: cbor-x hands out views of the frame, which hold other replies and keep them all alive. */
export function asBytes(reply: unknown): Uint8Array {
  return new Uint8Array(reply as Uint8Array);
}

/** cbor-x reads every integer past 32 bits as a bigint, although most of those fit a number. */
export function asInteger(reply: unknown): number | bigint {
  if (typeof reply !== 'bigint') return reply as number;
  const rounded = Number(reply);
  return Number.isSafeInteger(rounded) ? rounded : reply;
}

export function asNumber(reply: unknown): number {
  const integer = asInteger(reply);
  if (typeof integer === 'bigint') throw new RangeError(`${integer} does not fit a number`);
  return integer;
}

/** A float that the server sends as a byte string. */
export function asFloatText(reply: unknown): number {
  return Number(asText(reply).replace('inf', 'Infinity'));
}

export function asFlag(reply: unknown): boolean {
  return reply === 1;
}

export function asStatus(reply: unknown): string {
  return reply as string;
}

export function asNothing(): void {}

export function asReply(reply: unknown): Reply {
  if (reply === null || typeof reply !== 'object') return asInteger(reply);
  if (reply instanceof Uint8Array) return asBytes(reply);
  if (Array.isArray(reply)) return reply.map(asReply);
  return mapOf(asReply, asReply)(reply);
}

export function orNull<T>(decode: Decode<T>): Decode<T | null> {
  return (reply) => (reply === null ? null : decode(reply));
}

/** A null reply reads as an empty list, which is what a missing key is to every list command. */
export function listOf<T>(decode: Decode<T>): Decode<T[]> {
  return (reply) => (reply === null ? [] : (reply as unknown[]).map((item) => decode(item)));
}

export function mapOf<K, V>(asKey: Decode<K>, asValue: Decode<V>): Decode<Map<K, V>> {
  return (reply) => {
    const map = new Map<K, V>();
    for (const [key, value] of reply as Map<unknown, unknown>) map.set(asKey(key), asValue(value));
    return map;
  };
}

export interface Refusal {
  readonly code: string;
  readonly message: string;
}

/** Undefined for any other reply. A hash cannot pass for an error, since its fields are bytes and not text. */
export function refusalIn(reply: unknown): Refusal | undefined {
  if (!(reply instanceof Map && reply.has('code'))) return undefined;
  return { code: reply.get('code'), message: String(reply.get('message')) };
}

export function refused(commandName: string, { code, message }: Refusal): ReplyError {
  if (code !== 'CONTRACT' && code !== 'OOM') return new ReplyError(code, message);
  // The server's words are about one key, and leave open what became of the rest.
  const outcome =
    commandName === 'EXEC' ? 'No step of the transaction ran' : `${commandName} changed nothing`;
  const Named = code === 'OOM' ? OutOfMemoryError : ContractError;
  return new Named(code, `${message.replace(/\.$/, '')}. ${outcome}`);
}

export function unreadable(commandName: string, reply: unknown, cause: unknown): DecodeError {
  const message = `${commandName} ran, but its reply cannot be read: ${(cause as Error).message}`;
  return new DecodeError(message, asReply(reply), { cause });
}
