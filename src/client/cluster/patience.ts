/** Which failures are worth another try, and for how long. */
import { abortError, pause, unwatchSignal, watchSignal } from '../abort.js';
import { ConnectionError, ReplyError, TimeoutError } from '../errors.js';
import { type CallOptions, MAX_TIMER_MS } from '../options.js';
import { backoffMs } from '../transport/link.js';
import type { ClusterSettings } from './options.js';

const PASSING_CODES = new Set(['MOVED', 'TRYAGAIN', 'CLUSTERDOWN', 'READONLY', 'LOADING', 'SHUTDOWN']);
const MIN_DELAY_MS = 10;
const MAX_DELAY_MS = 200;

export const isPassingCode = (code: string | undefined): boolean => PASSING_CODES.has(code as string);

/** The command changed nothing, and may do better later or elsewhere. */
export function isPassing(error: unknown): error is ConnectionError | ReplyError {
  return error instanceof ConnectionError || (error instanceof ReplyError && isPassingCode(error.code));
}

export const retryDelayMs = (attempt: number): number => backoffMs(attempt, MIN_DELAY_MS, MAX_DELAY_MS);

/** The time that one call has, over all its tries. */
export class Patience {
  /** The latest. */
  setback: Error | undefined = undefined;
  private troubleSinceMs = Infinity;

  constructor(
    readonly timeoutMs: number,
    private readonly retryMs: number,
    readonly startMs = performance.now(),
  ) {}

  /** The whole timeout until the first setback, so that the calls of a batch share a timer. */
  get leftMs(): number {
    if (!this.setback) return this.timeoutMs;
    return Math.max(1, Math.ceil(this.startMs + this.timeoutMs - performance.now()));
  }

  note(setback: Error, isFresh = false): void {
    if (isFresh || !this.setback) this.troubleSinceMs = performance.now();
    this.setback = setback;
  }

  /** What to reject with, once the time is up. */
  verdict(nowMs: number): Error | undefined {
    if (nowMs - this.troubleSinceMs >= this.retryMs) return this.setback;
    if (nowMs - this.startMs < this.timeoutMs) return undefined;
    const cause = this.setback;
    return new TimeoutError(`Not run in ${this.timeoutMs} ms. ${cause?.message}`, { cause });
  }
}

export type Persist = <T>(
  options: CallOptions,
  attempt: (timeoutMs: number) => Promise<T>,
  mayRepeat?: () => boolean,
) => Promise<T>;

/** For calls that need no order among others. `closed` is the client's signal. */
export function persistence(settings: ClusterSettings, closed: AbortSignal): Persist {
  return async ({ timeoutMs = settings.timeoutMs, signal }, attempt, mayRepeat) => {
    const patience = new Patience(timeoutMs, settings.retryMs);
    for (let tries = 0; ; tries++) {
      closed.throwIfAborted();
      if (signal?.aborted) throw abortError(signal);
      try {
        return await attempt(patience.leftMs);
      } catch (error) {
        if (!isPassing(error) || mayRepeat?.() === false) throw error;
        patience.note(error);
      }
      const verdict = patience.verdict(performance.now());
      if (verdict) throw verdict;
      await pause(Math.min(retryDelayMs(tries), patience.leftMs), signal);
    }
  };
}

/** Gives undefined if the time runs out first. `promise` must not reject. */
export function within<T>(
  promise: Promise<T>,
  limitMs: number,
  signal?: AbortSignal,
): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const leave = (): void => {
      clearTimeout(timer);
      if (signal) unwatchSignal(signal, watcher);
    };
    const end = (value?: T): void => (leave(), resolve(value));
    const watcher = { abort: (error: Error): void => (leave(), reject(error)) };
    const timer = limitMs > MAX_TIMER_MS ? undefined : setTimeout(end, limitMs);
    if (signal) watchSignal(signal, watcher);
    void promise.then(end);
  });
}
