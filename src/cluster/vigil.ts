/**
 * Notices when a primary's key goes before its lease could have run out, as when an etcd leader that had stalled revokes
 * leases, or an operator does. That primary may not have heard, and may acknowledge writes for a whole lease more.
 */
import { steadyNowMs } from '../persistence/durability.js';
import type { Etcd } from './etcd.js';

export class Vigil {
  private watched: { lease: string; grantedMs: number; lastsUntilMs: number } | undefined = undefined;
  private embargoUntilMs = 0;

  constructor(private readonly etcd: Etcd) {}

  get hasEmbargo(): boolean {
    return steadyNowMs() < this.embargoUntilMs;
  }

  /** Call for each view, with the lease of the group's primary, if there is one. */
  see(lease: string | undefined): void {
    const { watched } = this;
    if (lease === watched?.lease) return;
    const nowMs = steadyNowMs();
    const isEarly = lease === undefined && nowMs < watched!.lastsUntilMs;
    this.embargoUntilMs = isEarly ? nowMs + watched!.grantedMs : 0;
    this.watched = lease === undefined ? undefined : { lease, grantedMs: 0, lastsUntilMs: 0 };
    this.ask();
  }

  /** Call often. etcd rounds the time left down, so a lease that runs its course never looks early. */
  ask(): void {
    const { watched } = this;
    if (!watched) return;
    const sentMs = steadyNowMs();
    this.etcd.timeLeft(watched.lease).then(
      ({ seconds, granted }) => {
        watched.grantedMs = Math.max(watched.grantedMs, granted * 1000);
        if (seconds > 0) watched.lastsUntilMs = Math.max(watched.lastsUntilMs, sentMs + seconds * 1000);
      },
      () => {},
    );
  }
}
