import { expect, test } from 'vitest';
import type { Call } from '../../src/client/transport/call.js';
import { CallTable, MAX_ID } from '../../src/client/transport/call-table.js';
import { Dice } from '../interop/differential/dice.js';

function addTo(table: CallTable) {
  const call = { id: table.nextId() } as Call;
  table.add(call);
  return call;
}

test.each([
  ['from the first id', 0],
  ['as ids wrap round', MAX_ID - 1500],
])('a table of calls agrees with a list, %s', (seed, lastId) => {
  const table = Object.assign(new CallTable(), { lastId }) as unknown as CallTable;
  const dice = new Dice(seed);
  const open: Call[] = [];
  const gone: Call[] = [];
  for (let step = 0; step < 6000; step++) {
    if (open.length === 0 || dice.percent(step < 3000 ? 53 : 47)) {
      open.push(addTo(table));
    } else {
      // The oldest stay, as parked calls do.
      gone.push(...open.splice(dice.percent(90) ? -1 : open.indexOf(dice.pick(open)), 1));
      table.delete(gone.at(-1)!);
      table.delete(dice.pick(gone));
    }
    if (step % 50 > 0) continue;
    expect([...table.values()], `step ${step}`).toEqual(open);
    expect(table.size).toBe(open.length);
    expect(open.filter((call) => table.get(call.id) !== call)).toEqual([]);
    expect(gone.filter((call) => table.get(call.id))).toEqual([]);
  }
  const ids = [...open, ...gone].map((call) => call.id);
  expect(new Set(ids).size).toBe(ids.length);
  expect([Math.min(...ids) >= 1, Math.max(...ids) <= MAX_ID]).toEqual([true, true]);
});

test('a walk leaves out the calls that come or go during it', () => {
  const table = new CallTable();
  const [first, second, third] = [addTo(table), addTo(table), addTo(table)];
  const walk = table.values();
  expect(walk.next().value).toBe(first);
  table.delete(second);
  addTo(table);
  expect([...walk]).toEqual([third]);
});
