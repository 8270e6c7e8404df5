/** Being on a channel, and following who is. */
import type { Codec } from './codecs.js';
import { type Argument, copyOf, type Decode, type Key, read } from './command.js';
import { ConnectionError } from './errors.js';
import type { CallOptions } from './options.js';
import { asNothing, asNumber, asText } from './replies.js';
import type { Gap, SubscribeOptions } from './subscription.js';
import { type Feed, nameBytes, type Subscriptions } from './subscriptions.js';

/** One connection on one channel. */
export interface Member<Value = string> {
  /** New for each join, and so after each reconnect. */
  readonly id: number;
  /** The user's name or the token's subject, as the server knows it. Empty if it has not signed in. */
  readonly user: string;
  /** What the member says of itself. Undefined if it gave nothing, or nothing that this view can read. */
  readonly data: Value | undefined;
}

/**
 * `members` comes first, and again after each reconnect. It replaces whatever was known. Each later change comes
 * once, or is marked by a gap if the buffer was full. PUBLISH cannot forge an event, and FLUSHALL removes no
 * member.
 */
export type PresenceEvent<Value = string> =
  | { readonly kind: 'members'; readonly members: Member<Value>[] }
  | { readonly kind: 'join' | 'update' | 'leave'; readonly member: Member<Value> };

export interface Presence<Value = string> extends AsyncIterableIterator<PresenceEvent<Value> | Gap> {
  /** As last heard from the server, whether or not the events have been read. */
  readonly members: Member<Value>[];
  close(): Promise<void>;
}

export interface Membership<Input = Argument> {
  readonly id: number;
  /** Resolves once it is over, with the error if it was ended by one, such as a refusal to join again. */
  readonly ended: Promise<Error | undefined>;
  /** Replaces the data. While the connection is lost, that is left to the next join. */
  update(data: Input): Promise<void>;
  leave(): Promise<void>;
}

type AnyCodec = Codec<unknown, never, unknown>;

export function memberIn<Value>(decode: Decode<Value>): Decode<Member<Value>> {
  return (reply) => {
    const [id, user, bytes] = reply as Uint8Array[];
    let data;
    try {
      if (bytes.length > 0) data = decode(bytes);
    } catch {
      // One member's bad data must not hide it, or the others.
    }
    return { id: asNumber(id), user: asText(user), data };
  };
}

export async function watchPresence(
  subscriptions: Subscriptions,
  channel: Key,
  codec: AnyCodec,
  options: SubscribeOptions,
  callOptions: CallOptions,
): Promise<unknown> {
  const name = nameBytes(channel);
  const asMember = memberIn(codec.value);
  let known = new Map<number, Member<unknown>>();
  const feed: Feed = {
    kind: 'presence',
    name,
    stop: 'MUNSUBSCRIBE',
    start: () => ['MSUBSCRIBE', name],
    started(inbox, reply) {
      const members = (reply as unknown[]).map(asMember);
      known = new Map(members.map((member) => [member.id, member]));
      inbox.addMessage(
        { kind: 'members', members },
        (reply as Uint8Array[][]).reduce((sum, it) => sum + it[2].length, 0),
      );
    },
    pushed(inbox, [, , , kind, fields]) {
      const member = asMember(fields);
      if (kind === 'leave') known.delete(member.id);
      else known.set(member.id, member);
      inbox.addMessage({ kind: kind as string, member }, (fields as Uint8Array[])[2].length);
    },
  };
  const inbox = await subscriptions.open([feed], options, callOptions);
  return Object.defineProperty(inbox, 'members', { get: () => [...known.values()] });
}

export async function join(
  subscriptions: Subscriptions,
  channel: Key,
  first: unknown,
  codec: AnyCodec,
  callOptions: CallOptions,
): Promise<Membership<unknown>> {
  const name = nameBytes(channel);
  const requestFor = (data: unknown): Argument[] => [
    'JOIN',
    name,
    data === undefined ? '' : copyOf(codec.encode(data as never)),
  ];
  let request = requestFor(first);
  let id = 0;
  const started = (_: unknown, reply: unknown): void => void (id = asNumber(reply));
  const feed: Feed = { kind: 'member', name, stop: 'LEAVE', start: () => request, started };
  const inbox = await subscriptions.open([feed], {}, callOptions);
  return {
    get id() {
      return id;
    },
    ended: inbox.next().then(asNothing, (error) => error),
    async update(data) {
      if (inbox.ended) throw new TypeError('The membership has ended');
      const next = requestFor(data);
      // It must not wait for a socket, or it could join again after a leave.
      await subscriptions.sendNow(feed, read(next, asNothing)).catch((error) => {
        if (!(error instanceof ConnectionError)) throw error;
      });
      request = next;
    },
    leave: inbox.close,
  };
}
