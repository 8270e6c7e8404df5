/** Each queue's figures as of its last change. None of them goes stale with time alone, so an idle queue needs no upkeep. */
import { ValueType } from '../../values/cell.js';
import { Queue } from '../../values/queue/queue.js';
import type { Slot } from '../slot.js';
import { KeyBoard, type KeyBoardMemory, NO_ROW } from './key-board.js';

/** These keep their names until a restart, which bounds the labels that a server ever shows. */
const NAMED_QUEUES = 100;

const enum Figure {
  Waiting,
  Leased,
  Dead,
  /** When a job first could, or can, be taken: it falls due, or its lease runs out. 0 in an empty row. */
  TakeableMs,
}

interface QueueFigures {
  /** Only for the named queues, which stay listed when they are empty. */
  readonly key: Buffer | undefined;
  /** Ready or delayed. */
  readonly waiting: number;
  readonly leased: number;
  readonly dead: number;
  readonly readyAgeMs: number;
}

export class QueueBoard {
  private readonly board: KeyBoard;

  constructor(memory: KeyBoardMemory) {
    this.board = new KeyBoard(memory, NAMED_QUEUES);
  }

  /** With those that found no row. */
  get count(): number {
    return this.board.members;
  }

  /** As a change is committed, to a key that is a queue or was one. */
  note(slot: Slot, wasQueue: boolean): void {
    const { board } = this;
    if (slot.type !== ValueType.Queue) return board.withdraw(slot);
    const row = board.post(slot, wasQueue);
    if (row === NO_ROW) return;
    const queue = new Queue(slot);
    const [leased, dead] = [queue.leased.size, queue.dead.size];
    board.set(row, Figure.Waiting, slot.count - leased - dead);
    board.set(row, Figure.Leased, leased);
    board.set(row, Figure.Dead, dead);
    board.set(row, Figure.TakeableMs, Math.min(queue.firstDueMs, queue.firstLeaseEndMs));
  }

  read(nowMs: number): QueueFigures[] {
    return this.board.read().map(({ key, isKept, figures }) => ({
      key: isKept ? key : undefined,
      waiting: figures[Figure.Waiting],
      leased: figures[Figure.Leased],
      dead: figures[Figure.Dead],
      readyAgeMs: Math.max(nowMs - (figures[Figure.TakeableMs] || nowMs), 0),
    }));
  }
}
