import type { Doorbells } from './doorbells.js';
import { LINE_WORDS, sharedWords } from './latch.js';

const KEY_EVENTS = 4096;

/** Things that a command can be set aside for. The numbers below these belong to keys. */
export const enum WakeEvent {
  Keyspace = KEY_EVENTS,
  MailRoom = KEY_EVENTS + 1,
  /** The log or a snapshot has more room, more is synced, or the disk has failed. */
  Disk = KEY_EVENTS + 2,
  /** The node's role or slots have changed, or the feed has more room. */
  Standing = KEY_EVENTS + 3,
}
const EVENTS = KEY_EVENTS + LINE_WORDS;

/** Keys share events, which costs a needless retry now and then. */
export function keyEvent(hash: number): number {
  return hash & (KEY_EVENTS - 1);
}

/** A connection, as reports name it. */
export interface ClientLabel {
  readonly id: number;
  readonly name: string;
}

/** What one command is waiting for, and how long it has been losing. */
export class Contender {
  event = 0;
  /** The event's count when the command last looked. */
  seen = 0;
  failures = 0;
  /** Its place in the line for seniority, or 0. */
  ticket = 0;
  senior = false;
  /** Whose command it is, if it is one connection's. */
  client: ClientLabel | undefined = undefined;
  /** The start of the last key that it found held, as latin1 text. Whoever reports it clears it. */
  waitedKey: string | undefined = undefined;
  /** The entry that it is set aside for, and what held that. */
  blockage: { readonly hash: number; readonly holder: number; readonly sinceUs: number } | undefined =
    undefined;

  /** `forWaiters` marks work done on behalf of parked callers, which no reservation holds up. */
  constructor(readonly forWaiters = false) {}
}

/**
 * Event counts. A waiter calls `watch` and then checks its condition; whoever changes the condition calls
 * `signal` afterwards. Either the waiter sees the change or its doorbell rings.
 */
export class Wakeups {
  private readonly words: Int32Array;
  private readonly threads: number;
  private watching = false;

  static allocate(threads: number): SharedArrayBuffer {
    return sharedWords(EVENTS + threads);
  }

  constructor(
    memory: SharedArrayBuffer,
    private readonly thread: number,
    private readonly doorbells: Doorbells,
  ) {
    this.words = new Int32Array(memory);
    this.threads = this.words.length - EVENTS;
  }

  watch(contender: Contender, event: number): void {
    if (!this.watching) Atomics.store(this.words, EVENTS + this.thread, 1);
    this.watching = true;
    contender.event = event;
    contender.seen = Atomics.load(this.words, event);
  }

  /** Says that nothing on this thread is waiting any more. */
  stopWatching(): void {
    if (this.watching) Atomics.store(this.words, EVENTS + this.thread, 0);
    this.watching = false;
  }

  happened(contender: Contender): boolean {
    return Atomics.load(this.words, contender.event) !== contender.seen;
  }

  /** Blocks this thread until the contender's event happens. Not for serving threads. */
  sleep(contender: Contender): void {
    while (!this.happened(contender)) this.doorbells.sleep();
  }

  signal(event: number): void {
    Atomics.add(this.words, event, 1);
    for (let thread = 0; thread < this.threads; thread++) {
      if (Atomics.load(this.words, EVENTS + thread) !== 0) this.doorbells.ring(thread);
    }
  }
}
