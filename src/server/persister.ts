/** The main thread's part in persistence: it holds the directory, recovers from it, and closes it in order. */
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Logger } from 'pino';
import type { Settings } from '../config/settings.js';
import type { Recovered } from '../engine/recovery.js';
import type { Store, StoreMemory } from '../engine/store.js';
import { DIRECTORY_MODE, lockDirectory, type Survey, surveyDirectory } from '../persistence/directory.js';
import { Disk, type Faults } from '../persistence/disk.js';
import { Fault, Gauge, steadyNowMs } from '../persistence/durability.js';
import { FIRST_EPOCH, type History } from '../persistence/history.js';
import { LINEAGE_BYTES } from '../persistence/layout.js';
import { forgetLineage, readLineage, writeLineage } from '../persistence/lineage.js';
import { logsWrites, takesSnapshots } from '../persistence/posture.js';
import { CommandError } from '../protocol/errors.js';
import { Wholeness } from '../standing/standing.js';
import { Counter } from '../telemetry/counters.js';
import { DiskError, DiskPool } from './disk-pool.js';
import { type Crew, type Place, Snapshotter } from './snapshotter.js';
import type { Workers } from './workers.js';

const PROGRESS_EVERY_MS = 1000;

interface Claim {
  readonly survey: Survey;
  readonly release: () => void;
}

/** Takes the data directory, before anything else is started. Undefined if there is no persistence. */
export function claimDirectory({ dir, persistence }: Settings): Claim | undefined {
  if (dir === undefined) return undefined;
  try {
    return persistence === 'none' ? checkUnused(dir) : claim(dir);
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    throw syscall
      ? new Error(`cannot use ${dir} as the data directory: ${message}`, { cause: error })
      : error;
  }
}

/** Running beside the files would serve none of their data, and a later start with persistence would bring it back. */
function checkUnused(dir: string): undefined {
  const survey = existsSync(dir) ? surveyDirectory(dir) : undefined;
  if (!survey?.snapshot && !survey?.segments.length) return undefined;
  throw new Error(
    `${dir} holds data, and persistence is none. Choose another persistence to load it, or else move it away or leave dir unset`,
  );
}

function claim(dir: string): Claim {
  const created = mkdirSync(dir, { recursive: true, mode: DIRECTORY_MODE });
  // Each new level's name is in the one above it.
  for (let level = dir; created !== undefined && level.length >= created.length; level = dirname(level))
    new Disk('log').syncDirectory(dirname(level));
  const release = lockDirectory(dir);
  try {
    return { survey: surveyDirectory(dir), release };
  } catch (error) {
    release();
    throw error;
  }
}

export class Persister {
  /** What recovery found that the operator should know. Each has been logged. */
  readonly warnings: string[] = [];
  private lineage: string | undefined = undefined;
  /** The files are of other contents than the memory, and stay so until `adoptCopy`. */
  isSuspended = false;
  private hired: Crew | undefined = undefined;
  private snapshotter: Snapshotter | undefined = undefined;

  constructor(
    private readonly claim: Claim,
    private readonly memory: StoreMemory,
    private readonly store: Store,
    private readonly workers: Workers,
    private readonly log: Logger,
    private readonly faults: Faults | undefined,
  ) {}

  /** The disk's threads start at first use, beside the loading and not ahead of it. */
  private get crew(): Crew {
    const { memory, workers, faults } = this;
    return (this.hired ??= {
      workers,
      logWriter: new DiskPool({ kind: 'log', memory, faults }, workers.fail),
      snapshotWriter: new DiskPool({ kind: 'snapshot', memory, faults }, workers.fail),
    });
  }

  /** The caller then ends the store's loading. */
  async recover(): Promise<void> {
    const { store, log } = this;
    const { counters, durability } = store;
    const { dir } = this.claim.survey;
    const startMs = steadyNowMs();
    const history = await this.load();
    try {
      const place = await this.openLog(history);
      this.snapshotter = new Snapshotter(store, this.crew, place, log);
      const evicted = counters.total(Counter.Evicted);
      if (evicted > 0) {
        this.warn(`${evicted} keys were evicted while loading, to fit under max-memory`);
        // The files still hold them, and the log would not say if a caller deleted one, since it is absent.
        await this.snapshotter.take('to record what loading evicted');
      }
    } catch (error) {
      throw error instanceof DiskError
        ? new Error(`cannot write to the data directory ${dir}: ${error.message}`)
        : error;
    }
    durability.gauges[Gauge.LogSafeAsOfMs] = durability.gauges[Gauge.SnapshotSafeAsOfMs] = steadyNowMs();
    if (counters.total(Counter.Keys) === 0) forgetLineage(dir);
    else this.loadLineage(dir);
    const tookMs = Math.round(steadyNowMs() - startMs);
    log.info(
      { dir, keys: counters.total(Counter.Keys), bytes: durability.gauges[Gauge.BytesToLoad], tookMs },
      'loaded',
    );
  }

  /** For a caller. Rejects with a CommandError. */
  async save(): Promise<void> {
    try {
      await this.snapshotter?.take('asked for');
    } catch (error) {
      throw error instanceof DiskError
        ? new CommandError('ERR', `the snapshot failed: ${error.message}`)
        : error;
    }
  }

  startSaving(): void {
    void this.snapshotter?.take('asked for');
  }

  /** Of the data on disk. */
  storedLineage(): string | undefined {
    return this.lineage;
  }

  keepLineage(lineage: string): void {
    try {
      if (this.lineage !== lineage) writeLineage(this.claim.survey.dir, lineage);
      this.lineage = lineage;
    } catch (error) {
      this.log.warn({ cause: (error as Error).message }, 'could not write the lineage file');
    }
  }

  /** For a store that is torn, before a copy is loaded into it. */
  async suspend(): Promise<void> {
    this.isSuspended = true;
    await this.snapshotter?.settled();
    await this.crew.logWriter.call('suspend');
  }

  /** Replaces the files with the copy. If that fails, it is a failure of the log, which later snapshots try to mend. */
  async adoptCopy(lineage: string): Promise<void> {
    const { durability, standing } = this.store;
    try {
      await this.snapshotter?.take('to keep the copy');
    } catch (error) {
      if (!(error instanceof DiskError)) throw error;
      if (standing.wholeness === Wholeness.Torn) return;
      durability.fail(Fault.Log, `the copy could not be saved: ${error.message}`);
    }
    this.isSuspended = false;
    this.keepLineage(lineage);
  }

  /** Resolves once the log has all changes so far. If `wholly`, they are then as safe as any. Rejects if the disk has failed. */
  async makeDurable(wholly: boolean): Promise<void> {
    const { durability, facts } = this.store;
    if (wholly && (!logsWrites(facts.settings) || facts.settings.flush === 'os'))
      await this.snapshotter?.take('to keep imported slots');
    await this.crew.logWriter.call('sync');
    durability.checkWritable();
  }

  /** Once no command runs any more, and while the heavy pool still does. Rejects if some write is not safe. */
  async finish(): Promise<void> {
    const { snapshotter } = this;
    const { durability, facts } = this.store;
    if (snapshotter === undefined || durability.loading) return snapshotter?.stop();
    await snapshotter.stop();
    const isDue = takesSnapshots(facts.settings) || durability.has(Fault.Log);
    const saved =
      isDue &&
      (await snapshotter.take('to stop').then(
        () => true,
        () => false,
      ));
    await this.crew.logWriter.call('close');
    if (saved || durability.cause === undefined) return;
    throw new Error(`the latest writes may not be on disk, because ${durability.cause}`);
  }

  /** After a thread has died. Memory may be half written, so no snapshot is taken. The log has only whole records. */
  async halt(): Promise<void> {
    void this.snapshotter?.stop();
    await this.crew.logWriter.call('close').catch(() => {});
    this.store.durability.fail(Fault.Log, 'the server has failed');
  }

  async release(): Promise<void> {
    await Promise.all([this.hired?.logWriter.destroy(), this.hired?.snapshotWriter.destroy()]);
    this.claim.release();
  }

  private async load(): Promise<History> {
    const { survey } = this.claim;
    const { durability, counters } = this.store;
    const timer = setInterval(() => {
      const { [Gauge.LoadedBytes]: loadedBytes, [Gauge.BytesToLoad]: totalBytes } = durability.gauges;
      const percent = Math.floor((100 * loadedBytes) / (totalBytes || 1));
      this.log.info({ percent, loadedBytes, totalBytes, keys: counters.total(Counter.Keys) }, 'loading');
    }, PROGRESS_EVERY_MS);
    const { workers } = this.crew;
    const loading = Promise.race([workers.runTask({ kind: 'recover', survey }), workers.failed]);
    const recovered = (await loading.finally(() => clearInterval(timer))).recovered as Recovered;
    if ('failure' in recovered) throw new Error(recovered.failure);
    return recovered;
  }

  private async openLog({ snapshot, segments, unused }: History): Promise<Place> {
    const { dir, obsolete, temporary } = this.claim.survey;
    const { gauges } = this.store.durability;
    const last = segments.at(-1);
    const newest = last ?? snapshot;
    const lineage = newest?.header.lineage ?? randomBytes(LINEAGE_BYTES).toString('hex');
    const place = { dir, lineage, epoch: newest?.epoch ?? FIRST_EPOCH };
    const litter = [...obsolete, ...temporary, ...(unused ? [unused] : [])].map(({ path }) => path);
    await this.crew.logWriter.call('open', { ...place, last, earlier: segments.at(-2), litter });
    if (last && last.soundBytes < last.sizeBytes) {
      const tornBytes = last.sizeBytes - last.soundBytes;
      this.warn(`cut a torn tail of ${tornBytes} bytes off ${last.path} at offset ${last.soundBytes}`);
    }
    if (snapshot && !last) this.warn(`no log follows ${snapshot.path}, so the data is as of that snapshot`);
    gauges[Gauge.SnapshotBytes] = snapshot?.sizeBytes ?? 0;
    gauges[Gauge.SealedBytes] = segments.slice(0, -1).reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    return place;
  }

  /** Data with no lineage passes for new, so no replica gives up its keys for it. */
  private loadLineage(dir: string): void {
    try {
      this.lineage = readLineage(dir);
    } catch (error) {
      this.warn(
        `cannot read the lineage file: ${(error as Error).message}. The data passes for unrelated to any other node's. ` +
          'Copy the file from another node that has this data, or send REPLICAOF to the replica',
      );
    }
  }

  private warn(warning: string): void {
    this.warnings.push(warning);
    this.log.warn(warning);
  }
}
