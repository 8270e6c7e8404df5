/**
 * The commands of which each node has a part. A primary's part counts only if that primary, asked straight afterwards,
 * sees the same owners as the client: otherwise keys could have moved from a group not yet asked to one that has been.
 */
import { slotOf } from '../../protocol/slots.js';
import { type Argument, type Command, read, wordAt, write } from '../command.js';
import { OutcomeUnknownError, ReplyError } from '../errors.js';
import type { CallOptions } from '../options.js';
import { asNumber, asText } from '../replies.js';
import { type ClusterMap, type Group, stampOf } from './map.js';
import { asTopology, type Nodes } from './nodes.js';
import type { Persist } from './patience.js';

type Request = readonly Argument[];

export const asIs = (reply: unknown): unknown => reply;
const sum = (counts: unknown[]): number =>
  counts.reduce((total: number, count) => total + asNumber(count), 0);

/** While a slot moves, its keys are in two groups. */
const ownedBy = (map: ClusterMap, group: Group, keys: unknown): Uint8Array[] =>
  (keys as Uint8Array[]).filter((key) => map.owners[slotOf(key)] === group);

/** Each method gives a reply in the shape that one node would. */
export class Gatherer {
  constructor(
    private readonly nodes: Nodes,
    private readonly persist: Persist,
    private readonly wrote: (group: Group) => void,
  ) {}

  gather(name: string, args: Request, options: CallOptions): Promise<unknown> {
    if (name.startsWith('FLUSH')) return this.flush(args, options);
    return this.persist(options, async (timeoutMs) => {
      const limits = { timeoutMs, signal: options.signal };
      if (name === 'PUBSUB') return this.subscribers(args, limits);
      const map = this.ownedMap();
      if (name === 'SCAN') return this.scan(map, args, limits);
      const parts = await Promise.all(
        map.groups.map((group) => this.part(map, group, read(args, asIs), limits)),
      );
      if (name === 'DBSIZE') return sum(parts);
      if (name === 'KEYS') return parts.flatMap((keys, index) => ownedBy(map, map.groups[index], keys));
      const keys = parts.filter((key) => key !== null);
      return keys[Math.floor(Math.random() * keys.length)] ?? null;
    });
  }

  private ownedMap(): ClusterMap {
    const { map } = this.nodes;
    if (map.groups.length === 0) throw this.nodes.whyNoPrimary(undefined);
    return map;
  }

  private async part(
    map: ClusterMap,
    group: Group,
    command: Command<unknown>,
    limits: CallOptions,
  ): Promise<unknown> {
    const peer = this.nodes.primaryOf(group);
    const connection = peer.pickAs('primary');
    const send = <T>(it: Command<T>): Promise<T> => connection.send(it, limits.timeoutMs, limits.signal);
    const [isPrimary, reply, topology] = await Promise.all([
      // One that has restarted stays in the map until its lease ends, and would answer with no keys.
      command.writes || send(read(['ROLE'], (role) => asText((role as unknown[])[0]) === 'master')),
      send(command),
      send(read(['CLUSTER', 'MAP', map.revision], asTopology)),
    ]);
    if (isPrimary && (!topology || stampOf(topology) === map.stamp)) return reply;
    this.nodes.ask(peer);
    throw new ReplyError('TRYAGAIN', 'The nodes do not agree on who owns the slots');
  }

  /** A cursor is the map's stamp, a group's index and that group's cursor. Under another stamp the walk starts again. */
  private async scan(
    map: ClusterMap,
    [name, given, ...rest]: Request,
    limits: CallOptions,
  ): Promise<unknown> {
    const text = given instanceof Uint8Array ? asText(given) : String(given);
    const fields = /^(?:0|(\w+)-(\d+)-(\d+))$/.exec(text);
    const [index, cursor] = fields?.[1] === map.stamp ? [Number(fields[2]), fields[3]] : [0, '0'];
    const group = map.groups[index];
    if (!fields || !group) throw new TypeError("In a cluster, a cursor must be '0' or come from scan");
    const [next, keys] = (await this.part(
      map,
      group,
      read([name, cursor, ...rest], asIs),
      limits,
    )) as unknown[];
    const nextIndex = asText(next) === '0' ? index + 1 : index;
    const whole = nextIndex === map.groups.length ? '0' : `${map.stamp}-${nextIndex}-${asText(next)}`;
    return [new TextEncoder().encode(whole), ownedBy(map, group, keys)];
  }

  private async flush(args: Request, options: CallOptions): Promise<unknown> {
    const flushed = new Set<string>();
    let hasRun = false;
    const attempt = async (timeoutMs: number): Promise<string> => {
      const map = this.ownedMap();
      const due = map.groups.filter(({ name }) => !flushed.has(`${map.stamp} ${name}`));
      // None is emptied while another is known to be out of reach.
      for (const group of due) this.nodes.primaryOf(group);
      const flushes = due.map(async (group) => {
        const command = write(args, () => ((hasRun = true), this.wrote(group)));
        await this.part(map, group, command, { timeoutMs, signal: options.signal });
        flushed.add(`${map.stamp} ${group.name}`);
      });
      const errors = (await Promise.allSettled(flushes)).flatMap((it) =>
        it.status === 'rejected' ? [it.reason] : [],
      );
      if (errors.length > 0) throw errors.find((error) => error instanceof OutcomeUnknownError) ?? errors[0];
      return 'OK';
    };
    return this.persist(options, attempt).catch((cause: Error) => {
      if (!hasRun || cause instanceof OutcomeUnknownError) throw cause;
      throw new OutcomeUnknownError(`${args[0]} has emptied only some of the groups. ${cause.message}`, {
        cause,
      });
    });
  }

  /** Subscribers may be on any node, replicas too. */
  private async subscribers(args: Request, { timeoutMs, signal }: CallOptions): Promise<unknown> {
    const question = wordAt(args, 1);
    if (!/^(SHARD)?(CHANNELS|NUMSUB)$/.test(question)) {
      throw new TypeError(
        `In a cluster, PUBSUB ${question} is about one node. Use connect() with its address`,
      );
    }
    const asking = [...this.nodes.map.nodes]
      .filter(([, isOnline]) => isOnline)
      .map(async ([url]) => {
        const peer = this.nodes.at(url);
        if (!peer) throw this.nodes.whyAbsent(url);
        return (await peer.send(read(args, asIs), { timeoutMs, signal })) as unknown[];
      });
    const parts = await Promise.all(asking);
    if (question.endsWith('CHANNELS'))
      return [...new Map(parts.flat().map((name) => [`${name}`, name])).values()];
    return parts[0].map((item, at) => (at % 2 === 0 ? item : sum(parts.map((part) => part[at]))));
  }
}
