/** Every change to a data directory goes through here, between two calls of a hook with which tests inject faults. */
import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { FILE_MODE } from './directory.js';
import type { FileKind } from './layout.js';

type Action = 'open' | 'write' | 'sync' | 'rename' | 'sync-directory' | 'truncate' | 'remove';
type FaultPoint = `${FileKind}-${Action}`;

interface DiskStep {
  readonly point: FaultPoint;
  readonly path: string;
  /** The file's size once it is written or truncated, or how much of it a sync covers. */
  readonly sizeBytes?: number;
}

/** Either may throw, block or end the process. */
interface DiskHooks {
  before(step: DiskStep): void;
  after(step: DiskStep): void;
}

/** A module, imported by each thread that writes, whose default export makes DiskHooks from `data`. */
export interface Faults {
  readonly module: string;
  readonly data: unknown;
}

export interface OpenFile {
  readonly descriptor: number;
  readonly path: string;
}

const fdatasync = promisify(fs.fdatasync);

export class Disk {
  static async for(kind: FileKind, faults: Faults | undefined): Promise<Disk> {
    const loaded = faults && ((await import(faults.module)) as { default(data: unknown): DiskHooks });
    return new Disk(kind, loaded?.default(faults?.data));
  }

  constructor(
    readonly kind: FileKind,
    private readonly hooks?: DiskHooks,
  ) {}

  open(path: string, flags: 'w' | 'r+'): number {
    return this.run('open', path, undefined, () => fs.openSync(path, flags, FILE_MODE));
  }

  write({ descriptor, path }: OpenFile, data: Buffer, offset: number): void {
    this.run('write', path, offset + data.length, () => {
      for (let done = 0; done < data.length;) {
        done += fs.writeSync(descriptor, data, done, data.length - done, offset + done);
      }
    });
  }

  sync({ descriptor, path }: OpenFile, sizeBytes: number): void {
    this.run('sync', path, sizeBytes, () => fs.fdatasyncSync(descriptor));
  }

  async syncInBackground({ descriptor, path }: OpenFile, sizeBytes: number): Promise<void> {
    const step: DiskStep = { point: `${this.kind}-sync`, path, sizeBytes };
    this.hooks?.before(step);
    await fdatasync(descriptor);
    this.hooks?.after(step);
  }

  truncate({ descriptor, path }: OpenFile, sizeBytes: number): void {
    this.run('truncate', path, sizeBytes, () => fs.ftruncateSync(descriptor, sizeBytes));
  }

  rename(path: string, newPath: string): void {
    this.run('rename', path, undefined, () => fs.renameSync(path, newPath));
  }

  remove(path: string): void {
    this.run('remove', path, undefined, () => fs.rmSync(path, { force: true }));
  }

  /** Makes the names in it last. */
  syncDirectory(dir: string): void {
    this.run('sync-directory', dir, undefined, () => {
      const descriptor = fs.openSync(dir, 'r');
      try {
        fs.fsyncSync(descriptor);
      } finally {
        fs.closeSync(descriptor);
      }
    });
  }

  private run<Result>(
    action: Action,
    path: string,
    sizeBytes: number | undefined,
    act: () => Result,
  ): Result {
    if (this.hooks === undefined) return act();
    const step: DiskStep = { point: `${this.kind}-${action}`, path, sizeBytes };
    this.hooks.before(step);
    const result = act();
    this.hooks.after(step);
    return result;
  }
}
