import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MODEL_NAMES } from '../../check/verdict.js';
import { type Experiment, REAL_MODELS, type Server, type Trial } from '../../experiment.js';
import type { Findings } from '../../findings.js';
import { Client, scaled } from '../clients.js';
import { readInfo } from '../info.js';
import { loneCaller, sharedCaller } from './callers.js';
import { Churn } from './churn.js';
import { Keys, record } from './record.js';
import { Verdicts } from './verdicts.js';
import type { Caller } from './workloads.js';

/** Under each of the two real models. `--scale 0.02` gives a short trial. */
const OPERATIONS = 5_000_000;
/** A round's history is checked and dropped before the next begins. */
const ROUND_OPERATIONS = 20_000;
const SHARED_CONNECTIONS = 6;
/** Frames this full keep system calls to a small share of the time. */
const CLIENTS_ON_EACH = 100;
/** These use WATCH and BLPOP, which need a connection to themselves. */
const LONE_CLIENTS = 4;
const CLIENTS = SHARED_CONNECTIONS * CLIENTS_ON_EACH + LONE_CLIENTS;
/** About three clients a key, since a search grows steeply with the operations that overlap. */
const KEYS_AT_ONCE = 200;
const MOST_STORED = 100_000;
/** No snapshot may fail, but none is loaded again here. */
const SNAPSHOT_INTERVAL_MS = 2000;
const SHORTEST_INTERVAL_MS = 100;

async function connectCallers(server: Server): Promise<Caller[]> {
  const callers: Caller[] = [];
  for (let i = 0; i < SHARED_CONNECTIONS; i++)
    callers.push(...new Array<Caller>(CLIENTS_ON_EACH).fill(sharedCaller(await server.connect())));
  while (callers.length < CLIENTS) callers.push(loneCaller(await server.connect(), true));
  return callers;
}

/** What INFO says went on, read after each round. */
class Background {
  expired = 0;
  snapshots = 0;
  readonly firstBuckets: number;
  mostBuckets = 0;

  constructor(info: string) {
    this.firstBuckets = readInfo(info, 'index_buckets');
  }

  /** A run that did not meet all three has not answered its question. */
  get lack(): string | undefined {
    if (this.expired === 0) return 'no key expired during the run';
    if (this.snapshots === 0) return 'no snapshot finished during the run';
    return this.mostBuckets > this.firstBuckets ? undefined : 'the index did not grow during the run';
  }

  note(info: string): void {
    if (!info.includes('rdb_last_bgsave_status:ok')) throw new Error('A snapshot failed');
    this.expired = readInfo(info, 'expired_keys');
    this.snapshots = readInfo(info, 'rdb_saves');
    this.mostBuckets = Math.max(this.mostBuckets, readInfo(info, 'index_buckets'));
  }
}

async function drive(trial: Trial, server: Server): Promise<Findings> {
  const callers = await connectCallers(server);
  const connection = await server.connect();
  const info = async (): Promise<string> => (await connection.call('INFO')) as string;
  const churn = new Churn(
    new Client(0, trial.prefix, connection),
    connection,
    trial.random('churn'),
    MOST_STORED,
  );
  const background = new Background(await info());
  const verdicts = MODEL_NAMES.map((model) => new Verdicts(model));
  const total = scaled(trial, OPERATIONS);
  const roundOperations = Math.min(ROUND_OPERATIONS, Math.ceil(total / verdicts.length));
  const startMs = performance.now();
  let rounds = 0;
  let mostResidentBytes = 0;

  for (let done = 0; done < total; done += roundOperations, rounds++) {
    const judged = verdicts[rounds % verdicts.length];
    const round = {
      model: judged.model,
      operations: Math.min(roundOperations, total - done),
      prefix: `${trial.prefix}${rounds}:`,
      keysAtOnce: KEYS_AT_ONCE,
      random: trial.random(rounds),
      hasVersions: true,
    };
    const violations = verdicts.reduce((sum, { anomaly }) => sum + anomaly.seen, 0);
    trial.progress(
      `${done.toLocaleString('en')} of ${total.toLocaleString('en')} operations, ${violations} violations`,
    );
    const keys = new Keys(round);
    let isOver = false;
    const keepChurning = async (): Promise<void> => {
      while (!isOver) await churn.step(keys);
    };
    const [history] = await Promise.all([
      record(round, callers, keys).finally(() => (isOver = true)),
      keepChurning(),
    ]);
    background.note(await info());
    judged.judge(history);
    await churn.retire(keys);
    mostResidentBytes = Math.max(mostResidentBytes, process.memoryUsage.rss());
  }

  const anomalies = [...verdicts.map(({ anomaly }) => anomaly), ...churn.anomalies];
  return {
    anomalies: anomalies.map((anomaly) => ({ ...anomaly, undecided: anomaly.undecided ?? background.lack })),
    measures: [
      { name: 'Checked', unit: 'operations', value: verdicts.reduce((sum, it) => sum + it.operations, 0) },
      { name: 'Histories', unit: 'rounds', value: rounds },
      { name: 'Other traffic', unit: 'commands', value: churn.commands },
      { name: 'Expired (expired_keys)', unit: 'keys', value: background.expired },
      { name: 'Snapshots (rdb_saves)', unit: 'snapshots', value: background.snapshots },
      { name: 'Index at the start (index_buckets)', unit: 'buckets', value: background.firstBuckets },
      { name: 'Index at its largest (index_buckets)', unit: 'buckets', value: background.mostBuckets },
      { name: 'Time, with checking', unit: 's', value: (performance.now() - startMs) / 1000 },
      { name: "The lab's largest footprint", unit: 'MiB', value: Math.round(mostResidentBytes / 2 ** 20) },
    ],
    histories: verdicts.flatMap((it) => it.invalidHistories),
    notes: [
      `${CLIENTS} clients on ${SHARED_CONNECTIONS + LONE_CLIENTS} connections take the five workloads in turn. Another client ` +
        'stores and deletes keys, lets keys expire, and changes the lifetimes of those in use. Only an invalid history is kept.',
    ],
  };
}

export const longRun: Experiment = {
  name: 'long-run',
  question:
    'Do 10 million operations check clean while keys expire, the index grows and snapshots are taken?',
  models: REAL_MODELS,
  inTour: false,
  async run(trial) {
    const dir = mkdtempSync(join(tmpdir(), 'latchkey-lab-'));
    const removeDir = (): void => rmSync(dir, { recursive: true, force: true });
    // A trial that is interrupted never gets to its `finally`.
    process.once('exit', removeDir);
    try {
      const intervalMs = Math.max(
        SHORTEST_INTERVAL_MS,
        Math.min(SNAPSHOT_INTERVAL_MS, scaled(trial, SNAPSHOT_INTERVAL_MS)),
      );
      const server = await trial.startServer({
        dir,
        persistence: 'snapshot',
        snapshotInterval: `${intervalMs}ms`,
      });
      return await drive(trial, server).finally(() => server.stop());
    } finally {
      process.off('exit', removeDir);
      removeDir();
    }
  },
};
