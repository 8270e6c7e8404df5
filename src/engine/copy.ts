/**
 * The walks that give a node's entries to another, and that delete those it has given away.
 *
 * A copy needs no cut. Each entry goes into the feed while it is locked, in among the changes. So the other node has each
 * key either exactly or not at all, a change to a key that it lacks does nothing, and when the walk ends it has them all.
 * So unlike a snapshot it makes writers save nothing, and any number can run at their own pace. A move of slots is a filtered copy.
 */
import { describeEntry } from '../keyspace/describe.js';
import type { Slot } from '../keyspace/slot.js';
import type { Slice } from '../protocol/bytes.js';
import { slotOf, type SlotRange } from '../protocol/slots.js';
import { slotFlags } from '../standing/view.js';
import { Duty } from '../sync/lock-word.js';
import type { Job } from './job.js';
import type { Store } from './store.js';
import { type Errand, walkSlice } from './walk.js';

export interface CopyTask {
  readonly kind: 'copy';
  readonly cursor: number;
  readonly stream: number;
  /** Otherwise all. */
  readonly slots: readonly SlotRange[] | undefined;
}

export interface PurgeTask {
  readonly kind: 'purge';
  readonly cursor: number;
  readonly slots: readonly SlotRange[];
}

/** The relay asks for the next slice only when the other node has taken most of the last. */
const SLICE_BYTES = 2 * 1024 * 1024;
const ROOM_WAIT_MS = 10;

function selectorOf(slots: readonly SlotRange[] | undefined): Errand['selects'] {
  if (slots === undefined) return undefined;
  const flags = slotFlags(slots);
  return ({ bytes, start, length }: Slice) => flags[slotOf(bytes.buffer, start, length)] !== 0;
}

export function copySlice(
  store: Store,
  { cursor, stream, slots }: CopyTask,
  finish: (job: Job) => void,
): number {
  const { keyspace } = store;
  const { feed } = keyspace.recorder;
  let sentBytes = 0;
  // The key stays locked, so the pieces of a large value can be records of their own, which hold up no others.
  const nextPiece = (): void => {
    feed.endEntry();
    feed.beginEntry(stream);
  };
  const visit = (slot: Slot): void => {
    if (!slot.exists) return;
    sentBytes += slot.totalBytes;
    describeEntry(slot, feed.beginEntry(stream), nextPiece);
    feed.endEntry();
  };
  const mayGoOn = (): boolean => sentBytes < SLICE_BYTES && feed.pipe.awaitRoom(ROOM_WAIT_MS);
  const errand = { duty: Duty.Replication, wants: () => true, selects: selectorOf(slots), visit, mayGoOn };
  const next = walkSlice(store, cursor, errand, finish);
  if (next !== 0) return next;
  if (keyspace.fences.mark > 0) {
    feed.beginEntry(stream).fence(keyspace.fences.mark);
    feed.endEntry();
  }
  feed.copied(stream);
  return 0;
}

export function purgeSlice(store: Store, { cursor, slots }: PurgeTask, finish: (job: Job) => void): number {
  const { keyspace } = store;
  const { keeper, feed, pipe } = keyspace.recorder;
  const visit = (slot: Slot): void => {
    const { view } = keyspace;
    if (!slot.exists || !view.isPrimary) return;
    if (view.has(slotOf(slot.keyBytes.buffer, slot.keyStart, slot.keyLength))) return;
    keeper.keep(slot);
    keeper.send();
    slot.remove();
    slot.endStep(true, false);
  };
  const mayGoOn = (): boolean => feed.pipe.awaitRoom(ROOM_WAIT_MS) && pipe.awaitRoom(ROOM_WAIT_MS);
  const errand = { duty: Duty.Replication, wants: () => true, selects: selectorOf(slots), visit, mayGoOn };
  return walkSlice(store, cursor, errand, finish);
}
