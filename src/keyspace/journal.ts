/**
 * Turns a command's changes into one record of effects, and sends it to the log and to replicas before any lock is released.
 *
 * Mutators describe changes inside a value as they make them. Everything else is read off the slot as its step ends, and
 * a change that nobody described is logged as the whole value, so no handler can leave one out.
 */
import { Feed, Sort } from '../effects/feed.js';
import type { Expiry, ValueEffects } from '../effects/format.js';
import { PIECE_BYTES, Pipe, type PipeMemory } from '../effects/pipe.js';
import { EffectWriter } from '../effects/writer.js';
import type { Bytes, Slice } from '../protocol/bytes.js';
import type { Standing } from '../standing/standing.js';
import { Counter, type Counters } from '../telemetry/counters.js';
import { coarseIdleDeadline, describeEntry, expiryOf } from './describe.js';
import { Keeper, type KeeperMemory } from './keeper.js';
import type { Slot } from './slot.js';

/** Under `marks`, snapshots hold the data, and the log only what keeps their entries from idling out, and fencing marks. */
export type Logged = 'nothing' | 'marks' | 'writes';

export interface JournalMemory {
  readonly pipe: PipeMemory;
  readonly keeper: KeeperMemory;
  readonly feed: PipeMemory;
  readonly logged: Logged;
  readonly servingThreads: number;
}

/** What the running step has done to a slot, as bits. */
export const enum Change {
  Replaced = 1,
  Described = 2,
  Retimed = 4,
}

export const LOG_RING_BYTES = 4 * 1024 * 1024;

export class Journal {
  readonly pipe: Pipe;
  readonly keeper: Keeper;
  readonly feed: Feed;
  readonly persists: boolean;
  /** Only where the log takes nothing else. */
  readonly marks: EffectWriter | undefined;
  /** Whether records go to the feed. It changes between commands. */
  feeds = false;
  /** How many records this thread has sent. It wraps. */
  records = 0;
  private readonly logsWrites: boolean;
  private isMute = false;
  private readonly effects = new EffectWriter();
  private selected: Slot | undefined = undefined;
  private isInRecord = false;

  static allocate(threads: number, servingThreads: number, logged: Logged): JournalMemory {
    const pipe = Pipe.allocate(threads, LOG_RING_BYTES);
    return { pipe, keeper: Keeper.allocate(threads), feed: Feed.allocate(threads), logged, servingThreads };
  }

  constructor(
    memory: JournalMemory,
    thread: number,
    private readonly counters: Counters,
    private readonly standing: Standing,
  ) {
    const mayWait = thread >= memory.servingThreads;
    this.pipe = new Pipe(memory.pipe, thread, mayWait);
    this.keeper = new Keeper(memory.keeper, thread, mayWait);
    this.feed = new Feed(memory.feed, thread, !mayWait);
    this.persists = memory.logged !== 'nothing';
    this.logsWrites = memory.logged === 'writes';
    this.marks = memory.logged === 'marks' ? new EffectWriter() : undefined;
  }

  /** Pass it to `rewind` if the step that starts now fails. */
  get mark(): number {
    return this.effects.length;
  }

  rewind(mark: number): void {
    this.effects.length = mark;
    this.selected = undefined;
  }

  describe(slot: Slot): ValueEffects | undefined {
    if (!this.describes || slot.change & Change.Replaced) return undefined;
    if (this.selected !== slot) this.effects.select(slot.key);
    this.selected = slot;
    slot.change |= Change.Described;
    return this.effects;
  }

  /** A copy that is under way may have passed the target and not reached the source, so it needs the whole value. */
  moved(source: Slot, target: Slot): void {
    if (!this.describes) return;
    if (this.standing.isCopying) return void (target.change |= Change.Replaced);
    this.deselect().rename(source.key, target.key);
    target.change |= Change.Described;
  }

  /** The slot's idle deadline has been set. It was `beforeMs`, or 0 if it had none. */
  keptAlive(slot: Slot, beforeMs: number, idleMs: number): void {
    const deadlineMs = coarseIdleDeadline(slot.deadlineMs as number, idleMs);
    if (this.isMute || deadlineMs <= coarseIdleDeadline(beforeMs, idleMs)) return;
    if (this.describes) this.deselect().keepAlive(slot.key, deadlineMs);
    this.marks?.keepAlive(slot.key, deadlineMs);
  }

  /** A fencing number has been issued. Its mark is logged even where writes are not: a snapshot is too seldom. */
  fenced(mark: number): void {
    if (this.describes) this.deselect().fence(mark);
    this.marks?.fence(mark);
  }

  /** For a slot that a step has changed, once the step has succeeded. */
  record(slot: Slot): void {
    this.counters.add(Counter.Changes);
    if (!this.describes) return;
    // Nothing so far can be taken back any more, so a long record need not gather in memory.
    if (this.effects.length > PIECE_BYTES) this.sendPiece();
    const { change } = slot;
    const effects = this.deselect();
    if (!slot.exists) effects.remove(slot.key);
    else if (change === 0 || change & Change.Replaced || this.mayHaveBeenEvicted(slot))
      describeEntry(slot, effects, this.sendPiece);
    else if (change & Change.Retimed) effects.setExpiry(slot.key, expiryOf(slot));
  }

  /** A whole record, for a string that has been written with no slot. */
  wroteString(key: Slice, expiry: Expiry, value: Slice): void {
    this.counters.add(Counter.Changes);
    if (!this.describes) return;
    // With no log to take it too, it is written straight into the feed's ring.
    const direct = this.logsWrites ? undefined : this.feed.pipe.claim(key.length + value.length);
    (direct ?? this.effects).putString(key, expiry, value);
    if (direct === undefined) this.commit();
    else this.feed.pipe.sendClaimed(Sort.Effects);
  }

  /** `removeAll` deletes every key, which one effect stands for. */
  flushing(removeAll: () => void): void {
    if (this.describes) this.deselect().flush();
    this.muting(removeAll);
    this.keeper.send();
  }

  /** Describes nothing that `work` does. */
  muting(work: () => void): void {
    const { isMute } = this;
    this.isMute = true;
    try {
      work();
    } finally {
      this.isMute = isMute;
    }
  }

  /** Sends on another node's record, or a piece of one, which has been applied under the locks that are still held. */
  forward({ bytes, start, length }: Slice, continued: boolean): void {
    this.deliver(bytes, start, length, continued);
  }

  /** Call with the command's locks still held, so that the order of the records agrees with theirs. */
  commit(): void {
    const { effects, marks } = this;
    if (marks !== undefined && marks.length > 0) this.pipe.send(marks, this.keeper.parity);
    if (effects.length === 0 && !this.isInRecord) return;
    this.deselect().endRecord();
    this.deliver(effects.bytes, 0, effects.length, false);
    effects.clear();
    this.records = (this.records + 1) & 0x3fffffff;
  }

  get isUnrung(): boolean {
    return this.pipe.unrung || this.keeper.pipe.unrung || this.feed.pipe.unrung;
  }

  /** Wakes the threads that take the records. Called once a batch. */
  ring(): void {
    for (const pipe of [this.pipe, this.keeper.pipe, this.feed.pipe]) if (pipe.unrung) pipe.wakeReceiver();
  }

  private get describes(): boolean {
    return (this.logsWrites || this.feeds) && !this.isMute;
  }

  /** For a key that loses its lifetime. While it had one, a group that is taking its slot was free to evict its copy. */
  private mayHaveBeenEvicted(slot: Slot): boolean {
    return (slot.change & Change.Retimed) !== 0 && slot.deadlineMs === 0 && this.standing.isCopying;
  }

  private deselect(): EffectWriter {
    this.selected = undefined;
    return this.effects;
  }

  private deliver(bytes: Bytes, start: number, length: number, continued: boolean): void {
    this.isInRecord = continued;
    if (this.feeds) this.feed.pipe.deliver(bytes, start, length, Sort.Effects, continued);
    if (this.logsWrites) this.pipe.deliver(bytes, start, length, this.keeper.parity, continued);
  }

  private readonly sendPiece = (): void => {
    const effects = this.deselect();
    this.deliver(effects.bytes, 0, effects.length, true);
    effects.clear();
  };
}
