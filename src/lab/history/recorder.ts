import type { History, Operation, Outcome, Value } from './operation.js';

/** An operation that has been invoked. Call one of these, once, after its reply has arrived or been given up on. */
interface OpenOperation {
  /** It took effect. A read passes its result; otherwise the invocation's value is repeated. */
  ok(result?: Value): void;
  /** It certainly had no effect. */
  fail(error?: string): void;
  /** Nobody knows, as after a timeout or a lost connection. */
  info(error?: string): void;
}

/** Records the history of the clients on one thread, in the order that the thread sees things happen. */
export class Recorder {
  private readonly operations: Operation[] = [];
  private readonly startedMs = performance.now();
  /** The process number that each client has now. */
  private readonly processes = new Map<number, number>();
  private readonly busy = new Set<number>();
  private processCount = 0;

  get history(): History {
    return this.operations;
  }

  /** Call this before the request is sent. `client` is any number that stands for one sequential caller. */
  invoke(client: number, f: string, value: Value = null, key?: Value): OpenOperation {
    if (this.busy.has(client)) throw new Error(`client ${client} already has an operation open`);
    this.busy.add(client);
    const process = this.processes.get(client) ?? this.processCount++;
    this.processes.set(client, process);
    this.operations.push({ process, type: 'invoke', f, value, key, time: this.nowNs() });

    let open = true;
    const complete = (type: Outcome, result: Value, error?: string): void => {
      if (!open) throw new Error(`the ${f} of client ${client} has already completed`);
      open = false;
      this.busy.delete(client);
      // The operation may yet happen, so its process stays occupied for good and the client goes on as a new one.
      if (type === 'info') this.processes.delete(client);
      this.operations.push({ process, type, f, value: result, key, time: this.nowNs(), error });
    };
    return {
      ok: (result = value) => complete('ok', result),
      fail: (error) => complete('fail', value, error),
      info: (error) => complete('info', value, error),
    };
  }

  private nowNs(): number {
    return Math.round((performance.now() - this.startedMs) * 1e6);
  }
}
