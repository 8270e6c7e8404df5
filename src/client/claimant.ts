/** One caller's dealings with one claim: taking it, keeping it alive, and letting it go. Locks and the rest build on it. */
import { abortError, pause, unwatchSignal, watchSignal } from './abort.js';
import type { Backend } from './backend.js';
import type { Codec } from './codecs.js';
import { type Argument, copyOf, type Key, type Reply, write } from './command.js';
import type { DefaultLifetime } from './commands/lifetime.js';
import { AbortError, OutcomeUnknownError } from './errors.js';
import { type CallOptions, checkCount, checkOptions, checkRange, MAX_TIMER_MS } from './options.js';
import { asNothing, asReply, unreadable } from './replies.js';
import { backoffMs } from './transport/link.js';

export interface LeaseOptions {
  /**
   * How long the key stays taken after its holder was last heard from. Default 10,000, and at least 10. It is
   * renewed every third of this, and must be within any `max-lifetime` of the key's namespace.
   */
  leaseMs?: number;
  /**
   * How long to wait while another caller has it. Default 0, and for `getOrLoad` 10,000. It may be Infinity.
   * Waiters poll, at intervals that grow from 4 ms to 250 ms.
   */
  waitMs?: number;
}

export interface LockOptions extends LeaseOptions {
  /**
   * Whoever gives the same owner counts as the same holder. By default each call has a random one. With an owner,
   * `lock` sends no release after an `OutcomeUnknownError`: call it again to take up the same lock.
   */
  owner?: string;
}

export interface Lock {
  /**
   * Higher than that of every earlier holder. Have what the lock guards refuse a lower number than it has seen. All
   * keys share one counter, so the numbers are not consecutive.
   */
  readonly fence: number;
  /**
   * Aborted once the lock is released or may have been lost: a renewal was refused, the client closed, or nine
   * tenths of the lease have passed, on the monotonic clock, since the last successful renewal was sent. The lock
   * outlives a shorter reconnect.
   */
  readonly signal: AbortSignal;
  /** As the signal, but it reads the clock, so it is right even just after the event loop has stalled. */
  readonly held: boolean;
  /** False if the lock was no longer this owner's. */
  release(): Promise<boolean>;
}

/** What the helpers take from the view that they are called on. */
export interface Context {
  readonly session: Backend;
  readonly codec: Codec<unknown, never, unknown>;
  readonly lifetime: DefaultLifetime | undefined;
  readonly options: CallOptions;
}

/** The reply to CLAIM and GETORCLAIM. */
export type Answer = [
  state: 'taken' | 'held' | 'finished',
  fence: number,
  leftMs: number,
  result: Uint8Array | null,
];

export const DEFAULT_LEASE_MS = 10_000;
const MIN_LEASE_MS = 10;
/** The rest of a lease allows for late timers, and for a server whose clock runs faster. */
const TRUSTED_SHARE = 0.9;
const MAX_SENDS = 3;
const MIN_POLL_MS = 4;
const MAX_POLL_MS = 250;

export function checkLease(options: LeaseOptions, otherOptions: string[]): void {
  checkOptions(options, ['leaseMs', 'waitMs', ...otherOptions]);
  checkCount('leaseMs', options.leaseMs ?? DEFAULT_LEASE_MS, MIN_LEASE_MS, MAX_TIMER_MS);
  checkRange('waitMs', options.waitMs ?? 0, 0, Infinity);
}

export function pauseToPoll(attempt: number, untilMs: number, signal?: AbortSignal): Promise<void> {
  return pause(Math.min(backoffMs(attempt, MIN_POLL_MS, MAX_POLL_MS), untilMs - performance.now()), signal);
}

export function decodeStored({ codec }: Context, commandName: string, stored: Uint8Array): unknown {
  try {
    return codec.value(stored);
  } catch (cause) {
    throw unreadable(commandName, stored, cause);
  }
}

export class Claimant {
  readonly key: Key;
  readonly owner: string;
  readonly leaseMs: number;
  /** When the latest command was issued. The server starts a lease later than that, never sooner. */
  sentMs = performance.now();
  private readonly ended = new AbortController();
  private lapseTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly context: Context,
    key: Key,
    private readonly options: LockOptions,
  ) {
    this.key = copyOf(key);
    // randomUUID is missing from pages that were not served securely.
    this.owner = options.owner ?? crypto.getRandomValues(new BigUint64Array(2)).join('-');
    this.leaseMs = options.leaseMs ?? DEFAULT_LEASE_MS;
  }

  /** Every claim command is safe to repeat, so one whose outcome is unknown is sent again. */
  async send(name: string, args: Argument[], { timeoutMs, signal }: CallOptions = {}): Promise<Reply> {
    let unknown: OutcomeUnknownError | undefined;
    for (let sends = 0; sends < MAX_SENDS; sends++) {
      try {
        this.sentMs = performance.now();
        const command = write([name, this.key, this.owner, ...args], asReply);
        return await this.context.session.pick(this.key).send(command, timeoutMs, signal);
      } catch (error) {
        if (!(error instanceof OutcomeUnknownError)) throw unknown ?? error;
        unknown = error;
      }
    }
    throw unknown;
  }

  /** Asks until the claim is not another's, or the wait is over. */
  async take(): Promise<Answer> {
    const { options } = this.context;
    const untilMs = performance.now() + (this.options.waitMs ?? 0);
    for (let attempt = 0, lateAnswers = 0; ; attempt++) {
      const answer = (await this.send('CLAIM', [this.leaseMs], options).catch((error) => {
        // A caller that names its owner can ask again, and a release that came late would then take its lock away.
        if (!(error instanceof OutcomeUnknownError) || this.options.owner) throw error;
        this.release().catch(asNothing);
        throw options.signal?.aborted ? abortError(options.signal) : error;
      })) as Answer;
      // An answer that waited for a reconnect says little of how much of the lease is left.
      const isLate = answer[0] === 'taken' && performance.now() - this.sentMs > this.leaseMs / 2;
      if (isLate && ++lateAnswers < MAX_SENDS) continue;
      if (answer[0] !== 'held' || performance.now() >= untilMs) return answer;
      await pauseToPoll(attempt, untilMs, options.signal);
    }
  }

  /** Keeps alive what has just been taken, until it is released or may have been lost. */
  hold(fence: number): Lock {
    const { leaseMs } = this;
    const { signal } = this.ended;
    let trustedUntilMs = 0;
    const trust = (): void => {
      trustedUntilMs = this.sentMs + leaseMs * TRUSTED_SHARE;
      clearTimeout(this.lapseTimer);
      this.lapseTimer = setTimeout(() => this.abort(), trustedUntilMs - performance.now());
    };
    const renew = async (): Promise<void> => {
      for (let delayMs = leaseMs / 3; ;) {
        await pause(this.sentMs + delayMs - performance.now(), signal);
        const renewed = await this.send('CLAIMRENEW', [leaseMs], { timeoutMs: leaseMs, signal }).catch(
          asNothing,
        );
        if (signal.aborted || renewed === 0) return this.abort();
        if (renewed) trust();
        delayMs = leaseMs / (renewed ? 3 : 10);
      }
    };
    trust();
    const closed = this.context.session.closed.signal;
    if (closed.aborted) this.abort();
    else watchSignal(closed, this);
    void renew();
    return {
      fence,
      signal,
      get held() {
        return !signal.aborted && performance.now() < trustedUntilMs;
      },
      release: () => this.release(),
    };
  }

  /** Stops renewing, and tells the holder. */
  abort(why = new AbortError('The lock may have been lost')): void {
    clearTimeout(this.lapseTimer);
    unwatchSignal(this.context.session.closed.signal, this);
    this.ended.abort(why);
  }

  stop(): void {
    this.abort(new AbortError('The lock was released'));
  }

  async release(): Promise<boolean> {
    this.stop();
    return (await this.send('CLAIMRELEASE', [], { timeoutMs: this.context.options.timeoutMs })) === 1;
  }
}

export async function lock(context: Context, key: Key, options: LockOptions = {}): Promise<Lock | null> {
  checkLease(options, ['owner']);
  const claimant = new Claimant(context, key, options);
  const [state, fence] = await claimant.take();
  return state === 'taken' ? claimant.hold(fence) : null;
}
