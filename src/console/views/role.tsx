/** The node's part among others, for the overview. A node that is on its own shows nothing. */
import type { VNode } from 'preact';
import { printable } from '../../shell/escape.js';
import { counted, duration } from '../data/figures.js';
import type { Fields } from '../data/replies.js';

const behind = (lagMs: string): string =>
  Number(lagMs) === 0 ? 'in step' : `${duration(Number(lagMs))} behind`;

function replicasOf(info: Fields): string[] {
  return Array.from({ length: Number(info.connected_slaves) }, (_, index) => {
    const [, state, lagMs, url] = /state=(\w+).*?lag_ms=(\d+),url=(.*)/.exec(info[`slave${index}`]) ?? [];
    return `${url} (${state === 'online' ? behind(lagMs) : 'taking a copy'})`;
  });
}

function factsOf(info: Fields): string[] {
  const group = info.group ? [`group ${info.group}, epoch ${info.epoch}`] : [];
  if (info.role === 'slave') {
    const lag = info.master_link_status === 'up' ? [behind(info.slave_lag_ms)] : [];
    return [
      info.master_url ? `Replica of ${info.master_url}` : 'Standing by',
      ...lag,
      ...group,
      'takes no writes',
    ];
  }
  const replicas = replicasOf(info);
  if (replicas.length > 0)
    return ['Primary', ...group, `${counted(replicas.length, 'replica')}: ${replicas.join(', ')}`];
  return group.length > 0 || Number(info.sync_full) > 0 ? ['Primary', ...group, 'no replica'] : [];
}

function troubleOf(info: Fields): [title: string, cause: string] | undefined {
  if (info.lease_held === '0') return ['Writes are refused:', info.lease_lost_because];
  if (Number(info.replicas_lacking) > 0)
    return [
      'Writes are refused:',
      `min-replicas-to-write needs ${counted(Number(info.replicas_lacking), 'more replica')} keeping up`,
    ];
  if (info.master_link_status !== 'down') return undefined;
  if (info.master_sync_in_progress === '1')
    return ['Taking a copy:', 'keys cannot be read until it is whole'];
  return [
    info.master_url ? 'No link to the primary:' : 'No primary:',
    info.master_link_down_because || 'connecting',
  ];
}

export function Role({ info }: { info: Fields }): VNode {
  const [facts, trouble] = [factsOf(info), troubleOf(info)];
  return (
    <>
      {trouble && (
        <p class="notice bad" role="alert">
          <strong>{trouble[0]}</strong> {printable(trouble[1])}
        </p>
      )}
      {facts.length > 0 && (
        <p class="panel" role="group" aria-label="Role">
          {printable(facts.join(' · '))}
        </p>
      )}
    </>
  );
}
