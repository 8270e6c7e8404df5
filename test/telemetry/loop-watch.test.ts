import { afterEach, expect, test, vi } from 'vitest';
import { LoopWatch, nowUs } from '../../src/telemetry/loop-watch.js';
import { Timings } from '../../src/telemetry/timings.js';
import { until } from '../support/wire.js';

afterEach(() => vi.restoreAllMocks());

test('an idle thread takes its beats slower, and work brings the next one forward', async () => {
  const timings = new Timings(Timings.allocate(1, []), 0);
  const leadsMs: number[] = [];
  let onRest = () => {};
  vi.spyOn(timings, 'expectBeat').mockImplementation((dueUs) => {
    leadsMs.push((dueUs - nowUs()) / 1000);
    if (leadsMs.at(-1)! > 25) queueMicrotask(onRest);
  });
  const watch = new LoopWatch(timings);
  const routine = setInterval(() => watch.noteRoutine(), 5);
  await new Promise<void>((resolve) => (onRest = resolve));
  clearInterval(routine);
  expect(leadsMs.length).toBeGreaterThanOrEqual(40);

  const seen = leadsMs.length;
  watch.noteRead();
  await until(() => leadsMs.length > seen + 3);
  expect(Math.max(...leadsMs.slice(seen, seen + 4))).toBeLessThanOrEqual(25);
  watch.stop();
});
