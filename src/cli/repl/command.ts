/** `latchkey cli` as the command line sees it. */
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { addServerOptions, credentialsOf, type ServerFlags, urlOf } from '../server-url.js';
import { type Format, HUMAN, JSON_LINES, rawFormat } from './format.js';

interface Flags extends ServerFlags {
  json?: true;
  raw?: true;
  history?: string | false;
}

const EXAMPLES = `
Options go before the command. With no command, it reads one a line from a pipe,
or opens a prompt on a terminal.

  latchkey cli SET greeting hello EX 60
  latchkey cli --json LRANGE jobs 0 -1
  latchkey cli help SET

Quoting, at the prompt and in a pipe: spaces and tabs separate words, and a
quote is special only at the start of one. Double quotes take the escapes
\\n \\r \\t \\b \\a \\" \\\\ and \\xff, and single quotes only \\'. Blank lines and lines
that start with # are skipped.

A piped line is UTF-8, of up to 128 MiB, and ends in LF or CRLF. It is answered
before the next is sent. Subscriptions go on after the input ends.

--raw prints one item, field, value or payload a line, and null as an empty
line. --json prints text as a string, integers exact to 64 bits, and:
  other bytes  {"base64":"/w=="}
  a map        an object, or pairs if a field is not UTF-8
  a broadcast  {"channel":...,"payload":...}
  an error     {"error":{"code":...,"message":...}}

Errors go to standard error, as "(error) CODE message". Besides the server's
codes there are:
  INPUT       the line cannot be read
  CONNECTION  there is no connection
  UNKNOWN     the command was sent, and may or may not have run
  OUTPUT      it ran, and its reply is too large to print

At the prompt, help lists the commands and Tab completes them. Ctrl-C does the
first that applies: it cancels the command, clears the line, unsubscribes, or
leaves. quit, exit and Ctrl-D leave too. Commands work while subscribed. A lost
connection ends the subscriptions, and the next command reconnects.

The history file, which only its owner can read, keeps 1,000 lines. It omits
those that have AUTH or a token, start with a space, or are over 4,096
characters.

Exit codes:
  0         every command was answered, even if with null
  1         a command failed, or the input or an option is wrong
  2         no server, or the connection was lost
  130, 143  SIGINT or SIGTERM. A parked call is cancelled first
  141       the reader of the output has gone`;

function formatOf({ json, raw }: Flags): Format {
  if (raw) return rawFormat(process.stdout.isTTY);
  return json ? JSON_LINES : HUMAN;
}

async function run(words: string[], flags: Flags, command: Command): Promise<number> {
  const url = urlOf(flags, command);
  const credentials = credentialsOf(flags, command);
  const format = formatOf(flags);
  if (words.length === 0 && process.stdin.isTTY && process.stdout.isTTY) {
    const { runPrompt } = await import('./prompt.js');
    const { history = join(homedir(), '.latchkey_history') } = flags;
    return runPrompt(url, format, history || undefined, process, credentials);
  }
  const { runOnce, runPiped } = await import('./batch.js');
  return words.length > 0 ? runOnce(url, credentials, format, words) : runPiped(url, credentials, format);
}

export function addCliCommand(program: Command): void {
  addServerOptions(program.command('cli'))
    .description('Send commands to a running store')
    .argument('[command...]', 'one command and its arguments')
    .option('--json', 'print each reply as one line of JSON')
    .addOption(new Option('--raw', 'print values alone, with no quotes or labels').conflicts('json'))
    .option('--history <file>', "the prompt's history (default: ~/.latchkey_history)")
    .option('--no-history', 'keep no history file')
    // A value that looks like an option is still a value.
    .passThroughOptions()
    .addHelpText('after', EXAMPLES)
    .action(async (words: string[], flags: Flags, command: Command) => {
      process.exitCode = await run(words, flags, command);
    });
}
