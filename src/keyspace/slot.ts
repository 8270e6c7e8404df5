import type { ValueEffects } from '../effects/format.js';
import { NULL, type Ref } from '../memory/ref.js';
import { type Bytes, copyBytes, Slice } from '../protocol/bytes.js';
import { CommandError } from '../protocol/errors.js';
import type { Int64 } from '../protocol/int64.js';
import { Counter } from '../telemetry/counters.js';
import { type Cell, countOf, LooseCell, rootOf, ValueType } from '../values/cell.js';
import { freeCollection, isCollection, kindOf } from '../values/kinds.js';
import {
  Entry,
  extensionBytesFor,
  type Lifetime,
  listedTypeIn,
  PERMANENT,
  readTime,
  State,
  typeIn,
  writeTime,
} from './entry.js';
import { used } from './eviction/policy.js';
import { Change } from './journal.js';
import type { Keyspace } from './keyspace.js';
import { KeyEvent } from './listeners/event-tray.js';
import type { Namespace } from './namespaces/namespace.js';
import { Limit, Shortage } from './shortage.js';
import { StoredCell } from './stored-cell.js';

const WRONG_TYPE = new CommandError('WRONGTYPE', 'Operation against a key holding the wrong kind of value');

/**
 * One key of the running command, locked, present or not. Handlers read and change the keyspace only through slots.
 * A method that throws has changed nothing.
 */
export class Slot extends StoredCell implements Cell {
  /** A copy of the entry's state word, which only the lock's holder writes. */
  state = 0;
  /** The running step changed the entry. */
  touched = false;
  /** How, for the journal. Of Change. */
  change = 0;
  /** A finished step changed it, so releasing it must go through the change stream. */
  changed = false;
  /** How the key last came to be absent. */
  ending = KeyEvent.Deleted;
  /** Known once all the command's keys are locked. */
  namespace: Namespace;
  /** Whether the next two say how the entry is counted in its namespace's figures. */
  weighed = false;
  weighedBytes = 0;
  weighedState = 0;
  /** The most that a value that is rebuilt or moved in may take, for its namespace's quota. */
  allowanceBytes = Infinity;
  private leastExtensionBytes = 0;
  /** The bits of the state that handlers go by. */
  private visible = -1;

  constructor(
    private readonly keyspace: Keyspace,
    /** Its number in the lock set. */
    readonly place = 0,
  ) {
    super(keyspace.heap, keyspace.index, keyspace.guard);
    [this.namespace] = keyspace.accounts.namespaces.current.all;
  }

  get type(): ValueType {
    return typeIn(this.state & this.visible);
  }

  get exists(): boolean {
    return this.type !== ValueType.None;
  }

  get key(): Slice {
    return new Slice(this.keyBytes, this.keyStart, this.keyLength);
  }

  /** The bytes of a string. */
  get value(): Slice {
    return new Slice(this.bytes, this.start, this.exists ? this.length : 0);
  }

  /** The elements of a collection; 0 for anything else. */
  get count(): number {
    return isCollection(this.type) ? countOf(this) : 0;
  }

  /** The bytes of a string, or of a collection's elements. */
  get contentBytes(): number {
    return isCollection(this.type) ? kindOf(this.type).contentBytes(this) : this.value.length;
  }

  /** All the memory of the key and its value, or 0 if it is absent. */
  get totalBytes(): number {
    const { type } = this;
    if (type === ValueType.None) return 0;
    const hasBlocks = isCollection(type) && rootOf(this) !== NULL;
    return this.storedBytes + (hasBlocks ? kindOf(type).blockBytes(this) : 0);
  }

  /** When the entry expires unless it is used again, or 0. */
  get deadlineMs(): Int64 {
    return this.has(State.Timed) ? readTime(this.heap, this.entry, Entry.Deadline) : 0;
  }

  get lifetime(): Lifetime {
    if (!this.has(State.Timed)) return PERMANENT;
    if (!this.has(State.Idle)) return { deadlineMs: this.deadlineMs, idleMs: 0 };
    return {
      deadlineMs: readTime(this.heap, this.entry, Entry.FixedDeadline),
      idleMs: readTime(this.heap, this.entry, Entry.IdleMs) as number,
    };
  }

  /** Whether the key exists. Throws WRONGTYPE if it holds another type. */
  holds(type: ValueType): boolean {
    if (this.type === type) return true;
    if (this.exists) throw WRONG_TYPE;
    return false;
  }

  /** Makes sure of a collection to add to. One that is still empty when the step ends is removed. */
  open(type: ValueType): this {
    if (this.holds(type)) return this;
    const { emptyBytes } = kindOf(type);
    this.stage(emptyBytes, this.leastExtensionBytes);
    this.install(emptyBytes, 0);
    for (let at = 0; at < emptyBytes; at++) this.bytes.buffer[this.start + at] = 0;
    this.setType(type);
    this.change |= Change.Replaced;
    return this;
  }

  touch(): void {
    this.touched = true;
  }

  describe(): ValueEffects | undefined {
    return this.keyspace.journal?.describe(this);
  }

  resize(length: number): void {
    const extensionBytes = this.extensionFor(this.lifetime);
    if (this.resizeInline(length, extensionBytes)) return;
    this.stage(length, extensionBytes, length > this.length);
    this.install(length, Math.min(length, this.length));
  }

  /** Replaces any value with a string. */
  setString(value: Slice, lifetime: Lifetime): void {
    const sameShape = this.type === ValueType.String && this.length === value.length;
    if (sameShape && this.extensionBytes >= extensionBytesFor(lifetime)) return this.fill(value, lifetime);
    this.stageString(value.length, lifetime);
    this.installString(value, lifetime);
  }

  /** Writes into a string, creating it or padding it with zeroes as needed. */
  writeString(offset: number, data: Slice): void {
    const before = this.value.length;
    this.resize(Math.max(before, offset + data.length));
    if (!this.exists) this.change |= Change.Replaced;
    this.setType(ValueType.String);
    if (offset > before) this.bytes.buffer.fill(0, this.start + before, this.start + offset);
    data.copyTo(this.bytes, this.start + offset);
    this.touched = true;
    this.describe()?.writeString(offset, data);
  }

  /** The half of `setString` that can fail, for a command that sets several keys or none. */
  stageString(length: number, lifetime: Lifetime): void {
    this.stage(length, this.extensionFor(lifetime));
  }

  installString(value: Slice, lifetime: Lifetime): void {
    this.replaceValue(ValueType.String, value.length);
    this.fill(value, lifetime);
  }

  /**
   * Replaces any value with a collection that `build` fills from empty; it may read this slot meanwhile. An empty
   * result deletes the key. Returns the number of elements.
   */
  rebuild(type: ValueType, build: (cell: Cell) => void, lifetime = PERMANENT): number {
    const cell = new LooseCell(this.heap, kindOf(type).emptyBytes);
    try {
      build(cell);
      this.checkAllowance(cell.length + kindOf(type).blockBytes(cell));
      if (countOf(cell) > 0) this.stage(cell.length, this.extensionFor(lifetime));
    } catch (error) {
      freeCollection(this.heap, type, rootOf(cell));
      throw error;
    }
    if (countOf(cell) === 0) {
      freeCollection(this.heap, type, rootOf(cell));
      this.remove();
    } else {
      this.replaceValue(type, cell.length);
      this.fill(new Slice(cell.bytes, cell.start, cell.length), lifetime);
    }
    return countOf(cell);
  }

  /** Takes the value and lifetime of another key, which is deleted. */
  moveFrom(source: Slot): void {
    const { type, lifetime, deadlineMs, totalBytes } = source;
    if (source.namespace.account !== this.namespace.account) this.checkAllowance(totalBytes);
    this.stageMove(source, this.extensionFor(lifetime));
    this.discardCollection();
    this.installMove(source);
    this.setType(type);
    this.writeLifetime(lifetime, deadlineMs);
    this.touched = true;
    source.forget();
    source.touched = true;
    this.keyspace.journal?.moved(source, this);
  }

  /** The key must exist. */
  setLifetime(lifetime: Lifetime): void {
    this.extend(extensionBytesFor(lifetime));
    this.startLifetime(lifetime);
    this.touched = true;
    this.change |= Change.Retimed;
  }

  /** As `setLifetime`, for a lifetime that began earlier and now runs until `earliestMs`. */
  restoreLifetime(lifetime: Lifetime, earliestMs: Int64): void {
    this.extend(extensionBytesFor(lifetime));
    this.writeLifetime(lifetime, earliestMs);
    this.touched = true;
  }

  /** Takes the memory for a lifetime ahead, so that setting it later cannot fail, whatever is written meanwhile. */
  expectLifetime(lifetime: Lifetime): void {
    this.leastExtensionBytes = Math.max(this.leastExtensionBytes, extensionBytesFor(lifetime));
    if (this.exists) this.extend(this.leastExtensionBytes);
  }

  /** Returns whether there was anything to delete. */
  remove(): boolean {
    if (!this.exists) return false;
    if (!this.weighed) this.weigh();
    this.discardCollection();
    this.forget();
    this.touched = true;
    return true;
  }

  /** Removes a key whose deadline has passed, or that has been given one in the past. */
  expire(): void {
    if (this.remove()) this.ending = KeyEvent.Expired;
  }

  /** Has a key that is past its deadline, and is another node's to remove, pass for absent. It must not be changed. */
  hide(): void {
    this.visible = ~(State.Type | State.Timed | State.Idle);
  }

  reveal(): void {
    this.visible = -1;
  }

  evict(): void {
    if (this.remove()) this.ending = KeyEvent.Evicted;
  }

  has(flag: State): boolean {
    return (this.state & this.visible & flag) !== 0;
  }

  setFlag(flag: State, on: boolean): void {
    this.setState(on ? this.state | flag : this.state & ~flag);
  }

  setState(state: number): void {
    if (state !== this.state) this.heap.setInt(this.entry, Entry.State, state);
    this.state = state;
  }

  /** Names the key, before it is locked. */
  bind(bytes: Bytes, start: number, length: number, hash: number): void {
    this.keyBytes = bytes;
    this.keyStart = start;
    this.keyLength = length;
    this.hash = hash;
  }

  /** Takes up an entry that this thread has just locked. */
  attach(entry: Ref): void {
    this.entry = entry;
    this.state = entry === NULL ? 0 : this.heap.int(entry, Entry.State);
    if (entry !== NULL) this.locatePayload();
  }

  /** Must come before anything but `remove` changes the entry or moves it. */
  weigh(): void {
    this.weighed = this.entry !== NULL;
    this.weighedBytes = this.totalBytes;
    this.weighedState = this.state;
    this.allowanceBytes = Infinity;
    this.leastExtensionBytes = 0;
  }

  /** Called for each key when a step ends. A step that failed has put back whatever it touched. */
  endStep(succeeded: boolean, accessed: boolean): void {
    this.unstage();
    const changed = this.touched && succeeded;
    if (changed) this.keyspace.recordChange(this);
    this.touched = false;
    if (isCollection(this.type) && countOf(this) === 0) {
      this.discardCollection();
      this.forget();
    } else if (succeeded && accessed) {
      this.recordUse();
    }
    if (changed) this.keyspace.journal?.record(this);
    this.change = 0;
  }

  /** The write that creates a key is not a use of it, for eviction, unless the key was evicted lately. */
  private recordUse(): void {
    const { state } = this;
    if (state & this.namespace.evictableBits) {
      const isNew = listedTypeIn(state) === ValueType.None;
      if (!isNew || this.keyspace.ghost.recalls(this.hash)) this.setState(used(state));
    }
    if (state & State.Idle && this.keyspace.view.isPrimary) this.startLifetime(this.lifetime);
  }

  private checkAllowance(sizeBytes: number): void {
    if (sizeBytes > this.allowanceBytes)
      throw new Shortage(Limit.Quota, this.namespace, sizeBytes - this.totalBytes);
  }

  private extensionFor(lifetime: Lifetime): number {
    return Math.max(extensionBytesFor(lifetime), this.leastExtensionBytes);
  }

  private extend(extensionBytes: number): void {
    if (this.extensionBytes >= extensionBytes) return;
    this.stage(this.length, extensionBytes);
    this.install(this.length, this.length);
  }

  private replaceValue(type: ValueType, length: number): void {
    this.discardCollection();
    this.install(length, 0);
    this.setType(type);
  }

  private fill(payload: Slice, lifetime: Lifetime): void {
    copyBytes(payload.bytes, payload.start, this.bytes, this.start, payload.length);
    if (lifetime !== PERMANENT || this.has(State.Timed)) this.startLifetime(lifetime);
    this.touched = true;
    this.change |= Change.Replaced;
  }

  private discardCollection(): void {
    if (isCollection(this.type)) this.keyspace.discard(this);
  }

  private forget(): void {
    this.ending = KeyEvent.Deleted;
    this.dropPayload();
    this.setType(ValueType.None);
    this.setFlag(State.Uses, false);
    this.writeLifetime(PERMANENT, 0);
  }

  private setType(type: ValueType): void {
    if (type === this.type) return;
    this.keyspace.counters.add(Counter.Keys, +(type !== ValueType.None) - +this.exists);
    this.setState(this.state ^ ((this.type ^ type) << State.TypeShift));
  }

  private startLifetime(lifetime: Lifetime): void {
    const { deadlineMs, idleMs } = lifetime;
    if (idleMs === 0) return this.writeLifetime(lifetime, deadlineMs);
    const beforeMs = this.has(State.Idle) ? (this.deadlineMs as number) : 0;
    const idleUntilMs = this.keyspace.nowMs() + idleMs;
    this.writeLifetime(lifetime, deadlineMs !== 0 && deadlineMs < idleUntilMs ? deadlineMs : idleUntilMs);
    this.keyspace.journal?.keptAlive(this, beforeMs, idleMs);
  }

  private writeLifetime({ deadlineMs, idleMs }: Lifetime, earliestMs: Int64): void {
    const { heap, entry } = this;
    const timed = earliestMs !== 0;
    if (timed) writeTime(heap, entry, Entry.Deadline, earliestMs);
    if (idleMs !== 0) {
      writeTime(heap, entry, Entry.FixedDeadline, deadlineMs);
      writeTime(heap, entry, Entry.IdleMs, idleMs);
    }
    this.keyspace.counters.add(Counter.TimedKeys, +timed - +this.has(State.Timed));
    this.setFlag(State.Timed, timed);
    this.setFlag(State.Idle, idleMs !== 0);
  }
}
