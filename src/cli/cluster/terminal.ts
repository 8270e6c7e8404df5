/** A cluster's status, and a plan's progress, as plain text. */
import type { OnProgress } from '../../cluster/admin.js';
import { countOf, rangesText } from '../../cluster/ranges.js';
import type { Moving, Status } from '../../cluster/status.js';
import { printable } from '../../shell/escape.js';
import { counted } from '../audit/wording.js';

const STAGES = { waiting: 'waiting', copying: 'copying', holding: 'handing over', sealed: 'handing over' };

function movingText({ from, to, slots, stage, keysCopied, obstacle }: Moving): string {
  const keys = keysCopied > 0 ? `, ${counted(keysCopied, 'key')} so far` : '';
  return `slots ${rangesText(slots)} from ${from} to ${to}: ${obstacle ?? STAGES[stage] + keys}`;
}

export function statusText(status: Status, pidOf?: (url: string) => number | undefined): string {
  const { groups, moving, lastFailure, problems } = status;
  const width = Math.max(...groups.flatMap(({ nodes }) => nodes.map(({ url }) => url.length)));
  const lines = groups.flatMap(({ name, epoch, slots, nodes }) => [
    `Group ${name}, epoch ${epoch}, ${slots.length > 0 ? `${counted(countOf(slots), 'slot')}: ${rangesText(slots)}` : 'no slots'}`,
    ...nodes.map(({ url, state, respPort }) =>
      ['', url.padEnd(width), state.padEnd(9), respPort && `RESP ${respPort}`, pidOf && `pid ${pidOf(url)}`]
        .filter((cell) => typeof cell === 'string')
        .join('  ')
        .trimEnd(),
    ),
  ]);
  if (moving) lines.push(`Moving ${movingText(moving)}; ${counted(moving.slotsLeft, 'slot')} to go`);
  if (lastFailure !== null) lines.push(`The latest move did not finish: ${lastFailure}`);
  lines.push(...problems.map((problem) => `PROBLEM ${problem}`));
  return `${lines.map(printable).join('\n')}\n`;
}

/** A line on standard error for each change. */
export function showProgress(): OnProgress {
  let shown = '';
  return (progress) => {
    const { slotsInAll, slotsLeft, failure } = progress;
    const percent = `${Math.max(0, Math.floor(100 * (1 - slotsLeft / slotsInAll)))}%`.padStart(4);
    const line = `${percent}  ${movingText(progress)}${failure === null ? '' : ` (again, as ${failure})`}`;
    if (line !== shown) process.stderr.write(`${printable((shown = line))}\n`);
  };
}
