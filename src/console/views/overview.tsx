import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count, counted, duration, percent, rate, size } from '../data/figures.js';
import type { Fields } from '../data/replies.js';
import { latestSpan, perSecond, type Sample, type Span } from '../data/samples.js';
import type { Statistic } from '../data/timings.js';
import { type Line, LineChart } from '../parts/chart.js';
import { Choice } from '../parts/form.js';
import { Empty, Meter, Panel, Problem } from '../parts/panel.js';
import { useSamples } from '../use-samples.js';
import { Families, Latency, type Plot, Workers } from './latency.js';
import { Role } from './role.js';

const WINDOWS = [
  [60, 'Last minute'],
  [300, 'Last 5 minutes'],
  [900, 'Last 15 minutes'],
] as const;
/** One second's figure jumps about too much to read. */
const TILE_MS = 5000;

function plotter(samples: Sample[], windowSeconds: number): Plot {
  const nowMs = samples[samples.length - 1].atMs;
  return (read) =>
    samples.flatMap((sample, at) => {
      const x = (sample.atMs - nowMs) / 1000;
      if (x < -windowSeconds - 2) return [];
      if (at > 0 && !sample.followsBreak) return [{ x, y: read([samples[at - 1], sample]) }];
      return [
        { x, y: NaN },
        { x, y: read([sample, sample]) },
      ];
    });
}

function Tile({
  name,
  value,
  children,
}: {
  name: string;
  value: string;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="tile" role="group" aria-label={name}>
      <span class="soft">{name}</span>
      <strong>{value}</strong>
      <span class="soft">{children}</span>
    </div>
  );
}

function Durability({ info }: { info: Fields }): VNode {
  const boundMs = Number(info.loss_window_ms);
  if (info.persistence === 'none')
    return (
      <Tile name="Unsynced for" value="–">
        No persistence
      </Tile>
    );
  return (
    <Tile name="Unsynced for" value={duration(Number(info.oldest_unsafe_write_ms))}>
      {boundMs < 0
        ? 'No bound on the loss window'
        : boundMs === 0
          ? 'Replies wait for the sync'
          : `Loss window ${duration(boundMs)}`}
    </Tile>
  );
}

function Tiles({ span }: { span: Span }): VNode {
  const { info } = span[1];
  const [used, ceiling, keys, timed] = [info.used_memory, info.maxmemory, info.keys, info.expires].map(
    Number,
  );
  const [hits, misses] = [perSecond(span, 'keyspace_hits'), perSecond(span, 'keyspace_misses')];
  return (
    <div class="tiles">
      <Tile name="Commands a second" value={rate(perSecond(span, 'total_commands_processed'))}>
        {rate(perSecond(span, 'total_error_replies'))} with errors
      </Tile>
      <Tile name="Memory" value={size(used)}>
        {percent(used / ceiling)} of {size(ceiling)}
        <Meter share={used / ceiling} />
      </Tile>
      <Tile name="Keys" value={count(keys)}>
        {percent((keys - timed) / keys)} permanent
      </Tile>
      <Tile name="Hit ratio" value={percent(hits / (hits + misses))}>
        {rate(misses)} misses a second
      </Tile>
      <Tile name="Connections" value={count(Number(info.connected_clients))}>
        {counted(Number(info.blocked_clients), 'parked caller')}
      </Tile>
      <Durability info={info} />
    </div>
  );
}

export function Overview(): VNode {
  const { samples, error } = useSamples();
  const [windowSeconds, setWindow] = useState<number>(WINDOWS[0][0]);
  // A lock that stalls a few callers for seconds does not move the 99th percentile of a busy store.
  const [statistic, setStatistic] = useState<Statistic>(1);
  if (samples.length === 0) return error ? <Problem error={error} /> : <Empty>Reading…</Empty>;

  const { info, timings } = samples[samples.length - 1];
  const plot = plotter(samples, windowSeconds);
  const rateOf = (name: string, color: string, field: string): Line => ({
    name,
    color,
    points: plot((span) => perSecond(span, field)),
  });
  const levelOf = (name: string, color: string, field: string): Line => ({
    name,
    color,
    points: plot(([, { info }]) => Number(info[field])),
  });
  const wholeWindow = latestSpan(samples, windowSeconds * 1000);

  return (
    <>
      {error && <Problem error={error} />}
      {info.writes_refused_because && (
        <p class="notice bad" role="alert">
          <strong>Writes are refused:</strong> {info.writes_refused_because}
        </p>
      )}
      <div class="heading">
        <p class="soft">
          Version {info.latchkey_version} · {info.isolation} · {counted(Number(info.workers), 'worker')} · up{' '}
          {duration(Number(info.uptime_in_seconds) * 1000 || 1000)}
        </p>
        <Choice label="Time shown" options={WINDOWS} value={windowSeconds} onChange={setWindow} />
      </div>
      <Role info={info} />
      <Tiles span={latestSpan(samples, TILE_MS)} />
      <Latency
        plot={plot}
        timings={timings}
        statistic={statistic}
        setStatistic={setStatistic}
        windowSeconds={windowSeconds}
      />
      <div class="pair">
        <Panel title="Throughput" note="Each second. The console's own commands are among them.">
          <LineChart
            label="Throughput over time"
            unit="rate"
            windowSeconds={windowSeconds}
            lines={[
              rateOf('Commands', 'blue', 'total_commands_processed'),
              rateOf('Errors', 'red', 'total_error_replies'),
              rateOf('Expired', 'green', 'expired_keys'),
              rateOf('Evicted', 'orange', 'evicted_keys'),
            ]}
          />
        </Panel>
        <Panel
          title="Memory"
          note={`The container or host allows ${size(Number(info.memory_limit))}. When full: ${info.when_full}.`}
        >
          <LineChart
            label="Memory over time"
            unit="bytes"
            windowSeconds={windowSeconds}
            lines={[
              levelOf('Used', 'blue', 'used_memory'),
              levelOf('Resident', 'purple', 'used_memory_rss'),
              { ...levelOf('Ceiling', 'grey', 'maxmemory'), isDashed: true },
            ]}
          />
        </Panel>
        <Families span={wholeWindow} statistic={statistic} />
        <Workers span={wholeWindow} />
      </div>
    </>
  );
}
