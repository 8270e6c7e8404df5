/** A cluster as one node last saw it in etcd. `CLUSTER MAP` returns it as JSON. */
import type { SlotRange } from './slots.js';

export interface TopologyNode {
  /** Its WebSocket address, which is also its name. */
  readonly url: string;
  /** On the same host. Null if it has none. */
  readonly respPort: number | null;
  /** Whether it holds a lease in etcd. */
  readonly online: boolean;
}

export interface TopologyGroup {
  readonly name: string;
  /** It rises with each new primary. */
  readonly epoch: number;
  readonly slots: readonly SlotRange[];
  /** One of the nodes' addresses, or null while there is no primary. */
  readonly primary: string | null;
  readonly nodes: readonly TopologyNode[];
}

export interface Topology {
  /** etcd's. Of two maps, the one with the higher revision is the later. */
  readonly revision: number;
  /** The address of the node that answered. */
  readonly self: string;
  readonly groups: readonly TopologyGroup[];
}
