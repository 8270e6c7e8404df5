import { Slice } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { matchesGlob } from '../protocol/glob.js';
import { MAX_CHANNEL_BYTES, MAX_SUBSCRIPTIONS_PER_CONNECTION } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { Topic } from '../pubsub/broker.js';
import type { Page, Start } from '../pubsub/history.js';
import { Need } from '../standing/view.js';
import type { Arguments } from './arguments.js';
import type { Call } from './call.js';
import { type Declaration, type Family, Scope } from './command.js';
import { container, type Subcommand } from './container.js';
import { costOfBytes } from './cost.js';
import { refusal, SYNTAX, wrongArity } from './errors.js';
import { checkChannelSlot } from './replication.js';
import { channelsAt, everything, reaching, type Target, Use } from './rights.js';

const COST_PER_NAME = 32;
const COST_PER_MESSAGE = 8;
/** A page of history is copied under the broker's latch. */
const PAGE_BYTES = 256 * 1024;

const NOT_A_COUNT = refusal('the offset or count must be a whole number, 0 or more');

const subscribing = { scope: Scope.Connection, maxArguments: MAX_SUBSCRIPTIONS_PER_CONNECTION + 1 };

export function channelAt(call: Call, index: number): Slice {
  const channel = call.arg(index);
  if (channel.length <= MAX_CHANNEL_BYTES) return channel;
  throw pastLimit("the size of the channel's name in bytes", channel.length, MAX_CHANNEL_BYTES);
}

function namesIn(call: Call, topic: Topic): string[] {
  return call
    .rest(1)
    .map((_, i) => (topic === Topic.Pattern ? call.pattern(i + 1) : channelAt(call, i + 1)).text());
}

/** RESP confirms each name with a push that has the count so far. Channels and patterns are counted together. */
function confirmEach(call: Call, topic: Topic, names: string[], change: 1 | -1, apply: () => void): void {
  const {
    reply,
    caller: { subscriptions },
  } = call;
  const counted = topic <= Topic.Pattern ? [Topic.Channel, Topic.Pattern] : [topic];
  let count = counted.reduce((sum, it) => sum + subscriptions.countOf(it), 0);
  const changing = new Set(names.filter((name) => subscriptions.has(topic, name) === change < 0));
  apply();
  const kind = call.word(0).toLowerCase();
  for (const name of names.length > 0 ? names : [undefined]) {
    reply.beginPush(kind, 2);
    if (name === undefined) reply.null();
    else reply.bulkText(name);
    if (name !== undefined && changing.delete(name)) count += change;
    reply.integer(count);
  }
}

function changeSubscriptions(call: Call, topic: Topic, names: string[], change: 1 | -1): void {
  const { subscriptions, respFormat } = call.caller;
  const apply = (): void =>
    change > 0 ? subscriptions.add(topic, names, call.reply.format) : subscriptions.remove(topic, names);
  if (respFormat !== undefined) return confirmEach(call, topic, names, change, apply);
  apply();
  call.reply.integer(subscriptions.count);
}

function subscribe(name: string, topic: Topic, what: string, summary: string): Declaration {
  return {
    ...subscribing,
    name,
    syntax: `${what} [${what} ...]`,
    summary,
    arity: -2,
    class: 'pubsub',
    reaches: reaching(
      { space: 'channel', form: topic === Topic.Pattern ? 'pattern' : 'name', use: Use.Read },
      1,
      -1,
    ),
    run(call) {
      if (topic === Topic.ShardChannel)
        for (const name of call.rest(1)) checkChannelSlot(call, name, Need.Copy);
      changeSubscriptions(call, topic, namesIn(call, topic), 1);
    },
  };
}

export function unsubscribe(name: string, topic: Topic, what: string): Declaration {
  return {
    ...subscribing,
    name,
    syntax: `[${what} ...]`,
    summary: `Ends the subscriptions to these ${what}s, or to all.`,
    arity: -1,
    class: 'connection',
    run(call) {
      const names = call.count > 1 ? namesIn(call, topic) : call.caller.subscriptions.names(topic);
      changeSubscriptions(call, topic, names, -1);
    },
  };
}

function publish(name: string, topic: Topic.Channel | Topic.ShardChannel, summary: string): Declaration {
  return {
    name,
    syntax: 'channel message',
    summary,
    arity: 3,
    scope: Scope.Broadcast,
    class: 'pubsub',
    reaches: channelsAt(Use.Write),
    run(call) {
      const { broker, keyspace } = call.services;
      const { recorder, view } = keyspace;
      const channel = channelAt(call, 1);
      // Broadcasts reach other nodes from primaries, and any of those will do.
      if (topic === Topic.ShardChannel || !view.isPrimary) checkChannelSlot(call, channel, Need.Read);
      call.reply.integer(
        broker.publish(topic, channel, call.arg(2), recorder.feeds ? recorder.feed : undefined),
      );
    },
  };
}

function startIn(call: Call): Start {
  if (call.count === 2) return 0;
  if (call.count === 4 && call.word(2) === 'LAST') return call.atLeast(3, 0, NOT_A_COUNT);
  if (call.count !== 5 || call.word(2) !== 'AFTER') throw SYNTAX;
  return { epoch: call.quoted(3), offset: call.atLeast(4, 0, NOT_A_COUNT) };
}

function writePage(reply: ReplyWriter, { epoch, offset, missed, messages, more }: Page): void {
  reply.map(5);
  reply.status('epoch');
  reply.status(epoch);
  reply.status('offset');
  reply.integer(offset);
  reply.status('missed');
  if (missed === null) reply.null();
  else reply.integer(missed);
  reply.status('messages');
  reply.array(messages.length);
  for (const message of messages) reply.bulk(message);
  reply.status('more');
  reply.integer(+more);
}

/** The caller asks for each page, so a long replay goes at its pace and the server keeps nothing for it. */
function resume(call: Call): void {
  const { reply, services } = call;
  const { subscriptions } = call.caller;
  const channel = channelAt(call, 1);
  const start = startIn(call);
  const budgetBytes = Math.min(PAGE_BYTES, subscriptions.spareBytes);
  subscriptions.addAfter(Topic.Channel, channel.text(), reply.format, (adds) => {
    const [page, letters] = services.broker.resume(channel, start, budgetBytes, adds);
    const cost = page?.messages.reduce((sum, it) => sum + COST_PER_MESSAGE + costOfBytes(it.length), 0) ?? 0;
    return {
      letters,
      subscribed: !page?.more,
      cost,
      answer: () => (page ? writePage(reply, page) : reply.null()),
    };
  });
  subscriptions.hearsPositions = true;
}

function listChannels(call: Call, topic: Topic): void {
  if (call.count > 3) throw wrongArity(`pubsub|${call.word(1)}`);
  const pattern = call.count === 3 ? call.pattern(2) : undefined;
  const names = [...call.services.broker.names(topic)].filter(
    (name) => !pattern || matchesGlob(pattern, Slice.fromText(name)),
  );
  call.reply.array(names.length);
  for (const name of names) call.reply.bulkText(name);
}

function countSubscribers(call: Call, topic: Topic): void {
  call.reply.array((call.count - 2) * 2);
  for (const channel of call.rest(2)) {
    call.reply.bulk(channel);
    call.reply.integer(call.services.broker.subscriptionsTo(topic, channel));
  }
}

function inspections(prefix: string, topic: Topic, what: string): Subcommand[] {
  return [
    {
      name: `${prefix}CHANNELS`,
      syntax: '[pattern]',
      summary: `Lists the ${what} that have subscribers.`,
      arity: -2,
      run: (call) => listChannels(call, topic),
    },
    {
      name: `${prefix}NUMSUB`,
      syntax: '[channel ...]',
      summary: `Counts the subscribers of these ${what}.`,
      arity: -2,
      run: (call) => countSubscribers(call, topic),
    },
  ];
}

function costOfInspecting(call: Call): number {
  const topic = call.word(1) === 'CHANNELS' ? Topic.Channel : Topic.ShardChannel;
  return call.word(1).endsWith('CHANNELS') ? call.services.broker.countNames(topic) * COST_PER_NAME : 0;
}

function channelsInspected(given: Arguments): Target[] {
  if (given.word(1).endsWith('NUMSUB')) return channelsAt(Use.Read, 2, -1)(given);
  if (given.count !== 3) return everything('channel', Use.Read);
  return [{ space: 'channel', form: 'pattern', name: given.arg(2), use: Use.Read }];
}

export const PUBSUB: Family = {
  title: 'Broadcasts',
  commands: [
    publish(
      'PUBLISH',
      Topic.Channel,
      'Sends a message to a channel. Returns the number of subscriptions it goes to.',
    ),
    subscribe('SUBSCRIBE', Topic.Channel, 'channel', 'Subscribes to channels.'),
    {
      name: 'RESUME',
      syntax: 'channel [AFTER epoch offset|LAST count]',
      summary: "Returns a page of a channel's history, and subscribes with positions if it is the last page.",
      arity: -2,
      scope: Scope.Connection,
      class: 'pubsub',
      reaches: channelsAt(Use.Read),
      run: resume,
    },
    unsubscribe('UNSUBSCRIBE', Topic.Channel, 'channel'),
    subscribe('PSUBSCRIBE', Topic.Pattern, 'pattern', 'Subscribes to every channel that matches a pattern.'),
    unsubscribe('PUNSUBSCRIBE', Topic.Pattern, 'pattern'),
    publish(
      'SPUBLISH',
      Topic.ShardChannel,
      'PUBLISH to a shard channel. Those are apart from other channels and patterns.',
    ),
    subscribe('SSUBSCRIBE', Topic.ShardChannel, 'channel', 'Subscribes to shard channels.'),
    unsubscribe('SUNSUBSCRIBE', Topic.ShardChannel, 'channel'),
    container(
      {
        name: 'PUBSUB',
        summary:
          'Lists the channels with subscribers, counts the subscribers of channels, or counts the patterns.',
        class: 'pubsub',
        reaches: channelsInspected,
        cost: costOfInspecting,
      },
      [
        ...inspections('', Topic.Channel, 'channels'),
        {
          name: 'NUMPAT',
          syntax: '',
          summary: 'Counts the patterns that have subscribers.',
          arity: 2,
          run: (call) => call.reply.integer(call.services.broker.countNames(Topic.Pattern)),
        },
        ...inspections('SHARD', Topic.ShardChannel, 'shard channels'),
      ],
    ),
  ],
};
