import { Executor } from '../../dist/src/engine/executor.js';
import { Plan } from '../../dist/src/engine/plan.js';
import { Sprint } from '../../dist/src/engine/sprint.js';
import { Store } from '../../dist/src/engine/store.js';
import { Batch } from '../../dist/src/protocol/batch.js';
import { CborWriter } from '../../dist/src/protocol/cbor-writer.js';
import { Contender } from '../../dist/src/sync/wakeups.js';

/** Each thread sets the key to its own digit and reads it, by the short ways alone. Returns the reads that were mixed. */
export function countTorn({ memory, length, times, withoutLatch, thread }) {
  const store = new Store(memory, thread);
  const { guard, index } = store.keyspace;
  if (withoutLatch) Object.assign(guard, { latch: (hash) => index.bucketFor(hash), unlatch() {} });
  const plan = new Plan(store);
  const sprint = new Sprint(new Executor(store, false), plan);
  const reply = new CborWriter();
  const batch = new Batch();
  for (const words of [
    ['SET', 'k', `${thread}`.repeat(length)],
    ['GET', 'k'],
  ]) {
    batch.addRequest(1);
    for (const word of words) batch.addText(word);
  }
  store.isolation.enter(new Contender());
  plan.lookAhead(batch, 0);
  let torn = 0;
  for (let done = 0; done < times; done++) {
    reply.clear();
    if (sprint.run(batch, 0, 2, reply, false) !== 2) throw new Error('a command left its short way');
    const value = reply.written().subarray(-length);
    if (value.some((byte) => byte !== value[0])) torn++;
  }
  store.isolation.leave();
  return torn;
}
