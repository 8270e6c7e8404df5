/**
 * Applies effects to the keyspace, through slots, so that the namespaces' figures follow. No contract or quota applies.
 * The caller has entered the keyspace, and has stopped its clock so that nothing expires midway.
 */
import { type ClaimStage, Collection, type Effects, type Expiry, type StoredJob } from '../effects/format.js';
import { BadEffect } from '../effects/reader.js';
import { type Lifetime, PERMANENT, State } from '../keyspace/entry.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import type { LockSet } from '../keyspace/lock-set.js';
import { flush } from '../keyspace/flush.js';
import type { Slot } from '../keyspace/slot.js';
import { NULL, type Ref } from '../memory/ref.js';
import type { Slice } from '../protocol/bytes.js';
import type { Int64 } from '../protocol/int64.js';
import { MAX_VALUE_BYTES } from '../protocol/limits.js';
import { ValueType } from '../values/cell.js';
import { Claim } from '../values/claim.js';
import { Hash } from '../values/hash.js';
import { typeName } from '../values/kinds.js';
import { End, List } from '../values/list.js';
import type { Packing } from '../values/packing.js';
import { Queue } from '../values/queue/queue.js';
import { MemberSet } from '../values/set.js';
import { Allow, SortedSet } from '../values/sorted-set.js';

export interface ApplierHost {
  readonly keyspace: Keyspace;
  readonly locks: LockSet;
  readonly packing: Packing;
  /** Locks the lock set. */
  acquire(): void;
  /** After an allocation has failed and the locks are released. Throws if there is no way. */
  makeRoom(attempt: number): void;
  /** Whether readers may have found an idle entry absent. Otherwise a later deadline is no change to it, as on a read. */
  mayHaveLapsed?(slot: Slot): boolean;
}

const TYPES: Record<Collection, ValueType> = {
  [Collection.Claim]: ValueType.Claim,
  [Collection.List]: ValueType.List,
  [Collection.Hash]: ValueType.Hash,
  [Collection.Set]: ValueType.Set,
  [Collection.SortedSet]: ValueType.SortedSet,
  [Collection.Queue]: ValueType.Queue,
};

function lifetimeOf(expiry: Expiry): Lifetime {
  return expiry.deadlineMs === 0 && expiry.idleMs === 0 ? PERMANENT : expiry;
}

function earliestOf({ deadlineMs, idleMs, idleDeadlineMs }: Expiry): Int64 {
  return idleMs === 0 || (deadlineMs !== 0 && deadlineMs < idleDeadlineMs) ? deadlineMs : idleDeadlineMs;
}

function endOf(atHead: boolean): End {
  return atHead ? End.Head : End.Tail;
}

function checkWithin(reach: number, length: number): void {
  if (reach > length) throw new BadEffect(`an effect reaches to ${reach} in a value that ends at ${length}`);
}

export class Applier implements Effects {
  private key!: Slice;
  private slot!: Slot;
  /** The key that a rename moves from. */
  private source: Slice | undefined = undefined;
  private sourceSlot: Slot | undefined = undefined;
  private locked = false;
  /** A collection is created with its first element, since an empty one would not survive a wait for room. */
  private unborn: { expiry: Expiry; type: ValueType } | undefined = undefined;

  constructor(protected readonly host: ApplierHost) {}

  /** Lets go of the selected key. Call it at the end of each run of effects, whose bytes the key is in. */
  release(): void {
    if (!this.locked) return;
    this.slot.endStep(true, false);
    this.sourceSlot?.endStep(true, false);
    this.releaseLocks();
    this.locked = false;
  }

  endRecord(): void {
    this.release();
  }

  flush(): void {
    this.release();
    this.host.locks.clear();
    flush(this.host.keyspace, this.host.locks);
    this.host.locks.release();
  }

  putString(key: Slice, expiry: Expiry, value: Slice): void {
    this.select(key);
    this.lock(value.length, lifetimeOf(expiry));
    this.withRoom((slot) => {
      slot.setString(value, lifetimeOf(expiry));
      if (expiry.idleMs !== 0) slot.restoreLifetime(expiry, earliestOf(expiry));
    });
  }

  putCollection(key: Slice, expiry: Expiry, type: Collection): void {
    this.remove(key);
    this.unborn = { expiry, type: TYPES[type] };
  }

  remove(key: Slice): void {
    this.select(key);
    this.withRoom((slot) => slot.remove());
  }

  rename(source: Slice, target: Slice): void {
    this.select(target);
    this.source = source;
    this.withRoom((slot) => {
      const from = this.sourceSlot as Slot;
      if (from === slot) throw new BadEffect('a key is renamed to itself');
      if (from.exists) slot.moveFrom(from);
      else slot.remove();
    });
  }

  setExpiry(key: Slice, expiry: Expiry): void {
    this.select(key);
    this.withRoom((slot) => slot.exists && slot.restoreLifetime(lifetimeOf(expiry), earliestOf(expiry)));
  }

  keepAlive(key: Slice, idleDeadlineMs: number): void {
    this.select(key);
    this.withRoom((slot) => {
      if (!slot.has(State.Idle) || idleDeadlineMs <= slot.deadlineMs) return;
      const isChange = this.host.mayHaveLapsed?.(slot) ?? true;
      slot.restoreLifetime(slot.lifetime, earliestOf({ ...slot.lifetime, idleDeadlineMs }));
      slot.touched = isChange;
    });
  }

  fence(mark: number): void {
    this.release();
    this.host.keyspace.fences.restore(mark);
  }

  select(key: Slice): void {
    this.release();
    this.key = key;
    this.source = this.unborn = undefined;
  }

  writeString(offset: number, data: Slice): void {
    checkWithin(offset + data.length, MAX_VALUE_BYTES);
    this.change(ValueType.String, (slot) => slot.writeString(offset, data));
  }

  setClaim(fence: number, stage: ClaimStage, owner: Slice, result: Slice): void {
    this.change(ValueType.Claim, (slot) => new Claim(slot).set(fence, stage, owner, result));
  }

  /** With no room to grow: COPY and LSET leave a list none, and what fitted when it was written must fit again. */
  push(atHead: boolean, element: Slice): void {
    this.change(ValueType.List, (slot) => new List(slot).push(endOf(atHead), element, true));
  }

  drop(atHead: boolean, count: number): void {
    this.changeList(count, (list) => list.drop(endOf(atHead), count));
  }

  insert(index: number, element: Slice): void {
    this.changeList(index, (list) => list.insert(index, element));
  }

  replace(index: number, element: Slice): void {
    this.changeList(index + 1, (list) => list.set(index, element));
  }

  removeEqual(fromHead: boolean, count: number, element: Slice): void {
    this.changeList(count, (list) => list.remove(element, endOf(fromHead), count));
  }

  setField(field: Slice, value: Slice): void {
    this.change(ValueType.Hash, (slot) => new Hash(slot).set(field, value, this.host.packing));
  }

  addMember(member: Slice): void {
    this.change(ValueType.Set, (slot) => new MemberSet(slot).add(member, this.host.packing));
  }

  setScore(member: Slice, score: number): void {
    this.change(ValueType.SortedSet, (slot) =>
      new SortedSet(slot).set(member, score, Allow.All, this.host.packing),
    );
  }

  removeMember(member: Slice): void {
    this.lock();
    const { type } = this.slot;
    if (type === ValueType.Hash) this.change(type, (slot) => new Hash(slot).remove(member));
    else if (type === ValueType.Set) this.change(type, (slot) => new MemberSet(slot).remove(member));
    else this.change(ValueType.SortedSet, (slot) => new SortedSet(slot).remove(member));
  }

  removeRanks(from: number, count: number): void {
    this.change(ValueType.SortedSet, (slot) => {
      checkWithin(from + count, slot.count);
      new SortedSet(slot).removeRange(from, from + count);
    });
  }

  addJob(job: StoredJob): void {
    this.host.keyspace.queues.keepAbove(job.id);
    this.change(ValueType.Queue, (slot) => {
      const queue = new Queue(slot);
      if (queue.findStored(job.id, job.dueMs) !== NULL)
        throw new BadEffect(`the job ${job.id} is added twice`);
      queue.add(job);
    });
  }

  updateJob(id: number, dueMs: number, attempts: number, newDueMs: number): void {
    this.changeJob(id, dueMs, (queue, job) => queue.reschedule(job, attempts, newDueMs));
  }

  removeJob(id: number, dueMs: number): void {
    this.changeJob(id, dueMs, (queue, job) => queue.remove(job));
  }

  protected clearLocks(): void {
    this.host.locks.clear();
  }

  protected releaseLocks(): void {
    this.host.locks.release();
  }

  private changeJob(id: number, dueMs: number, work: (queue: Queue, job: Ref) => void): void {
    this.change(ValueType.Queue, (slot) => {
      // A node that has been the primary may still have leases.
      this.host.keyspace.queues.releaseLapsed(slot, Infinity, Infinity);
      const queue = new Queue(slot);
      const job = queue.findStored(id, dueMs);
      if (job === NULL) throw new BadEffect(`an effect names the job ${id}, which is not in its queue`);
      work(queue, job);
    });
  }

  private changeList(reach: number, work: (list: List) => unknown): void {
    this.change(ValueType.List, (slot) => {
      checkWithin(reach, slot.count);
      work(new List(slot));
    });
  }

  /** A key that is absent has been evicted during recovery. */
  private change(type: ValueType, work: (slot: Slot) => unknown): void {
    this.withRoom((slot) => {
      if (this.unborn) {
        const { expiry } = this.unborn;
        slot.expectLifetime(lifetimeOf(expiry));
        slot.open(this.unborn.type).restoreLifetime(lifetimeOf(expiry), earliestOf(expiry));
      }
      if (!slot.exists) return;
      if (slot.type !== type)
        throw new BadEffect(`an effect for a ${typeName(type)} meets a ${typeName(slot.type)}`);
      work(slot);
      this.unborn = undefined;
    });
  }

  private withRoom(work: (slot: Slot) => unknown): void {
    for (let attempt = 0; ; attempt++) {
      this.lock();
      try {
        return void work(this.slot);
      } catch (error) {
        this.release();
        if (error !== this.host.keyspace.heap.data.full) throw error;
        this.host.makeRoom(attempt);
      }
    }
  }

  private lock(stringBytes = 0, lifetime = PERMANENT): void {
    if (this.locked) return;
    this.clearLocks();
    this.slot = this.add(this.key);
    this.host.locks.expectString(stringBytes, lifetime);
    this.sourceSlot = this.source && this.add(this.source);
    this.host.acquire();
    this.locked = true;
  }

  private add({ bytes, start, length }: Slice): Slot {
    const { keyspace, locks } = this.host;
    return locks.add(bytes, start, length, keyspace.heap.hasher.hash(bytes, start, length));
  }
}
