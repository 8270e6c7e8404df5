// A script of the benchmark's in a process of its own, which answers by messages.

import { type ChildProcess, fork, type Serializable } from 'node:child_process';
import { once } from 'node:events';
import { withinTime } from './load/pool.js';

export class Child {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown>;
  private readonly kill = (): boolean => this.child.kill('SIGKILL');

  constructor(
    private readonly name: string,
    script: URL,
    args: readonly string[],
  ) {
    this.child = fork(script, args, { execArgv: [], serialization: 'advanced' });
    this.exited = once(this.child, 'exit');
    process.once('exit', this.kill);
  }

  get pid(): number {
    return this.child.pid!;
  }

  /** Its next message. */
  async hear<Answer>(): Promise<Answer> {
    const died = this.exited.then(() => Promise.reject(new Error(`${this.name} exited`)));
    const [answer] = await withinTime(Promise.race([once(this.child, 'message'), died]), this.name);
    return answer as Answer;
  }

  ask<Answer>(question: Serializable): Promise<Answer> {
    this.child.send(question);
    return this.hear();
  }

  async close(): Promise<void> {
    process.off('exit', this.kill);
    this.kill();
    await this.exited;
  }
}
