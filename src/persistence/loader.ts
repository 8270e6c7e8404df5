/**
 * Applies the effects in data files. Strings with no idle time that follow each other are gathered, so that their buckets
 * can be prefetched together, and are then written by the short way.
 */
import { type Expiry, NO_EXPIRY } from '../effects/format.js';
import { ShortWrite } from '../keyspace/short-write.js';
import { MAX_PREFETCH } from '../memory/hash-index.js';
import { EMPTY, type Slice } from '../protocol/bytes.js';
import { Applier } from './applier.js';

class LoadedString extends ShortWrite {
  write(key: Slice, hash: number, { deadlineMs }: Expiry, value: Slice): boolean {
    this.deadlineMs = deadlineMs;
    this.valueBytes = value.bytes;
    this.valueStart = value.start;
    this.valueLength = value.length;
    return this.attempt(key.bytes, key.start, key.length, hash);
  }

  protected admits(): boolean {
    return true;
  }

  protected record(): void {}
}

export class Loader extends Applier {
  private readonly string = new LoadedString(this.host.keyspace);
  private readonly keys = new Array<Slice>(MAX_PREFETCH).fill(EMPTY);
  private readonly expiries = new Array<Expiry>(MAX_PREFETCH).fill(NO_EXPIRY);
  private readonly values = new Array<Slice>(MAX_PREFETCH).fill(EMPTY);
  private readonly hashes = new Int32Array(MAX_PREFETCH);
  private readonly scratch = new Int32Array(MAX_PREFETCH);
  private gathered = 0;

  /** Call it at the end of each run of effects, whose bytes the gathered strings are in. */
  finishRun(): void {
    this.writeGathered();
    this.release();
  }

  override putString(key: Slice, expiry: Expiry, value: Slice): void {
    if (expiry.idleMs !== 0) return super.putString(key, expiry, value);
    this.release();
    this.keys[this.gathered] = key;
    this.expiries[this.gathered] = expiry;
    this.values[this.gathered] = value;
    this.hashes[this.gathered] = this.host.keyspace.heap.hasher.hash(key.bytes, key.start, key.length);
    if (++this.gathered === MAX_PREFETCH) this.writeGathered();
  }

  /** Every other effect on a key starts here. */
  override select(key: Slice): void {
    this.writeGathered();
    super.select(key);
  }

  override flush(): void {
    this.writeGathered();
    super.flush();
  }

  private writeGathered(): void {
    const { keys, expiries, values, hashes, gathered } = this;
    if (gathered === 0) return;
    this.gathered = 0;
    this.host.keyspace.index.prefetch(hashes, gathered, this.scratch);
    for (let i = 0; i < gathered; i++) {
      if (this.string.write(keys[i], hashes[i], expiries[i], values[i])) continue;
      super.putString(keys[i], expiries[i], values[i]);
      this.release();
    }
  }
}
