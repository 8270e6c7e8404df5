/**
 * The histograms of requests' times, and of each serving thread's lag. Each of those threads has a row of 64-bit floats,
 * which only it writes.
 *
 *   0        when its next beat is due, in microseconds on the shared clock, or 0 while it does not beat
 *   1        microseconds that it has been busy
 *   2        slow requests
 *   3 ..     the histogram of its lag, then one for each part of each family
 *
 * A histogram is a count for each bound, one for what is past them all, and the sum in microseconds.
 */
import { monotonicUs } from '../sync/spin-meter.js';

const BOUNDS_US = Float64Array.from([
  1, 5, 25, 100, 250, 500, 1e3, 2500, 5e3, 1e4, 25e3, 5e4, 1e5, 25e4, 5e5, 1e6, 25e5, 5e6, 1e7,
]);
const BOUNDS = BOUNDS_US.length;
const SUM = BOUNDS + 1;
const HISTOGRAM_CELLS = SUM + 1;
const US_PER_SECOND = 1e6;

const enum Cell {
  BeatDue,
  Busy,
  Slow,
  Lag,
}
const FIRST_FAMILY = Cell.Lag + HISTOGRAM_CELLS;

const enum Part {
  Queue,
  LockWait,
  Execution,
  SyncWait,
  Count,
}

export interface Histogram {
  /** Not cumulative. The last is for what is past every bound. */
  readonly counts: number[];
  readonly count: number;
  readonly sumSeconds: number;
}

export type FamilyTimings = Readonly<Record<'queue' | 'lockWait' | 'execution' | 'syncWait', Histogram>>;

export interface WorkerTimings {
  /** How late its timer ran. That is due every 25 ms, or every 125 ms after a second with no work. */
  readonly lag: Histogram;
  /** How long it has been stuck at this moment. */
  readonly stallSeconds: number;
  /** Time that its event loop was not asleep. */
  readonly busySeconds: number;
}

/** What TIMINGS answers, as JSON. Totals are since the start. */
export interface TimingsReport {
  /** False with `--timing off`. */
  readonly enabled: boolean;
  /** The upper bounds of the buckets, from 1 µs to 10 s. */
  readonly boundsSeconds: number[];
  /** Only those that have had a request. */
  readonly families: Record<string, FamilyTimings>;
  readonly workers: WorkerTimings[];
  /** Requests that reached the slow log's threshold. */
  readonly slowRequests: number;
}

export interface TimingsMemory {
  readonly families: readonly string[];
  /** Empty when timing is off. */
  readonly rows: Float64Array[];
}

function sumOf(rows: Float64Array[], cell: number): number {
  return rows.reduce((sum, row) => sum + row[cell], 0);
}

function histogramOf(rows: Float64Array[], first: number): Histogram {
  const counts = Array.from({ length: SUM }, (_, bucket) => sumOf(rows, first + bucket));
  const count = counts.reduce((sum, it) => sum + it);
  return { counts, count, sumSeconds: sumOf(rows, first + SUM) / US_PER_SECOND };
}

export class Timings {
  /** Only a serving thread has one, and only those write. */
  private readonly own: Float64Array;

  static allocate(workers: number, families: readonly string[]): TimingsMemory {
    const rowBytes =
      (FIRST_FAMILY + families.length * Part.Count * HISTOGRAM_CELLS) * Float64Array.BYTES_PER_ELEMENT;
    const rows = Array.from({ length: workers }, () => new Float64Array(new SharedArrayBuffer(rowBytes)));
    return { families, rows };
  }

  constructor(
    private readonly memory: TimingsMemory,
    thread: number,
  ) {
    this.own = memory.rows.at(thread) ?? new Float64Array(0);
  }

  /** Each of `requests` spent this long on each part. */
  add(
    family: number,
    requests: number,
    queueUs: number,
    lockWaitUs: number,
    executionUs: number,
    syncWaitUs: number,
  ): void {
    const first = FIRST_FAMILY + family * Part.Count * HISTOGRAM_CELLS;
    this.observe(first + Part.Queue * HISTOGRAM_CELLS, queueUs, requests);
    this.observe(first + Part.LockWait * HISTOGRAM_CELLS, lockWaitUs, requests);
    this.observe(first + Part.Execution * HISTOGRAM_CELLS, executionUs, requests);
    this.observe(first + Part.SyncWait * HISTOGRAM_CELLS, syncWaitUs, requests);
  }

  countSlow(requests: number): void {
    this.own[Cell.Slow] += requests;
  }

  noteBeat(lagUs: number, busyUs: number): void {
    this.observe(Cell.Lag, lagUs, 1);
    this.own[Cell.Busy] = Math.max(this.own[Cell.Busy], busyUs);
  }

  expectBeat(dueUs: number): void {
    this.own[Cell.BeatDue] = dueUs;
  }

  /** Rows are read as they are being written, so the parts' counts can differ by a turn's requests. */
  report(): TimingsReport {
    const { families, rows } = this.memory;
    const nowUs = monotonicUs();
    const workers = rows.map((row) => ({
      stallSeconds: Math.max(nowUs - (row[Cell.BeatDue] || nowUs), 0) / US_PER_SECOND,
      busySeconds: row[Cell.Busy] / US_PER_SECOND,
      lag: histogramOf([row], Cell.Lag),
    }));
    const all = families.map((name, family): [string, FamilyTimings] => {
      const of = (part: Part): Histogram =>
        histogramOf(rows, FIRST_FAMILY + (family * Part.Count + part) * HISTOGRAM_CELLS);
      const [queue, lockWait] = [of(Part.Queue), of(Part.LockWait)];
      return [name, { queue, lockWait, execution: of(Part.Execution), syncWait: of(Part.SyncWait) }];
    });
    return {
      enabled: rows.length > 0,
      boundsSeconds: Array.from(BOUNDS_US, (us) => us / US_PER_SECOND),
      families: Object.fromEntries(all.filter(([, { queue }]) => queue.count > 0)),
      workers,
      slowRequests: sumOf(rows, Cell.Slow),
    };
  }

  private observe(first: number, us: number, times: number): void {
    const { own } = this;
    let bucket = 0;
    while (bucket < BOUNDS && us > BOUNDS_US[bucket]) bucket++;
    own[first + bucket] += times;
    own[first + SUM] += us * times;
  }
}
