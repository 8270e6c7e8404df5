/** An entry, as effects. */
import { type Expiry, NO_EXPIRY } from '../effects/format.js';
import { PIECE_BYTES } from '../effects/pipe.js';
import type { EffectWriter } from '../effects/writer.js';
import { ValueType } from '../values/cell.js';
import { type CollectionType, DESCRIPTIONS } from '../values/describe.js';
import { State } from './entry.js';
import type { Slot } from './slot.js';

const STEPS_PER_IDLE_TIME = 16;
const LONGEST_STEP_MS = 60_000;

export function idleStepMs(idleMs: number): number {
  return Math.min(Math.ceil(idleMs / STEPS_PER_IDLE_TIME), LONGEST_STEP_MS);
}

/** An idle deadline is recorded rounded up to a step, so only a use that takes it past one has anything to record. */
export function coarseIdleDeadline(deadlineMs: number, idleMs: number): number {
  const stepMs = idleStepMs(idleMs);
  return Math.ceil(deadlineMs / stepMs) * stepMs;
}

export function expiryOf(slot: Slot): Expiry {
  if (!slot.has(State.Timed)) return NO_EXPIRY;
  const { deadlineMs, idleMs } = slot.lifetime;
  const idleDeadlineMs = idleMs === 0 ? 0 : coarseIdleDeadline(slot.deadlineMs as number, idleMs);
  return { deadlineMs, idleMs, idleDeadlineMs };
}

/** Emits what recreates an entry that exists. `sendPiece` empties the writer in the course of a large collection. */
export function describeEntry(slot: Slot, effects: EffectWriter, sendPiece: () => void): void {
  const { key, type } = slot;
  if (type === ValueType.String) return effects.putString(key, expiryOf(slot), slot.value);
  const { collection, elements } = DESCRIPTIONS[type as CollectionType];
  effects.putCollection(key, expiryOf(slot), collection);
  // A collection that is still empty at the end of a piece would be dropped.
  let isEmpty = true;
  elements(slot, () => {
    if (effects.length > PIECE_BYTES && !isEmpty) {
      sendPiece();
      effects.select(key);
    }
    isEmpty = false;
    return effects;
  });
}
