/**
 * Makes memory that is free in pieces serve any size again, by moving what is in the way. It runs on heavy threads,
 * beside traffic. memory/evacuation.ts chooses what leaves, relocator.ts moves it, and this file says when.
 */
import type { Allocator } from '../memory/allocator.js';
import { Evacuation } from '../memory/evacuation.js';
import { INDEX_PAGE_BYTES } from '../memory/heap.js';
import { Geometry } from '../memory/ref.js';
import { pagesFor } from '../memory/size-classes.js';
import { Counter } from '../telemetry/counters.js';
import { type Compaction, Pass, Phase, tickMs } from './compaction.js';
import { Relocator } from './relocator.js';
import type { Store } from './store.js';

const MIB = 1024 * 1024;

const TURN_MS = 20;
/** Background passes take at most a quarter of one thread's time. */
const REST_PER_WORK = 3;
/** The rest after a pass that failed, which doubles with each failure in a row. */
const FIRST_BACKOFF_MS = 250;
const MAX_REST_MS = 60_000;

/** With room to spare, a pass only keeps the footprint from growing, so it waits for this much to be stranded. */
const AMPLE_STRANDED_BYTES = 4 * MIB;
const AMPLE_STRANDED_SHARE = 1 / 4;
/** Of the ceiling, once more is stranded than is free. */
const TIGHT_STRANDED_SHARE = 1 / 64;

/** Emptying a window may take a walk of the whole index, so it is made wide enough for later writes too. */
const MAX_WIDENED_BYTES = 64 * MIB;
/** What one call of `makeRoom` may try. */
const MAX_PASSES = 8;
/** After a pass that left blocks behind: time for a command to let go of them, or for garbage to be freed. */
const RETRY_NAP_MS = 10;

export class Compactor {
  private readonly data: Allocator;
  private readonly state: Compaction;
  private readonly evacuation: Evacuation;
  private readonly relocator: Relocator;

  constructor(private readonly store: Store) {
    this.data = store.heap.data;
    this.state = store.compaction;
    this.evacuation = new Evacuation(store.heap);
    this.relocator = new Relocator(store, this.evacuation);
  }

  /** Whether `advance` has something to do. Any thread may ask. */
  isWorthwhile(): boolean {
    return !this.state.isTaken && (this.isUnderWay || this.isDue());
  }

  /** Whether that would be a new pass, with room to spare. */
  canWait(): boolean {
    return !this.isUnderWay && this.data.freeBytes() >= 0 && !this.isTight();
  }

  /** Does about 20 ms of background work, and returns whether to call again. The caller is outside the keyspace. */
  advance(): boolean {
    if (!this.state.tryTake()) return false;
    if (!this.isUnderWay && this.isDue()) this.beginSparse();
    const stopAt = performance.now() + TURN_MS;
    this.work(() => performance.now() >= stopAt);
    const more = this.isUnderWay;
    this.state.release();
    return more;
  }

  /** Whether there is enough memory, in whatever pieces, for `makeRoom` to have a chance. Any thread may ask. */
  couldMakeRoom(sizeBytes: number, totalBytes = 0): boolean {
    const { data } = this;
    // The spare blocks of spans that are leaving serve again when the pass ends.
    return (
      data.freeBytes() + data.strandedBytes() >= this.freeBytesNeeded(sizeBytes, totalBytes) ||
      this.isUnderWay
    );
  }

  /**
   * Blocks until a block of this size can be had, `totalBytes` are free and nothing is overdrawn, or returns false.
   * The caller holds no lock and is outside the keyspace. Another thread may still take the room first.
   */
  makeRoom(sizeBytes: number, totalBytes = 0): boolean {
    const { data, state } = this;
    const hasRoom = (): boolean =>
      data.canServe(sizeBytes) && data.freeBytes() >= this.freeBytesNeeded(sizeBytes, totalBytes);
    const stuck = new Set<number>();
    for (let passes = 0; !hasRoom();) {
      if (passes === MAX_PASSES || !this.couldMakeRoom(sizeBytes, totalBytes)) return false;
      if (!state.tryTake()) {
        state.nap(1);
        continue;
      }
      const isShort = data.freeBytes() < this.freeBytesNeeded(sizeBytes, totalBytes);
      let left: number[] | undefined;
      if (this.isUnderWay || isShort || (passes === 0 && this.isTight())) {
        if (!this.isUnderWay) this.beginSparse();
        left = this.work(hasRoom);
      } else {
        left = this.clearWindow(pagesFor(sizeBytes), passes < 2, stuck);
      }
      state.release();
      if (left === undefined) return hasRoom();
      passes++;
      if (left.length > 0 && !hasRoom()) state.nap(RETRY_NAP_MS * passes);
    }
    return true;
  }

  /** One whole pass, due or not, by a caller that holds no lock. Returns whether any page was freed. */
  squeeze(): boolean {
    const { data, state } = this;
    const freeBefore = data.freeBytes();
    while (!state.tryTake()) state.nap(1);
    // One that is under way chose its spans before the latest frees.
    this.work(() => false);
    this.beginSparse();
    this.work(() => false);
    state.release();
    return data.freeBytes() > freeBefore;
  }

  private get isUnderWay(): boolean {
    return this.phase !== Phase.None;
  }

  private get phase(): Phase {
    return this.state.get(Pass.Phase);
  }

  private isDue(): boolean {
    const { data } = this;
    const restMs = (this.state.get(Pass.RestsUntil) - tickMs()) | 0;
    if (restMs > 0 && restMs <= MAX_REST_MS) return false;
    const stranded = data.strandedBytes();
    if (data.freeBytes() < 0) return stranded > 0;
    const heldBytes = data.pool.usedPages * Geometry.PageBytes;
    return this.isTight() || stranded >= Math.max(AMPLE_STRANDED_BYTES, heldBytes * AMPLE_STRANDED_SHARE);
  }

  private isTight(): boolean {
    const { data } = this;
    return data.strandedBytes() > Math.max(data.freeBytes(), data.ceilingBytes * TIGHT_STRANDED_SHARE);
  }

  /** The index's last page under the ceiling makes `freeBytes` negative, but is no overdraft. */
  private freeBytesNeeded(sizeBytes: number, totalBytes: number): number {
    const forBlock = this.data.hasSpareBlock(sizeBytes)
      ? -INDEX_PAGE_BYTES
      : pagesFor(sizeBytes) * Geometry.PageBytes;
    return totalBytes > 0 ? Math.max(totalBytes, forBlock) : forBlock;
  }

  private beginSparse(): void {
    this.begin(this.evacuation.beginWithSparseSpans());
  }

  /** Returns the runs that stayed, having added them to `stuck`, or undefined if no window could be emptied. */
  private clearWindow(pages: number, widen: boolean, stuck: Set<number>): number[] | undefined {
    const { data, evacuation } = this;
    const wideBytes = Math.min(
      (data.freeBytes() + data.overdraftBytes) / 2,
      data.ceilingBytes / 8,
      MAX_WIDENED_BYTES,
    );
    const widePages = Math.floor(wideBytes / Geometry.PageBytes);
    const isWide = widen && widePages > pages && evacuation.beginWithWindow(widePages, stuck);
    if (!isWide && !evacuation.beginWithWindow(pages, stuck)) {
      // What was stuck may only have been busy.
      if (stuck.size === 0) return undefined;
      const left = [...stuck];
      stuck.clear();
      return left;
    }
    this.begin(0);
    // Others cannot use what is behind the fence, so this pass is never left for later.
    const left = this.work(() => false);
    for (const run of left) stuck.add(run);
    return left;
  }

  private begin(markedSpans: number): void {
    const { state } = this;
    state.set(Pass.MarkedSpans, markedSpans);
    state.set(Pass.WorkMs, 0);
    this.enterPhase(Phase.Spans);
    state.flushCaches();
  }

  /** Goes on with the pass until it ends or `isEnough`. Returns the runs that it had to leave, if it ended. */
  private work(isEnough: () => boolean): number[] {
    const { state, evacuation, data } = this;
    if (!this.isUnderWay) return [];
    const startMs = tickMs();
    // This thread may have cached blocks of spans that have been marked since.
    data.flush();
    let more = true;
    while (more && !isEnough()) more = !evacuation.isComplete && this.step();
    this.relocator.leave();
    data.flush();
    this.store.counters.add(Counter.CompactedBytes, evacuation.movedBytes);
    evacuation.movedBytes = 0;
    state.set(Pass.WorkMs, state.get(Pass.WorkMs) + ((tickMs() - startMs) | 0));
    return more && !evacuation.isComplete ? [] : this.finish();
  }

  /** Returns false at the end of the last phase. */
  private step(): boolean {
    const { state, relocator, phase } = this;
    const cursor = state.get(Pass.Cursor);
    let next: number;
    if (phase === Phase.Spans) next = this.emptyNextSpan(cursor);
    else if (phase === Phase.IndexPages) next = relocator.moveIndexPages(cursor);
    else next = relocator.moveBuckets(cursor);
    if (next !== 0) state.set(Pass.Cursor, next);
    else if (phase === Phase.Keys) return false;
    else this.enterPhase(phase + 1);
    return true;
  }

  private emptyNextSpan(fromPage: number): number {
    for (const span of this.data.pool.runsInUse(fromPage)) {
      if (!this.data.spans.isLeaving(span)) continue;
      this.relocator.emptySpan(span);
      return span + 1;
    }
    return 0;
  }

  private enterPhase(phase: Phase): void {
    this.state.set(Pass.Phase, phase);
    this.state.set(Pass.Cursor, 0);
  }

  private finish(): number[] {
    const { state } = this;
    const left = this.evacuation.end();
    const failures = left.length * 2 > state.get(Pass.MarkedSpans) ? state.get(Pass.Failures) + 1 : 0;
    const backoffMs = failures === 0 ? 0 : FIRST_BACKOFF_MS * 2 ** (failures - 1);
    const restMs = Math.min(Math.max(state.get(Pass.WorkMs) * REST_PER_WORK, backoffMs), MAX_REST_MS);
    state.set(Pass.Failures, failures);
    state.set(Pass.RestsUntil, tickMs() + restMs);
    this.enterPhase(Phase.None);
    this.store.counters.add(Counter.CompactionPasses);
    return left;
  }
}
