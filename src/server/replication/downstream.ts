/** Decides whether another node gets the stream that it asks for. */
import type { MessagePort } from 'node:worker_threads';
import type { FromRelay } from '../../engine/session-stream.js';
import type { SlotRange } from '../../protocol/slots.js';
import { slotFlags } from '../../standing/view.js';
import type { Context } from './context.js';
import { StreamError } from './crew.js';
import { readRequest, type StreamRequest } from './handshake.js';
import { NOT_MOVING } from './slot-import.js';

const WOULD_WIPE =
  "its data is not what this node's keys came from, as when it has restarted empty. This node keeps its keys. " +
  'Send it REPLICAOF to replace them, or REPLICAOF NO ONE to make it the primary';
const WOULD_WIPE_IN_GROUP =
  "this node has keys that are not the group's. To join it, start the node with no data";

function refusalOf(
  { charter, store }: Context,
  request: StreamRequest,
  moving: readonly SlotRange[],
): string | undefined {
  const { role, origin, upstream } = charter;
  if (role !== 'primary') return `it is not a primary${upstream ? `, but a replica of ${upstream.url}` : ''}`;
  if (request.kind === 'slots') {
    const flags = slotFlags(moving);
    return request.slots.some(([first, last]) => flags.subarray(first, last + 1).includes(0))
      ? NOT_MOVING
      : undefined;
  }
  if (request.kind === 'broadcasts') return undefined;
  const isInGroup = store.facts.settings.group !== undefined;
  if (request.keeps !== null && request.keeps !== origin.lineage)
    return isInGroup ? WOULD_WIPE_IN_GROUP : WOULD_WIPE;
  const isPassed = isInGroup && request.lineage === origin.lineage && request.epoch > origin.epoch;
  return isPassed ? `it is the primary of epoch ${origin.epoch}, and there has been a later one` : undefined;
}

export class Downstream {
  /** One for each open stream. */
  private readonly watches = new Set<Promise<void>>();

  constructor(private readonly context: Context) {}

  /** `moving` are the slots that no running FLUSHALL can still reach. */
  async open(text: string, port: MessagePort, moving: readonly SlotRange[]): Promise<void> {
    const { context } = this;
    const { crew, log } = context;
    let request: StreamRequest;
    try {
      request = readRequest(text);
      const refusal = refusalOf(context, request, moving);
      if (refusal !== undefined) throw new StreamError(refusal);
    } catch (error) {
      if (!(error instanceof StreamError)) throw error;
      return this.refuse(port, error.message);
    }
    await this.feed();
    const attached = await crew.relay.call('attach', request, port).catch((error: unknown) => {
      if (!(error instanceof StreamError)) throw error;
    });
    if (!attached) return port.close();
    const { number, resumes } = attached;
    const replica = request.kind === 'replica' ? request.url : undefined;
    if (replica) log.info({ replica }, resumes ? 'a replica resumed' : 'sending a replica a copy');
    const watch: Promise<void> = crew.relay.call('ended', number).then(
      (cause) => {
        if (replica) log.warn({ replica, cause: cause ?? 'its connection closed' }, 'lost a replica');
        this.watches.delete(watch);
      },
      () => {},
    );
    this.watches.add(watch);
  }

  refuse(port: MessagePort, cause: string): void {
    port.postMessage({ kind: 'end', cause } satisfies FromRelay);
    port.close();
  }

  /** Resolves once they have all ended. */
  async dismiss(cause: string): Promise<void> {
    if (this.watches.size > 0) await this.context.crew.relay.call('dismiss', cause);
    await Promise.all(this.watches);
  }

  /** A write that began before this is one that a copy has to wait for, so nothing falls between the two. */
  private async feed(): Promise<void> {
    const { context } = this;
    const { feeds, origin } = context.charter;
    if (feeds) return;
    await context.crew.relay.call('lead', origin, 0);
    context.persister?.keepLineage(origin.lineage);
    context.amend({ feeds: true });
  }
}
