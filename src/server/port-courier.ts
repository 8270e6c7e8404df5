import type { MessagePort } from 'node:worker_threads';
import type { Principal } from '../access/policy.js';
import type { Credentials, Finding, Petition } from '../commands/caller.js';
import type { HeavyAnswer, HeavyTask } from '../engine/heavy-thread.js';
import type { Inquiry } from '../engine/inquiry.js';
import type { Courier } from '../engine/serving-thread.js';
import type { Parcel } from '../engine/waiter-service.js';
import { CommandError, type ErrorCode } from '../protocol/errors.js';
import { type ToMain, transferablesOf, transferablesOfTask } from './messages.js';

/** A serving worker's line to the main thread. Answers come back by number. */
export class PortCourier implements Courier {
  private readonly awaited = new Map<number, (answer: never) => void>();
  private lastNumber = 0;

  constructor(private readonly port: MessagePort) {}

  runHeavy(task: HeavyTask, done: (answer: HeavyAnswer) => void): void {
    this.post({ kind: 'heavy', number: this.expect(done), task }, transferablesOfTask(task));
  }

  forward(parcel: Parcel): void {
    this.post({ kind: 'parcel', parcel }, transferablesOf(parcel.reply));
  }

  inquire(inquiry: Inquiry, done: (found: Finding[] | undefined) => void): void {
    this.post({ kind: 'inquiry', number: this.expect(done), inquiry });
  }

  petition(petition: Petition, done: (failure: CommandError | undefined) => void): void {
    const number = this.expect((failure?: [ErrorCode, string]) =>
      done(failure && new CommandError(...failure)),
    );
    this.post({ kind: 'petition', number, petition });
  }

  identify(
    credentials: Credentials,
    remote: string,
    done: (outcome: Principal | CommandError) => void,
  ): void {
    const number = this.expect((outcome: Principal | [ErrorCode, string]) =>
      done(Array.isArray(outcome) ? new CommandError(...outcome) : outcome),
    );
    this.post({ kind: 'credentials', number, credentials, remote });
  }

  openStream(request: string, port: MessagePort): void {
    this.port.postMessage({ kind: 'stream', request, port } satisfies ToMain, [port]);
  }

  complain(what: string, error: Error): void {
    this.post({ kind: 'complaint', what, error });
  }

  finish(number: number, answer: unknown): void {
    const done = this.awaited.get(number) as (answer: unknown) => void;
    this.awaited.delete(number);
    done(answer);
  }

  post(message: ToMain, transferables: ArrayBuffer[] = []): void {
    this.port.postMessage(message, transferables);
  }

  private expect(done: (answer: never) => void): number {
    this.awaited.set(++this.lastNumber, done);
    return this.lastNumber;
  }
}
