/**
 * Loads a data directory into the store, on a heavy thread, before any command is served.
 *
 * Encodings are chosen afresh, which can change a score of -0 to 0 or the reverse, and eviction's counts of use start
 * again. Deadlines go by the system's clock, so setting it back can revive a key that had expired but was not removed.
 */
import { formatSize } from '../config/names.js';
import { Limit, Shortage } from '../keyspace/shortage.js';
import type { ApplierHost } from '../persistence/applier.js';
import type { Survey } from '../persistence/directory.js';
import { Gauge } from '../persistence/durability.js';
import { DataError } from '../persistence/errors.js';
import { readFrame } from '../persistence/file-reader.js';
import { type History, readHistory } from '../persistence/history.js';
import { Loader } from '../persistence/loader.js';
import { Contender } from '../sync/wakeups.js';
import { Counter } from '../telemetry/counters.js';
import { acquireForWriting, type Job } from './job.js';
import { Relief, type Room } from './room.js';
import type { Store } from './store.js';

export type Recovered = History | { readonly failure: string };

class DoesNotFit extends Error {}

function hostOf(store: Store, room: Room, finish: (job: Job) => void): ApplierHost {
  const { keyspace, locks, heap, thresholds, seniority } = store;
  const contender = new Contender(true);
  const locking = { contender, attempt: () => acquireForWriting(store, contender) };
  return {
    keyspace,
    locks,
    packing: thresholds.current,
    acquire() {
      finish(locking);
      if (contender.failures > 0) seniority.retire(contender);
    },
    makeRoom(attempt) {
      const { data } = heap;
      const shortage = new Shortage(
        Limit.Ceiling,
        locks.slots[0].namespace,
        data.refusedBytes,
        data.refusedBytes,
      );
      const overdrew = data.mayOverdraw;
      data.mayOverdraw = false;
      const made = room.make(shortage, attempt) === Relief.Made;
      if (overdrew && !made) {
        // Room compacts only to get under the ceiling, and the store may have been overdrawn when it stopped.
        store.isolation.leave();
        if (!room.compactor.squeeze()) throw new DoesNotFit();
      }
      // What fitted when it was written must load again, though it may now be laid out a little worse.
      data.mayOverdraw = overdrew || !made;
    },
  };
}

function whyNotFit({ facts: { settings }, counters, durability: { gauges } }: Store): string {
  const percent = Math.floor((100 * gauges[Gauge.LoadedBytes]) / gauges[Gauge.BytesToLoad]);
  return (
    `the data in ${settings.dir} does not fit under max-memory ${formatSize(settings.maxMemory)}, with when-full ` +
    `${settings.whenFull}: it ran out after ${counters.total(Counter.Keys)} keys, ${percent}% of the way through the ` +
    'files. Nothing on disk was changed. Raise max-memory, or choose a when-full that lets more be evicted'
  );
}

/** The files may go on to overwrite what they have created, so a guess is held to this many times the keys so far. */
const MOST_AHEAD = 16;
/** The memory that a byte of the files can take, with room to spare. */
const BYTES_PER_FILE_BYTE = 4;
const INDEX_BYTES_PER_KEY = 10;

/** Splitting buckets as they filled took a quarter of a load. Near the ceiling, a wrong guess could cost a key its room. */
function growIndexAhead({ keyspace: { index }, heap, durability: { gauges } }: Store): void {
  const leftBytes = gauges[Gauge.BytesToLoad] - gauges[Gauge.LoadedBytes];
  const factor = Math.min(gauges[Gauge.BytesToLoad] / gauges[Gauge.LoadedBytes], MOST_AHEAD);
  const records = index.size * factor;
  const isRoomy = heap.data.freeBytes() > BYTES_PER_FILE_BYTE * leftBytes + INDEX_BYTES_PER_KEY * records;
  index.expect(isRoomy ? records : 0);
}

export function recover(store: Store, room: Room, survey: Survey, finish: (job: Job) => void): Recovered {
  const { keyspace, isolation, heap, durability } = store;
  const loader = new Loader(hostOf(store, room, finish));
  const contender = new Contender(true);
  const files = [survey.snapshot, ...survey.segments].filter((file) => file !== undefined);
  const bytesBefore = new Map<string, number>();
  durability.gauges[Gauge.BytesToLoad] = files.reduce((sum, { path, sizeBytes }) => {
    bytesBefore.set(path, sum);
    return sum + sizeBytes;
  }, 0);
  try {
    return keyspace.replaying(() =>
      readHistory(survey, (frame) => {
        finish({ contender, attempt: () => isolation.enter(contender) });
        readFrame(frame, loader);
        loader.finishRun();
        keyspace.freeGarbage();
        durability.gauges[Gauge.LoadedBytes] = (bytesBefore.get(frame.path) as number) + frame.end;
        growIndexAhead(store);
      }),
    );
  } catch (error) {
    if (error instanceof DoesNotFit) return { failure: whyNotFit(store) };
    if (error instanceof DataError && error.problem !== 'newer') {
      return {
        failure: `${error.message}. Nothing on disk was changed. \`latchkey inspect\` shows what can be saved`,
      };
    }
    if (error instanceof DataError || (error as NodeJS.ErrnoException).syscall) {
      return { failure: (error as Error).message };
    }
    throw error;
  } finally {
    loader.release();
    heap.data.mayOverdraw = false;
    if (isolation.enter(contender)) keyspace.index.expect(0);
  }
}
