/** `latchkey lab check` as the command line sees it. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ZodType } from 'zod';
import { printable } from '../../shell/escape.js';
import { duration, size } from '../../config/kinds.js';
import type { CheckFlags } from './run.js';
import { DEFAULT_BUDGET, MODEL_NAMES } from './verdict.js';

/** Commander exits with 1 for a wrong flag, and Node for an exception, which a script would read as a verdict. */
const EXIT = { valid: 0, invalid: 1, undecided: 2, unreadable: 3, usage: 64, failed: 70 };

const EXAMPLES = `
  latchkey lab check history.edn --model cas-register
  latchkey lab check history.json --model list-append --json

The file is UTF-8, and its content, not its name, decides the format:
  EDN   {:process 0, :type :invoke, :f :write, :value 1}
  JSON  {"process": 0, "type": "invoke", "f": "write", "value": 1}
The type is invoke, ok, fail or info. An operation may also have a key, and a
time in nanoseconds, which only places the bars of --html. Other fields, tags
and the process nemesis are ignored. Values of [key value] are read as keys if
every invocation has one and one could mean nothing else, such as a read of
[key nil]. A keyword equals the string of its name, and an integer past 2^53 the
string of its digits. Values may nest 64 deep.

Model         Starts as    Functions
cas-register  nil          read, write v, cas [old new]. A refused cas is a fail
kv            ""           get, put s, append s. A get of nil means ""
counter       0            read, add n, and add-and-get n, which completes with
                           [n total]. A read of nil means 0
queue         empty        enqueue v; dequeue, which gives nil if it is empty;
                           drain, which dequeues until then and gives the list
list-append   empty lists  txn, a list of [:append key element] and
                           [:r key list]. No element is appended to a key twice

Each anomaly is drawn with its witness, the operations that prove it. #5 is the
sixth operation in the file, counting invocations and completions. A double bar
is at fault, and a dotted one has an unknown outcome. In the terminal, bars show
order and are not to scale. At most 16 are drawn.

--max-time bounds only the search, not reading the file or narrowing a witness.
--max-memory is for one key's search, and is at most 2gb and half of Node's free
heap.

--json gives verdict, model, operations, keys, anomalies (counts by name),
violations, and a reason if the budget ran out. A violation has anomaly, key if
it is on one, explanation, and a timeline of spans and arrows. An unreadable
file gives the verdict unreadable, with error and, if there is one, line.

Exit codes: 0 valid, 1 invalid, 2 undecided within the budget, 3 the file cannot
be read, is empty or does not fit the model, 64 wrong usage, 70 any other
failure.`;

function parser(schema: ZodType<number>): (text: string) => number {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`It ${error.issues[0].message}.`);
    return data;
  };
}

function fail({ message }: Error): number {
  process.stderr.write(`error: ${printable(message)}\n`);
  return EXIT.failed;
}

export function addCheckCommand(lab: Command): void {
  lab
    .command('check')
    .description('Check a history for linearizability or strict serializability')
    .argument('<file>', 'a Jepsen history in EDN or JSON, as an operation a line or as one vector')
    .addOption(
      new Option('--model <name>', 'what the operations act on').choices(MODEL_NAMES).makeOptionMandatory(),
    )
    .addOption(
      new Option('--max-time <duration>', 'how long to search before answering undecided')
        .argParser(parser(duration('1ms', '1d').schema))
        .default(DEFAULT_BUDGET.timeMs, '60s'),
    )
    .addOption(
      new Option('--max-memory <size>', 'the most that the search may remember')
        .argParser(parser(size('1mb', '2gb').schema))
        .default(DEFAULT_BUDGET.memoryBytes, '1gb'),
    )
    .option('--html <file>', 'also write a page with the verdict and its timelines')
    .option('--json', 'print the result as one line of JSON')
    .addHelpText('after', EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usage))
    .action(async (file: string, flags: CheckFlags) => {
      // A reader that has seen enough, such as head, does not change the verdict.
      process.stdout.on('error', (error: NodeJS.ErrnoException) => {
        if (error.code !== 'EPIPE') process.exit(fail(error));
      });
      const { runCheck } = await import('./run.js');
      process.exitCode = await runCheck(file, flags).then((verdict) => EXIT[verdict], fail);
    });
}
