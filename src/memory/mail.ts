/**
 * Letters from any thread to the serving threads. One block is shared by all who receive it, and the last frees it.
 *
 *   0   readers left    8   tag: the kind's own     16  for each serving thread, the next letter in its inbox
 *   4   kind            12  length of the body      ..  body
 *
 * An inbox is a stack that senders push with one compare-exchange, and that its owner takes whole. It is not a ring, so
 * that a letter of any size needs no splitting.
 */
import { Slice } from '../protocol/bytes.js';
import type { Doorbells } from '../sync/doorbells.js';
import { LINE_WORDS, sharedWords } from '../sync/latch.js';
import { type Contender, WakeEvent, type Wakeups } from '../sync/wakeups.js';
import type { Heap } from './heap.js';
import { NULL, offsetOf, type Ref, wordOf } from './ref.js';

const enum Field {
  Readers = 0,
  Kind = 4,
  Tag = 8,
  Length = 12,
  Links = 16,
}

export const enum LetterKind {
  /** The reply to a parked call. The tag is its ticket. */
  Reply,
  /** The body is the channel, then the payload. The tag is the channel's length. */
  Broadcast,
  ShardBroadcast,
  /** A Broadcast with a position at the end of its body. */
  KeptBroadcast,
  /** A Broadcast whose payload is a member's event. */
  Presence,
}

/** Publishers are set aside while more than this is on its way. */
const MAX_IN_FLIGHT_BYTES = 16 * 1024 * 1024;

const IN_FLIGHT = 0;
const INBOXES = LINE_WORDS;

export class Mail {
  private readonly words: Int32Array;
  private readonly headerBytes: number;
  private readonly unrung = new Set<number>();

  static allocate(servingThreads: number): SharedArrayBuffer {
    return sharedWords(INBOXES + servingThreads * LINE_WORDS);
  }

  constructor(
    memory: SharedArrayBuffer,
    private readonly thread: number,
    private readonly heap: Heap,
    private readonly doorbells: Doorbells,
    private readonly wakeups: Wakeups,
  ) {
    this.words = new Int32Array(memory);
    this.headerBytes = Field.Links + ((this.words.length - INBOXES) / LINE_WORDS) * 4;
  }

  /** If there is none, a wake-up is arranged. */
  hasRoom(contender: Contender): boolean {
    if (Atomics.load(this.words, IN_FLIGHT) <= MAX_IN_FLIGHT_BYTES) return true;
    this.wakeups.watch(contender, WakeEvent.MailRoom);
    return Atomics.load(this.words, IN_FLIGHT) <= MAX_IN_FLIGHT_BYTES;
  }

  /** A letter whose body is to be filled in, or NULL if there is no memory. The sender calls `finish` too. */
  compose(kind: LetterKind, tag: number, length: number): Ref {
    const { heap } = this;
    const letter = heap.mail.tryAllocate(this.headerBytes + length);
    if (letter === NULL) return NULL;
    heap.setInt(letter, Field.Readers, 1);
    heap.setInt(letter, Field.Kind, kind);
    heap.setInt(letter, Field.Tag, tag);
    heap.setInt(letter, Field.Length, length);
    Atomics.add(this.words, IN_FLIGHT, this.headerBytes + length);
    return letter;
  }

  send(letter: Ref, thread: number): void {
    const inbox = INBOXES + thread * LINE_WORDS;
    Atomics.add(this.heap.wordsOf(letter), wordOf(letter), 1);
    let top;
    do {
      top = Atomics.load(this.words, inbox);
      this.heap.setInt(letter, Field.Links + thread * 4, top);
    } while (Atomics.compareExchange(this.words, inbox, top, letter) !== top);
    if (thread !== this.thread) this.unrung.add(thread);
  }

  /** A thread takes longer to wake than a letter takes to write, so it is woken ahead of a batch's first. */
  forewarn(thread: number): void {
    if (thread !== this.thread && !this.unrung.has(thread)) this.doorbells.ring(thread);
  }

  /** Wakes the threads that were sent letters. Called once a batch. */
  ring(): void {
    if (this.unrung.size === 0) return;
    for (const thread of this.unrung) this.doorbells.ring(thread);
    this.unrung.clear();
  }

  get hasLetters(): boolean {
    return Atomics.load(this.words, INBOXES + this.thread * LINE_WORDS) !== NULL;
  }

  /** Empties this thread's inbox. Pass the result to `inOrder`. */
  collect(): Ref {
    return Atomics.exchange(this.words, INBOXES + this.thread * LINE_WORDS, NULL) as Ref;
  }

  inOrder(collected: Ref): Ref[] {
    const letters: Ref[] = [];
    for (
      let letter = collected;
      letter !== NULL;
      letter = this.heap.ref(letter, Field.Links + this.thread * 4)
    ) {
      letters.push(letter);
    }
    return letters.reverse();
  }

  kindOf(letter: Ref): LetterKind {
    return this.heap.int(letter, Field.Kind);
  }

  tagOf(letter: Ref): number {
    return this.heap.int(letter, Field.Tag);
  }

  bodyOf(letter: Ref): Slice {
    const { heap } = this;
    return new Slice(
      heap.bytesOf(letter),
      offsetOf(letter) + this.headerBytes,
      heap.int(letter, Field.Length),
    );
  }

  finish(letter: Ref): void {
    const { heap } = this;
    if (Atomics.sub(heap.wordsOf(letter), wordOf(letter), 1) > 1) return;
    const sizeBytes = this.headerBytes + heap.int(letter, Field.Length);
    heap.mail.free(letter);
    const before = Atomics.sub(this.words, IN_FLIGHT, sizeBytes);
    if (before > MAX_IN_FLIGHT_BYTES && before - sizeBytes <= MAX_IN_FLIGHT_BYTES) {
      this.wakeups.signal(WakeEvent.MailRoom);
    }
  }
}
