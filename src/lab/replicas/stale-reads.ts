import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, connectClients, type Exchange, scaled } from '../anomalies/clients.js';
import { Tally } from '../anomalies/tally.js';
import { type Experiment, type Trial } from '../experiment.js';
import type { Anomaly, Measure } from '../findings.js';
import { checkCaughtUp, follow, LINK_NOTE, LINKS, PATIENCE_MS, percentile } from './link.js';

const CLIENTS = 4;
const READS_EACH = 40;
const POLL_MS = 1;

/** One client's two connections. */
interface Session {
  readonly primary: Client;
  readonly replica: Client;
  /** The last value that it gave its key. */
  written: number;
}

interface Way {
  readonly name: string;
  readonly unguarded?: boolean;
  /** The write comes first, and the read last. */
  writeThenRead(session: Session, key: string, value: string): Promise<Exchange[]>;
}

const WAYS: Way[] = [
  {
    name: 'plain GET',
    unguarded: true,
    writeThenRead: async ({ primary, replica }, key, value) => [
      await primary.call('SET', key, value),
      await replica.call('GET', key),
    ],
  },
  {
    name: 'REPLAWAIT, GET',
    async writeThenRead({ primary, replica }, key, value) {
      const write = await primary.pipeline([['SET', key, value], ['REPLPOSITION']]);
      const wait = await replica.call('REPLAWAIT', write.reply[1] as string, PATIENCE_MS);
      checkCaughtUp(wait.reply);
      return [write, wait, await replica.call('GET', key)];
    },
  },
];

/** When the replica was first seen to have the value. */
async function shownAtMs(replica: Client, key: string, value: string): Promise<number> {
  for (const deadlineMs = performance.now() + PATIENCE_MS; ; await sleep(POLL_MS)) {
    const { reply, endMs } = await replica.call('GET', key);
    if (reply === value) return endMs;
    if (endMs > deadlineMs) throw new Error(`A write did not reach the replica in ${PATIENCE_MS / 1000} s`);
  }
}

function percentiles(name: string, samplesMs: readonly number[]): Measure[] {
  return [50, 99].map((rank) => ({
    name: `${name}: p${rank}`,
    unit: 'ms',
    value: percentile(samplesMs, rank),
  }));
}

async function race(
  trial: Trial,
  sessions: readonly Session[],
  way: Way,
  tally: Tally,
): Promise<{ readsMs: number[]; delaysMs: number[] }> {
  const readsMs: number[] = [];
  const delaysMs: number[] = [];
  const run = async (session: Session): Promise<void> => {
    const key = `${trial.prefix}key:${session.primary.number}`;
    for (let left = scaled(trial, READS_EACH); left > 0; left--) {
      const value = String(++session.written);
      const exchanges = await way.writeThenRead(session, key, value);
      const [write, read] = [exchanges[0], exchanges[exchanges.length - 1]];
      const isStale = read.reply !== value;
      tally.chances++;
      if (isStale)
        tally.see(
          'The primary acknowledged a write, and the same client then missed it on the replica.',
          exchanges,
        );
      readsMs.push(read.endMs - write.endMs);
      delaysMs.push((isStale ? await shownAtMs(session.replica, key, value) : read.endMs) - write.endMs);
    }
  };
  await Promise.all(sessions.map(run));
  return { readsMs, delaysMs };
}

export const staleReads: Experiment = {
  name: 'stale-reads',
  question:
    'How often does a replica miss the write that a client has just made, and what does waiting for it cost?',
  models: ['per-entry'],
  async run(trial) {
    const [primary, replica] = await Promise.all([trial.startServer(), trial.startServer()]);
    const [writers, readers] = [
      await connectClients(trial, CLIENTS, primary),
      await connectClients(trial, CLIENTS, replica),
    ];
    const sessions = writers.map((writer, at) => ({ primary: writer, replica: readers[at], written: 0 }));
    const [leader, follower] = [await primary.connect(), await replica.connect()];
    const anomalies: Anomaly[] = [];
    const measures: Measure[] = [];
    for (const link of LINKS) {
      await follow(leader, follower, await link.open(primary));
      for (const way of WAYS) {
        const name = `${way.name}, ${link.name}`;
        trial.progress(name);
        const tally = new Tally(`Stale read: ${name}`, 'reads', way.unguarded);
        const { readsMs, delaysMs } = await race(trial, sessions, way, tally);
        anomalies.push(tally.anomaly);
        if (way.unguarded) measures.push(...percentiles(`Time until a write shows, ${link.name}`, delaysMs));
        measures.push(...percentiles(`Time for ${name}`, readsMs));
      }
    }
    const notes = [
      `${CLIENTS} clients each write a key of their own on the primary, and read it on the replica as soon as the write is ` +
        `acknowledged. After a stale read the client asks again every ${POLL_MS} ms, so the time until a write shows errs high by about that much.`,
      LINK_NOTE,
    ];
    return { anomalies, measures, notes };
  },
};
