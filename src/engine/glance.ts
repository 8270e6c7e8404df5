/**
 * GET's short way. Nobody can take an entry's lock past its bucket's latch, so a free entry stands still for as long as
 * that is held, and a short string can be copied out with no lock taken. Whatever would change more than the entry's
 * count of uses, or could fail, is left to the executor.
 */
import { Entry, Payload, payloadOffset, readTime, State, typeIn } from '../keyspace/entry.js';
import { used } from '../keyspace/eviction/policy.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import { Figure } from '../keyspace/namespaces/ledger.js';
import { type HashedKey, RecordField } from '../memory/record.js';
import { NULL, offsetOf, type Ref, wordOf } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import { EMPTY } from '../protocol/bytes.js';
import { Format } from '../protocol/format.js';
import { MAX_KEY_BYTES } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import { slotOf } from '../protocol/slots.js';
import type { Standing } from '../standing/standing.js';
import { Need } from '../standing/view.js';
import { Counter } from '../telemetry/counters.js';
import { ValueType } from '../values/cell.js';
import type { Plan } from './plan.js';

/** Others may spin for the latch, and copying this much takes a microsecond or two. */
const MAX_COPIED_BYTES = 8 * 1024;

export class Glance implements HashedKey {
  keyBytes = EMPTY.bytes;
  keyStart = 0;
  keyLength = 0;
  hash = 0;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly standing: Standing,
    private readonly plan: Plan,
  ) {}

  /** For a thread that is in the keyspace. Returns false, having done nothing, if the GET must run as any other command. */
  answer(batch: Batch, request: number, hash: number, reply: ReplyWriter, readsCopies: boolean): boolean {
    const { keyspace } = this;
    const { accounts, guard } = keyspace;
    const key = batch.firstArgumentOf(request) + 1;
    this.keyBytes = batch.bytes;
    this.keyStart = batch.startOf(key);
    this.keyLength = batch.lengthOf(key);
    this.hash = hash;
    // JSON refuses bytes that are not UTF-8.
    if (this.keyLength > MAX_KEY_BYTES || reply.format === Format.Json) return false;
    keyspace.beginCommand();
    if (keyspace.view.screensReads && !this.isServed(readsCopies, reply.format)) return false;
    const namespace = accounts.namespaces.current.find(this.keyBytes, this.keyStart, this.keyLength);

    const id = batch.idOf(request);
    const bucket = guard.latch(hash);
    const entry = keyspace.index.find(bucket, this);
    const isAnswered = entry === NULL || this.copy(entry, namespace.evictableBits, id, reply);
    guard.unlatch(bucket);
    if (!isAnswered) return false;
    if (entry === NULL) {
      reply.begin(id);
      reply.null();
      reply.end();
    }
    keyspace.counters.add(entry === NULL ? Counter.Misses : Counter.Hits);
    accounts.ledger.count(namespace.account, entry === NULL ? Figure.Misses : Figure.Hits);
    return true;
  }

  private isServed(readsCopies: boolean, format: Format): boolean {
    const { view } = this.keyspace;
    const slot = view.isClustered ? slotOf(this.keyBytes.buffer, this.keyStart, this.keyLength) : 0;
    return (
      view.refusalOf(slot, readsCopies ? Need.Copy : Need.Read, format) === undefined && this.standing.isWhole
    );
  }

  private copy(entry: Ref, evictableBits: number, id: number, reply: ReplyWriter): boolean {
    const { keyspace } = this;
    const { heap } = keyspace;
    if (Atomics.load(heap.wordsOf(entry), wordOf(entry)) !== 0) return false;
    const state = heap.int(entry, Entry.State);
    const shape = heap.int(entry, RecordField.Shape);
    if (typeIn(state) !== ValueType.String || state & State.Idle) return false;
    if (state & State.Timed && readTime(heap, entry, Entry.Deadline) < keyspace.nowMs()) return false;
    const bytes = heap.bytesOf(entry);
    const at = offsetOf(entry) + payloadOffset(shape);
    if (shape & Payload.External) {
      const block = bytes.view.getInt32(at + Payload.Block, true) as Ref;
      const length = bytes.view.getInt32(at + Payload.Length, true);
      this.plan.expectsBlocks = true;
      if (length > MAX_COPIED_BYTES) return false;
      reply.answerWith(id, heap.bytesOf(block), offsetOf(block), length);
    } else {
      reply.answerWith(id, bytes, at, (shape >> Payload.LengthShift) & Payload.LengthMask);
    }
    if (state & evictableBits && used(state) !== state) heap.setInt(entry, Entry.State, used(state));
    return true;
  }
}
