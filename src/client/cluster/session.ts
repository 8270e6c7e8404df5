/** What every view of a cluster's client shares. It decides which way each command goes. */
import type { Backend, Line } from '../backend.js';
import { cborCodec, type Codec } from '../codecs.js';
import { type Argument, type Command, copyOf, type Key, read, wordAt } from '../command.js';
import { ConflictError, ConnectionError, ReplyError } from '../errors.js';
import type { Loans } from '../lender.js';
import { type CallOptions, checkCount, type ReadOptions, type Status } from '../options.js';
import { unreadable } from '../replies.js';
import type { Connection } from '../transport/connection.js';
import type { Platform } from '../transport/platform.js';
import { Confirmations } from './confirmations.js';
import { asIs, Gatherer } from './gather.js';
import type { Group } from './map.js';
import { MEMBER_SCANS, scanMembers } from './member-scan.js';
import { Nodes, type NodesListener } from './nodes.js';
import {
  type Addresses,
  type ClusterOptions,
  type ClusterSettings,
  resolveClusterSettings,
} from './options.js';
import { isPassing, type Persist, persistence } from './patience.js';
import type { Peer } from './peer.js';
import {
  isKeyless,
  NOT_ON_REPLICAS,
  ON_ANY_NODE,
  ON_CHANNEL,
  ON_ONE_NODE,
  SEVERAL_KEYS,
  slotOfKey,
  slotOfRequest,
  slotOfTransaction,
  upperNameOf,
} from './places.js';
import { ANY_SLOT, Replicas } from './replicas.js';
import { type Errand, Router } from './router.js';
import { ClusterSubscriptions } from './subscriptions.js';

type Options = Errand & ReadOptions;

const isBytes = (arg: Argument): boolean => arg instanceof Uint8Array;

function decoded<T>(command: Command<T>, reply: unknown): T {
  try {
    return command.decode(reply);
  } catch (cause) {
    throw unreadable(upperNameOf(command.args), reply, cause);
  }
}

export class ClusterSession implements Backend, NodesListener {
  status: Status = 'reconnecting';
  readonly subscriptions: ClusterSubscriptions;
  readonly closed = new AbortController();
  readonly loads = new Map<string, Promise<Uint8Array>>();
  readonly cbor: Codec<unknown, unknown, string>;
  lastQueryId = 0;
  private readonly settings: ClusterSettings;
  private readonly nodes: Nodes;
  private readonly persist: Persist;
  private readonly router: Router;
  private readonly gatherer: Gatherer;
  private readonly replicas: Replicas;
  private readonly confirmations: Confirmations;
  private readonly onStatus: ClusterOptions['onStatus'];
  private hasStarted = false;
  private closing: Promise<void> | undefined;

  constructor(platform: Platform, urls: Addresses, options: ClusterOptions) {
    const settings = (this.settings = resolveClusterSettings(urls, options));
    const nodes = (this.nodes = new Nodes(platform, settings, this));
    const persist = (this.persist = persistence(settings, this.closed.signal));
    const wrote = (group: Group): void => this.confirmations.wrote(group);
    this.onStatus = options.onStatus;
    this.cbor = cborCodec(platform.cbor);
    this.confirmations = new Confirmations(nodes, persist);
    this.router = new Router(platform, settings, nodes, wrote);
    this.gatherer = new Gatherer(nodes, persist, wrote);
    this.replicas = new Replicas(nodes);
    this.subscriptions = new ClusterSubscriptions(nodes, persist);
  }

  async start(): Promise<void> {
    await this.nodes.start().catch(async (error: ConnectionError) => {
      await this.close(error);
      throw error;
    });
    this.hasStarted = true;
  }

  send<T>(given: Command<T>, options: Options): Promise<T> {
    // It may be encoded again after the caller has reused its buffers.
    const command = given.args.some(isBytes) ? { ...given, args: given.args.map(copyOf) } : given;
    const name = upperNameOf(command.args);
    if (name === 'WAIT') return this.wait(command.args, options) as Promise<T>;
    const hasKeys = !isKeyless(name);
    let slot;
    if (this.nodes.roles) {
      slot = hasKeys && !SEVERAL_KEYS.has(name) ? slotOfRequest(command.args, name) : ANY_SLOT;
    } else {
      if (!hasKeys) return this.sendKeyless(command, name, options);
      if (command.splits) return this.sendSplit(command, options);
      slot = command.preamble ? slotOfTransaction(command.preamble) : slotOfRequest(command.args, name);
    }
    if (MEMBER_SCANS.has(name)) return this.sendMemberScan(command, slot, options);
    if (command.writes) return this.track(this.toPrimary(command, slot, options), slot, command.parkMs > 0);
    const chosen =
      options.readFrom === 'replica' &&
      hasKeys &&
      this.suitsReplica(command) &&
      this.replicas.choose(slot, options);
    return chosen ? this.toReplica(chosen, command, slot, options) : this.toPrimary(command, slot, options);
  }

  /** Its `dependents` are those of the socket that took its blocking call, which is what a job's lease hangs on. */
  pick(key: Key): Line {
    const { nodes } = this;
    const sent = (connection: Connection): void => void (line.dependents = connection.dependents);
    const line = {
      get state() {
        return nodes.at(nodes.map.owners[slotOfKey(key)]?.primary) ? 'open' : 'reconnecting';
      },
      dependents: new Set() as Line['dependents'],
      send: async <T>(command: Command<T>, timeoutMs?: number, signal?: AbortSignal): Promise<T> =>
        this.send(command, { timeoutMs, signal, sent: command.parkMs > 0 ? sent : undefined }),
    } satisfies Line;
    return line;
  }

  /** Only the WATCH is tried again. A commit elsewhere would be unguarded. */
  lend<T>(use: (lender: Loans) => Promise<T>, watch: Command<void>, options: CallOptions): Promise<T> {
    const slot = slotOfRequest(watch.args);
    let isWatching = false;
    const attempt = (): Promise<T> => {
      const group = this.nodes.map.owners[slot] as Group;
      const { lender } = this.nodes.primaryOf(group);
      let lent: Connection;
      const send: Connection['send'] = (command, timeoutMs, signal) => {
        if (command.preamble)
          return this.commit(command, group, slot, () => lent.send(command, timeoutMs, signal));
        return lent.send(command, timeoutMs, signal).then((reply) => ((isWatching = true), reply));
      };
      return use({
        borrow: async (limits) => ((lent = await lender.borrow(limits)), { send }),
        giveBack: (_, watching) => lender.giveBack(lent, watching),
      });
    };
    return this.persist(options, attempt, () => !isWatching);
  }

  close(failure?: ConnectionError): Promise<void> {
    if (this.closing) return this.closing;
    const why = failure ?? new ConnectionError('The client is closed');
    this.setStatus('closed', failure);
    this.closed.abort(why);
    this.subscriptions.endAll(failure);
    this.router.close(why);
    return (this.closing = this.nodes.close(why));
  }

  changed(): void {
    const { groups } = this.nodes.map;
    const lacking = groups.find(({ primary }) => !this.nodes.at(primary));
    if (lacking || groups.length === 0) this.setStatus('reconnecting', this.nodes.whyNoPrimary(lacking));
    else this.setStatus('connected');
    this.confirmations.forgetPastTerms();
    // First, so that a subscriber hears what this client has been waiting to publish.
    this.subscriptions.review();
    this.router.wake();
  }

  pushed(peer: Peer, push: unknown[]): void {
    this.subscriptions.hear(peer, push);
  }

  failed(error: ConnectionError): void {
    void this.close(error);
  }

  /** With no cluster there are no slots, so one lane keeps every command in order. */
  private toPrimary<T>(command: Command<T>, slot: number, errand: Errand): Promise<T> {
    return this.router.send(command, this.nodes.roles ? 0 : slot, errand);
  }

  private async toReplica<T>(
    chosen: Peer | Promise<Peer | undefined>,
    command: Command<T>,
    slot: number,
    { timeoutMs = this.settings.timeoutMs, signal }: Options,
  ): Promise<T> {
    const startMs = performance.now();
    const leftMs = (): number => Math.max(1, Math.ceil(startMs + timeoutMs - performance.now()));
    const peer = chosen instanceof Promise ? await chosen : chosen;
    try {
      if (peer) return await peer.pickAs('replica').send(command, leftMs(), signal);
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    return this.toPrimary(command, slot, { timeoutMs: leftMs(), signal });
  }

  private suitsReplica({ args, preamble }: Command<unknown>): boolean {
    const names = (preamble ?? [args]).map(upperNameOf);
    return !names.some((name) => NOT_ON_REPLICAS.has(name) || isKeyless(name));
  }

  private track<T>(write: Promise<T>, slot: number, parks: boolean): Promise<T> {
    this.replicas.issued(write, slot, parks);
    if (!parks) this.confirmations.issued(write);
    // A new promise, so that a failure that nobody handles is still reported as such.
    return write.then();
  }

  private commit<T>(command: Command<T>, group: Group, watched: number, send: () => Promise<T>): Promise<T> {
    const slot = this.nodes.roles ? ANY_SLOT : slotOfTransaction(command.preamble ?? []);
    const hasKeys = command.preamble
      ?.slice(1)
      .map(upperNameOf)
      .some((name) => !isKeyless(name) && !ON_CHANNEL.has(name));
    // Its MOVED would pass for a conflict, which callers retry.
    if (hasKeys && slot !== ANY_SLOT && slot !== watched) {
      throw new ReplyError('CROSSSLOT', "The transaction's keys are not in the slot of the watched keys");
    }
    const committing = send().then(
      (outcomes) => (outcomes && command.writes && this.confirmations.wrote(group), outcomes),
      (cause: unknown) => {
        if (!(cause instanceof ReplyError && /^(MOVED|READONLY)$/.test(cause.code))) throw cause;
        throw new ConflictError(
          'The watched keys have moved to another node, so the transaction did not run',
          { cause },
        );
      },
    );
    return this.track(committing, slot, false);
  }

  private async sendKeyless<T>(command: Command<T>, name: string, options: Options): Promise<T> {
    if (ON_ONE_NODE.has(name)) {
      throw new TypeError(`In a cluster, ${name} is about one node. Use connect() with its address`);
    }
    if (ON_ANY_NODE.has(name)) {
      return this.persist(options, (timeoutMs) => {
        const { nodes, groups } = this.nodes.map;
        const peer = this.nodes.anyOf([...nodes.keys()]) ?? this.nodes.primaryOf(groups[0]);
        return peer.send({ ...command, writes: false }, { timeoutMs, signal: options.signal });
      });
    }
    const gathering = this.gatherer.gather(name, command.args, options);
    return decoded(
      command,
      await (name.startsWith('FLUSH') ? this.track(gathering, ANY_SLOT, false) : gathering),
    );
  }

  private async sendSplit<T>(command: Command<T>, options: Options): Promise<T> {
    const keys = command.args.slice(1);
    const bySlot = new Map<number, number[]>();
    keys.forEach((key, at) => {
      const slot = slotOfKey(key);
      if (!bySlot.get(slot)?.push(at)) bySlot.set(slot, [at]);
    });
    if (bySlot.size <= 1) return this.send({ ...command, splits: false }, options);
    const values = new Array<unknown>(keys.length);
    const reads = [...bySlot.values()].map(async (places) => {
      const part = await this.send(read(['MGET', ...places.map((at) => keys[at])], asIs), options);
      places.forEach((at, index) => (values[at] = (part as unknown[])[index]));
    });
    await Promise.all(reads);
    return decoded(command, values);
  }

  private async sendMemberScan<T>(command: Command<T>, slot: number, options: Options): Promise<T> {
    const reply = await scanMembers(command.args, async (args) => {
      let term = '';
      const sent = (): void => void (term = (this.nodes.map.owners[slot] as Group).term);
      return [await this.toPrimary({ ...command, args, decode: asIs }, slot, { ...options, sent }), term];
    });
    return decoded(command, reply);
  }

  private async wait(args: readonly Argument[], options: Options): Promise<number> {
    if (args.length !== 3) throw new TypeError('WAIT takes a number of replicas and a time in milliseconds');
    const [replicas, givenMs] = [1, 2].map((at) =>
      checkCount(`Argument ${at} of WAIT`, Number(wordAt(args, at)), 0, Number.MAX_SAFE_INTEGER),
    );
    const waitMs = givenMs || Infinity;
    const { timeoutMs = this.settings.timeoutMs + waitMs, signal } = options;
    return this.confirmations.wait(replicas, waitMs, { timeoutMs, signal });
  }

  private setStatus(status: Status, error?: ConnectionError): void {
    if (this.status === status || this.status === 'closed') return;
    this.status = status;
    if (this.hasStarted) queueMicrotask(() => this.onStatus?.(status, error));
  }
}
