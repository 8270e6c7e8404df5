/** The interactive mode. */
import { clearScreenDown, createInterface, cursorTo, type Interface, moveCursor } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type { Credentials } from '../server-url.js';
import type { Format } from './format.js';
import { complete } from './help.js';
import { History, HISTORY_LINES } from './history.js';
import { EXIT, Shell } from './shell.js';
import { splitWords } from '../../shell/words.js';

interface Terminal {
  readonly stdin: Readable;
  readonly stdout: Writable;
}

class Prompt {
  private readonly reader: Interface;
  /** Lines typed or pasted while a command runs. */
  private readonly typedAhead: string[] = [];
  private wake: (() => void) | undefined;
  /** Whether the prompt is on the screen, and so has to be drawn again below any output. */
  private showing = false;
  private ended = false;

  constructor(
    private readonly shell: Shell,
    private readonly terminal: Terminal,
    label: string,
    history: History,
  ) {
    this.reader = createInterface({
      input: terminal.stdin,
      output: terminal.stdout,
      terminal: true,
      prompt: label,
      completer: complete,
      history: history.load(),
      historySize: HISTORY_LINES,
    });
    this.reader.on('line', (line) => {
      this.showing = false;
      history.add(line);
      this.typedAhead.push(line);
      this.wake?.();
    });
    this.reader.on('close', () => {
      if (this.showing) terminal.stdout.write('\n');
      this.showing = false;
      this.ended = true;
      this.wake?.();
    });
    this.reader.on('SIGINT', () => this.interrupt());
  }

  async run(): Promise<void> {
    for (let line; (line = await this.nextLine()) !== undefined;) {
      let outcome;
      try {
        outcome = await this.shell.run(splitWords(line));
      } catch (error) {
        this.shell.report(error);
      }
      if (outcome === 'quit') break;
      // The rest of a pasted transaction must not run without this line, or on another connection.
      if (outcome === undefined || outcome === EXIT.noConnection) this.typedAhead.length = 0;
    }
    this.reader.close();
  }

  relabel(label: string): void {
    this.reader.setPrompt(label);
  }

  /** Writes above the line that is being typed. */
  print(text: string): void {
    const { stdout } = this.terminal;
    if (!this.showing) return void stdout.write(text);
    const { rows } = this.reader.getCursorPos();
    moveCursor(stdout, 0, -rows);
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    // To draw itself again, readline goes up as many rows as its cursor was below the prompt.
    stdout.write(text + '\n'.repeat(rows));
    this.reader.prompt(true);
  }

  private async nextLine(): Promise<string | undefined> {
    if (this.typedAhead.length === 0 && !this.ended) {
      this.showing = true;
      this.reader.prompt(true);
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    return this.typedAhead.shift();
  }

  /** Each Ctrl-C ends the nearest thing: a command, the typed line, the subscriptions, the prompt. */
  private interrupt(): void {
    this.typedAhead.length = 0;
    const command = this.shell.cancel();
    if (command === 'cancelling') return;
    if (command === 'stuck') {
      this.reader.close();
      process.exit(EXIT.interrupted);
    } else if (this.reader.line !== '') {
      this.reader.write(null, { ctrl: true, name: 'e' });
      this.reader.write(null, { ctrl: true, name: 'u' });
    } else if (this.shell.remote.subscribed) {
      void this.shell.remote.disconnect().then(() => this.print('(unsubscribed)\n'));
    } else {
      this.reader.close();
    }
  }
}

/** Gives the exit code. Only a server that is missing from the start is a failure. */
export async function runPrompt(
  url: URL,
  format: Format,
  historyPath: string | undefined,
  terminal: Terminal,
  credentials: Credentials = {},
): Promise<number> {
  let prompt: Prompt | undefined = undefined;
  const print = (lines: (string | Uint8Array)[]): void => {
    const text = lines.map((line) => `${line}\n`).join('');
    if (prompt) prompt.print(text);
    else terminal.stdout.write(text);
  };
  const warn = (line: string): void => print([line]);
  const moved = (to: URL): void => prompt?.relabel(`${to.host}> `);
  const shell = new Shell(url, credentials, format, { print, warn, moved });
  try {
    await shell.remote.connect();
  } catch (error) {
    return shell.report(error);
  }
  print([`Connected to ${url.origin}. Type help for the commands.`]);
  prompt = new Prompt(shell, terminal, `${url.host}> `, new History(historyPath, warn));
  await prompt.run();
  await shell.remote.disconnect();
  return EXIT.ok;
}
