/** The commands with which Valkey's clients open, tidy and close a connection. */
import { CommandError, pastLimit } from '../protocol/errors.js';
import { Format, type RespFormat } from '../protocol/format.js';
import { MAX_CLIENT_NAME_BYTES, MAX_SECRET_BYTES } from '../protocol/limits.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { RespWriter } from '../protocol/resp-writer.js';
import type { Call, Services } from './call.js';
import type { Caller } from './caller.js';
import { modeOf } from './cluster.js';
import { type Declaration, Scope } from './command.js';
import { refusal, SYNTAX, WRONG_PASSWORD } from './errors.js';
import { checkDatabase } from './keys.js';
import { COMPATIBLE_VERSION } from './info.js';

const BAD_NAME = refusal('Client names cannot contain spaces, newlines or special characters.');
/** Clients know these words, and go on without a password when they see them. */
const NO_PASSWORD = refusal(
  'AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?',
);
const HELLO_NEEDS_AUTH = new CommandError(
  'NOAUTH',
  'HELLO must be called with the client already authenticated, or with the option AUTH <user> <pass>',
);

/** Text that will stand as one field of a line of CLIENT LIST. */
export function readLabel(call: Call, index: number, error = BAD_NAME): string {
  const label = call.arg(index);
  if (label.length > MAX_CLIENT_NAME_BYTES) {
    throw pastLimit('the size of the name in bytes', label.length, MAX_CLIENT_NAME_BYTES);
  }
  if (/[^!-~]/.test(label.text())) throw error;
  return label.text();
}

/** `userAt` is 0 if no user is named. */
function signIn(call: Call, userAt: number, secretAt: number, answer: (reply: ReplyWriter) => void): void {
  const { guard } = call.caller;
  for (const at of [userAt, secretAt]) {
    const { length } = call.arg(at);
    if (length > MAX_SECRET_BYTES)
      throw pastLimit('the size of the credentials in bytes', length, MAX_SECRET_BYTES);
  }
  const user = userAt === 0 ? undefined : call.arg(userAt).toBuffer().toString();
  if (guard) return guard.signIn({ user, secret: new Uint8Array(call.arg(secretAt).toBuffer()) }, answer);
  // As in a Valkey with no passwords, there is one user, and any password is right for it.
  if (user === undefined) throw NO_PASSWORD;
  if (user !== 'default') throw WRONG_PASSWORD;
  answer(call.reply);
}

function readFormat(call: Call): RespFormat {
  const version = call.integer(1, refusal('Protocol version is not an integer or out of range'));
  if (version !== 2 && version !== 3) throw new CommandError('NOPROTO', 'unsupported protocol version');
  return version === 2 ? Format.Resp2 : Format.Resp3;
}

function hello(call: Call): void {
  const { caller, services } = call;
  if (caller.respFormat === undefined)
    throw refusal('HELLO is for the RESP port: WebSocket needs no handshake');
  const format = call.count > 1 ? readFormat(call) : caller.respFormat;
  let { name } = caller.identity;
  let userAt = 0;
  for (let at = 2; at < call.count; at += 2) {
    const option = call.word(at);
    if (option === 'AUTH' && at + 2 < call.count) userAt = ++at;
    else if (option === 'SETNAME' && at + 1 < call.count) name = readLabel(call, at + 1);
    // A word out of place may be part of a password.
    else
      throw refusal(
        `Syntax error in HELLO option ${caller.guard ? `at argument ${at}` : `'${call.quoted(at)}'`}`,
      );
  }
  const answer = (reply: ReplyWriter): void => greet(services, caller, format, name, reply as RespWriter);
  if (userAt !== 0) return signIn(call, userAt, userAt + 1, answer);
  if (!caller.rights.permits(['PING'])) throw HELLO_NEEDS_AUTH;
  answer(call.reply);
}

function greet(
  services: Services,
  caller: Caller,
  format: RespFormat,
  name: string,
  reply: RespWriter,
): void {
  caller.identity.name = name;
  caller.changeFormat(format);

  const facts = Object.entries({
    server: 'latchkey',
    version: COMPATIBLE_VERSION,
    proto: format === Format.Resp2 ? 2 : 3,
    id: caller.identity.id,
    mode: modeOf(services.facts),
    role: services.standing.refresh().isPrimary ? 'master' : 'replica',
  });
  reply.mapIn(format, facts.length + 1);
  for (const [field, value] of facts) {
    reply.bulkText(field);
    if (typeof value === 'number') reply.integer(value);
    else reply.bulkText(value);
  }
  reply.bulkText('modules');
  reply.array(0);
}

export const CONNECTION: Declaration[] = [
  {
    name: 'HELLO',
    syntax: '[protover [AUTH username password] [SETNAME name]]',
    summary: 'Chooses RESP2 or RESP3, and describes the server. For the RESP port only.',
    arity: -1,
    class: 'open',
    maxArguments: 64,
    scope: Scope.Connection,
    run: hello,
  },
  {
    name: 'AUTH',
    syntax: 'token|username password',
    summary: 'Signs in as a user, or with a token alone. Later requests wait for it, and it is never queued.',
    arity: -2,
    class: 'open',
    scope: Scope.Connection,
    run(call) {
      if (call.count > 3) throw SYNTAX;
      signIn(call, call.count - 2, call.count - 1, (reply) => reply.ok());
    },
  },
  {
    name: 'SELECT',
    syntax: 'index',
    summary: 'Accepts 0, the only database.',
    arity: 2,
    class: 'connection',
    run(call) {
      checkDatabase(call, 1);
      call.reply.ok();
    },
  },
  {
    name: 'RESET',
    syntax: '',
    summary:
      "Signs out, and drops the connection's transaction, watches, subscriptions and name. RESP3 goes back to RESP2.",
    arity: 1,
    class: 'open',
    scope: Scope.Connection,
    run({ caller, reply }) {
      caller.transaction.discard();
      caller.letGo();
      caller.guard?.signOut();
      caller.identity.name = '';
      caller.readsCopies = false;
      if (caller.respFormat !== undefined) caller.changeFormat(Format.Resp2);
      reply.status('RESET');
    },
  },
  {
    name: 'QUIT',
    syntax: '',
    summary: 'Answers OK and closes the connection. Later requests do not run.',
    arity: -1,
    class: 'open',
    scope: Scope.Connection,
    run({ caller, reply }) {
      caller.quit();
      reply.ok();
    },
  },
];
