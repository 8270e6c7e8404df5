/**
 * Keeps the map current, and a peer open to each node in it.
 *
 * A primary that is paused or cut off says nothing, so the nodes are asked in turn, one each tick, whether the map has
 * changed. Only etcd's verdict gives a node up: slowness alone does not, since that would leave writes in doubt.
 */
import type { Topology } from '../../protocol/topology.js';
import { read } from '../command.js';
import { AuthError, ConnectionError, ReplyError } from '../errors.js';
import { asText, orNull } from '../replies.js';
import { backoffMs } from '../transport/link.js';
import type { Platform } from '../transport/platform.js';
import { ClusterMap, type Group } from './map.js';
import type { ClusterSettings } from './options.js';
import { Peer } from './peer.js';
import { Roles } from './roles.js';

const TICK_MS = 200;
/** Input is read between two ticks, so a stall of this process cannot pass for silence. */
const SILENT_TICKS = 2;
/** How long the start waits for the other nodes, once one has answered. */
const START_TICKS = 5;
/** So many older maps in a row, with none as new as ours between, mean that etcd has been restored or replaced. */
const MAX_OLDER_MAPS = 50;

export const asTopology = orNull((reply) => JSON.parse(asText(reply)) as Topology);

export interface NodesListener {
  /** The map has changed, or a peer has come or gone. */
  changed(): void;
  pushed(peer: Peer, push: unknown[]): void;
  /** No node is left to try. */
  failed(error: ConnectionError): void;
}

/** Why an address has no peer that is up. */
interface Absence {
  readonly error: ConnectionError;
  readonly failures: number;
  retryAtMs: number;
}

export class Nodes {
  map = new ClusterMap({ revision: -1, self: '', groups: [] });
  /** Set if the nodes are a primary and its replicas, with no cluster. */
  roles: Roles | undefined;
  private readonly peers = new Map<string, Peer>();
  private readonly closing = new Set<Peer>();
  private readonly absences = new Map<string, Absence>();
  private timer: ReturnType<typeof setInterval> | undefined;
  private turn = 0;
  private olderMaps = 0;
  private starting: { ticks: number; resolve(): void; reject(error: Error): void } | undefined;
  private isClosed = false;

  constructor(
    private readonly platform: Platform,
    private readonly settings: ClusterSettings,
    private readonly listener: NodesListener,
  ) {}

  /** Tries each address once. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.starting = { ticks: 0, resolve, reject };
      this.timer = setInterval(() => this.tick(), TICK_MS);
      this.dial();
    });
  }

  async close(why: ConnectionError): Promise<void> {
    this.isClosed = true;
    clearInterval(this.timer);
    await Promise.all([...this.peers.values(), ...this.closing].map((peer) => peer.close(why)));
  }

  /** Undefined unless it is up. */
  at(url: string | null | undefined): Peer | undefined {
    const peer = url ? this.peers.get(url) : undefined;
    return peer?.isUp ? peer : undefined;
  }

  primaryOf(group: Group | undefined): Peer {
    const peer = this.at(group?.primary);
    if (peer) return peer;
    throw this.whyNoPrimary(group);
  }

  whyNoPrimary(group: Group | undefined): ConnectionError {
    if (!group) return new ConnectionError('No group owns the slot yet');
    if (group.primary) return this.whyAbsent(group.primary);
    const [absence] = this.roles ? this.absences.values() : [];
    const what = this.roles ? 'No node is known to be the primary' : `The group ${group.name} has no primary`;
    return new ConnectionError(absence ? `${what}. ${absence.error.message}` : what);
  }

  whyAbsent(url: string): ConnectionError {
    return (
      this.absences.get(url)?.error ?? new ConnectionError(`Not yet connected to ${new URL(url).origin}`)
    );
  }

  /** One of these that is up and answering. */
  anyOf(urls: readonly (string | null)[]): Peer | undefined {
    const first = Math.floor(Math.random() * urls.length);
    for (let i = 0; i < urls.length; i++) {
      const peer = this.at(urls[(first + i) % urls.length]);
      if (peer && !peer.isSilentFor(SILENT_TICKS)) return peer;
    }
    return undefined;
  }

  /** Asks a node for news, unless it has been asked already. */
  ask(peer: Peer): void {
    if (peer.owedTicks !== undefined || peer.status !== 'connected') return;
    peer.owedTicks = 0;
    void this.learnFrom(peer)
      .then(
        () => {
          const isNew = !peer.isKnown;
          peer.isKnown = true;
          if (isNew && peer.isUp) this.absences.delete(peer.url);
          return isNew;
        },
        (cause: Error) => {
          // One that has answered before may be over its command rate, or taking a copy.
          if (peer.isKnown || peer.status === 'closed') return false;
          const message = `${new URL(peer.url).origin} did not say what it is: ${cause.message}`;
          void peer.close(new ConnectionError(message, { cause }));
          return false;
        },
      )
      .then((isNew) => {
        peer.owedTicks = undefined;
        this.review(isNew);
      });
  }

  private async learnFrom(peer: Peer): Promise<void> {
    const [connection] = peer.connections;
    if (!this.roles) {
      const { revision } = this.map;
      try {
        return this.consider(await connection.sendInternal(read(['CLUSTER', 'MAP', revision], asTopology)));
      } catch (error) {
        const isAlone = error instanceof ReplyError && error.code === 'ERR';
        if (!isAlone || (!this.roles && this.map.revision >= 0)) throw error;
        this.roles ??= new Roles(this.settings.seeds);
      }
    }
    this.roles.note(peer, await connection.sendInternal(read(['ROLE'], (reply) => reply)));
  }

  private consider(topology: Topology | null): void {
    if (this.roles) throw new Error('it is in a cluster, and another of the addresses is not');
    if (topology && topology.revision < this.map.revision && ++this.olderMaps < MAX_OLDER_MAPS) return;
    this.olderMaps = 0;
    if (topology && topology.revision !== this.map.revision) this.adopt(topology);
  }

  private adopt(topology: Topology): void {
    const before = this.map;
    this.map = new ClusterMap(topology);
    for (const [url, isOnline] of this.map.nodes) {
      const peer = this.peers.get(url);
      if (!isOnline && peer && !this.roles) this.ask(peer);
      if (!isOnline || before.nodes.get(url) !== false) continue;
      // It is back, so neither a long backoff nor an attempt from its time away should keep it waiting.
      if (peer && !peer.isKnown) peer.sever('it has come back');
      const absence = this.absences.get(url);
      if (absence) absence.retryAtMs = 0;
    }
    this.review(true);
  }

  private tick(): void {
    const peers = [...this.peers.values()];
    for (const peer of peers) if (peer.owedTicks !== undefined) peer.owedTicks++;
    const free = peers.filter((peer) => peer.isUp && peer.owedTicks === undefined);
    if (free.length > 0) this.ask(free[this.turn++ % free.length]);
    if (this.starting && peers.some(({ isUp }) => isUp)) this.starting.ticks++;
    this.review(false);
  }

  private review(hasChanged: boolean): void {
    if (this.isClosed) return;
    // At the start, the first to answer must not lead before a second primary has been heard.
    const topology = this.starting ? undefined : this.roles?.next([...this.peers.values()]);
    if (topology) return this.adopt(topology);
    const { connectTimeoutMs } = this.settings;
    for (const peer of [...this.peers.values()]) {
      if (!peer.isKnown) {
        if (peer.isSilentFor(connectTimeoutMs / TICK_MS + 1))
          peer.sever(`no answer in ${connectTimeoutMs} ms`);
      } else if (!this.starting && !this.map.nodes.get(peer.url) && peer.isSilentFor(SILENT_TICKS)) {
        peer.sever('it is silent, and no longer serves');
      }
    }
    if (this.isClosed) return;
    this.dial();
    if (this.starting) this.checkStart(this.starting);
    else if (hasChanged) this.listener.changed();
  }

  /** The addresses that the caller gave may be other names of the nodes, so they count only while none is up. */
  private wanted(): Set<string> {
    const urls = [...this.map.nodes.keys()];
    return new Set(urls.some((url) => this.at(url)) ? urls : [...urls, ...this.settings.seeds]);
  }

  private dial(): void {
    const wanted = this.wanted();
    for (const url of this.absences.keys()) if (!wanted.has(url)) this.absences.delete(url);
    for (const peer of [...this.peers.values()]) {
      if (!wanted.has(peer.url) && this.forget(peer)) void peer.close();
    }
    for (const url of wanted) {
      const absence = this.absences.get(url);
      if (this.peers.has(url) || (absence && (this.starting || absence.retryAtMs > performance.now())))
        continue;
      if (url.startsWith('wss:') || this.settings.seeds.some((seed) => seed.startsWith('ws:')))
        this.open(url);
      else this.noteAbsent(url, new ConnectionError(`The map names ${url}, which has no TLS`), true);
    }
  }

  private open(url: string): void {
    const peer = new Peer(this.platform, url, this.settings.ofPeers, (from, push) =>
      this.listener.pushed(from, push),
    );
    this.peers.set(url, peer);
    const { signal } = peer.closed;
    signal.addEventListener('abort', () => {
      if (this.isClosed || !this.forget(peer)) return;
      const error = signal.reason as ConnectionError;
      // Only a function can do better than what has been refused.
      this.noteAbsent(url, error, error instanceof AuthError && typeof this.settings.secret === 'string');
      // Deferred, since the peer is in the middle of closing.
      queueMicrotask(() => this.lost(error));
    });
    peer.start().then(
      () => this.ask(peer),
      () => {},
    );
  }

  /** Returns whether it was the address's peer. Replies on its other sockets are still waited for. */
  private forget(peer: Peer): boolean {
    if (this.peers.get(peer.url) !== peer) return false;
    this.peers.delete(peer.url);
    this.closing.add(peer);
    queueMicrotask(() => void peer.close().then(() => this.closing.delete(peer)));
    return true;
  }

  private noteAbsent(url: string, error: ConnectionError, isHopeless: boolean): void {
    const { minDelayMs, maxDelayMs } = this.settings;
    const failures = this.absences.get(url)?.failures ?? 0;
    const retryAtMs = isHopeless ? Infinity : performance.now() + backoffMs(failures, minDelayMs, maxDelayMs);
    this.absences.set(url, { error, failures: failures + 1, retryAtMs });
  }

  private lost(error: ConnectionError): void {
    const isSpent = (url: string): boolean => {
      const absence = this.absences.get(url);
      return !!absence && (absence.failures > this.settings.maxAttempts || absence.retryAtMs === Infinity);
    };
    const urls = [...this.map.nodes.keys()];
    if (!this.starting && urls.length > 0 && urls.every(isSpent)) this.listener.failed(error);
    else this.review(true);
  }

  private checkStart(starting: NonNullable<Nodes['starting']>): void {
    const peers = [...this.peers.values()];
    const isAwaited = ({ isUp, url }: Peer): boolean => !isUp && this.map.nodes.get(url) !== false;
    // With no cluster, a node that is slow to answer may be a second primary.
    if (peers.some(isAwaited) && (this.roles || starting.ticks < START_TICKS)) return;
    const error = this.whyNoStart(peers);
    this.starting = undefined;
    if (error) return starting.reject(error);
    this.review(true);
    starting.resolve();
  }

  private whyNoStart(peers: Peer[]): ConnectionError | undefined {
    const errors = [...this.absences.values()].map(({ error }) => error);
    if (!peers.some(({ isUp }) => isUp)) {
      const all = new ConnectionError(errors.map(({ message }) => message).join('. '), { cause: errors[0] });
      return errors.find((error) => error instanceof AuthError) ?? (errors.length === 1 ? errors[0] : all);
    }
    const claimants = this.roles?.claimants(peers).map(({ url }) => new URL(url).origin);
    if (claimants && claimants.length > 1) {
      return new ConnectionError(`These are in no cluster, and each is a primary: ${claimants.join(', ')}`);
    }
    if (claimants?.length === 0 && errors.length === 0 && peers.every(({ isUp }) => isUp)) {
      return new ConnectionError('Every address is a replica, in no cluster. List their primary too');
    }
    return undefined;
  }
}
