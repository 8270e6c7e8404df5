import type { Vigil } from '../commands/call.js';
import { CommandError } from '../protocol/errors.js';
import type { Format } from '../protocol/format.js';
import { createWriters } from '../protocol/writers.js';
import type { Progress } from '../standing/progress.js';
import { LONGEST_TIMER_MS } from './parking.js';

export interface KeptVigil {
  readonly id: number;
  readonly format: Format;
  readonly vigil: Vigil;
  answered(reply: Uint8Array): void;
  timer?: NodeJS.Timeout;
}

/** One serving thread's calls that wait for an offset, such as WAIT. Whoever moves one rings the thread. */
export class Vigils {
  private readonly kept = new Set<KeptVigil>();
  private readonly writers = createWriters();

  /** `checkSoon` has `check` called between commands. */
  constructor(
    private readonly progress: Progress,
    private readonly checkSoon: () => void,
  ) {}

  /** A timeout of 0, or of more than 24 days, is none. */
  keep(call: KeptVigil, timeoutMs: number): void {
    this.kept.add(call);
    this.progress.countVigils(1);
    if (timeoutMs > 0 && timeoutMs < LONGEST_TIMER_MS)
      call.timer = setTimeout(() => this.end(call), timeoutMs + 1);
    this.checkSoon();
  }

  check(): void {
    if (this.kept.size === 0) return;
    for (const call of this.kept) if (call.vigil.isOver()) this.end(call);
  }

  /** Answers with the error, or with how things stand. Returns false if it has been answered already. */
  end(call: KeptVigil, error?: CommandError): boolean {
    if (!this.kept.delete(call)) return false;
    clearTimeout(call.timer);
    this.progress.countVigils(-1);
    const writer = this.writers[call.format];
    try {
      if (error) throw error;
      const result = call.vigil.result();
      writer.begin(call.id);
      writer.integer(result);
      writer.end();
    } catch (failure) {
      if (!(failure instanceof CommandError)) throw failure;
      writer.failure(call.id, failure);
    }
    call.answered(writer.take());
    return true;
  }
}
