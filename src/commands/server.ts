import { EMPTY } from '../protocol/bytes.js';
import { Format } from '../protocol/format.js';
import type { Call } from './call.js';
import { CLIENT } from './client.js';
import { CLUSTER } from './cluster.js';
import type { Family } from './command.js';
import { CONFIG } from './config.js';
import { CONNECTION } from './connection.js';
import { ENTRYLOCKS } from './entry-locks.js';
import { wrongArity } from './errors.js';
import { info } from './info.js';
import { COMMAND } from './introspection.js';
import { LARGEKEYS } from './large-keys.js';
import { SLOWLOG, TIMINGS } from './latency.js';
import { LOCKTRACE } from './lock-trace.js';
import { NAMESPACE } from './namespace.js';
import { PARKED } from './parked.js';

function ping(call: Call): void {
  const { reply } = call;
  if (call.count > 2) throw wrongArity('PING');
  if (reply.format === Format.Resp2 && !call.inTransaction && call.caller.subscriptions.count > 0) {
    reply.beginPush('pong', 1);
    reply.bulk(call.count === 2 ? call.arg(1) : EMPTY);
  } else if (call.count === 2) {
    reply.bulk(call.arg(1));
  } else {
    reply.status('PONG');
  }
}

function time({ reply }: Call): void {
  const nowMs = Date.now();
  reply.array(2);
  reply.bulkText(`${Math.floor(nowMs / 1000)}`);
  reply.bulkText(`${(nowMs % 1000) * 1000}`);
}

export const SERVER: Family = {
  title: 'Server and connection',
  commands: [
    {
      name: 'PING',
      syntax: '[message]',
      summary: 'Answers PONG, or the message.',
      arity: -1,
      class: 'connection',
      run: ping,
    },
    {
      name: 'ECHO',
      syntax: 'message',
      summary: 'Answers the message.',
      arity: 2,
      class: 'connection',
      run: (call) => call.reply.bulk(call.arg(1)),
    },
    {
      name: 'INFO',
      syntax: '[section ...]',
      summary: 'Returns facts and totals about the server, one `name:value` a line.',
      arity: -1,
      class: 'monitor',
      run: info,
    },
    {
      name: 'TIME',
      syntax: '',
      summary: "Returns the server's clock as Unix seconds and microseconds, in steps of a millisecond.",
      arity: 1,
      class: 'connection',
      run: time,
    },
    ...CONNECTION,
    CLIENT,
    CLUSTER,
    COMMAND,
    CONFIG,
    ENTRYLOCKS,
    LARGEKEYS,
    LOCKTRACE,
    NAMESPACE,
    PARKED,
    SLOWLOG,
    TIMINGS,
  ],
};
