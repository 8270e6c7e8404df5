/** What two nodes say as a stream begins. Neither trusts the other's words to be well formed. */
import { z } from 'zod';
import { SLOTS } from '../../protocol/slots.js';
import { STREAM_VERSION } from '../../replication/frame.js';
import type { Greeting } from '../../replication/relay.js';
import { MAX_URL_BYTES } from '../../standing/progress.js';
import { StreamError } from './crew.js';

export const MAX_ANCESTORS = 16;

const id = z.string().regex(/^[0-9a-f]{16}$/);
const count = z.int().min(0);
const position = z.object({ history: id, offset: count });
const slot = count.max(SLOTS - 1);

const request = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('replica'),
    id: z.int32().min(1),
    url: z
      .url({ protocol: /^wss?$/ })
      .max(MAX_URL_BYTES)
      .regex(/^[\w.:/[\]-]+$/),
    position: position.nullable(),
    /** It wants no data of any other lineage. */
    keeps: id.nullable(),
    lineage: id,
    epoch: count,
  }),
  z.object({ kind: z.literal('slots'), slots: z.array(z.tuple([slot, slot]).readonly()).readonly() }),
  z.object({ kind: z.literal('broadcasts') }),
]);

const greeting = z.object({
  origin: z.object({
    lineage: id,
    history: id,
    epoch: count,
    ancestors: z.array(position.extend({ epoch: count })).max(MAX_ANCESTORS),
  }),
  resumes: z.boolean(),
});

export type StreamRequest = z.infer<typeof request>;

function read<Result>(schema: z.ZodType<Result>, text: string, what: string): Result {
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : 'it is not JSON';
    throw new StreamError(`${what} is malformed: ${cause.replace(/\s+/g, ' ').slice(0, 200)}`);
  }
}

export function writeRequest(wanted: StreamRequest): string {
  return JSON.stringify({ version: STREAM_VERSION, ...wanted });
}

/** Throws a StreamError. */
export function readRequest(text: string): StreamRequest {
  const { version } = read(z.object({ version: count }), text, 'the request');
  if (version === STREAM_VERSION) return read(request, text, 'the request');
  throw new StreamError(
    `it sends streams of version ${STREAM_VERSION}, and was asked for version ${version}`,
  );
}

/** Throws a StreamError. */
export function readGreeting(text: string): Greeting {
  return read(greeting, text, 'its greeting');
}
