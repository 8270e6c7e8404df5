/**
 * A few figures for each of a few keys, in shared memory, so that a report needs no lock and no walk of the keyspace.
 * A key's hash picks a set of rows, and it takes any that is free. Only the holder of the key's lock writes its row.
 *
 *   tags   a word for each row: 0 if it is free, or else the key's hash, made odd
 *   row    0 figures, as floats   32 the key's length; 0 for none   36 whether it is kept   40 the key's first bytes
 *
 * Readers take nothing, so a row's figures may be from two neighbouring changes.
 */
import { keyOf } from '../../memory/record.js';
import type { Slice } from '../../protocol/bytes.js';
import type { Slot } from '../slot.js';

export const NO_ROW = -1;
const POSTED_KEY_BYTES = 128;

/** A set's tags are one cache line. */
const WAYS = 16;
const SETS = 1024;
export const ROWS = SETS * WAYS;
const FIGURES = 4;

const enum Row {
  /** Plus one, so that the empty key differs from no key. */
  KeyLength = 32,
  Kept = 36,
  Key = 40,
  Bytes = 192,
}

const enum Control {
  /** The keys that belong on the board, with a row or without. */
  Members,
  KeptRows,
  Words,
}

export interface KeyBoardMemory {
  readonly control: SharedArrayBuffer;
  readonly tags: SharedArrayBuffer;
  readonly rows: SharedArrayBuffer;
}

interface Posting {
  /** Its first `POSTED_KEY_BYTES`. */
  readonly key: Buffer;
  readonly isCut: boolean;
  readonly isKept: boolean;
  readonly figures: number[];
}

export class KeyBoard {
  private readonly control: Int32Array;
  private readonly tags: Int32Array;
  private readonly floats: Float64Array;
  private readonly words: Int32Array;
  private readonly bytes: Uint8Array;

  static allocate(): KeyBoardMemory {
    return {
      control: new SharedArrayBuffer(Control.Words * Int32Array.BYTES_PER_ELEMENT),
      tags: new SharedArrayBuffer(ROWS * Int32Array.BYTES_PER_ELEMENT),
      rows: new SharedArrayBuffer(ROWS * Row.Bytes),
    };
  }

  /** The first `mostKept` keys that fit whole keep their rows for good. */
  constructor(
    { control, tags, rows }: KeyBoardMemory,
    private readonly mostKept = 0,
  ) {
    this.control = new Int32Array(control);
    this.tags = new Int32Array(tags);
    this.floats = new Float64Array(rows);
    this.words = new Int32Array(rows);
    this.bytes = new Uint8Array(rows);
  }

  get members(): number {
    return Atomics.load(this.control, Control.Members);
  }

  /** For a locked key that belongs on the board. Returns its row, or NO_ROW if its set is full. */
  post(slot: Slot, wasMember: boolean): number {
    if (!wasMember) Atomics.add(this.control, Control.Members, 1);
    const key = keyOf(slot.heap, slot.entry);
    const row = this.find(slot.hash, key);
    return row === NO_ROW ? this.claim(slot.hash, key) : row;
  }

  set(row: number, figure: number, value: number): void {
    this.floats[((row * Row.Bytes) >> 3) + figure] = value;
  }

  /** For a locked key that has ceased to belong. A row that is kept shows zeroes. */
  withdraw(slot: Slot): void {
    Atomics.sub(this.control, Control.Members, 1);
    const row = this.find(slot.hash, keyOf(slot.heap, slot.entry));
    if (row === NO_ROW) return;
    for (let figure = 0; figure < FIGURES; figure++) this.set(row, figure, 0);
    if (this.words[wordAt(row, Row.Kept)] !== 0) return;
    Atomics.store(this.words, wordAt(row, Row.KeyLength), 0);
    Atomics.store(this.tags, row, 0);
  }

  read(): Posting[] {
    const { tags, words } = this;
    const postings: Posting[] = [];
    for (let row = 0; row < ROWS; row++) {
      const tag = tags[row];
      const length = tag === 0 ? -1 : Atomics.load(words, wordAt(row, Row.KeyLength)) - 1;
      if (length === -1) continue;
      const at = row * Row.Bytes;
      const key = Buffer.alloc(Math.min(length, POSTED_KEY_BYTES));
      key.set(this.bytes.subarray(at + Row.Key, at + Row.Key + key.length));
      const figures = Array.from(this.floats.subarray(at >> 3, (at >> 3) + FIGURES));
      const isKept = words[wordAt(row, Row.Kept)] !== 0;
      // The row may have passed to another key meanwhile.
      if (Atomics.load(tags, row) === tag)
        postings.push({ key, isCut: length > key.length, isKept, figures });
    }
    return postings;
  }

  private find(hash: number, key: Slice): number {
    const first = firstRowFor(hash);
    for (let row = first; row < first + WAYS; row++)
      if (this.tags[row] === (hash | 1) && this.names(row, key)) return row;
    return NO_ROW;
  }

  private names(row: number, { bytes, start, length }: Slice): boolean {
    if (this.words[wordAt(row, Row.KeyLength)] !== length + 1) return false;
    const at = row * Row.Bytes + Row.Key;
    for (let i = Math.min(length, POSTED_KEY_BYTES) - 1; i >= 0; i--)
      if (this.bytes[at + i] !== bytes.buffer[start + i]) return false;
    return true;
  }

  private claim(hash: number, { bytes, start, length }: Slice): number {
    const { control, tags, words } = this;
    const first = firstRowFor(hash);
    for (let row = first; row < first + WAYS; row++) {
      if (tags[row] !== 0 || Atomics.compareExchange(tags, row, 0, hash | 1) !== 0) continue;
      const at = row * Row.Bytes + Row.Key;
      for (let i = Math.min(length, POSTED_KEY_BYTES) - 1; i >= 0; i--)
        this.bytes[at + i] = bytes.buffer[start + i];
      const mayKeep = length <= POSTED_KEY_BYTES && control[Control.KeptRows] < this.mostKept;
      if (mayKeep && Atomics.add(control, Control.KeptRows, 1) < this.mostKept)
        words[wordAt(row, Row.Kept)] = 1;
      Atomics.store(words, wordAt(row, Row.KeyLength), length + 1);
      return row;
    }
    return NO_ROW;
  }
}

/** By the high bits, since the tag has lost the lowest. */
function firstRowFor(hash: number): number {
  return ((hash >>> 16) % SETS) * WAYS;
}

function wordAt(row: number, field: Row): number {
  return (row * Row.Bytes + field) >> 2;
}
