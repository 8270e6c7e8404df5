/**
 * What every thread knows of the node's part among others. A command reads it once, inside the keyspace and with its locks
 * held. So a change is in force once each thread has been seen outside the keyspace, and nobody has to stop for it.
 */
import type { Settings } from '../config/settings.js';
import type { Topology } from '../protocol/topology.js';
import { acquireLatch, releaseLatch, sharedWords } from '../sync/latch.js';
import { monotonicUs } from '../sync/spin-meter.js';
import { type Charter, firstCharter } from './charter.js';
import { View } from './view.js';

const enum Word {
  Edition,
  Latch,
  Length,
  Wholeness,
  /** Walks that are copying entries for other nodes. */
  Copies,
  Count,
}

export const enum Wholeness {
  Whole,
  /** It has part of a copy, or part of a record. Nothing may be read, or saved in a snapshot. */
  Torn,
  /** It has a whole copy, which is not yet on its disk. */
  Unsaved,
}

/** The lease ends at the earlier of the two. The steady clock stands still while a machine is suspended. */
const enum LeaseEnd {
  SteadyMs,
  WallMs,
  Count,
}

/** Room for 16,384 ranges and several thousand nodes. Pages cost nothing until they are touched. */
const CHARTER_BYTES = 4 * 1024 * 1024;

export interface StandingMemory {
  readonly words: SharedArrayBuffer;
  readonly lease: SharedArrayBuffer;
  readonly charter: SharedArrayBuffer;
}

export class Standing {
  /** As of the last `refresh`. */
  view: View;
  private edition = 0;
  private readonly words: Int32Array;
  private readonly lease: BigInt64Array;
  private readonly text: Buffer;

  static allocate(): StandingMemory {
    return {
      words: sharedWords(Word.Count),
      lease: new SharedArrayBuffer(LeaseEnd.Count * BigInt64Array.BYTES_PER_ELEMENT),
      charter: new SharedArrayBuffer(CHARTER_BYTES),
    };
  }

  constructor(
    memory: StandingMemory,
    private readonly settings: Settings,
    bootId: string,
  ) {
    this.words = new Int32Array(memory.words);
    this.lease = new BigInt64Array(memory.lease);
    this.text = Buffer.from(memory.charter);
    this.view = new View(firstCharter(settings, bootId), settings);
  }

  /** A plain load is enough, since the caller's entering of the keyspace orders it. */
  refresh(): View {
    return this.words[Word.Edition] === this.edition ? this.view : this.reload();
  }

  get charter(): Charter {
    return this.refresh().charter;
  }

  get topology(): Topology | undefined {
    return this.charter.topology ?? undefined;
  }

  get trouble(): string {
    return this.charter.trouble;
  }

  /** For the main thread. */
  publish(charter: Charter): void {
    const text = Buffer.from(JSON.stringify(charter));
    if (text.length > CHARTER_BYTES) throw new Error(`the cluster's map takes over ${CHARTER_BYTES} bytes`);
    acquireLatch(this.words, Word.Latch);
    this.words[Word.Length] = text.copy(this.text);
    Atomics.add(this.words, Word.Edition, 1);
    releaseLatch(this.words, Word.Latch);
  }

  get wholeness(): Wholeness {
    return Atomics.load(this.words, Word.Wholeness);
  }

  set wholeness(wholeness: Wholeness) {
    Atomics.store(this.words, Word.Wholeness, wholeness);
  }

  get isWhole(): boolean {
    return this.wholeness === Wholeness.Whole;
  }

  /** Unless it has been torn again meanwhile. */
  markSaved(): void {
    Atomics.compareExchange(this.words, Word.Wholeness, Wholeness.Unsaved, Wholeness.Whole);
  }

  get isCopying(): boolean {
    return Atomics.load(this.words, Word.Copies) !== 0;
  }

  countCopies(change: 1 | -1): void {
    Atomics.add(this.words, Word.Copies, change);
  }

  /** Each thread asks the clocks itself, so the answer is right after a pause too. */
  hasLease(): boolean {
    return (
      monotonicUs() / 1000 < Atomics.load(this.lease, LeaseEnd.SteadyMs) &&
      Date.now() < Atomics.load(this.lease, LeaseEnd.WallMs)
    );
  }

  renew(untilSteadyMs: number): void {
    const untilWallMs = Date.now() + untilSteadyMs - monotonicUs() / 1000;
    Atomics.store(this.lease, LeaseEnd.WallMs, BigInt(Math.floor(untilWallMs)));
    Atomics.store(this.lease, LeaseEnd.SteadyMs, BigInt(Math.floor(untilSteadyMs)));
  }

  private reload(): View {
    acquireLatch(this.words, Word.Latch);
    this.edition = this.words[Word.Edition];
    const text = this.text.toString('utf8', 0, this.words[Word.Length]);
    releaseLatch(this.words, Word.Latch);
    return (this.view = new View(JSON.parse(text) as Charter, this.settings));
  }
}
