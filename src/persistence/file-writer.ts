import { randomInt } from 'node:crypto';
import { closeSync } from 'node:fs';
import { dirname } from 'node:path';
import { Bytes, copyBytes } from '../protocol/bytes.js';
import { pathOf, TEMPORARY } from './directory.js';
import type { Disk } from './disk.js';
import { encodeFileHeader, type FileHeader, finishFrame, FRAME_HEADER_BYTES, FrameFlag } from './layout.js';

/** Records are gathered into frames of up to this size. One that is larger has a frame to itself. */
const FRAME_BYTES = 512 * 1024;
/**
 * From the files that this thread has closed. A file outlives the young generation, and a writer makes so little other
 * garbage that a new buffer for each file would pile up until V8 counts 64 MiB of them.
 */
const spareFrames: Bytes[] = [];

/** Appends frames to one data file. After `close`, or after any method has thrown, only `close` and `discard` may be called. */
export class FileWriter {
  /** What the system has been given. */
  sizeBytes = 0;
  syncedBytes = 0;
  private readonly usualFrame = spareFrames.pop() ?? Bytes.allocate(FRAME_BYTES);
  private frame = this.usualFrame;
  private isClosed = false;
  private frameBytes = FRAME_HEADER_BYTES;
  private flags = 0;

  /** The file has a temporary name until `publish`. */
  static create(disk: Disk, dir: string, epoch: number, lineage: string): FileWriter {
    const path = pathOf(dir, disk.kind, epoch) + TEMPORARY;
    // No byte of the mark is zero, so the start of a frame never looks like a hole.
    const mark = (randomInt(2 ** 32) | 0x01010101) >>> 0;
    const header = { kind: disk.kind, epoch, createdMs: Date.now(), lineage, mark };
    const file = new FileWriter(disk, path, disk.open(path, 'w'), header);
    try {
      file.write(encodeFileHeader(header));
    } catch (error) {
      file.discard();
      throw error;
    }
    return file;
  }

  /** Cuts off whatever is past `soundBytes`, and syncs the rest, which a process that crashed may not have. */
  static reopen(disk: Disk, path: string, header: FileHeader, soundBytes: number): FileWriter {
    const file = new FileWriter(disk, path, disk.open(path, 'r+'), header);
    try {
      disk.truncate(file, soundBytes);
      file.sizeBytes = soundBytes;
      file.sync();
    } catch (error) {
      file.close();
      throw error;
    }
    return file;
  }

  private constructor(
    private readonly disk: Disk,
    public path: string,
    readonly descriptor: number,
    readonly header: FileHeader,
  ) {}

  get isTemporary(): boolean {
    return this.path.endsWith(TEMPORARY);
  }

  /** Adds whole effects: records, of which the last may go on in the next call if the flags say so. */
  append(source: Bytes, start: number, length: number, flags: number): void {
    const otherEpoch = ((flags ^ this.flags) & FrameFlag.Earlier) !== 0;
    // A record that is never finished is cut off by frames, so it shares none with a record before it.
    if (otherEpoch || flags & FrameFlag.Continued || this.frameBytes + length > FRAME_BYTES) this.flush();
    if (this.frameBytes + length > FRAME_BYTES) this.frame = Bytes.allocate(this.frameBytes + length);
    copyBytes(source, start, this.frame, this.frameBytes, length);
    this.frameBytes += length;
    this.flags = flags;
    if (flags & FrameFlag.Continued || this.frameBytes > FRAME_BYTES) this.flush();
  }

  /** Gives the system what has been appended. */
  flush(): void {
    if (this.frameBytes > FRAME_HEADER_BYTES) this.writeFrame(this.flags);
  }

  sync(): void {
    this.flush();
    this.disk.sync(this, this.sizeBytes);
    this.syncedBytes = this.sizeBytes;
  }

  /** Appending may go on meanwhile. */
  async syncInBackground(): Promise<void> {
    this.flush();
    const { sizeBytes } = this;
    await this.disk.syncInBackground(this, sizeBytes);
    this.syncedBytes = Math.max(this.syncedBytes, sizeBytes);
  }

  /** Syncs, and says so in an empty frame, so that no later damage to what is before it is taken for a torn tail. */
  vouch(): void {
    this.sync();
    this.writeFrame(0);
    this.sync();
  }

  seal(): void {
    this.flush();
    this.writeFrame(FrameFlag.Seal);
    this.sync();
  }

  /** Gives the file its real name, for good. */
  publish(): void {
    if (this.syncedBytes < this.sizeBytes) this.sync();
    const path = this.path.slice(0, -TEMPORARY.length);
    this.disk.rename(this.path, path);
    this.path = path;
    this.disk.syncDirectory(dirname(path));
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    spareFrames.push(this.usualFrame);
    closeSync(this.descriptor);
  }

  /** Gives up on the file after a failure, and removes it unless it has been published. */
  discard(): void {
    try {
      this.close();
      if (this.isTemporary) this.disk.remove(this.path);
    } catch {
      // The failure that led here is the one to report. The next snapshot or start removes what is left.
    }
  }

  private writeFrame(flags: number): void {
    const frame = this.frame.buffer.subarray(0, this.frameBytes);
    finishFrame(frame, this.header.mark, this.sizeBytes, flags, this.sizeBytes - this.syncedBytes);
    this.frameBytes = FRAME_HEADER_BYTES;
    this.frame = this.usualFrame;
    this.write(frame);
  }

  private write(data: Buffer): void {
    this.disk.write(this, data, this.sizeBytes);
    this.sizeBytes += data.length;
  }
}
