/** Runs one experiment in one column, and takes back whatever it opened, however it ends. */
import { type Connection, connectionOver, type Wire } from '../connection.js';
import type { Experiment, Line, Model, Trial } from '../experiment.js';
import type { Findings } from '../findings.js';
import { openLine } from './line.js';
import { seededRandom } from './random.js';
import { ChildServer } from './servers.js';
import { Skip } from './skip.js';

const STALL_SECONDS = 120;
const STOPPED = 'The run was stopped';
const NO_SCRATCH =
  'It needs a scratch server with settings of its own, and the lab never reconfigures or fills a target';

/** Lets one column run at a time, in the order that they ask. */
export class Turns {
  private last: Promise<void> = Promise.resolve();

  /** Resolves with the function that ends the turn. */
  take(): Promise<() => void> {
    const earlier = this.last;
    let end: () => void;
    this.last = new Promise((resolve) => (end = resolve));
    return earlier.then(() => end);
  }
}

/** A column's server, for the length of one trial. */
export interface Place {
  open(): Promise<Wire>;
  /** Removes the trial's keys. Rejects if the server did not survive. */
  end(): Promise<void>;
}

export interface Column {
  readonly name: string;
  readonly model: Model | undefined;
  has(command: string): boolean;
  enter(prefix: string): Promise<Place>;
}

interface Conditions extends Pick<Trial, 'seed' | 'scale' | 'workers' | 'prefix'> {
  readonly turns: Turns;
  readonly signal: AbortSignal | undefined;
  progress(text: string): void;
}

export async function runTrial(
  experiment: Experiment,
  column: Column,
  conditions: Conditions,
): Promise<Findings> {
  const { seed, scale, workers, prefix, turns, signal } = conditions;
  const { model } = column;
  let endTurn: (() => void) | undefined = await turns.take();
  let place: Place | undefined;
  const wires = new Set<Wire>();
  const servers: ChildServer[] = [];
  const lines: Line[] = [];
  const lacking = new Set<string>();
  let isOver = false;
  let quietSeconds = 0;

  // An experiment may take any rejection for a lost reply and carry on, so a stop does not go through it.
  let stop: (cause: unknown) => void = () => {};
  const stopped = new Promise<never>((_, reject) => (stop = reject));
  stopped.catch(() => {});
  const interrupt = (): void => stop(new Skip(STOPPED));
  signal?.addEventListener('abort', interrupt);
  // Counted in ticks, so that a long check on this thread does not pass for silence.
  const watchdog = setInterval(() => {
    if (endTurn && ++quietSeconds > STALL_SECONDS)
      stop(new Error(`Nothing was answered for ${STALL_SECONDS} s`));
  }, 1000);

  /** What an ended trial still waits for never settles, so that its loops neither spin nor throw into the void. */
  const whileRunning = <T>(work: () => Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      if (isOver) return;
      work().then(
        (value) => {
          quietSeconds = 0;
          if (!isOver) resolve(value);
        },
        (error) => {
          if (error instanceof Skip) stop(error);
          else if (!isOver) reject(error);
        },
      );
    });

  const connect = (server: Pick<Place, 'open'>): Promise<Connection> =>
    whileRunning(async () => {
      const wire = await server.open();
      if (isOver) wire.close();
      wires.add(wire);
      return connectionOver({
        send: (commands) => whileRunning(() => wire.send(commands)),
        close: () => void (wires.delete(wire), wire.close()),
      });
    });

  const lineTo = (url: string, delayMs: number): Promise<Line> =>
    whileRunning(async () => {
      const line = await openLine(url, delayMs);
      if (isOver) line.cut();
      lines.push(line);
      return line;
    });

  const trial: Trial = {
    model,
    seed,
    scale,
    workers,
    prefix,
    random: (label) => seededRandom(seed, label),
    has(command) {
      if (!column.has(command)) lacking.add(command);
      return column.has(command);
    },
    connect: () => connect(place!),
    startServer: (settings) =>
      whileRunning(async () => {
        if (model === undefined) throw new Skip(NO_SCRATCH);
        const server = new ChildServer(model, { workers, ...settings });
        servers.push(server);
        const url = await server.ready();
        return {
          pid: server.pid,
          url,
          behindDelay: (delayMs) => lineTo(url, delayMs),
          connect: () => connect(server),
          stop: () => server.stop(),
        };
      }),
    turn: () =>
      whileRunning(async () => {
        endTurn?.();
        endTurn = undefined;
        const end = await turns.take();
        if (isOver) return end();
        endTurn = end;
        conditions.progress('');
      }),
    progress(text) {
      quietSeconds = 0;
      if (!isOver) conditions.progress(text);
    },
    skip(reason) {
      throw new Skip(reason);
    },
  };

  try {
    if (signal?.aborted) throw new Skip(STOPPED);
    conditions.progress('');
    place = await column.enter(prefix);
    const findings = await Promise.race([stopped, experiment.run(trial)]);
    return lacking.size > 0 ? { leftOut: `needs ${[...lacking].join(', ')}`, ...findings } : findings;
  } finally {
    isOver = true;
    clearInterval(watchdog);
    signal?.removeEventListener('abort', interrupt);
    for (const line of lines) line.cut();
    await Promise.all(servers.map((server) => server.stop()));
    // If a server died, that is the news, and not what the experiment made of it.
    const death = servers.find((server) => server.failure)?.failure;
    await Promise.resolve(place?.end())
      .then(() => death && Promise.reject(death))
      .finally(() => {
        for (const wire of wires) wire.close();
        endTurn?.();
      });
  }
}
