import type { VNode } from 'preact';
import type { Reply } from '../../client/browser.js';
import { useSurroundings } from '../context.js';
import { clockTime, counted, duration } from '../data/figures.js';
import { recordOf, textOf } from '../data/replies.js';
import type { SlowDetails } from '../data/reports.js';
import { type Part, PART_NAMES, PARTS } from '../data/timings.js';
import { nameText, ReportedKey } from '../parts/bytes.js';
import { Loaded, Panel, useAction } from '../parts/panel.js';
import { type Column, figure, Table } from '../parts/table.js';
import { usePoll } from '../use-poll.js';
import { PART_COLORS } from './latency.js';
import { ClientName } from './locks.js';

const MOST_ENTRIES = 1024;
const DAY_MS = 86_400_000;
const FIELDS = {
  queue: 'queue_us',
  lockWait: 'lock_wait_us',
  execution: 'execution_us',
  syncWait: 'sync_wait_us',
} as const;

interface Entry extends SlowDetails {
  readonly id: number;
  readonly atMs: number;
  readonly wholeUs: number;
  readonly words: Uint8Array[];
  readonly clientName: Reply;
}

function entryOf(reply: Reply): Entry {
  const [id, seconds, wholeUs, words, , clientName, parts] = reply as [
    number,
    number,
    number,
    Uint8Array[],
    Reply,
    Reply,
    Reply,
  ];
  return { ...recordOf<Entry>(parts), id, atMs: seconds * 1000, wholeUs, words, clientName };
}

function Shares({ entry }: { entry: Entry }): VNode {
  return (
    <span class="meter" aria-hidden="true">
      {PARTS.map((part) => (
        <span
          key={part}
          class={PART_COLORS[part]}
          style={{ width: `${(100 * entry[FIELDS[part]]) / (entry.wholeUs || 1)}%` }}
        />
      ))}
    </span>
  );
}

function partColumn(part: Part): Column<Entry> {
  const us = (entry: Entry): number => entry[FIELDS[part]];
  const cell = (entry: Entry): VNode =>
    PARTS.every((other) => entry[FIELDS[other]] <= us(entry)) ? (
      <strong>
        <span class={`swatch ${PART_COLORS[part]}`} />
        {duration(us(entry) / 1000)}
      </strong>
    ) : (
      <span class="soft">{duration(us(entry) / 1000)}</span>
    );
  return { ...figure(PART_NAMES[part], us), cell };
}

function Request({ entry: { words, waited_for: key, behind } }: { entry: Entry }): VNode {
  return (
    <>
      <code>{words.map((word) => nameText(word)).join(' ')}</code>
      {key && (
        <small>
          waited for <ReportedKey name={textOf(key) === '(hidden)' ? null : key} />
        </small>
      )}
      {behind > 0 && <small>and {counted(behind, 'slow request')} behind it</small>}
    </>
  );
}

const COLUMNS: Column<Entry>[] = [
  {
    title: 'When',
    class: 'soft',
    cell: ({ atMs }) => (Date.now() - atMs < DAY_MS ? clockTime(atMs) : `${duration(Date.now() - atMs)} ago`),
    order: ({ id }) => id,
  },
  {
    title: 'Request',
    class: 'name',
    cell: (entry) => <Request entry={entry} />,
    order: ({ words }) => textOf(words[0]),
  },
  {
    title: 'Client',
    class: 'label',
    cell: ({ client_id, clientName }) => <ClientName id={client_id} name={clientName} />,
    order: ({ clientName }) => textOf(clientName),
  },
  {
    title: 'Whole wait',
    class: 'gauge',
    cell: (entry) => (
      <>
        {duration(entry.wholeUs / 1000)}
        <Shares entry={entry} />
      </>
    ),
    order: ({ wholeUs }) => wholeUs,
  },
  ...PARTS.map(partColumn),
];

export function SlowLog(): VNode {
  const { monitor } = useSurroundings().server;
  const log = usePoll(
    async () => ((await monitor.call('SLOWLOG', 'GET', MOST_ENTRIES)) as Reply[]).map(entryOf),
    2000,
  );
  const [act, outcome] = useAction(log.refresh);
  const reset = (): void =>
    act(
      { title: 'Empty the slow log?', consequence: 'Its entries are lost for everyone.', action: 'Empty it' },
      async () => {
        await monitor.call('SLOWLOG', 'RESET');
        return 'Emptied.';
      },
    );
  return (
    <Panel
      title="Slow requests"
      note={
        <>
          Those whose whole wait in the server passed <code>slowlog-log-slower-than</code>, newest first. The
          largest part is marked.
        </>
      }
      controls={
        <button class="danger" onClick={reset}>
          Empty the log
        </button>
      }
    >
      {outcome}
      <Loaded from={log}>
        {(rows) => (
          <Table
            label="Slow requests"
            columns={COLUMNS}
            rows={rows}
            idOf={({ id }) => id}
            empty={
              <>
                No request has been slow, unless the setting <code>timing</code> is off.
              </>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}
