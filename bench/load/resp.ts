// RESP2, for Valkey.

import { type Output, written } from './output.js';
import type { Reply, Wire } from './wire.js';

function endLine(output: Output): void {
  output.byte(13);
  output.byte(10);
}

function writeLine(output: Output, type: string, text: string): void {
  output.byte(type.charCodeAt(0));
  output.text(text);
  endLine(output);
}

function writeValue(output: Output, value: Reply): void {
  if (typeof value === 'string') {
    writeLine(output, '$', String(value.length));
    output.text(value);
    endLine(output);
  } else if (typeof value === 'number') writeLine(output, ':', String(value));
  else if (value === null) writeLine(output, '$', '-1');
  else if ('status' in value) writeLine(output, '+', value.status);
  else {
    writeLine(output, '*', String(value.length));
    for (const item of value) writeValue(output, item);
  }
}

export const resp: Wire = {
  writeRequest: (output, _id, command) => writeValue(output, command),
  writeReply: (output, _id, reply) => writeValue(output, reply),
  encodeRequest: (_id, command) => written((output) => writeValue(output, command)),
  encodeReply: (_id, reply) => written((output) => writeValue(output, reply)),
  frame: (requests) => requests,
  open(_socket, ready, replies) {
    ready();
    return replies;
  },
};
