/**
 * One caller's use of a borrowed connection. Only WATCH and one transaction are ever sent on it, so nothing
 * but watches can be left behind. The task reads over the shared connections: it starts after WATCH is
 * answered, so any write that its reads miss trips the watch.
 */
import { abortError, unwatchSignal, watchSignal } from './abort.js';
import type { Backend } from './backend.js';
import { type Command, copyOf, type Key, many, type OneOrMany, read } from './command.js';
import type { Loans } from './lender.js';
import type { CallOptions } from './options.js';
import { asNothing } from './replies.js';
import { type Build, resultsOf, transactionOf, type Writing } from './transaction.js';

type Task = (commit: (build: Build) => Promise<unknown[]>) => unknown;

export async function watch(
  session: Backend,
  keys: OneOrMany<Key>,
  task: Task,
  view: Writing,
  options: CallOptions,
): Promise<unknown> {
  if (typeof task !== 'function') throw new TypeError('watch takes the keys and a function');
  const request = read(['WATCH', ...many(keys).map(copyOf)], asNothing);
  return session.lend((lender) => watchOn(lender, request, task, view, options), request, options);
}

async function watchOn(
  lender: Loans,
  request: Command<void>,
  task: Task,
  view: Writing,
  options: CallOptions,
): Promise<unknown> {
  const { timeoutMs, signal } = options;
  const connection = await lender.borrow(options);
  let borrowed = true;
  let watching = true;
  let committed = false;

  const giveBack = (): void => {
    if (borrowed) lender.giveBack(connection, watching);
    borrowed = false;
  };

  const commit = async (build: Build): Promise<unknown[]> => {
    const transaction = transactionOf(build, view);
    if (signal?.aborted) throw abortError(signal);
    // EXEC drops the watches, so a second one would be unguarded.
    if (committed || !borrowed) throw new TypeError('commit can be called once, before its watch has ended');
    committed = true;
    const outcomes = await connection.send(transaction, timeoutMs, signal);
    watching = false;
    giveBack();
    return resultsOf(outcomes);
  };

  // A task that ignores its signal does not keep the connection.
  const onAbort = { abort: giveBack };
  try {
    await connection.send(request, timeoutMs, signal);
    if (signal?.aborted) throw abortError(signal);
    if (signal) watchSignal(signal, onAbort);
    return await task(commit);
  } finally {
    if (signal) unwatchSignal(signal, onAbort);
    giveBack();
  }
}
