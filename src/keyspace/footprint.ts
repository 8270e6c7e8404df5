import type { Settings } from '../config/settings.js';
import { FEED_RING_BYTES } from '../effects/feed.js';
import { LOG_RING_BYTES } from './journal.js';
import { SNAPSHOT_RING_BYTES } from './keeper.js';

const MIB = 1024 * 1024;
/** What the process takes besides its data: measured on an empty server, with room for the threads' heaps to grow. */
const PROCESS_BYTES = 64 * MIB;
const THREAD_BYTES = 24 * MIB;

/** About what a full server has resident, before any connection's buffers. */
export function footprintBytes(settings: Settings, overdraftBytes: number): number {
  const { maxMemory, workers, heavyWorkers, persistence, channelHistory, historyMemory } = settings;
  const threads = workers + heavyWorkers;
  const forDisk = 2 * THREAD_BYTES + threads * (LOG_RING_BYTES + SNAPSHOT_RING_BYTES);
  const forReplication = 2 * THREAD_BYTES + threads * FEED_RING_BYTES + settings.replicaBacklog;
  // A primary outside a group cannot know whether a replica will come.
  const replicates = settings.replicaOf !== undefined || settings.group !== undefined;
  return (
    maxMemory +
    overdraftBytes +
    (channelHistory.length > 0 ? historyMemory : 0) +
    PROCESS_BYTES +
    threads * THREAD_BYTES +
    (persistence === 'none' ? 0 : forDisk) +
    (replicates ? forReplication : 0)
  );
}
