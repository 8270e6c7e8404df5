/** A process's lease in etcd, and the time before which it cannot end. A lease that has ended is replaced. */
import { setTimeout as delay } from 'node:timers/promises';
import { steadyNowMs } from '../persistence/durability.js';
import type { Etcd, Reading } from './etcd.js';

/** At the default lease, etcd gets 4 requests a second from a primary and 6 from a replica. None writes to its disk. */
const RENEWALS_PER_LEASE = 6;
const RETRY_MS = 100;
/** The rest allows for clocks that run at different rates, and for a reply between its check and its socket. */
const TRUSTED_SHARE = 0.9;
/** A silence that ends a lease lasts five sixths of one, at least. Turning to another endpoint takes two thirds. */
const OUTAGE_SHARE = 0.75;

export class Lease {
  id: string | undefined = undefined;
  /** By `steadyNowMs`. */
  untilMs = 0;
  /** Why the latest renewal failed. */
  trouble: string | undefined = undefined;
  private renewedMs = Infinity;
  private unsettledUntilMs = 0;
  private readonly stopping = new AbortController();

  /** Each renewal reads the `witness` key, and gives it to `onAttempt`. One that fails gives nothing. */
  constructor(
    private readonly etcd: Etcd,
    private readonly timeMs: number,
    private readonly witness: string,
    private readonly onAttempt: (reading?: Reading) => void,
  ) {
    void this.run();
  }

  /** During an outage that may have ended other nodes' leases, and for a lease's time afterwards. */
  get isUnsettled(): boolean {
    return this.isInOutage || steadyNowMs() < this.unsettledUntilMs;
  }

  private get isInOutage(): boolean {
    return steadyNowMs() - this.renewedMs > this.timeMs * OUTAGE_SHARE;
  }

  /** Its keys go at once, so nothing may be acknowledged under it any more. */
  async revoke(): Promise<void> {
    const { id } = this;
    this.stopping.abort();
    this.forget();
    if (id !== undefined) await this.etcd.revoke(id);
  }

  private forget(): void {
    this.id = undefined;
    this.untilMs = 0;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      let reading;
      try {
        reading = await this.renew();
        this.trouble = undefined;
      } catch (error) {
        this.trouble = (error as Error).message;
      }
      if (signal.aborted) return this.forget();
      this.onAttempt(reading);
      await delay(reading ? this.timeMs / RENEWALS_PER_LEASE : RETRY_MS, undefined, { signal }).catch(
        () => {},
      );
    }
  }

  private async renew(): Promise<Reading | undefined> {
    this.id ??= await this.etcd.grant(Math.ceil(this.timeMs / 1000));
    // etcd counts from when the request reaches it, which is no earlier, however long this process is then paused.
    const sentMs = steadyNowMs();
    const { seconds, term } = await this.etcd.keepAlive(this.id);
    if (seconds === 0) {
      this.renewedMs = -Infinity;
      return void this.forget();
    }
    // etcd's leader renews without asking its peers, so one that has been replaced unawares still says yes. A read
    // needs a majority: if its term is the same, the renewal was the true leader's.
    const reading = await this.etcd.read(this.witness);
    if (reading.term !== term) return undefined;
    this.untilMs = sentMs + seconds * 1000 * TRUSTED_SHARE;
    if (this.isInOutage) this.unsettledUntilMs = steadyNowMs() + this.timeMs;
    this.renewedMs = steadyNowMs();
    return reading;
  }
}
