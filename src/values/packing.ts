/**
 * When a hash, set or sorted set leaves its packed encoding: once it has more than `Entries` members, or is given a
 * member or value of more than `Value` bytes. It is checked on each write, and a value never goes back.
 *
 * Besides its own bytes, a member of a hash takes 2 while packed and 18 after, of a set 1 and 17, and of a sorted set 9
 * and 37. Finding one goes from O(n) to O(1), and O(log n) for a rank. `OBJECT ENCODING` gives Valkey's names
 * (`listpack`, then `hashtable` or `skiplist`), though the structures are not Valkey's.
 */
export interface Packing {
  readonly hashMaxListpackEntries: number;
  readonly hashMaxListpackValue: number;
  readonly setMaxListpackEntries: number;
  readonly setMaxListpackValue: number;
  readonly zsetMaxListpackEntries: number;
  readonly zsetMaxListpackValue: number;
}

/** Whatever the thresholds say. It bounds the bytes that one change to a packed value moves. */
export const MAX_PACKED_BYTES = 1024 * 1024;
