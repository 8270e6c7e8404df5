// What one connection will send and must receive, encoded before any clock starts. Sending a batch is then one
// write, and checking its replies is one memory comparison, whichever server is on the other end.

import { Output } from './output.js';
import type { Step, Wire } from './wire.js';

export interface Batch {
  readonly commands: number;
  readonly request: Buffer;
  readonly replies: Buffer;
}

export type Script = readonly Batch[];

/** A script, or something that makes each batch when it is due. */
export type Batches = Pick<Script, 'length' | 'at'>;

const requests = new Output();
const replies = new Output();

/** Asks for the steps from `first` up to `end`, in order. None is kept, so they cost the collector little. */
export function encodeBatch(wire: Wire, first: number, end: number, stepAt: (index: number) => Step): Batch {
  for (let index = first; index < end; index++) {
    const { command, reply } = stepAt(index);
    wire.writeRequest(requests, index + 1, command);
    wire.writeReply(replies, index + 1, reply);
  }
  return { commands: end - first, request: wire.frame(requests.take()), replies: replies.take() };
}

export function encodeSteps(
  wire: Wire,
  count: number,
  batchSize: number,
  stepAt: (index: number) => Step,
): Script {
  const batches: Batch[] = [];
  for (let first = 0; first < count; first += batchSize)
    batches.push(encodeBatch(wire, first, Math.min(first + batchSize, count), stepAt));
  return batches;
}

export function encodeScript(wire: Wire, steps: readonly Step[], batchSize: number): Script {
  return encodeSteps(wire, steps.length, batchSize, (index) => steps[index]);
}
