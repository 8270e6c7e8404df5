// Effects for the fuzzers: well formed, on a few keys, and often at odds with what those keys hold.

import { NO_EXPIRY } from '../../src/effects/format.js';
import { EffectWriter } from '../../src/effects/writer.js';
import { Slice } from '../../src/protocol/bytes.js';
import type { Dice } from '../interop/differential/dice.js';
import { mutate } from './fuzz.js';

const FAR_MS = 4_200_000_000_000;

function writeRun(dice: Dice, writer: EffectWriter, wildness: number) {
  const isWild = () => dice.percent(wildness);
  const type = dice.between(0, 6);
  const anyKey = () => Slice.fromText(dice.pick(['', 'k'.repeat(300), ...'0123456']));
  const key = isWild() ? anyKey() : Slice.fromText(`${type}`);
  const text = () =>
    Slice.fromText(
      dice.pick([...'abc1', '']).repeat(dice.percent(85) ? 1 : dice.pick([70, 300, 9000, 70_000])),
    );
  const count = () =>
    isWild() ? dice.pick([2, 5, 2 ** 20, 2 ** 26 - 1, 2 ** 31, 2 ** 32 - 1]) : dice.between(0, 1);
  const time = () => dice.pick(isWild() ? [0, 1, 2 ** 48, 2 ** 52, 2 ** 53 - 1] : [FAR_MS, FAR_MS + 1]);
  const end = () => dice.percent(50);
  const expiry = () =>
    dice.pick([
      NO_EXPIRY,
      NO_EXPIRY,
      { ...NO_EXPIRY, deadlineMs: isWild() ? 2n ** 63n - 1n : time() },
      { deadlineMs: end() ? 0 : time(), idleMs: time(), idleDeadlineMs: time() },
    ]);
  const jobs: [id: number, dueMs: number][] = [];
  const job = () => (jobs.length > 0 && !isWild() ? jobs.pop()! : ([time(), time()] as const));

  const addJob = () => {
    const [id, dueMs] = [isWild() ? time() : dice.between(1, 1e9), time()];
    jobs.push([id, dueMs]);
    const [priority, attempts, maxAttempts] = [count() | 0, count(), count()];
    writer.addJob({ id, dueMs, pushedMs: time(), priority, attempts, maxAttempts, payload: text() });
  };
  const setClaim = () => {
    const stage = dice.between(0, 3);
    writer.setClaim(time(), stage, Slice.fromText('owner'), stage === 3 ? text() : Slice.fromText(''));
  };
  const push = () => writer.push(end(), text());
  const removeMember = () => writer.removeMember(text());
  /** By the code of the collection, with strings at 0. The first of each adds something. */
  const changes = [
    [() => writer.writeString(count(), text())],
    [
      push,
      push,
      () => writer.drop(end(), count()),
      () => writer.insert(count(), text()),
      () => writer.replace(count(), text()),
      () => writer.removeEqual(end(), count(), text()),
    ],
    [() => writer.setField(text(), text()), removeMember],
    [() => writer.addMember(text()), removeMember],
    [
      () => writer.setScore(text(), dice.pick([0, -0, 1, 1.5, Infinity, -Infinity])),
      () => writer.removeRanks(count(), count()),
      removeMember,
    ],
    [addJob, () => writer.updateJob(...job(), count(), time()), () => writer.removeJob(...job())],
    [setClaim],
  ];

  if (end()) writer.select(key);
  else if (type > 0) writer.putCollection(key, expiry(), type);
  else {
    writer.putString(key, expiry(), text());
    writer.select(key);
  }
  if (!isWild()) dice.times(2, 5, changes[type][0]);
  dice.times(0, 3, () => dice.pick(isWild() ? changes.flat() : changes[type])());
  dice.pick([
    () => {},
    () => {},
    () => writer.remove(anyKey()),
    () => writer.rename(key, isWild() ? anyKey() : Slice.fromText('renamed')),
    () => writer.setExpiry(anyKey(), expiry()),
    () => writer.keepAlive(anyKey(), time()),
    () => writer.fence(time()),
    () => isWild() && writer.flush(),
  ])();
}

/** One record, unless its bytes were damaged too. */
export function anyRecord(dice: Dice): Buffer {
  const writer = new EffectWriter();
  const wildness = dice.pick([0, 2, 5, 25]);
  dice.times(1, 5, () => writeRun(dice, writer, wildness));
  writer.endRecord();
  const effects = writer.bytes.buffer.subarray(0, writer.length);
  return dice.percent(15) ? mutate(dice, effects) : effects;
}
