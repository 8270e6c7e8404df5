import type { ServerFacts, Services } from '../commands/call.js';
import { COMMANDS } from '../commands/table.js';
import { Thresholds } from '../commands/thresholds.js';
import { Journal } from '../keyspace/journal.js';
import { type Foundation, Keyspace, type KeyspaceMemory } from '../keyspace/keyspace.js';
import type { Listing } from '../keyspace/listing.js';
import { LockSet } from '../keyspace/lock-set.js';
import { Heap, type HeapMemory } from '../memory/heap.js';
import { Mail } from '../memory/mail.js';
import { Durability, type DurabilityMemory } from '../persistence/durability.js';
import { logsWrites } from '../persistence/posture.js';
import { Broker, type BrokerMemory } from '../pubsub/broker.js';
import { History, type HistoryMemory } from '../pubsub/history.js';
import { Roster } from '../pubsub/roster.js';
import { Progress, type ProgressMemory } from '../standing/progress.js';
import { Standing, type StandingMemory } from '../standing/standing.js';
import { Clock } from '../sync/clock.js';
import { Doorbells } from '../sync/doorbells.js';
import { Seniority } from '../sync/seniority.js';
import { Wakeups } from '../sync/wakeups.js';
import { Contention } from '../telemetry/contention.js';
import { Counters } from '../telemetry/counters.js';
import { Holders } from '../telemetry/holders.js';
import { LockTrace, type LockTraceMemory } from '../telemetry/lock-trace.js';
import { ParkedAges } from '../telemetry/parked-ages.js';
import { RequestTimer } from '../telemetry/request-timer.js';
import { SlowLog, type SlowLogMemory } from '../telemetry/slow-log.js';
import { Timings, type TimingsMemory } from '../telemetry/timings.js';
import { Compaction } from './compaction.js';
import { findHeldEntry } from './held-entry.js';
import { allocateIsolation, createIsolation, type Isolation } from './isolation.js';
import { FAMILY_LABELS } from './timing/families.js';

/** Everything that the threads share. It is posted to each as it starts. */
export interface StoreMemory {
  readonly facts: ServerFacts;
  readonly heap: HeapMemory;
  readonly keyspace: KeyspaceMemory;
  readonly broker: BrokerMemory;
  readonly history: HistoryMemory;
  readonly roster: SharedArrayBuffer;
  readonly mail: SharedArrayBuffer;
  readonly clock: SharedArrayBuffer;
  readonly counters: SharedArrayBuffer;
  readonly lockTrace: LockTraceMemory;
  readonly timings: TimingsMemory;
  readonly slowLog: SlowLogMemory;
  readonly doorbells: SharedArrayBuffer;
  readonly wakeups: SharedArrayBuffer;
  readonly seniority: SharedArrayBuffer;
  readonly holders: SharedArrayBuffer;
  readonly contention: SharedArrayBuffer;
  readonly parkedAges: SharedArrayBuffer;
  readonly isolation: SharedArrayBuffer;
  readonly compaction: SharedArrayBuffer;
  readonly thresholds: SharedArrayBuffer;
  readonly durability: DurabilityMemory;
  readonly standing: StandingMemory;
  readonly progress: ProgressMemory;
  readonly lastConnectionId: BigInt64Array;
}

/** One thread's view of the store. Serving threads are numbered first, then heavy threads, the main thread and the follower. */
export class Store implements Foundation, Services {
  readonly facts: ServerFacts;
  readonly heap: Heap;
  readonly clock: Clock;
  readonly counters: Counters;
  readonly lockTrace: LockTrace;
  readonly timer: RequestTimer;
  readonly timings: Timings;
  readonly slowLog: SlowLog;
  readonly doorbells: Doorbells;
  readonly wakeups: Wakeups;
  readonly seniority: Seniority;
  readonly holders: Holders;
  readonly contention: Contention;
  readonly parkedAges: ParkedAges;
  readonly isolation: Isolation;
  readonly compaction: Compaction;
  readonly keyspace: Keyspace;
  readonly locks: LockSet;
  readonly listing: Listing;
  readonly mail: Mail;
  readonly broker: Broker;
  readonly roster: Roster;
  readonly commands = COMMANDS;
  readonly thresholds: Thresholds;
  readonly durability: Durability;
  readonly standing: Standing;
  readonly progress: Progress;
  private readonly lastConnectionId: BigInt64Array;

  static allocate(facts: ServerFacts): StoreMemory {
    const { workers, heavyWorkers, maxMemory, whenFull } = facts.settings;
    const threads = workers + heavyWorkers + 2;
    const heapMemory = Heap.allocate(maxMemory);
    const heap = new Heap(heapMemory);
    const persists = facts.settings.persistence !== 'none';
    const logged = logsWrites(facts.settings) ? 'writes' : persists ? 'marks' : 'nothing';
    const journal = Journal.allocate(threads, workers, logged);
    const memory = {
      facts,
      heap: heapMemory,
      keyspace: Keyspace.allocate(threads, workers, heap, whenFull, journal),
      broker: Broker.allocate(threads, workers, heap),
      history: History.allocate(facts.settings),
      roster: Roster.allocate(),
      mail: Mail.allocate(workers),
      clock: Clock.allocate(),
      counters: Counters.allocate(threads),
      lockTrace: LockTrace.allocate(threads),
      timings: Timings.allocate(facts.settings.timing === 'on' ? workers : 0, FAMILY_LABELS),
      slowLog: SlowLog.allocate(facts.settings),
      doorbells: Doorbells.allocate(threads),
      wakeups: Wakeups.allocate(threads),
      seniority: Seniority.allocate(threads),
      holders: Holders.allocate(threads),
      contention: Contention.allocate(threads),
      parkedAges: ParkedAges.allocate(workers),
      isolation: allocateIsolation(threads),
      compaction: Compaction.allocate(threads),
      thresholds: Thresholds.allocate(facts.settings),
      durability: Durability.allocate(workers, persists || facts.settings.replicaOf !== undefined),
      standing: Standing.allocate(),
      progress: Progress.allocate(),
      lastConnectionId: new BigInt64Array(new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT)),
    };
    heap.flush();
    return memory;
  }

  constructor(
    memory: StoreMemory,
    readonly thread: number,
  ) {
    this.facts = memory.facts;
    this.heap = new Heap(memory.heap);
    this.clock = new Clock(memory.clock);
    this.counters = new Counters(memory.counters, thread);
    this.lockTrace = new LockTrace(memory.lockTrace, thread);
    this.timer = new RequestTimer(this.lockTrace, this.facts.settings.timing === 'on');
    this.timings = new Timings(memory.timings, thread);
    this.slowLog = new SlowLog(memory.slowLog);
    this.doorbells = new Doorbells(memory.doorbells, thread);
    this.standing = new Standing(memory.standing, this.facts.settings, this.facts.bootId);
    this.progress = new Progress(memory.progress, this.doorbells, this.facts.settings.workers);
    this.wakeups = new Wakeups(memory.wakeups, thread, this.doorbells);
    this.seniority = new Seniority(memory.seniority, thread);
    this.holders = new Holders(
      memory.holders,
      thread,
      thread < memory.facts.settings.workers,
      (holder, hash) => findHeldEntry(this, holder, hash),
    );
    this.contention = new Contention(memory.contention, thread);
    this.parkedAges = new ParkedAges(memory.parkedAges, thread);
    this.isolation = createIsolation(memory.facts.settings.isolation, memory.isolation, this, this.holders);
    this.keyspace = new Keyspace(memory.keyspace, this, (index) => this.isolation.guardFor(index));
    this.compaction = new Compaction(memory.compaction, thread, this.heap, this.doorbells);
    this.locks = new LockSet(this.keyspace, this.holders, this.contention);
    this.listing = this.keyspace.listing;
    this.mail = new Mail(memory.mail, thread, this.heap, this.doorbells, this.wakeups);
    const history = new History(memory.history, this.facts.settings, this.facts.bootId, this.clock);
    this.broker = new Broker(memory.broker, thread, this.heap, this.mail, history);
    this.roster = new Roster(memory.roster, this.heap.hasher, this.broker);
    this.thresholds = new Thresholds(memory.thresholds);
    this.durability = new Durability(memory.durability);
    this.lastConnectionId = memory.lastConnectionId;
  }

  nextConnectionId(): number {
    return Number(Atomics.add(this.lastConnectionId, 0, 1n)) + 1;
  }
}
