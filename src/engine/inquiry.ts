/** What one serving thread does for CLIENT LIST, KILL and UNBLOCK, and PARKED. Every thread is asked, the asker's too. */
import type { ConnectionFilter, Finding, InquiryAction } from '../commands/caller.js';
import { COMMANDS } from '../commands/table.js';
import { CommandError } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import { Topic } from '../pubsub/broker.js';
import { WakeEvent } from '../sync/wakeups.js';
import { SessionKeyEvents } from './live/session-key-events.js';
import { SessionQueries } from './live/session-queries.js';
import { SessionMemberships } from './memberships.js';
import type { ServingThread } from './serving-thread.js';
import { Hold, type Session } from './session.js';

export interface Inquiry {
  readonly askerId: number;
  readonly action: InquiryAction;
  readonly filter: ConnectionFilter;
}

const UNBLOCKED = new CommandError('UNBLOCKED', 'client unblocked via CLIENT UNBLOCK');

function secondsSince(thenMs: number): number {
  return Math.floor((performance.now() - thenMs) / 1000);
}

/** A token's subject may hold spaces, which would read as further fields. */
function userOf({ rights: { subject = 'default' } }: Session): string {
  return subject.replace(/[^!-$&-~]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);
}

function passes(session: Session, filter: ConnectionFilter): boolean {
  const { identity, outbox, subscriptions } = session;
  const { ids, exceptId, type, user, address, localAddress, leastAgeSeconds = 0 } = filter;
  if (outbox.peer === undefined || identity.id === exceptId || ids?.includes(identity.id) === false)
    return false;
  const { remote, local } = outbox.peer.addresses();
  return (
    (type === undefined || type === (subscriptions.count > 0 ? 'PUBSUB' : 'NORMAL')) &&
    (user === undefined || user === (session.rights.subject ?? 'default')) &&
    (address === undefined || address === remote) &&
    (localAddress === undefined || localAddress === local) &&
    secondsSince(session.openedMs) >= leastAgeSeconds
  );
}

/** What keeps the connection's next reply from it, other than a parked call. */
type Waiting =
  | 'none'
  /** An entry or the keyspace. */
  | 'lock'
  /** The heavy pool, where it may in turn wait for a lock, or other threads' answers, as the sender of CLIENT LIST does. */
  | 'thread'
  /** Room in the log, or a sync. */
  | 'disk'
  /** Room for a broadcast. */
  | 'mail'
  /** A change of the node's role or slots, or room in the feed to its replicas. */
  | 'cluster'
  /** The client, to read its replies. */
  | 'output';

/** The fields of CLIENT LIST and CLIENT INFO that show what a connection costs and what it waits for. */
interface ClientFields {
  /** Subscriptions to channels, patterns and shard channels. */
  sub: number;
  psub: number;
  ssub: number;
  /** Bytes of requests that have not run. Over RESP, that includes one that has partly arrived. */
  qbuf: number;
  /** Bytes of output that the system has not taken, with those that are held for a sync of the log. */
  omem: number;
  transport: 'websocket' | 'resp';
  /** Its serving thread. */
  worker: number;
  waiting: Waiting;
  /** Its parked calls, and the wait of the oldest. */
  parked: number;
  'parked-ms': number;
  /** Its live queries, the key prefixes that it follows, and the channels that it is a member of. */
  queries: number;
  ksub: number;
  joined: number;
}

function waitOf({ contender, hold, outbox }: Session): Waiting {
  if (contender.failures > 0) {
    if (contender.event <= WakeEvent.Keyspace) return 'lock';
    if (contender.event === WakeEvent.Standing) return 'cluster';
    return contender.event === WakeEvent.Disk ? 'disk' : 'mail';
  }
  if (hold === Hold.Heavy) return 'thread';
  if (outbox.isHolding) return 'disk';
  return hold === Hold.Output ? 'output' : 'none';
}

/** A line of CLIENT LIST. The fields before `transport` are Valkey's. */
export function describe(session: Session, worker: number): string {
  const { identity, outbox, subscriptions, transaction, respFormat, parked, holdings } = session;
  const flags = `${subscriptions.count > 0 ? 'P' : ''}${transaction.isOpen ? 'x' : ''}${parked.count > 0 ? 'b' : ''}`;
  const addresses = outbox.peer?.addresses();
  const fields: ClientFields & Record<string, string | number> = {
    id: identity.id,
    addr: addresses?.remote ?? '',
    laddr: addresses?.local ?? '',
    name: identity.name,
    age: secondsSince(session.openedMs),
    idle: secondsSince(session.heardMs),
    flags: flags || 'N',
    db: 0,
    sub: subscriptions.countOf(Topic.Channel),
    psub: subscriptions.countOf(Topic.Pattern),
    ssub: subscriptions.countOf(Topic.ShardChannel),
    multi: transaction.steps?.count ?? -1,
    watch: transaction.watches.length,
    qbuf: session.backlog.sizeBytes + (outbox.peer?.unfinishedBytes ?? 0),
    omem: outbox.sizeBytes,
    cmd: COMMANDS[session.lastCommandId]?.name.toLowerCase() ?? 'NULL',
    user: userOf(session),
    resp: respFormat === undefined ? 0 : respFormat === Format.Resp2 ? 2 : 3,
    'lib-name': identity.libraryName,
    'lib-ver': identity.libraryVersion,
    transport: respFormat === undefined ? 'websocket' : 'resp',
    worker,
    waiting: waitOf(session),
    parked: parked.count,
    'parked-ms': Math.floor(parked.oldestMs),
    queries: holdings.find(SessionQueries)?.subscriptionCount ?? 0,
    ksub: holdings.find(SessionKeyEvents)?.subscriptionCount ?? 0,
    joined: holdings.find(SessionMemberships)?.subscriptionCount ?? 0,
  };
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return `${pairs.join(' ')}\n`;
}

/** Returns the connections that it acted on. */
export function answerInquiry(thread: ServingThread, { askerId, action, filter }: Inquiry): Finding[] {
  if (action === 'list parked') return thread.parking.report(filter.count ?? 0);
  const found: Finding[] = [];
  for (const session of thread.sessions) {
    const { id } = session.identity;
    if (!passes(session, filter)) continue;
    if (action === 'time out' || action === 'fail') {
      if (!session.endParkedCalls(action === 'fail' ? UNBLOCKED : undefined)) continue;
    }
    // The asker hears its reply first.
    if (action === 'kill' && id !== askerId) session.kill();
    found.push({ id, line: action === 'list' ? session.describe() : '' });
  }
  thread.settle();
  return found;
}
