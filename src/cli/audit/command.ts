/** `latchkey audit` as the command line sees it. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { printable } from '../../shell/escape.js';
import { Exit, exitOnWrongFlag, runReport } from '../reporting.js';
import { addServerOptions, credentialsOf, type ServerFlags, urlOf } from '../server-url.js';
import { DEFAULT_SAMPLES } from './audit.js';
import type { AuditFlags } from './run.js';

const EXAMPLES = `
  latchkey audit --draft > namespaces.toml
  latchkey audit --namespaces namespaces.toml --html audit.html
  latchkey audit --history audits.jsonl --save v42 --fail-on warning

Findings:
  bounded             Note: declared permanent with a max-size or quota, and
                      within its declared size and count.
  unbounded           Warning: declared permanent with neither, or past its size
                      or count.
  accidental          Error: permanent keys in a timed namespace. Undeclared
                      ones are only a warning, unless the registry sets
                      "undeclared" to require-lifetime or refuse.
  past-expected-keys  Error: a namespace has more keys than its expected-keys.
  past-size           Error: it is larger than its max-size or quota.
  crowding            Warning: under evict-timed, permanent entries take half of
                      the ceiling or of a timed namespace's quota, or a quarter
                      of one that is 90% full.
  rising              Warning: the permanent share has risen, in a prefix that
                      is not declared permanent.
  undeclared          Note: a prefix that the registry lacks has only timed
                      entries. It is a warning if the registry sets "undeclared"
                      to warn or refuse.
  unseen-bytes        Note: the server counts over twice the bytes that the
                      sample suggests.

A permanent share has changed between two runs if it moved by a percentage point
or more, and its 95% intervals do not meet. A trend starts at the last release
before the latest unbroken rise or fall. Saving a release again supersedes its
earlier run.

--draft declares a prefix permanent if at least 90% of its keys are, and
otherwise timed. A nested prefix of the other kind gets a namespace of its own.

Exit codes:
  0  passed
  1  findings at the --fail-on level. The run is still complete, and is saved
  2  the audit could not be done`;

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

function percentage(text: string): number {
  if (/^\d+(\.\d+)?%?$/.test(text) && parseFloat(text) <= 100) return parseFloat(text);
  throw new InvalidArgumentError('It must be a percentage from 0 to 100, such as 0.5%.');
}

function separators(text: string): string {
  if (/^[:/.|_#;,=~-]+$/.test(text)) return text;
  throw new InvalidArgumentError('It must be some of the characters :/.|_#;,=~-');
}

function release(text: string): string {
  if (text.trim() !== '' && text.length <= 64 && printable(text) === text) return text.trim();
  throw new InvalidArgumentError('It must be 1 to 64 printable characters, such as v42.');
}

async function run(flags: AuditFlags & ServerFlags, command: Command): Promise<void> {
  const url = urlOf(flags, command);
  const credentials = credentialsOf(flags, command);
  await runReport(async () => {
    const { runAudit } = await import('./run.js');
    return (await runAudit(url, credentials, flags)) ? Exit.Passed : Exit.Findings;
  });
}

export function addAuditCommand(program: Command): void {
  const reportOnly = [
    'namespaces',
    'history',
    'save',
    'since',
    'json',
    'html',
    'failOn',
    'tolerate',
    'biggest',
  ];
  addServerOptions(program.command('audit'))
    .description('Sample a running store, and hold its permanent entries against the namespace registry')
    .option('--namespaces <file>', "the registry to judge by (default: the server's)")
    .option(
      '--samples <keys>',
      'keys to sample, from 1000 to 1000000; a smaller store is counted in full',
      wholeNumber(1000, 1_000_000),
      DEFAULT_SAMPLES,
    )
    .option('--separators <characters>', 'what ends a segment of a key: any of :/.|_#;,=~-', separators, ':')
    .option(
      '--biggest <count>',
      'entries to name for each prefix, up to 20; 0 names no key',
      wholeNumber(0, 20),
      3,
    )
    .option('--json', 'print the report as one line of JSON')
    .option('--html <file>', 'also write the report as one page with charts, which needs no network')
    .option('--history <file>', 'saved runs of one store, for trends over the last 30 releases')
    .option('--save <release>', 'add this run to the history, under a label such as v42', release)
    .option('--since <release>', 'compare with this release (default: where each change began)', release)
    .addOption(
      new Option('--fail-on <level>', 'the least finding that makes the exit code 1')
        .choices(['error', 'warning', 'never'])
        .default('error'),
    )
    .option('--tolerate <percent>', "a prefix's accidental share that is only a warning", percentage, 0)
    .addOption(new Option('--draft', 'print a first registry in place of the report').conflicts(reportOnly))
    .addHelpText('after', EXAMPLES)
    .exitOverride(exitOnWrongFlag)
    .action(run);
}
