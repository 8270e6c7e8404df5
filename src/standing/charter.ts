/** A node's part among others, as the main thread decides it. It is plain data, and is replaced whole. */
import type { Settings } from '../config/settings.js';
import type { SlotRange } from '../protocol/slots.js';
import type { Topology } from '../protocol/topology.js';

/** A run of changes that one primary made. A promotion starts a new one, and offsets count on through it. */
export interface Ancestor {
  readonly history: string;
  /** Where the next took over. */
  readonly offset: number;
  readonly epoch: number;
}

/** Where a node's data comes from. */
export interface Origin {
  /** It is drawn when a node starts with no data, and stays with the data and all its copies. */
  readonly lineage: string;
  readonly history: string;
  /** The group's, or 0. */
  readonly epoch: number;
  /** Latest first. */
  readonly ancestors: readonly Ancestor[];
}

export interface Charter {
  /** A node in a group stands by while it has no primary to follow. */
  readonly role: 'primary' | 'replica' | 'standby';
  /** Its changes go to the relay. A primary starts to when it is first asked for them, and does not stop. */
  readonly feeds: boolean;
  readonly origin: Origin;
  /** Of a replica. */
  readonly upstream: {
    readonly url: string;
    readonly state: 'connecting' | 'sync' | 'connected';
    /** Why the last link ended. */
    readonly cause?: string;
  } | null;
  /** Why it has no lease, no map or no primary. */
  readonly trouble: string;
  /** It stands by for a switchover. */
  readonly isSwitching: boolean;
  readonly topology: Topology | null;
  readonly held: readonly SlotRange[];
  readonly moving: readonly SlotRange[];
  /** Commands have waited long enough for the switchover or the held slots. */
  readonly isOverdue: boolean;
  readonly isStopping: boolean;
}

export function firstCharter({ replicaOf, group }: Settings, bootId: string): Charter {
  return {
    role: group === undefined && replicaOf === undefined ? 'primary' : 'standby',
    feeds: false,
    origin: { lineage: bootId, history: bootId, epoch: 0, ancestors: [] },
    upstream: null,
    trouble: '',
    isSwitching: false,
    topology: null,
    held: [],
    moving: [],
    isOverdue: false,
    isStopping: false,
  };
}

/** The last offset of `history` that is part of this origin's past, or -1. */
export function endOf(history: string, origin: Origin): number {
  if (history === origin.history) return Infinity;
  return origin.ancestors.find((it) => it.history === history)?.offset ?? -1;
}

/** A replica that resumes has its primary's origin at once, and may not yet have all that came before that one led. */
export function epochAt(offset: number, { epoch, ancestors }: Origin): number {
  return ancestors.findLast((it) => offset < it.offset)?.epoch ?? epoch;
}

/** The past of a node that takes over at this offset. */
export function ancestorsAt(offset: number, { history, epoch, ancestors }: Origin): Ancestor[] {
  return [
    { history, offset, epoch },
    ...ancestors.map((it) => ({ ...it, offset: Math.min(it.offset, offset) })),
  ];
}
