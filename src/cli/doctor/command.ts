/** `latchkey doctor` as the command line sees it. */
import bytes from 'bytes';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ConnectionError } from '../../client/errors.js';
import { connect } from '../../client/index.js';
import { wholeNumber } from '../audit/command.js';
import { Exit, exitOnWrongFlag, runReport } from '../reporting.js';
import {
  addServerOptions,
  type Credentials,
  credentialsOf,
  explained,
  type ServerFlags,
  urlOf,
} from '../server-url.js';
import { CHECK_NAMES, diagnose, type Diagnosis, type Standards } from './diagnose.js';
import { ANSWER_WITHIN_MS, type Evidence, gather } from './evidence.js';
import type { Level } from './finding.js';
import { terminalReport } from './terminal.js';

interface DoctorFlags extends ServerFlags, Standards {
  json?: true;
  watch?: number;
  failOn: keyof typeof FAILING;
}

const FAILING = { error: ['error'], warning: ['error', 'warning'], never: [] as Level[] };
const MIB = 1024 * 1024;

const EXAMPLES = `
  latchkey doctor
  latchkey doctor --watch 60
  latchkey doctor --json --fail-on error --skip cold-restart

Checks:
  access        Error: no access file, or admin commands without a sign-in, on a
                port open to the network or to any web page. Warning: the same
                on loopback, writes without a sign-in, or the network without
                TLS.
  memory-limit  Error: a full server would not fit the container's or host's
                limit, as it was at start. Warning: 90% of it is resident.
  swap          Warning: any of the process is in swap. Linux only.
  crowding      Warning: permanent entries that nothing may evict take half of
                the ceiling or of a timed namespace's quota, or a quarter of one
                that is 90% full.
  huge-entries  Warning: an entry reaches --huge, or both 1 MiB and a tenth of
                the ceiling.
  hot-locks     Warning: a lock has been held for a second, or a key has had 0.1
                callers waiting on average in the last minutes.
  loss-window   Error: the disk has failed, or a write that a crash could lose
                is over a second older than the loss window. Warning: there is
                persistence, but the window has no bound.
  cold-restart  Warning: with no persistence or failover, an empty cache would
                multiply the reads behind the store or a namespace by 10 or
                more, at the low end of a 95% interval. It needs 100 reads.
  replication   Error: a replica has no link or no primary, or a primary has no
                lease or too few replicas to write. Warning: a lag of 5 s, a
                copy under way, or no replica on a primary that is in a group or
                has sent a copy.
  discarded-changes
                Warning: since it started, the node has given up changes that a
                new primary never had.

Each ends as error, warning, note, ok, or unchecked with the reason, such as a
missing right or no answer in 10 seconds. On a replica, crowding and
cold-restart are only notes.

--json prints the fields format (1), at, server, skipped and checks. Each check
has check, level and message, and may have details, remedy and the figures that
it was judged by. Sizes are in bytes, and a figure without a bound is null.

Exit codes:
  0  passed, or any report under --fail-on never
  1  risks at the --fail-on level
  2  doctor could not run
  3  no such risk, but some check was not made`;

function hugeSize(text: string): number {
  const sizeBytes = /^\d+(\.\d+)? ?[kmg]?b?$/i.test(text) ? bytes.parse(text) : null;
  if (sizeBytes !== null && sizeBytes >= MIB) return sizeBytes;
  throw new InvalidArgumentError('It must be a size of 1mb or more, such as 32mb.');
}

function checkNames(text: string, earlier: string[] = []): string[] {
  const names = [...new Set([...earlier, ...text.split(',')])];
  if (names.some((name) => !CHECK_NAMES.includes(name)))
    throw new InvalidArgumentError(`The checks are ${CHECK_NAMES.join(', ')}.`);
  if (names.length === CHECK_NAMES.length) throw new InvalidArgumentError('That leaves no check.');
  return names;
}

async function examine(url: URL, credentials: Credentials, watchSeconds?: number): Promise<Evidence> {
  const options = { ...credentials, name: 'latchkey-doctor', reconnect: false, timeoutMs: ANSWER_WITHIN_MS };
  const client = await connect(url, options).catch((error: unknown) => {
    throw error instanceof ConnectionError ? explained(error) : error;
  });
  try {
    return await gather(client, watchSeconds);
  } finally {
    await client.close();
  }
}

function exitFor(diagnosis: Diagnosis, failOn: DoctorFlags['failOn']): Exit {
  if (diagnosis.some(({ level }) => FAILING[failOn].includes(level))) return Exit.Findings;
  return failOn !== 'never' && diagnosis.some(({ level }) => level === 'unchecked')
    ? Exit.Incomplete
    : Exit.Passed;
}

async function run(flags: DoctorFlags, command: Command): Promise<void> {
  const url = urlOf(flags, command);
  const credentials = credentialsOf(flags, command);
  await runReport(async () => {
    const checks = diagnose(await examine(url, credentials, flags.watch), flags);
    // The rest of a URL may hold a secret, and reports get passed around.
    const report = {
      format: 1,
      at: new Date().toISOString(),
      server: url.origin,
      checks,
      skipped: flags.skip ?? [],
    };
    process.stdout.write(
      flags.json ? `${JSON.stringify(report)}\n` : terminalReport(report.server, checks, report.skipped),
    );
    return exitFor(checks, flags.failOn);
  });
}

export function addDoctorCommand(program: Command): void {
  addServerOptions(program.command('doctor'))
    .description('Say what is at risk on a running server, and what to do about it')
    .option('--json', 'print the report as one line of JSON')
    .option(
      '--watch <seconds>',
      'take the miss rate over this long (default: since the server started)',
      wholeNumber(1, 3600),
    )
    .addOption(
      new Option('--huge <size>', 'the size from which an entry is huge, 1mb or more')
        .argParser(hugeSize)
        .default(8 * MIB, '8mb'),
    )
    .option('--skip <checks>', 'leave out these checks, separated by commas', checkNames)
    .addOption(
      new Option('--fail-on <level>', 'the least finding that makes the exit code 1')
        .choices(Object.keys(FAILING))
        .default('warning'),
    )
    .addHelpText('after', EXAMPLES)
    .exitOverride(exitOnWrongFlag)
    .action(run);
}
