/** What the stored entries put at risk. */
import type { NamespaceRule } from '../../../config/registry.js';
import type { NamespaceStats } from '../../../keyspace/namespaces/report.js';
import { printable } from '../../../shell/escape.js';
import { crowds } from '../../audit/findings.js';
import { count, counted, percent, size } from '../../audit/wording.js';
import type { Evidence } from '../evidence.js';
import { CannotCheck, type Finding } from '../finding.js';
import { firstFew, keyName, namespaceName } from '../wording.js';
import { isReplica } from './replication.js';

/** In a small store, an entry is huge sooner. */
const HUGE_SHARE_OF_CEILING = 0.1;

type Namespace = NamespaceStats & { readonly rule: NamespaceRule | undefined };

const sum = (numbers: number[]): number => numbers.reduce((total, it) => total + it, 0);

/** One that has been crowded out altogether has only its evictions or its declaration to show. */
function wantsTimedEntries(it: Namespace): boolean {
  return it.keys > it['permanent-keys'] || it.evicted + it.expired > 0 || it.rule?.kind === 'timed';
}

function holding(it: Namespace): string {
  const declared = it.rule ? `, declared ${it.rule.kind} by ${printable(it.rule.owner)}` : '';
  return `${namespaceName(it.prefix)}${declared}: ${size(it['permanent-bytes'])} in ${counted(it['permanent-keys'], 'permanent key')}`;
}

export function checkCrowding(evidence: Evidence): Finding {
  const info = evidence.info();
  const [ceilingBytes, usedBytes] = [info.number('maxmemory'), info.number('used_memory')];
  if (isReplica(info)) {
    return {
      level: 'note',
      message: `A replica evicts nothing, so crowding is for its primary to judge. It uses ${size(usedBytes)} of a ceiling of ${size(ceilingBytes)}, which must be at least the primary's.`,
      figures: { usedBytes, ceilingBytes },
    };
  }
  const whenFull = info.text('when_full');
  const rules = new Map(evidence.registry()?.namespaces.map((rule) => [rule.prefix, rule]));
  const all: Namespace[] = evidence.namespaces().map((it) => ({ ...it, rule: rules.get(it.prefix) }));
  if (all.some((it) => it['permanent-bytes'] === undefined))
    throw new CannotCheck('The server does not count the bytes of permanent entries.', 'Upgrade it.');

  // Under evict-any a permanent entry gives way like any other.
  const immovable = all
    .filter((it) => it['permanent-bytes'] > 0 && (it.rule?.whenFull ?? whenFull) !== 'evict-any')
    .sort((a, b) => b['permanent-bytes'] - a['permanent-bytes']);
  const permanentBytes = sum(immovable.map((it) => it['permanent-bytes']));
  const evictedKeys = sum(all.map((it) => it.evicted));
  const refusedWrites = sum(all.map((it) => it.refused));
  const figures = { permanentBytes, usedBytes, ceilingBytes, evictedKeys, refusedWrites };
  const taken = `Permanent entries that nothing may evict take ${size(permanentBytes)}, ${percent(permanentBytes / ceilingBytes, 0)} of the ceiling of ${size(ceilingBytes)}.`;
  const harm =
    'Timed entries get only the rest: they are evicted early, or their writes are refused. Since the start the server has ' +
    `evicted ${counted(evictedKeys, 'key')} and refused ${counted(refusedWrites, 'write')}.`;
  const remedy = (room: string): string =>
    `Run "latchkey audit" to see whose they are. Give a lifetime to those that should have one, or raise ${room}.`;

  const isCrowded = crowds(permanentBytes, usedBytes, ceilingBytes);
  if (isCrowded && all.some(wantsTimedEntries)) {
    const details = firstFew(immovable.map(holding));
    return { level: 'warning', message: `${taken} ${harm}`, details, remedy: remedy('max-memory'), figures };
  }
  const atQuota = immovable.flatMap((it) => {
    const quotaBytes = it.rule?.kind === 'timed' ? it.rule.quotaBytes : undefined;
    const isShort = quotaBytes !== undefined && crowds(it['permanent-bytes'], it.bytes, quotaBytes);
    return isShort ? [`${holding(it)}, of a quota of ${size(quotaBytes)}`] : [];
  });
  if (atQuota.length > 0) {
    const message = `Permanent entries take much of the quota of ${counted(atQuota.length, 'timed namespace')}. ${harm}`;
    return { level: 'warning', message, details: firstFew(atQuota), remedy: remedy('the quota'), figures };
  }
  return isCrowded
    ? {
        level: 'note',
        message: `${taken} There are no timed entries to crowd, but at the ceiling writes are refused.`,
        figures,
      }
    : { level: 'ok', message: taken, figures };
}

export function checkHugeEntries(evidence: Evidence, flags: { huge: number }): Finding {
  const { total, unlisted, largest } = evidence.largeKeys();
  const ceilingBytes = evidence.info().number('maxmemory');
  const hugeBytes = Math.max(Math.min(flags.huge, Math.round(ceilingBytes * HUGE_SHARE_OF_CEILING)), 2 ** 20);
  const huge = largest.filter(({ bytes }) => bytes >= hugeBytes);
  const figures = { hugeBytes, hugeEntries: huge.length, largestBytes: largest.at(0)?.bytes ?? null };
  if (huge.length === 0 && unlisted > 0) {
    throw new CannotCheck(
      `${count(total)} entries take 1 MB or more, and the server lists too few to know the size of ${count(unlisted)} of them.`,
      'Run "latchkey audit" with a --samples that covers the store.',
    );
  }
  if (huge.length === 0)
    return { level: 'ok', message: `No entry takes ${size(hugeBytes)} or more.`, figures };
  const mayBeMore = unlisted > 0 || (huge.length === largest.length && total > huge.length);
  return {
    level: 'warning',
    message:
      `${mayBeMore ? 'At least ' : ''}${counted(huge.length, 'entry takes', 'entries take')} ${size(hugeBytes)} or more. Reading, copying or saving ` +
      'such an entry whole keeps its other callers waiting, and replacing it needs room for two.',
    details: firstFew(
      huge.map(({ key, type, bytes, elements }) => {
        const kind = printable(type) + (type === 'string' ? '' : ` of ${counted(elements, 'element')}`);
        return `${keyName(key)}: ${size(bytes)}, a ${kind}`;
      }),
    ),
    remedy: `Split it over several keys, or trim it${isReplica(evidence.info()) ? ', on the primary' : ''}. Until then, read it in ranges or with a scan.`,
    figures,
  };
}
