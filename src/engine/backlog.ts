import { Batch } from '../protocol/batch.js';

/** Small frames share a batch up to this size, since a batch has some fixed cost. */
const SHARED_BATCH_BYTES = 256 * 1024;
const BATCH_OVERHEAD_BYTES = 1024;

/**
 * This thread's emptied batches. Every frame that outlasts its turn needs one, and a new one grows through a dozen buffers:
 * frames of 64 HSETs left 25 MB of those in the C heap, which does not shrink.
 */
const spares: Batch[] = [];
const MOST_SPARES = 64;
const LARGEST_SPARE_BYTES = 32 * 1024;

/** The requests that a connection has sent and that cannot run yet, in order. */
export class Backlog {
  sizeBytes = 0;
  private readonly batches: Batch[] = [];
  /** For each batch, its first request that has not run. */
  private readonly positions: number[] = [];

  get first(): Batch | undefined {
    return this.batches[0];
  }

  get next(): number {
    return this.positions[0];
  }

  get isEmpty(): boolean {
    return this.batches.length === 0;
  }

  /** Copies the requests from `from` on. */
  add(source: Batch, from: number): void {
    let batch = this.batches.at(-1);
    if (batch === undefined || batch.format !== source.format || batch.sizeBytes > SHARED_BATCH_BYTES) {
      // A spare may be larger than `sizeBytes` counts it, so a connection gets one at most.
      batch = (this.isEmpty && spares.pop()) || new Batch();
      batch.format = source.format;
      this.batches.push(batch);
      this.positions.push(0);
      this.sizeBytes += BATCH_OVERHEAD_BYTES;
    }
    this.sizeBytes -= batch.sizeBytes;
    for (let request = from; request < source.count; request++) batch.append(source, request);
    this.sizeBytes += batch.sizeBytes;
  }

  /** The batch is the backlog's from now on. */
  prepend(batch: Batch): void {
    this.batches.unshift(batch);
    this.positions.unshift(0);
    this.sizeBytes += batch.sizeBytes + BATCH_OVERHEAD_BYTES;
  }

  clear(): void {
    this.batches.length = this.positions.length = this.sizeBytes = 0;
  }

  advanceTo(request: number): void {
    this.positions[0] = request;
    if (request < this.batches[0].count) return;
    const batch = this.batches.shift() as Batch;
    this.positions.shift();
    this.sizeBytes -= batch.sizeBytes + BATCH_OVERHEAD_BYTES;
    if (spares.length === MOST_SPARES || batch.capacityBytes > LARGEST_SPARE_BYTES) return;
    batch.clear();
    spares.push(batch);
  }
}
