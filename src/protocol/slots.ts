/** Which of a cluster's slots a key is in, as Redis Cluster computes it: CRC-16/XMODEM of the key, or of its `{tag}`. */

export const SLOTS = 16_384;

/** The first and last slot, both included. */
export type SlotRange = readonly [first: number, last: number];

const OPEN = 0x7b;
const CLOSE = 0x7d;
const POLYNOMIAL = 0x1021;

const TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? POLYNOMIAL : 0);
  return crc;
});

/** A tag is what lies between the first `{` and the first `}` after it, unless that is nothing. */
export function slotOf(key: Uint8Array, start = 0, length = key.length): number {
  let from = start;
  let end = start + length;
  let open = start;
  while (open < end && key[open] !== OPEN) open++;
  let close = open + 1;
  while (close < end && key[close] !== CLOSE) close++;
  if (close < end && close > open + 1) {
    from = open + 1;
    end = close;
  }
  let crc = 0;
  for (let at = from; at < end; at++) crc = ((crc << 8) & 0xffff) ^ TABLE[(crc >> 8) ^ key[at]];
  return crc % SLOTS;
}
