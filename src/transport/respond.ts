import type { HttpResponse } from './uws.js';

interface Answer {
  readonly status: string;
  /** Never empty: only a body that will not go out shows that the caller has stopped reading. */
  readonly body: Buffer;
  readonly headers: Record<string, string>;
}

const PLAIN_TEXT = 'text/plain; charset=utf-8';

/**
 * `end` would buffer whatever the socket does not take, for any number of pipelined requests. This leaves the response
 * open instead, and uWebSockets.js closes a connection that sends a request behind an open one, or stalls for 10 s.
 */
export function send(response: HttpResponse, { status, body, headers }: Answer): void {
  response.cork(() => {
    response.writeStatus(status);
    for (const [name, value] of Object.entries(headers)) response.writeHeader(name, value);
    const [, isDone] = response.tryEnd(body, body.length);
    if (isDone) return;
    response.onAborted(() => {});
    response.onWritable((offset) => response.tryEnd(body.subarray(offset), body.length)[0]);
  });
}

export function respond(response: HttpResponse, status: string, text: string, headers = {}): void {
  send(response, { status, body: Buffer.from(text), headers: { 'Content-Type': PLAIN_TEXT, ...headers } });
}
