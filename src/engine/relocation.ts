/** What a serving thread does when the node's role or slots have changed: it lets go of what is no longer the node's. */
import type { CommandError } from '../protocol/errors.js';
import type { Format } from '../protocol/format.js';
import { slotOf } from '../protocol/slots.js';
import { createWriters } from '../protocol/writers.js';
import { Topic } from '../pubsub/broker.js';
import { Need } from '../standing/view.js';
import { SessionLeases } from './leases.js';
import type { ServingThread } from './serving-thread.js';
import type { Session } from './session.js';

function unsubscribe({ subscriptions, outbox }: Session, channel: string): void {
  const { pushFormat } = subscriptions;
  const writer = createWriters()[pushFormat];
  subscriptions.remove(Topic.ShardChannel, [channel]);
  writer.beginPush('sunsubscribe', 2);
  writer.bulkText(channel);
  writer.integer(subscriptions.countOf(Topic.ShardChannel));
  writer.end();
  outbox.post(writer.take(), pushFormat);
}

export interface Relocation {
  /** Broadcasts have passed the node by, which only the end of their connections can tell subscribers. */
  readonly dropsSubscribers?: boolean;
}

export function relocate(thread: ServingThread, { dropsSubscribers }: Relocation): void {
  const view = thread.store.standing.refresh();
  const slotOfText = (key: string): number => slotOf(Buffer.from(key, 'latin1'));
  const refusalOf = (key: string, format: Format): CommandError | undefined => {
    const error = view.refusalOf(slotOfText(key), Need.Write, format);
    // A move or a switchover may yet be called off.
    return error?.code === 'TRYAGAIN' && view.charter.role !== 'replica' ? undefined : error;
  };
  for (const session of thread.sessions) {
    const { subscriptions } = session;
    if (dropsSubscribers && subscriptions.count > 0) session.kill('BROADCASTS_MISSED');
    session.parked.redirect(refusalOf);
    session.holdings
      .find(SessionLeases)
      ?.giveUp((key) => refusalOf(key, subscriptions.pushFormat) !== undefined);
    for (const channel of view.isClustered ? subscriptions.names(Topic.ShardChannel) : [])
      if (!view.has(slotOfText(channel))) unsubscribe(session, channel);
  }
  thread.vigils.check();
  thread.queries.outdateAll();
  thread.settle();
}
