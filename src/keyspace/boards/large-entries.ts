/** The entries of a mebibyte or more, noted as they change. A sample would miss one of them among a million small ones. */
import type { ValueType } from '../../values/cell.js';
import type { Slot } from '../slot.js';
import { KeyBoard, type KeyBoardMemory, NO_ROW } from './key-board.js';

export const LARGE_ENTRY_BYTES = 1024 * 1024;

const enum Figure {
  Bytes,
  Type,
  Elements,
}

interface LargeEntry {
  readonly key: Buffer;
  readonly isCut: boolean;
  readonly type: ValueType;
  readonly sizeBytes: number;
  /** 0 for a string. */
  readonly elements: number;
}

export class LargeEntries {
  private readonly board: KeyBoard;

  constructor(memory: KeyBoardMemory) {
    this.board = new KeyBoard(memory);
  }

  /** With those that found no row. */
  get count(): number {
    return this.board.members;
  }

  /** For a locked entry that is large or was. */
  note(slot: Slot, beforeBytes: number, sizeBytes: number): void {
    const { board } = this;
    if (sizeBytes < LARGE_ENTRY_BYTES) return board.withdraw(slot);
    const row = board.post(slot, beforeBytes >= LARGE_ENTRY_BYTES);
    if (row === NO_ROW) return;
    board.set(row, Figure.Type, slot.type);
    board.set(row, Figure.Elements, slot.count);
    board.set(row, Figure.Bytes, sizeBytes);
  }

  /** Largest first. */
  read(): LargeEntry[] {
    return this.board
      .read()
      .map(({ key, isCut, figures }) => ({
        key,
        isCut,
        type: figures[Figure.Type],
        sizeBytes: figures[Figure.Bytes],
        elements: figures[Figure.Elements],
      }))
      .filter(({ sizeBytes, type }) => sizeBytes > 0 && type !== 0)
      .sort((a, b) => b.sizeBytes - a.sizeBytes);
  }
}
