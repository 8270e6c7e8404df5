import type { Command } from '../commands/command.js';
import { Payload, payloadOffset } from '../keyspace/entry.js';
import { MAX_PREFETCH } from '../memory/hash-index.js';
import { RecordField } from '../memory/record.js';
import { advance, NULL, offsetOf, type Ref } from '../memory/ref.js';
import type { Batch } from '../protocol/batch.js';
import { MAX_KEY_BYTES } from '../protocol/limits.js';
import { Contender } from '../sync/wakeups.js';
import { firstKeyOf, resolveCommand } from './resolve.js';
import type { Store } from './store.js';

/** The commands and key hashes of the next few requests, worked out ahead so that their entries can be prefetched. */
export class Plan {
  /** The first request that is not planned. */
  end = 0;
  /** Only keeps the prefetch from being optimised out. */
  touched = 0;
  /** Set when a value outside its entry has been read, and cleared when a plan has none. */
  expectsBlocks = false;
  private start = 0;
  private readonly commands = new Array<Command | undefined>(MAX_PREFETCH).fill(undefined);
  private readonly hashes = new Int32Array(MAX_PREFETCH);
  private readonly keyed = new Int32Array(MAX_PREFETCH);
  private readonly scratch = new Int32Array(MAX_PREFETCH);
  private readonly ends = new Int32Array(2 * MAX_PREFETCH);
  private readonly contender = new Contender();

  constructor(private readonly store: Store) {}

  clear(): void {
    this.end = 0;
  }

  commandOf(request: number): Command | undefined {
    return this.commands[request - this.start];
  }

  /** Of argument 1, if that is a key. */
  hashOf(request: number): number {
    return this.hashes[request - this.start];
  }

  lookAhead(batch: Batch, from: number): void {
    const { heap, isolation, keyspace } = this.store;
    this.start = from;
    this.end = Math.min(batch.count, from + MAX_PREFETCH);
    let keys = 0;
    for (let request = from; request < this.end; request++) {
      const command = resolveCommand(batch, request);
      this.commands[request - from] = command;
      if (command?.keys.first !== 1) continue;
      const key = firstKeyOf(batch, request, command);
      const length = Math.min(batch.lengthOf(key), MAX_KEY_BYTES);
      this.hashes[request - from] = this.keyed[keys++] = heap.hasher.hash(
        batch.bytes,
        batch.startOf(key),
        length,
      );
    }
    // Outside the keyspace, the index's pages could be freed under the prefetch.
    if (keys > 1 && isolation.enter(this.contender)) {
      this.touched = keyspace.index.prefetch(this.keyed, keys, this.scratch);
      if (this.expectsBlocks) this.touchBlocks(keys);
    }
  }

  /** Starts loading both ends of each value that has a block of its own. Nothing is latched, so it trusts no field. */
  private touchBlocks(keys: number): void {
    const { heap } = this.store;
    const { scratch, ends } = this;
    let count = 0;
    for (let i = 0; i < keys; i++) {
      const entry = scratch[i] as Ref;
      if (heap.ifAddressable(advance(entry, RecordField.HeaderBytes)) === NULL) continue;
      const shape = heap.int(entry, RecordField.Shape);
      const bytes = heap.bytesOf(entry);
      const at = offsetOf(entry) + payloadOffset(shape);
      if ((shape & Payload.External) === 0 || at + Payload.PointerBytes > bytes.length) continue;
      const block = bytes.view.getInt32(at + Payload.Block, true) as Ref;
      ends[count++] = heap.ifAddressable(block);
      ends[count++] = heap.ifAddressable(
        advance(block, (bytes.view.getInt32(at + Payload.Length, true) - 1) & ~7),
      );
    }
    this.expectsBlocks = count > 0;
    if (count > 0) this.touched ^= heap.touchAll(ends, count);
  }
}
