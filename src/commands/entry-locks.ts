/** ENTRYLOCKS: the engine's own locks, which have nothing to do with the claims that LOCK takes. */
import { Duty } from '../sync/lock-word.js';
import { monotonicUs } from '../sync/spin-meter.js';
import type { Call } from './call.js';
import { Scope } from './command.js';
import { container } from './container.js';
import { keyFor, readReportCount, writeReports } from './reports.js';

const USUAL_CONTENDED_KEYS = 10;
const MAX_CONTENDED_KEYS = 100;

const HOUSEKEEPING: Partial<Record<number, string>> = {
  [Duty.Upkeep]: 'upkeep',
  [Duty.ParkedCallers]: 'parked callers',
  [Duty.Expiry]: 'expiry',
  [Duty.Eviction]: 'eviction',
  [Duty.Compaction]: 'compaction',
  [Duty.Snapshot]: 'snapshot',
  [Duty.Namespaces]: 'namespaces',
  [Duty.Replication]: 'replication',
};

function held({ services: { holders, commands, facts }, caller, reply }: Call): void {
  const reports = holders.list().map(({ isOnKeyspace, thread, heldUs, client, work, keyCount, keys }) => ({
    lock: isOnKeyspace ? 'keyspace' : 'entries',
    thread,
    pool: thread < facts.settings.workers ? 'serving' : 'heavy',
    held_us: heldUs,
    client: client?.id ?? null,
    client_name: client?.name ?? '',
    command: commands.at(work)?.name ?? null,
    housekeeping: HOUSEKEEPING[work] ?? null,
    key_count: keyCount,
    keys: keys.map((key) => keyFor(caller.rights, key)),
  }));
  writeReports(reply, reports);
}

function contended(call: Call): void {
  const { contention, commands } = call.services;
  const count = readReportCount(call, 2, USUAL_CONTENDED_KEYS, MAX_CONTENDED_KEYS);
  const reports = contention
    .list(monotonicUs())
    .slice(0, count)
    .map(({ key, waits, waitedUs, idleUs, holder }) => ({
      key: keyFor(call.caller.rights, key),
      waits: Math.max(waits, 1),
      waited_us: waitedUs,
      last_wait_ms: idleUs / 1000,
      holder: commands.at(holder)?.name ?? HOUSEKEEPING[holder] ?? null,
    }));
  writeReports(call.reply, reports);
}

export const ENTRYLOCKS = container(
  {
    name: 'ENTRYLOCKS',
    summary:
      'Reports on the locks that commands take on entries, without waiting for any: who holds which now, or the keys that were waited for most.',
    scope: Scope.Connection,
    class: 'monitor',
  },
  [
    {
      name: 'HELD',
      syntax: '',
      summary: 'Returns what each thread holds now, for whom and for how long, longest first.',
      arity: 2,
      run: held,
    },
    {
      name: 'CONTENDED',
      syntax: '[count]',
      summary: 'Returns the keys that were waited for most, 10 unless told. The figures halve each minute.',
      arity: -2,
      run: contended,
    },
  ],
);
