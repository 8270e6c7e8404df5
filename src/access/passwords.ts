/** Password hashes, as PHC strings: `$scrypt$ln=15,r=8,p=3$salt$hash`, in base64 with no padding. */
import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

interface Cost {
  /** The logarithm of scrypt's N. */
  readonly ln: number;
  readonly p: number;
}

export interface PasswordHash extends Cost {
  readonly salt: Buffer;
  readonly hash: Buffer;
}

/** 32 MiB, three times over. */
const USUAL_COST: Cost = { ln: 15, p: 3 };
const BLOCK_SIZE = 8;
const SALT_BYTES = 16;
const HASH_BYTES = 32;
/** The bounds on the cost keep one check within 128 MiB and a few seconds. */
const FORM = /^\$scrypt\$ln=(1[0-7]),r=8,p=([1-9]|10)\$([A-Za-z0-9+/]{11,86})\$([A-Za-z0-9+/]{43})$/;

/** Runs on libuv's pool. */
function derive(password: Uint8Array, salt: Buffer, { ln, p }: Cost): Promise<Buffer> {
  const options = { N: 2 ** ln, r: BLOCK_SIZE, p, maxmem: 2 * 128 * BLOCK_SIZE * 2 ** ln };
  return new Promise((resolve, reject) => {
    scrypt(password, salt, HASH_BYTES, options, (error, hash) => (error ? reject(error) : resolve(hash)));
  });
}

export async function hashPassword(password: Uint8Array, cost = USUAL_COST): Promise<string> {
  const salt = randomBytes(SALT_BYTES);
  const parts = [salt, await derive(password, salt, cost)].map((it) =>
    it.toString('base64').replace(/=/g, ''),
  );
  return `$scrypt$ln=${cost.ln},r=${BLOCK_SIZE},p=${cost.p}$${parts.join('$')}`;
}

export function parseHash(text: string): PasswordHash | undefined {
  const [, ln, p, salt, hash] = FORM.exec(text) ?? [];
  if (hash === undefined) return undefined;
  return {
    ln: Number(ln),
    p: Number(p),
    salt: Buffer.from(salt, 'base64'),
    hash: Buffer.from(hash, 'base64'),
  };
}

/** One that no password matches, so that an unknown user takes as long to refuse as a known one. */
export function decoyHash({ ln, p }: Cost = USUAL_COST): PasswordHash {
  return { ln, p, salt: randomBytes(SALT_BYTES), hash: randomBytes(HASH_BYTES) };
}

export async function matchesHash(password: Uint8Array, stored: PasswordHash): Promise<boolean> {
  return timingSafeEqual(await derive(password, stored.salt, stored), stored.hash);
}
