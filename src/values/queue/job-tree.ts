/**
 * A weight-balanced search tree of jobs, linked through the jobs themselves. It is ordered by id, or by due time and
 * then id. Each node knows its subtree's size and the greatest weight in it, so counting the jobs that are due, and
 * finding the heaviest of them, are O(log n) like everything else. Nothing here allocates.
 */
import type { Heap } from '../../memory/heap.js';
import { type Move, NULL, type Ref } from '../../memory/ref.js';
import { floatOf, JobFloat, JobInt, setFloat } from './job.js';

/** The one pair of whole numbers for which a single rebalancing at each level is enough (Hirai and Yamamoto, 2011). */
const MOST_LOPSIDED = 3;
const DOUBLE_ROTATION = 2;

type Side = JobInt.Left | JobInt.Right;

/** A subtree has at most three quarters of its parent's jobs, and there are fewer than 2^32. */
const MAX_DEPTH = 80;
/** The links that the running change has followed, from the root down: a block, and the field in it. */
const pathBlocks = new Int32Array(MAX_DEPTH);
const pathFields = new Int32Array(MAX_DEPTH);
/** Whether the job that each leads to will need a rotation. */
const pathIsLopsided = new Uint8Array(MAX_DEPTH);

function outweighs(size: number, otherSize: number): boolean {
  return size + 1 > MOST_LOPSIDED * (otherSize + 1);
}

export class JobTree {
  /** Its root is the field `rootAt` of the block `anchor`. A NULL anchor is an empty tree. */
  constructor(
    private readonly heap: Heap,
    private readonly anchor: Ref,
    private readonly rootAt: number,
    private readonly byTime: boolean,
  ) {}

  get size(): number {
    return this.sizeOf(this.root);
  }

  get first(): Ref {
    let first = NULL;
    for (let node = this.root; node !== NULL; node = this.heap.ref(node, JobInt.Left)) first = node;
    return first;
  }

  /** -Infinity if it is empty. */
  get greatestWeight(): number {
    return this.heaviestIn(this.root);
  }

  insert(job: Ref, weight: number): void {
    const { heap } = this;
    heap.setInt(job, JobInt.Left, NULL);
    heap.setInt(job, JobInt.Right, NULL);
    setFloat(heap, job, JobFloat.Weight, weight);
    this.replace(this.descend(job, 1), this.refresh(job));
  }

  remove(job: Ref): void {
    const depth = this.descend(job, -1);
    if (this.heap.ref(pathBlocks[depth] as Ref, pathFields[depth]) !== job)
      throw new Error('a job is not in its tree');
    this.replace(depth, this.joinChildren(job));
  }

  find(id: number, dueMs = 0): Ref {
    let node = this.root;
    while (node !== NULL) {
      const order = this.compare(id, dueMs, node);
      if (order === 0) break;
      node = this.heap.ref(node, order < 0 ? JobInt.Left : JobInt.Right);
    }
    return node;
  }

  /** The first job with a greater id, in a tree that is ordered by id. */
  after(id: number): Ref {
    let found = NULL;
    for (let node = this.root; node !== NULL;) {
      const isAfter = this.compare(id, 0, node) < 0;
      if (isAfter) found = node;
      node = this.heap.ref(node, isAfter ? JobInt.Left : JobInt.Right);
    }
    return found;
  }

  countDue(nowMs: number): number {
    const { heap } = this;
    let count = 0;
    for (let node = this.root; node !== NULL;) {
      const isDue = floatOf(heap, node, JobFloat.DueMs) <= nowMs;
      if (isDue) count += this.sizeOf(heap.ref(node, JobInt.Left)) + 1;
      node = heap.ref(node, isDue ? JobInt.Right : JobInt.Left);
    }
    return count;
  }

  /** The first of the heaviest jobs that are due. */
  heaviestDue(nowMs: number): Ref {
    const { heap } = this;
    let weight = -Infinity;
    let holder = NULL;
    for (let node = this.root; this.heaviestIn(node) > weight;) {
      if (floatOf(heap, node, JobFloat.DueMs) > nowMs) {
        node = heap.ref(node, JobInt.Left);
        continue;
      }
      const most = Math.max(
        this.heaviestIn(heap.ref(node, JobInt.Left)),
        floatOf(heap, node, JobFloat.Weight),
      );
      if (most > weight) holder = node;
      weight = Math.max(weight, most);
      node = heap.ref(node, JobInt.Right);
    }
    while (holder !== NULL) {
      const left = heap.ref(holder, JobInt.Left);
      if (this.heaviestIn(left) === weight) holder = left;
      else if (floatOf(heap, holder, JobFloat.Weight) === weight) break;
      else holder = heap.ref(holder, JobInt.Right);
    }
    return holder;
  }

  /** How many jobs weigh at least this much. It stops counting at `most`. */
  countHeavy(weight: number, most: number, node = this.root): number {
    if (most <= 0 || this.heaviestIn(node) < weight) return 0;
    let count = +(floatOf(this.heap, node, JobFloat.Weight) >= weight);
    count += this.countHeavy(weight, most - count, this.heap.ref(node, JobInt.Left));
    return count + this.countHeavy(weight, most - count, this.heap.ref(node, JobInt.Right));
  }

  /** In order. The visitor may free the job. */
  forEach(visit: (job: Ref) => void, node = this.root): void {
    if (node === NULL) return;
    const right = this.heap.ref(node, JobInt.Right);
    this.forEach(visit, this.heap.ref(node, JobInt.Left));
    visit(node);
    this.forEach(visit, right);
  }

  /** Offers `move` the jobs whose ranks are at least `from` and under `to`. */
  relocate(move: Move, from: number, to: number, parent = this.anchor, field = this.rootAt): void {
    const { heap } = this;
    let node = heap.ref(parent, field);
    if (node === NULL || to <= 0 || from >= this.sizeOf(node)) return;
    const rank = this.sizeOf(heap.ref(node, JobInt.Left));
    if (rank >= from && rank < to) heap.setInt(parent, field, (node = move(node)));
    this.relocate(move, from, to, node, JobInt.Left);
    this.relocate(move, from - rank - 1, to - rank - 1, node, JobInt.Right);
  }

  verify(): void {
    const { heap } = this;
    let previous = NULL;
    this.forEach((node) => {
      const left = heap.ref(node, JobInt.Left);
      const right = heap.ref(node, JobInt.Right);
      const [id, dueMs] = [floatOf(heap, node, JobFloat.Id), floatOf(heap, node, JobFloat.DueMs)];
      if (previous !== NULL && !(this.compare(id, dueMs, previous) > 0))
        throw new Error('jobs are out of order');
      if (
        outweighs(this.sizeOf(left), this.sizeOf(right)) ||
        outweighs(this.sizeOf(right), this.sizeOf(left))
      )
        throw new Error('a tree of jobs is lopsided');
      const [size, heaviest] = [this.sizeOf(node), this.heaviestIn(node)];
      this.refresh(node);
      if (size !== this.sizeOf(node) || heaviest !== this.heaviestIn(node))
        throw new Error('a job has wrong figures for its subtree');
      previous = node;
    });
  }

  private get root(): Ref {
    return this.anchor === NULL ? NULL : this.heap.ref(this.anchor, this.rootAt);
  }

  private sizeOf(node: Ref): number {
    return node === NULL ? 0 : this.heap.int(node, JobInt.Size);
  }

  private heaviestIn(node: Ref): number {
    return node === NULL ? -Infinity : floatOf(this.heap, node, JobFloat.Heaviest);
  }

  private compare(id: number, dueMs: number, node: Ref): number {
    const later = this.byTime ? dueMs - floatOf(this.heap, node, JobFloat.DueMs) : 0;
    return later === 0 ? id - floatOf(this.heap, node, JobFloat.Id) : later;
  }

  /** For jobs that share an id. Only a forged file has those, and a load cannot tell cheaply if their due times differ. */
  private holds(node: Ref, job: Ref): boolean {
    if (node === NULL || node === job) return node === job;
    const { heap } = this;
    const order = this.compare(floatOf(heap, job, JobFloat.Id), floatOf(heap, job, JobFloat.DueMs), node);
    return (
      (order <= 0 && this.holds(heap.ref(node, JobInt.Left), job)) ||
      (order >= 0 && this.holds(heap.ref(node, JobInt.Right), job))
    );
  }

  /** Goes down to the job's place, and changes the size of each subtree above it. Returns its depth on the path. */
  private descend(job: Ref, change: 1 | -1): number {
    const { heap } = this;
    const id = floatOf(heap, job, JobFloat.Id);
    const dueMs = floatOf(heap, job, JobFloat.DueMs);
    let depth = 0;
    pathBlocks[0] = this.anchor;
    pathFields[0] = this.rootAt;
    for (let node = this.root, size = this.sizeOf(node); node !== NULL && node !== job;) {
      const order = this.compare(id, dueMs, node);
      const isLeft = order < 0 || (order === 0 && change < 0 && this.holds(heap.ref(node, JobInt.Left), job));
      const side = isLeft ? JobInt.Left : JobInt.Right;
      const child = heap.ref(node, side);
      const childSize = this.sizeOf(child);
      const otherSize = size - 1 - childSize;
      heap.setInt(node, JobInt.Size, size + change);
      pathIsLopsided[depth++] = +(
        outweighs(childSize + change, otherSize) || outweighs(otherSize, childSize + change)
      );
      pathBlocks[depth] = node;
      pathFields[depth] = side;
      node = child;
      size = childSize;
    }
    return depth;
  }

  /** Puts a subtree at the end of the path. Above it, most jobs need neither a rotation nor a new greatest weight. */
  private replace(end: number, subtree: Ref): void {
    const { heap } = this;
    const old = heap.ref(pathBlocks[end] as Ref, pathFields[end]);
    let isReweighed = this.heaviestIn(old) !== this.heaviestIn(subtree);
    heap.setInt(pathBlocks[end] as Ref, pathFields[end], subtree);
    for (let depth = end - 1; depth >= 0; depth--) {
      if (!isReweighed && pathIsLopsided[depth] === 0) continue;
      const node = pathBlocks[depth + 1] as Ref;
      const heaviest = this.heaviestIn(node);
      const top = this.balance(node);
      heap.setInt(pathBlocks[depth] as Ref, pathFields[depth], top);
      isReweighed = this.heaviestIn(top) !== heaviest;
    }
  }

  /** The job's subtree without it. The job's own fields stay as they were. */
  private joinChildren(job: Ref): Ref {
    const { heap } = this;
    const left = heap.ref(job, JobInt.Left);
    const right = heap.ref(job, JobInt.Right);
    if (left === NULL || right === NULL) return left === NULL ? right : left;
    let heir = right;
    while (heap.ref(heir, JobInt.Left) !== NULL) heir = heap.ref(heir, JobInt.Left);
    heap.setInt(heir, JobInt.Right, this.withoutFirst(right));
    heap.setInt(heir, JobInt.Left, left);
    return this.balance(heir);
  }

  private withoutFirst(node: Ref): Ref {
    const { heap } = this;
    const left = heap.ref(node, JobInt.Left);
    if (left === NULL) return heap.ref(node, JobInt.Right);
    heap.setInt(node, JobInt.Left, this.withoutFirst(left));
    return this.balance(node);
  }

  private balance(node: Ref): Ref {
    const left = this.sizeOf(this.heap.ref(node, JobInt.Left));
    const right = this.sizeOf(this.heap.ref(node, JobInt.Right));
    if (outweighs(right, left)) return this.lighten(node, JobInt.Right, JobInt.Left);
    if (outweighs(left, right)) return this.lighten(node, JobInt.Left, JobInt.Right);
    return this.refresh(node);
  }

  private lighten(node: Ref, heavy: Side, light: Side): Ref {
    const { heap } = this;
    const child = heap.ref(node, heavy);
    const inner = this.sizeOf(heap.ref(child, light)) + 1;
    const outer = this.sizeOf(heap.ref(child, heavy)) + 1;
    if (inner >= DOUBLE_ROTATION * outer) heap.setInt(node, heavy, this.rotate(child, light, heavy));
    return this.rotate(node, heavy, light);
  }

  /** The child on the side `rising` takes the node's place. */
  private rotate(node: Ref, rising: Side, sinking: Side): Ref {
    const { heap } = this;
    const child = heap.ref(node, rising);
    heap.setInt(node, rising, heap.ref(child, sinking));
    heap.setInt(child, sinking, this.refresh(node));
    return this.refresh(child);
  }

  private refresh(node: Ref): Ref {
    const { heap } = this;
    const left = heap.ref(node, JobInt.Left);
    const right = heap.ref(node, JobInt.Right);
    heap.setInt(node, JobInt.Size, this.sizeOf(left) + this.sizeOf(right) + 1);
    const heaviest = Math.max(
      floatOf(heap, node, JobFloat.Weight),
      this.heaviestIn(left),
      this.heaviestIn(right),
    );
    setFloat(heap, node, JobFloat.Heaviest, heaviest);
    return node;
  }
}
