import { Executor } from '../../dist/src/engine/executor.js';
import { Plan } from '../../dist/src/engine/plan.js';
import { Sprint } from '../../dist/src/engine/sprint.js';
import { Store } from '../../dist/src/engine/store.js';
import { Batch } from '../../dist/src/protocol/batch.js';
import { CborWriter } from '../../dist/src/protocol/cbor-writer.js';
import { Contender } from '../../dist/src/sync/wakeups.js';

const REQUESTER = { readsCopies: false, clientName: '' };

/** Runs each round's commands by the short ways alone. Returns the sum of `score` over their replies. */
function repeat({ memory, times, withoutLatch, thread }, commandsOf, score) {
  const store = new Store(memory, thread);
  const { guard, index } = store.keyspace;
  if (withoutLatch) Object.assign(guard, { latch: (hash) => index.bucketFor(hash), unlatch() {} });
  // A split that met an unlatched insert would break the index, and not just the answers.
  if (withoutLatch) index.rebalance = () => {};
  const plan = new Plan(store);
  const sprint = new Sprint(new Executor(store, false), plan);
  const reply = new CborWriter();
  const batch = new Batch();
  store.isolation.enter(new Contender());
  let sum = 0;
  for (let done = 0, planned; done < times; done++) {
    const commands = commandsOf(done);
    if (commands !== planned) {
      batch.clear();
      for (const words of (planned = commands)) {
        batch.addRequest(1);
        for (const word of words) batch.addText(word);
      }
      plan.lookAhead(batch, 0);
    }
    reply.clear();
    if (sprint.run(batch, 0, batch.count, reply, REQUESTER) !== batch.count && !withoutLatch)
      throw new Error('a command left its short way');
    sum += score(reply.written());
  }
  store.isolation.leave();
  store.heap.flush();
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
    () => commands,
    (replies) => +replies.subarray(-task.length).some((byte) => byte !== replies.at(-1)),
  );
}

/** The key starts at a power of ten, so that its length stays the same. Returns the sum of the counts since then. */
export function sumCounts(task) {
  const commands = [['INCR', 'k']];
  return repeat(
    task,
    () => commands,
    (reply) => reply.readUint32BE(3) - 10 ** (task.length - 1),
  );
}

/** Each thread increments the latest key, and the first to do so names the next. Returns how many it created. */
export function countCreated(task) {
  const { latest } = task;
  let number;
  return repeat(
    task,
    () => [['INCR', `${(number = Atomics.load(latest, 0))}`]],
    (reply) => {
      Atomics.compareExchange(latest, 0, number, number + 1);
      return +(reply.length === 3 && reply[2] === 1);
    },
  );
}
