import type { Settings } from '../config/settings.js';
import { CommandError, SHUTTING_DOWN } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import { SLOTS, type SlotRange } from '../protocol/slots.js';
import type { TopologyGroup } from '../protocol/topology.js';
import type { Charter } from './charter.js';

export const enum Need {
  /** A read that may be behind the primary. */
  Copy,
  Read,
  Write,
}

/** The answer is about to change, so a command that can wait does. */
export const CHANGING = new CommandError('TRYAGAIN', 'the slot is changing hands, and nothing was run');
const OVERDUE = new CommandError(CHANGING.code, CHANGING.message);
const READ_ONLY = new CommandError('READONLY', "You can't write against a read only replica.");
const MOVING = new CommandError(
  'TRYAGAIN',
  'slots are moving to or from this group, so it cannot be flushed',
);
const NO_OWNER = -1;

export function slotFlags(ranges: readonly SlotRange[]): Uint8Array {
  const flags = new Uint8Array(SLOTS);
  for (const [first, last] of ranges) flags.fill(1, first, last + 1);
  return flags;
}

/** What one charter means for commands. */
export class View {
  readonly isPrimary: boolean;
  readonly isClustered: boolean;
  /** A primary on its own, with no replica to think of. */
  readonly isPlain: boolean;
  /** Some reads may be for another node. */
  readonly screensReads: boolean;
  private readonly groups: readonly TopologyGroup[];
  private readonly own: number;
  /** By slot, in a cluster. */
  private readonly owners: Int16Array;
  private readonly held: Uint8Array;

  constructor(
    readonly charter: Charter,
    { group, minReplicasToWrite }: Settings,
  ) {
    this.isPrimary = charter.role === 'primary';
    this.isClustered = group !== undefined;
    this.screensReads = this.isClustered || !this.isPrimary;
    this.isPlain = !this.screensReads && !charter.feeds && minReplicasToWrite === 0;
    this.groups = charter.topology?.groups ?? [];
    this.own = this.groups.findIndex(({ name }) => name === group);
    this.owners = new Int16Array(this.isClustered ? SLOTS : 0).fill(NO_OWNER);
    this.held = this.isClustered ? slotFlags(charter.held) : new Uint8Array(0);
    for (const [index, { slots }] of this.groups.entries())
      for (const [first, last] of slots) this.owners.fill(index, first, last + 1);
  }

  /** In a cluster: whether the slot is this node's group's. */
  has(slot: number): boolean {
    return this.own !== NO_OWNER && this.owners[slot] === this.own;
  }

  /** Whether this node may expire the slot's keys. Otherwise another node's word on them may still be on its way. */
  rules(slot: number): boolean {
    return this.isPrimary && (!this.isClustered || (this.has(slot) && this.held[slot] === 0));
  }

  /** Why a command on the slot is not for this node now, if it is not. The lease is a matter apart. */
  refusalOf(slot: number, need: Need, format: Format): CommandError | undefined {
    const { charter, isPrimary } = this;
    if (!this.isClustered) return need === Need.Write ? this.refusalOfFlush() : undefined;
    const changing = charter.isOverdue ? OVERDUE : CHANGING;
    if (this.held[slot] !== 0) return changing;
    const owner = this.owners[slot];
    if (owner === NO_OWNER)
      return this.down(charter.topology ? `no group has the slot ${slot}` : 'this node has no map');
    const group = this.groups[owner];
    const isElsewhere = group.primary !== null && group.primary !== charter.topology?.self;
    if (owner === this.own) {
      // Until it has led or followed, it has no keys, or old ones, or ones that are not the group's.
      const hasCopy = charter.origin.epoch > 0;
      if ((need === Need.Copy && hasCopy) || (isPrimary && !isElsewhere)) return undefined;
      if (charter.isSwitching) return changing;
    }
    if (isElsewhere) return this.movedTo(slot, group, format);
    return owner === this.own && group.primary !== null
      ? OVERDUE
      : this.down(`the group ${group.name} has no primary`);
  }

  /** For a write that names no key. */
  refusalOfFlush(): CommandError | undefined {
    if (!this.isPrimary) return this.charter.isStopping ? SHUTTING_DOWN : READ_ONLY;
    return this.charter.moving.length > 0 ? MOVING : undefined;
  }

  down(what: string): CommandError {
    const { trouble } = this.charter;
    return new CommandError('CLUSTERDOWN', trouble === '' ? what : `${what}: ${trouble}`);
  }

  private movedTo(slot: number, { primary, nodes }: TopologyGroup, format: Format): CommandError {
    if (format === Format.Cbor || format === Format.Json)
      return new CommandError('MOVED', `${slot} ${primary}`);
    const respPort = nodes.find(({ url }) => url === primary)?.respPort ?? null;
    if (respPort === null)
      return new CommandError('CLUSTERDOWN', `the slot ${slot} is at ${primary}, which has no resp-port`);
    const host = new URL(primary as string).hostname.replace(/^\[|\]$/g, '');
    return new CommandError('MOVED', `${slot} ${host}:${respPort}`);
  }
}
