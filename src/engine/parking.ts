import type { Call, Wait } from '../commands/call.js';
import type { Finding } from '../commands/caller.js';
import type { Blocking, Command } from '../commands/command.js';
import type { Rights } from '../commands/rights.js';
import type { Lease } from '../keyspace/queues.js';
import type { Slot } from '../keyspace/slot.js';
import { claimWaiter, createWaiter, leaseLeftIn, loadWaiter } from '../keyspace/waiter.js';
import type { Ref } from '../memory/ref.js';
import { Batch } from '../protocol/batch.js';
import { CommandError } from '../protocol/errors.js';
import type { Format } from '../protocol/format.js';
import { MAX_REPORTED_KEYS } from '../protocol/limits.js';
import { createWriters } from '../protocol/writers.js';
import { monotonicUs } from '../sync/spin-meter.js';
import type { ClientLabel } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { reportedKeyOf } from '../telemetry/holders.js';
import { ValueType } from '../values/cell.js';
import { Chore } from './job.js';
import type { Scheduler } from './scheduler.js';
import type { Store } from './store.js';

interface Place {
  readonly key: string;
  readonly place: Ref;
}

export interface ParkedCall {
  readonly id: number;
  readonly format: Format;
  readonly ticket: number;
  readonly waiter: Ref;
  readonly places: Place[];
  readonly listener: ParkingListener;
  readonly command: Command;
  readonly sinceUs: number;
  /** 0 for no timeout. */
  readonly timeoutMs: number;
  /** Its neighbours among the thread's calls. A Map's first entry takes longer to find with each that is deleted. */
  older: ParkedCall | undefined;
  younger: ParkedCall | undefined;
  timer?: NodeJS.Timeout;
  /** What it was granted, once it has been served from a queue. */
  lease?: Lease;
}

export interface ParkingListener {
  readonly client: ClientLabel;
  /** `served` means that its command ran. */
  answered(call: ParkedCall, reply: Uint8Array, served: boolean): void;
}

/** Node's timers go no further. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The parked calls that belong to one serving thread's connections. */
export class Parking {
  private readonly calls = new Map<number, ParkedCall>();
  private readonly writers = createWriters();
  private lastTicket = 0;
  private oldest: ParkedCall | undefined = undefined;
  private youngest: ParkedCall | undefined = undefined;

  /** `afterTimeout` lets the thread send what a timer has left to send. */
  constructor(
    private readonly store: Store,
    private readonly scheduler: Scheduler,
    private readonly afterTimeout: () => void,
  ) {}

  /** Joins the queues of the call's keys, which are locked. Throws OOM, having joined none. */
  park(call: Call, command: Command, listener: ParkingListener): ParkedCall {
    const { type, destination } = command.blocks as Blocking;
    const { heap, thread, counters, keyspace } = this.store;
    const { batch, request } = call;
    const wait = call.wait as Wait;
    do this.lastTicket = (this.lastTicket + 1) & 0x3fffffff;
    while (this.calls.has(this.lastTicket));
    const ticket = this.lastTicket;
    const writer = destination === undefined ? 0 : keyspace.accounts.writers.numberOf(listener.client.name);
    const waiter = createWaiter(heap, batch, request, call.reply.format, type, { thread, ticket, writer });
    const places = this.joinQueues(call, wait, waiter);
    const parked: ParkedCall = {
      id: batch.idOf(request),
      format: call.reply.format,
      ticket,
      waiter,
      places,
      listener,
      command,
      sinceUs: monotonicUs(),
      timeoutMs: wait.timeoutMs,
      older: this.youngest,
      younger: undefined,
    };
    this.calls.set(ticket, parked);
    this.link(this.youngest, parked);
    this.link(parked, undefined);
    counters.add(Counter.Parked);
    if (type === ValueType.Queue) keyspace.offer(call.key(wait.firstKey));
    // A timer may fire up to a millisecond early.
    if (wait.timeoutMs > 0) this.startTimer(parked, wait.timeoutMs + 1);
    return parked;
  }

  /** Answers with the error, or with null. Returns false if an element has already been taken for the call. */
  end(parked: ParkedCall, error?: CommandError): boolean {
    if (!claimWaiter(this.store.heap, parked.waiter)) return false;
    const writer = this.writers[parked.format];
    if (error) {
      writer.failure(parked.id, error);
    } else {
      writer.begin(parked.id);
      writer.nullArray();
      writer.end();
    }
    this.answer(parked.ticket, writer.take(), false);
    return true;
  }

  /** Ends the call with the refusal that it would get now, if any. */
  review(parked: ParkedCall, rights: Rights): void {
    // Its block may be freed once it has been answered.
    if (this.calls.get(parked.ticket) !== parked) return;
    const request = new Batch();
    loadWaiter(this.store.heap, parked.waiter, request);
    try {
      rights.check(request, 0);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.end(parked, error);
    }
  }

  /** For the winner of the call's claim. */
  answer(ticket: number, reply: Uint8Array, served = true): void {
    const parked = this.calls.get(ticket) as ParkedCall;
    this.calls.delete(ticket);
    this.link(parked.older, parked.younger);
    clearTimeout(parked.timer);
    this.store.counters.add(Counter.Parked, -1);
    parked.lease = leaseLeftIn(this.store.heap, parked.waiter, parked.places[0].key);
    this.leaveQueues(parked);
    parked.listener.answered(parked, reply, served);
  }

  /** The calls that have waited longest. */
  report(count: number): Finding[] {
    const found: Finding[] = [];
    for (let call = this.oldest; call && found.length < count; call = call.younger) {
      const { listener, command, places, sinceUs, timeoutMs } = call;
      const parked = {
        clientName: listener.client.name,
        thread: this.store.thread,
        command: command.name,
        keyCount: places.length,
        keys: places.slice(0, MAX_REPORTED_KEYS).map(({ key }) => reportedKeyOf(key)),
        sinceUs,
        timeoutMs,
      };
      found.push({ id: listener.client.id, line: '', parked });
    }
    return found;
  }

  /** Makes two calls neighbours. Undefined is an end of the line. */
  private link(older: ParkedCall | undefined, younger: ParkedCall | undefined): void {
    if (younger) younger.older = older;
    else this.youngest = older;
    if (older) return void (older.younger = younger);
    this.oldest = younger;
    this.store.parkedAges.setOldest(younger?.sinceUs ?? 0);
  }

  private joinQueues(call: Call, { firstKey, keyCount }: Wait, waiter: Ref): Place[] {
    const { heap, tracking } = this.store.keyspace;
    const joined = new Map<Slot, Ref>();
    try {
      for (let at = firstKey; at < firstKey + keyCount; at++) {
        if (!joined.has(call.key(at))) joined.set(call.key(at), tracking.join(call.key(at), waiter, at));
      }
    } catch (error) {
      for (const [slot, place] of joined) {
        tracking.leave(slot, place);
        heap.free(place);
      }
      heap.free(waiter);
      throw error;
    }
    return Array.from(joined, ([slot, place]) => ({ key: slot.key.text(), place }));
  }

  private leaveQueues({ waiter, places }: ParkedCall): void {
    const { heap, tracking } = this.store.keyspace;
    let left = places.length;
    const forget = (place: Ref): void => {
      heap.free(place);
      if (--left === 0) heap.free(waiter);
    };
    for (const { key, place } of places) {
      const leave = (slot: Slot): void => {
        tracking.leave(slot, place);
        forget(place);
      };
      if (tracking.isQueued(place)) this.scheduler.add(new Chore(this.store, key, leave));
      else forget(place);
    }
  }

  private startTimer(parked: ParkedCall, timeoutMs: number): void {
    parked.timer = setTimeout(
      () => {
        if (timeoutMs > LONGEST_TIMER_MS) this.startTimer(parked, timeoutMs - LONGEST_TIMER_MS);
        else if (this.end(parked)) this.afterTimeout();
      },
      Math.min(timeoutMs, LONGEST_TIMER_MS),
    );
  }
}
