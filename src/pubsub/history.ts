/**
 * The recent messages of the channels that `channel-history` names. The broker's latch guards all of it.
 *
 *   channel  a node named for it.  own word: era;  number: the latest offset;  own: the messages held, the rule
 *   message  a child of its channel, numbered by offset.  own: when it was published
 *
 * Each rule has a list of its messages, which are in the order of their expiry too. A channel with no message is on the
 * list of quiet ones, so that its position outlasts its messages. It is forgotten only when memory is short.
 *
 * A channel that has no node is at offset 0 of the era that its node would be given. So subscribing takes no memory.
 * Forgetting a channel moves that era on, for it and for the few others that share its counter.
 */
import { readHistoryRule } from '../config/history-rule.js';
import type { Settings } from '../config/settings.js';
import { Hasher } from '../memory/hasher.js';
import { Slice } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { matchesGlob } from '../protocol/glob.js';
import { MAX_KEPT_MESSAGE_BYTES } from '../protocol/limits.js';
import type { Clock } from '../sync/clock.js';
import { sharedWords } from '../sync/latch.js';
import {
  CELL_BYTES,
  Cells,
  cellsFor,
  LIST_WORDS,
  NO_NODE,
  type Node,
  NodeField,
  OWN_WORDS_AT,
} from './cells.js';

export interface Position {
  readonly epoch: string;
  /** The first message of an epoch has 1. */
  readonly offset: number;
}

/** Where a reader starts: after a position, or this many messages back. */
export type Start = Position | number;

/** Its position is the one just before its first message. */
export interface Page extends Position {
  /** The messages between the start and this page that are gone. Null if that cannot be known. */
  readonly missed: number | null;
  readonly messages: Slice[];
  /** Whether later messages are held too. */
  readonly more: boolean;
}

export interface HistoryMemory {
  readonly cells: SharedArrayBuffer;
  readonly eras: SharedArrayBuffer;
}

export const NO_RULE = -1;

const enum Field {
  Era = NodeField.OwnWord,
  Latest = NodeField.Number,
  Held = NodeField.Own,
  Rule = NodeField.Own + 1,
  PublishedMs = NodeField.Own,
}

const enum Word {
  QuietCells = OWN_WORDS_AT,
  QuietList = QuietCells + 1,
  RuleLists = QuietList + LIST_WORDS,
}

const ERA_COUNTERS = 65_536;
/** After the counters: how often broadcasts may have passed this node by. */
const BREAKS = ERA_COUNTERS;
/** When memory is short, quiet channels are forgotten first if they have more than this share of it. */
const QUIET_SHARE = 1 / 4;
/** One message cannot push out more of the others than this. */
const MESSAGE_SHARE = 1 / 16;
/** What a message counts for in a page besides its payload: about what its framing takes. */
const FRAMING_BYTES = 16;
/** Expiry lets go of the latch after this many, which takes some tens of microseconds. */
const CELLS_PER_SWEEP = 4096;

/** Eras differ by channel, so that one channel's position does not pass for another's. It has no key to give away. */
const ERA_HASHER = new Hasher([0, 0]);

export class History {
  private readonly cells: Cells;
  private readonly words: Int32Array;
  private readonly eras: Int32Array;
  private readonly rules: { pattern: Slice; count: number; ageMs: number }[];
  private readonly maxMessageBytes: number;

  static allocate({ channelHistory, historyMemory }: Settings): HistoryMemory {
    const leastBytes = 64 * 1024;
    const cells = Cells.allocate(channelHistory.length > 0 ? historyMemory : leastBytes);
    return { cells, eras: sharedWords(ERA_COUNTERS + 1) };
  }

  constructor(
    memory: HistoryMemory,
    { channelHistory, historyMemory }: Settings,
    private readonly bootId: string,
    private readonly clock: Clock,
  ) {
    this.cells = new Cells(memory.cells);
    this.words = this.cells.words;
    this.eras = new Int32Array(memory.eras);
    this.rules = channelHistory.map(readHistoryRule).map(({ pattern, count, ageMs }) => ({
      pattern: Slice.fromText(Buffer.from(pattern).toString('latin1')),
      count,
      ageMs,
    }));
    this.maxMessageBytes = Math.min(MAX_KEPT_MESSAGE_BYTES, Math.floor(historyMemory * MESSAGE_SHARE));
  }

  /** Needs no latch. */
  get usedBytes(): number {
    return this.cells.used * CELL_BYTES;
  }

  /** The first rule that matches, or NO_RULE. Needs no latch. */
  ruleFor(channel: Slice): number {
    const { rules } = this;
    for (let rule = 0; rule < rules.length; rule++)
      if (matchesGlob(rules[rule].pattern, channel)) return rule;
    return NO_RULE;
  }

  checkSize({ length }: Slice): void {
    if (length <= this.maxMessageBytes) return;
    throw pastLimit(
      'the size in bytes of a message on a channel with a history',
      length,
      this.maxMessageBytes,
    );
  }

  epochOf(era: number): string {
    return this.bootId + ((era + Math.imul(this.eras[BREAKS], 0x9e3779b1)) >>> 0).toString(36);
  }

  /** Gives every channel a new epoch, so that no earlier position passes for one with nothing missed. Needs no latch. */
  noteBreak(): void {
    Atomics.add(this.eras, BREAKS, 1);
  }

  /** Keeps a message whose size has been checked, and returns its channel for `eraOf` and `latestOf`. */
  append(rule: number, name: Slice, hash: number, payload: Slice): Node {
    const { cells, words } = this;
    let channel = cells.findNamed(name, hash);
    if (channel !== NO_NODE && words[channel + Field.Held] === this.rules[rule].count) {
      this.drop(cells.findChild(channel, this.latestOf(channel) - this.rules[rule].count + 1));
    }
    const neededCells = cellsFor(name.length) + cellsFor(payload.length);
    if (cells.free < neededCells) {
      while (cells.free < neededCells) this.dropOldest();
      channel = cells.findNamed(name, hash);
    }
    if (channel === NO_NODE) {
      channel = cells.addNamed(name, hash);
      words[channel + Field.Era] = this.nextEraOf(name, hash);
      words[channel + Field.Rule] = rule;
    } else if (words[channel + Field.Held] === 0) {
      this.endQuiet(channel);
    }
    const offset = this.latestOf(channel) + 1;
    cells.setFloat(channel, Field.Latest, offset);
    words[channel + Field.Held]++;
    const message = cells.addChild(channel, offset, payload);
    cells.setFloat(message, Field.PublishedMs, this.clock.nowMs());
    cells.append(this.listOf(rule), message);
    return channel;
  }

  eraOf(channel: Node): number {
    return this.words[channel + Field.Era];
  }

  latestOf(channel: Node): number {
    return this.cells.float(channel, Field.Latest);
  }

  /** The page ends with the message that takes it to `budgetBytes`. After a gap it has what is still held. */
  read(name: Slice, hash: number, start: Start, budgetBytes: number): Page {
    const { cells } = this;
    const channel = cells.findNamed(name, hash);
    const isKnown = channel !== NO_NODE;
    const epoch = this.epochOf(isKnown ? this.eraOf(channel) : this.nextEraOf(name, hash));
    const latest = isKnown ? this.latestOf(channel) : 0;
    let offset = isKnown ? this.latestGoneOf(channel) : 0;
    let missed: number | null = 0;
    if (typeof start === 'number') {
      offset = Math.max(offset, latest - start);
    } else if (start.epoch === epoch && start.offset <= latest) {
      offset = Math.max(offset, start.offset);
      missed = offset - start.offset;
    } else {
      missed = null;
    }
    const nodes: Node[] = [];
    for (let leftBytes = budgetBytes; leftBytes > 0 && offset + nodes.length < latest;) {
      const message = cells.findChild(channel, offset + nodes.length + 1);
      nodes.push(message);
      leftBytes -= cells.lengthOf(message) + FRAMING_BYTES;
    }
    return { epoch, offset, missed, messages: cells.read(nodes), more: offset + nodes.length < latest };
  }

  /** Frees some of the messages that are past their age. Returns whether more may be. */
  sweep(): boolean {
    const { cells } = this;
    const nowMs = this.clock.nowMs();
    const stopAt = cells.used - CELLS_PER_SWEEP;
    for (const [rule, { ageMs }] of this.rules.entries()) {
      for (let oldest; (oldest = cells.node(this.listOf(rule))) !== NO_NODE;) {
        if (this.publishedMsOf(oldest) + ageMs > nowMs) break;
        if (cells.used <= stopAt) return true;
        this.drop(oldest);
      }
    }
    return false;
  }

  /** For checks: the cells that are neither free nor reached from a list. */
  strayCells(): number {
    const { cells } = this;
    const messages = this.rules.flatMap((_, rule) => cells.nodesOn(this.listOf(rule)));
    const channels = new Set(messages.map((message) => cells.node(message + NodeField.Parent)));
    return cells.strayCells([...messages, ...channels, ...cells.nodesOn(Word.QuietList)]);
  }

  private listOf(rule: number): number {
    return Word.RuleLists + rule * LIST_WORDS;
  }

  private publishedMsOf(message: Node): number {
    return this.cells.float(message, Field.PublishedMs);
  }

  private nextEraOf({ bytes, start, length }: Slice, hash: number): number {
    return (ERA_HASHER.hash(bytes, start, length) + this.eras[hash & (ERA_COUNTERS - 1)]) | 0;
  }

  /** The offset of the latest message that is freed, or past its age and still to be swept. */
  private latestGoneOf(channel: Node): number {
    const limitMs = this.clock.nowMs() - this.rules[this.words[channel + Field.Rule]].ageMs;
    let high = this.latestOf(channel);
    let low = high - this.words[channel + Field.Held];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.publishedMsOf(this.cells.findChild(channel, middle)) <= limitMs) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The message is the oldest of its channel. */
  private drop(message: Node): void {
    const { cells, words } = this;
    const channel = cells.node(message + NodeField.Parent);
    cells.unlink(this.listOf(words[channel + Field.Rule]), message);
    cells.remove(message);
    if (--words[channel + Field.Held] > 0) return;
    cells.append(Word.QuietList, channel);
    words[Word.QuietCells] += cellsFor(cells.lengthOf(channel));
  }

  private endQuiet(channel: Node): void {
    this.cells.unlink(Word.QuietList, channel);
    this.words[Word.QuietCells] -= cellsFor(this.cells.lengthOf(channel));
  }

  private dropOldest(): void {
    const { cells, words } = this;
    let oldest = NO_NODE;
    for (let rule = 0; rule < this.rules.length; rule++) {
      const first = cells.node(this.listOf(rule));
      if (first === NO_NODE) continue;
      if (oldest === NO_NODE || this.publishedMsOf(first) < this.publishedMsOf(oldest)) oldest = first;
    }
    if (oldest !== NO_NODE && words[Word.QuietCells] <= cells.capacity * QUIET_SHARE)
      return this.drop(oldest);
    const channel = cells.node(Word.QuietList);
    this.eras[words[channel + NodeField.Hash] & (ERA_COUNTERS - 1)]++;
    this.endQuiet(channel);
    cells.remove(channel);
  }
}
