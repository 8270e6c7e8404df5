/**
 * Every failure says what happened to the command. After `OutcomeUnknownError` it may have run, after
 * `DecodeError` or `TransactionError` it did run, and after any other error here it changed nothing.
 *
 * Names are written out because minifiers rename classes.
 */

/** The base of every error of the client, except the `TypeError` that a wrong argument gets. */
export class LatchkeyError extends Error {
  override readonly name: string = 'LatchkeyError';
}

/** The server refused the command. `code` is its error code, such as `WRONGTYPE`. */
export class ReplyError extends LatchkeyError {
  override readonly name: string = 'ReplyError';

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** The code `CONTRACT`: the write, or the whole transaction, would break the rules of a key's namespace. */
export class ContractError extends ReplyError {
  override readonly name = 'ContractError';
}

/** The code `OOM`: the write, or the whole transaction, does not fit the ceiling or a namespace's quota. */
export class OutOfMemoryError extends ReplyError {
  override readonly name = 'OutOfMemoryError';
}

/** The server could not be reached, the connection ended, or the client is closed. */
export class ConnectionError extends LatchkeyError {
  override readonly name: string = 'ConnectionError';
}

/** The server refused the password or the token, or the `token` function failed. */
export class AuthError extends ConnectionError {
  override readonly name = 'AuthError';
}

/** The command's time ran out. */
export class TimeoutError extends LatchkeyError {
  override readonly name = 'TimeoutError';
}

/** The caller's signal was aborted. `cause` is the signal's reason. */
export class AbortError extends LatchkeyError {
  override readonly name = 'AbortError';
}

/** The request is too large, or too many are waiting. It was not sent. */
export class LimitError extends LatchkeyError {
  override readonly name = 'LimitError';
}

/**
 * A write was not answered, or the server's disk failed under it: it may or may not last. `cause` says which. Pops,
 * `publish`, everything sent by `call`, and a transaction with a write in it count as writes.
 */
export class OutcomeUnknownError extends LatchkeyError {
  override readonly name = 'OutcomeUnknownError';
  declare readonly cause: ConnectionError | TimeoutError | AbortError | ReplyError;
}

/**
 * The command ran, but its reply is not what the method returns: bytes that are not UTF-8 read as text,
 * for example. `reply` holds it as `call` would give it, so that a popped element is not lost.
 */
export class DecodeError extends LatchkeyError {
  override readonly name = 'DecodeError';

  constructor(
    message: string,
    readonly reply: unknown,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** A transaction ran, and some step failed. The others stand. `steps` has the outcome of each, in order. */
export class TransactionError extends LatchkeyError {
  override readonly name = 'TransactionError';

  constructor(
    message: string,
    readonly steps: readonly PromiseSettledResult<unknown>[],
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

/** A watched key changed before the commit, or the key of an `update` did in every attempt. */
export class ConflictError extends LatchkeyError {
  override readonly name = 'ConflictError';
}
