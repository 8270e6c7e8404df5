import type { MessagePort } from 'node:worker_threads';
import type { Policy, Principal } from '../access/policy.js';
import type { Credentials, Finding, Petition } from '../commands/caller.js';
import { LetterKind } from '../memory/mail.js';
import type { Ref } from '../memory/ref.js';
import { flushOf } from '../persistence/posture.js';
import { type CommandError, SHUTTING_DOWN } from '../protocol/errors.js';
import { Audience } from '../pubsub/audience.js';
import { Counter } from '../telemetry/counters.js';
import { Alarms } from './alarms.js';
import { Dispatcher } from './dispatcher.js';
import { Executor } from './executor.js';
import type { HeavyAnswer, HeavyRequest, HeavyTask } from './heavy-thread.js';
import { HeldOutput } from './held-output.js';
import { Housekeeper } from './housekeeper.js';
import type { Inquiry } from './inquiry.js';
import type { Job } from './job.js';
import { KeyEvents } from './live/key-events.js';
import { Queries } from './live/queries.js';
import type { Outbox, Peer } from './outbox.js';
import { Parking } from './parking.js';
import { PerStepDispatcher } from './per-step/dispatcher.js';
import { ReplyTray } from './reply-tray.js';
import { Scheduler } from './scheduler.js';
import { Hold, Session } from './session.js';
import type { Store } from './store.js';
import { Stopwatch } from './timing/stopwatch.js';
import { Vigils } from './vigils.js';
import { type Parcel, WaiterService } from './waiter-service.js';
import { Warden } from './warden.js';

/** The way to the other threads for what does not go through shared memory. */
export interface Courier {
  runHeavy(task: HeavyTask, done: (answer: HeavyAnswer) => void): void;
  forward(parcel: Parcel): void;
  identify(credentials: Credentials, remote: string, done: (outcome: Principal | CommandError) => void): void;
  /** Calls `done` with what all threads found, or with nothing if the server is stopping. */
  inquire(inquiry: Inquiry, done: (found: Finding[] | undefined) => void): void;
  petition(petition: Petition, done: (failure: CommandError | undefined) => void): void;
  /** The relay answers on the port. */
  openStream(request: string, port: MessagePort): void;
  /** Logs a failure that the server outlives. */
  complain(what: string, error: Error): void;
}

const TICK_MS = 250;
/** How long a stopping server waits for a client to read its last replies. */
const STOP_GRACE_MS = 3000;
const STOP_POLL_MS = 5;

/** The engine of one serving worker. Every event ends in `settle`, which finishes what the event left to do. */
export class ServingThread {
  readonly executor: Executor;
  readonly scheduler: Scheduler;
  readonly dispatcher: Dispatcher;
  /** Undefined with timing off. */
  readonly stopwatch: Stopwatch | undefined;
  readonly parking: Parking;
  readonly vigils: Vigils;
  readonly queries: Queries;
  readonly keyEvents: KeyEvents;
  /** Only under `flush always`. */
  readonly heldOutput: HeldOutput | undefined;
  readonly tray = new ReplyTray();
  readonly audience = new Audience();
  /** Only with an access file. */
  readonly warden: Warden | undefined;
  readonly sessions = new Set<Session>();
  stopping = false;
  /** A clock that costs nothing to read. */
  lastTickMs = performance.now();

  private readonly waiters: WaiterService;
  private readonly alarms: Alarms;
  private readonly housekeeper: Housekeeper;
  private readonly unflushed: Outbox[] = [];
  private readonly ticker: NodeJS.Timeout;
  private settleIsQueued = false;
  private ringIsQueued = false;
  private heavyTasks = 0;
  private stopped = false;

  constructor(
    readonly store: Store,
    readonly courier: Courier,
    policy?: Policy,
  ) {
    this.warden = policy && new Warden(this, policy);
    this.executor = new Executor(store, true);
    this.stopwatch = store.facts.settings.timing === 'on' ? new Stopwatch(this.executor) : undefined;
    const { journal } = store.keyspace;
    this.heldOutput =
      journal && flushOf(store.facts.settings) === 'always'
        ? new HeldOutput(journal.pipe, store.durability, store.thread, () => this.settleSoon())
        : undefined;
    this.scheduler = new Scheduler(store);
    this.dispatcher = new (store.facts.settings.isolation === 'per-step' ? PerStepDispatcher : Dispatcher)(
      this,
    );
    this.parking = new Parking(store, this.scheduler, () => this.settleSoon());
    this.vigils = new Vigils(store.progress, () => store.doorbells.ring(store.thread));
    this.queries = new Queries(this);
    this.keyEvents = new KeyEvents(this);
    this.waiters = new WaiterService(this.executor);
    this.alarms = new Alarms(store, (job) => this.schedule(job));
    this.housekeeper = new Housekeeper(store, this.executor.room, (task, done) =>
      this.startHeavy(task, done),
    );
    this.ticker = setInterval(() => this.tick(), TICK_MS);
    store.doorbells.listen(() => {
      this.stopwatch?.loop.noteWork();
      this.scheduler.wake();
      this.vigils.check();
      this.queries.wake();
      this.keyEvents.wake();
      this.settle();
      // A parked caller's reply would otherwise wait for the bell to be listened to again, and for the end of the pass.
      this.flush();
      return !this.stopped;
    });
  }

  /** Counts a refusal if not. Threads do not agree on this first, so each may let in one too many. */
  hasRoomForConnection(): boolean {
    const { counters, facts } = this.store;
    if (counters.total(Counter.Connections) < facts.settings.maxConnections) return true;
    counters.add(Counter.RefusedConnections);
    return false;
  }

  connect(peer: Peer): Session {
    const session = new Session(this, peer);
    this.sessions.add(session);
    this.store.counters.add(Counter.Connections);
    this.store.counters.add(Counter.ConnectionsOpened);
    return session;
  }

  settle(): void {
    const { store, scheduler, courier, waiters } = this;
    this.stopwatch?.loop.noteRoutine();
    if (scheduler.hasDue) scheduler.runDue();
    if (store.keyspace.ready.length > 0) this.serveWaiters();
    store.isolation.leave();
    if (store.keyspace.queues.alarms.length > 0) this.alarms.set(store.keyspace.queues.alarms.splice(0));
    store.compaction.answer();
    store.mail.ring();
    if (store.mail.hasLetters) this.deliver(store.mail.collect());
    while (waiters.parcels.length > 0) courier.forward(waiters.parcels.shift() as Parcel);
    for (let key; (key = waiters.tooHeavy.pop()) !== undefined;)
      this.startHeavy({ kind: 'serve', key }, () => {});
    if (store.keyspace.garbage.length > 0) this.startHeavy({ kind: 'free' }, () => {});
    if (store.keyspace.recorder.isUnrung) this.ringSoon();
    this.heldOutput?.releaseSafe();
    if (scheduler.hasDue) this.settleSoon();
  }

  schedule(job: Job): void {
    this.scheduler.add(job);
    this.settleSoon();
  }

  /** After the sockets have had a turn. */
  scheduleLater(job: Job): void {
    setImmediate(() => {
      // The caller can then work on the first replies while the rest are made.
      this.flush();
      this.scheduler.add(job);
      this.settle();
    });
  }

  /**
   * Output leaves once every socket that is ready has had its turn. A write that wakes its reader is costly, and in a
   * burst of writes to one program only the first does.
   */
  flushSoon(outbox: Outbox): void {
    if (this.unflushed.push(outbox) === 1) setImmediate(this.flush);
  }

  serveWaiters(): void {
    for (let round; (round = this.waiters.nextRound());) this.scheduler.run(round);
  }

  /** Holds the session until the task is done. `writeId` is the request's id, if it may write. */
  runHeavy(
    session: Session,
    task: HeavyRequest,
    writeId: number | undefined,
    done: (answered: boolean) => void,
  ): void {
    session.hold = Hold.Heavy;
    this.store.counters.add(Counter.HeavyCommands);
    this.startHeavy(task, ({ reply, wrote, leases, times }) => {
      if (leases.length > 0) session.leases.note(leases);
      const writes =
        reply && wrote && writeId !== undefined ? [{ id: writeId, start: 0, end: reply.length }] : undefined;
      if (writes) session.acknowledges();
      if (reply) session.outbox.send(reply, task.format, writes);
      this.stopwatch?.comeBack(session, times, reply !== undefined);
      done(reply !== undefined);
      session.resume();
    });
  }

  receiveParcel({ ticket, reply }: Parcel): void {
    this.parking.answer(ticket, reply);
    this.settle();
  }

  deliver(collected: Ref): void {
    const { mail, broker } = this.store;
    const letters = mail.inOrder(collected);
    for (const letter of letters) {
      if (mail.kindOf(letter) === LetterKind.Reply) {
        this.audience.endRun();
        this.parking.answer(mail.tagOf(letter), Buffer.from(mail.bodyOf(letter).toBuffer()));
      } else {
        this.audience.deliver(broker.open(letter));
      }
    }
    this.audience.endRun();
    for (const letter of letters) mail.finish(letter);
  }

  /** Answers every request that has been read, closes the connections, and leaves nothing held in shared memory. */
  async stop(): Promise<void> {
    const giveUpAt = performance.now() + STOP_GRACE_MS;
    this.stopping = true;
    clearInterval(this.ticker);
    this.housekeeper.stop();
    this.alarms.stop();
    for (const session of this.sessions) session.endParkedCalls(SHUTTING_DOWN);
    while (this.sessions.size > 0 || !this.scheduler.isIdle || this.heavyTasks > 0) {
      this.settle();
      this.flush();
      const late = performance.now() > giveUpAt;
      for (const session of this.sessions) {
        const { unreadBytes } = session.outbox;
        if (unreadBytes > 0 ? late : session.isIdle) session.close('SHUTDOWN');
      }
      await new Promise((resolve) => setTimeout(resolve, STOP_POLL_MS));
    }
    this.stopped = true;
    this.stopwatch?.loop.stop();
    // A wait on the bell would keep the whole store from being collected.
    this.store.doorbells.ring(this.store.thread);
    this.store.heap.flush();
  }

  startHeavy(task: HeavyTask, done: (answer: HeavyAnswer) => void): void {
    this.heavyTasks++;
    const { garbage, backlog } = this.store.keyspace;
    for (const collection of garbage.splice(0)) backlog.add(collection);
    this.courier.runHeavy(task, (answer) => {
      this.heavyTasks--;
      this.alarms.set(answer.alarms);
      done(answer);
      this.settle();
    });
  }

  private readonly flush = (): void => {
    this.stopwatch?.recorder.beginFlush();
    for (const outbox of this.unflushed.splice(0)) outbox.flushAll();
    if (this.unflushed.length === 0) this.tray.clear();
    this.stopwatch?.recorder.endFlush();
  };

  /** Once every socket that is ready has had its turn, so that all their writes share a system call and a sync. */
  private ringSoon(): void {
    if (this.ringIsQueued) return;
    this.ringIsQueued = true;
    setImmediate(() => {
      this.ringIsQueued = false;
      this.store.keyspace.recorder.ring();
    });
  }

  private settleSoon(): void {
    if (this.settleIsQueued) return;
    this.settleIsQueued = true;
    setImmediate(() => {
      this.settleIsQueued = false;
      this.settle();
    });
  }

  private tick(): void {
    if (this.stopping) return;
    this.stopwatch?.loop.noteRoutine();
    this.lastTickMs = performance.now();
    this.warden?.tick(TICK_MS);
    this.executor.disk?.measureLagMs();
    const hasOldHistory = this.store.thread === 0 && this.store.broker.sweepHistory();
    const more = this.housekeeper.tend() || hasOldHistory;
    this.settle();
    // Cached blocks pin their pages, which another thread or size may be short of.
    this.store.heap.flush();
    this.ticker.refresh();
    if (more) setImmediate(() => this.tick());
  }
}
