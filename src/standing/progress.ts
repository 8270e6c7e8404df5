/** How far this node and its replicas have come in the change stream, for any thread to read. */
import { MAX_REPLICAS } from '../config/names.js';
import type { Doorbells } from '../sync/doorbells.js';
import { sharedWords } from '../sync/latch.js';

export const enum Reading {
  /** On a primary, the latest that the relay has. On a replica, the latest that it has applied. */
  Offset,
  /** When a replica last heard from its primary, since 1970. */
  HeardMs,
  /** How long before that the primary had sent it. */
  DelayMs,
  BacklogBytes,
  CopiesSent,
  Resumes,
  CopiesLoaded,
  DiscardedChanges,
  ImportedKeys,
  Count,
}

const enum Word {
  /** A record's offset, in its low 32 bits, is its number in the feed plus this. */
  Shift,
  /** 1 while the relay counts the feed's records, which is for a little longer than the node is the primary. */
  Aligned,
  /** Calls that wait for an offset. */
  Vigils,
  /** For each row, 0 or a number that stands for the replica's process. */
  Rows,
}

/** A replica's row. The thread that has its connection writes it. */
const enum Row {
  /** -1 until it has a whole copy. */
  Offset,
  /** It has all that was sent until this time, since 1970. */
  AsOfMs,
  Count,
}

export const MAX_URL_BYTES = 300;
const CLAIMED = -1;

interface ReplicaProgress {
  readonly url: string;
  readonly offset: number | undefined;
  readonly lagMs: number;
}

export interface ProgressMemory {
  readonly words: SharedArrayBuffer;
  readonly readings: SharedArrayBuffer;
  readonly urls: SharedArrayBuffer;
}

/** The relay sends something at least this often. */
export const BEAT_MS = 250;

export class Progress {
  readonly readings: Float64Array;
  private readonly words: Int32Array;
  private readonly urls: Buffer;

  static allocate(): ProgressMemory {
    return {
      words: sharedWords(Word.Rows + MAX_REPLICAS),
      readings: new SharedArrayBuffer(
        (Reading.Count + MAX_REPLICAS * Row.Count) * Float64Array.BYTES_PER_ELEMENT,
      ),
      urls: new SharedArrayBuffer(MAX_REPLICAS * MAX_URL_BYTES),
    };
  }

  constructor(
    memory: ProgressMemory,
    private readonly doorbells: Doorbells,
    private readonly servingThreads: number,
  ) {
    this.words = new Int32Array(memory.words);
    this.readings = new Float64Array(memory.readings);
    this.urls = Buffer.from(memory.urls);
  }

  /** On a primary: the offset of a recent record of the feed, which may not have reached the relay yet. */
  offsetOf(number: number): number {
    const known = this.readings[Reading.Offset];
    return known + ((number + Atomics.load(this.words, Word.Shift) - known) | 0);
  }

  /** For the relay, as it starts to lead. */
  align(number: number, offset: number): void {
    this.readings[Reading.Offset] = offset;
    Atomics.store(this.words, Word.Shift, offset - number);
    Atomics.store(this.words, Word.Aligned, 1);
  }

  /** For the relay, once it has every record and leads no more. */
  endAlignment(): void {
    Atomics.store(this.words, Word.Aligned, 0);
  }

  get isAligned(): boolean {
    return Atomics.load(this.words, Word.Aligned) === 1;
  }

  /** On a replica. It compares two machines' clocks. */
  get lagMs(): number {
    const { readings } = this;
    const silenceMs = Date.now() - readings[Reading.HeardMs];
    return Math.max(readings[Reading.DelayMs] + (silenceMs > 2 * BEAT_MS ? silenceMs : 0), 0);
  }

  /** Returns -1 if every row is taken. `id` is above 0, and the address is ASCII. */
  claimRow(id: number, url: string): number {
    for (let row = 0; row < MAX_REPLICAS; row++) {
      if (Atomics.compareExchange(this.words, Word.Rows + row, 0, CLAIMED) !== 0) continue;
      this.urls.write(url.padEnd(MAX_URL_BYTES), row * MAX_URL_BYTES, MAX_URL_BYTES, 'latin1');
      this.readings.set([-1, Date.now()], Reading.Count + row * Row.Count);
      Atomics.store(this.words, Word.Rows + row, id);
      return row;
    }
    return -1;
  }

  freeRow(row: number): void {
    Atomics.store(this.words, Word.Rows + row, 0);
  }

  confirm(row: number, offset: number, asOfMs: number): void {
    this.readings[Reading.Count + row * Row.Count + Row.AsOfMs] = asOfMs;
    this.readings[Reading.Count + row * Row.Count + Row.Offset] = offset;
    this.announce();
  }

  /** A replica that has connected again is listed once, though its old connection may not have ended yet. */
  replicas(offset: number): ReplicaProgress[] {
    const byId = new Map<number, ReplicaProgress>();
    for (let row = 0; row < MAX_REPLICAS; row++) {
      const id = Atomics.load(this.words, Word.Rows + row);
      if (id <= 0) continue;
      const confirmed = this.readings[Reading.Count + row * Row.Count + Row.Offset];
      const ageMs = Date.now() - this.readings[Reading.Count + row * Row.Count + Row.AsOfMs];
      const replica = {
        url: this.urls.toString('latin1', row * MAX_URL_BYTES, (row + 1) * MAX_URL_BYTES).trimEnd(),
        offset: confirmed < 0 ? undefined : confirmed,
        lagMs: confirmed >= offset && ageMs <= 2 * BEAT_MS ? 0 : Math.max(ageMs, 0),
      };
      if (replica.lagMs <= (byId.get(id)?.lagMs ?? Infinity)) byId.set(id, replica);
    }
    return [...byId.values()];
  }

  /** Those that have a whole copy, and are at most this far behind. */
  countKeepingUp(mostMs: number): number {
    return this.replicas(0).filter(({ offset, lagMs }) => offset !== undefined && lagMs <= mostMs).length;
  }

  /** Whoever counts a vigil looks at its condition afterwards. */
  countVigils(change: number): void {
    if (Atomics.add(this.words, Word.Vigils, change) === 0) Atomics.notify(this.words, Word.Vigils);
  }

  /** Lets records gather for up to this long, unless somebody waits for them. */
  async nap(napMs: number): Promise<void> {
    const wait = Atomics.waitAsync(this.words, Word.Vigils, 0, napMs);
    if (wait.async) await wait.value;
  }

  /** After an offset has moved. Adding nothing orders that store before the load. */
  announce(): void {
    if (Atomics.add(this.words, Word.Vigils, 0) === 0) return;
    for (let thread = 0; thread < this.servingThreads; thread++) this.doorbells.ring(thread);
  }
}
