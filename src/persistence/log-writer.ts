/**
 * The thread that appends the write log. Checksums and system calls are paid here, once for a batch of records.
 *
 * After a failed write or sync, nothing is known of the segment, and a second sync that succeeded would prove nothing.
 * Records are then dropped until a snapshot has replaced the log: `rotate` starts a segment under a temporary name,
 * and `restore` publishes it once the snapshot is safe.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Settings } from '../config/settings.js';
import { PipeOutlet, type RecordSink } from '../effects/pipe-outlet.js';
import { isAfter, type PipeMemory } from '../effects/pipe.js';
import type { Bytes } from '../protocol/bytes.js';
import type { Disk } from './disk.js';
import { type Durability, Fault, Gauge, steadyNowMs } from './durability.js';
import { FileWriter } from './file-writer.js';
import type { FileReport } from './history.js';
import { FrameFlag } from './layout.js';

/** Where the log goes on after recovery. */
interface LogStart {
  readonly dir: string;
  readonly lineage: string;
  readonly epoch: number;
  /** The segment of that epoch, if there is one. */
  readonly last: FileReport | undefined;
  /** The one before it, which is sealed. */
  readonly earlier: FileReport | undefined;
  /** Files that are no part of the data. */
  readonly litter: readonly string[];
}

/** Under `everysec`, a sync starts when a write is this old, which leaves the disk most of the second. */
const SYNC_AFTER_MS = 250;
/** Lets records gather, unless callers are waiting for them. */
const NAP_MS = 2;
const NO_PARITY = -1;

export class LogWriter implements RecordSink {
  private readonly outlet: PipeOutlet;
  private start!: LogStart;
  private file: FileWriter | undefined = undefined;
  /** The parity of records that belong before the segment's epoch. */
  private earlierParity = NO_PARITY;
  /** Every record sent before this time has been received. */
  private receivedAsOfMs = steadyNowMs();
  private syncing: Promise<void> | undefined = undefined;
  private syncTimer: NodeJS.Timeout | undefined = undefined;
  /** On a slow disk the next sync is due as each ends, so `catchUp` has to ask for a gap. */
  private wantsGap = false;
  private closed = false;
  /** The contents are being replaced. As after a failure, the files stay as they are until a snapshot replaces them. */
  private isSuspended = false;

  /** `announce` wakes whoever waits for room, for a sync, or to hear of a fault. */
  constructor(
    pipe: PipeMemory,
    private readonly disk: Disk,
    private readonly flush: Settings['flush'],
    private readonly durability: Durability,
    private readonly announce: () => void,
  ) {
    this.outlet = new PipeOutlet(pipe);
  }

  open(start: LogStart): void {
    const { disk } = this;
    const { dir, last, earlier, litter } = (this.start = start);
    // The process that renamed the snapshot may have died before it synced the name.
    disk.syncDirectory(dir);
    for (const path of litter) disk.remove(path);
    // Or before it synced a seal, without which nothing in the next segment could be read.
    if (earlier) FileWriter.reopen(disk, earlier.path, earlier.header, earlier.soundBytes).close();
    this.file = last
      ? FileWriter.reopen(disk, last.path, last.header, last.soundBytes)
      : this.create(start.epoch, true);
    this.durability.gauges[Gauge.SegmentBytes] = this.file.sizeBytes;
    void this.listen();
  }

  /**
   * Moves on to a new segment, ahead of a cut. `parity` is that of the epoch which is about to end. If it throws, the log
   * goes on as it was.
   */
  async rotate(epoch: number, parity: number): Promise<void> {
    await this.catchUp();
    const { file: old, durability } = this;
    const healthy = !durability.has(Fault.Log) && !this.isSuspended;
    const next = this.create(epoch, healthy);
    if (old && healthy) {
      this.guard(() => {
        old.seal();
        durability.gauges[Gauge.SealedBytes] += old.sizeBytes;
        this.markSafe(this.outlet.received, this.receivedAsOfMs);
      });
    }
    this.dropFile();
    if (healthy && durability.has(Fault.Log)) next.discard();
    else this.file = next;
    this.earlierParity = parity;
    durability.gauges[Gauge.SegmentBytes] = next.sizeBytes;
  }

  /** Makes all that has been sent safe now, whatever `flush` says. */
  async sync(): Promise<void> {
    await this.catchUp();
    if (this.file?.isTemporary === false) this.guard(() => this.file?.sync());
  }

  async suspend(): Promise<void> {
    await this.catchUp();
    if (!this.durability.has(Fault.Log) && !this.file?.isTemporary) this.guard(() => this.file?.vouch());
    this.dropFile();
    this.isSuspended = true;
  }

  /** After a snapshot of the segment's epoch has been published. */
  async restore(): Promise<void> {
    this.durability.gauges[Gauge.SealedBytes] = 0;
    if (!this.file?.isTemporary) return;
    await this.catchUp();
    this.guard(() => {
      if (this.file === undefined) return;
      this.file.publish();
      this.markSafe(this.outlet.received, this.receivedAsOfMs);
      this.durability.clear(Fault.Log);
      this.isSuspended = false;
    });
  }

  /** It waits for no record that is yet to arrive, since its thread may have died. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    clearTimeout(this.syncTimer);
    await this.syncing;
    this.receive();
    if (!this.durability.has(Fault.Log) && !this.outlet.isInRecord) this.guard(() => this.file?.vouch());
    this.dropFile();
    this.outlet.close();
  }

  take(bytes: Bytes, start: number, length: number, parity: number, continued: boolean): void {
    const flags =
      (parity === this.earlierParity ? FrameFlag.Earlier : 0) | (continued ? FrameFlag.Continued : 0);
    try {
      this.file?.append(bytes, start, length, flags);
    } catch (error) {
      this.fail(error as Error);
    }
  }

  private create(epoch: number, publish: boolean): FileWriter {
    const file = FileWriter.create(this.disk, this.start.dir, epoch, this.start.lineage);
    try {
      if (publish) file.publish();
    } catch (error) {
      file.discard();
      throw error;
    }
    return file;
  }

  private async listen(): Promise<void> {
    for (;;) {
      await this.outlet.rung();
      if (this.closed) return;
      this.receive();
      this.secure();
      this.announce();
      if (this.flush !== 'always') await sleep(NAP_MS);
    }
  }

  private receive(): void {
    const nowMs = steadyNowMs();
    if (this.outlet.drain(this)) this.receivedAsOfMs = nowMs;
    this.guard(() => this.file?.flush());
    if (this.file) this.durability.gauges[Gauge.SegmentBytes] = this.file.sizeBytes;
  }

  /** Until every record sent so far is written, none is half written, and no sync is under way. */
  private async catchUp(): Promise<void> {
    const { outlet } = this;
    const last = outlet.issued;
    for (;;) {
      this.wantsGap = true;
      await this.syncing;
      this.wantsGap = false;
      this.receive();
      this.announce();
      if (!isAfter(last, outlet.received) && !outlet.isInRecord) break;
      this.secure();
      await sleep(NAP_MS);
    }
    // Whatever the caller does next, what has been received must still be made safe.
    setImmediate(() => this.secure());
  }

  /** Makes what has been received safe, now or when it is due. */
  private secure(): void {
    const { file, durability, receivedAsOfMs } = this;
    const { received } = this.outlet;
    // Nothing is served from the new contents until they are safe, so no output need wait for them.
    if (this.isSuspended && !durability.has(Fault.Log)) return this.markSafe(received, receivedAsOfMs);
    if (!file || file.isTemporary || this.closed || this.syncing || received === durability.safeRecord)
      return;
    if (this.flush === 'everysec') return this.syncWhenDue(file);
    this.guard(() => {
      if (this.flush === 'always') file.sync();
      this.markSafe(received, receivedAsOfMs);
    });
  }

  private syncWhenDue(file: FileWriter): void {
    if (this.wantsGap) return;
    const { receivedAsOfMs } = this;
    const { received } = this.outlet;
    const dueInMs = this.durability.gauges[Gauge.LogSafeAsOfMs] + SYNC_AFTER_MS - steadyNowMs();
    if (dueInMs > 0) {
      this.syncTimer ??= setTimeout(() => {
        this.syncTimer = undefined;
        this.secure();
      }, dueInMs);
      return;
    }
    this.syncing = file
      .syncInBackground()
      .then(
        () => (this.file === file ? this.markSafe(received, receivedAsOfMs) : undefined),
        (error: Error) => this.fail(error),
      )
      .then(() => {
        this.syncing = undefined;
        this.secure();
      });
  }

  private markSafe(record: number, asOfMs: number): void {
    const { durability } = this;
    if (record === durability.safeRecord) return;
    durability.gauges[Gauge.LogSafeAsOfMs] = Math.max(asOfMs, durability.gauges[Gauge.LogSafeAsOfMs]);
    if (this.flush !== 'os') durability.gauges[Gauge.Syncs]++;
    durability.safeRecord = record;
    this.announce();
  }

  private guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fail(error as Error);
    }
  }

  private fail(error: Error): void {
    this.durability.fail(Fault.Log, `the write log failed: ${error.message}`);
    this.dropFile();
    this.announce();
  }

  private dropFile(): void {
    const { file, syncing } = this;
    this.file = undefined;
    // Its descriptor must not be used again while a sync may still reach it.
    if (syncing) void syncing.then(() => file?.discard());
    else file?.discard();
  }
}
