import { type Argument, type Command, type Key, keyword, read, write } from '../command.js';
import { checkOptions } from '../options.js';
import { asFlag, asNumber } from '../replies.js';
import { Family } from './family.js';

interface ExpireOptions {
  /**
   * Only if the key is `permanent` (NX) or `expiring` (XX), or if the new deadline is `later` (GT) or `sooner` (LT)
   * than its present one. A permanent key counts as expiring last of all. Only the fixed deadline is looked at, not
   * an idle time.
   */
  when?: 'permanent' | 'expiring' | 'later' | 'sooner';
}

const CONDITIONS = { permanent: 'NX', expiring: 'XX', later: 'GT', sooner: 'LT' };

function setDeadline(args: Argument[], options: ExpireOptions = {}): Command<boolean> {
  checkOptions(options, ['when']);
  if (options.when !== undefined) args.push(keyword('when', options.when, CONDITIONS));
  return write(args, asFlag);
}

export class ExpiryCommands<Value, Input, Name> extends Family<Value, Input, Name> {
  /** Sets a lifetime in seconds. False if the key is absent or `when` prevented it. */
  expire(key: Key, seconds: number, options?: ExpireOptions): Command<boolean> {
    return setDeadline(['EXPIRE', key, seconds], options);
  }

  /** Sets a lifetime in milliseconds. False if the key is absent or `when` prevented it. */
  pExpire(key: Key, milliseconds: number, options?: ExpireOptions): Command<boolean> {
    return setDeadline(['PEXPIRE', key, milliseconds], options);
  }

  /** Sets a deadline in Unix seconds. False if the key is absent or `when` prevented it. */
  expireAt(key: Key, unixSeconds: number, options?: ExpireOptions): Command<boolean> {
    return setDeadline(['EXPIREAT', key, unixSeconds], options);
  }

  /** Sets a deadline in Unix milliseconds. False if the key is absent or `when` prevented it. */
  pExpireAt(key: Key, unixMs: number, options?: ExpireOptions): Command<boolean> {
    return setDeadline(['PEXPIREAT', key, unixMs], options);
  }

  /** Makes a key of any type expire once unused for this long. False if it is absent. */
  expireIdle(key: Key, milliseconds: number): Command<boolean> {
    return write(['EXPIREIDLE', key, milliseconds], asFlag);
  }

  /** Seconds left: -1 if the key is permanent, -2 if it is absent. */
  ttl(key: Key): Command<number> {
    return read(['TTL', key], asNumber);
  }

  /** Milliseconds left: -1 if the key is permanent, -2 if it is absent. */
  pTtl(key: Key): Command<number> {
    return read(['PTTL', key], asNumber);
  }

  /** The deadline in Unix seconds: -1 if the key is permanent, -2 if it is absent. */
  expireTime(key: Key): Command<number> {
    return read(['EXPIRETIME', key], asNumber);
  }

  /** The deadline in Unix milliseconds: -1 if the key is permanent, -2 if it is absent. */
  pExpireTime(key: Key): Command<number> {
    return read(['PEXPIRETIME', key], asNumber);
  }

  /** Makes a key permanent. False if it is absent or already was. */
  persist(key: Key): Command<boolean> {
    return write(['PERSIST', key], asFlag);
  }
}
