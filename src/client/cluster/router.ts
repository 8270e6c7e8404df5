/**
 * Takes commands to their slot's primary, and holds those that have not run until they can be tried again.
 *
 * Each slot has a lane. While a lane holds anything, new writes join it, and it sends again only once all that it sent
 * has been answered, in the order issued. Reads pass, so that they go on while writes are refused. Among the commands of
 * one turn order is strict: a read that ran ahead of an earlier write is run again, and a command that a later write has
 * overtaken fails.
 */
import { SLOTS } from '../../protocol/slots.js';
import { type Abortable, abortError, unwatchSignal, watchSignal } from '../abort.js';
import type { Command } from '../command.js';
import { ConnectionError, DecodeError, LimitError, OutcomeUnknownError, ReplyError } from '../errors.js';
import type { CallOptions } from '../options.js';
import type { Connection } from '../transport/connection.js';
import type { Platform } from '../transport/platform.js';
import type { Group } from './map.js';
import type { Nodes } from './nodes.js';
import type { ClusterSettings } from './options.js';
import { isPassing, Patience, retryDelayMs } from './patience.js';
import type { Peer } from './peer.js';
import { afterWaiting, upperNameOf } from './places.js';

const PUMP_MS = 10;
const MAX_HELD_BYTES = 1024 * 1024 * 1024;
/** A call that was parked for this long was well, so its next setback starts a new count. */
const PARKED_WELL_MS = 500;

export interface Errand extends CallOptions {
  /** Told of each connection that the command is given to. */
  readonly sent?: (connection: Connection) => void;
}

/** The commands of one lane that were issued in one turn of the event loop. */
interface Turn {
  readonly number: number;
  /** The latest write that has run, or may have. */
  ranOrder: number;
  firstHeldWrite: Request | undefined;
}

class Lane {
  /** Requests that have since been aborted stay until the next pump. */
  held: Request[] = [];
  /** Sent in order to `peer`, and unanswered. */
  flying = 0;
  peer: Peer | undefined = undefined;
  turn: Turn | undefined = undefined;
  tries = 0;
  notBeforeMs = 0;

  constructor(readonly slot: number) {}
}

interface Request {
  readonly order: number;
  readonly command: Command<unknown>;
  readonly errand: Errand;
  readonly lane: Lane;
  readonly turn: Turn;
  readonly patience: Patience;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
  /** Set while it is held. */
  holder: { abort(error: Error): void } | undefined;
}

/** Roughly: text counts by its length. */
function sizeOf({ args, preamble = [] }: Command<unknown>): number {
  const lengthOf = (arg: unknown): number =>
    typeof arg === 'string' || arg instanceof Uint8Array ? arg.length : 0;
  return [args, ...preamble].flat().reduce((sum: number, arg) => sum + lengthOf(arg), 0);
}

export class Router {
  private readonly lanes = new Array<Lane | undefined>(SLOTS).fill(undefined);
  private readonly blocked = new Set<Lane>();
  private heldCount = 0;
  private heldBytes = 0;
  private lastOrder = 0;
  private turnNumber = 0;
  private turnStartMs: number | undefined = undefined;
  private timer: ReturnType<typeof setTimeout> | undefined = undefined;
  private closedBy: ConnectionError | undefined = undefined;

  constructor(
    private readonly platform: Platform,
    private readonly settings: ClusterSettings,
    private readonly nodes: Nodes,
    /** Told of each write that has been answered, before its caller is. */
    private readonly wrote: (group: Group) => void,
  ) {}

  send<T>(command: Command<T>, slot: number, errand: Errand): Promise<T> {
    return new Promise((resolve, reject) => {
      const { timeoutMs, retryMs, maxOfflineCommands } = this.settings;
      if (this.closedBy) throw this.closedBy;
      if (errand.signal?.aborted) throw abortError(errand.signal);
      const lane = (this.lanes[slot] ??= new Lane(slot));
      const startMs = this.turnStartMs ?? this.startTurn();
      // A parked call steps aside, so it has no place among the others.
      const turn = command.parkMs > 0 ? this.newTurn() : this.turnOf(lane);
      const patience = new Patience(errand.timeoutMs ?? timeoutMs + command.parkMs, retryMs, startMs);
      const order = ++this.lastOrder;
      const request = { order, command, errand, lane, turn, patience, resolve, reject, holder: undefined };

      const isFree = lane.held.length === 0;
      const passes = !isFree && !command.writes && !turn.firstHeldWrite?.holder;
      if ((isFree || passes) && this.launch(request, isFree)) return;
      const why = lane.held.at(-1)?.patience.setback ?? this.whyWaiting(lane);
      if (this.heldCount >= maxOfflineCommands) {
        const full = `the offline queue is full (maxOfflineCommands: ${maxOfflineCommands})`;
        throw new ConnectionError(`${why.message}, and ${full}`, { cause: why });
      }
      if (this.heldBytes >= MAX_HELD_BYTES) {
        throw new LimitError(`${this.heldCount} commands of ${this.heldBytes} bytes are already waiting`);
      }
      this.hold(request, why);
    });
  }

  /** What was held may have somewhere to go now. */
  wake(): void {
    for (const lane of this.blocked) lane.tries = lane.notBeforeMs = 0;
    this.pump();
  }

  close(why: ConnectionError): void {
    this.closedBy = why;
    clearTimeout(this.timer);
    for (const lane of this.blocked) for (const request of lane.held.splice(0)) request.holder?.abort(why);
    this.blocked.clear();
  }

  private startTurn(): number {
    this.turnNumber++;
    this.platform.defer(() => (this.turnStartMs = undefined));
    return (this.turnStartMs = performance.now());
  }

  private newTurn(): Turn {
    return { number: this.turnNumber, ranOrder: 0, firstHeldWrite: undefined };
  }

  private turnOf(lane: Lane): Turn {
    return lane.turn?.number === this.turnNumber ? lane.turn : (lane.turn = this.newTurn());
  }

  private whyWaiting({ slot, peer }: Lane): ConnectionError {
    const group = this.nodes.map.owners[slot];
    if (!peer || !this.nodes.at(group?.primary)) return this.nodes.whyNoPrimary(group);
    return new ConnectionError(`${new URL(peer.url).origin} has yet to answer earlier commands for the slot`);
  }

  private launch(request: Request, inOrder: boolean): boolean {
    const { lane, errand, patience } = request;
    const group = this.nodes.map.owners[lane.slot];
    const peer = this.nodes.at(group?.primary);
    if (!group || !peer || (inOrder && lane.flying > 0 && lane.peer !== peer)) return false;
    let { command } = request;
    const parks = command.parkMs > 0;
    const sentMs = parks ? performance.now() : 0;
    if (parks && patience.setback) command = afterWaiting(command, sentMs - patience.startMs);
    const counts = inOrder && !parks;
    if (counts) {
      lane.flying++;
      lane.peer = peer;
    }
    const connection = peer.pickAs('primary');
    errand.sent?.(connection);
    connection.send(command, patience.leftMs, errand.signal).then(
      (result) => {
        if (counts) lane.flying--;
        this.answered(request, group, result);
      },
      (error: unknown) => {
        if (counts) lane.flying--;
        this.failed(request, group, peer, error, parks && performance.now() - sentMs > PARKED_WELL_MS);
      },
    );
    return true;
  }

  private answered(request: Request, group: Group, result: unknown): void {
    const { turn, order, lane } = request;
    const earlier = turn.firstHeldWrite;
    if (request.command.writes) {
      turn.ranOrder = order;
      lane.tries = 0;
      this.wrote(group);
    } else if (earlier?.holder && earlier.order < order) {
      return this.hold(request, earlier.patience.setback as Error);
    }
    request.resolve(result as never);
  }

  private failed(request: Request, group: Group, peer: Peer, given: unknown, wasParked: boolean): void {
    const { command, turn, order } = request;
    const error = given instanceof OutcomeUnknownError && this.mayRepeat(command) ? given.cause : given;
    if (isPassing(error)) {
      if (error instanceof ReplyError) this.nodes.ask(peer);
      return this.hold(request, error, wasParked && (error as ReplyError).code !== 'TRYAGAIN');
    }
    if (command.writes && error instanceof DecodeError) this.wrote(group);
    if (command.writes && (error instanceof DecodeError || given instanceof OutcomeUnknownError)) {
      turn.ranOrder = Math.max(turn.ranOrder, order);
    }
    request.reject(given);
  }

  /** A job that was leased to a lost socket goes back to its queue. A popped element does not. */
  private mayRepeat({ parkMs, args }: Command<unknown>): boolean {
    return parkMs > 0 && (this.settings.repeatLostPops || upperNameOf(args) === 'QTAKE');
  }

  private hold(request: Request, why: Error, isFresh = false): void {
    const { lane, turn, errand } = request;
    if (this.closedBy) return request.reject(this.closedBy);
    if (errand.signal?.aborted) return request.reject(abortError(errand.signal));
    request.patience.note(why, isFresh);
    request.holder = { abort: (error) => (this.release(request), request.reject(error)) };
    if (errand.signal) watchSignal(errand.signal, request.holder);
    const first = turn.firstHeldWrite;
    if (request.command.writes && !(first?.holder && first.order < request.order))
      turn.firstHeldWrite = request;
    this.heldCount++;
    this.heldBytes += sizeOf(request.command);
    if (lane.held.push(request) === 1) lane.notBeforeMs = performance.now() + retryDelayMs(lane.tries++);
    this.blocked.add(lane);
    this.timer ??= setTimeout(() => this.pump(), PUMP_MS);
  }

  private release(request: Request): void {
    const { signal } = request.errand;
    if (signal) unwatchSignal(signal, request.holder as Abortable);
    request.holder = undefined;
    if (request.turn.firstHeldWrite === request) request.turn.firstHeldWrite = undefined;
    this.heldCount--;
    this.heldBytes -= sizeOf(request.command);
  }

  private pump(): void {
    clearTimeout(this.timer);
    const nowMs = performance.now();
    for (const lane of this.blocked) {
      const group = this.nodes.map.owners[lane.slot];
      const mayGo = lane.flying === 0 && nowMs >= lane.notBeforeMs && this.nodes.at(group?.primary);
      if (mayGo) lane.held.sort((a, b) => a.order - b.order);
      lane.held = lane.held.filter((request) => {
        const { holder, patience, turn } = request;
        const verdict = turn.ranOrder > request.order ? patience.setback : patience.verdict(nowMs);
        if (verdict) holder?.abort(verdict);
        if (verdict || !holder) return false;
        if (!mayGo) return true;
        this.release(request);
        return !this.launch(request, true);
      });
      if (lane.held.length === 0) this.blocked.delete(lane);
    }
    this.timer = this.blocked.size > 0 ? setTimeout(() => this.pump(), PUMP_MS) : undefined;
  }
}
