import { type Command, type Key, many, type OneOrMany, read, write } from '../command.js';
import { type Member, memberIn } from '../presence.js';
import { asNumber, listOf } from '../replies.js';
import { Family } from './family.js';

const asCounts = (reply: unknown): number[] =>
  (reply as unknown[]).filter((_, index) => index % 2 === 1).map(asNumber);

/** Subscribing is not here: it makes state on one connection, which subscriptions.ts keeps. */
export class PubSubCommands<Value, Input, Name> extends Family<Value, Input, Name> {
  /** Broadcasts a payload and gives the number of subscriptions on the server that it was sent to. */
  publish(channel: Key, payload: Input): Command<number> {
    return write(['PUBLISH', channel, this.codec.encode(payload)], asNumber);
  }

  /** Who has joined a channel. */
  members(channel: Key): Command<Member<Value>[]> {
    return read(['MEMBERS', channel], listOf(memberIn(this.codec.value)));
  }

  /**
   * The channels that have a subscriber, or those of them that match a glob pattern. In a cluster, this,
   * `pubSubNumSub` and their shard forms ask every node that is online.
   */
  pubSubChannels(pattern: Key = '*'): Command<Name[]> {
    return read(['PUBSUB', 'CHANNELS', pattern], listOf(this.codec.name));
  }

  /** How many connections are subscribed to each channel, in the order asked. Patterns do not count. */
  pubSubNumSub(channels: OneOrMany<Key>): Command<number[]> {
    return read(['PUBSUB', 'NUMSUB', ...many(channels)], asCounts);
  }

  /** The number of distinct patterns subscribed to. */
  pubSubNumPat(): Command<number> {
    return read(['PUBSUB', 'NUMPAT'], asNumber);
  }

  /** `publish` to a shard channel, which only `sSubscribe` hears. */
  sPublish(channel: Key, payload: Input): Command<number> {
    return write(['SPUBLISH', channel, this.codec.encode(payload)], asNumber);
  }

  /** `pubSubChannels` for shard channels. */
  pubSubShardChannels(pattern: Key = '*'): Command<Name[]> {
    return read(['PUBSUB', 'SHARDCHANNELS', pattern], listOf(this.codec.name));
  }

  /** `pubSubNumSub` for shard channels. */
  pubSubShardNumSub(channels: OneOrMany<Key>): Command<number[]> {
    return read(['PUBSUB', 'SHARDNUMSUB', ...many(channels)], asCounts);
  }
}
