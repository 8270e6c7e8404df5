import { LINE_WORDS, sharedWords } from './latch.js';

/** For a thread that only rings others, and is never rung. */
export const NO_THREAD = -1;

/** One word for each thread, set when someone has left it work. Rings that come before it looks are one ring. */
export class Doorbells {
  private readonly words: Int32Array;
  private readonly own: number;

  static allocate(threads: number): SharedArrayBuffer {
    return sharedWords(threads * LINE_WORDS);
  }

  constructor(memory: SharedArrayBuffer, thread: number) {
    this.words = new Int32Array(memory);
    this.own = thread * LINE_WORDS;
  }

  ring(thread: number): void {
    const bell = thread * LINE_WORDS;
    if (Atomics.exchange(this.words, bell, 1) === 0) Atomics.notify(this.words, bell);
  }

  /** Blocks this thread until its bell rings. Not for serving threads. */
  sleep(): void {
    Atomics.wait(this.words, this.own, 0);
    Atomics.store(this.words, this.own, 0);
  }

  /** Calls `answer` from the event loop after each ring, for as long as it returns true. */
  listen(answer: () => boolean): void {
    const rung = (): void => {
      Atomics.store(this.words, this.own, 0);
      if (answer()) this.listen(answer);
    };
    const wait = Atomics.waitAsync(this.words, this.own, 0);
    // A bell that is already ringing waits its turn behind the sockets, or a busy peer would starve them.
    if (wait.async) void wait.value.then(rung);
    else setImmediate(rung);
  }
}
