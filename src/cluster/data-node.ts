/** What decides a node's part in a cluster, on the main thread, asks of its data path. */
import type { SlotRange } from '../protocol/slots.js';
import type { Topology } from '../protocol/topology.js';

/** A place in a group's change stream. A later epoch is further on, whatever the offsets. */
export interface Position {
  readonly epoch: number;
  /** Changes so far. */
  readonly offset: number;
}

export interface Contents {
  /** Undefined until this process has been a primary, or has a whole copy of one. */
  readonly position: Position | undefined;
  readonly keys: number;
  /** False if a copy was cut short and the disk has an older whole one, which only a restart can load. */
  readonly mayLead: boolean;
  /** It has a whole copy, and its disk still has what came before. */
  readonly isSaving: boolean;
}

export interface ReplicaReport {
  readonly url: string;
  /** What it has confirmed. Undefined until it has a whole copy. */
  readonly offset: number | undefined;
}

export interface Placement {
  readonly topology: Topology;
  /** Slots that are changing hands, on either side. Their commands wait, and after two seconds get TRYAGAIN. */
  readonly held: readonly SlotRange[];
  /** Slots of a move that this group is a side of. While there are any, FLUSHALL is refused. */
  readonly moving: readonly SlotRange[];
}

/** Slots on their way from another group's primary. Its promises reject, with the cause, once it has failed or stopped. */
export interface Import {
  /** Keys copied so far. */
  readonly keys: number;
  /** Every key has arrived, and changes go on arriving. */
  readonly copied: Promise<void>;
  /** Resolves once all up to this offset of the source's has been applied. */
  reach(offset: number): Promise<void>;
  /** Nothing more is applied once it has resolved. */
  stop(): Promise<void>;
}

/** A node in a group starts standing by. `lead`, `follow`, `standBy` and `place` take effect in the order called. */
export interface DataNode {
  contents(): Contents;
  /** Makes it the primary. It acknowledges writes only while `renew` allows. After `standBy`, the same epoch goes on. */
  lead(epoch: number): Promise<void>;
  /**
   * Makes it a replica, which connects again for as long as it takes. It logs any changes of its own that the primary
   * lacks. Unless it `mayDiscard`, it keeps keys that are not from the group's data, and does not follow.
   */
  follow(url: string, mayDiscard: boolean): Promise<void>;
  /**
   * Stops leading or following. Once it has resolved no write is running, and `contents` stands still. Replicas still get
   * what they lack. If it `holds`, writes wait up to two seconds for the next `lead` or `follow`.
   */
  standBy(holds: boolean): Promise<void>;
  /** The lease cannot end before this time, by `steadyNowMs`. With 0, nothing more is acknowledged from now on. */
  renew(untilMs: number): void;
  /** What refusals give as the cause while there is no lease, primary or map. */
  explain(cause: string): void;
  /** Resolves once no command that went by the earlier placement is running. */
  place(placement: Placement): Promise<void>;
  /** Of a primary: those that are connected. */
  replicas(): ReplicaReport[];
  /** For a primary, which has purged these slots and does not own them. One at a time. */
  importSlots(url: string, slots: readonly SlotRange[]): Import;
  /** For a primary: deletes the keys of slots that it does not own. */
  purge(slots: readonly SlotRange[]): Promise<void>;
  /** Resolves once the changes so far are in the write log. If `wholly`, takes a snapshot where the log does not suffice. */
  makeDurable(wholly: boolean): Promise<void>;
}
