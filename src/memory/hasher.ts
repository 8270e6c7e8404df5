import { randomFillSync } from 'node:crypto';
import type { Bytes } from '../protocol/bytes.js';

export type HashSeed = readonly [number, number];

const FINAL_ROUNDS = 3;

/** HalfSipHash-1-3. It is keyed at start-up, so callers cannot choose keys that collide. */
export class Hasher {
  private readonly seed: Int32Array;

  static randomSeed(): HashSeed {
    const [low, high] = randomFillSync(new Int32Array(2));
    return [low, high];
  }

  constructor(seed: HashSeed) {
    this.seed = Int32Array.from(seed);
  }

  hash(bytes: Bytes, start: number, length: number): number {
    const { view } = bytes;
    let v0 = this.seed[0];
    let v1 = this.seed[1];
    let v2 = v0 ^ 0x6c796765;
    let v3 = v1 ^ 0x74656462;
    const tail = start + (length & ~3);
    let last = length << 24;
    for (let i = 0; i < (length & 3); i++) last |= view.getUint8(tail + i) << (i * 8);
    for (let at = start; at <= tail; at += 4) {
      const word = at < tail ? view.getInt32(at, true) : last;
      v3 ^= word;
      v0 = (v0 + v1) | 0;
      v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0;
      v0 = (v0 << 16) | (v0 >>> 16);
      v2 = (v2 + v3) | 0;
      v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2;
      v0 = (v0 + v3) | 0;
      v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0;
      v2 = (v2 + v1) | 0;
      v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2;
      v2 = (v2 << 16) | (v2 >>> 16);
      v0 ^= word;
    }
    v2 ^= 0xff;
    // The same round again: one loop for both had branches that cost more than the arithmetic.
    for (let round = 0; round < FINAL_ROUNDS; round++) {
      v0 = (v0 + v1) | 0;
      v1 = ((v1 << 5) | (v1 >>> 27)) ^ v0;
      v0 = (v0 << 16) | (v0 >>> 16);
      v2 = (v2 + v3) | 0;
      v3 = ((v3 << 8) | (v3 >>> 24)) ^ v2;
      v0 = (v0 + v3) | 0;
      v3 = ((v3 << 7) | (v3 >>> 25)) ^ v0;
      v2 = (v2 + v1) | 0;
      v1 = ((v1 << 13) | (v1 >>> 19)) ^ v2;
      v2 = (v2 << 16) | (v2 >>> 16);
    }
    return v1 ^ v3;
  }
}
