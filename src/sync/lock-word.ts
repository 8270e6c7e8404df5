/**
 * The lock word of an entry, and of the keyspace as a whole.
 *
 *   bits 0-7    holder     its thread plus one, or 0
 *   bits 8-19   command    the holder's place in the command table, or its Duty
 *   bit 20      Contended  someone is set aside for this word, so its release must signal
 *   bit 21      Reserved   the senior command is waiting for it: others keep off
 *   bit 22      Owed       the entry has data for parked callers: others keep off until they are served
 *
 * Nobody waits while holding one of these. A command takes all its words or lets go of all of them.
 */
import { spinMeter } from './spin-meter.js';
import type { Contender } from './wakeups.js';

export const enum Lock {
  Thread = 0xff,
  Holder = 0xfffff,
  Contended = 1 << 20,
  Reserved = 1 << 21,
  Owed = 1 << 22,
}

/** In place of a command: work that the engine does on its own behalf. */
export const enum Duty {
  First = 0xff0,
  /** Nothing can be said of the holder. */
  None = First,
  /** Something small on one key, such as returning a job or ending a watch. */
  Upkeep,
  ParkedCallers,
  Expiry,
  Eviction,
  Compaction,
  Snapshot,
  Namespaces,
  Recovery,
  Replication,
}

/** The command or Duty that a lock word is held for, or kept for. */
export function workIn(word: number): number {
  if (word & Lock.Holder) return (word & Lock.Holder) >> 8;
  return word & Lock.Owed ? Duty.ParkedCallers : Duty.None;
}

export function holderOf(thread: number, command: number): number {
  return (thread + 1) | (command << 8);
}

/** The bits of a lock word that keep this contender out. */
function obstaclesFor(contender: Contender): number {
  if (contender.forWaiters) return Lock.Holder;
  return contender.senior ? Lock.Holder | Lock.Owed : Lock.Holder | Lock.Owed | Lock.Reserved;
}

export function tryLock(words: Int32Array, index: number, holder: number, contender: Contender): boolean {
  let expected = 0;
  for (;;) {
    const word = Atomics.compareExchange(words, index, expected, expected | holder);
    if (word === expected) return true;
    if ((word & obstaclesFor(contender)) !== 0) return false;
    expected = word;
  }
}

/**
 * Asks for a signal when the word is released. Returns false if nothing is left to wait for. The senior command also
 * reserves the word. It reserves none that it could take, so others still get at its uncontended keys.
 */
export function markContended(words: Int32Array, index: number, contender: Contender): boolean {
  const marks = contender.senior ? Lock.Contended | Lock.Reserved : Lock.Contended;
  return (Atomics.or(words, index, marks) & obstaclesFor(contender)) !== 0;
}

/** Returns whether anyone asked for a signal. */
export function unlock(words: Int32Array, index: number): boolean {
  return (Atomics.and(words, index, Lock.Reserved | Lock.Owed) & Lock.Contended) !== 0;
}

/** About 3 µs: several ordinary commands, and far less than setting a connection aside and waking it. */
const SPINS = 250;

/** Waits briefly for the holder to leave. It only reads, so the word may be freed memory by now. */
export function spinWhileHeld(words: Int32Array, index: number): void {
  const startUs = spinMeter.start();
  for (let spin = 0; spin < SPINS; spin++) if ((Atomics.load(words, index) & Lock.Holder) === 0) break;
  spinMeter.stop(startUs);
}
