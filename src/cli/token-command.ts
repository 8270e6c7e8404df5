/** `latchkey token`: mints a token. It needs the secret, and no server. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { entitlementSchema, problemsOf } from '../access/entitlement.js';
import { isSubject, MAX_SUBJECT_BYTES } from '../access/policy.js';
import { mintToken, readTokenSecret } from '../access/tokens.js';
import { duration } from '../config/kinds.js';
import { SettingsError } from '../config/settings.js';
import { TOKEN_SECRET_VARIABLE, variableName } from '../config/sources.js';

interface Flags {
  sub: string;
  expiresIn: number;
  tokenSecretFile?: string;
  json?: true;
  role?: string[];
  command?: string[];
  read?: string[];
  write?: string[];
  subscribe?: string[];
  publish?: string[];
}

const HOUR_MS = 3_600_000;
const EXAMPLES = `
The secret comes from --token-secret-file or ${TOKEN_SECRET_VARIABLE}, as the
server's does. It is at least 32 bytes of UTF-8, and space around it is ignored.

A token is a JWT signed with HS256, so any JWT library can mint one. It needs
three claims:
  sub       the subject: 1 to ${MAX_SUBJECT_BYTES} bytes of printable text
  exp       when it expires, in Unix seconds. nbf is honoured too, and neither
            has leeway
  latchkey  an object with "roles", or the fields of a role in the access file,
            or both. A role that the server lacks gives nothing

  latchkey token --sub ann --role member --expires-in 15m
  latchkey token --sub ann --read 'user:{sub}:*' --subscribe 'room:*'`;

function lifetime(text: string): number {
  const { data, error } = duration('1s', '10y').schema.safeParse(text);
  if (error) throw new InvalidArgumentError(`It ${error.issues[0].message}.`);
  return data;
}

function subject(text: string): string {
  if (isSubject(text)) return text;
  throw new InvalidArgumentError(`It must be 1 to ${MAX_SUBJECT_BYTES} bytes of printable text.`);
}

function repeatable(flags: string, description: string): Option {
  return new Option(flags, `${description} (repeatable)`).argParser((text, earlier?: string[]) => [
    ...(earlier ?? []),
    text,
  ]);
}

async function mint(flags: Flags): Promise<string> {
  const { sub, role: roles, command: commands, read, write, subscribe, publish } = flags;
  const rights = { roles, commands, read, write, subscribe, publish };
  if (Object.values(rights).every((it) => it === undefined))
    throw new SettingsError('the token would allow nothing. Give it a --role, or rights such as --read');
  const problems = problemsOf(entitlementSchema, rights);
  if (problems.length > 0) throw new SettingsError(problems.join('\n'));
  const key = readTokenSecret(
    flags.tokenSecretFile || undefined,
    process.env[TOKEN_SECRET_VARIABLE] || undefined,
  );
  if (!key)
    throw new SettingsError(
      `there is no secret to sign with. Give --token-secret-file, or set ${TOKEN_SECRET_VARIABLE}`,
    );
  const expiresMs = Math.ceil((Date.now() + flags.expiresIn) / 1000) * 1000;
  const token = await mintToken(key, sub, rights, expiresMs);
  return flags.json ? JSON.stringify({ token, expiresAt: new Date(expiresMs) }) : token;
}

export function addTokenCommand(program: Command): void {
  program
    .command('token')
    .description('Mint an expiring token, for a browser or any other caller')
    .requiredOption('--sub <subject>', 'whom it is for; {sub} in a pattern stands for this', subject)
    .addOption(
      new Option('--expires-in <duration>', 'how long it lasts').argParser(lifetime).default(HOUR_MS, '1h'),
    )
    .addOption(repeatable('--role <name>', "a role in the server's access file"))
    .addOption(repeatable('--read <pattern>', 'keys that it may read'))
    .addOption(repeatable('--write <pattern>', 'keys that it may write'))
    .addOption(repeatable('--subscribe <pattern>', 'channels that it may hear'))
    .addOption(repeatable('--publish <pattern>', 'channels that it may publish to and join'))
    .addOption(repeatable('--command <name>', 'a class or command that those patterns are for'))
    .addOption(
      new Option('--token-secret-file <file>', 'the secret to sign with').env(
        variableName('tokenSecretFile'),
      ),
    )
    .option('--json', 'print the token and its expiry as one line of JSON')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: Flags, command: Command) => {
      try {
        console.log(await mint(flags));
      } catch (error) {
        if (error instanceof SettingsError) command.error(`error: ${error.message}`);
        throw error;
      }
    });
}
