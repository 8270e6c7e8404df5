/** What an operator asks of a cluster. Each is a request written to etcd: nodes do the work, so this may die anywhere. */
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { steadyNowMs } from '../persistence/durability.js';
import { Etcd, type EtcdAccess, EtcdError } from './etcd.js';
import { obstacleTo, planFor, planned, shareOf, swept } from './layout.js';
import { readView } from './mirror.js';
import { countOf, without } from './ranges.js';
import { membersOf, onlineIn, Records, type Transfer, type View } from './records.js';
import { type Moving, movingIn, type Status, statusOf, vacancyIn } from './status.js';
import { pendingSwitchover } from './switchover.js';

const REQUEST_MS = 5000;
const POLL_MS = 100;
/** For etcd to come back, for a switchover, and for whatever holds up a plan. */
const PATIENCE_MS = 30_000;
const CANCELLED = 'the plan was cancelled';

export interface Progress extends Moving {
  readonly slotsInAll: number;
  /** Why this transfer was last rolled back. */
  readonly failure: string | null;
}

export type OnProgress = (progress: Progress) => void;

interface Switched {
  readonly group: string;
  readonly from: string;
  readonly to: string;
  readonly epoch: number;
}

export class Admin {
  private readonly etcd: Etcd;
  private readonly records: Records;

  constructor(access: EtcdAccess, clusterName: string) {
    this.etcd = new Etcd(access, REQUEST_MS);
    this.records = new Records(clusterName);
  }

  close(): void {
    this.etcd.close();
  }

  async status(): Promise<Status> {
    return statusOf(await this.read());
  }

  /** Sees any earlier plan through, then evens out the slots. Resolves to the number that moved. */
  async rebalance(onProgress: OnProgress = () => {}): Promise<number> {
    return this.reshare((view) => [...view.groups.keys()], onProgress);
  }

  /** Resolves to whether there was a plan. Slots that have moved stay where they are. */
  async cancel(): Promise<boolean> {
    for (let hadPlan = false; ; hadPlan = true) {
      const view = await this.read();
      if (!view.layout?.value.plan.length) return hadPlan;
      const record = this.records.at(view, 'layout');
      await this.etcd.change([record.unchanged], [record.put(planned(view.layout.value, [], CANCELLED))]);
    }
  }

  /** To the replica named, or to the first that has caught up. */
  async switchover(group: string, to: string | null = null): Promise<Switched> {
    let view = await this.read();
    this.requireGroup(view, group);
    const before = view.primaries.get(group)?.value;
    if (!before) throw new Error(vacancyIn(view, group));
    const { url: from, epoch } = before;
    const replicas = onlineIn(view, group).filter((url) => url !== from);
    if (to === from) throw new Error(`${to} is the primary of group ${group} already`);
    if (replicas.length === 0) throw new Error(`group ${group} has no replica that is up`);
    if (to !== null && !replicas.includes(to))
      throw new Error(
        `${to} is not a replica of group ${group} that is up. Those are ${replicas.join(', ')}`,
      );
    if (pendingSwitchover(view, group))
      throw new Error(`a switchover of group ${group} is under way already`);

    const record = this.records.at(view, 'switchovers', group);
    await this.etcd.change(
      [record.unchanged, this.records.at(view, 'primaries', group).unchanged],
      [record.put({ epoch, to, refusal: null })],
    );
    for (const deadlineMs = steadyNowMs() + PATIENCE_MS; steadyNowMs() < deadlineMs;) {
      view = await this.poll();
      const now = view.primaries.get(group)?.value;
      if (now?.epoch === epoch + 1 && now.inherits !== null)
        return { group, from, to: now.url, epoch: now.epoch };
      if (now?.epoch !== epoch)
        throw new Error(
          `group ${group} lost its primary during the switchover, and fails over in the usual way`,
        );
      if (!pendingSwitchover(view, group)) {
        const refusal = view.switchovers.get(group)?.value.refusal ?? 'the request was withdrawn';
        throw new Error(`${from} is still the primary: ${refusal}`);
      }
    }
    throw new Error(`${from} has not answered within ${PATIENCE_MS / 1000} s, and may yet hand over`);
  }

  /** Forgets a node that is down. Resolves to its group. */
  async removeNode(url: string, force = false): Promise<string> {
    for (let removedFrom: string | undefined; ;) {
      const view = await this.read();
      if (view.nodes.has(url))
        throw new Error(
          `${url} is up, or its lease has not ended yet. Stop it first: a primary then hands over`,
        );
      const name = [...view.groups.keys()].find((group) => membersOf(view, group).includes(url));
      if (name === undefined && removedFrom !== undefined) return removedFrom;
      if (name === undefined)
        throw new Error(
          `the cluster has no node ${url}. Give its address as "latchkey cluster status" shows it`,
        );
      if (!force && !view.primaries.has(name) && shareOf(view.layout?.value, name).slots.length > 0)
        throw new Error(
          `group ${name} has no primary, so ${url} may have the only copy of its data. To give that up, add --force`,
        );
      const record = this.records.at(view, 'groups', name);
      const group = view.groups.get(name)!.value;
      await this.etcd.change(
        [
          record.unchanged,
          this.records.at(view, 'nodes', url).unchanged,
          this.records.at(view, 'primaries', name).unchanged,
        ],
        [record.put({ ...group, members: group.members.filter((member) => member.url !== url) })],
      );
      removedFrom = name;
    }
  }

  /** Moves a group's slots to the others, and forgets it. Resolves to the number that moved. */
  async removeGroup(group: string, onProgress: OnProgress = () => {}): Promise<number> {
    const others = (view: View): string[] => {
      this.requireGroup(view, group);
      if (view.groups.size === 1)
        throw new Error(`group ${group} is the only one, so its slots have nowhere to go`);
      return [...view.groups.keys()].filter((name) => name !== group);
    };
    others(await this.read());
    const moved = await this.reshare(others, onProgress, group);
    for (let view = await this.read(); view.groups.has(group); view = await this.read()) {
      const layout = view.layout!.value;
      const { slots, strays } = shareOf(layout, group);
      if (slots.length > 0 || layout.plan.length > 0)
        throw new Error(`another command has begun to move slots, so group ${group} was not removed`);
      const record = this.records.at(view, 'layout');
      // With no slots its primary acknowledges nothing that matters, so the key need not wait for the lease.
      const gone = (['groups', 'primaries', 'switchovers'] as const).map((it) =>
        this.records.at(view, it, group),
      );
      await this.etcd.change(
        [record.unchanged],
        [record.put(swept(layout, group, strays)), ...gone.map(({ remove }) => remove)],
      );
    }
    return moved;
  }

  private requireGroup(view: View, group: string): void {
    if (!view.groups.has(group))
      throw new Error(`the cluster has no group ${group}. It has ${[...view.groups.keys()].join(', ')}`);
  }

  private async read(): Promise<View> {
    const view = await readView(this.etcd, this.records);
    if (!view.layout)
      throw new Error(`etcd has no cluster under ${this.records.prefix}: no node has led there`);
    return view;
  }

  /** For when something has been asked, which goes on without this process. */
  private async poll(): Promise<View> {
    for (const deadlineMs = steadyNowMs() + PATIENCE_MS; ;) {
      await delay(POLL_MS);
      try {
        return await this.read();
      } catch (error) {
        if (!(error instanceof EtcdError)) throw error;
        if (steadyNowMs() > deadlineMs)
          throw new Error(`${error.message}. The request stands, for when it is back`);
      }
    }
  }

  /**
   * With `only`, no other group gives slots. It plans once for the same groups: if another command has undone its work,
   * the two would otherwise pass slots back and forth.
   */
  private async reshare(
    among: (view: View) => string[],
    onProgress: OnProgress,
    only?: string,
  ): Promise<number> {
    let plannedFor: string[] | undefined;
    for (let moved = 0; ;) {
      let view = await this.read();
      let { plan } = view.layout!.value;
      const groups = among(view);
      if (isDeepStrictEqual(groups, plannedFor)) return this.awaitPurges().then(() => moved);
      if (plan.length === 0) {
        plan = planFor(view.layout!.value, groups).filter(({ from }) => from === (only ?? from));
        if (plan.length === 0) return this.awaitPurges().then(() => moved);
        const obstacle = plan.map((transfer) => obstacleTo(view, transfer)).find(Boolean);
        if (obstacle) throw new Error(obstacle);
        const record = this.records.at(view, 'layout');
        if (!(await this.etcd.change([record.unchanged], [record.put(planned(view.layout!.value, plan))])))
          continue;
        plannedFor = groups;
        view = await this.read();
      }
      moved += await this.follow(view, plan, onProgress);
    }
  }

  /** Until this plan has ended, though another may have begun. */
  private async follow(view: View, plan: Transfer[], onProgress: OnProgress): Promise<number> {
    const slotsInAll = plan.reduce((sum, { slots }) => sum + countOf(slots), 0);
    const isRest = (rest: Transfer[]): boolean => isDeepStrictEqual(rest, plan.slice(-rest.length));
    let clearMs = steadyNowMs();
    for (let moving; (moving = movingIn(view)) && isRest(view.layout!.value.plan); view = await this.poll()) {
      onProgress({ ...moving, slotsInAll, failure: view.layout!.value.failure });
      if (moving.obstacle === null) clearMs = steadyNowMs();
      else if (steadyNowMs() - clearMs > PATIENCE_MS)
        throw new Error(
          `${moving.obstacle}. The plan stands: "latchkey cluster rebalance --cancel" drops it`,
        );
    }
    const layout = view.layout!.value;
    const left = plan.reduce(
      (sum, { to, slots }) => sum + countOf(without(slots, shareOf(layout, to).slots)),
      0,
    );
    if (left === 0) return slotsInAll;
    if (layout.plan.length > 0 || layout.failure === null)
      throw new Error('another command has begun to move slots, so this one has stopped');
    throw new Error(
      `${slotsInAll - left} of ${slotsInAll} slots moved, and the rest stay where they were: ${layout.failure}`,
    );
  }

  /** So that counts of keys are right when the command returns. */
  private async awaitPurges(): Promise<void> {
    const isPurging = ({ layout, primaries }: View): boolean =>
      layout!.value.shares.some(({ group, strays }) => strays.length > 0 && primaries.has(group));
    const deadlineMs = steadyNowMs() + PATIENCE_MS;
    for (let view = await this.read(); isPurging(view) && steadyNowMs() < deadlineMs;)
      view = await this.poll();
  }
}
