// CBOR in WebSocket frames (RFC 8949, RFC 6455), for Latchkey. A WebSocket library would spend more on each frame
// than the server does, and the benchmark would measure the library.

import { randomBytes } from 'node:crypto';
import { type Output, written } from './output.js';
import type { Reply, Sink, Wire } from './wire.js';

const UNSIGNED = 0x00;
const NEGATIVE = 0x20;
const BYTES = 0x40;
const TEXT = 0x60;
const ARRAY = 0x80;
const NULL = 0xf6;

// The shortest form is the only one that the server writes, so a reply has exactly one right encoding.
function writeHead(output: Output, major: number, count: number): void {
  if (count < 24) return output.byte(major | count);
  if (count >= 2 ** 32) throw new RangeError(`Workloads are limited to 32-bit integers; got ${count}`);
  const width = count < 0x100 ? 0 : count < 0x10000 ? 1 : 2;
  output.byte(major | (24 + width));
  for (let shift = (8 << width) - 8; shift >= 0; shift -= 8) output.byte((count >>> shift) & 255);
}

function writeString(output: Output, major: number, text: string): void {
  writeHead(output, major, text.length);
  output.text(text);
}

function writeValue(output: Output, value: Reply): void {
  if (typeof value === 'string') writeString(output, BYTES, value);
  else if (typeof value === 'number')
    writeHead(output, value < 0 ? NEGATIVE : UNSIGNED, value < 0 ? -1 - value : value);
  else if (value === null) output.byte(NULL);
  else if ('status' in value) writeString(output, TEXT, value.status);
  else {
    writeHead(output, ARRAY, value.length);
    for (const item of value) writeValue(output, item);
  }
}

function writeRequest(output: Output, id: number, command: readonly string[]): void {
  writeHead(output, ARRAY, command.length + 1);
  writeHead(output, UNSIGNED, id);
  for (const text of command) writeString(output, TEXT, text);
}

function writeReply(output: Output, id: number, reply: Reply): void {
  writeHead(output, ARRAY, 2);
  writeHead(output, UNSIGNED, id);
  writeValue(output, reply);
}

export function encodePush(kind: string, values: readonly Reply[]): string {
  return written((output) => writeValue(output, [0, { status: kind }, ...values]));
}

const FINAL = 0x80;
const MASKED = 0x80;
const OPCODE_BINARY = 2;
const OPCODE_CLOSE = 8;
const LENGTH_16 = 126;
const LENGTH_64 = 127;

function frame(payload: Buffer): Buffer {
  const { length } = payload;
  const maskAt = length < LENGTH_16 ? 2 : length < 2 ** 16 ? 4 : 10;
  const bytes = Buffer.allocUnsafe(maskAt + 4 + length);
  bytes[0] = FINAL | OPCODE_BINARY;
  bytes[1] = MASKED | (maskAt === 2 ? length : maskAt === 4 ? LENGTH_16 : LENGTH_64);
  if (maskAt === 4) bytes.writeUInt16BE(length, 2);
  if (maskAt === 10) bytes.writeBigUInt64BE(BigInt(length), 2);
  // A mask of zero would be legal, but could spare the server work that real clients give it.
  bytes.writeUInt32BE(Math.floor(Math.random() * 2 ** 32), maskAt);
  const mask = bytes.readInt32LE(maskAt);
  const masked = new DataView(bytes.buffer, bytes.byteOffset + maskAt + 4, length);
  payload.copy(bytes, maskAt + 4);
  let at = 0;
  for (; at + 4 <= length; at += 4) masked.setInt32(at, masked.getInt32(at, true) ^ mask, true);
  for (; at < length; at++) bytes[maskAt + 4 + at] ^= bytes[maskAt + (at & 3)];
  return bytes;
}

/** Passes on the payload of data frames, however reads split them. Pings are skipped: no row lasts as long as the timeout. */
function unframe(replies: Sink): Sink {
  const header = Buffer.alloc(10);
  let headerBytes = 0;
  let payloadLeft = 0;
  let isData = false;

  return (bytes, start, end) => {
    let at = start;
    while (at < end) {
      if (payloadLeft > 0) {
        const taken = Math.min(payloadLeft, end - at);
        if (isData) replies(bytes, at, at + taken);
        payloadLeft -= taken;
        at += taken;
        continue;
      }
      header[headerBytes++] = bytes[at++];
      const length = header[1];
      if (headerBytes < (length === LENGTH_64 ? 10 : length === LENGTH_16 ? 4 : 2)) continue;

      const opcode = header[0] & 15;
      if (opcode === OPCODE_CLOSE) {
        throw new Error(`The server closed the WebSocket: ${bytes.toString('utf8', at + 2, end)}`);
      }
      isData = opcode < OPCODE_CLOSE;
      payloadLeft =
        length === LENGTH_64
          ? header.readUInt32BE(6)
          : length === LENGTH_16
            ? header.readUInt16BE(2)
            : length;
      headerBytes = 0;
    }
  };
}

export const webSocket: Wire = {
  writeRequest,
  writeReply,
  encodeRequest: (id, command) => written((output) => writeRequest(output, id, command)),
  encodeReply: (id, reply) => written((output) => writeReply(output, id, reply)),
  frame,
  open(socket, ready, replies) {
    socket.write(
      `GET / HTTP/1.1\r\nHost: ${socket.remoteAddress}:${socket.remotePort}\r\n` +
        'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n' +
        `Sec-WebSocket-Key: ${randomBytes(16).toString('base64')}\r\n\r\n`,
    );
    const frames = unframe(replies);
    let response = '';
    let isUpgraded = false;
    return (bytes, start, end) => {
      if (isUpgraded) return frames(bytes, start, end);
      response += bytes.toString('latin1', start, end);
      const blankLine = response.indexOf('\r\n\r\n');
      if (blankLine < 0) return;
      if (!response.startsWith('HTTP/1.1 101'))
        throw new Error(`The server refused the WebSocket:\n${response}`);
      isUpgraded = true;
      ready();
      frames(bytes, end - (response.length - blankLine - 4), end);
    };
  },
};
