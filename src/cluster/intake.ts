/** The work on data that a move asks of its target's primary. The mover looks at how far it has got. */
import { steadyNowMs } from '../persistence/durability.js';
import { offsetOf } from './context.js';
import type { DataNode, Import } from './data-node.js';
import type { Ranges } from './ranges.js';

export class Intake {
  /** Once the copy is on disk, and again once the last change is: this node's offset then, and the time. */
  reached:
    { readonly stage: 'copied' | 'complete'; readonly offset: number; readonly atMs: number } | undefined;
  failure: string | undefined = undefined;
  /** Nothing more is applied or deleted once it has resolved. */
  readonly ended: Promise<void>;
  private incoming: Import | undefined = undefined;
  private isStopped = false;
  private release!: (offset: number | undefined) => void;
  private readonly sealedAt = new Promise<number | undefined>((resolve) => (this.release = resolve));

  constructor(
    private readonly node: DataNode,
    readonly move: number,
    source: string,
    slots: Ranges,
  ) {
    this.ended = this.run(source, slots)
      .catch((error: Error) => void (this.failure = error.message))
      .then(() => this.incoming?.stop())
      .catch(() => {});
  }

  get keys(): number {
    return this.incoming?.keys ?? 0;
  }

  /** The source makes no change to the slots after this offset. */
  seal(offset: number): void {
    this.release(offset);
  }

  /** Nothing more is applied once it has resolved. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.release(undefined);
    await this.incoming?.stop();
  }

  private async run(source: string, slots: Ranges): Promise<void> {
    const { node } = this;
    // A replica that took over before a purge had reached it has keys that no record lists.
    await node.purge(slots);
    if (this.isStopped) return;
    const incoming = (this.incoming = node.importSlots(source, slots));
    await incoming.copied;
    await node.makeDurable(true);
    this.reached = { stage: 'copied', offset: offsetOf(node), atMs: steadyNowMs() };

    const offset = await this.sealedAt;
    if (offset === undefined) return;
    await incoming.reach(offset);
    await incoming.stop();
    await node.makeDurable(false);
    this.reached = { stage: 'complete', offset: offsetOf(node), atMs: steadyNowMs() };
  }
}
