/**
 * The keys that requests wait for most. Each thread has ROWS notices, and only one that has met a held entry writes any.
 *
 *   4    holder    the command or Duty that it last met there
 *   8    waits     as of `atUs`. Both figures halve every HALF_LIFE_US
 *   16   waitedUs
 *   24   atUs
 *   32   key       see holders.ts
 *
 * A new key takes the row that ranks lowest, and inherits its rank but not its figures (the Space-Saving algorithm). So
 * a key with more than 1/ROWS of a thread's waiting keeps its row, however many others pass, and is never overstated.
 */
import { Bytes } from '../protocol/bytes.js';
import { MAX_REPORTED_KEY_BYTES } from '../protocol/limits.js';
import { type LockedKey, readReportedKey, type ReportedKey, writeReportedKey } from './holders.js';
import { Notice } from './notice.js';

const ROWS = 64;
const HALF_LIFE_US = 60e6;
/** By now a thousandth is left. */
const FORGOTTEN_US = 10 * HALF_LIFE_US;

const enum Field {
  Holder = 4,
  Waits = 8,
  WaitedUs = 16,
  AtUs = 24,
  Key = 32,
}

/** After the key, its hash. */
const HASH_AT = Field.Key + 4 + MAX_REPORTED_KEY_BYTES;
const ROW_BYTES = HASH_AT + 4;

interface ContendedKey {
  readonly key: ReportedKey;
  waits: number;
  waitedUs: number;
  /** Since the last wait. */
  idleUs: number;
  holder: number;
}

function fade(elapsedUs: number): number {
  return 2 ** (-elapsedUs / HALF_LIFE_US);
}

export class Contention {
  /** Made on first use: most threads never read, and many never wait. */
  private readonly notices: (Notice | undefined)[] = [];
  private readonly copy = Bytes.allocate(ROW_BYTES);
  private readonly hashes = new Int32Array(ROWS);
  /** The logarithm of a row's weight, grown with time instead of fading, so that rows compare without being touched. */
  private readonly ranks = new Float64Array(ROWS).fill(-Infinity);

  static allocate(threads: number): SharedArrayBuffer {
    return new SharedArrayBuffer(threads * ROWS * ROW_BYTES);
  }

  constructor(
    private readonly memory: SharedArrayBuffer,
    private readonly thread: number,
  ) {}

  /** `waits` is 0 for the rest of a wait that has been counted. */
  record(key: LockedKey, holder: number, waits: number, waitedUs: number, nowUs: number): void {
    const { hashes, ranks } = this;
    let row = 0;
    let lowest = 0;
    for (; row < ROWS && (hashes[row] !== key.hash || ranks[row] === -Infinity); row++)
      if (ranks[row] < ranks[lowest]) lowest = row;
    const isNew = row === ROWS;
    if (isNew) row = lowest;
    const halfLives = nowUs / HALF_LIFE_US;
    ranks[row] = halfLives + Math.log2(2 ** (ranks[row] - halfLives) + Math.max(waitedUs, 1));
    hashes[row] = key.hash;

    const notice = this.noticeAt(this.thread * ROWS + row);
    const { view, words } = notice.bytes;
    const kept = isNew ? 0 : fade(nowUs - view.getFloat64(Field.AtUs, true));
    notice.takeDown();
    if (isNew) writeReportedKey(notice.bytes, Field.Key, key);
    words[HASH_AT >> 2] = key.hash;
    words[Field.Holder >> 2] = holder;
    view.setFloat64(Field.Waits, view.getFloat64(Field.Waits, true) * kept + (isNew ? 1 : waits), true);
    view.setFloat64(Field.WaitedUs, view.getFloat64(Field.WaitedUs, true) * kept + waitedUs, true);
    view.setFloat64(Field.AtUs, nowUs, true);
    notice.putUp();
  }

  /** The sums over all threads, most waited for first. A row that is being written is left out. */
  list(nowUs: number): ContendedKey[] {
    const { view, words } = this.copy;
    const byHash = new Map<number, ContendedKey>();
    for (let row = 0; row < this.memory.byteLength / ROW_BYTES; row++) {
      if (!this.noticeAt(row).read(this.copy)) continue;
      const idleUs = Math.max(nowUs - view.getFloat64(Field.AtUs, true), 0);
      if (idleUs > FORGOTTEN_US) continue;
      const holder = words[Field.Holder >> 2];
      const hash = words[HASH_AT >> 2];
      const sum = byHash.get(hash) ?? {
        key: readReportedKey(this.copy, Field.Key),
        waits: 0,
        waitedUs: 0,
        idleUs,
        holder,
      };
      byHash.set(hash, sum);
      sum.waits += view.getFloat64(Field.Waits, true) * fade(idleUs);
      sum.waitedUs += view.getFloat64(Field.WaitedUs, true) * fade(idleUs);
      if (idleUs < sum.idleUs) Object.assign(sum, { idleUs, holder });
    }
    return [...byHash.values()].sort((a, b) => b.waitedUs - a.waitedUs);
  }

  private noticeAt(row: number): Notice {
    return (this.notices[row] ??= new Notice(this.memory, row * ROW_BYTES, ROW_BYTES));
  }
}
