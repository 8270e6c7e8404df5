// All that differs between the two servers, as the load generator sees them.

import type { Socket } from 'node:net';
import type { Output } from './output.js';

/** A string is stored data. Everything in a workload is ASCII, so a string's length is its length in bytes. */
export type Reply = string | number | null | { readonly status: string } | readonly Reply[];

/** A command, and the one reply that is right. */
export interface Step {
  readonly command: readonly string[];
  readonly reply: Reply;
}

export const OK: Reply = { status: 'OK' };

/** Takes part of a buffer, which is valid only during the call. */
export type Sink = (bytes: Buffer, start: number, end: number) => void;

export interface Wire {
  writeRequest(output: Output, id: number, command: readonly string[]): void;
  writeReply(output: Output, id: number, reply: Reply): void;
  /** The same messages as latin1 strings, one character a byte, for a batch that is put together by hand. */
  encodeRequest(id: number, command: readonly string[]): string;
  encodeReply(id: number, reply: Reply): string;
  /** Wraps a batch of encoded requests for sending. */
  frame(requests: Buffer): Buffer;
  /**
   * Starts the protocol on a connected socket and calls `ready` when requests may be sent. Returns the sink for the
   * socket's input, which passes the bytes of replies on to `replies` and throws at anything else.
   */
  open(socket: Socket, ready: () => void, replies: Sink): Sink;
}
