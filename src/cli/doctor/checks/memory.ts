/** The process against its machine. */
import { percent, size } from '../../audit/wording.js';
import type { Evidence, Info } from '../evidence.js';
import { CannotCheck, type Finding } from '../finding.js';
import { isReplica } from './replication.js';

const NEARLY_FULL = 0.9;
const MIB = 1024 * 1024;
/** The least that max-memory takes. */
const LEAST_CEILING_MIB = 8;
/** The overdraft is up to a sixteenth of the ceiling, and connections need room too. */
const SHARE_FOR_DATA = 0.8;

/** A replica with a lower ceiling than its primary's may not fit the data. */
const alsoThere = (info: Info): string => (isReplica(info) ? ', on the primary first' : '');

export function checkMemoryLimit(evidence: Evidence): Finding {
  const info = evidence.info();
  const [ceilingBytes, limitBytes, residentBytes, whenFullBytes] = [
    'maxmemory',
    'memory_limit',
    'used_memory_rss',
    'memory_resident_when_full',
  ].map((name) => info.number(name));
  const figures = { ceilingBytes, limitBytes, residentBytes, whenFullBytes };
  const limit = `the ${size(limitBytes)} that the container or host allows`;

  if (whenFullBytes > limitBytes) {
    const fittingMib = Math.floor((SHARE_FOR_DATA * (limitBytes - (whenFullBytes - ceilingBytes))) / MIB);
    const excess =
      ceilingBytes > limitBytes
        ? `The ceiling of ${size(ceilingBytes)} is above ${limit}.`
        : `At its ceiling of ${size(ceilingBytes)} the process takes about ${size(whenFullBytes)}, which is above ${limit}.`;
    const lower =
      fittingMib >= LEAST_CEILING_MIB
        ? `Set max-memory to ${fittingMib}mb or less`
        : 'Lower max-memory and workers';
    return {
      level: 'error',
      message: `${excess} The system will kill the server before it refuses or evicts anything.`,
      remedy: `${lower}${alsoThere(info)}, or raise the limit above ${size(whenFullBytes)}. Then restart the server.`,
      figures,
    };
  }
  if (residentBytes >= NEARLY_FULL * limitBytes) {
    return {
      level: 'warning',
      message: `The process has ${size(residentBytes)} resident, ${percent(residentBytes / limitBytes, 0)} of ${limit}. A little more, and the system kills it.`,
      remedy:
        'Raise the limit. Buffers are outside the ceiling, so also look for a large qbuf or omem in CLIENT LIST.',
      figures,
    };
  }
  return {
    level: 'ok',
    message: `At its ceiling of ${size(ceilingBytes)} the process takes about ${size(whenFullBytes)}, of ${limit}.`,
    figures,
  };
}

export function checkSwap(evidence: Evidence): Finding {
  const swappedBytes = evidence.info().number('memory_swapped');
  if (swappedBytes < 0)
    throw new CannotCheck(
      "The server's system does not say how much of a process is in swap. Only Linux does.",
    );
  const figures = { swappedBytes };
  if (swappedBytes === 0) return { level: 'ok', message: 'None of the process is in swap.', figures };
  return {
    level: 'warning',
    message: `${size(swappedBytes)} of the process is in swap. A command that touches it waits for the disk, and so does every connection of its worker.`,
    remedy: `Free memory on the host or lower max-memory${alsoThere(evidence.info())}, and keep the server out of swap: MemorySwapMax=0 in its systemd unit.`,
    figures,
  };
}
