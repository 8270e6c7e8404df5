import { expect, test, vi } from 'vitest';
import { NULL, type Ref } from '../../src/memory/ref.js';
import { Slice } from '../../src/protocol/bytes.js';
import { JobTree } from '../../src/values/queue/job-tree.js';
import { createJob } from '../../src/values/queue/job.js';
import { Dice } from '../interop/differential/dice.js';
import { MIB, newHeap } from '../support/heap.js';

const PLAIN = { pushedMs: 0, priority: 0, attempts: 0, maxAttempts: 1, payload: Slice.fromText('') };
const range = (length: number) => Array.from({ length }, (_, i) => i);

function newTree() {
  const heap = newHeap(MIB);
  const anchor = heap.data.allocate(4);
  heap.setInt(anchor, 0, NULL);
  const make = (id: number, dueMs: number) => createJob(heap, { ...PLAIN, id, dueMs });
  return { heap, tree: new JobTree(heap, anchor, 0, true), make };
}

test.each([
  ['in order', [0], [0]],
  ['with ties', range(5), range(3)],
  ['scattered', range(1000), range(1000)],
])('a tree of jobs is sound after every change, and agrees with an array: %s', (seed, times, weights) => {
  const { tree, make } = newTree();
  const dice = new Dice(seed);
  const model: { job: Ref; dueMs: number; weight: number }[] = [];
  for (let id = 1; id <= 2000; id++) {
    if (model.length === 0 || dice.percent(id % 1000 < 500 ? 80 : 20)) {
      const [dueMs, weight] = [dice.pick(times), dice.pick(weights)];
      const job = make(id, dueMs);
      model.splice(model.findLastIndex((it) => it.dueMs <= dueMs) + 1, 0, { job, dueMs, weight });
      tree.insert(job, weight);
    } else {
      const at = dice.percent(50) ? 0 : dice.pick(range(model.length));
      tree.remove(model.splice(at, 1)[0].job);
    }
    tree.verify();
    const nowMs = dice.pick(times);
    const due = model.filter((it) => it.dueMs <= nowMs);
    const most = Math.max(...due.map((it) => it.weight));
    const heaviest = due.find((it) => it.weight === most)?.job ?? NULL;
    expect([tree.size, tree.first, tree.countDue(nowMs), tree.heaviestDue(nowMs)], `step ${id}`).toEqual([
      model.length,
      model[0]?.job ?? NULL,
      due.length,
      heaviest,
    ]);
  }
});

test('removing a job that is not there is a fault', () => {
  const { tree, make } = newTree();
  tree.insert(make(1, 0), 0);
  expect(() => tree.remove(make(2, 0))).toThrow('not in its tree');
});

test('jobs that share an id and a due time can each be removed, in any order', () => {
  const { tree, make } = newTree();
  const dice = new Dice('twins');
  const jobs = range(200).map((i) => make(i % 3, 0));
  for (const job of jobs) tree.insert(job, 0);
  while (jobs.length > 0) {
    tree.remove(jobs.splice(dice.between(0, jobs.length - 1), 1)[0]);
    const left: Ref[] = [];
    tree.forEach((job) => left.push(job));
    expect(new Set(left)).toEqual(new Set(jobs));
  }
});

test('a job is put among its twins without a visit to each', () => {
  const { heap, tree, make } = newTree();
  for (let i = 0; i < 2000; i++) tree.insert(make(7, 0), 0);
  const twin = make(7, 0);
  const followed = vi.spyOn(heap, 'ref');
  tree.insert(twin, 0);
  expect(followed.mock.calls.length).toBeLessThan(200);
});
