/** The main thread's part in replication: it changes the node's role, one change at a time. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MessagePort } from 'node:worker_threads';
import type { Contents, DataNode, Import, Placement, ReplicaReport } from '../../cluster/data-node.js';
import { currentOffset } from '../../commands/replication.js';
import { declarations } from '../../config/settings.js';
import { CommandError, SHUTTING_DOWN } from '../../protocol/errors.js';
import type { SlotRange } from '../../protocol/slots.js';
import { ancestorsAt, epochAt } from '../../standing/charter.js';
import { Reading } from '../../standing/progress.js';
import { Wholeness } from '../../standing/standing.js';
import { BroadcastLinks } from './broadcast-links.js';
import type { Context } from './context.js';
import { Downstream } from './downstream.js';
import { MAX_ANCESTORS } from './handshake.js';
import { SlotImport } from './slot-import.js';
import { Upstream } from './upstream.js';

const HISTORY_BYTES = 8;
/** How long commands wait for a switchover or for held slots. */
const HOLD_MS = 2000;
/** How long a primary that is stopping waits for its replicas. */
const FAREWELL_MS = 3000;
const POLL_MS = 2;

const BEHIND_ITS_DISK = new CommandError(
  'ERR',
  'this node has only part of a copy. Restart it to load the whole one that is on its disk',
);

export class Replicator implements DataNode {
  private readonly downstream: Downstream;
  private readonly broadcasts: BroadcastLinks;
  private upstream: Upstream | undefined = undefined;
  private slotImport: SlotImport | undefined = undefined;
  private latest: Promise<unknown> = Promise.resolve();
  /** It made its history itself, and has followed nobody since. */
  private hasLed: boolean;
  private moving: readonly SlotRange[] = [];
  private holdTimer: NodeJS.Timeout | undefined = undefined;
  private isStopped = false;

  constructor(private readonly context: Context) {
    this.downstream = new Downstream(context);
    this.broadcasts = new BroadcastLinks(context);
    this.hasLed = context.hasPosition;
  }

  /** Once any data has been loaded. */
  async start(url: string): Promise<void> {
    const { context } = this;
    const { origin } = context.charter;
    const { replicaOf, group } = context.store.facts.settings;
    const lineage = context.persister?.storedLineage();
    context.url = url;
    if (lineage !== undefined) context.amend({ origin: { ...origin, lineage } });
    if (group !== undefined) await context.crew.startBoth();
    if (replicaOf !== undefined) await this.follow(replicaOf, false);
  }

  /** For a caller. Rejects with a CommandError. */
  async replicaOf(address: string | null): Promise<void> {
    if (address === null) return this.lead(this.context.charter.origin.epoch);
    const { data: url, error } = declarations.replicaOf.schema.safeParse(address);
    if (url === undefined)
      throw new CommandError('ERR', `the address ${error?.issues[0].message ?? 'is empty'}`);
    if (url === this.context.url) throw new CommandError('ERR', 'a node cannot be a replica of itself');
    return this.follow(url, true);
  }

  openStream(request: string, port: MessagePort): void {
    this.inTurn(() => this.downstream.open(request, port, this.moving)).catch(() =>
      this.downstream.refuse(port, 'it is stopping'),
    );
  }

  contents(): Contents {
    const { context } = this;
    const { store, charter, isTorn } = context;
    const offset = currentOffset(store);
    const position = { epoch: epochAt(offset, charter.origin), offset };
    return {
      position: context.hasPosition && !isTorn ? position : undefined,
      keys: isTorn ? 0 : context.keys,
      mayLead: !context.isBehindItsDisk,
      isSaving: store.standing.wholeness === Wholeness.Unsaved,
    };
  }

  lead(epoch: number): Promise<void> {
    return this.inTurn(async () => {
      const { context } = this;
      const { crew, store, log } = context;
      if (context.charter.role === 'primary' && context.charter.origin.epoch === epoch) return;
      if (context.isBehindItsDisk) throw BEHIND_ITS_DISK;
      const { upstream } = context.charter;
      await this.halt(true);
      await context.saving;
      if (context.isBehindItsDisk) {
        // It was torn while its link was closing.
        if (upstream) await this.beginFollowing(upstream.url, false);
        throw BEHIND_ITS_DISK;
      }
      if (context.isTorn) await this.startEmpty();
      const offset = store.progress.readings[Reading.Offset];
      const earlier = context.charter.origin;
      const ancestors = context.hasPosition ? ancestorsAt(offset, earlier) : [];
      const history = randomBytes(HISTORY_BYTES).toString('hex');
      const goesOn = this.hasLed && earlier.epoch === epoch;
      const origin = goesOn
        ? earlier
        : { ...earlier, history, epoch, ancestors: ancestors.slice(0, MAX_ANCESTORS) };
      await crew.relay.call('lead', origin, offset);
      context.persister?.keepLineage(origin.lineage);
      context.hasPosition = this.hasLed = true;
      this.amend({ role: 'primary', feeds: true, origin, isSwitching: false });
      await context.workers.relocate();
      log.info({ epoch, offset, keys: context.keys }, 'is the primary');
    });
  }

  follow(url: string, mayDiscard: boolean): Promise<void> {
    return this.inTurn(async () => {
      const { context } = this;
      await this.halt(context.charter.isSwitching);
      await this.downstream.dismiss('it is no longer the primary');
      this.hasLed = false;
      // With nothing to serve, it would answer that every key is absent.
      if (!context.hasPosition && context.keys === 0) context.store.standing.wholeness = Wholeness.Torn;
      await this.beginFollowing(url, mayDiscard);
    });
  }

  standBy(holds: boolean): Promise<void> {
    return this.inTurn(async () => {
      await this.halt(holds);
      await this.context.workers.relocate();
    });
  }

  renew(untilMs: number): void {
    this.context.store.standing.renew(untilMs);
  }

  explain(cause: string): void {
    const trouble = cause.replace(/\p{Cc}/gu, ' ');
    if (trouble !== this.context.charter.trouble) this.context.amend({ trouble });
  }

  place({ topology, held, moving }: Placement): Promise<void> {
    return this.inTurn(async () => {
      const { context } = this;
      const shapeOf = (): string => {
        const { topology, held, moving } = context.charter;
        const { group } = context.store.facts.settings;
        const { primary, slots } = topology?.groups.find(({ name }) => name === group) ?? {};
        return JSON.stringify([primary, slots, held, moving]);
      };
      const before = shapeOf();
      this.amend({ topology, held, moving });
      await this.broadcasts.keepTo(topology);
      if (shapeOf() === before) return;
      await context.quiesce();
      this.moving = moving;
      await context.workers.relocate();
    });
  }

  replicas(): ReplicaReport[] {
    return this.context.store.progress.replicas(0).map(({ url, offset }) => ({ url, offset }));
  }

  importSlots(url: string, slots: readonly SlotRange[]): Import {
    return (this.slotImport = new SlotImport(this.context, url, slots));
  }

  async purge(slots: readonly SlotRange[]): Promise<void> {
    const { context } = this;
    let cursor = 0;
    do {
      if (this.isStopped || context.charter.role !== 'primary') break;
      ({ cursor } = await context.workers.runTask({ kind: 'purge', cursor, slots }));
    } while (cursor !== 0);
    if (this.isStopped || context.charter.role !== 'primary')
      throw new Error('this node is no longer the primary');
  }

  async makeDurable(wholly: boolean): Promise<void> {
    await this.context.persister?.makeDurable(wholly);
  }

  /** While commands are still served. A primary first lets its replicas have all that it has acknowledged. */
  async stop(): Promise<void> {
    const stopping = this.inTurn(async () => {
      const { context } = this;
      const hasReplicas = context.charter.role === 'primary' && this.replicas().length > 0;
      clearTimeout(this.holdTimer);
      context.amend({ isStopping: true, isOverdue: true });
      if (hasReplicas || context.charter.role !== 'primary') await this.halt(false);
      const offset = currentOffset(context.store);
      const giveUpAt = performance.now() + FAREWELL_MS;
      const isBehind = (it: ReplicaReport): boolean => it.offset !== undefined && it.offset < offset;
      while (this.replicas().some(isBehind) && performance.now() < giveUpAt) await sleep(POLL_MS);
      await this.slotImport?.stop();
      await this.broadcasts.keepTo(undefined);
      await this.downstream.dismiss('it is stopping');
      await context.saving;
    });
    this.isStopped = true;
    await stopping;
  }

  private async beginFollowing(url: string, mayDiscard: boolean): Promise<void> {
    this.amend({ role: 'replica', upstream: { url, state: 'connecting' }, isSwitching: false });
    await this.context.workers.relocate();
    this.upstream = new Upstream(this.context, url, mayDiscard);
  }

  /** Stops leading or following. */
  private async halt(isSwitching: boolean): Promise<void> {
    const { context } = this;
    const { role, feeds } = context.charter;
    await this.upstream?.stop();
    await this.slotImport?.stop();
    this.upstream = this.slotImport = undefined;
    this.amend({ role: 'standby', upstream: null, isSwitching });
    if (role !== 'primary') return;
    await context.quiesce();
    if (feeds) await context.crew.relay.call('standBy');
    // None of its changes so far has an offset.
    else context.hasPosition = this.hasLed = false;
  }

  private async startEmpty(): Promise<void> {
    const { context } = this;
    if (context.keys > 0) context.log.warn({ keys: context.keys }, 'dropping part of a copy, to start empty');
    await context.crew.follower.call('flush');
    context.hasPosition = false;
    // It disowns its past before it is whole, or REPLAWAIT would vouch for writes that it has dropped.
    const id = randomBytes(HISTORY_BYTES).toString('hex');
    context.amend({ origin: { ...context.charter.origin, lineage: id, history: id, ancestors: [] } });
    context.store.standing.wholeness = Wholeness.Whole;
  }

  /** As the context's, for changes that may begin or end a hold. */
  private amend(changes: Parameters<Context['amend']>[0]): void {
    const { context } = this;
    const { isSwitching, held } = { ...context.charter, ...changes };
    if (isSwitching || held.length > 0) {
      this.holdTimer ??= setTimeout(() => context.amend({ isOverdue: true }), HOLD_MS).unref();
      return context.amend(changes);
    }
    clearTimeout(this.holdTimer);
    this.holdTimer = undefined;
    context.amend({ ...changes, isOverdue: false });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    if (this.isStopped) return Promise.reject(SHUTTING_DOWN);
    const turn = this.latest.then(work);
    this.latest = turn.catch((error) => error instanceof CommandError || this.context.workers.fail(error));
    return turn;
  }
}
