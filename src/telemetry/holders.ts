/**
 * Who holds which locks now. A thread runs one thing at a time, so each has one notice. Keys are copied into it, and a
 * reader of those touches no entry, bucket or gate.
 *
 * Copying would add an eighth to a SET. So for holds of one key, a serving thread puts up a brief notice once for its
 * turn, and changes only `work` and `hash` in it. The reader looks that entry up, and its lock word says if it is held.
 *
 *   4    work        the command's place in the table, or a Duty
 *   8    keyCount    of which the first MAX_REPORTED_KEYS are here, or BRIEF
 *   12   hash        of a brief notice's key
 *   16   sinceUs
 *   24   clientId    or 0
 *   32   keyspaceUs  when it took the whole keyspace, or 0. One store, made whether the notice is up or down
 *   40   nameLength
 *   44   name        the client's, up to NAME_BYTES
 *   ..   keys        each its whole length, then its first MAX_REPORTED_KEY_BYTES
 */
import { Bytes, copyBytes } from '../protocol/bytes.js';
import { MAX_REPORTED_KEY_BYTES, MAX_REPORTED_KEYS } from '../protocol/limits.js';
import { Duty } from '../sync/lock-word.js';
import { monotonicUs } from '../sync/spin-meter.js';
import type { ClientLabel } from '../sync/wakeups.js';
import { Notice } from './notice.js';

const enum Field {
  Work = 4,
  KeyCount = 8,
  Hash = 12,
  SinceUs = 16,
  ClientId = 24,
  KeyspaceUs = 32,
  NameLength = 40,
  Name = 44,
}

const NAME_BYTES = 128;
const KEYS_AT = Field.Name + NAME_BYTES;
const KEY_STRIDE = 4 + MAX_REPORTED_KEY_BYTES;
/** Whole cache lines, and one to spare between threads. */
const ROW_BYTES = 64 * (Math.ceil((KEYS_AT + MAX_REPORTED_KEYS * KEY_STRIDE) / 64) + 1);

/** What a slot of the lock set says of its key. */
export interface LockedKey {
  readonly keyBytes: Bytes;
  readonly keyStart: number;
  readonly keyLength: number;
  readonly hash: number;
}

/** The start of a key, as latin1 text. */
export interface ReportedKey {
  readonly text: string;
  readonly isCut: boolean;
}

export function reportedKeyOf(key: string): ReportedKey {
  return { text: key.slice(0, MAX_REPORTED_KEY_BYTES), isCut: key.length > MAX_REPORTED_KEY_BYTES };
}

export function writeReportedKey(target: Bytes, at: number, key: LockedKey): void {
  target.words[at >> 2] = key.keyLength;
  copyBytes(key.keyBytes, key.keyStart, target, at + 4, Math.min(key.keyLength, MAX_REPORTED_KEY_BYTES));
}

export function readReportedKey({ words, buffer }: Bytes, at: number): ReportedKey {
  const length = words[at >> 2];
  const text = buffer.toString('latin1', at + 4, at + 4 + Math.min(length, MAX_REPORTED_KEY_BYTES));
  return { text, isCut: length > MAX_REPORTED_KEY_BYTES };
}

interface Hold {
  readonly thread: number;
  /** It keeps every other thread out of the keyspace, and `heldUs` is for that. */
  readonly isOnKeyspace: boolean;
  readonly heldUs: number;
  /** A command's place in the table, or a Duty. */
  readonly work: number;
  readonly client: ClientLabel | undefined;
  readonly keyCount: number;
  readonly keys: ReportedKey[];
}

/** Finds the entry of this hash that a thread holds, if it can without waiting. */
export type HeldEntryFinder = (
  thread: number,
  hash: number,
) => { work: number; key: ReportedKey } | undefined;

type Particulars = Pick<Hold, 'work' | 'client' | 'keyCount' | 'keys'>;

const BETWEEN_COMMANDS: Particulars = { work: Duty.None, client: undefined, keyCount: 0, keys: [] };
const BRIEF = -1;

export class Holders {
  private readonly notices: Notice[] = [];
  private readonly own: Notice;
  private readonly words: Int32Array;
  private readonly floats: Float64Array;
  private readonly copy = Bytes.allocate(ROW_BYTES);
  /** The client of the brief notice that is up, or null if none is. */
  private briefClient: ClientLabel | undefined | null = null;
  private shownName = '';
  private hasKeyspace = false;
  private stayIsTimed = false;

  static allocate(threads: number): SharedArrayBuffer {
    return new SharedArrayBuffer(threads * ROW_BYTES);
  }

  /**
   * Reading the clock would cost a short command a tenth of its time. So a thread that `isServing` times all its holds
   * from the first of its stay in the keyspace, which is one turn's bounded work.
   */
  constructor(
    memory: SharedArrayBuffer,
    private readonly thread: number,
    private readonly isServing: boolean,
    private readonly findHeldEntry: HeldEntryFinder,
  ) {
    for (let at = 0; at < memory.byteLength; at += ROW_BYTES)
      this.notices.push(new Notice(memory, at, ROW_BYTES));
    this.own = this.notices[thread];
    this.words = this.own.bytes.words;
    this.floats = new Float64Array(memory, thread * ROW_BYTES, Field.NameLength >> 3);
  }

  /** This thread has locked the first `count` keys. */
  show(work: number, client: ClientLabel | undefined, keys: readonly LockedKey[], count: number): void {
    if (count !== 1 || client !== this.briefClient) return this.putUp(work, client, keys, count);
    this.words[Field.Work >> 2] = work;
    this.words[Field.Hash >> 2] = keys[0].hash;
  }

  /** Call before the keys are unlocked. */
  hide(): void {
    if (this.briefClient === null) this.own.takeDown();
  }

  tookKeyspace(): void {
    this.floats[Field.KeyspaceUs >> 3] = this.floats[Field.SinceUs >> 3] = monotonicUs();
    this.hasKeyspace = true;
    this.stayIsTimed = this.isServing;
  }

  /** Call before leaving the keyspace, however it was entered. */
  endStay(): void {
    this.own.takeDown();
    this.briefClient = null;
    this.stayIsTimed = false;
    if (!this.hasKeyspace) return;
    this.floats[Field.KeyspaceUs >> 3] = 0;
    this.hasKeyspace = false;
  }

  /** What the other threads hold, longest first. They are read one after another, not at one instant. */
  list(): Hold[] {
    const holds = this.notices.map((_, thread) => (thread === this.thread ? undefined : this.holdOf(thread)));
    return holds.filter((hold) => hold !== undefined).sort((a, b) => b.heldUs - a.heldUs);
  }

  longestMs(): number {
    return (this.list().at(0)?.heldUs ?? 0) / 1000;
  }

  private holdOf(thread: number): Hold | undefined {
    const { copy } = this;
    const notice = this.notices[thread];
    // First, since this thread may lose its core, and the hold may have ended long before it has it again.
    const nowUs = monotonicUs();
    const isUp = notice.read(copy);
    const keyspaceUs = (isUp ? copy : notice.bytes).view.getFloat64(Field.KeyspaceUs, true);
    const isOnKeyspace = keyspaceUs !== 0;
    const particulars = isUp ? this.readCopy(thread, isOnKeyspace) : undefined;
    if (particulars === undefined && !isOnKeyspace) return undefined;
    const heldUs = Math.max(nowUs - (keyspaceUs || copy.view.getFloat64(Field.SinceUs, true)), 0);
    return { thread, isOnKeyspace, heldUs, ...(particulars ?? BETWEEN_COMMANDS) };
  }

  private readCopy(thread: number, isOnKeyspace: boolean): Particulars | undefined {
    const { copy } = this;
    const id = copy.view.getFloat64(Field.ClientId, true);
    const name = copy.buffer.toString('latin1', Field.Name, Field.Name + copy.words[Field.NameLength >> 2]);
    const client = id === 0 ? undefined : { id, name };
    const work = copy.words[Field.Work >> 2];
    const keyCount = copy.words[Field.KeyCount >> 2];
    if (keyCount !== BRIEF) {
      const keys = Array.from({ length: Math.min(keyCount, MAX_REPORTED_KEYS) }, (_, i) =>
        readReportedKey(copy, KEYS_AT + i * KEY_STRIDE),
      );
      return { work, client, keyCount, keys };
    }
    // Nobody else may look at the index.
    if (isOnKeyspace) return { work, client, keyCount: 1, keys: [] };
    const held = this.findHeldEntry(thread, copy.words[Field.Hash >> 2]);
    if (held?.work !== work || !this.notices[thread].stillStands(copy)) return undefined;
    return { work, client, keyCount: 1, keys: [held.key] };
  }

  private putUp(
    work: number,
    client: ClientLabel | undefined,
    keys: readonly LockedKey[],
    count: number,
  ): void {
    // Nobody can wait for recovery, which takes a lock for every key that it loads.
    if ((count === 0 && !this.hasKeyspace) || work === Duty.Recovery) return;
    const { own, floats, words } = this;
    const isBrief = this.isServing && count === 1;
    own.takeDown();
    this.briefClient = isBrief ? client : null;
    if (!this.stayIsTimed) floats[Field.SinceUs >> 3] = monotonicUs();
    this.stayIsTimed = this.isServing || work === Duty.Replication;
    words[Field.Work >> 2] = work;
    words[Field.KeyCount >> 2] = isBrief ? BRIEF : count;
    floats[Field.ClientId >> 3] = client === undefined ? 0 : client.id;
    if (client !== undefined && client.name !== this.shownName) this.writeName(client.name);
    if (isBrief) words[Field.Hash >> 2] = keys[0].hash;
    else
      for (let i = 0; i < count && i < MAX_REPORTED_KEYS; i++)
        writeReportedKey(own.bytes, KEYS_AT + i * KEY_STRIDE, keys[i]);
    own.putUp();
  }

  private writeName(name: string): void {
    const { buffer, words } = this.own.bytes;
    const length = Math.min(name.length, NAME_BYTES);
    for (let i = 0; i < length; i++) buffer[Field.Name + i] = name.charCodeAt(i);
    words[Field.NameLength >> 2] = length;
    this.shownName = name;
  }
}
