// A data path in miniature, so that a test can stop the control plane at an exact step. A key is a slot's counter.

import { setTimeout as delay } from 'node:timers/promises';
import { pino } from 'pino';
import { Admin } from '../../../src/cluster/admin.js';
import type { DataNode, Import, Placement, Position } from '../../../src/cluster/data-node.js';
import { joinCluster, type Membership } from '../../../src/cluster/index.js';
import { resolveSettings, type ServerOptions } from '../../../src/config/settings.js';
import { steadyNowMs } from '../../../src/persistence/durability.js';
import type { SlotRange } from '../../../src/protocol/slots.js';
import { until } from '../../support/wire.js';
import { type Proxy, startProxy } from '../support/etcd.js';

/** One in each move. */
export const PROBES = Array.from({ length: 16 }, (_, index) => index * 1024);

const has = (ranges: readonly SlotRange[], slot: number) => ranges.some(([a, b]) => slot >= a && slot <= b);

export class StandIn implements DataNode {
  data = new Map<number, number>();
  /** As a snapshot would have it. */
  saved = new Map<number, number>();
  position: Position | undefined;
  isLeading = false;
  primary: string | undefined;
  /** It takes no changes from its primary. */
  isLagging = false;
  isDead = false;
  isSaving = () => false;
  cause = '';
  placement: Placement | undefined;
  /** Called first by the method of that name. */
  readonly before: { standBy?(): void; reach?(): Promise<void> | void } = {};
  membership!: Membership;
  private untilMs = 0;
  private imports = new Set<() => void>();

  constructor(
    private readonly world: World,
    readonly url: string,
    readonly group: string,
    readonly link: Proxy,
  ) {}

  acknowledges(slot: number) {
    if (this.isDead || !this.isLeading || steadyNowMs() >= this.untilMs) return false;
    const { topology, held } = this.placement!;
    return has(topology.groups.find(({ name }) => name === this.group)!.slots, slot) && !has(held, slot);
  }

  set(slot: number, value: number | undefined) {
    if (this.data.get(slot) === value) return;
    if (value === undefined) this.data.delete(slot);
    else this.data.set(slot, value);
    this.position = { ...this.position!, offset: this.position!.offset + 1 };
  }

  tick() {
    if (this.isDead) return;
    const primary = this.world.at(this.primary);
    if (primary?.position && !primary.primary && !this.isLagging)
      [this.data, this.position] = [new Map(primary.data), primary.position];
    for (const pull of this.imports) pull();
  }

  kill() {
    this.isDead = true;
    this.link.close();
  }

  contents = () => ({
    position: this.position,
    keys: this.data.size,
    mayLead: true,
    isSaving: this.isSaving(),
  });
  renew = (untilMs: number) => void (this.untilMs = untilMs);
  explain = (cause: string) => void (this.cause = cause);
  place = async (placement: Placement) => void (this.placement = placement);

  async makeDurable(wholly: boolean) {
    if (wholly) this.saved = new Map(this.data);
    await delay(2);
  }

  async lead(epoch: number) {
    [this.isLeading, this.primary, this.position] = [
      true,
      undefined,
      { epoch, offset: this.position?.offset ?? 0 },
    ];
  }

  async follow(url: string) {
    [this.isLeading, this.primary] = [false, url];
  }

  async standBy() {
    this.before.standBy?.();
    [this.isLeading, this.primary] = [false, undefined];
  }

  replicas() {
    return this.world.nodes
      .filter(({ primary, isDead }) => primary === this.url && !isDead)
      .map(({ url, position }) => ({
        url,
        offset: position?.epoch === this.position?.epoch ? position?.offset : undefined,
      }));
  }

  async purge(slots: readonly SlotRange[]) {
    for (const slot of PROBES) if (has(slots, slot)) this.set(slot, undefined);
  }

  importSlots(url: string, slots: readonly SlotRange[]): Import {
    const source = this.world.at(url);
    const pull = () => {
      if (source) for (const slot of PROBES) if (has(slots, slot)) this.set(slot, source.data.get(slot));
    };
    this.imports.add(pull);
    return {
      keys: 2,
      copied: delay(10),
      reach: async () => {
        await this.before.reach?.();
        if (!source || source.isDead || !this.imports.has(pull)) throw new Error('the import has ended');
        pull();
      },
      stop: async () => void this.imports.delete(pull),
    };
  }
}

let clusters = 0;

/** A cluster of stand-ins, each of whose probes is incremented every few milliseconds by whichever node will. */
export class World {
  readonly name = `world-${clusters++}`;
  readonly nodes: StandIn[] = [];
  readonly admin: Admin;
  /** By slot, the last value that was acknowledged. */
  readonly counts = new Map<number, number>();
  /** Two nodes would have acknowledged at once, or a counter did not go on from its last value. */
  readonly anomalies: string[] = [];
  private readonly timer = setInterval(() => this.tick(), 3);

  constructor(private readonly etcd: string) {
    this.admin = new Admin({ etcd: [etcd] }, this.name);
  }

  at = (url: string | undefined) => this.nodes.find((it) => it.url === url && !it.isDead);

  async add(group: string, options: ServerOptions = {}, url = `ws://node${this.nodes.length}.invalid:1`) {
    const node = new StandIn(this, url, group, await startProxy(this.etcd));
    const settings = resolveSettings({
      etcd: [node.link.url],
      group,
      clusterName: this.name,
      leaseTime: '2s',
      ...options,
    });
    node.membership = joinCluster(node, {
      settings,
      url,
      respPort: undefined,
      log: pino({ enabled: false }),
    });
    this.nodes.push(node);
    return node;
  }

  /** Adds nodes one by one, so the first of each group is its primary. */
  async grow(...groups: string[]) {
    const added = [];
    for (const group of groups) {
      const node = await this.add(group);
      await until(() => node.position);
      added.push(node);
    }
    await until(async () =>
      (await this.admin.status()).groups.every(({ nodes }) =>
        nodes.every(({ state }) => state !== 'joining'),
      ),
    );
    return added;
  }

  async close() {
    clearInterval(this.timer);
    this.tick();
    this.admin.close();
    for (const node of this.nodes) node.kill();
    await Promise.all(this.nodes.map(({ membership }) => membership.leave()));
  }

  private tick() {
    for (const slot of PROBES) {
      const [node, ...others] = this.nodes.filter((it) => it.acknowledges(slot));
      if (others.length > 0) this.anomalies.push(`slot ${slot} has two acknowledgers`);
      if (!node) continue;
      const value = node.data.get(slot) ?? 0;
      if (value !== (this.counts.get(slot) ?? 0)) this.anomalies.push(`slot ${slot} lost writes`);
      node.set(slot, value + 1);
      this.counts.set(slot, value + 1);
    }
    for (const node of this.nodes) node.tick();
  }
}
