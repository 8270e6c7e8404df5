/**
 * Gives each subscribed name a home, and moves it as the map changes. A move is a reconnect to its readers.
 *
 *   channel, presence, membership   the primary of the channel's slot, where this client also publishes
 *   live query                      the primary of its keys
 *   pattern                         any primary, since broadcasts reach every node
 *   key prefix                      every primary
 */
import { slotOf } from '../../protocol/slots.js';
import { type Command, read } from '../command.js';
import { ConnectionError, ReplyError } from '../errors.js';
import type { CallOptions } from '../options.js';
import { asNothing, refusalIn } from '../replies.js';
import { type Feed, routeOf, Subscriptions } from '../subscriptions.js';
import type { Connection } from '../transport/connection.js';
import type { Nodes } from './nodes.js';
import { isPassing, isPassingCode, type Persist } from './patience.js';
import type { Peer } from './peer.js';
import { slotOfRequest } from './places.js';

const RETRY_MS = 100;

interface Home {
  readonly peers: readonly Peer[];
  /** Changes whenever something may have been missed. Empty once the home has refused the feed. */
  stamp: string;
}

export class ClusterSubscriptions extends Subscriptions {
  private readonly homes = new Map<string, Home>();
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly nodes: Nodes,
    private readonly persist: Persist,
  ) {
    super();
  }

  /** Moves whatever has a better home now. */
  review(): void {
    for (const [route, [{ feed }]] of this.routes) this.settle(route, feed);
  }

  hear(peer: Peer, push: unknown[]): void {
    const [, kind, name, , key] = push;
    const home = this.homes.get(kind === 'revoked' ? routeOf(name, push[3]) : routeOf(kind, name));
    if (!home?.peers.includes(peer)) return;
    if (kind === 'live' && isPassingCode(refusalIn(push.at(-1))?.code)) return this.retry(home);
    // The copy and the deletion of a key that moves are no events of its own.
    if (kind === 'keyevent' && key && this.nodes.map.owners[slotOf(key as Uint8Array)]?.primary !== peer.url)
      return;
    this.deliver(push);
  }

  override endAll(failure?: Error): void {
    clearTimeout(this.timer);
    this.homes.clear();
    super.endAll(failure);
  }

  async sendNow(feed: Feed, command: Command<unknown>): Promise<unknown> {
    const route = routeOf(feed.kind, feed.name);
    const home = this.homes.get(route);
    if (!home) throw new ConnectionError('Not connected');
    if (command.args[0] === feed.stop) this.homes.delete(route);
    try {
      return await this.sendTo(home, route, command, (connection, part) => connection.sendInternal(part));
    } catch (cause) {
      if (!isPassing(cause)) throw cause;
      const present = this.homes.get(route);
      // A member's new data may have gone to the home that it has just left.
      if (present && (present === home ? cause instanceof ReplyError : feed.kind === 'member'))
        this.retry(present);
      throw new ConnectionError(cause.message, { cause });
    }
  }

  protected sendFirst(feed: Feed, command: Command<unknown>, options: CallOptions): Promise<unknown> {
    const route = routeOf(feed.kind, feed.name);
    return this.persist(options, (timeoutMs) => {
      const { groups, owners } = this.nodes.map;
      if (feed.kind === 'keyevent') for (const group of groups) this.nodes.primaryOf(group);
      const home = this.settle(route, feed);
      if (!home) throw this.nodes.whyNoPrimary(owners[this.slotOf(feed)]);
      return this.sendTo(home, route, command, (connection, part) =>
        connection.send(part, timeoutMs, options.signal),
      );
    });
  }

  /** The last reply stands for all. It is read at once, as pushes may follow it, but not if the name has moved since. */
  private async sendTo(
    home: Home,
    route: string,
    command: Command<unknown>,
    send: (connection: Connection, part: Command<unknown>) => Promise<unknown>,
  ): Promise<void> {
    let due = home.peers.length;
    let hasMoved = false;
    const part = read(command.args, (reply) => {
      hasMoved = this.homes.get(route) !== home;
      if (--due === 0 && !hasMoved) command.decode(reply);
    });
    await Promise.all(home.peers.map((peer) => (peer.pickAs('primary'), send(peer.connections[0], part))));
    if (hasMoved) throw new ConnectionError('The subscription has moved');
  }

  private slotOf(feed: Feed): number {
    return feed.kind === 'live' ? slotOfRequest(feed.start().slice(2)) : slotOf(feed.name);
  }

  /** Undefined if there is nowhere to go, and a name then stays where it is. */
  private settle(route: string, feed: Feed): Home | undefined {
    const old = this.homes.get(route);
    const home = this.homeFor(feed, old);
    if (!home || home.stamp === old?.stamp) return home && old;
    this.homes.set(route, home);
    if (!old) return home;
    for (const peer of old.peers) {
      if (!home.peers.includes(peer))
        peer.connections[0].sendInternal(read([feed.stop, feed.name], asNothing)).catch(asNothing);
    }
    for (const tap of this.routes.get(route) ?? []) {
      if (tap.state === 'opening') continue;
      if (old.peers[0].url !== home.peers[0].url) tap.feed.moved?.();
      this.restart(tap);
    }
    return home;
  }

  private homeFor(feed: Feed, old: Home | undefined): Home | undefined {
    const { nodes } = this;
    const { groups, owners, stamp } = nodes.map;
    const homeOf = (found: (Peer | undefined)[], under: string | undefined): Home | undefined => {
      const peers = found.filter((peer) => peer !== undefined);
      return peers.length > 0 ? { peers, stamp: `${peers.map(({ id }) => id)} ${under}` } : undefined;
    };
    if (feed.kind === 'keyevent')
      return homeOf(
        groups.map(({ primary }) => nodes.at(primary)),
        stamp,
      );
    if (feed.kind !== 'pmessage') {
      const group = owners[this.slotOf(feed)];
      return homeOf([nodes.at(group?.primary)], group?.term);
    }
    const primaries = groups.map(({ primary }) => primary);
    const kept = old?.peers.find(({ isUp, url }) => isUp && primaries.includes(url));
    // Any primary that fails may take with it broadcasts that it had not passed on.
    return homeOf([kept ?? nodes.anyOf(primaries)], `${groups.map(({ term }) => term)}`);
  }

  private retry(home: Home): void {
    home.stamp = '';
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.review();
    }, RETRY_MS);
  }
}
