/**
 * One node's life in a cluster. A single loop looks at the latest view and takes the one step that it calls for. Nothing
 * is done on the strength of a transaction's answer, only of what is read back, so a node may stall or die anywhere.
 * While etcd is out of reach the view stands still, and so does the role: only the lease runs out.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { steadyNowMs } from '../persistence/durability.js';
import type { Context } from './context.js';
import { CHOOSING, elect } from './election.js';
import { EtcdError, type Reading } from './etcd.js';
import { firstLayout } from './layout.js';
import { Lease } from './lease.js';
import { Mirror } from './mirror.js';
import { Mover } from './mover.js';
import { type Ballot, EMPTY_VIEW, FORMAT, type Group, membersOf, type Stored, type View } from './records.js';
import { Role } from './role.js';
import { heirsOf, LONGEST_SWITCHOVER_MS, pendingSwitchover, Switchover } from './switchover.js';
import { Vigil } from './vigil.js';

/** The time until the next step, unless the view changes first. The data path is polled. */
const enum Pace {
  Urgent = 5,
  Busy = 25,
  Idle = 250,
}

const LAPSED = 'this node has not renewed its lease in etcd in time';
/** At a stop, for each of the last things that are worth a wait. */
const PARTING_MS = 1000;

const within = (timeMs: number, work: Promise<unknown>): Promise<unknown> =>
  Promise.race([work.catch(() => {}), delay(timeMs, undefined, { ref: false })]);

export class Member {
  private readonly mirror: Mirror;
  private readonly lease: Lease;
  private readonly mover: Mover;
  private readonly role: Role;
  private readonly vigil: Vigil;
  private readonly running: Promise<void>;
  private switchover: Switchover | undefined = undefined;
  private vacancy = { epoch: -1, sinceMs: 0 };
  private groupId: string | undefined = undefined;
  private savedFloor: Group['floor'] | undefined = undefined;
  private isRetired = false;
  /** The revision of the latest renewal's read, if the view did not agree with it. */
  private doubtedAt: number | undefined = undefined;
  private parting: { readonly deadlineMs: number; hasAsked: boolean } | undefined = undefined;
  private isStopped = false;
  private obstacle: string | undefined = 'this node has not heard from etcd yet';
  private refusal: string | undefined = undefined;
  private explained: string | undefined = undefined;
  private isStale = false;
  private wake = (): void => {};

  constructor(private readonly context: Context) {
    const { etcd, records, self, leaseMs } = context;
    const witness = records.at(EMPTY_VIEW, 'primaries', self.group).key;
    this.mirror = new Mirror(etcd, records, () => this.stir());
    this.lease = new Lease(etcd, leaseMs, witness, (reading) => this.onRenewal(reading));
    this.vigil = new Vigil(etcd);
    this.mover = new Mover(context);
    this.role = new Role(context, this.lease, this.mover);
    context.node.explain((this.explained = this.obstacle!));
    this.running = this.run();
  }

  /** A primary first hands over, if it can. It takes a bounded time, whatever etcd does. */
  async leave(): Promise<void> {
    const { node, etcd } = this.context;
    this.parting ??= { deadlineMs: steadyNowMs() + LONGEST_SWITCHOVER_MS, hasAsked: false };
    this.stir();
    await within(LONGEST_SWITCHOVER_MS + PARTING_MS, this.running);
    this.isStopped = true;
    this.mirror.stop();
    node.explain('this node is stopping');
    await within(
      PARTING_MS,
      this.role.standBy(false).then(() => node.makeDurable(false)),
    );
    this.role.fence();
    await within(PARTING_MS, this.lease.revoke());
    etcd.close();
  }

  private stir(): void {
    this.isStale = true;
    this.wake();
  }

  private onRenewal(reading: Reading | undefined): void {
    this.role.renew();
    if (reading && reading.entries.at(0)?.lease !== this.lease.id) this.vigil.ask();
    // A watch can die without a sign. It is given from one renewal to the next to catch up.
    const { view } = this.mirror;
    const isStuck = this.doubtedAt !== undefined && view?.revision === this.doubtedAt;
    const seen = view?.primaries.get(this.context.self.group)?.revision;
    this.doubtedAt = reading && reading.entries.at(0)?.revision !== seen ? view?.revision : undefined;
    if (this.lease.trouble !== undefined || (isStuck && this.doubtedAt !== undefined)) this.mirror.refresh();
    this.explain();
    this.stir();
  }

  private explain(): void {
    if (this.isStopped) return;
    const { node, log } = this.context;
    const trouble = this.lease.trouble ?? this.mirror.trouble;
    const cause =
      this.mirror.fault ?? (trouble && `etcd is out of reach (${trouble})`) ?? this.obstacle ?? LAPSED;
    if (cause === this.explained) return;
    node.explain((this.explained = cause));
    if (cause === LAPSED) log.info('this node is in step with etcd');
    else log[cause.endsWith(CHOOSING) ? 'info' : 'warn'](cause);
  }

  private async run(): Promise<void> {
    while (!this.isStopped) {
      this.isStale = false;
      const isParting = this.parting !== undefined;
      let pace = Pace.Idle;
      try {
        pace = await this.step();
        this.refusal = undefined;
      } catch (error) {
        const { message } = error as Error;
        if (message !== this.refusal && !this.isStopped)
          this.context.log.warn(
            error instanceof EtcdError ? {} : { err: error },
            `will try again: ${message}`,
          );
        this.refusal = message;
      }
      this.explain();
      if (isParting && !this.switchover && pace !== Pace.Urgent) return;
      if (this.isStale) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, pace);
        this.wake = () => resolve(clearTimeout(timer));
      });
    }
  }

  private async step(): Promise<Pace> {
    const { etcd, records, self } = this.context;
    const { view, fault } = this.mirror;
    const lease = this.lease.id;
    if (fault !== undefined) this.role.fence();
    if (fault !== undefined || !view) return Pace.Idle;
    if (!view.cluster) {
      const record = records.at(view, 'cluster');
      await etcd.change([record.unchanged], [record.put({ format: FORMAT, id: randomUUID() })]);
      return Pace.Idle;
    }

    const groupId = view.groups.get(self.group)?.value.id;
    this.groupId ??= groupId;
    if (this.isRetired || groupId !== this.groupId) return this.retire(view);

    const primary = view.primaries.get(self.group);
    this.vigil.see(primary?.lease);
    const isRegistered = lease !== undefined && view.nodes.get(self.url)?.lease === lease;
    if (isRegistered && primary?.lease === lease) return this.lead(view, primary, lease);

    if (primary?.lease !== lease) this.switchover = undefined;
    await this.role.stopLeading();
    await this.role.place(view);
    if (!isRegistered) return this.register(view, lease);
    return primary ? this.follow(view, primary) : this.stand(view, lease);
  }

  /** It goes on sending callers to the slots' owners. */
  private async retire(view: View): Promise<Pace> {
    this.isRetired = true;
    this.switchover = undefined;
    this.obstacle = `group ${this.context.self.group} has been removed from the cluster, and this node can be stopped`;
    this.role.fence();
    await this.role.standBy(false);
    await this.lease.revoke();
    await this.role.place(view);
    return Pace.Idle;
  }

  private async register(view: View, lease: string | undefined): Promise<Pace> {
    const { self } = this.context;
    const other = [...view.groups.keys()].find(
      (group) => group !== self.group && membersOf(view, group).includes(self.url),
    );
    // The other lease is never revoked: its process may be alive, and acknowledging writes.
    if (view.nodes.has(self.url))
      this.obstacle = `waiting for an earlier lease in etcd for ${self.url} to end. If it does not, two nodes announce that address`;
    else if (other !== undefined)
      this.obstacle = `${self.url} is a member of group ${other}: first forget it with "latchkey cluster remove"`;
    else if (lease !== undefined && !this.parting) await this.post(view, lease, null);
    return Pace.Idle;
  }

  private async post(view: View, lease: string, ballot: Ballot | null): Promise<void> {
    const { etcd, records, self } = this.context;
    const record = records.at(view, 'nodes', self.url);
    await etcd.change(
      [record.unchanged],
      [record.put({ group: self.group, respPort: self.respPort, ballot }, lease)],
    );
  }

  private async follow(view: View, { value: { url, epoch } }: Stored<'primaries'>): Promise<Pace> {
    const { node, etcd, records, self } = this.context;
    const isMember = membersOf(view, self.group).includes(self.url);
    this.obstacle = undefined;
    await this.role.follow(url, epoch, isMember);
    this.saveIntake(view);
    if (isMember) return Pace.Idle;
    if (node.contents().position?.epoch === epoch) {
      const record = records.at(view, 'groups', self.group);
      const group = view.groups.get(self.group)!.value;
      const members = [...group.members, { url: self.url, respPort: self.respPort }];
      await etcd.change([record.unchanged], [record.put({ ...group, members })]);
    }
    return Pace.Busy;
  }

  /** Once slots have moved in, their source deletes them, so this replica's older snapshot must not be all that is left. */
  private saveIntake(view: View): void {
    const { node, self, log } = this.context;
    const { floor } = view.groups.get(self.group)!.value;
    const isNew = floor && this.savedFloor !== undefined && !isDeepStrictEqual(floor, this.savedFloor);
    // With no position it is taking a copy, which is saved in any case.
    if (isNew && node.contents().position)
      node
        .makeDurable(true)
        .catch((error: Error) => log.warn(`slots that moved in were not saved: ${error.message}`));
    this.savedFloor = floor;
  }

  private async stand(view: View, lease: string): Promise<Pace> {
    const { node, self, leaseMs } = this.context;
    if (this.parting) return Pace.Idle;
    const { epoch = 0, lastPrimary = self.url } = view.groups.get(self.group)?.value ?? {};
    const hasStopped = lastPrimary === self.url || view.nodes.get(lastPrimary)?.value.ballot?.epoch === epoch;
    // It goes on following meanwhile, so that it has whatever the old primary still acknowledges.
    if (this.vigil.hasEmbargo && !hasStopped) {
      this.obstacle = `group ${self.group} has no primary: the lease of ${lastPrimary} ended early, and is being waited out`;
      return Pace.Busy;
    }
    if (this.vacancy.epoch !== epoch) this.vacancy = { epoch, sinceMs: steadyNowMs() };
    // A node that has died is waited for only until its lease ends, so this limit is for one that is stuck.
    const isPatient = steadyNowMs() - this.vacancy.sinceMs < leaseMs;
    const outcome = elect(view, self.group, isPatient, this.lease.isUnsettled);
    const reason = outcome.winner === undefined ? outcome.obstacle : CHOOSING;
    this.obstacle = `group ${self.group} has no primary: ${reason}`;

    await this.role.standBy(false);
    if (view.nodes.get(self.url)!.value.ballot?.epoch !== epoch) {
      const { position = null, keys, mayLead } = node.contents();
      await this.post(view, lease, { epoch, position: position && { ...position }, keys, mayLead });
    } else if (outcome.winner === self.url) {
      // If all restart, the last primary's disk replaces the others'.
      if (node.contents().isSaving) return Pace.Busy;
      await this.claim(view, lease, outcome.epoch);
    }
    return Pace.Idle;
  }

  private async claim(view: View, lease: string, epoch: number): Promise<void> {
    const { etcd, records, self } = this.context;
    const { url, respPort } = self;
    const [primary, group, layout] = [
      records.at(view, 'primaries', self.group),
      records.at(view, 'groups', self.group),
      records.at(view, 'layout'),
    ];
    const before = view.groups.get(self.group)?.value;
    const members = [...(before?.members.filter((it) => it.url !== url) ?? []), { url, respPort }];
    await etcd.change(
      [primary.unchanged, group.unchanged, ...(view.layout ? [] : [layout.unchanged])],
      [
        primary.put({ url, epoch, inherits: null }, lease),
        group.put({ id: randomUUID(), floor: null, ...before, epoch, lastPrimary: url, members }),
        records.at(view, 'switchovers', self.group).remove,
        ...(view.layout ? [] : [layout.put(firstLayout(self.group))]),
      ],
    );
  }

  private async lead(view: View, { value }: Stored<'primaries'>, lease: string): Promise<Pace> {
    const { context, role } = this;
    const { node, etcd, records, self } = context;
    const request = pendingSwitchover(view, self.group);
    if (this.switchover?.request.revision !== request?.revision) this.switchover = undefined;
    this.obstacle = undefined;

    if (!role.leads(value.epoch) && value.inherits !== null) {
      await role.standBy(true);
      const { position, mayLead } = node.contents();
      // It began a new copy after it had confirmed. It has acknowledged nothing, so it can give the key up at once.
      if (!mayLead || !position || position.offset < value.inherits) {
        const primary = records.at(view, 'primaries', self.group);
        await etcd.change([primary.unchanged], [primary.remove]);
        return Pace.Idle;
      }
    }
    await role.place(view);
    if (this.isStopped) return Pace.Idle;
    if (!this.switchover?.isHolding) await role.lead(value.epoch, lease);

    if (request) {
      if (this.parting) this.parting.hasAsked = true;
      const throttle = { hold: () => role.standBy(true), fence: () => role.fence() };
      await (this.switchover ??= new Switchover(context, request, view, throttle)).advance(view);
      return Pace.Urgent;
    }
    if (this.parting) return this.askToHandOver(view, value.epoch);
    if (!(await this.mover.advance(view))) return Pace.Idle;
    return view.layout!.value.move?.stage === 'sealed' ? Pace.Urgent : Pace.Busy;
  }

  private async askToHandOver(view: View, epoch: number): Promise<Pace> {
    const { etcd, records, self } = this.context;
    const { hasAsked, deadlineMs } = this.parting!;
    const isHopeless = this.lease.trouble !== undefined || heirsOf(this.context, view).length === 0;
    if (hasAsked || isHopeless || steadyNowMs() > deadlineMs) return Pace.Idle;
    const request = records.at(view, 'switchovers', self.group);
    await etcd.change([request.unchanged], [request.put({ epoch, to: null, refusal: null })]);
    return Pace.Urgent;
  }
}
