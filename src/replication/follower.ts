/** The thread that takes other nodes' streams: its primary's, a group's slots, and other groups' broadcasts. */
import type { MessagePort } from 'node:worker_threads';
import { Store, type StoreMemory } from '../engine/store.js';
import { Intake } from './intake.js';
import { LinkError } from './link.js';
import { Receiver } from './receiver.js';
import type { Wish } from './stream.js';

/** The main thread numbers the streams, and closes each that it opens. Methods reject with a LinkError. */
export class Follower {
  private readonly store: Store;
  private readonly receiver: Receiver;
  private readonly intakes = new Map<number, Intake>();

  constructor(
    memory: StoreMemory,
    private readonly relay: MessagePort,
  ) {
    const { workers, heavyWorkers } = memory.facts.settings;
    this.store = new Store(memory, workers + heavyWorkers + 1);
    this.receiver = new Receiver(this.store);
  }

  /** Resolves with the greeting's JSON. */
  open(id: number, kind: Wish['kind'], url: string, request: string): Promise<string> {
    const intake = new Intake(
      this.store,
      this.receiver,
      (it) => this.relay.postMessage(it),
      kind,
      url,
      request,
    );
    this.intakes.set(id, intake);
    return intake.greeted();
  }

  /** Resolves with the cause, once the stream has ended. */
  take(id: number, resumes: boolean): Promise<string> {
    const intake = this.find(id);
    intake.start(resumes);
    return intake.link.ended;
  }

  reach(id: number, offset: number): Promise<void> {
    return this.find(id).reach(offset);
  }

  close(id: number): void {
    this.intakes.get(id)?.link.end('it was stopped');
    this.intakes.delete(id);
  }

  quiesce(): void {
    this.receiver.quiesce();
  }

  flush(): void {
    this.receiver.flush();
    this.receiver.rest();
  }

  private find(id: number): Intake {
    const intake = this.intakes.get(id);
    if (intake === undefined) throw new LinkError('it was stopped');
    return intake;
  }
}
