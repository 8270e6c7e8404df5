/**
 * A parked call, in the reserve, with all that another thread needs to run it and send back its reply.
 *
 *   0  claim    4  owner's thread   8  owner's ticket   12  request id
 *   16 format   20 type awaited     24 argument count   28  the number of its client's name
 *   32 the job that it was served   40 the number of that lease, or 0
 *   48 each argument's length, then its bytes
 *
 * Delivery, timeout, cancel and disconnect race for the claim, and only the winner answers the call. The owner frees
 * the block once it has left every queue.
 */
import type { Heap } from '../memory/heap.js';
import { offsetOf, type Ref, wordOf } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import type { Format } from '../protocol/format.js';
import type { ValueType } from '../values/cell.js';
import type { Lease } from './queues.js';

export const enum Waiter {
  Claim = 0,
  Thread = 4,
  Ticket = 8,
  Id = 12,
  Format = 16,
  Type = 20,
  ArgumentCount = 24,
  Writer = 28,
  JobId = 32,
  Lease = 40,
  Arguments = 48,
}

interface Owner {
  readonly thread: number;
  readonly ticket: number;
  readonly writer: number;
}

/** Throws OOM. */
export function createWaiter(
  heap: Heap,
  batch: Batch,
  request: number,
  format: Format,
  type: ValueType,
  owner: Owner,
): Ref {
  const first = batch.firstArgumentOf(request);
  const count = batch.argumentCountOf(request);
  let sizeBytes: number = Waiter.Arguments;
  for (let i = 0; i < count; i++) sizeBytes += 4 + batch.lengthOf(first + i);
  const waiter = heap.reserve.allocate(sizeBytes);
  heap.setInt(waiter, Waiter.Claim, 0);
  heap.setInt(waiter, Waiter.Thread, owner.thread);
  heap.setInt(waiter, Waiter.Ticket, owner.ticket);
  heap.setInt(waiter, Waiter.Writer, owner.writer);
  heap.setInt(waiter, Waiter.Id, batch.idOf(request));
  heap.setInt(waiter, Waiter.Format, format);
  heap.setInt(waiter, Waiter.Type, type);
  heap.setInt(waiter, Waiter.ArgumentCount, count);
  const bytes = heap.bytesOf(waiter);
  bytes.view.setFloat64(offsetOf(waiter) + Waiter.Lease, 0, true);
  for (let i = 0, at = offsetOf(waiter) + Waiter.Arguments; i < count; i++) {
    const argument = batch.slice(first + i);
    bytes.view.setInt32(at, argument.length, true);
    argument.copyTo(bytes, at + 4);
    at += 4 + argument.length;
  }
  return waiter;
}

/** Makes the parked call the only request of `batch`. */
export function loadWaiter(heap: Heap, waiter: Ref, batch: Batch): void {
  batch.clear();
  batch.format = heap.int(waiter, Waiter.Format);
  batch.addRequest(heap.int(waiter, Waiter.Id));
  const bytes = heap.bytesOf(waiter);
  for (let i = 0, at = offsetOf(waiter) + Waiter.Arguments; i < heap.int(waiter, Waiter.ArgumentCount); i++) {
    const length = bytes.view.getInt32(at, true);
    batch.addCopy(bytes, at + 4, length);
    at += 4 + length;
  }
}

/** For the winner of the claim, before it sends the reply. */
export function leaveLease(heap: Heap, waiter: Ref, { jobId, number }: Lease): void {
  const { view } = heap.bytesOf(waiter);
  view.setFloat64(offsetOf(waiter) + Waiter.JobId, jobId, true);
  view.setFloat64(offsetOf(waiter) + Waiter.Lease, number, true);
}

export function leaseLeftIn(heap: Heap, waiter: Ref, key: string): Lease | undefined {
  const { view } = heap.bytesOf(waiter);
  const number = view.getFloat64(offsetOf(waiter) + Waiter.Lease, true);
  return number === 0
    ? undefined
    : { key, jobId: view.getFloat64(offsetOf(waiter) + Waiter.JobId, true), number };
}

/** True for exactly one caller. */
export function claimWaiter(heap: Heap, waiter: Ref): boolean {
  return Atomics.exchange(heap.wordsOf(waiter), wordOf(waiter), 1) === 0;
}

export function isClaimed(heap: Heap, waiter: Ref): boolean {
  return Atomics.load(heap.wordsOf(waiter), wordOf(waiter)) !== 0;
}
