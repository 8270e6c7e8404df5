/**
 * A primary's side of one request to hand over. It waits for a replica to be close, stops writing, waits for it to have
 * everything, and moves the group's key to its lease.
 *
 * That transaction may be applied long after it has timed out. So the primary leads again only once it sees that the
 * request has changed, which the transaction is guarded by.
 */
import { steadyNowMs } from '../persistence/durability.js';
import { type Context, offsetOf, replicasAt } from './context.js';
import { membersOf, type Stored, type View } from './records.js';

const CATCH_UP_MS = 5000;
/** Writes that wait are refused after two seconds. */
const HOLD_MS = 1500;
export const LONGEST_SWITCHOVER_MS = CATCH_UP_MS + HOLD_MS;

interface Throttle {
  /** Stops writes. Replies to earlier ones still leave. */
  hold(): Promise<void>;
  /** Stops those too. */
  fence(): void;
}

/** The replicas that a primary could hand over to. */
export function heirsOf({ node, self }: Context, view: View): string[] {
  return replicasAt(node, 0).filter((url) => view.nodes.get(url)?.value.group === self.group);
}

export function pendingSwitchover(view: View, group: string): Stored<'switchovers'> | undefined {
  const request = view.switchovers.get(group);
  const isCurrent = request !== undefined && request.value.epoch === view.primaries.get(group)?.value.epoch;
  return isCurrent && request.value.refusal === null ? request : undefined;
}

export class Switchover {
  isHolding = false;
  private isDurable = false;
  private offset: number;
  private deadlineMs = steadyNowMs() + CATCH_UP_MS;
  /** By address, as they were before any confirmed: a process that starts there later has another. */
  private readonly leases: Map<string, string | undefined>;

  constructor(
    private readonly context: Context,
    readonly request: Stored<'switchovers'>,
    view: View,
    private readonly throttle: Throttle,
  ) {
    const { to } = request.value;
    const heirs = heirsOf(context, view).filter((url) => to === null || url === to);
    this.leases = new Map(heirs.map((url) => [url, view.nodes.get(url)!.lease]));
    this.offset = offsetOf(context.node);
  }

  async advance(view: View): Promise<void> {
    const { node } = this.context;
    const { to } = this.request.value;
    const heirs = [...this.leases.keys()].filter(
      (url) => view.nodes.get(url)?.lease === this.leases.get(url),
    );
    if (heirs.length === 0)
      return this.refuse(
        view,
        `${to === null ? 'no replica is' : `${to} is not`} connected with a whole copy`,
      );

    const heir = replicasAt(node, this.offset).find((url) => heirs.includes(url));
    const isLate = steadyNowMs() > this.deadlineMs;
    if (heir === undefined) {
      if (isLate) await this.refuse(view, `${heirs.join(' and ')} did not catch up in time`);
    } else if (!this.isHolding) {
      this.isHolding = true;
      await this.throttle.hold();
      this.offset = offsetOf(node);
      this.deadlineMs = steadyNowMs() + HOLD_MS;
      // Replies that wait for the disk get their chance to leave. A disk that has failed is a reason to go on.
      const settle = (): boolean => (this.isDurable = true);
      node.makeDurable(false).then(settle, settle);
    } else if (this.isDurable || isLate) await this.handOver(view, heir);
  }

  private async handOver(view: View, url: string): Promise<void> {
    const { etcd, records, self } = this.context;
    const [primary, group, request] = [
      records.at(view, 'primaries', self.group),
      records.at(view, 'groups', self.group),
      records.at(view, 'switchovers', self.group),
    ];
    const before = view.groups.get(self.group)!.value;
    const epoch = before.epoch + 1;
    const members = membersOf(view, self.group).includes(url)
      ? before.members
      : [...before.members, { url, respPort: view.nodes.get(url)!.value.respPort }];
    this.throttle.fence();
    await etcd.change(
      [primary.unchanged, group.unchanged, request.unchanged],
      [
        primary.put({ url, epoch, inherits: this.offset }, this.leases.get(url)),
        group.put({ ...before, epoch, lastPrimary: url, members }),
        request.remove,
      ],
    );
  }

  private async refuse(view: View, refusal: string): Promise<void> {
    const { etcd, records, self, log } = this.context;
    const request = records.at(view, 'switchovers', self.group);
    if (await etcd.change([request.unchanged], [request.put({ ...this.request.value, refusal })]))
      log.warn(`staying the primary: ${refusal}`);
  }
}
