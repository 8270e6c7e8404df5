import type { VNode } from 'preact';
import type { Reply } from '../../client/browser.js';
import { printable } from '../../shell/escape.js';
import { useSurroundings } from '../context.js';
import { count, duration } from '../data/figures.js';
import { rowsOf, textOf } from '../data/replies.js';
import type { Caller, Contended, Hold, Parked } from '../data/reports.js';
import { ReportedKey, ReportedKeys } from '../parts/bytes.js';
import { Badge, Loaded, Panel } from '../parts/panel.js';
import { type Column, figure, Table } from '../parts/table.js';
import { usePoll } from '../use-poll.js';

const MOST_CONTENDED = 25;
const MOST_PARKED = 1000;

export function ClientName({ id, name }: { id: number | null; name: Reply }): VNode {
  return (
    <>
      {printable(textOf(name))} {id !== null && <span class="soft">#{id}</span>}
    </>
  );
}

const CLIENT: Column<Caller> = {
  title: 'Client',
  class: 'label',
  cell: ({ client, client_name }) => <ClientName id={client} name={client_name} />,
  order: ({ client_name }) => textOf(client_name),
};

const HELD: Column<Hold>[] = [
  {
    title: 'Keys',
    class: 'name',
    cell: ({ lock, keys, key_count }) => (
      <>
        {textOf(lock) === 'keyspace' && (
          <>
            <Badge tone="warn">The whole keyspace</Badge>{' '}
          </>
        )}
        <ReportedKeys keys={keys} total={key_count} />
      </>
    ),
  },
  {
    title: 'Held by',
    cell: ({ command, housekeeping }) => (command ? <code>{textOf(command)}</code> : textOf(housekeeping)),
  },
  CLIENT,
  { title: 'Thread', cell: ({ pool, thread }) => `${textOf(pool)} ${thread}` },
  figure('Held for', ({ held_us }) => held_us / 1000, duration),
];

const CONTENDED: Column<Contended>[] = [
  { title: 'Key', class: 'name', cell: ({ key }) => <ReportedKey name={key} /> },
  { title: 'Last held by', cell: ({ holder }) => <code>{textOf(holder)}</code> },
  figure('Waits', ({ waits }) => waits),
  figure('Time waited', ({ waited_us }) => waited_us / 1000, duration),
  figure(
    'Last wait',
    ({ last_wait_ms }) => last_wait_ms,
    (ms) => (ms < 1000 ? 'now' : `${duration(ms)} ago`),
  ),
];

const PARKED: Column<Parked>[] = [
  {
    title: 'Keys',
    class: 'name',
    cell: ({ keys, key_count }) => <ReportedKeys keys={keys} total={key_count} />,
  },
  {
    title: 'Command',
    cell: ({ command }) => <code>{textOf(command)}</code>,
    order: ({ command }) => textOf(command),
  },
  CLIENT,
  figure('Waited', ({ waited_ms }) => waited_ms, duration),
  figure(
    'Timeout',
    ({ timeout_ms }) => timeout_ms,
    (ms) => (ms === 0 ? 'none' : duration(ms)),
  ),
];

export function Locks(): VNode {
  const { monitor } = useSurroundings().server;
  const held = usePoll(() => monitor.call('ENTRYLOCKS', 'HELD').then(rowsOf<Hold>), 1000);
  const contended = usePoll(
    () => monitor.call('ENTRYLOCKS', 'CONTENDED', MOST_CONTENDED).then(rowsOf<Contended>),
    1000,
  );
  const parked = usePoll(() => monitor.call('PARKED', MOST_PARKED).then(rowsOf<Parked>), 2000);
  const isCut = parked.value?.length === MOST_PARKED;
  return (
    <>
      <Panel
        title="Held now"
        note="Read once a second. Most locks last microseconds, so one that stays here is holding others up."
      >
        <div class="steady">
          <Loaded from={held}>
            {(rows) => (
              <Table label="Held locks" columns={HELD} rows={rows} empty="Nothing is held at this moment." />
            )}
          </Loaded>
        </div>
      </Panel>
      <Panel
        title="Most contended keys"
        note="Waits and time waited halve each minute, so recent ones count most."
      >
        <Loaded from={contended}>
          {(rows) => (
            <Table
              label="Contended keys"
              columns={CONTENDED}
              rows={rows}
              empty="No request has waited for a key lately."
            />
          )}
        </Loaded>
      </Panel>
      <Panel
        title="Parked callers"
        note={`Blocking calls that wait for data, and hold no lock. ${isCut ? `These are the oldest ${count(MOST_PARKED)}.` : 'Oldest first.'}`}
      >
        <Loaded from={parked}>
          {(rows) => <Table label="Parked callers" columns={PARKED} rows={rows} empty="Nobody is parked." />}
        </Loaded>
      </Panel>
    </>
  );
}
