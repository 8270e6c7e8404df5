/** What the data path was last told to be, and the one place that lets it acknowledge writes. */
import { isDeepStrictEqual } from 'node:util';
import type { Context } from './context.js';
import type { Placement } from './data-node.js';
import type { Lease } from './lease.js';
import type { Mover } from './mover.js';
import { placementOf } from './placement.js';
import type { View } from './records.js';

export class Role {
  private kind: 'standing by' | 'leading' | 'following' = 'standing by';
  /** The latest that it has led or followed. */
  private epoch = 0;
  /** The lease that the group's key hangs on, while writes may be acknowledged under it. */
  private mandate: string | undefined = undefined;
  private placed: { view: View; lease: string | undefined; placement: Placement } | undefined = undefined;

  constructor(
    private readonly context: Context,
    private readonly lease: Lease,
    private readonly mover: Mover,
  ) {}

  leads(epoch: number): boolean {
    return this.kind === 'leading' && this.epoch === epoch;
  }

  /** Call after each attempt to renew the lease. A new lease does not extend what hung on the old one. */
  renew(): void {
    if (this.mandate === undefined) return;
    if (this.mandate === this.lease.id) this.context.node.renew(this.lease.untilMs);
    else this.fence();
  }

  fence(): void {
    if (this.mandate === undefined) return;
    this.mandate = undefined;
    this.context.node.renew(0);
  }

  async place(view: View): Promise<void> {
    const { node, self } = this.context;
    const lease = this.lease.id;
    if (this.placed?.view === view && this.placed.lease === lease) return;
    const placement = placementOf(view, self, lease);
    const essence = ({ topology, held, moving }: Placement): unknown => [topology.groups, held, moving];
    if (!this.placed || !isDeepStrictEqual(essence(placement), essence(this.placed.placement)))
      await node.place(placement);
    this.placed = { view, lease, placement };
  }

  /** The view that shows the group's key on this lease must have been placed. */
  async lead(epoch: number, lease: string): Promise<void> {
    const { node, log } = this.context;
    if (this.mandate !== lease) {
      this.mandate = lease;
      this.renew();
    }
    if (this.leads(epoch)) return;
    await node.lead(epoch);
    [this.kind, this.epoch] = ['leading', epoch];
    log.info({ epoch }, 'this node is the primary');
  }

  async follow(url: string, epoch: number, mayDiscard: boolean): Promise<void> {
    const { node, log } = this.context;
    if (this.kind === 'following' && this.epoch === epoch) return;
    await this.mover.halt();
    await node.follow(url, mayDiscard);
    [this.kind, this.epoch] = ['following', epoch];
    log.info({ epoch, primary: url }, 'this node is a replica');
  }

  async standBy(holds: boolean): Promise<void> {
    if (this.kind === 'standing by') return;
    await this.mover.halt();
    await this.context.node.standBy(holds);
    this.kind = 'standing by';
  }

  /** A replica goes on following. */
  async stopLeading(): Promise<void> {
    this.fence();
    if (this.kind === 'leading') await this.standBy(false);
  }
}
