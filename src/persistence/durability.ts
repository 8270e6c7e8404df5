/** What every thread may know of the data on disk: whether it is loaded, how far it is safe, and what has failed. */
import { CommandError } from '../protocol/errors.js';
import { LINE_WORDS, sharedWords } from '../sync/latch.js';

const enum Word {
  Loading,
  Snapshotting,
  /** The length of each Fault's cause, or 0. */
  Faults,
  /** The number of the latest record that is safe. The log's writer sets it. */
  Safe = 16,
  /** One line for each serving thread: whether it holds output until more is safe. */
  Holding = 32,
}

/** While either stands, writes are refused. */
export const enum Fault {
  Log,
  Snapshot,
}

export const enum Gauge {
  /** By `steadyNowMs`, a time before which every record that was sent is safe. */
  LogSafeAsOfMs,
  /** The same for the changes that the latest snapshot holds. */
  SnapshotSafeAsOfMs,
  /** The count of changes at its cut. */
  SnapshotChanges,
  SnapshotBytes,
  /** Since 1970. */
  LastSnapshotMs,
  LastSnapshotTookMs,
  LastSnapshotFailed,
  Snapshots,
  FailedSnapshots,
  /** The segment that is being written, and those before it that no snapshot has replaced. */
  SegmentBytes,
  SealedBytes,
  Syncs,
  LoadedBytes,
  BytesToLoad,
  Count,
}

export interface DurabilityMemory {
  readonly words: SharedArrayBuffer;
  readonly gauges: SharedArrayBuffer;
  readonly causes: SharedArrayBuffer;
}

const CAUSE_BYTES = 512;
const FAULTS = 2;

/** The same on every thread, and not moved by changes to the system's clock. */
export function steadyNowMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1000 + nanoseconds / 1e6;
}

export class Durability {
  readonly gauges: Float64Array;
  private readonly words: Int32Array;
  private readonly causes: Buffer;

  static allocate(servingThreads: number, loading: boolean): DurabilityMemory {
    const words = sharedWords(Word.Holding + servingThreads * LINE_WORDS);
    new Int32Array(words)[Word.Loading] = +loading;
    const gauges = new SharedArrayBuffer(Gauge.Count * Float64Array.BYTES_PER_ELEMENT);
    new Float64Array(gauges)[Gauge.LastSnapshotMs] = Date.now();
    return { words, gauges, causes: new SharedArrayBuffer(FAULTS * CAUSE_BYTES) };
  }

  constructor(memory: DurabilityMemory) {
    this.words = new Int32Array(memory.words);
    this.gauges = new Float64Array(memory.gauges);
    this.causes = Buffer.from(memory.causes);
  }

  get loading(): boolean {
    return Atomics.load(this.words, Word.Loading) !== 0;
  }

  finishLoading(): void {
    Atomics.store(this.words, Word.Loading, 0);
  }

  get snapshotting(): boolean {
    return Atomics.load(this.words, Word.Snapshotting) !== 0;
  }

  set snapshotting(on: boolean) {
    Atomics.store(this.words, Word.Snapshotting, +on);
  }

  get safeRecord(): number {
    return Atomics.load(this.words, Word.Safe);
  }

  set safeRecord(number: number) {
    Atomics.store(this.words, Word.Safe, number);
  }

  isHolding(thread: number): boolean {
    return Atomics.load(this.words, Word.Holding + thread * LINE_WORDS) !== 0;
  }

  setHolding(thread: number, on: boolean): void {
    Atomics.store(this.words, Word.Holding + thread * LINE_WORDS, +on);
  }

  has(fault: Fault): boolean {
    return Atomics.load(this.words, Word.Faults + fault) !== 0;
  }

  causeOf(fault: Fault): string | undefined {
    const length = Atomics.load(this.words, Word.Faults + fault);
    return length === 0
      ? undefined
      : this.causes.toString('utf8', fault * CAUSE_BYTES, fault * CAUSE_BYTES + length);
  }

  /** Each fault has one thread that sets it. The first cause stands until it is cleared. */
  fail(fault: Fault, cause: string): void {
    if (this.has(fault)) return;
    const length = this.causes.write(cause.replace(/\p{Cc}/gu, ' '), fault * CAUSE_BYTES, CAUSE_BYTES);
    Atomics.store(this.words, Word.Faults + fault, length);
  }

  clear(fault: Fault): void {
    Atomics.store(this.words, Word.Faults + fault, 0);
  }

  /** Why writes are refused, if they are. */
  get cause(): string | undefined {
    return this.causeOf(Fault.Log) ?? this.causeOf(Fault.Snapshot);
  }

  get isFaulty(): boolean {
    return this.has(Fault.Log) || this.has(Fault.Snapshot);
  }

  /** Throws MISCONF while a fault stands. */
  checkWritable(): void {
    if (!this.isFaulty) return;
    const { cause } = this;
    if (cause)
      throw new CommandError('MISCONF', `writes are refused until a snapshot succeeds, because ${cause}`);
  }
}
