import { MessagePort } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import type { RemoteAnswer, RemoteCall } from './remote-call.js';

type Method = (...parameters: never[]) => unknown;

/** An object that lives on the one thread of a pool, seen from the main thread. */
export class Remote<Target> {
  readonly loaded: Promise<unknown>;

  /** `fail` is called if the thread dies. Its first task has the `opening` parameters, and calls nothing. */
  constructor(
    private readonly pool: Piscina,
    private readonly Failure: new (message: string) => Error,
    private readonly fail: (error: unknown) => void,
    ...opening: unknown[]
  ) {
    pool.on('error', fail);
    this.loaded = this.run({ method: '', parameters: opening }).catch(fail);
  }

  /** Rejects with a Failure, or with what ended the thread. */
  async call<Name extends keyof Target & string>(
    method: Name,
    ...parameters: Parameters<Extract<Target[Name], Method>>
  ): Promise<Awaited<ReturnType<Extract<Target[Name], Method>>>> {
    const running = this.run({ method, parameters }).catch((error: Error): RemoteAnswer => {
      // A port whose other end has closed cannot be transferred, and nothing says so beforehand.
      if (error.name !== 'DataCloneError' || !parameters.some((it: unknown) => it instanceof MessagePort))
        throw error;
      return { failure: 'its connection closed' };
    });
    running.catch(this.fail);
    const answer = (await running) as RemoteAnswer;
    if ('failure' in answer) throw new this.Failure(answer.failure);
    return answer.value as never;
  }

  /** Node can abort the process if a thread is ended while it loads its code. */
  async destroy(): Promise<void> {
    await this.loaded;
    await this.pool.destroy();
  }

  private run(call: RemoteCall): Promise<unknown> {
    return this.pool.run(call, { transferList: call.parameters.filter((it) => it instanceof MessagePort) });
  }
}
