import type { Posture } from '../config/registry.js';
import { HashIndex } from '../memory/hash-index.js';
import type { Heap } from '../memory/heap.js';
import { NULL, wordOf } from '../memory/ref.js';
import { SideTable } from '../memory/side-table.js';
import type { Slice } from '../protocol/bytes.js';
import { slotOf } from '../protocol/slots.js';
import type { Standing } from '../standing/standing.js';
import type { View } from '../standing/view.js';
import type { Clock } from '../sync/clock.js';
import type { Doorbells } from '../sync/doorbells.js';
import { Lock } from '../sync/lock-word.js';
import type { Wakeups } from '../sync/wakeups.js';
import type { Counters } from '../telemetry/counters.js';
import { rootOf, ValueType } from '../values/cell.js';
import { freeCollection, isCollection } from '../values/kinds.js';
import { Backlog, type Garbage } from './backlog.js';
import type { EntryGuard } from './entry-guard.js';
import { Entry, listedTypeIn, State } from './entry.js';
import { Ghost } from './eviction/ghost.js';
import { ExpiryHints } from './expiry-hints.js';
import { Fences } from './fences.js';
import { Journal, type JournalMemory } from './journal.js';
import { KeyEvent } from './listeners/event-tray.js';
import { Listeners, type ListenersMemory } from './listeners/listeners.js';
import { Listing } from './listing.js';
import { Accounts, type AccountsMemory } from './namespaces/accounts.js';
import { Queues, type QueuesMemory } from './queues.js';
import type { Slot } from './slot.js';
import { Tracking } from './tracking.js';

export interface KeyspaceMemory {
  readonly index: SharedArrayBuffer;
  readonly tracking: SharedArrayBuffer;
  readonly hints: SharedArrayBuffer;
  readonly fences: SharedArrayBuffer;
  readonly ghost: SharedArrayBuffer;
  readonly backlog: SharedArrayBuffer;
  readonly accounts: AccountsMemory;
  readonly listeners: ListenersMemory;
  readonly queues: QueuesMemory;
  readonly posture: Posture;
  readonly journal: JournalMemory;
}

/** What the keyspace is built on, as one thread sees it. */
export interface Foundation {
  readonly thread: number;
  readonly heap: Heap;
  readonly clock: Clock;
  readonly counters: Counters;
  readonly wakeups: Wakeups;
  readonly doorbells: Doorbells;
  readonly standing: Standing;
}

/** Freeing more elements than this for one command is left to the heavy pool. */
const FREE_AT_ONCE = 4096;
/** Above any thread's number, so that versions from different threads never meet. */
const VERSION_STRIDE = 128;
const LOW_VERSIONS = 2 ** 32;

/** One thread's view of the keyspace. */
export class Keyspace {
  readonly heap: Heap;
  readonly counters: Counters;
  readonly wakeups: Wakeups;
  readonly index: HashIndex;
  readonly guard: EntryGuard;
  readonly tracking: Tracking;
  readonly hints: ExpiryHints;
  readonly fences: Fences;
  readonly ghost: Ghost;
  readonly backlog: Backlog;
  readonly accounts: Accounts;
  readonly listing: Listing;
  readonly listeners: Listeners;
  readonly queues: Queues;
  readonly recorder: Journal;
  /** The recorder, while a disk or another node takes the records. Undefined while replaying. */
  journal: Journal | undefined;
  /** The node's standing as of the running command. */
  view: View;
  /** Keys that this thread owes to parked callers, as latin1 text. The engine serves them. */
  readonly ready: string[] = [];
  /** The engine has these freed. */
  readonly garbage: Garbage[] = [];
  /** The elements that the running command may still free itself. */
  freeBudget = FREE_AT_ONCE;

  private readonly clock: Clock;
  private readonly standing: Standing;
  private commandTimeMs = 0;
  private timeIsRead = false;
  private isReplaying = false;
  private lastVersion: number;

  static allocate(
    threads: number,
    servingThreads: number,
    heap: Heap,
    posture: Posture,
    journal: JournalMemory,
  ): KeyspaceMemory {
    return {
      index: HashIndex.allocate(threads, heap, heap.data),
      tracking: SideTable.allocate(threads, heap),
      hints: ExpiryHints.allocate(),
      fences: Fences.allocate(),
      ghost: Ghost.allocate(heap.data.ceilingBytes),
      backlog: Backlog.allocate(),
      accounts: Accounts.allocate(threads),
      listeners: Listeners.allocate(servingThreads),
      queues: Queues.allocate(),
      posture,
      journal,
    };
  }

  constructor(
    memory: KeyspaceMemory,
    { thread, heap, clock, counters, wakeups, doorbells, standing }: Foundation,
    guardFor: (index: HashIndex) => EntryGuard,
  ) {
    this.heap = heap;
    this.counters = counters;
    this.wakeups = wakeups;
    this.clock = clock;
    this.index = new HashIndex(memory.index, thread, heap, heap.data);
    this.guard = guardFor(this.index);
    this.tracking = new Tracking(heap, new SideTable(memory.tracking, thread, heap));
    this.hints = new ExpiryHints(memory.hints);
    this.fences = new Fences(memory.fences);
    this.ghost = new Ghost(memory.ghost, this.index);
    this.backlog = new Backlog(memory.backlog, heap);
    this.accounts = new Accounts(memory.accounts, thread, memory.posture);
    this.listing = new Listing(this);
    this.listeners = new Listeners(memory.listeners, thread, doorbells);
    this.queues = new Queues(memory.queues, this, thread);
    this.standing = standing;
    this.view = standing.view;
    this.recorder = new Journal(memory.journal, thread, counters, standing);
    this.journal = this.recorder.persists ? this.recorder : undefined;
    this.lastVersion = thread;
  }

  /** The time of the running command or transaction: read once, after locking, and only if it is needed. */
  nowMs(): number {
    if (!this.timeIsRead) this.commandTimeMs = this.clock.nowMs();
    this.timeIsRead = true;
    return this.commandTimeMs;
  }

  beginCommand(): void {
    this.freeBudget = FREE_AT_ONCE;
    this.timeIsRead = this.isReplaying;
    this.accounts.namespaces.refresh();
    if (this.standing.refresh() !== this.view) this.adopt(this.standing.view);
    if (this.recorder.persists) this.journal?.keeper.readEpoch();
  }

  /** Whether it is for this node to say when the key expires. */
  rules({ bytes, start, length }: Slice): boolean {
    const { view } = this;
    return view.isClustered ? view.rules(slotOf(bytes.buffer, start, length)) : view.isPrimary;
  }

  /** For another node's effects, which go to the log as they came. Time stands at 0, as in `replaying`. */
  applying(work: () => void): void {
    this.commandTimeMs = 0;
    this.isReplaying = this.timeIsRead = true;
    try {
      this.recorder.muting(work);
    } finally {
      this.isReplaying = this.timeIsRead = false;
    }
  }

  /** Nothing is logged during `work`, and time stands at 0: a later effect may extend a deadline that has passed. */
  replaying<Result>(work: () => Result): Result {
    const { journal } = this;
    this.journal = undefined;
    this.commandTimeMs = 0;
    this.isReplaying = this.timeIsRead = true;
    try {
      return work();
    } finally {
      this.journal = journal;
      this.isReplaying = this.timeIsRead = false;
    }
  }

  /** The change stream, first half: every write and expiry comes through here as its step ends. */
  recordChange(slot: Slot): void {
    slot.changed = true;
    this.heap.setInt(slot.entry, Entry.Version, 0);
    slot.setFlag(State.VersionHigh, false);
  }

  /** The second half: what others may learn of a changed entry, once every step is done and before it is released. */
  commit(slot: Slot): void {
    const { type, state } = slot;
    slot.changed = false;
    const unlisted = state & ~(State.TypeMask << State.ListedTypeShift);
    slot.setState(unlisted | (type << State.ListedTypeShift));
    // A key that came and went within one transaction was never there for anyone else.
    if (this.listeners.any && (slot.exists || listedTypeIn(state) !== ValueType.None) && !this.isStray(slot))
      this.listeners.tell(slot.exists ? KeyEvent.Written : slot.ending, slot);
    const wasQueue = listedTypeIn(state) === ValueType.Queue;
    if (wasQueue || type === ValueType.Queue) this.queues.board.note(slot, wasQueue);
    if (state & State.Timed) this.hints.note(slot.hash, Number(slot.deadlineMs));
    if (state & State.Awaited) this.offer(slot);
  }

  /** Owes a locked key to its parked callers, if it has something for them. */
  offer(slot: Slot): void {
    const { entry, type } = slot;
    if (!slot.has(State.Awaited) || !isCollection(type)) return;
    if (type === ValueType.Queue && !this.queues.isReadyElseAlarm(slot)) return;
    const before = Atomics.or(this.heap.wordsOf(entry), wordOf(entry), Lock.Owed);
    if ((before & Lock.Owed) === 0) this.ready.push(slot.key.text());
  }

  /** Lets other commands at a key that was ready. */
  settle(slot: Slot): void {
    Atomics.and(this.heap.wordsOf(slot.entry), wordOf(slot.entry), ~Lock.Owed);
  }

  /**
   * A number that this entry has until it next changes, and that no entry has had before. A change only clears the
   * version, so writes pay nothing for it.
   */
  versionOf(slot: Slot): number {
    const { heap } = this;
    const { entry, state } = slot;
    const version = (state & State.VersionHigh) * LOW_VERSIONS + (heap.int(entry, Entry.Version) >>> 0);
    if (version !== 0) return version;
    this.lastVersion += VERSION_STRIDE;
    heap.setInt(entry, Entry.Version, this.lastVersion % LOW_VERSIONS);
    slot.setState(state | Math.floor(this.lastVersion / LOW_VERSIONS));
    return this.lastVersion;
  }

  /** For a heavy thread. */
  freeGarbage(): void {
    for (let next; (next = this.garbage.pop());) freeCollection(this.heap, next.type, next.root);
  }

  /** Frees the blocks of a collection that is being deleted or replaced. */
  discard(slot: Slot): void {
    const { type } = slot;
    const root = rootOf(slot);
    if (root === NULL) return;
    this.freeBudget -= slot.count;
    if (this.freeBudget < 0) this.garbage.push({ type, root });
    else freeCollection(this.heap, type, root);
  }

  /** It is on its way to or from another group, which is no change to it. */
  private isStray({ keyBytes, keyStart, keyLength }: Slot): boolean {
    return this.view.isClustered && !this.view.has(slotOf(keyBytes.buffer, keyStart, keyLength));
  }

  private adopt(view: View): void {
    const { recorder } = this;
    this.view = view;
    recorder.feeds = view.isPrimary && view.charter.feeds;
    if (!recorder.persists) this.journal = recorder.feeds ? recorder : undefined;
  }
}
