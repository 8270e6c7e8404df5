/** The two threads that write files, seen from inside. Each keeps its writer, and the main thread calls its methods. */
import type { StoreMemory } from '../engine/store.js';
import { Disk, type Faults } from '../persistence/disk.js';
import { Durability } from '../persistence/durability.js';
import type { FileKind } from '../persistence/layout.js';
import { LogWriter } from '../persistence/log-writer.js';
import { flushOf } from '../persistence/posture.js';
import { SnapshotWriter } from '../persistence/snapshot-writer.js';
import { Doorbells, NO_THREAD } from '../sync/doorbells.js';
import { WakeEvent, Wakeups } from '../sync/wakeups.js';

export interface DiskThreadData {
  readonly kind: FileKind;
  readonly memory: StoreMemory;
  readonly faults: Faults | undefined;
}

export async function createWriter({ kind, memory, faults }: DiskThreadData): Promise<object> {
  const { settings } = memory.facts;
  const { journal } = memory.keyspace;
  const disk = await Disk.for(kind, faults);
  const doorbells = new Doorbells(memory.doorbells, NO_THREAD);
  const wakeups = new Wakeups(memory.wakeups, NO_THREAD, doorbells);
  if (kind === 'snapshot')
    return new SnapshotWriter(journal.keeper.pipe, disk, () => wakeups.signal(WakeEvent.Disk));
  const durability = new Durability(memory.durability);
  return new LogWriter(journal.pipe, disk, flushOf(settings), durability, () => {
    wakeups.signal(WakeEvent.Disk);
    for (let thread = 0; thread < settings.workers; thread++)
      if (durability.isHolding(thread)) doorbells.ring(thread);
  });
}

export function isOfTheDisk({ code }: NodeJS.ErrnoException): boolean {
  return code !== undefined && !code.startsWith('ERR_');
}
