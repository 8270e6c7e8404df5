/**
 * How many subscriptions each thread has, by channel and by pattern. One latch covers the counts, the histories and
 * the posting of every broadcast, which gives all broadcasts one order and makes PUBLISH's count exact.
 *
 *   record:  0 subscriptions in all;  tail: for each serving thread, its own
 */
import type { Feed } from '../effects/feed.js';
import type { Heap } from '../memory/heap.js';
import { LetterKind, type Mail } from '../memory/mail.js';
import { keyOf } from '../memory/record.js';
import { NULL, type Ref } from '../memory/ref.js';
import { SideTable } from '../memory/side-table.js';
import { Batch } from '../protocol/batch.js';
import { Slice } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { matchesGlob } from '../protocol/glob.js';
import { MAX_PATTERNS } from '../protocol/limits.js';
import { acquireLatch, releaseLatch, sharedWords } from '../sync/latch.js';
import { type History, NO_RULE, type Page, type Position, type Start } from './history.js';

/** Names of different kinds never meet. */
export const enum Topic {
  Channel,
  Pattern,
  ShardChannel,
  /** Who joins and leaves a channel. Only the roster publishes to it. */
  Presence,
}

export interface Broadcast {
  readonly topic: Topic;
  readonly channel: Slice;
  readonly payload: Slice;
  /** Only on a channel with a history. */
  readonly position: Position | undefined;
}

/** By Topic. Nothing is published to a pattern. */
const LETTER_KINDS = [
  LetterKind.Broadcast,
  LetterKind.Broadcast,
  LetterKind.ShardBroadcast,
  LetterKind.Presence,
];

/** The position at the end of a kept broadcast's letter. */
const enum Stamp {
  Era = 0,
  Offset = 4,
  Bytes = 12,
}

export interface BrokerMemory {
  readonly control: SharedArrayBuffer;
  readonly tables: SharedArrayBuffer[];
  readonly servingThreads: number;
}

const LATCH = 0;
/** Goes up whenever a pattern is added or removed. */
const PATTERN_EDITION = 1;
const TOTAL = 0;

export class Broker {
  readonly tables: SideTable[];
  private readonly control: Int32Array;
  private readonly servingThreads: number;
  /** This thread's copy of the patterns, so that matching needs no latch. */
  private readonly patterns = new Batch();
  private patternRecords: Ref[] = [];
  private patternEdition = 0;

  static allocate(threads: number, servingThreads: number, heap: Heap): BrokerMemory {
    const tables = LETTER_KINDS.map(() => SideTable.allocate(threads, heap));
    return { control: sharedWords(2), tables, servingThreads };
  }

  constructor(
    memory: BrokerMemory,
    private readonly thread: number,
    private readonly heap: Heap,
    private readonly mail: Mail,
    readonly history: History,
  ) {
    this.control = new Int32Array(memory.control);
    this.tables = memory.tables.map((table) => new SideTable(table, thread, heap));
    this.servingThreads = memory.servingThreads;
  }

  /** Returns the number of subscriptions that the message goes to. If it throws, nothing was sent or kept. */
  publish(topic: Exclude<Topic, Topic.Pattern>, channel: Slice, payload: Slice, feed?: Feed): number {
    const { mail, control, history } = this;
    const rule = topic === Topic.Channel ? history.ruleFor(channel) : NO_RULE;
    const isKept = rule !== NO_RULE;
    if (isKept) history.checkSize(payload);
    const length = channel.length + payload.length;
    const letter = isKept
      ? mail.compose(LetterKind.KeptBroadcast, channel.length, length + Stamp.Bytes)
      : mail.compose(LETTER_KINDS[topic], channel.length, length);
    if (letter === NULL) throw this.heap.mail.full;
    const body = mail.bodyOf(letter);
    channel.copyTo(body.bytes, body.start);
    payload.copyTo(body.bytes, body.start + channel.length);
    const key = this.tables[topic].keyFor(channel);

    let records = topic === Topic.Channel ? this.patternsMatching(channel) : [];
    acquireLatch(control, LATCH);
    feed?.pipe.reserve();
    if (isKept) {
      const kept = history.append(rule, channel, key.hash | 0, payload);
      body.bytes.view.setInt32(body.start + length + Stamp.Era, history.eraOf(kept), true);
      body.bytes.view.setFloat64(body.start + length + Stamp.Offset, history.latestOf(kept), true);
    }
    if (topic === Topic.Channel && this.refreshPatterns()) records = this.patternsMatching(channel);
    const exact = this.tables[topic].find(key);
    if (exact !== NULL) records.push(exact);
    let receivers = 0;
    for (const record of records) receivers += this.heap.int(record, TOTAL);
    for (let thread = 0; receivers > 0 && thread < this.servingThreads; thread++) {
      if (records.some((record) => this.adjust(record, thread, 0) > 0)) mail.send(letter, thread);
    }
    releaseLatch(control, LATCH);
    feed?.broadcast(topic, channel, payload);
    mail.finish(letter);
    return receivers;
  }

  /** What a letter from `publish` says. Its slices are good until the letter is finished. */
  open(letter: Ref): Broadcast {
    const kind = this.mail.kindOf(letter);
    const { bytes, start, length } = this.mail.bodyOf(letter);
    const channel = new Slice(bytes, start, this.mail.tagOf(letter));
    const isKept = kind === LetterKind.KeptBroadcast;
    const end = start + length - (isKept ? Stamp.Bytes : 0);
    const payload = new Slice(bytes, start + channel.length, end - start - channel.length);
    if (!isKept) return { topic: LETTER_KINDS.indexOf(kind), channel, payload, position: undefined };
    const epoch = this.history.epochOf(bytes.view.getInt32(end + Stamp.Era, true));
    const offset = bytes.view.getFloat64(end + Stamp.Offset, true);
    return { topic: Topic.Channel, channel, payload, position: { epoch, offset } };
  }

  /**
   * A page of a channel's history, if it keeps one, and the letters that came before that moment. If `adds` and
   * nothing more is to be read, this thread gains a subscription at the same moment.
   */
  resume(channel: Slice, start: Start, budgetBytes: number, adds: boolean): [Page | undefined, Ref] {
    const { history } = this;
    const isKept = history.ruleFor(channel) !== NO_RULE;
    const { hash } = this.tables[Topic.Channel].keyFor(channel);
    acquireLatch(this.control, LATCH);
    try {
      const page = isKept ? history.read(channel, hash | 0, start, budgetBytes) : undefined;
      if (adds && !page?.more) this.changeOne(Topic.Channel, channel, 1);
      return [page, this.mail.collect()];
    } finally {
      releaseLatch(this.control, LATCH);
    }
  }

  /** Frees some messages that are past their age. Returns whether more may be. */
  sweepHistory(): boolean {
    if (this.history.usedBytes === 0) return false;
    acquireLatch(this.control, LATCH);
    const more = this.history.sweep();
    releaseLatch(this.control, LATCH);
    return more;
  }

  /**
   * Adds or removes subscriptions of this thread, and at the same instant collects its inbox: those letters were
   * counted before the change, and all later ones after it. Adding may throw, having changed and collected nothing.
   */
  change(topic: Topic, names: Slice[], change: 1 | -1): Ref {
    let done = 0;
    acquireLatch(this.control, LATCH);
    try {
      for (; done < names.length; done++) this.changeOne(topic, names[done], change);
      return this.mail.collect();
    } catch (error) {
      while (done > 0) this.changeOne(topic, names[--done], -1);
      throw error;
    } finally {
      releaseLatch(this.control, LATCH);
    }
  }

  subscriptionsTo(topic: Topic, name: Slice): number {
    const table = this.tables[topic];
    const key = table.keyFor(name);
    acquireLatch(this.control, LATCH);
    const record = table.find(key);
    const total = record === NULL ? 0 : this.heap.int(record, TOTAL);
    releaseLatch(this.control, LATCH);
    return total;
  }

  countNames(topic: Topic): number {
    return this.tables[topic].index.size;
  }

  /** The names with a subscriber, as latin1 text. */
  names(topic: Topic): Set<string> {
    const names = new Set<string>();
    this.tables[topic].forEach((record) => names.add(keyOf(this.heap, record).text()));
    return names;
  }

  private changeOne(topic: Topic, name: Slice, change: 1 | -1): void {
    const table = this.tables[topic];
    const key = table.keyFor(name);
    let record = table.find(key);
    if (record === NULL) {
      if (topic === Topic.Pattern && table.index.size === MAX_PATTERNS) {
        throw pastLimit('the number of patterns in the server', MAX_PATTERNS + 1, MAX_PATTERNS);
      }
      record = table.create(key, this.servingThreads * 4);
    }
    const before = this.heap.int(record, TOTAL);
    this.heap.setInt(record, TOTAL, before + change);
    this.adjust(record, this.thread, change);
    if (before + change === 0) table.delete(key, record);
    if (topic === Topic.Pattern && (before === 0 || before + change === 0)) this.control[PATTERN_EDITION]++;
  }

  /** Returns the thread's count. */
  private adjust(record: Ref, thread: number, change: number): number {
    const { view } = this.heap.bytesOf(record);
    const at = this.tables[Topic.Channel].tailOf(record) + thread * 4;
    const count = view.getInt32(at, true) + change;
    if (change !== 0) view.setInt32(at, count, true);
    return count;
  }

  private patternsMatching(channel: Slice): Ref[] {
    return this.patternRecords.filter((_, index) => matchesGlob(this.patterns.slice(index), channel));
  }

  /** Under the latch. Returns whether the copy was out of date. */
  private refreshPatterns(): boolean {
    if (this.patternEdition === this.control[PATTERN_EDITION]) return false;
    this.patternEdition = this.control[PATTERN_EDITION];
    this.patterns.clear();
    this.patternRecords = [];
    this.tables[Topic.Pattern].forEach((record) => {
      const { bytes, start, length } = keyOf(this.heap, record);
      this.patterns.addCopy(bytes, start, length);
      this.patternRecords.push(record);
    });
    return true;
  }
}
