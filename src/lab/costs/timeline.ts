/**
 * Draws a stretch of a lock trace, with a lane for each thread and one for the connections that it set aside. It shows
 * requests only, so a wait for the expiry sweep or compaction appears with no holder beside it.
 */
import type { LockTraceReply } from '../../commands/lock-trace.js';
import { Activity, type ThreadTrace } from '../../telemetry/lock-trace.js';
import type { Span, Timeline } from '../findings.js';

type Stretch = readonly [startUs: number, endUs: number];

const KINDS = {
  [Activity.Executing]: 'executing',
  [Activity.Spinning]: 'waiting: spinning',
  [Activity.SetAside]: 'waiting: set aside',
};
/** Spans of one kind that lie closer than this share of the width are drawn as one. */
const RESOLUTION = 1 / 1000;

function stretchesOf({ spans }: ThreadTrace, activity: Activity, [fromUs, toUs]: Stretch): Stretch[] {
  const merged: [number, number][] = [];
  const inView = spans.filter(
    ([kind, , startUs, endUs]) => kind === activity && startUs < toUs && endUs > fromUs,
  );
  for (const [, , startUs, endUs] of inView.sort((a, b) => a[2] - b[2])) {
    const last = merged.at(-1);
    if (last && startUs - last[1] <= (toUs - fromUs) * RESOLUTION) last[1] = Math.max(last[1], endUs);
    else merged.push([startUs, endUs]);
  }
  return merged.map(([startUs, endUs]) => [Math.max(startUs, fromUs), Math.min(endUs, toUs)]);
}

/** Past this, some thread's spans were not kept, and it would look idle. */
export function completeUntilUs({ serving, heavy, durationUs }: LockTraceReply): number {
  const ends = [...serving, ...heavy]
    .filter(({ isFull }) => isFull)
    .map(({ spans }) => spans[spans.length - 1][3]);
  return Math.min(durationUs, ...ends);
}

export function timelineOf(
  trace: LockTraceReply,
  title: string,
  caption: string,
  [fromUs, toUs]: Stretch,
): Timeline {
  const view = [fromUs, Math.min(toUs, completeUntilUs(trace))] as const;
  const draw = (thread: ThreadTrace, lane: string, activity: Activity): Span[] =>
    stretchesOf(thread, activity, view).map(([startUs, endUs]) => ({
      lane,
      kind: KINDS[activity],
      start: Math.round(startUs - fromUs) / 1000,
      end: Math.round(endUs - fromUs) / 1000,
    }));
  const spans = (['serving', 'heavy'] as const).flatMap((pool) =>
    trace[pool].flatMap((thread, index) => {
      const lane = `${pool} thread ${index + 1}`;
      return [
        ...draw(thread, lane, Activity.Executing),
        ...draw(thread, lane, Activity.Spinning),
        ...draw(thread, pool === 'heavy' ? lane : `connections of thread ${index + 1}`, Activity.SetAside),
      ];
    }),
  );
  return { title, caption, unit: 'ms', spans };
}
