/** What the parts that act for one node share. */
import type { Logger } from 'pino';
import type { DataNode } from './data-node.js';
import type { Etcd } from './etcd.js';
import type { Identity } from './placement.js';
import type { Records } from './records.js';

export interface Context {
  readonly node: DataNode;
  readonly self: Identity;
  readonly etcd: Etcd;
  readonly records: Records;
  readonly leaseMs: number;
  readonly log: Logger;
}

/** Of a primary: the number of changes that it has made. */
export function offsetOf(node: DataNode): number {
  return node.contents().position!.offset;
}

/** The replicas that have confirmed an offset. */
export function replicasAt(node: DataNode, offset: number): string[] {
  return node
    .replicas()
    .filter((replica) => replica.offset !== undefined && replica.offset >= offset)
    .map(({ url }) => url);
}
