/** Live queries, and events by key prefix. */
import type { Codec } from './codecs.js';
import type { Key } from './command.js';
import type { DecodeError, ReplyError } from './errors.js';
import type { Gap } from './subscription.js';
import { type Feed, nameBytes } from './subscriptions.js';
import { type Build, outcomeOf, stepsOf, type Writing } from './transaction.js';

/** What the read gives at some moment. An error, such as WRONGTYPE, is a state like any other. */
export type LiveState<Result> =
  | { readonly kind: 'result'; readonly value: Result; readonly error?: undefined }
  | { readonly kind: 'error'; readonly error: ReplyError | DecodeError; readonly value?: undefined };

/** It holds only the latest state that is unread. Leaving a `for await` loop over it closes it. */
export interface LiveQuery<Result> extends AsyncIterableIterator<LiveState<Result>> {
  close(): Promise<void>;
}

/**
 * - `written`: the key was created, or its value or lifetime was set. A use that keeps it alive is not one.
 * - `deleted`: a command removed it, such as DEL, the pop of its last element, or a RENAME away.
 * - `expired`: its deadline passed, or it was given one in the past.
 * - `evicted`: it was removed to make room.
 * - `flushed` stands for the deletion of every key.
 *
 * A transaction's event for a key is by its outcome, and there is none for a key that it both created and deleted.
 */
export type KeyEvent<Name = string> =
  | { readonly kind: 'written' | 'deleted' | 'expired' | 'evicted'; readonly key: Name }
  | { readonly kind: 'flushed' };

/** Leaving a `for await` loop over it closes it. */
export interface KeySubscription<Name = string> extends AsyncIterableIterator<KeyEvent<Name> | Gap> {
  close(): Promise<void>;
}

export function liveFeed(id: number, build: Build, view: Writing): Feed {
  const name = nameBytes(`${id}`);
  const [step] = stepsOf(
    (q) => [build(q)],
    view,
    "live takes a function that returns one read: (q) => q.get('k')",
  );
  return {
    kind: 'live',
    name,
    stop: 'UNLIVE',
    start: () => ['LIVE', name, ...step.args],
    started() {
      // Each start is followed by the present result, so a reconnect leaves no gap.
    },
    pushed(inbox, push) {
      const outcome = outcomeOf(step, push.at(-1));
      inbox.replace(
        outcome.status === 'fulfilled'
          ? { kind: 'result', value: outcome.value }
          : { kind: 'error', error: outcome.reason },
      );
    },
  };
}

export function keyFeed(prefix: Key, codec: Codec<unknown, never, unknown>): Feed {
  const name = nameBytes(prefix);
  return {
    kind: 'keyevent',
    name,
    stop: 'KUNSUBSCRIBE',
    start: () => ['KSUBSCRIBE', name],
    started: (inbox, _, again) => (again ? inbox.addGap('reconnect') : undefined),
    pushed(inbox, push) {
      const [, , , kind, key] = push as [0, string, Uint8Array, string, Uint8Array | null];
      if (kind === 'gap') return inbox.addGap('overflow', null);
      try {
        inbox.addMessage(key ? { kind, key: codec.name(key) } : { kind }, key?.length ?? 0);
      } catch {
        inbox.addGap('undecodable');
      }
    },
  };
}
