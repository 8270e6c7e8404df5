// What workers need to know of the settings. It is apart from the schema so that no thread loads zod for it.

import { BlockList, isIP } from 'node:net';
import bytes from 'bytes';

/** A setting's name in flags, files and messages. */
export function settingName(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** A size as a setting spells it, such as `1gb`. */
export function formatSize(sizeBytes: number): string {
  return (bytes.format(sizeBytes) ?? '').toLowerCase();
}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8, 'ipv4');
loopback.addAddress('::1', 'ipv6');

/** Whether only this machine can reach an address. Names other than `localhost` could resolve to anything. */
export function isLoopback(host: string): boolean {
  const family = isIP(host);
  return family === 0 ? host === 'localhost' : loopback.check(host, family === 4 ? 'ipv4' : 'ipv6');
}

// A packed collection is searched from end to end on a serving thread, so its size needs a bound.
export const MOST_PACKED_ENTRIES = 10_000;
export const LONGEST_PACKED_VALUE = 1024 * 1024;

export const MAX_SLOW_LOG_ENTRIES = 1024;
/** An hour. */
export const MAX_SLOW_THRESHOLD_US = 3_600_000_000;

/** Connected to one primary at a time. */
export const MAX_REPLICAS = 16;
