// Changes of role that meet a copy. The main thread runs in the test, so its calls to the other threads can be held.

import { expect, onTestFinished, test, vi } from 'vitest';
import { Remote } from '../../src/server/remote.js';
import { Wholeness } from '../../src/standing/standing.js';
import { crashImage, persistent, temporaryDirectory } from '../persistence/support.js';
import { attach } from '../support/audit.js';
import { until } from '../support/wire.js';
import { field, inStep, line, node, pair } from './support.js';

/** The answer to the next call of a method of the relay or the follower waits for `meanwhile`. */
function holdAnswer(method: string, meanwhile: (calls: string[]) => unknown) {
  const { call } = Remote.prototype as any;
  const calls: string[] = [];
  return new Promise((resolve) => {
    const spy = vi.spyOn(Remote.prototype as any, 'call').mockImplementation(async function (
      this: unknown,
      ...parameters: any[]
    ) {
      const isHeld = parameters[0] === method && !calls.includes(method);
      calls.push(parameters[0]);
      const answer = await call.apply(this, parameters);
      if (isHeld) resolve(await meanwhile(calls));
      return answer;
    });
    onTestFinished(() => spy.mockRestore());
  });
}

test('a node that is promoted just as it is offered a copy keeps its keys', async () => {
  const [primary, other] = await Promise.all([node(), node()]);
  await other.wire.run('SET precious 1');
  let promoted;
  const held = holdAnswer('open', (calls) => {
    promoted = other.wire.run('REPLICAOF NO ONE');
    return until(() => calls.includes('close'));
  });
  await other.wire.run(`REPLICAOF ${primary.url}`);
  await held;
  expect(await promoted).toBe('OK');
  expect(await other.wire.run('GET precious')).toBe('1');
});

test('a replica that is torn as it is promoted refuses, and goes on following', async () => {
  const { primary, replica } = await pair({}, { persistence: 'log', dir: temporaryDirectory() });
  await primary.wire.run('SET k 1');
  await inStep(primary, replica);
  void holdAnswer('close', () => (attach(replica.memory).standing.wholeness = Wholeness.Torn));
  await replica.wire.check([['REPLICAOF NO ONE', /only part of a copy/]]);
  expect(await field(replica.wire, 'master_url')).toBe(primary.url);
  await primary.wire.run('SET k 2');
  await inStep(primary, replica);
  expect(await replica.wire.run('GET k')).toBe('2');
});

test('a replica that drops part of a copy to be promoted vouches for no write meanwhile', async () => {
  const primary = await node({ replicaBacklog: '64kb' });
  const way = await line(primary.port);
  const replica = await node({ replicaOf: way.url });
  await primary.wire.run('SET k 1');
  const position = await primary.wire.run('REPLPOSITION');
  await inStep(primary, replica);
  way.cut();
  await primary.wire.call('SET', 'large', Buffer.alloc(1 << 20));
  await until(async () => (await primary.wire.info('repl_backlog_histlen')) === 0);
  way.mend();
  way.stallAtBytes = way.carriedBytes + 1024;
  await until(async () => (await replica.wire.info('master_sync_in_progress')) === 1);
  const reader = await replica.connect();
  const vouched = holdAnswer('lead', () => reader.run(`REPLAWAIT ${position} 0`));
  await replica.wire.check([
    ['REPLICAOF NO ONE', 'OK'],
    ['GET k', null],
  ]);
  expect(await vouched).toBe(0);
});

test('a replica that crashes as its first copy is saved follows the same primary again', async () => {
  const dir = temporaryDirectory();
  const [primary, replica] = await Promise.all([node(), persistent({ dir })]);
  await primary.wire.run('SET k 1');
  replica.faults.arm('snapshot-sync-directory', 'stall');
  await replica.wire.run(`REPLICAOF ${primary.url}`);
  await until(() => replica.faults.hits > 0);
  const again = await node({ persistence: 'log', dir: crashImage(dir), replicaOf: primary.url });
  expect(await again.wire.run('DBSIZE')).toBe(1);
  await until(async () => {
    expect(await field(again.wire, 'master_link_down_because')).toBe('');
    return (await again.wire.info('copies_loaded')) === 1;
  });
});
