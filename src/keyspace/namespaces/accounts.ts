import type { Posture, Registry } from '../../config/registry.js';
import { KeyBoard, type KeyBoardMemory } from '../boards/key-board.js';
import { LARGE_ENTRY_BYTES, LargeEntries } from '../boards/large-entries.js';
import { State } from '../entry.js';
import { CEILING_POOL, EvictionMarks } from '../eviction/marks.js';
import type { Slot } from '../slot.js';
import { Figure, Ledger } from './ledger.js';
import type { Namespace } from './namespace.js';
import { type Generation, Namespaces } from './namespaces.js';
import { Lapse, Writers, type WritersMemory } from './writers.js';

export interface AccountsMemory {
  readonly namespaces: SharedArrayBuffer;
  readonly ledger: SharedArrayBuffer;
  readonly writers: WritersMemory;
  readonly marks: SharedArrayBuffer;
  readonly largeEntries: KeyBoardMemory;
}

function posturesOf({ all }: Generation): string {
  return JSON.stringify(
    all.map(({ prefix, posture, evictsProtected }) => [prefix, posture, evictsProtected]),
  );
}

/** Keeps each entry counted under its namespace. A slot is weighed before it changes, and the difference is booked after. */
export class Accounts {
  readonly namespaces: Namespaces;
  readonly ledger: Ledger;
  readonly writers: Writers;
  readonly marks: EvictionMarks;
  readonly largeEntries: LargeEntries;
  /** The name of the client whose command is running, or undefined for the engine's own work. */
  client: string | undefined = undefined;

  static allocate(threads: number): AccountsMemory {
    return {
      namespaces: Namespaces.allocate(),
      ledger: Ledger.allocate(threads),
      writers: Writers.allocate(threads),
      marks: EvictionMarks.allocate(),
      largeEntries: KeyBoard.allocate(),
    };
  }

  constructor(memory: AccountsMemory, thread: number, posture: Posture) {
    this.namespaces = new Namespaces(memory.namespaces, posture);
    this.ledger = new Ledger(memory.ledger, thread);
    this.writers = new Writers(memory.writers, thread);
    this.marks = new EvictionMarks(memory.marks);
    this.largeEntries = new LargeEntries(memory.largeEntries);
  }

  /** For the main thread. Entries are yet to be re-attributed when it returns. */
  publish(registry: Registry): void {
    this.namespaces.publish(registry, (account) => {
      this.ledger.clear(account);
      this.writers.clear(account);
    });
  }

  /** As `publish`, for a store that is in use. `walk` must lock every entry of the older generation. */
  async republish(registry: Registry, walk: () => Promise<void>): Promise<void> {
    const { namespaces } = this;
    namespaces.recounting = true;
    this.publish(registry);
    // A write that is short of room cannot wait for the walk to mark what may now go: it may be in the walk's way.
    if (posturesOf(namespaces.current) !== posturesOf(namespaces.previous)) {
      this.marks.setAll(CEILING_POOL);
      for (const { account, hasQuota } of namespaces.current.all) if (hasQuota) this.marks.setAll(account);
    }
    await walk();
    namespaces.recounting = false;
  }

  /** Finds the namespace of a key that has just been locked, and moves its entry there if the registry has changed. */
  adopt(slot: Slot): void {
    const namespace = this.namespaces.current.find(slot.keyBytes, slot.keyStart, slot.keyLength);
    slot.namespace = namespace;
    if ((slot.state & State.Generation) !== namespace.stamp && slot.exists) this.reattribute(slot);
  }

  /** Books what has happened to a slot since it was weighed. */
  book(slot: Slot): void {
    const { namespace, state, weighedState, weighedBytes } = slot;
    const sizeBytes = slot.totalBytes;
    slot.weighed = false;
    // A write that failed may still have grown its entry, and making room must know how much it spares.
    slot.weighedBytes = sizeBytes;
    if (sizeBytes >= LARGE_ENTRY_BYTES || weighedBytes >= LARGE_ENTRY_BYTES)
      this.largeEntries.note(slot, weighedBytes, sizeBytes);
    if (sizeBytes === weighedBytes && ((state ^ weighedState) & (State.Timed | State.Protected)) === 0)
      return;
    const wasTimed = (weighedState & State.Timed) !== 0;
    const timed = (state & State.Timed) !== 0;
    if (weighedBytes > 0) this.ledger.enter(namespace.account, -1, weighedBytes, weighedState);
    if (sizeBytes === 0) return;
    this.enter(slot, sizeBytes);
    if (!timed && (wasTimed || weighedBytes === 0))
      this.blame(namespace, wasTimed ? Lapse.LostLifetime : Lapse.NeverTimed);
  }

  /** Books a new entry that has no slot. Its state has the namespace's stamp. */
  bookNew(namespace: Namespace, hash: number, sizeBytes: number, state: number): void {
    this.count(namespace, hash, sizeBytes, state);
    if ((state & State.Timed) === 0) this.blame(namespace, Lapse.NeverTimed);
  }

  blame({ account }: Namespace, lapse: Lapse): void {
    if (this.client !== undefined) this.writers.count(account, this.client, lapse);
  }

  /** What it may still grow by. Negative if it is past its quota. */
  headroomOf({ account, quotaBytes }: Namespace): number {
    const { recounting, previous } = this.namespaces;
    // Until the walk ends, the account may hold entries that are now another's. So a new quota waits for it.
    const formerBytes = recounting ? (previous.withAccount(account)?.quotaBytes ?? Infinity) : 0;
    return Math.max(quotaBytes, formerBytes) - this.ledger.total(account, Figure.Bytes);
  }

  /** The bytes that a pool's postures let go. During a reload it may be too many. */
  evictableBytesIn(pool: number): number {
    const { recounting, current, previous } = this.namespaces;
    const members = current.all.filter(({ account }) => pool === CEILING_POOL || pool === account);
    const bytes = members.reduce((sum, namespace) => sum + this.evictableBytesOf(namespace), 0);
    if (!recounting || pool !== CEILING_POOL || !current.evicts) return bytes;
    const dropped = previous.all.filter(({ account }) => !current.withAccount(account));
    return dropped.reduce((sum, { account }) => sum + this.ledger.total(account, Figure.Bytes), bytes);
  }

  /** Whether a pool holds queues or claims that its postures would otherwise let go. */
  protectsIn(pool: number): boolean {
    return this.namespaces.current.all.some(
      (namespace) =>
        (pool === CEILING_POOL || pool === namespace.account) && this.protectedBytesOf(namespace) > 0,
    );
  }

  private evictableBytesOf(namespace: Namespace): number {
    const { account, posture } = namespace;
    if (posture === 'refuse') return 0;
    const covered = this.ledger.total(account, posture === 'evict-any' ? Figure.Bytes : Figure.TimedBytes);
    return covered - this.protectedBytesOf(namespace);
  }

  private protectedBytesOf({ account, posture, evictsProtected }: Namespace): number {
    if (posture === 'refuse' || evictsProtected) return 0;
    return this.ledger.total(
      account,
      posture === 'evict-any' ? Figure.ProtectedBytes : Figure.ProtectedTimedBytes,
    );
  }

  private reattribute(slot: Slot): void {
    const { account } = this.namespaces.previous.find(slot.keyBytes, slot.keyStart, slot.keyLength);
    const sizeBytes = slot.totalBytes;
    this.ledger.enter(account, -1, sizeBytes, slot.state);
    this.enter(slot, sizeBytes);
  }

  private enter(slot: Slot, sizeBytes: number): void {
    const { namespace, state, hash } = slot;
    slot.setState((state & ~State.Generation) | namespace.stamp);
    this.count(namespace, hash, sizeBytes, state);
  }

  private count(namespace: Namespace, hash: number, sizeBytes: number, state: number): void {
    this.ledger.enter(namespace.account, 1, sizeBytes, state);
    if (!namespace.mayEvict(state)) return;
    this.marks.set(CEILING_POOL, hash);
    if (namespace.hasQuota) this.marks.set(namespace.account, hash);
  }
}
