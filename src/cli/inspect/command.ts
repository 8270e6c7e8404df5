/** `latchkey inspect` as the command line sees it. */
import { freemem } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { size } from '../../config/kinds.js';
import { printable } from '../../shell/escape.js';
import type { InspectFlags } from './run.js';

const EXIT = { sound: 0, repaired: 0, damaged: 1, failed: 2, newer: 3, readerGone: 141 };
const MEMORY = size('8mb', '31gb').schema;

const EXAMPLES = `
  latchkey inspect data
  latchkey inspect data --export > keys.jsonl
  latchkey inspect data --repair

Loading the keys takes as much memory as in a server with the default packing.
Beside a running server, only an export loads them, and a repair is refused.

The report gives each file a state:
  sound       every checksum matches
  torn        it ends in a write that a crash cut short, which counts as sound
  faulty      it has a fault
  unread      a fault elsewhere keeps it from being used
  obsolete    a later snapshot has replaced it, and a server removes it
  unfinished  it was being created, and is no part of the data

--json gives dir, status (sound, damaged, newer or repaired), inUse, files,
faults, repair and contents. The last two can be null.

--export gives each unexpired key, in no order. Damaged data needs --salvage,
and still exits with 1. Stored bytes that are not UTF-8 become {"base64":...}.
  key          its name
  type         string, list, hash, set, zset, queue or claim
  expiresAtMs  milliseconds since 1970, exact to 64 bits, or null
  idleMs       only with an idle deadline: how far a use moves it
  fixedDeadlineMs
               only with an idle deadline: the limit to that, or null
  value        a list (in order) or set is an array. A hash has [field, value]
               pairs, and a zset [member, score] pairs in order, with "inf" or
               "-inf" for infinity. A queue has an object for each job. A claim
               is {state, owner, fence, result}

--repair first copies every data file into DIR/before-repair-DATE-XXXXXX, which
a server ignores. If it is interrupted, run it again.
  The fault                     A repair keeps
  a bad or missing log segment  the snapshot, and whole records before the fault
  bytes after a complete file   everything else
  a damaged snapshot            the one before and its log, if a crash left them
It refuses any other damaged or missing snapshot, a newer format, and another
server's file.

Exit codes: 0 sound or repaired, 1 damaged, 2 it could not be done, 3 a newer
format, 141 the output pipe was closed.`;

function memorySize(text: string): number {
  const { data, error } = MEMORY.safeParse(text);
  if (error) throw new InvalidArgumentError(`It ${error.issues[0].message}.`);
  return data;
}

function freeMemoryBytes(): number {
  const freeBytes = Math.min(freemem(), process.constrainedMemory() || Infinity);
  return Math.max(MEMORY.parse('8mb'), Math.min(freeBytes, MEMORY.parse('31gb')));
}

function fail({ code, message }: NodeJS.ErrnoException): number {
  if (code === 'EPIPE') return EXIT.readerGone;
  process.stderr.write(`error: ${printable(message)}\n`);
  return EXIT.failed;
}

export function addInspectCommand(program: Command): void {
  program
    .command('inspect')
    .description('Verify and summarise a data directory, export it, or repair it')
    .argument('<dir>', 'the data directory')
    .option('--json', 'print the report as one line of JSON')
    .addOption(
      new Option('--export', 'print each key as a line of JSON, in place of the report').conflicts([
        'repair',
        'checksumsOnly',
      ]),
    )
    .addOption(
      new Option('--salvage', 'export what can be read despite damage')
        .implies({ export: true })
        .conflicts(['repair', 'checksumsOnly']),
    )
    .option('--repair', 'cut the data back to its last sound state, keeping a copy of the original')
    .option('--checksums-only', 'read the files without loading the keys, which takes little memory')
    .addOption(
      new Option('--max-memory <size>', 'the most that the loaded keys may take')
        .argParser(memorySize)
        .default(freeMemoryBytes(), 'the free memory'),
    )
    .addHelpText('after', EXAMPLES)
    // Commander's own code for a wrong flag is 1, which a script would read as damage.
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.failed))
    .action(async (dir: string, flags: InspectFlags) => {
      process.stdout.on('error', (error) => process.exit(fail(error)));
      const { runInspect } = await import('./run.js');
      process.exitCode = await runInspect(dir, flags).then(({ status }) => EXIT[status], fail);
    });
}
