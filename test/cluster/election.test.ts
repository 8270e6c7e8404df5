import fc from 'fast-check';
import { expect, test } from 'vitest';
import { comparePositions, elect } from '../../src/cluster/election.js';
import { firstLayout } from '../../src/cluster/layout.js';
import type { Ballot } from '../../src/cluster/records.js';
import { viewOf } from './support.js';

const EPOCH = 3;
const url = (index: number) => `ws://n${index}:1`;

interface Node extends Pick<Ballot, 'position' | 'keys' | 'mayLead'> {
  isMember: boolean;
  state: 'heard' | 'silent' | 'stale' | 'down';
}

function groupOf(given: Partial<Node>[], last = 0, floor: Ballot['position'] = null) {
  const nodes = given.map((it) => ({
    position: null,
    keys: 0,
    mayLead: true,
    isMember: true,
    state: 'heard',
    ...it,
  }));
  const members = nodes.flatMap(({ isMember }, at) => (isMember ? [{ url: url(at), respPort: null }] : []));
  const values: Record<string, unknown> = {
    layout: firstLayout('a'),
    'groups/a': { id: 'a1', epoch: EPOCH, lastPrimary: url(last), members, floor },
  };
  nodes.forEach(({ state, position, keys, mayLead }, at) => {
    const ballot = { epoch: state === 'stale' ? EPOCH - 1 : EPOCH, position, keys, mayLead };
    if (state !== 'down')
      values[`nodes/${url(at)}`] = { group: 'a', respPort: null, ballot: state === 'silent' ? null : ballot };
  });
  return viewOf(values);
}

const at = (epoch: number, offset: number) => ({ position: { epoch, offset }, keys: 1 });
const winner = (...args: Parameters<typeof groupOf>) => elect(groupOf(...args), 'a', true).winner;

test('a later epoch beats a higher offset, and a tie goes to the last primary', () => {
  expect(winner([at(2, 900), at(3, 5), at(3, 4)])).toBe(url(1));
  expect(winner([at(3, 5), at(3, 5)], 1)).toBe(url(1));
});

test('a primary that restarted loses to a replica, and waits for one that is down', () => {
  expect(winner([{ keys: 1000 }, at(3, 1)])).toBe(url(1));
  expect(elect(groupOf([{}, { state: 'down' }]), 'a', false)).toEqual({
    winner: undefined,
    obstacle: expect.stringContaining(`there may be one on ${url(1)}`),
  });
});

test('after an outage, only a last primary that has kept its data goes ahead without the others', () => {
  const unsettled = (...args: Parameters<typeof groupOf>) => elect(groupOf(...args), 'a', false, true).winner;
  expect(unsettled([{ state: 'down' }, at(3, 1)])).toBeUndefined();
  expect(unsettled([{}, at(3, 1), { state: 'silent' }])).toBeUndefined();
  expect(unsettled([{}, at(3, 1), at(3, 2)])).toBe(url(2));
  expect(unsettled([at(3, 1), { state: 'down' }])).toBe(url(0));
});

test('after all have restarted, the last primary wins unless it is empty', () => {
  expect(winner([{ keys: 1 }, { keys: 9 }])).toBe(url(0));
  expect(winner([{ keys: 0 }, { keys: 2 }, { keys: 9 }])).toBe(url(2));
  expect(winner([{ keys: 0 }, { keys: 9, isMember: false }])).toBe(url(0));
});

test('a copy from before slots moved in does not lead', () => {
  const floor = { epoch: 3, offset: 50 };
  expect(winner([{ state: 'down' }, { ...at(3, 49), isMember: false }], 0, floor)).toBeUndefined();
  expect(winner([{ state: 'down' }, { ...at(3, 50), isMember: false }], 0, floor)).toBe(url(1));
});

test('a node with keys may found the first group, and no later one', () => {
  const ballot = { epoch: 0, position: null, keys: 7, mayLead: true };
  const view = viewOf({ [`nodes/${url(0)}`]: { group: 'b', respPort: null, ballot } });
  expect(elect(view, 'b', true)).toEqual({ winner: url(0), epoch: 1 });
  expect(elect(viewOf({ layout: firstLayout('a') }, view), 'b', true)).toEqual({
    winner: undefined,
    obstacle: expect.stringContaining('must start empty'),
  });
});

const position = fc.option(fc.record({ epoch: fc.integer({ min: 1, max: 4 }), offset: fc.nat(3) }), {
  freq: 2,
});
const node = fc.record<Node>({
  position,
  keys: fc.nat(2),
  mayLead: fc.nat(4).map(Boolean),
  isMember: fc.nat(4).map(Boolean),
  state: fc.constantFrom('heard', 'heard', 'heard', 'heard', 'silent', 'stale', 'down'),
});

test('whoever is there, no winner replaces a copy that is known or may be better', () => {
  const seen = { byPosition: 0, afterRestarts: 0, none: 0 };
  const group = fc.array(node, { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(group, fc.nat(3), position, fc.boolean(), (nodes, last, floor, isPatient) => {
      const outcome = elect(groupOf(nodes, last, floor), 'a', isPatient);
      const heard = nodes.filter(({ state }) => state === 'heard');
      const current = heard.filter(
        (it) => it.mayLead && it.position && (!floor || comparePositions(it.position, floor) >= 0),
      );
      const isWaiting = isPatient && nodes.some(({ state }) => state === 'silent' || state === 'stale');
      if (outcome.winner === undefined) {
        expect(isWaiting || current.length === 0).toBe(true);
        return void seen.none++;
      }
      const won = nodes.find((_, index) => url(index) === outcome.winner)!;
      expect([isWaiting, won.state, won.mayLead]).toEqual([false, 'heard', true]);
      expect(outcome.epoch).toBeGreaterThan(Math.max(EPOCH, ...heard.map((it) => it.position?.epoch ?? 0)));
      if (current.length > 0) {
        expect(current).toContain(won);
        expect(current.some((it) => comparePositions(it.position!, won.position!) > 0)).toBe(false);
        return void seen.byPosition++;
      }
      const members = nodes.filter(({ isMember }) => isMember);
      expect(members.every(({ state }) => state === 'heard')).toBe(true);
      if (won.keys === 0) expect(members.some((it) => it.keys > 0 || !it.mayLead)).toBe(false);
      seen.afterRestarts++;
    }),
    { seed: 9, numRuns: 1000 },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});
