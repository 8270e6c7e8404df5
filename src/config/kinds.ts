// The kinds of value that a setting can hold. Each kind checks a value, and reads one from the text of a flag or a
// variable. Messages complete the sentence "<setting> ...".

import { isIP } from 'node:net';
import { resolve } from 'node:path';
import bytes from 'bytes';
import ms from 'ms';
import { z } from 'zod';
import { HISTORY_RULE, MAX_HISTORY_COUNT, MAX_HISTORY_RULES } from './history-rule.js';

export interface Kind<Schema extends z.ZodType = z.ZodType> {
  readonly schema: Schema;
  /** What the value looks like in help. A switch has none. */
  readonly placeholder?: string;
  readonly choices?: readonly string[];
  /** A list's flag can be repeated. */
  readonly isList?: boolean;
  /** Text that cannot be read comes back unchanged, so that the schema refuses it with its usual message. */
  fromText(text: string): unknown;
}

export function wholeNumber(min: number, max: number): Kind<z.ZodType<number, number>> {
  const error = `must be a whole number from ${min} to ${max}`;
  return {
    schema: z
      .number({ error })
      .refine((value) => Number.isInteger(value) && value >= min && value <= max, { error }),
    placeholder: 'number',
    fromText: (text) => ((min < 0 ? /^-?\d+$/ : /^\d+$/).test(text) ? Number(text) : text),
  };
}

export function portOrOff(): Kind<z.ZodType<number | 'off', number | 'off'>> {
  const { schema, fromText } = wholeNumber(0, 65535);
  const error = 'must be a whole number from 0 to 65535, or off';
  return {
    schema: z.custom<number | 'off'>((value) => value === 'off' || schema.safeParse(value).success, {
      error,
    }),
    placeholder: 'number',
    fromText: (text) => fromText(text.toLowerCase()),
  };
}

export function oneOf<const Choice extends string>(...choices: Choice[]): Kind<z.ZodType<Choice, Choice>> {
  return {
    schema: z.enum(choices, { error: `must be one of ${choices.join(', ')}` }),
    placeholder: 'name',
    choices,
    fromText: (text) => text.toLowerCase(),
  };
}

export function onOrOff(): Kind<z.ZodType<boolean, boolean>> {
  const words = z.stringbool();
  return {
    schema: z.boolean({ error: 'must be true or false' }),
    fromText: (text) => words.safeParse(text).data ?? text,
  };
}

/** Empty text is none. A relative path starts from the working directory. */
export function optionalPath(placeholder: string): Kind<z.ZodType<string | undefined, string>> {
  return {
    schema: z
      .string({ error: 'must be a path' })
      .transform((text) => (text === '' ? undefined : resolve(text))),
    placeholder,
    fromText: (text) => text,
  };
}

// bytes.parse reads the leading digits of anything, so "10 bananas" would be 10 bytes. A fraction needs a unit, and
// exactly three decimals are refused, because "1.024mb" is a thousand times more in half the world.
const SIZE = /^(\d+ *b?|\d+(\.(\d{1,2}|\d{4,}))? *[kmgt]i?b)$/i;

function parseSize(value: number | string): number {
  if (typeof value === 'number') return value;
  const text = value.trim();
  return SIZE.test(text) ? (bytes.parse(text.replace(/i/i, '')) ?? NaN) : NaN;
}

export function size(min: string, max?: string): Kind<z.ZodType<number, number | string>> {
  const error = 'must be a whole number of bytes, or a number with kb, mb or gb, such as 512mb or 1.5gb';
  const range = max === undefined ? `must be at least ${min}` : `must be from ${min} to ${max}`;
  const minBytes = parseSize(min);
  const maxBytes = max === undefined ? Infinity : parseSize(max);
  return {
    schema: z
      .union([z.number(), z.string()], { error })
      .transform(parseSize)
      .refine(Number.isSafeInteger, { error, abort: true })
      .refine((sizeBytes) => sizeBytes >= minBytes && sizeBytes <= maxBytes, { error: range }),
    placeholder: 'size',
    fromText: (text) => text,
  };
}

// ms reads a bare number as milliseconds and "1M" as a minute, where the writer may have meant seconds or a month.
// Three decimals are refused as they are in a size.
const UNCLEAR_DURATION = /^$|[\d.]$|[\d ]M$|\.\d{3}(?!\d)/;

function parseDuration(value: string): number {
  const text = value.trim();
  return UNCLEAR_DURATION.test(text) ? NaN : (ms(text as ms.StringValue) ?? NaN);
}

/** A length of time, in whole milliseconds. */
export function duration(min: ms.StringValue, max: ms.StringValue): Kind<z.ZodType<number, string>> {
  const error = 'must be a number with a unit, in quotes, such as "500ms", "45s", "30m", "24h" or "7d"';
  return {
    schema: z
      .string({ error })
      .transform(parseDuration)
      .refine(Number.isFinite, { error, abort: true })
      .refine((timeMs) => timeMs >= ms(min) && timeMs <= ms(max), { error: `must be from ${min} to ${max}` })
      .transform(Math.round),
    placeholder: 'duration',
    fromText: (text) => text,
  };
}

/** The same as text, such as `500ms`, so that it can be given again: a bare number would be refused. */
export function durationText(
  min: ms.StringValue,
  max: ms.StringValue,
): Kind<z.ZodType<`${number}ms`, string>> {
  const kind = duration(min, max);
  return { ...kind, schema: kind.schema.transform((timeMs) => `${timeMs}ms` as const) };
}

// A name whose last label is all digits is a mistyped address, such as 127.0.0.256.
const HOST_NAME = /^([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*$/;

export function hostName(): Kind<z.ZodType<string, string>> {
  const error = 'must be a host name or an IP address, with no scheme, port or wildcard';
  return {
    schema: z
      .string({ error })
      .trim()
      .toLowerCase()
      .transform((text) => text.replace(/^\[(.*)\]$/, '$1'))
      .refine((text) => isIP(text) !== 0 || HOST_NAME.test(text), { error }),
    placeholder: 'host',
    fromText: (text) => text,
  };
}

// "localhost:3000" is a valid URL whose origin is "null", which is also what sandboxed pages of any site send.
function hasOrigin(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const parsed = new URL(text).origin;
  return parsed !== 'null' && !parsed.includes('*');
}

export function origin(): Kind<z.ZodType<string, string>> {
  const error = 'must be an origin such as https://app.example.com, or * alone';
  return {
    schema: z
      .string({ error })
      .trim()
      .refine((text) => text === '*' || hasOrigin(text), { error, abort: true })
      .transform((text) => (text === '*' ? text : new URL(text).origin)),
    placeholder: 'origin',
    fromText: (text) => text,
  };
}

/** A server's address, which comes back with no path. Credentials are refused, since settings are logged. */
export function url(...schemes: [string, string]): Kind<z.ZodType<string, string>> {
  const error = `must be ${schemes.map((scheme) => `${scheme}://HOST:PORT`).join(' or ')}, with nothing else`;
  const isBare = (text: string): boolean => {
    if (!URL.canParse(text)) return false;
    const { protocol, href, origin } = new URL(text);
    return schemes.includes(protocol.slice(0, -1)) && href === `${origin}/`;
  };
  return {
    schema: z
      .string({ error })
      .trim()
      .refine(isBare, { error, abort: true })
      .transform((text) => new URL(text).origin),
    placeholder: 'url',
    fromText: (text) => text,
  };
}

/** Empty text is none. */
function optional(kind: Kind<z.ZodType<string, string>>): Kind<z.ZodType<string | undefined, string>> {
  const schema = z.custom<string>().transform((text, context) => {
    const result = text === '' ? undefined : kind.schema.safeParse(text);
    if (result?.error) context.addIssue(result.error.issues[0].message);
    return result?.data;
  });
  return { ...kind, schema };
}

export function optionalUrl(...schemes: [string, string]): Kind<z.ZodType<string | undefined, string>> {
  return optional(url(...schemes));
}

export function plainName(): Kind<z.ZodType<string, string>> {
  const error =
    'must be up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit';
  const schema = z
    .string({ error })
    .trim()
    .regex(/^[a-z0-9][\w.-]{0,63}$/i, { error });
  return { schema, placeholder: 'name', fromText: (text) => text };
}

export function optionalName(): Kind<z.ZodType<string | undefined, string>> {
  return optional(plainName());
}

export function listOf(item: Kind<z.ZodType<string, string>>): Kind<z.ZodType<string[], readonly string[]>> {
  return {
    schema: z.array(item.schema, { error: 'must be a list' }),
    placeholder: item.placeholder,
    isList: true,
    fromText: (text) => text.split(/[\s,]+/).filter((part) => part !== ''),
  };
}

/** Each comes back with its age in milliseconds, for `readHistoryRule`. */
export function historyRules(): Kind<z.ZodType<string[], readonly string[]>> {
  const error = 'must be pattern=count/age, such as room:*=1000/1h';
  const parts = [wholeNumber(1, MAX_HISTORY_COUNT), durationText('1s', '30d')];
  const rule = z.string({ error }).transform((text, context) => {
    const refuse = (message: string): never => (context.addIssue(message), z.NEVER);
    const [, pattern, ...given] = HISTORY_RULE.exec(text.trim()) ?? [];
    if (pattern === undefined) return refuse(error);
    const [count, age] = parts.map(({ schema, fromText }, index) => schema.safeParse(fromText(given[index])));
    if (!count.success) return refuse(`must have a count from 1 to ${MAX_HISTORY_COUNT}`);
    if (!age.success) return refuse('must have an age from 1s to 30d, with its unit');
    return `${pattern}=${count.data}/${age.data}`;
  });
  const list = listOf({ schema: rule, placeholder: 'pattern=count/age', fromText: (text) => text });
  const tooMany = `must have at most ${MAX_HISTORY_RULES} rules`;
  return {
    ...list,
    schema: list.schema.refine(({ length }) => length <= MAX_HISTORY_RULES, { error: tooMany }),
  };
}
