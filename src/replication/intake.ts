import { BadEffect } from '../effects/reader.js';
import type { Store } from '../engine/store.js';
import type { Slice } from '../protocol/bytes.js';
import { Reading } from '../standing/progress.js';
import { Wholeness } from '../standing/standing.js';
import { Counter } from '../telemetry/counters.js';
import { type Frame, FrameKind } from './frame.js';
import { Link, LinkError } from './link.js';
import { type Receiver, RUN_RECORDS } from './receiver.js';
import { RecordKeys } from './record-keys.js';
import type { Applied } from './relay.js';
import type { Wish } from './stream.js';

/** A primary sends no more than its window ahead. This is for what is not one. */
const MAX_EARLY_BYTES = 2 ** 30;
const LARGE_RECORD_BYTES = 64 * 1024;

/** Room is made before each run, and a large record may count on what those before it have freed. */
function joinsRun(part: RecordKeys | Slice | undefined): boolean {
  return part instanceof RecordKeys && part.sizeBytes < LARGE_RECORD_BYTES;
}

/** One stream that this node takes. Its frames wait from the greeting until `start`, while the main thread makes ready. */
export class Intake {
  readonly link: Link;
  private greeting: string | undefined = undefined;
  private early: Frame[] | undefined = [];
  private isCopied = false;
  private offset = -1;
  /** The frames of a record that is not yet complete. */
  private unfinished: Frame[] = [];
  private heldBytes = 0;
  private waiting: (() => void)[] = [];

  constructor(
    private readonly store: Store,
    private readonly receiver: Receiver,
    private readonly toRelay: (applied: Applied) => void,
    private readonly kind: Wish['kind'],
    url: string,
    request: string,
  ) {
    this.link = new Link(store.facts.settings, url, request, (frame) => this.take(frame));
  }

  async greeted(): Promise<string> {
    await this.until(() => this.greeting !== undefined);
    return this.greeting as string;
  }

  start(resumes: boolean): void {
    const { early = [], link } = this;
    this.early = undefined;
    this.heldBytes = 0;
    this.isCopied = resumes;
    if (resumes) this.offset = this.store.progress.readings[Reading.Offset];
    else if (this.kind === 'replica') link.guard(() => this.receiver.flush());
    for (const frame of early) link.guard(() => this.take(frame));
    this.receiver.rest();
  }

  /** Resolves once the copy is complete, and all up to the offset has been applied. */
  reach(offset: number): Promise<void> {
    return this.until(() => this.isCopied && this.offset >= offset);
  }

  private async until(isMet: () => boolean): Promise<void> {
    let wake = (): void => {};
    void this.link.ended.then(() => wake());
    while (!isMet()) {
      if (this.link.isEnded) throw new LinkError(await this.link.ended);
      await new Promise<void>((resolve) => this.waiting.push((wake = resolve)));
    }
  }

  private take(frame: Frame): void {
    if ((frame.kind === FrameKind.Greeting) === (this.greeting !== undefined))
      throw new BadEffect('it does not have one greeting, at its start');
    if (this.greeting === undefined) {
      this.greeting = frame.items().at(0)?.data.text() ?? '';
      this.link.confirm(frame, -1);
    } else if (this.early) {
      this.hold(this.early, frame, MAX_EARLY_BYTES);
    } else {
      try {
        this.takeChanges(frame);
      } finally {
        this.receiver.rest();
      }
    }
    for (const wake of this.waiting.splice(0)) wake();
  }

  private hold(frames: Frame[], frame: Frame, limitBytes: number): void {
    frames.push(frame);
    this.heldBytes += frame.data.length;
    if (this.heldBytes > limitBytes) throw new LinkError('it sent a record that is too large for this node');
  }

  private takeChanges(frame: Frame): void {
    const { store, kind } = this;
    if (frame.offset < this.offset) throw new BadEffect('its offsets go back');
    // A transaction can write the whole store a few times over.
    const limitBytes = Math.max(4 * store.facts.settings.maxMemory, MAX_EARLY_BYTES);
    if (frame.continued && !frame.isEmpty) this.hold(this.unfinished, frame, limitBytes);
    else if (!frame.isEmpty || this.unfinished.length === 0) this.advance(frame);
    if (kind === 'replica') {
      const { readings } = store.progress;
      readings[Reading.HeardMs] = Date.now();
      readings[Reading.DelayMs] = readings[Reading.HeardMs] - frame.sentMs;
    }
    this.link.confirm(frame, kind === 'replica' && store.standing.isWhole ? this.offset : -1);
  }

  private advance(frame: Frame): void {
    const { store, kind, unfinished } = this;
    const { progress, standing, keyspace } = store;
    const isNews = !frame.isEmpty || frame.offset !== this.offset;
    this.unfinished = [];
    this.heldBytes = 0;
    this.apply(
      frame,
      unfinished.flatMap((it) => it.items().map(({ data }) => data)),
    );
    this.offset = frame.offset;
    const completes = frame.kind === FrameKind.Copied && !this.isCopied;
    this.isCopied ||= completes;
    if (kind !== 'replica' || !this.isCopied) return;
    progress.readings[Reading.Offset] = frame.offset;
    if (completes) {
      this.toRelay(frame.offset);
      standing.wholeness = keyspace.recorder.persists ? Wholeness.Unsaved : Wholeness.Whole;
    } else if (isNews) {
      // A message's buffer may be part of a larger one, all of which would be posted.
      for (const { data } of [...unfinished, frame]) this.toRelay(new Uint8Array(data));
    }
    progress.announce();
  }

  /** The whole frame is read before any of it is applied. */
  private apply(frame: Frame, earlier: Slice[]): void {
    const { receiver, kind } = this;
    const { readings } = this.store.progress;
    const keysBefore = this.store.counters.share(Counter.Keys);
    const parts = frame.items().map(({ isBroadcast, data }, i) => {
      if (isBroadcast && i === 0 && earlier.length > 0) throw new BadEffect('a broadcast is inside a record');
      const part = isBroadcast ? data : new RecordKeys(i === 0 ? [...earlier, data] : [data]);
      if (part instanceof RecordKeys && (kind === 'broadcasts' || (kind === 'slots' && part.flushes)))
        throw new BadEffect('it has changes that were not asked for');
      return part;
    });
    let run: RecordKeys[] = [];
    try {
      for (const [i, part] of parts.entries()) {
        if (part instanceof RecordKeys) run.push(part);
        else receiver.broadcast(part);
        if (run.length === 0 || (run.length < RUN_RECORDS && joinsRun(parts[i + 1]))) continue;
        receiver.apply(run);
        run = [];
      }
    } catch (error) {
      // Its offset is somewhere inside the frame, which is no place to resume from.
      if (kind === 'replica') this.store.standing.wholeness = Wholeness.Torn;
      throw error;
    }
    if (kind === 'slots')
      readings[Reading.ImportedKeys] += this.store.counters.share(Counter.Keys) - keysBefore;
  }
}
