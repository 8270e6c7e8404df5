import { Executor } from '../../dist/src/engine/executor.js';
import { Plan } from '../../dist/src/engine/plan.js';
import { Sprint } from '../../dist/src/engine/sprint.js';
import { Store } from '../../dist/src/engine/store.js';
import { Batch } from '../../dist/src/protocol/batch.js';
import { CborWriter } from '../../dist/src/protocol/cbor-writer.js';
import { Contender } from '../../dist/src/sync/wakeups.js';

/** Runs the commands again and again, by the short ways alone. Returns the sum of `score` over their replies. */
function repeat({ memory, times, withoutLatch, thread }, commands, score) {
  const store = new Store(memory, thread);
  const { guard, index } = store.keyspace;
  if (withoutLatch) Object.assign(guard, { latch: (hash) => index.bucketFor(hash), unlatch() {} });
  const plan = new Plan(store);
  const sprint = new Sprint(new Executor(store, false), plan);
  const reply = new CborWriter();
  const batch = new Batch();
  for (const words of commands) {
    batch.addRequest(1);
    for (const word of words) batch.addText(word);
  }
  store.isolation.enter(new Contender());
  plan.lookAhead(batch, 0);
  let sum = 0;
  for (let done = 0; done < times; done++) {
    reply.clear();
    if (sprint.run(batch, 0, batch.count, reply, false) !== batch.count)
      throw new Error('a command left its short way');
    sum += score(reply.written());
  }
  store.isolation.leave();
  return sum;
}

/** Each thread sets the key to its own digit and reads it. Returns the reads that were mixed. */
export function countTorn(task) {
  const commands = [
    ['SET', 'k', `${task.thread}`.repeat(task.length)],
    ['GET', 'k'],
  ];
  return repeat(
    task,
    commands,
    (replies) => +replies.subarray(-task.length).some((byte) => byte !== replies.at(-1)),
  );
}

/** The key starts at a power of ten, so that its length stays the same. Returns the sum of the counts since then. */
export function sumCounts(task) {
  return repeat(task, [['INCR', 'k']], (reply) => reply.readUint32BE(3) - 10 ** (task.length - 1));
}
