import { expect } from 'vitest';
import type { Wire } from '../../support/wire.js';
import { contentsOf } from '../support.js';

/** How much later an idle deadline may come back. */
const IDLE_ROUNDING_MS = 60_000;

/** A read moves an idle deadline to the idle time from now, so a second look shows what that time is. */
export async function observe(wire: Wire) {
  const contents = Object.entries<any>(await contentsOf(wire));
  const moved = await Promise.all(
    contents.map(([key]) => wire.call('PEXPIRETIME', Buffer.from(key, 'latin1'))),
  );
  // The sign of a zero score goes with the encoding, which a restart chooses afresh.
  for (const [, { type, value }] of contents) if (type === 'zset') for (const pair of value) pair[1] += 0;
  return new Map(contents.map(([key, it], i) => [key, { ...it, deadlineOnceUsed: moved[i] }]));
}

export type Observed = Awaited<ReturnType<typeof observe>>;

export function expectRestored(found: Observed, expected: Observed, readsWereKept: boolean) {
  expect(
    [...expected.keys()].filter((key) => !found.has(key)),
    'keys that were lost',
  ).toEqual([]);
  expect(
    [...found.keys()].filter((key) => !expected.has(key)),
    'keys that came back',
  ).toEqual([]);
  for (const [key, before] of expected) {
    const after = found.get(key);
    const deadline = readsWereKept ? before.deadlineOnceUsed : before.deadline;
    const isIdle = before.deadline !== before.deadlineOnceUsed;
    const isRounded = isIdle && after.deadline >= deadline && after.deadline - deadline <= IDLE_ROUNDING_MS;
    expect(after, JSON.stringify(key)).toEqual({
      ...before,
      deadline: isRounded ? after.deadline : deadline,
    });
  }
}
