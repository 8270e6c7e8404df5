// What one would put in front of Valkey to reach it over WebSocket: uWebSockets.js, CBOR and ioredis.
// It takes Latchkey's frames for GET and SET, and answers with the same bytes. Plain JavaScript, so that no loader slows it.

import { Buffer } from 'node:buffer';
import process from 'node:process';
import { Decoder, Encoder } from 'cbor-x';
import { Redis } from 'ioredis';
import { loadUws } from '../dist/src/transport/uws.js';

const uws = loadUws();
const decoder = new Decoder({ useRecords: false });
const encoder = new Encoder({ useRecords: false });
// One pipeline gathers the frames of all sockets that were read in a turn, where `pipeline()` would write once a frame.
const valkey = new Redis({
  host: '127.0.0.1',
  port: Number(process.argv[2]),
  enableAutoPipelining: true,
});

function forward([, name, key, value]) {
  if (name === 'GET') return valkey.getBuffer(key);
  if (name === 'SET') return valkey.set(key, value);
  throw new Error('Only GET and SET are served');
}

async function answer(socket, frame) {
  try {
    const requests = decoder.decodeMultiple(Buffer.from(frame));
    const values = await Promise.all(requests.map(forward));
    const replies = values.map((value, at) => encoder.encode([requests[at][0], value]));
    if (!socket.isClosed) socket.send(Buffer.concat(replies), true);
  } catch (error) {
    if (!socket.isClosed) socket.end(1011, error.message);
  }
}

uws
  .App()
  .ws('/', {
    maxPayloadLength: 2 ** 20,
    idleTimeout: 0,
    message: (socket, frame) => void answer(socket, frame),
    close: (socket) => (socket.isClosed = true),
  })
  .listen('127.0.0.1', 0, uws.LIBUS_LISTEN_EXCLUSIVE_PORT, (listener) =>
    process.send(uws.us_socket_local_port(listener)),
  );
