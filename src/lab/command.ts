/** `latchkey lab` as the command line sees it. */
import { type Command, InvalidArgumentError } from 'commander';
import { wholeNumber } from '../cli/audit/command.js';
import { printable } from '../shell/escape.js';
import { addCheckCommand } from './check/command.js';
import type { Model } from './experiment.js';
import type { RunFlags } from './run/main.js';

const INCOMPLETE = 2;

const EXAMPLES = `
  latchkey lab run
  latchkey lab run lost-update --seed 7 --scale 10
  latchkey lab run ./mine.js --target redis://127.0.0.1:6379

--seed decides each client's operations, but not how they interleave. --scale
takes 0.01 to 1000. The lab's servers are child processes on free loopback
ports, and ignore LATCHKEY_* variables.

--target takes redis://host:port/db, or rediss:// for TLS, with
NODE_EXTRA_CA_CERTS for a private authority. Give credentials as user:password@,
or the password in REDISCLI_AUTH; neither reaches the results. An experiment
that the target cannot run says why. The lab loads and stalls the target, so
never name one that is serving users.

Tables go to stdout, and progress to stderr. The folder gets:
  report.html   anomalies with examples, charts, methods, hardware and the
                command, in one file
  results.json  all that the report is drawn from: the type Results in
                src/lab/run/results.ts
  results.csv   a row for each figure. kind is anomaly, measure, point, skipped
                or error, and low and high span the repeats. Text that looks
                like a spreadsheet formula has ' before it
  histories/    each recorded history, as EDN and as JSON

Exit codes: 0 passed, 1 per-entry or run-to-completion failed a check, 2 the run
could not be completed, as when an experiment broke or a check was undecided.
Anomalies under per-step or a target fail nothing. Ctrl-C and SIGTERM exit with
130 and 143, and what had finished is still written.`;

function scale(text: string): number {
  if (Number(text) >= 0.01 && Number(text) <= 1000) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0.01 to 1000.');
}

async function run(named: string[], flags: RunFlags): Promise<never> {
  const status = await (await import('./run/main.js')).run(named, flags).catch(({ message }: Error) => {
    process.stderr.write(`error: ${message.split('\n').map(printable).join('\n')}\n`);
    return INCOMPLETE;
  });
  // A user's module may have left a timer running.
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(status);
}

export function addLabCommand(program: Command): void {
  const lab = program
    .command('lab')
    .description('Run the same workload under each isolation model, and check histories');

  lab
    .command('run')
    .description('Run experiments on servers started for the purpose, and write a report')
    .argument(
      '[experiment...]',
      'names from `latchkey lab list`, or paths of your own (default: a tour of about a minute)',
    )
    .option('--target <url>', 'add a column for a redis:// or rediss:// server')
    .option('--out <dir>', 'a new or empty folder for the results (default: lab-results/TIME)')
    .option('--seed <number>', 'decides the workload', wholeNumber(0, 2 ** 32 - 1), 1)
    .option('--scale <factor>', 'multiplies counts and durations', scale, 1)
    .option(
      '--workers <count>',
      'serving threads in each server (default: the cores less one, from 2 to 4)',
      wholeNumber(1, 64),
    )
    .addHelpText('after', EXAMPLES)
    // Commander's own code for a wrong flag is 1, which a script would read as a failed check.
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : INCOMPLETE))
    .action(run);

  lab
    .command('list')
    .description('Say what each experiment asks')
    .action(async () => console.log((await import('./run/main.js')).listText()));

  addCheckCommand(lab);

  lab
    .command('child <model> <options>', { hidden: true })
    .action(async (model: Model, options: string, _: unknown, command: Command) => {
      if (!process.send) command.error('error: only `latchkey lab run` starts these servers');
      const { serveModel } = await import('./run/child.js');
      process.exit(await serveModel(model, JSON.parse(options), program.version() ?? ''));
    });
}
