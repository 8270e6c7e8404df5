// One engine thread of the scaling row: real frames go in and real replies come out, with no socket between.

import { Buffer } from 'node:buffer';
import { performance } from 'node:perf_hooks';
import { ServingThread } from '../dist/src/engine/serving-thread.js';
import { Store } from '../dist/src/engine/store.js';
import { Batch } from '../dist/src/protocol/batch.js';
import { CborReader } from '../dist/src/protocol/cbor-reader.js';

/** Long enough for the compiler to finish. It would have a core to itself beside one thread, and take from the others. */
const WARM_UP_SECONDS = 2;

/** Plays its script once, or for `seconds` after a warm-up. Returns commands a second. */
export async function drive({ memory, script, seconds, thread, threads }) {
  const engine = new ServingThread(new Store(memory, thread), {});
  const batch = new Batch();
  const reader = new CborReader(batch);
  let expected;
  let received;
  const session = engine.connect({
    send(replies) {
      if (Buffer.compare(replies, expected.subarray(received, (received += replies.length))) !== 0)
        throw new Error('Wrong reply');
      return 0;
    },
    close() {},
  });

  // Threads start far apart, so that none finds its keys warmed or locked by another more often than by chance.
  let played = Math.floor((script.length * thread) / threads);
  const play = async (goOn) => {
    let commands = 0;
    while (goOn()) {
      const step = script[played++ % script.length];
      expected = step.replies;
      received = 0;
      batch.load(step.request, batch.format);
      reader.read();
      session.receive(batch);
      // Only if it met a lock and was set aside.
      while (received < expected.length) await new Promise(globalThis.setImmediate);
      commands += step.commands;
    }
    return commands;
  };
  const playFor = async (length) => {
    const startMs = performance.now();
    const commands = await play(() => performance.now() < startMs + length * 1000);
    return (commands * 1000) / (performance.now() - startMs);
  };

  if (seconds === undefined) return play(() => played < script.length);
  await playFor(WARM_UP_SECONDS);
  return playFor(seconds);
}
