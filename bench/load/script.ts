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

/** A script, or one that is packed. */
export type Batches = Pick<Script, 'length' | 'at'>;

const requests = new Output();
const replies = new Output();

/** Asks for the steps from `first` up to `end`, in order. None is kept, so they cost the collector little. */
function encodeBatch(wire: Wire, first: number, end: number, stepAt: (index: number) => Step): Batch {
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

function joined(pieces: readonly Buffer[]): (index: number) => Buffer {
  const whole = Buffer.concat(pieces);
  const lengths = Uint32Array.from(pieces, (piece) => piece.length);
  let end = 0;
  const ends = lengths.map((length) => (end += length));
  return (index) => whole.subarray(ends[index] - lengths[index], ends[index]);
}

/** The same batches in a few large buffers. The collector pauses for tens of milliseconds over very many small ones. */
export function pack(script: Script): Batches {
  const commands = Uint32Array.from(script, (batch) => batch.commands);
  const requestAt = joined(script.map((batch) => batch.request));
  const repliesAt = joined(script.map((batch) => batch.replies));
  return {
    length: commands.length,
    at: (index) => ({ commands: commands[index], request: requestAt(index), replies: repliesAt(index) }),
  };
}

export function encodeScript(wire: Wire, steps: readonly Step[], batchSize: number): Script {
  return encodeSteps(wire, steps.length, batchSize, (index) => steps[index]);
}
