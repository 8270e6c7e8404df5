import { createRequire } from 'node:module';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import type { Logger } from 'pino';
import { Piscina } from 'piscina';
import type { Finding, Petition } from '../commands/caller.js';
import type { HeavyResult, HeavyTask } from '../engine/heavy-thread.js';
import type { Inquiry } from '../engine/inquiry.js';
import type { Relocation } from '../engine/relocation.js';
import type { StoreMemory } from '../engine/store.js';
import type { Parcel } from '../engine/waiter-service.js';
import { CommandError } from '../protocol/errors.js';
import type { AppDescriptor } from '../transport/uws.js';
import type { Doorkeeper } from './doorkeeper.js';
import {
  type HeavyWorkerData,
  type ServingTask,
  type ToMain,
  type ToWorker,
  transferablesOf,
  transferablesOfTask,
} from './messages.js';

/** Commands allocate little, and a young generation that fits in the cache is quicker to cycle through. */
const SERVING_YOUNG_GENERATION_MB = 3;
/** Left to itself V8 doubles a busy thread's now and then, up to 48 MB, which a long load would show as slow growth. */
const YOUNG_GENERATION_MB = 6;

/** The embedding program's other flags, such as --input-type or a loader, are not meant for the pools' threads. */
export function profilerFlags(execArgv: string[]): string[] {
  const isAwaitingValue = (flag = ''): boolean => /^--(cpu|heap)-prof-(dir|name|interval)$/.test(flag);
  return execArgv.filter((word, at) => /^--(cpu|heap)-prof/.test(word) || isAwaitingValue(execArgv[at - 1]));
}

export function poolOf(
  name: string,
  threads: number,
  options: ConstructorParameters<typeof Piscina>[0],
): Piscina {
  const filename = createRequire(import.meta.url).resolve(`#workers/${name}`);
  return new Piscina({
    filename,
    minThreads: threads,
    maxThreads: threads,
    recordTiming: false,
    execArgv: profilerFlags(process.execArgv),
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    ...options,
  });
}

/** The two pools, seen from the main thread, which carries heavy tasks and parcels between them. */
export class Workers {
  /** Resolves when every worker can take work. */
  readonly ready: Promise<AppDescriptor[]>;
  /** Rejects if a thread dies, since it may have left shared memory half written. It never resolves. */
  readonly failed: Promise<never>;
  fail!: (error: unknown) => void;
  private readonly serving: Piscina;
  private readonly heavy: Piscina;
  private readonly ports: MessagePort[] = [];
  private readonly tasks: Promise<unknown>[] = [];
  /** For each worker, who waits for its findings. It answers inquiries in order. */
  private readonly inquirers: ((found: Finding[]) => void)[][] = [];
  private stopping = false;

  /** `grant` rejects with a CommandError for the caller to hear. */
  constructor(
    memory: StoreMemory,
    private readonly grant: (petition: Petition) => Promise<void>,
    private readonly openStream: (request: string, port: MessagePort) => void,
    private readonly doorkeeper: Doorkeeper | undefined,
    private readonly log: Logger,
  ) {
    const { workers, heavyWorkers } = memory.facts.settings;
    this.failed = new Promise((_, reject) => (this.fail = reject));
    const nextThread = new Int32Array(new SharedArrayBuffer(4)).fill(workers);
    this.heavy = poolOf('heavy', heavyWorkers, {
      workerData: { memory, nextThread } satisfies HeavyWorkerData,
    });
    this.serving = poolOf('serving', workers, {
      // The default would freeze the worker's event loop, and with it the sockets.
      atomics: 'disabled',
      resourceLimits: { maxYoungGenerationSizeMb: SERVING_YOUNG_GENERATION_MB },
    });
    for (const pool of [this.heavy, this.serving]) pool.on('error', this.fail);
    const apps = Array.from({ length: workers }, (_, thread) => this.startServing(memory, thread));
    // Node can abort the process if a thread is ended while it loads its code, so each gets a task to answer first.
    const loaded = Array.from({ length: heavyWorkers }, () => this.runTask({ kind: 'free' }));
    const started = Promise.all(loaded).then(() => Promise.all(apps));
    this.ready = Promise.race([started, this.failed]);
  }

  /** Has every worker accept RESP connections from a listening socket. On return none needs `descriptor` any more. */
  async share(descriptor: number): Promise<void> {
    const answers = this.ports.map((port, thread) => {
      this.post(thread, { kind: 'listen', descriptor });
      return new Promise<string | undefined>((resolve) => {
        port.on('message', (message: ToMain) => message.kind === 'listening' && resolve(message.failure));
      });
    });
    const failure = (await Promise.race([Promise.all(answers), this.failed])).find(Boolean);
    if (failure) throw new Error(`cannot give the RESP port to the workers: ${failure}`);
  }

  /** Runs a task on the heavy pool. If its thread dies, it never settles, and `failed` does. */
  async runTask(task: HeavyTask): Promise<HeavyResult> {
    const result = await new Promise<HeavyResult>((resolve) => {
      this.heavy.run(task, { transferList: transferablesOfTask(task) }).then(resolve, this.fail);
    });
    for (const parcel of result.parcels) this.forward(parcel);
    return result;
  }

  /** Reads the access file and the token secret again. If either is wrong, that is logged and nothing changes. */
  reloadAccess(): void {
    if (!this.doorkeeper?.reload()) return;
    const { policy } = this.doorkeeper;
    for (let thread = 0; thread < this.ports.length; thread++) this.post(thread, { kind: 'policy', policy });
  }

  /** Resolves once every worker has let go of what is no longer this node's. */
  async relocate(relocation: Relocation = {}): Promise<void> {
    if (!this.stopping) await this.askAll({ kind: 'relocation', relocation });
  }

  /** Resolves once no command runs any more. */
  async stopServing(): Promise<void> {
    this.stopping = true;
    for (let thread = 0; thread < this.ports.length; thread++) this.post(thread, { kind: 'stop' });
    await Promise.race([Promise.all(this.tasks), this.failed]);
  }

  async destroy(): Promise<void> {
    await Promise.all([this.serving.destroy(), this.heavy.destroy()]);
  }

  private startServing(memory: StoreMemory, thread: number): Promise<AppDescriptor> {
    const { port1, port2 } = new MessageChannel();
    this.ports.push(port1);
    this.inquirers.push([]);
    const task = this.serving.run(
      { memory, thread, port: port2, policy: this.doorkeeper?.policy } satisfies ServingTask,
      {
        transferList: [port2],
      },
    );
    task.catch(this.fail);
    this.tasks.push(task);
    return new Promise((resolve) => {
      port1.on('message', (message: ToMain) => {
        if (message.kind === 'ready') resolve(message.app);
        else if (message.kind === 'died') this.fail(message.error);
        else if (message.kind === 'complaint') this.log.error({ err: message.error, thread }, message.what);
        else if (message.kind === 'stream') this.openStream(message.request, message.port);
        else if (message.kind === 'parcel') this.forward(message.parcel);
        else if (message.kind === 'inquiry') void this.inquire(thread, message.number, message.inquiry);
        else if (message.kind === 'findings') this.inquirers[thread].shift()?.(message.found);
        else if (message.kind === 'petition')
          this.rule(thread, message.number, message.petition).catch(this.fail);
        else if (message.kind === 'credentials') this.identify(thread, message).catch(this.fail);
        else if (message.kind === 'heavy')
          this.runHeavy(thread, message.number, message.task).catch(this.fail);
      });
    });
  }

  private async runHeavy(thread: number, number: number, task: HeavyTask): Promise<void> {
    const { reply, digest, wrote, readTheClock, times, leases, alarms, cursor } = await this.runTask(task);
    this.post(
      thread,
      { kind: 'done', number, answer: { reply, digest, wrote, readTheClock, times, leases, alarms, cursor } },
      transferablesOf(reply),
    );
  }

  private async rule(thread: number, number: number, petition: Petition): Promise<void> {
    try {
      await this.grant(petition);
      this.post(thread, { kind: 'ruling', number });
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.post(thread, { kind: 'ruling', number, failure: [error.code, error.message] });
    }
  }

  private async identify(
    thread: number,
    { number, credentials, remote }: ToMain & { kind: 'credentials' },
  ): Promise<void> {
    try {
      const outcome = await (this.doorkeeper as Doorkeeper).identify(credentials, remote);
      this.post(thread, { kind: 'identity', number, outcome });
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.post(thread, { kind: 'identity', number, outcome: [error.code, error.message] });
    }
  }

  private async inquire(asker: number, number: number, inquiry: Inquiry): Promise<void> {
    // A worker that has been told to stop may never answer.
    if (this.stopping) return this.post(asker, { kind: 'findings', number, found: undefined });
    this.post(asker, { kind: 'findings', number, found: await this.askAll({ kind: 'inquiry', inquiry }) });
  }

  private async askAll(message: ToWorker): Promise<Finding[]> {
    const answers = this.inquirers.map((waiting, thread) => {
      this.post(thread, message);
      return new Promise<Finding[]>((resolve) => waiting.push(resolve));
    });
    return (await Promise.all(answers)).flat();
  }

  private forward(parcel: Parcel): void {
    this.post(parcel.thread, { kind: 'parcel', parcel }, transferablesOf(parcel.reply));
  }

  private post(thread: number, message: ToWorker, transferables: ArrayBuffer[] = []): void {
    this.ports[thread].postMessage(message, transferables);
  }
}
