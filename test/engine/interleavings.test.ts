// Orders of events that real threads meet too seldom to test. Here one thread plays every part, each with its own view.

import { expect, onTestFinished, test, vi } from 'vitest';
import { resolveSettings, type ServerOptions } from '../../src/config/settings.js';
import { HeavyThread } from '../../src/engine/heavy-thread.js';
import { Housekeeper } from '../../src/engine/housekeeper.js';
import { ServingThread } from '../../src/engine/serving-thread.js';
import { Store } from '../../src/engine/store.js';
import { Fault } from '../../src/persistence/durability.js';
import { Batch } from '../../src/protocol/batch.js';
import { Format } from '../../src/protocol/format.js';
import { JsonReader } from '../../src/protocol/json-reader.js';
import { SLOTS } from '../../src/protocol/slots.js';
import { Wholeness } from '../../src/standing/standing.js';
import { holderOf } from '../../src/sync/lock-word.js';
import { monotonicUs } from '../../src/sync/spin-meter.js';
import { Contender } from '../../src/sync/wakeups.js';
import { attach, audit } from '../support/audit.js';
import { MODELS } from '../support/server.js';
import { standInOnce } from '../support/stand-in.js';

const MIB = 1024 * 1024;

/** Two serving threads, a heavy thread that runs when told to, and `rival`, whose locks the test takes by hand. */
function stage(options: ServerOptions = {}) {
  const settings = resolveSettings({ workers: 2, heavyWorkers: 1, ...options });
  const memory = Store.allocate({ settings, version: '0', bootId: '0', startedMs: Date.now() });
  const heavy = new HeavyThread(new Store(memory, 2));
  const heavyTasks: (() => void)[] = [];
  const courier = {
    runHeavy: (task, done) => heavyTasks.push(() => done(heavy.run(structuredClone(task)))),
    forward: () => expect.unreachable(),
    inquire: () => expect.unreachable(),
  } satisfies ServingThread['courier'];
  const threads = [0, 1].map((number) => new ServingThread(new Store(memory, number), courier));
  const rival = attach(memory);
  onTestFinished(async () => {
    await Promise.all(threads.map((thread) => thread.stop()));
    rival.heap.flush();
    audit(memory);
  });

  function connect(thread = 0) {
    const heard: unknown[][] = [];
    /** What the socket says is unread after each of the next sends. After those, nothing is. */
    const unread: number[] = [];
    const session = threads[thread].connect({
      send(data) {
        const lines = Buffer.from(data).toString().split('\n').slice(0, -1);
        heard.push(...lines.map((line) => JSON.parse(line)));
        return unread.shift() ?? 0;
      },
      close() {},
      addresses: () => ({ remote: '', local: '' }),
    });
    let lastId = 0;
    /** Sends one frame, and returns the values that were answered at once. */
    const send = (...lines: string[]) => {
      const before = heard.length;
      const batch = new Batch();
      const frame = lines.map((line) => JSON.stringify([++lastId, ...line.split(' ')])).join('\n');
      batch.load(Buffer.from(frame), Format.Json);
      new JsonReader(batch).read();
      session.receive(batch);
      session.outbox.flush();
      return heard.slice(before).map((message) => message[1]);
    };
    return { session, heard, unread, send };
  }

  return { threads, rival, heavyTasks, connect };
}

test('a senior command withdraws its reservation of the keyspace, also if a chore let its thread in', () => {
  const { threads, rival } = stage({ isolation: 'run-to-completion' });
  const { isolation } = threads[0].store;
  const senior = Object.assign(new Contender(), { senior: true });
  rival.isolation.enter(new Contender());
  expect(isolation.enter(senior)).toBe(false);
  rival.isolation.leave();

  expect(isolation.enter(new Contender(true))).toBe(true);
  expect(isolation.enter(senior)).toBe(true);
  isolation.leave();

  expect(rival.isolation.enter(new Contender())).toBe(true);
  rival.isolation.leave();
});

test('a senior read of an absent key does not take up an entry that is created just after it looked', () => {
  const { rival, connect } = stage();
  const { locks, keyspace } = rival;
  const writer = connect();
  const unlatch = keyspace.guard.unlatch.bind(keyspace.guard);
  standInOnce(keyspace.guard, 'unlatch', (bucket) => {
    unlatch(bucket);
    writer.send('SET k v');
  });

  const slot = locks.addText('k');
  const senior = Object.assign(new Contender(), { senior: true });
  expect(locks.acquire(holderOf(rival.thread, 0), senior, true)).toBe(true);

  expect(writer.send('GET k')).toEqual(['v']);
  expect(slot.exists).toBe(false);
  locks.release();
});

test('requests held behind unread output run, also if the last write of their turn drains it', async () => {
  const { connect } = stage();
  const client = connect();
  client.send('SUBSCRIBE news');
  connect(1).send(`PUBLISH news ${'x'.repeat(256 * 1024)}`);
  client.unread.push(5 * MIB);
  // Delivering the broadcast pushes out the long reply, which fills the socket. The next write finds it empty.
  client.send(`ECHO ${'x'.repeat(255 * 1024)}`, 'UNSUBSCRIBE news', 'PING');
  await vi.waitUntil(() => client.heard.length === 5);
  expect(client.heard.map(([id]) => id)).toEqual([1, 2, 0, 3, 4]);
});

test('a transaction stays whole when its connection is dropped earlier in the same frame', async () => {
  const { rival, connect } = stage({ subscriberBuffer: MIB });
  const [client, other] = [connect(), connect(1)];
  client.unread.push(2 * MIB);
  client.send('SUBSCRIBE news');
  other.send('PUBLISH news late');
  rival.locks.addText('b');
  rival.locks.acquire(holderOf(rival.thread, 0), new Contender(), false);

  // SUBSCRIBE delivers the broadcast, which finds the connection too far behind.
  client.send('SUBSCRIBE more', 'MULTI', 'SET a 1', 'SET b 1', 'EXEC');
  expect(client.session.gone).toBe(true);
  rival.locks.release();

  await vi.waitUntil(() => client.session.isIdle);
  expect(other.send('MGET a b')).toEqual([['1', '1']]);
});

test('a blocking pop that waits for the heavy pool takes nothing once its caller has gone', () => {
  const { heavyTasks, connect } = stage();
  const [client, other] = [connect(), connect(1)];
  other.send(`RPUSH jobs ${'x'.repeat(2 * MIB)}`);
  client.send('BLPOP jobs 0');
  client.session.disconnected();

  expect(heavyTasks).toHaveLength(1);
  heavyTasks[0]();
  expect(other.send('LLEN jobs')).toEqual([1]);
});

test('renaming a long list to a key with a parked pop leaves the serving thread', async () => {
  const { heavyTasks, connect } = stage();
  const [client, waiter] = [connect(), connect(1)];
  for (let i = 0; i < 10; i++) client.send(`RPUSH staged${' x'.repeat(1000)}`);
  waiter.send('BLMPOP 0 1 jobs LEFT COUNT 10000');

  expect(client.send('RENAME staged jobs')).toEqual([]);
  heavyTasks[0]();
  await vi.waitUntil(() => waiter.heard.length > 0);
  expect(waiter.heard).toEqual([[1, ['jobs', Array(10_000).fill('x')]]]);
});

test.each(MODELS)(
  '%s: the index gives back its spare pages, once no other thread can be on them',
  (isolation) => {
    const { threads, rival, heavyTasks, connect } = stage({ isolation });
    const { store } = threads[0];
    const sweep = () => {
      new Housekeeper(store, threads[0].executor.room, () => {}).tend();
      store.isolation.leave();
      store.heap.flush();
      return store.heap.data.usedBytes();
    };
    const emptyBytes = sweep();
    // Each absent key is in the index for as long as it is locked.
    connect().send(`EXISTS ${Array.from({ length: 50_000 }, (_, i) => i).join(' ')}`);
    heavyTasks[0]();

    rival.isolation.enter(new Contender());
    expect(sweep()).toBeGreaterThan(emptyBytes * 10);
    rival.isolation.leave();
    expect(sweep()).toBe(emptyBytes);
  },
);

test("under flush always, a served pop's reply waits for the pop's own record, however soon it is delivered", () => {
  const { threads, rival, connect } = stage({ persistence: 'log', flush: 'always', dir: 'unused' });
  const sync = () => (rival.durability.safeRecord = rival.keyspace.journal!.pipe.issued);
  rival.durability.finishLoading();
  const parked = connect(0);
  parked.send('BLPOP jobs 0');
  const { mail } = threads[1].store;
  const send = mail.send.bind(mail);
  let syncedRecords = 0;
  standInOnce(mail, 'send', (letter, thread) => {
    send(letter, thread);
    syncedRecords = sync();
    threads[0].settle();
    parked.session.outbox.flush();
  });
  connect(1).send('RPUSH jobs a');
  const records = sync();
  expect(parked.heard).toEqual([[1, ['jobs', 'a']]]);
  expect(syncedRecords).toBe(records);
});

test('a caller who has heard that its move was served finds it in a scan, however soon that comes', () => {
  const { threads, connect } = stage();
  const parked = connect(0);
  parked.send('BLMOVE jobs taken LEFT LEFT 0');
  const { mail } = threads[1].store;
  const send = mail.send.bind(mail);
  standInOnce(mail, 'send', (letter, thread) => {
    send(letter, thread);
    threads[0].settle();
    parked.send('SCAN 0 COUNT 100');
  });
  connect(1).send('RPUSH jobs a');
  expect(parked.heard).toEqual([
    [1, 'a'],
    [2, ['0', ['taken']]],
  ]);
});

test('after the log has failed, a transaction that only reads is not in doubt, though it expires a key', () => {
  const { threads, rival, connect } = stage({ persistence: 'log', flush: 'always', dir: 'unused' });
  rival.durability.finishLoading();
  const client = connect();
  client.send('SET kept 1', 'SET brief 1 PX 60000');
  rival.durability.safeRecord = rival.keyspace.journal!.pipe.issued;
  threads[0].settle();
  client.session.outbox.flush();
  rival.durability.fail(Fault.Log, 'the disk is full');
  rival.clock.advanceTo(Date.now() + 120_000);
  expect(client.send('MULTI', 'MGET kept brief', 'EXEC')).toEqual(['OK', 'QUEUED', [['1', null]]]);
});

test.each([
  ['its own turn', []],
  ["its backlog's turn", ['HELLO 3']],
])('a RESP caller that is deposed as it parks, in %s, runs nothing more', (_, first) => {
  const { threads, rival, connect } = stage({ etcd: ['http://127.0.0.1:1'], group: 'a' });
  const { standing } = rival;
  const group = { name: 'a', epoch: 1, slots: [[0, SLOTS - 1]], primary: 'self', nodes: [] } as const;
  const topology = { revision: 1, self: 'self', groups: [group] };
  standing.publish({ ...standing.charter, role: 'primary', topology });
  standing.wholeness = Wholeness.Whole;
  standing.renew(monotonicUs() / 1000 + 60_000);
  expect(connect(1).send(`SET large ${'x'.repeat(20_000)}`)).toEqual(['OK']);

  const { parking } = threads[0];
  const park = parking.park.bind(parking);
  standInOnce(parking, 'park', (...call) => {
    standing.renew(0);
    return park(...call);
  });
  const { session, send } = connect();
  session.respFormat = Format.Resp2;
  const close = vi.fn();
  Object.assign(session.outbox.peer!, { send: () => 0, close });
  // A large reply leaves within the turn, and the lease is checked as it does.
  send(...first, 'SET k 1', 'GET large', 'BLPOP jobs 0', 'SET k 2');
  threads[0].settle();

  expect(close.mock.calls).toEqual([['DEPOSED']]);
  expect(threads[0].sessions).not.toContain(session);
  expect(connect().send('GET k')).toEqual(['1']);
});
