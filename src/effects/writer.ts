import { Bytes, copyBytes, type Slice } from '../protocol/bytes.js';
import type { Int64 } from '../protocol/int64.js';
import {
  type ClaimStage,
  type Collection,
  type Effects,
  type Expiry,
  ExpiryTag,
  Op,
  type StoredJob,
} from './format.js';

const FIRST_BYTES = 16 * 1024;
/** A writer gives back anything over this when it is emptied. */
const KEPT_BYTES = 1024 * 1024;
/** More than the fields of any effect take, besides its strings' own bytes. */
export const FIELD_BYTES = 64;
const TWO_TO_32 = 2 ** 32;

/** Encodes effects into a buffer that grows. */
export class EffectWriter implements Effects {
  /** Setting it to an earlier value takes back what was written since. */
  length = 0;

  constructor(public bytes = Bytes.allocate(FIRST_BYTES)) {}

  clear(): void {
    this.length = 0;
    if (this.bytes.length > KEPT_BYTES) this.bytes = Bytes.allocate(FIRST_BYTES);
  }

  /** Adds bytes for the caller to fill in. */
  extend(length: number): void {
    const needed = this.length + FIELD_BYTES + length;
    if (needed > this.bytes.length) this.bytes = this.bytes.grown(needed + this.length, this.length);
    this.length += length;
  }

  append(data: Slice): void {
    this.extend(data.length);
    data.copyTo(this.bytes, this.length - data.length);
  }

  endRecord(): void {
    this.begin(Op.EndRecord, 0);
  }

  flush(): void {
    this.begin(Op.Flush, 0);
  }

  putString(key: Slice, expiry: Expiry, value: Slice): void {
    this.begin(Op.PutString, key.length + value.length);
    this.string(key);
    this.expiry(expiry);
    this.string(value);
  }

  putCollection(key: Slice, expiry: Expiry, type: Collection): void {
    this.beginWith(Op.PutCollection, key);
    this.expiry(expiry);
    this.byte(type);
  }

  remove(key: Slice): void {
    this.beginWith(Op.Remove, key);
  }

  rename(source: Slice, target: Slice): void {
    this.begin(Op.Rename, source.length + target.length);
    this.string(source);
    this.string(target);
  }

  setExpiry(key: Slice, expiry: Expiry): void {
    this.beginWith(Op.SetExpiry, key);
    this.expiry(expiry);
  }

  keepAlive(key: Slice, idleDeadlineMs: number): void {
    this.beginWith(Op.KeepAlive, key);
    this.time(idleDeadlineMs);
  }

  fence(mark: number): void {
    this.begin(Op.Fence, 0);
    this.time(mark);
  }

  select(key: Slice): void {
    this.beginWith(Op.Select, key);
  }

  writeString(offset: number, data: Slice): void {
    this.begin(Op.WriteString, data.length);
    this.count(offset);
    this.string(data);
  }

  setClaim(fence: number, stage: ClaimStage, owner: Slice, result: Slice): void {
    this.begin(Op.SetClaim, owner.length + result.length);
    this.time(fence);
    this.byte(stage);
    this.string(owner);
    this.string(result);
  }

  push(atHead: boolean, element: Slice): void {
    this.begin(Op.Push, element.length);
    this.byte(+atHead);
    this.string(element);
  }

  drop(atHead: boolean, count: number): void {
    this.begin(Op.Drop, 0);
    this.byte(+atHead);
    this.count(count);
  }

  insert(index: number, element: Slice): void {
    this.begin(Op.Insert, element.length);
    this.count(index);
    this.string(element);
  }

  replace(index: number, element: Slice): void {
    this.begin(Op.Replace, element.length);
    this.count(index);
    this.string(element);
  }

  removeEqual(fromHead: boolean, count: number, element: Slice): void {
    this.begin(Op.RemoveEqual, element.length);
    this.byte(+fromHead);
    this.count(count);
    this.string(element);
  }

  setField(field: Slice, value: Slice): void {
    this.begin(Op.SetField, field.length + value.length);
    this.string(field);
    this.string(value);
  }

  addMember(member: Slice): void {
    this.beginWith(Op.AddMember, member);
  }

  setScore(member: Slice, score: number): void {
    this.beginWith(Op.SetScore, member);
    this.bytes.view.setFloat64(this.length, score, true);
    this.length += 8;
  }

  removeMember(member: Slice): void {
    this.beginWith(Op.RemoveMember, member);
  }

  removeRanks(from: number, count: number): void {
    this.begin(Op.RemoveRanks, 0);
    this.count(from);
    this.count(count);
  }

  addJob(job: StoredJob): void {
    this.beginWithJob(Op.AddJob, job.id, job.dueMs, job.payload.length);
    this.time(job.pushedMs);
    this.count(job.priority >>> 0);
    this.count(job.attempts);
    this.count(job.maxAttempts);
    this.string(job.payload);
  }

  updateJob(id: number, dueMs: number, attempts: number, newDueMs: number): void {
    this.beginWithJob(Op.UpdateJob, id, dueMs);
    this.count(attempts);
    this.time(newDueMs);
  }

  removeJob(id: number, dueMs: number): void {
    this.beginWithJob(Op.RemoveJob, id, dueMs);
  }

  private beginWithJob(op: Op, id: number, dueMs: number, stringBytes = 0): void {
    this.begin(op, stringBytes);
    this.time(id);
    this.time(dueMs);
  }

  private begin(op: Op, stringBytes: number): void {
    const needed = this.length + FIELD_BYTES + stringBytes;
    if (needed > this.bytes.length) this.bytes = this.bytes.grown(needed + this.length, this.length);
    this.byte(op);
  }

  private beginWith(op: Op, string: Slice): void {
    this.begin(op, string.length);
    this.string(string);
  }

  private byte(value: number): void {
    this.bytes.view.setUint8(this.length++, value);
  }

  private count(value: number): void {
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.byte(rest | 0x80);
    this.byte(rest);
  }

  private string({ bytes, start, length }: Slice): void {
    this.count(length);
    copyBytes(bytes, start, this.bytes, this.length, length);
    this.length += length;
  }

  private time(timeMs: Int64): void {
    const { view } = this.bytes;
    if (typeof timeMs === 'number') {
      view.setUint32(this.length, timeMs % TWO_TO_32, true);
      view.setUint32(this.length + 4, Math.floor(timeMs / TWO_TO_32), true);
    } else {
      view.setBigInt64(this.length, timeMs, true);
    }
    this.length += 8;
  }

  private expiry({ deadlineMs, idleMs, idleDeadlineMs }: Expiry): void {
    if (idleMs === 0 && deadlineMs === 0) return this.byte(ExpiryTag.None);
    this.byte(idleMs === 0 ? ExpiryTag.Fixed : ExpiryTag.Idle);
    this.time(deadlineMs);
    if (idleMs === 0) return;
    this.time(idleMs);
    this.time(idleDeadlineMs);
  }
}
