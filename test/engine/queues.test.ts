import { describe, expect, test } from 'vitest';
import { attach } from '../support/audit.js';
import { takeClock } from '../support/clock.js';
import { serveRegistry, transact } from '../support/registry.js';
import { MODELS, serve, shareServer } from '../support/server.js';
import { until, type Wire } from '../support/wire.js';

const STALE = /^STALE /;
const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, i) => make(i));
const repeat = (wire: Wire, count: number, line: string) => Promise.all(times(count, () => wire.run(line)));

/** Ready, delayed, leased and dead. */
async function counts(wire: Wire, queue = 'q') {
  const { ready, delayed, leased, dead } = await wire.call('QSTATS', queue);
  return `${ready} ${delayed} ${leased} ${dead}`;
}

const reach = (wire: Wire, expected: string) => until(async () => (await counts(wire)) === expected);

describe.each(MODELS)('with real time, under %s', (isolation) => {
  const shared = shareServer({ isolation });

  /** Connections are dealt to the threads in turn, so these are on both. */
  async function parkInTurn(count: number, line = 'QTAKE q 0') {
    const takers = [];
    for (let i = 0; i < count; i++) {
      const wire = await shared.connect();
      takers.push({ wire, job: wire.run(line) });
      await shared.reaches('blocked_clients', i + 1);
    }
    return takers;
  }

  test('delays that end serve parked callers oldest first, ahead of a later caller', async () => {
    const takers = await parkInTurn(4);
    await transact(shared.admin, ...times(5, (i) => `QPUSH q ${i} DELAY ${20 + 10 * i}`));
    let late;
    while (!late) late = await shared.admin.run('QTAKE q 0.001');
    const jobs = await Promise.all(takers.map(({ job }) => job));
    expect([...jobs, late].map(({ payload }) => payload).join()).toBe('0,1,2,3,4');
  });

  test('a lease that ends wakes a caller, also when the one who set the alarm has left', async () => {
    const { admin } = shared;
    await admin.run('QPUSH q job');
    const first = await admin.run('QTAKE q 0');
    const [leaver, stayer] = await parkInTurn(2);
    await admin.run(`QEXTEND q ${first.receipt} 500`);
    leaver.wire.socket.terminate();
    const job = await stayer.job;
    expect([job.id, job.attempts > 1]).toEqual([first.id, true]);
    await admin.check([[`QACK q ${first.receipt}`, STALE]]);
  });

  test('a delayed push on the heavy pool wakes a parked caller', async () => {
    const [{ job }] = await parkInTurn(1);
    await shared.admin.call('QPUSH', 'q', 'x'.repeat(2_000_000), 'DELAY', 30);
    expect((await job).payload).toHaveLength(2_000_000);
  });

  test.each([
    ['at once', 1, ['QTAKE q 0']],
    ['in a transaction', 1, ['MULTI', 'QTAKE q 0', 'EXEC']],
    ['on the heavy pool', 2_000_000, ['QTAKE q 0']],
    ['in a transaction on the heavy pool', 2_000_000, ['MULTI', 'QTAKE q 0', 'EXEC']],
  ])('a job taken %s returns when its connection ends, before or after the reply', async (_, size, lines) => {
    const { admin } = shared;
    await admin.call('QPUSH', 'q', 'x'.repeat(size), 'ATTEMPTS', 100);
    for (const hears of [true, false, false]) {
      const wire = await shared.connect();
      const replies = Promise.all(lines.map((line) => wire.run(line)));
      await (hears ? replies : Promise.resolve());
      if (hears) expect(await counts(admin)).toBe('0 0 1 0');
      wire.socket.close();
      await shared.reaches('connected_clients', 1);
      await reach(admin, '1 0 0 0');
    }
  });

  test('a job handed to a parked call passes from one closing connection to the next', async () => {
    const takers = await parkInTurn(5, 'QTAKE q 0 LEASE 3600000');
    const last = takers.pop()!;
    void shared.admin.run('QPUSH q job ATTEMPTS 9');
    await takers[0].job;
    for (const { wire } of takers) wire.socket.terminate();
    expect((await last.job).payload).toBe('job');
  });

  test('many leases return on a disconnect, and RESET returns them too', async () => {
    const wire = await shared.connect();
    await repeat(wire, 1500, 'QPUSH q job');
    await repeat(wire, 1500, 'QTAKE q 0 LEASE 3600000');
    await wire.run('RESET');
    await reach(shared.admin, '1500 0 0 0');
    const jobs = await repeat(wire, 1500, 'QTAKE q 0 LEASE 3600000');
    await Promise.all(jobs.slice(1000).map(({ receipt }) => shared.admin.call('QACK', 'q', receipt)));
    wire.socket.terminate();
    await reach(shared.admin, '1000 0 0 0');
  });

  test('racing producers and consumers on both threads acknowledge each job once', async () => {
    const wires = await Promise.all(times(4, () => shared.connect()));
    const total = 2000;
    const pushed: string[] = [];
    const acknowledged: string[] = [];
    const produce = async (wire: Wire) => {
      for (let i = 0; i < total / 200; i++)
        pushed.push(...(await repeat(wire, 50, `QPUSH q job PRIORITY ${i % 3} DELAY ${i % 2} ATTEMPTS 999`)));
    };
    const consume = async (wire: Wire) => {
      for (let turn = 0; acknowledged.length < total; turn++) {
        const job = await wire.run(`QTAKE q 0.05 LEASE ${turn % 7 === 0 ? 1 : 60_000}`);
        if (job && turn % 5 === 0) await wire.call('QNACK', 'q', job.receipt);
        else if (job && (await wire.call('QACK', 'q', job.receipt)) === 'OK') acknowledged.push(job.id);
      }
    };
    await Promise.all(wires.flatMap((wire) => [produce(wire), ...times(25, () => consume(wire))]));
    expect(new Set(pushed).size).toBe(total);
    expect(acknowledged.sort()).toEqual(pushed.sort());
    await shared.admin.check([['EXISTS q', 0]]);
  });
});

describe('with the clock in hand', () => {
  const shared = shareServer();

  test('bad arguments are named, and change nothing', async () => {
    await shared.admin.check([
      ['QPUSH q job DELAY -1', /DELAY must be a whole number from 0/],
      ['QPUSH q job DELAY 1.5', /DELAY must be/],
      ['QPUSH q job PRIORITY 2147483648', /PRIORITY must be/],
      ['QPUSH q job ATTEMPTS 0', /ATTEMPTS must be/],
      ['QPUSH q job DELAY 1 DELAY 2', /syntax/],
      ['QPUSH q job DELAY', /syntax/],
      ['QPUSH q job LEASE 5', /syntax/],
      ['QTAKE q -1', /timeout is negative/],
      ['QTAKE q 0 LEASE 0', /LEASE must be/],
      ['QEXTEND q receipt soon', /the lease must be/],
      ['QDEAD q COUNT 10001', /COUNT must be/],
      ['QDROP q ALL 5', /an id must be/],
      ['QACK q nonsense', STALE],
      ['QTAKE q 0.001', null],
      ['QREPLAY q ALL', 0],
      ['QDEAD q', []],
      ['EXISTS q', 0],
      ['SET s v', 'OK'],
      ...['QPUSH s v', 'QTAKE s 0', 'QACK s r', 'QSTATS s', 'QDEAD s', 'QDROP s 1'].map(
        (line): [string, RegExp] => [line, /^WRONGTYPE/],
      ),
    ]);
  });

  test('a stale receipt refuses its whole transaction', async () => {
    const { admin } = shared;
    const pass = takeClock(shared.server);
    await admin.run('QPUSH q job');
    const first = await admin.run('QTAKE q 0 LEASE 100');
    pass(100);
    expect((await transact(admin, 'INCR done', `QACK q ${first.receipt}`)).code).toBe('STALE');
    const { receipt } = await admin.run('QTAKE q 0');
    expect(await transact(admin, 'INCR done', `QACK q ${receipt}`, 'QTAKE q 0')).toEqual([1, 'OK', null]);
    await admin.run('QPUSH q job');
    expect((await admin.run('QTAKE q 0')).id).not.toBe(first.id);
    await admin.check([[`QACK q ${receipt}`, STALE]]);
  });

  test('a receipt that is changed or cut anywhere is stale', async () => {
    const { admin } = shared;
    await admin.run('QPUSH q job');
    const { receipt } = await admin.run('QTAKE q 0');
    const spoiled = [...receipt].flatMap((char, at) => [
      receipt.slice(0, at),
      receipt.slice(0, at) + (char === '7' ? '8' : '7') + receipt.slice(at + 1),
    ]);
    const replies = await Promise.all(spoiled.map((it) => admin.call('QACK', 'q', it)));
    expect(new Set(replies.map((reply) => reply.code))).toEqual(new Set(['STALE']));
    await admin.check([[`QACK q ${receipt}`, 'OK']]);
  });

  test('a queue is a key like any other, and its leases stay with its name', async () => {
    const { admin } = shared;
    const pass = takeClock(shared.server);
    for (const job of ['a', 'b', 'c DELAY 500']) await admin.run(`QPUSH q ${job}`);
    const { receipt } = await admin.run('QTAKE q 0');
    expect(await admin.run('MEMORY USAGE q')).toBeGreaterThan(3 * 76);
    await admin.check([
      ['TYPE q', 'queue'],
      ['SCAN 0 TYPE queue COUNT 1000', ['0', ['q']]],
      ['COPY q copy', 1],
      [`QACK copy ${receipt}`, STALE],
      [`QEXTEND q ${receipt} 900`, 'OK'],
      ['RENAME q moved', 'OK'],
      ['RENAME moved q', 'OK'],
      [`QACK q ${receipt}`, STALE],
      ['PEXPIRE q 10', 1],
    ]);
    expect([await counts(admin), await counts(admin, 'copy')]).toEqual(['2 1 0 0', '2 1 0 0']);
    pass(11);
    await admin.check([
      ['EXISTS q', 0],
      ['DEL copy', 1],
    ]);
  });

  test('work that is due in bulk leaves the serving thread, and is counted', async () => {
    const { admin, server } = shared;
    const pass = takeClock(server);
    const figures = async () => {
      const text = await (await fetch(`${server.url.replace('ws', 'http')}/metrics`)).text();
      return ['heavy_commands', 'jobs_pushed', 'jobs_returned', 'jobs_dead', 'jobs_acknowledged'].map(
        (name) => Number(new RegExp(`^latchkey_${name}_total (\\d+)`, 'm').exec(text)![1]),
      );
    };
    const before = await figures();
    await repeat(admin, 600, 'QPUSH q job ATTEMPTS 2 DELAY 5');
    for (const expected of ['600 0 0 0', '0 0 0 600']) {
      pass(5);
      await repeat(admin, 600, 'QTAKE q 0 LEASE 5');
      pass(5);
      expect(await counts(admin)).toBe(expected);
    }
    await admin.check([['QREPLAY q ALL', 600]]);
    await admin.call('QACK', 'q', (await admin.run('QTAKE q 0')).receipt);
    expect((await figures()).map((it, i) => it - before[i])).toEqual([3, 600, 600, 600, 1]);
  });
});

test('at the ceiling a push is refused, nothing is evicted, and consumers go on', async () => {
  const server = await serve({ maxMemory: '8mb', whenFull: 'evict-any', workers: 1 });
  const [wire, other] = [await server.connect(), await server.connect()];
  let count = 0;
  for (let refusals = 0; refusals === 0;) {
    const replies = await repeat(wire, 200, `QPUSH q ${'x'.repeat(6000)} ATTEMPTS 2`);
    refusals = replies.filter((reply) => reply.code === 'OOM').length;
    count += replies.length - refusals;
  }
  await repeat(other, count, 'QTAKE q 0');
  other.socket.terminate();
  await reach(wire, `${count} 0 0 0`);
  const [first, second] = await repeat(wire, 2, 'QTAKE q 0');
  await wire.check([
    [`QEXTEND q ${first.receipt} 60000`, 'OK'],
    [`QNACK q ${first.receipt}`, 'OK'],
    ['QREPLAY q ALL', 1],
    [`QPUSH q ${'x'.repeat(6000)}`, /^OOM/],
    [`QACK q ${second.receipt}`, 'OK'],
  ]);
  expect(await counts(wire)).toBe(`${count - 1} 0 0 0`);
  expect(attach(server.memory).heap.data.freeBytes()).toBeLessThan(128 * 1024);
  const { receipt } = await wire.run('QTAKE q 0');
  const commit = (sizeBytes: number) =>
    transact(wire, ['HSET', 'results', 1, 'r'.repeat(sizeBytes)], `QACK q ${receipt}`);
  expect([(await commit(9000)).code, await commit(3000)]).toEqual(['OOM', [1, 'OK']]);
});

test('a quota refuses pushes, and not the work that drains them', async () => {
  const { wire } = await serveRegistry({ q: { quota: '64kb', 'default-lifetime': '1h' } });
  const replies = await repeat(wire, 200, `QPUSH q ${'x'.repeat(1000)}`);
  const count = replies.filter((reply) => reply.code !== 'OOM').length;
  expect(count).toBeGreaterThan(40);
  expect(count).toBeLessThan(66);
  await repeat(wire, 200, 'APPEND q:rest 12345678');
  for (const { id, receipt } of await repeat(wire, count, 'QTAKE q 0'))
    expect(await transact(wire, `SET q:${id} ${'r'.repeat(900)}`, `QACK q ${receipt}`)).toEqual(['OK', 'OK']);
  await wire.check([['EXISTS q', 0]]);
});

test('far past a quota that was lowered, a commit is refused whole', async () => {
  const rules = (quota: string) => ({ q: { quota, 'default-lifetime': '1h' } });
  const { wire, reload } = await serveRegistry(rules('4mb'), {}, { maxMemory: '16mb', workers: 1 });
  await repeat(wire, 200, `QPUSH q ${'x'.repeat(10_000)}`);
  await reload(rules('64kb'));
  const { receipt } = await wire.run('QTAKE q 0');
  expect((await transact(wire, 'SET q:a 1', 'SET q:b 2', `QACK q ${receipt}`)).code).toBe('OOM');
  expect(await counts(wire)).toBe('199 0 1 0');
});

test('job ids stop short of 2^53, past which no record could be read back', async () => {
  const server = await serve({ workers: 1 });
  const wire = await server.connect();
  attach(server.memory).keyspace.queues.keepAbove(Number.MAX_SAFE_INTEGER - 2 ** 32);
  expect(String(await wire.run('QPUSH q last'))).toBe(`${Number.MAX_SAFE_INTEGER}`);
  await wire.check([
    ['QPUSH other job', /^LIMIT job ids/],
    ['EXISTS other', 0],
  ]);
});
