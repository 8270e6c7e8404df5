import type { Call, Vigil, Wait } from '../commands/call.js';
import type { Command } from '../commands/command.js';
import type { Rights } from '../commands/rights.js';
import { CommandError, pastLimit } from '../protocol/errors.js';
import type { Format } from '../protocol/format.js';
import { MAX_PARKED_PER_CONNECTION } from '../protocol/limits.js';
import { monotonicUs } from '../sync/spin-meter.js';
import type { ClientLabel } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import type { ParkedCall, ParkingListener } from './parking.js';
import type { ServingThread } from './serving-thread.js';
import type { Session } from './session.js';
import type { KeptVigil } from './vigils.js';

/** One connection's parked calls. */
export class SessionParking implements ParkingListener {
  /** By request id, oldest first. */
  private readonly calls = new Map<number, ParkedCall>();
  private vigils: Map<number, KeptVigil> | undefined = undefined;

  constructor(
    private readonly thread: ServingThread,
    private readonly session: Session,
  ) {}

  get client(): ClientLabel {
    return this.session.identity;
  }

  get count(): number {
    return this.calls.size + (this.vigils?.size ?? 0);
  }

  /** How long the oldest has waited, or 0. */
  get oldestMs(): number {
    const [oldest] = this.calls.values();
    return this.calls.size === 0 ? 0 : (monotonicUs() - oldest.sinceUs) / 1000;
  }

  add(call: Call, command: Command): void {
    const { rights, contender } = this.session;
    const id = call.batch.idOf(call.request);
    if (this.calls.has(id) || this.vigils?.has(id))
      throw new CommandError('PROTOCOL', `a call with the id ${id} is already parked`);
    const limit = Math.min(MAX_PARKED_PER_CONNECTION, rights.allowances.parkedCalls);
    if (this.count >= limit) {
      this.thread.store.counters.add(Counter.RefusedParkedCalls);
      throw pastLimit("the number of the connection's parked calls", this.count + 1, limit);
    }
    // Its rights may have changed while it waited for a lock.
    if (contender.failures > 0) rights.check(call.batch, call.request);
    const { vigil, timeoutMs } = call.wait as Wait;
    if (vigil === undefined) this.calls.set(id, this.thread.parking.park(call, command, this));
    else this.keepVigil(id, call.reply.format, vigil, timeoutMs);
  }

  /** Returns false if the call is not parked, or is already being answered. */
  end(id: number, error: CommandError): boolean {
    const kept = this.vigils?.get(id);
    if (kept) return this.thread.vigils.end(kept, error);
    const parked = this.calls.get(id);
    return parked !== undefined && this.thread.parking.end(parked, error);
  }

  /** They answer the error, or null. Returns whether there were any to end. */
  endAll(error?: CommandError): boolean {
    const { parking, vigils } = this.thread;
    const calls = [...this.calls.values()].map((parked) => parking.end(parked, error));
    const kept = [...(this.vigils?.values() ?? [])].map((vigil) => vigils.end(vigil, error));
    return [...calls, ...kept].includes(true);
  }

  /** Ends those for which `refusalOf` their first key gives an error. */
  redirect(refusalOf: (key: string, format: Format) => CommandError | undefined): void {
    for (const parked of [...this.calls.values()]) {
      const error = refusalOf(parked.places[0].key, parked.format);
      if (error) this.thread.parking.end(parked, error);
    }
  }

  /** Ends those that these rights do not allow. */
  review(rights: Rights): void {
    for (const parked of [...this.calls.values()]) this.thread.parking.review(parked, rights);
  }

  answered({ id, format, lease }: ParkedCall, reply: Uint8Array, served: boolean): void {
    const { session } = this;
    this.calls.delete(id);
    if (lease) session.leases.note([lease]);
    if (served) session.acknowledges();
    session.outbox.post(reply, format, served ? [{ id, start: 0, end: reply.length }] : undefined);
    session.unparked();
  }

  private keepVigil(id: number, format: Format, vigil: Vigil, timeoutMs: number): void {
    const { session } = this;
    const answered = (reply: Uint8Array): void => {
      this.vigils?.delete(id);
      session.outbox.post(reply, format);
      session.unparked();
    };
    const kept = { id, format, vigil, answered };
    (this.vigils ??= new Map()).set(id, kept);
    // Nobody is left to cancel it.
    this.thread.vigils.keep(kept, session.gone ? 1 : timeoutMs);
  }
}
