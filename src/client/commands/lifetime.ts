/**
 * How long a written key lives. Callers must choose, for the write or for their view, because a forgotten
 * lifetime is a slow leak. SET and GETEX have words for it. Other writes go behind the prefix EXPIRING.
 */
import { type Argument, EXPIRING } from '../command.js';
import { checkCount, checkOptions } from '../options.js';

interface Parts {
  /** Expire this many milliseconds from now. */
  ttlMs: number;
  /** Expire at this Unix time in milliseconds. */
  expiresAtMs: number;
  /** Expire once unused for this many milliseconds, or at the fixed deadline if that comes first. */
  idleMs: number;
  /**
   * Give no lifetime. A write that replaces the value (`set`, `getSet`, `update`, `mSet`, a `…Store` method)
   * removes any that the key has, unless `keepTtl` is set. One that changes it in place leaves that, and `persist`
   * removes it.
   */
  permanent: true;
}

type Only<Names extends keyof Parts> = Pick<Parts, Names> & {
  [Other in Exclude<keyof Parts, Names>]?: never;
};

export type FixedLifetime = Only<'ttlMs'> | Only<'expiresAtMs'> | Only<'permanent'>;

type Timed =
  | Only<'ttlMs'>
  | Only<'expiresAtMs'>
  | Only<'idleMs'>
  | Only<'ttlMs' | 'idleMs'>
  | Only<'expiresAtMs' | 'idleMs'>;

export type Lifetime = Timed | Only<'permanent'>;

/** Without `object`, a stray text or number would pass for it. */
type Unstated = object & Only<never>;

export interface Keep {
  /**
   * A key that has a lifetime keeps it, and only one that has none gets this one. By default each write replaces
   * the whole lifetime: `ttlMs` drops an idle time, and `idleMs` a fixed deadline.
   *
   * It is a `TypeError` in `mSet` and the `…Store` methods. In a copy or a rename, it is the source's lifetime that
   * is kept. It may stand alone in a write that cannot create the key: one with `when: 'present'`, `ifVersion` or
   * `ifEquals`.
   */
  keepTtl?: boolean;
}

/** What a view gives to the writes that state none. */
export type DefaultLifetime = Lifetime & Keep;

/** The last argument of a write that can create a key. `void` lets a view with a default leave it out. */
export type WriteOptions<HasDefault extends boolean, Others = Keep> =
  (Lifetime & Others) | ([HasDefault] extends [true] ? (Unstated & Others) | void : never);

/** In place of a lifetime, for a write whose condition keeps it from creating the key. */
export type KeepOnly = Unstated & { keepTtl: true };

/** For a copy or a rename, which needs none. It does not take `permanent`. */
export type CarryOptions = (Timed & Keep) | (Unstated & { keepTtl?: never });

/** Any of the above, or whatever an untyped caller gave. */
type Stated = Partial<Parts> & Keep;

export const FIXED_LIFETIME_OPTIONS = ['ttlMs', 'expiresAtMs', 'permanent'];
export const LIFETIME_OPTIONS = [...FIXED_LIFETIME_OPTIONS, 'idleMs', 'keepTtl'];

const CHOICES = '{ ttlMs }, { expiresAtMs }, { idleMs } or { permanent: true }';
const NO_OPTIONS = {};

/** A write's last argument, checked for unknown names. */
export function optionsOf<Others = Keep>(given: unknown, known = LIFETIME_OPTIONS): Stated & Others {
  if (given === undefined) return NO_OPTIONS as Stated & Others;
  checkOptions(given as object, known);
  return given as Stated & Others;
}

function statesNone({ ttlMs, expiresAtMs, idleMs, permanent }: Stated): boolean {
  return ttlMs === undefined && expiresAtMs === undefined && idleMs === undefined && permanent === undefined;
}

function checkStated(lifetime: Stated): Stated {
  const { ttlMs, expiresAtMs, idleMs, permanent } = lifetime;
  if (ttlMs !== undefined) checkCount('ttlMs', ttlMs, 1, Number.MAX_SAFE_INTEGER);
  if (expiresAtMs !== undefined) checkCount('expiresAtMs', expiresAtMs, 1, Number.MAX_SAFE_INTEGER);
  if (idleMs !== undefined) checkCount('idleMs', idleMs, 1, Number.MAX_SAFE_INTEGER);
  const timed = ttlMs !== undefined || expiresAtMs !== undefined || idleMs !== undefined;
  if ((timed ? permanent : permanent !== true) || (ttlMs !== undefined && expiresAtMs !== undefined)) {
    throw new TypeError(`Give exactly one lifetime: ${CHOICES}. Only idleMs may join one of the first two`);
  }
  return lifetime;
}

/** A copy, so that a view is not changed through the caller's object. */
export function checkDefault(given: DefaultLifetime | undefined): DefaultLifetime | undefined {
  if (given === undefined) return undefined;
  const { ttlMs, expiresAtMs, idleMs, permanent, keepTtl } = checkStated(optionsOf(given));
  return { ttlMs, expiresAtMs, idleMs, permanent, keepTtl } as DefaultLifetime;
}

/** The write's own lifetime, which replaces the view's as a whole, or else the view's. */
export function chooseLifetime(
  name: Argument,
  options: Stated,
  fallback: DefaultLifetime | undefined,
  canCreate = true,
): Stated {
  if (!statesNone(options)) return checkStated(options);
  const { keepTtl } = options;
  if (keepTtl && !canCreate) return { permanent: true, keepTtl };
  if (fallback) return keepTtl === undefined ? fallback : { ...fallback, keepTtl };
  throw new TypeError(
    `${name} can create a key, so its last argument needs a lifetime${keepTtl ? ' beside keepTtl' : ''}: ` +
      `${CHOICES}. To state it once, use with({ lifetime })`,
  );
}

/** Appends the words that SET, GETEX and EXPIRING share. */
export function withTimes(args: Argument[], { ttlMs, expiresAtMs, idleMs }: Stated): Argument[] {
  if (ttlMs !== undefined) args.push('PX', ttlMs);
  else if (expiresAtMs !== undefined) args.push('PXAT', expiresAtMs);
  if (idleMs !== undefined) args.push('IDLE', idleMs);
  return args;
}

export function withFixedLifetime(args: Argument[], given: FixedLifetime): Argument[] {
  const lifetime = checkStated(optionsOf(given, FIXED_LIFETIME_OPTIONS));
  return lifetime.permanent ? [...args, 'PERSIST'] : withTimes(args, lifetime);
}

export function expiring(args: Argument[], lifetime: Stated): Argument[] {
  if (lifetime.permanent) return args;
  return withTimes(lifetime.keepTtl ? [EXPIRING, 'NX'] : [EXPIRING], lifetime).concat(args);
}

/** For a write that changes a value in place, or creates it. */
export function creating(
  args: Argument[],
  given: unknown,
  fallback: DefaultLifetime | undefined,
): Argument[] {
  return expiring(args, chooseLifetime(args[0], optionsOf(given), fallback));
}

/** For a write that replaces a key, whose lifetime is gone before EXPIRING NX could see it. */
export function replacing(
  args: Argument[],
  given: unknown,
  fallback: DefaultLifetime | undefined,
  known = LIFETIME_OPTIONS,
): Argument[] {
  const lifetime = chooseLifetime(args[0], optionsOf(given, known), fallback);
  if (lifetime.keepTtl) {
    throw new TypeError(`${args[0]} replaces a key and its lifetime. Give it a lifetime without keepTtl`);
  }
  return expiring(args, lifetime);
}

/** For a write whose destination takes the lifetime of its source, unless one is given. */
export function carrying(args: Argument[], given: unknown, known = LIFETIME_OPTIONS): Argument[] {
  const options = optionsOf(given, known);
  if (statesNone(options)) return args;
  if (options.permanent) {
    throw new TypeError(
      `${args[0]} carries the lifetime of its source. To remove that, follow it with persist`,
    );
  }
  return expiring(args, checkStated(options));
}
