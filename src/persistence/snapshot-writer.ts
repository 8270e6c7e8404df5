/** The thread that writes snapshots. It has no part in the walk, so whoever saves an entry can wait for it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { PipeOutlet, type RecordSink } from '../effects/pipe-outlet.js';
import type { PipeMemory } from '../effects/pipe.js';
import type { Bytes } from '../protocol/bytes.js';
import { surveyDirectory } from './directory.js';
import type { Disk } from './disk.js';
import { FileWriter } from './file-writer.js';
import { FrameFlag } from './layout.js';

/** One sync of a whole large file would hold up the log's syncs behind it. */
const SYNC_EVERY_BYTES = 8 * 1024 * 1024;
const NAP_MS = 1;

export class SnapshotWriter implements RecordSink {
  private readonly outlet: PipeOutlet;
  private file: FileWriter | undefined = undefined;
  /** After one, what is sent is dropped, so that the walk can still finish. */
  private failure: Error | undefined = undefined;
  private syncing: Promise<void> | undefined = undefined;

  /** `announce` wakes whoever waits for room. */
  constructor(
    pipe: PipeMemory,
    private readonly disk: Disk,
    private readonly announce: () => void,
  ) {
    this.outlet = new PipeOutlet(pipe);
    void this.listen();
  }

  /** Before the cut. */
  open(dir: string, epoch: number, lineage: string): void {
    this.failure = undefined;
    this.file = FileWriter.create(this.disk, dir, epoch, lineage);
  }

  /** Instead of the cut, or of `finish`. */
  async abandon(): Promise<void> {
    while (!this.outlet.drain(this)) await sleep(NAP_MS);
    await this.syncing;
    this.file?.discard();
    this.file = undefined;
  }

  /** After the walk. Returns the file's size. If it throws, the files that were there before still serve. */
  async finish(): Promise<number> {
    const file = this.file as FileWriter;
    while (!this.outlet.drain(this)) await sleep(NAP_MS);
    this.announce();
    this.file = undefined;
    await this.syncing;
    try {
      if (this.failure) throw this.failure;
      file.seal();
      file.publish();
      return file.sizeBytes;
    } finally {
      file.discard();
    }
  }

  /** Removes the files that the latest snapshot has replaced. */
  removeObsolete(dir: string): void {
    const { snapshot, obsolete, temporary } = surveyDirectory(dir);
    const abandoned = temporary.filter(({ epoch }) => epoch < (snapshot?.epoch ?? 0));
    for (const { path } of [...obsolete, ...abandoned]) this.disk.remove(path);
  }

  take(bytes: Bytes, start: number, length: number, _parity: number, continued: boolean): void {
    try {
      if (!this.failure) this.file?.append(bytes, start, length, continued ? FrameFlag.Continued : 0);
    } catch (error) {
      this.failure = error as Error;
    }
  }

  private async listen(): Promise<void> {
    for (;;) {
      await this.outlet.rung();
      this.outlet.drain(this);
      this.announce();
      this.syncIfDue();
      await sleep(NAP_MS);
    }
  }

  private syncIfDue(): void {
    const { file } = this;
    if (!file || this.failure || this.syncing || file.sizeBytes - file.syncedBytes < SYNC_EVERY_BYTES) return;
    this.syncing = file
      .syncInBackground()
      .catch((error: Error) => void (this.failure ??= error))
      .then(() => (this.syncing = undefined));
  }
}
