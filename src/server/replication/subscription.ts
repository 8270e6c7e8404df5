import { setTimeout as sleep } from 'node:timers/promises';
import { type Crew, StreamError } from './crew.js';

/** Opens the stream with this id and takes it. Resolves with why it ended, or rejects with a StreamError. */
type Attempt = (id: number) => Promise<string>;

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 1000;
/** An attempt that lasted this long was no failure to connect. */
const STEADY_MS = 5000;

/** A stream from another node, which is asked for again whenever it ends. */
export class Subscription {
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>;
  private id = 0;

  /** `ended` may return a longer time to wait. */
  constructor(
    private readonly crew: Crew,
    attempt: Attempt,
    ended: (cause: string) => number | void,
    fail: (error: unknown) => void,
  ) {
    this.running = this.run(attempt, ended).catch(fail);
  }

  get isStopped(): boolean {
    return this.stopping.signal.aborted;
  }

  /** Nothing more is applied once it has resolved. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await this.crew.follower.call('close', this.id);
    await this.running;
  }

  private async run(attempt: Attempt, ended: (cause: string) => number | void): Promise<void> {
    const { crew } = this;
    const { signal } = this.stopping;
    for (let retryMs = FIRST_RETRY_MS; !signal.aborted; retryMs = Math.min(2 * retryMs, LAST_RETRY_MS)) {
      const startMs = performance.now();
      this.id = crew.nextId();
      const cause = await attempt(this.id).catch((error: unknown) => {
        if (error instanceof StreamError) return error.message;
        throw error;
      });
      await crew.follower.call('close', this.id);
      if (signal.aborted) return;
      if (performance.now() - startMs > STEADY_MS) retryMs = FIRST_RETRY_MS;
      await sleep(ended(cause) ?? retryMs, undefined, { signal }).catch(() => {});
    }
  }
}
