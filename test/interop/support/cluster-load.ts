// Counting under load, for telling whether a fault lost or doubled a write.

import { expect } from 'vitest';
import { slotOf } from '../../../src/protocol/slots.js';
import { times, until } from '../../client/support.js';
import type { TestCluster } from './cluster.js';

/** A hash tag whose slot the group owns now. */
export async function tagIn(cluster: TestCluster, group: string, after = ''): Promise<string> {
  const { slots } = (await cluster.admin.status()).groups.find(({ name }) => name === group)!;
  const tags = times(1000, (index) => `{${after}${index}}`);
  const isOwned = (slot: number) => slots.some(([first, last]) => slot >= first && slot <= last);
  return tags.find((tag) => isOwned(slotOf(Buffer.from(tag))))!;
}

/** Each key has one caller, which increments it until it is stopped. */
export function count(prefix: string, increment: (key: string) => Promise<unknown>, tolerated?: RegExp) {
  const counters = times(24, (index) => ({ key: `${prefix}:${index}`, answered: 0, failed: 0 }));
  const errors: any[] = [];
  let isStopped = false;
  const loops = counters.map(async (counter) => {
    while (!isStopped) {
      await increment(counter.key).then(
        () => counter.answered++,
        (error) => (counter.failed++, errors.push(error)),
      );
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
  });
  const load = {
    counters,
    errors,
    /** Waits until every key has been counted again. */
    async advances() {
      const before = counters.map(({ answered }) => answered);
      await until(() => counters.every(({ answered }, index) => answered > before[index] + 1));
    },
    async stop() {
      isStopped = true;
      await Promise.all(loops);
    },
    async expectExact(read: (key: string) => Promise<unknown>) {
      await load.advances().finally(load.stop);
      expect(errors.filter(({ message }) => !tolerated?.test(message))).toEqual([]);
      const stored = await Promise.all(counters.map(({ key }) => read(key)));
      expect(stored.map(Number)).toEqual(counters.map(({ answered }) => answered));
    },
  };
  return load;
}
