export type ErrorCode =
  | 'ERR'
  | 'WRONGTYPE'
  | 'OOM'
  | 'CONTRACT'
  | 'EXECABORT'
  | 'LIMIT'
  | 'THROTTLED'
  | 'LOADING'
  | 'MISCONF'
  | 'INDOUBT'
  | 'CANCELLED'
  | 'STALE'
  | 'SHUTDOWN'
  | 'NOTUTF8'
  | 'PROTOCOL'
  | 'NOPROTO'
  | 'NOAUTH'
  | 'NOPERM'
  | 'WRONGPASS'
  | 'UNBLOCKED'
  | 'READONLY'
  | 'NOREPLICAS'
  | 'MOVED'
  | 'CROSSSLOT'
  | 'TRYAGAIN'
  | 'CLUSTERDOWN';

/** A failure that is the caller's to hear about. Anything else thrown in a worker stops the server. */
export class CommandError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    // Nobody reads the stack, and capturing it costs more than ten commands.
    const depth = Error.stackTraceLimit;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = depth;
  }
}

export const SHUTTING_DOWN = new CommandError('SHUTDOWN', 'the server is stopping');

export function pastLimit(what: string, actual: number, limit: number): CommandError {
  return new CommandError('LIMIT', `${what} is ${actual}, over the limit of ${limit}`);
}

const MAX_QUOTED_BYTES = 128;

/** A caller's bytes as they may appear in a message: short, valid text, on one line. */
export function quotable(data: Buffer): string {
  return data.toString('utf8', 0, MAX_QUOTED_BYTES).replace(/\p{Cc}/gu, ' ');
}
