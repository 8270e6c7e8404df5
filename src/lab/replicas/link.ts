/** The link from a primary to its replica, as both experiments set it up. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '../connection.js';
import type { Line, ScratchServer } from '../experiment.js';

const DELAY_MS = 20;
const POLL_MS = 5;
/** Far longer than any link here needs. */
export const PATIENCE_MS = 60_000;

export interface Link {
  readonly name: string;
  open(primary: ScratchServer): Promise<Line>;
}

export const LINKS: readonly Link[] = [
  { name: 'no delay', open: ({ url }) => Promise.resolve({ url, cut() {} }) },
  { name: `${DELAY_MS} ms link`, open: (primary) => primary.behindDelay(DELAY_MS) },
];

export const LINK_NOTE =
  `With no delay, the replica connects straight to the primary on loopback. The ${DELAY_MS} ms link is a proxy ` +
  `that holds every byte for that long, in each direction.`;

export async function untilLinkIs(state: 'up' | 'down', replica: Connection): Promise<void> {
  const deadlineMs = performance.now() + PATIENCE_MS;
  for (;;) {
    const info = (await replica.call('INFO', 'replication')) as string;
    if (info.includes(`master_link_status:${state}`)) return;
    if (performance.now() > deadlineMs) {
      const cause = /^master_link_down_because:(.*)/m.exec(info)?.[1] ?? '';
      throw new Error(`The replica's link was not ${state} after ${PATIENCE_MS / 1000} s. ${cause}`.trim());
    }
    await sleep(POLL_MS);
  }
}

/** Resolves once the replica has all that the primary has, by this line. */
export async function follow(primary: Connection, replica: Connection, { url }: Line): Promise<void> {
  await replica.call('REPLICAOF', url);
  await untilLinkIs('up', replica);
  const position = (await primary.call('REPLPOSITION')) as string;
  checkCaughtUp(await replica.call('REPLAWAIT', position, PATIENCE_MS));
}

export function checkCaughtUp(reply: unknown): void {
  if (reply !== 1) throw new Error(`The replica did not catch up within ${PATIENCE_MS / 1000} s`);
}

export function percentile(samples: readonly number[], rank: number): number {
  return [...samples].sort((a, b) => a - b)[Math.ceil((samples.length * rank) / 100) - 1];
}
