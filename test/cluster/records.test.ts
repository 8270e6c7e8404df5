import { expect, test } from 'vitest';
import { holding, sealed } from '../../src/cluster/layout.js';
import { hasGoneBack } from '../../src/cluster/mirror.js';
import { placementOf } from '../../src/cluster/placement.js';
import { statusOf } from '../../src/cluster/status.js';
import { viewOf } from './support.js';

const [A1, A2, B1] = ['ws://a1:7379', 'ws://a2:7379', 'ws://b1:7379'];

// Format 1, as it was released. Add to it, and change nothing: running clusters hold these.
const FORMAT_1 = {
  cluster: { format: 1, id: 'f6a1' },
  layout: {
    serial: 3,
    shares: [
      { group: 'a', slots: [[0, 16383]], strays: [] },
      { group: 'b', slots: [], strays: [[14336, 16383]] },
    ],
    plan: [{ from: 'a', to: 'b', slots: [[14336, 16383]] }],
    move: { id: 2, fromEpoch: 2, toEpoch: 1, stage: 'copying', offset: null },
    failures: 0,
    failure: null,
  },
  progress: { move: 2, keys: 40 },
  'groups/a': {
    id: '03c9',
    epoch: 2,
    lastPrimary: A1,
    members: [
      { url: A1, respPort: 6379 },
      { url: A2, respPort: null },
    ],
    floor: { epoch: 1, offset: 7 },
  },
  'groups/b': { id: '7be2', epoch: 1, lastPrimary: B1, members: [{ url: B1, respPort: null }], floor: null },
  'primaries/a': { url: A1, epoch: 2, inherits: 9 },
  'primaries/b': { url: B1, epoch: 1, inherits: null },
  [`nodes/${A1}`]: { group: 'a', respPort: 6379, ballot: null },
  [`nodes/${B1}`]: {
    group: 'b',
    respPort: null,
    ballot: { epoch: 0, position: null, keys: 0, mayLead: true },
  },
  'switchovers/a': { epoch: 2, to: null, refusal: 'no replica is connected with a whole copy' },
};
const view = viewOf(FORMAT_1);

test('format 1 is read', () => {
  const { groups, moving, problems } = statusOf(view);
  expect(groups[0]).toEqual({
    name: 'a',
    epoch: 2,
    slots: [[0, 16383]],
    primary: A1,
    nodes: [
      { url: A1, respPort: 6379, state: 'primary' },
      { url: A2, respPort: null, state: 'down' },
    ],
  });
  expect(moving).toMatchObject({ from: 'a', to: 'b', stage: 'copying', keysCopied: 40, slotsLeft: 2048 });
  expect(problems).toEqual([`${A2} of group a is down`]);
});

test("a later release's keys are ignored, and its fields are kept", () => {
  const later = viewOf({ 'zones/x': 1, nodes: 2, layout: { ...FORMAT_1.layout, weights: [1] } }, view);
  expect(holding(later.layout!.value)).toMatchObject({ weights: [1], serial: 4 });
});

test.each([
  [
    { cluster: { format: 2, id: 'x' } },
    'cluster in etcd cannot be read: format: this release reads only format 1',
  ],
  [{ layout: { ...FORMAT_1.layout, plan: [] } }, 'a move needs a plan'],
  [
    { layout: { ...FORMAT_1.layout, shares: [{ group: 'a', slots: [[9, 1]], strays: [] }] } },
    'must be in order',
  ],
  [
    { 'primaries/a': { url: 'file:///x', epoch: 1, inherits: null } },
    'primaries/a in etcd cannot be read: url',
  ],
])('%j is refused by name', (values, message) => expect(() => viewOf(values)).toThrow(message));

test('records that have gone back are noticed', () => {
  const changes = [
    { cluster: undefined },
    { cluster: { format: 1, id: 'other' } },
    { layout: { ...FORMAT_1.layout, serial: 2 } },
    { 'groups/a': { ...FORMAT_1['groups/a'], epoch: 1 } },
    { 'groups/b': undefined },
    { 'primaries/a': undefined },
  ];
  expect(changes.map((it) => hasGoneBack(view, viewOf(it, view)))).toEqual([
    true,
    true,
    true,
    true,
    false,
    false,
  ]);
});

test('both sides hold the slots from the handover on, and no other group does', () => {
  const heldBy = (layout: object) =>
    ['a', 'b', 'c'].map(
      (group) =>
        placementOf(viewOf({ layout }, view), { url: 'ws://x:1', group, respPort: null }, '1').held.length,
    );
  expect(heldBy(view.layout!.value)).toEqual([0, 0, 0]);
  expect(heldBy(holding(view.layout!.value))).toEqual([1, 1, 0]);
  expect(heldBy(sealed(view.layout!.value, 1))).toEqual([1, 1, 0]);
});

test("a restarted node does not take its earlier process's key for its own", () => {
  const { topology } = placementOf(view, { url: A1, group: 'a', respPort: 6379 }, 'a new lease');
  expect(topology.groups.map(({ primary }) => primary)).toEqual([null, B1]);
});
