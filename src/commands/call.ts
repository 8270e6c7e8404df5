import type { Settings } from '../config/settings.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import type { Listing } from '../keyspace/listing.js';
import type { LockSet } from '../keyspace/lock-set.js';
import { Figure } from '../keyspace/namespaces/ledger.js';
import type { Slot } from '../keyspace/slot.js';
import type { Durability } from '../persistence/durability.js';
import type { Batch } from '../protocol/batch.js';
import { MAX_BLOCKING_KEYS } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { Broker } from '../pubsub/broker.js';
import type { Roster } from '../pubsub/roster.js';
import type { Progress } from '../standing/progress.js';
import type { Standing } from '../standing/standing.js';
import type { Contention } from '../telemetry/contention.js';
import { Counter } from '../telemetry/counters.js';
import type { Holders } from '../telemetry/holders.js';
import type { LockTrace } from '../telemetry/lock-trace.js';
import type { ParkedAges } from '../telemetry/parked-ages.js';
import type { SlowLog } from '../telemetry/slow-log.js';
import type { Timings } from '../telemetry/timings.js';
import type { ValueType } from '../values/cell.js';
import { isLoading } from '../values/claim.js';
import type { Packing } from '../values/packing.js';
import { Arguments } from './arguments.js';
import type { Caller } from './caller.js';
import { type Command, type KeyPlaces, lastCountedKey, lastPlacedKey, ONE_KEY } from './command.js';
import { prefixLengthOf } from './expiring.js';
import type { Thresholds } from './thresholds.js';

export interface ServerFacts {
  readonly settings: Settings;
  readonly version: string;
  /** Random, so that nothing from before a restart is mistaken for something after it. */
  readonly bootId: string;
  readonly startedMs: number;
  /** The container's limit, or else the host's memory. */
  readonly memoryLimitBytes: number;
}

/** The parts of the store that handlers use, as one thread sees them. */
export interface Services {
  readonly facts: ServerFacts;
  readonly keyspace: Keyspace;
  readonly locks: LockSet;
  readonly holders: Holders;
  readonly contention: Contention;
  readonly parkedAges: ParkedAges;
  readonly listing: Listing;
  readonly broker: Broker;
  readonly roster: Roster;
  readonly commands: readonly Command[];
  readonly thresholds: Thresholds;
  readonly durability: Durability;
  readonly standing: Standing;
  readonly progress: Progress;
  readonly lockTrace: LockTrace;
  readonly timings: Timings;
  readonly slowLog: SlowLog;
}

/** A wait for an offset. Its answer is a number, which is also given at the timeout. */
export interface Vigil {
  isOver(): boolean;
  /** It may throw a CommandError. */
  result(): number;
}

/** What a blocking pop that found nothing would wait for. */
export interface Wait {
  readonly firstKey: number;
  readonly keyCount: number;
  /** 0 for no timeout. */
  readonly timeoutMs: number;
  /** In place of keys. */
  readonly vigil?: Vigil;
}

/** Long enough that binding one key of a parked call never leaves a gap in the array. */
const KEPT_PLACES = MAX_BLOCKING_KEYS * 2;

/** The running command, as its handler sees it. Each thread has one and uses it again. */
export class Call extends Arguments {
  reply!: ReplyWriter;
  /** Only for commands whose scope is Connection or Transaction. */
  caller!: Caller;
  inTransaction = false;
  /** While a parked call is being served, the argument that names the key which has data. Otherwise 0. */
  readyKey = 0;
  wait: Wait | undefined = undefined;
  /** Set by `nowMs`. A live query whose handler asks for the time runs again as time passes. */
  readTheClock = false;
  /** Whether there was a string to reply with. A write that sets this counts as a read of its one key. */
  foundString: boolean | undefined = undefined;

  private readonly slotAt: Slot[] = new Array<Slot>(KEPT_PLACES);
  private readonly named: Slot[] = [];
  private namedCount = 0;

  constructor(readonly services: Services) {
    super();
  }

  get nowMs(): number {
    this.readTheClock = true;
    return this.services.keyspace.nowMs();
  }

  get packing(): Packing {
    return this.services.thresholds.current;
  }

  /** The key that an argument names. A key named twice has one slot. */
  key(index: number): Slot {
    return this.slotAt[index];
  }

  /** The slots of all key arguments, in order. */
  keys(): Slot[] {
    return this.named.slice(0, this.namedCount);
  }

  /** The first of `keyCount` keys from argument `firstKey` on that has data, as an argument's index, or -1. */
  firstHolding(type: ValueType, firstKey: number, keyCount: number): number {
    if (this.readyKey !== 0) return this.readyKey;
    for (let at = firstKey; at < firstKey + keyCount; at++) if (this.key(at).holds(type)) return at;
    return -1;
  }

  /** As `firstHolding`. On -1 the handler writes its null, and the engine parks the call instead if it can. */
  awaitData(type: ValueType, firstKey: number, keyCount: number, timeoutMs: number): number {
    const found = this.firstHolding(type, firstKey, keyCount);
    if (found < 0) this.wait = { firstKey, keyCount, timeoutMs };
    return found;
  }

  // The rest is for the engine.

  pointAt(batch: Batch, request: number, { carried }: Command): void {
    this.point(batch, request, carried ? prefixLengthOf(batch, request) : 0);
  }

  /** Adds the command's keys to the lock set. */
  bindKeys(places: KeyPlaces): void {
    this.unbindKeys();
    const last = lastPlacedKey(places, this);
    for (let at = places.first; at > 0 && at <= last; at += places.step) this.bindKey(at);
    const lastCounted = lastCountedKey(places, this);
    for (let at = places.countAt + 1; at <= lastCounted; at++) this.bindKey(at);
  }

  /** The same, where the hash of the first key is known. */
  bindHashedKeys(places: KeyPlaces, firstHash: number): void {
    if (places !== ONE_KEY) return this.bindKeys(places);
    this.unbindKeys();
    this.bindHashedKey(1, firstHash);
  }

  unbindKeys(): void {
    if (this.namedCount > MAX_BLOCKING_KEYS) {
      this.slotAt.length = KEPT_PLACES;
      this.named.length = 0;
    }
    this.namedCount = 0;
    this.wait = undefined;
    this.readyKey = 0;
  }

  bindKey(index: number): void {
    const { bytes, start, length } = this.arg(index);
    this.bindHashedKey(index, this.services.keyspace.heap.hasher.hash(bytes, start, length));
  }

  /** Runs the handler with the keys locked, and settles what it did to them. */
  step(command: Command): void {
    const { journal } = this.services.keyspace;
    const mark = journal?.mark ?? 0;
    let succeeded = false;
    this.foundString = undefined;
    try {
      command.run(this);
      succeeded = true;
    } finally {
      if (!succeeded) journal?.rewind(mark);
      for (let i = 0; i < this.namedCount; i++) {
        const slot = this.named[i];
        if (!command.writes) {
          if (!command.inspects) this.countRead(slot, slot.exists && !isLoading(slot));
        } else if (succeeded && this.foundString !== undefined) {
          this.countRead(slot, this.foundString);
        }
        slot.endStep(succeeded, !command.inspects);
      }
    }
  }

  private countRead({ namespace }: Slot, found: boolean): void {
    const { counters, accounts } = this.services.keyspace;
    counters.add(found ? Counter.Hits : Counter.Misses);
    accounts.ledger.count(namespace.account, found ? Figure.Hits : Figure.Misses);
  }

  private bindHashedKey(index: number, hash: number): void {
    const { batch } = this;
    const at = this.first + index;
    const slot = this.services.locks.add(batch.bytes, batch.startOf(at), batch.lengthOf(at), hash);
    this.slotAt[index] = slot;
    this.named[this.namedCount++] = slot;
  }
}
