import { setTimeout as sleep } from 'node:timers/promises';
import type { Import } from '../../cluster/data-node.js';
import type { SlotRange } from '../../protocol/slots.js';
import { Reading } from '../../standing/progress.js';
import type { Context } from './context.js';
import { StreamError } from './crew.js';
import { writeRequest } from './handshake.js';

/** The source may not have heard of the move yet. */
export const NOT_MOVING = 'it knows of no move of these slots';
const RETRY_MS = 20;
const MAX_RETRIES = 150;

export class SlotImport implements Import {
  readonly copied: Promise<void>;
  private id = 0;
  private isStopped = false;
  private taking: Promise<unknown> | undefined = undefined;

  constructor(
    private readonly context: Context,
    private readonly url: string,
    slots: readonly SlotRange[],
  ) {
    context.store.progress.readings[Reading.ImportedKeys] = 0;
    this.copied = this.copy(writeRequest({ kind: 'slots', slots }));
    this.copied.catch(() => {});
  }

  get keys(): number {
    return this.context.store.progress.readings[Reading.ImportedKeys];
  }

  async reach(offset: number): Promise<void> {
    await this.copied;
    await this.context.crew.follower.call('reach', this.id, offset).catch(this.explain);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.context.crew.follower.call('close', this.id);
    await this.copied.catch(() => {});
    await this.taking;
  }

  private async copy(request: string): Promise<void> {
    const { crew } = this.context;
    for (let retries = 0; ; retries++) {
      this.id = crew.nextId();
      const failure = await crew.follower.call('open', this.id, 'slots', this.url, request).then(
        () => undefined,
        (error: Error) => error,
      );
      if (failure === undefined) break;
      await crew.follower.call('close', this.id);
      if (failure.message !== NOT_MOVING || retries === MAX_RETRIES) this.explain(failure);
      await sleep(RETRY_MS);
      if (this.isStopped) this.explain(new StreamError('it was stopped'));
    }
    this.taking = crew.follower.call('take', this.id, false).catch(() => {});
    await crew.follower.call('reach', this.id, 0).catch(this.explain);
  }

  private readonly explain = (error: Error): never => {
    throw new StreamError(`cannot copy from ${this.url}: ${error.message}`);
  };
}
