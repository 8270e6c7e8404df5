/**
 * A primary's part in moving slots (see layout.ts), and in purging strays. Each view that it is given has been placed,
 * and each step is guarded by the layout and by both primaries' keys, so a step from a stale view does nothing.
 */
import { steadyNowMs } from '../persistence/durability.js';
import { type Context, offsetOf, replicasAt } from './context.js';
import type { Guard, Write } from './etcd.js';
import { Intake } from './intake.js';
import * as steps from './layout.js';
import { type Ranges, rangesText } from './ranges.js';
import { type Layout, membersOf, type View } from './records.js';

/** The longest that slots are held before the move is rolled back. */
const HOLD_MS = 5000;
/** For the target's replicas to confirm the copy. */
const REPLICATE_MS = 60_000;
/** For replicas to confirm a purge. One that has not only keeps keys that nobody can reach. */
const CONFIRM_PURGE_MS = 5000;
const RETRY_MS = 500;
const PROGRESS_MS = 500;
/** An obstacle that outlasts a failover ends the plan. */
const LEASES_OF_PATIENCE = 2;

interface Purge {
  readonly slots: Ranges;
  done?: { readonly offset: number; readonly atMs: number };
}

export class Mover {
  private intake: Intake | undefined = undefined;
  private purge: Purge | undefined = undefined;
  /** An intake or a purge, perhaps of an earlier epoch, has not ended. They never overlap. */
  private isWorking = false;
  private retryAtMs = 0;
  /** Of the latest purge. No move starts until one succeeds. */
  private purgeFailure: string | undefined = undefined;
  private progressAtMs = 0;
  private waiting = { on: '', sinceMs: 0 };

  constructor(private readonly context: Context) {}

  /** For when this node stops writing. */
  async halt(): Promise<void> {
    const { intake } = this;
    this.intake = this.purge = this.purgeFailure = undefined;
    this.waiting = { on: '', sinceMs: 0 };
    await intake?.stop();
  }

  /** Takes the next step, if any is due. Resolves to whether this group has a part to play. */
  async advance(view: View): Promise<boolean> {
    const layout = view.layout?.value;
    if (!layout) return false;
    const { group } = this.context.self;
    if (this.intake && this.intake.move !== layout.move?.id) await this.halt();
    const strays = steps.purgeable(layout, group);
    if (strays.length === 0) this.purge = this.purgeFailure = undefined;
    const isSide = layout.plan.length > 0 && [layout.plan[0].from, layout.plan[0].to].includes(group);

    if (isSide && layout.move) await this.move(view, layout);
    else {
      if (strays.length > 0) await this.sweep(view, layout, strays);
      if (isSide) await this.start(view, layout);
    }
    return isSide || strays.length > 0;
  }

  /** For how long this has been the thing waited on. */
  private waitedMs(on: string): number {
    if (this.waiting.on !== on) this.waiting = { on, sinceMs: steadyNowMs() };
    return steadyNowMs() - this.waiting.sinceMs;
  }

  private async start(view: View, layout: Layout): Promise<void> {
    const { self, leaseMs, log } = this.context;
    const [transfer] = layout.plan;
    const obstacle = steps.obstacleTo(view, transfer) ?? this.purgeFailure;
    const waitedMs = this.waitedMs(`${layout.serial} ${obstacle}`);
    if (obstacle !== undefined) {
      if (waitedMs < LEASES_OF_PATIENCE * leaseMs) return;
      if (await this.write(view, steps.planned(layout, [], obstacle)))
        log.warn(`no more slots move: ${obstacle}`);
    } else if (transfer.from === self.group && steps.isSwept(layout, transfer)) {
      if (waitedMs < layout.failures * RETRY_MS) return;
      const epochOf = (group: string): number => view.primaries.get(group)!.value.epoch;
      await this.write(view, steps.started(layout, epochOf(transfer.from), epochOf(transfer.to)));
    }
  }

  private async move(view: View, layout: Layout): Promise<void> {
    const { node, self } = this.context;
    const { id, stage } = layout.move!;
    const isOverdue = stage !== 'copying' && this.waitedMs(`hold ${id}`) > HOLD_MS;
    const failure =
      steps.breachOf(view) ??
      this.intake?.failure ??
      (isOverdue ? `the slots did not change hands within ${HOLD_MS / 1000} s` : undefined);
    if (failure !== undefined) await this.rollBack(view, layout, failure);
    else if (layout.plan[0].to === self.group) await this.receive(view, layout);
    else if (stage === 'holding') await this.write(view, steps.sealed(layout, offsetOf(node)));
  }

  private async receive(view: View, layout: Layout): Promise<void> {
    const { node, self } = this.context;
    const { id, stage, offset } = layout.move!;
    const [{ from, slots }] = layout.plan;
    const { intake } = this;
    if (!intake) {
      if (stage !== 'copying') return this.rollBack(view, layout, `group ${self.group} stopped copying`);
      if (this.isWorking) return;
      this.intake = new Intake(node, id, view.primaries.get(from)!.value.url, slots);
      return this.work(this.intake.ended);
    }
    if (offset !== null) intake.seal(offset);
    if (stage === 'copying') await this.report(view, intake);

    const { reached } = intake;
    if (!reached) return;
    const confirmed = [self.url, ...replicasAt(node, reached.offset)];
    const behind = membersOf(view, self.group).find((url) => !confirmed.includes(url));
    if (behind !== undefined) {
      if (steadyNowMs() - reached.atMs > REPLICATE_MS)
        await this.rollBack(
          view,
          layout,
          `${behind} did not confirm the copy within ${REPLICATE_MS / 1000} s`,
        );
    } else if (stage === 'copying') await this.write(view, steps.holding(layout));
    else if (reached.stage === 'complete') await this.commit(view, layout, reached.offset, intake.keys);
  }

  private async commit(view: View, layout: Layout, offset: number, keys: number): Promise<void> {
    const { records, self, log } = this.context;
    const [{ from, slots }] = layout.plan;
    const group = records.at(view, 'groups', self.group);
    const floor = { epoch: layout.move!.toEpoch, offset };
    const writes = [
      group.put({ ...view.groups.get(self.group)!.value, floor }),
      records.at(view, 'progress').remove,
    ];
    if (await this.write(view, steps.committed(layout), [group.unchanged], writes))
      log.info({ from, slots: rangesText(slots), keys }, 'slots have moved to this group');
  }

  private async report(view: View, { move, keys }: Intake): Promise<void> {
    const { etcd, records, self } = this.context;
    const shown = view.progress?.value.move === move ? view.progress.value.keys : 0;
    if (keys === shown || steadyNowMs() < this.progressAtMs) return;
    this.progressAtMs = steadyNowMs() + PROGRESS_MS;
    await etcd.change(
      [records.at(view, 'layout').unchanged],
      [records.at(view, 'progress').put({ move, keys }, view.primaries.get(self.group)!.lease)],
    );
  }

  private async rollBack(view: View, layout: Layout, failure: string): Promise<void> {
    if (await this.write(view, steps.rolledBack(layout, failure)))
      this.context.log.warn(
        { slots: rangesText(layout.plan[0].slots) },
        `a move was rolled back: ${failure}`,
      );
  }

  private async sweep(view: View, layout: Layout, strays: Ranges): Promise<void> {
    const { node, self } = this.context;
    if (!this.purge) {
      if (this.isWorking || steadyNowMs() < this.retryAtMs) return;
      return this.work(this.runPurge((this.purge = { slots: strays })));
    }
    const { slots, done } = this.purge;
    if (!done) return;
    const isConfirmed = replicasAt(node, done.offset).length === replicasAt(node, 0).length;
    if (!isConfirmed && steadyNowMs() - done.atMs < CONFIRM_PURGE_MS) return;
    await this.write(view, steps.swept(layout, self.group, slots));
  }

  private async runPurge(purge: Purge): Promise<void> {
    const { node, self, log } = this.context;
    try {
      await node.purge(purge.slots);
      await node.makeDurable(true);
      this.purgeFailure = undefined;
      purge.done = { offset: offsetOf(node), atMs: steadyNowMs() };
    } catch (error) {
      if (this.purge !== purge) return;
      this.purge = undefined;
      this.retryAtMs = steadyNowMs() + CONFIRM_PURGE_MS;
      this.purgeFailure = `${self.url} could not delete the keys of slots that group ${self.group} does not own: ${(error as Error).message}`;
      log.warn(this.purgeFailure);
    }
  }

  private work(task: Promise<void>): void {
    this.isWorking = true;
    void task.finally(() => (this.isWorking = false));
  }

  private write(view: View, layout: Layout, guards: Guard[] = [], writes: Write[] = []): Promise<boolean> {
    const { etcd, records, self } = this.context;
    const sides = view.layout!.value.plan.slice(0, 1).flatMap(({ from, to }) => [from, to]);
    const primaries = [...new Set([self.group, ...sides])].map((it) => records.at(view, 'primaries', it));
    const record = records.at(view, 'layout');
    return etcd.change(
      [record.unchanged, ...primaries.map(({ unchanged }) => unchanged), ...guards],
      [record.put(layout), ...writes],
    );
  }
}
