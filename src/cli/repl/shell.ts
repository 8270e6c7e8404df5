/** Runs one command at a time and prints how it went. All three modes are loops around this. */
import { ConnectionError, LatchkeyError, OutcomeUnknownError, ReplyError } from '../../client/errors.js';
import { nodePlatform } from '../../client/transport/node.js';
import { type Credentials, explained } from '../server-url.js';
import { printable } from '../../shell/escape.js';
import type { Format } from './format.js';
import { Remote } from '../../shell/remote.js';
import { InputError } from '../../shell/words.js';

/** The last three are what a shell reports for a process that SIGINT, SIGPIPE or SIGTERM ended. */
export const EXIT = {
  ok: 0,
  failed: 1,
  noConnection: 2,
  interrupted: 130,
  brokenPipe: 141,
  terminated: 143,
} as const;

/** An exit code, or the user's wish to leave. */
type Outcome = (typeof EXIT)[keyof typeof EXIT] | 'quit';

interface Screen {
  print(lines: (string | Uint8Array)[]): void;
  /** Standard error. */
  warn(line: string): void;
  /** The connection broke between commands. */
  disconnected?(): void;
  /** Commands now go to another node of the cluster. */
  moved?(url: URL): void;
}

const CLIENT_CODES: Record<string, string> = {
  AbortError: 'CANCELLED',
  AuthError: 'WRONGPASS',
  ConnectionError: 'CONNECTION',
  OutcomeUnknownError: 'UNKNOWN',
  LimitError: 'LIMIT',
  DecodeError: 'OUTPUT',
};

const textOf = (word: Uint8Array): string => Buffer.from(word).toString();

export class Shell {
  readonly remote: Remote;
  private running: AbortController | undefined;

  constructor(
    url: URL,
    credentials: Credentials,
    private readonly format: Format,
    private readonly screen: Screen,
  ) {
    this.remote = new Remote(nodePlatform(), url, credentials, {
      replied: (reply, commandName) => screen.print(format.reply(reply, commandName)),
      heard: (broadcast) => screen.print(format.broadcast(broadcast)),
      lost: (error, wasSubscribed) => {
        this.report(
          wasSubscribed ? new ConnectionError(`${error.message}. Subscriptions have ended`) : error,
        );
        screen.disconnected?.();
      },
      moved: (to, slot) => {
        screen.warn(printable(`(moved) slot ${slot} is at ${to.origin}`));
        screen.moved?.(to);
      },
    });
  }

  /** `place` goes before an error's message. */
  async run([first, ...args]: Uint8Array[], place = ''): Promise<Outcome> {
    if (first === undefined) return EXIT.ok;
    const name = textOf(first);
    if (/^(quit|exit)$/i.test(name)) return 'quit';
    const { signal } = (this.running = new AbortController());
    try {
      if (/^help$/i.test(name)) await this.help(args[0] && textOf(args[0]));
      else await this.remote.send(name, args, signal);
      return EXIT.ok;
    } catch (error) {
      const code = this.report(error, place);
      return signal.aborted ? EXIT.interrupted : code;
    } finally {
      this.running = undefined;
    }
  }

  /** Asks the running command to end. A parked call still prints its element if that came first. */
  cancel(): 'idle' | 'cancelling' | 'stuck' {
    if (!this.running) return 'idle';
    if (this.running.signal.aborted) return 'stuck';
    this.running.abort();
    return 'cancelling';
  }

  /** Prints a failure and gives its exit code. Anything unexpected is a bug, and is thrown on. */
  report(error: unknown, place = ''): typeof EXIT.failed | typeof EXIT.noConnection {
    if (!(error instanceof LatchkeyError || error instanceof InputError)) throw error;
    const code = error instanceof ReplyError ? error.code : (CLIENT_CODES[error.name] ?? 'INPUT');
    const { message } = error instanceof ConnectionError ? explained(error) : error;
    this.screen.print(this.format.failure(code, message));
    this.screen.warn(printable(`${place}(error) ${code} ${message}`));
    const cause = error instanceof OutcomeUnknownError ? error.cause : error;
    return cause instanceof ConnectionError || code === 'SHUTDOWN' ? EXIT.noConnection : EXIT.failed;
  }

  private async help(topic: string | undefined): Promise<void> {
    // The table brings the server's handlers with it, which no other command should wait for.
    const { helpLines } = await import('./help.js');
    this.screen.print(helpLines(topic));
  }
}
