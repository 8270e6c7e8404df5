/** The feeds of channels, patterns and shard channels. */
import type { Codec } from './codecs.js';
import type { Key } from './command.js';
import { checkCount } from './options.js';
import { asNumber } from './replies.js';
import type { Inbox, Message, Position } from './subscription.js';
import { type Feed, nameBytes } from './subscriptions.js';

type AnyCodec = Codec<unknown, never, unknown>;

/** The reply to RESUME. */
interface Page extends Position {
  readonly missed: number | null;
  readonly messages: Uint8Array[];
  readonly more: number;
}

function addMessage(
  inbox: Inbox,
  codec: AnyCodec,
  channel: unknown,
  payload: unknown,
  position?: Position,
  pattern?: Uint8Array,
): void {
  let message: Message<unknown, unknown>;
  try {
    message = { kind: 'message', channel: codec.name(channel), payload: codec.value(payload) };
    if (position) message = { ...message, position };
    if (pattern) message = { ...message, pattern: codec.name(pattern) };
  } catch {
    // Throwing would let any publisher end every subscriber's loop.
    return inbox.addGap('undecodable');
  }
  inbox.addMessage(message, (channel as Uint8Array).length + (payload as Uint8Array).length);
}

/** The prefix is that of the commands: P for a pattern, S for a shard channel. */
export function plainFeed(prefix: 'P' | 'S', key: Key, codec: AnyCodec): Feed {
  const name = nameBytes(key);
  const pattern = prefix === 'P' ? name : undefined;
  return {
    kind: pattern ? 'pmessage' : 'smessage',
    name,
    stop: `${prefix}UNSUBSCRIBE`,
    start: () => [`${prefix}SUBSCRIBE`, name],
    // The gap comes once the server has confirmed, so state that is read on seeing it misses nothing.
    started: (inbox, _, again) => (again ? inbox.addGap('reconnect') : undefined),
    pushed: (inbox, push) => addMessage(inbox, codec, push.at(-2), push.at(-1), undefined, pattern),
  };
}

/** Each has a position of its own: that of the last message that it has put in the inbox. */
export function channelFeeds(
  keys: readonly Key[],
  codec: AnyCodec,
  after?: Position | null,
  last = 0,
): Feed[] {
  const isAlone = keys.length === 1;
  checkCount('last', last, 0, Number.MAX_SAFE_INTEGER);
  if (after && !(isAlone && typeof after.epoch === 'string' && after.offset >= 0)) {
    throw new TypeError('after must be a position, and is for one channel');
  }
  return keys.map((key) => {
    const name = nameBytes(key);
    let at = after;
    let backlog = last;
    const moveTo = (inbox: Inbox, position: Position | undefined, payload?: unknown): void => {
      at = position;
      if (payload) addMessage(inbox, codec, name, payload, at);
      if (isAlone && at) inbox.reach(at);
    };
    return {
      kind: 'message',
      name,
      stop: 'UNSUBSCRIBE',
      start: () => ['RESUME', name, ...(at ? ['AFTER', at.epoch, at.offset] : ['LAST', backlog])],
      moved: () => void (at = undefined),
      started(inbox, reply, again) {
        // The server may have been restarted with a history, or without the one that it had.
        const page = reply
          ? (Object.fromEntries(reply as Map<string, unknown>) as unknown as Page)
          : undefined;
        const missed = at ? (page ? page.missed : null) : again ? null : 0;
        if (at && !again) inbox.reach(at);
        if (missed !== 0) inbox.addGap('reconnect', missed && asNumber(missed));
        // From here on a start without a position is a return, which should not repeat the backlog.
        backlog = 0;
        if (!page) return moveTo(inbox, undefined);
        const { epoch } = page;
        let offset = asNumber(page.offset);
        moveTo(inbox, { epoch, offset });
        for (const payload of page.messages) moveTo(inbox, { epoch, offset: ++offset }, payload);
        return page.more === 1;
      },
      pushed: (inbox, [, , , payload, epoch, offset]) =>
        moveTo(inbox, epoch ? { epoch: epoch as string, offset: asNumber(offset) } : undefined, payload),
    };
  });
}
