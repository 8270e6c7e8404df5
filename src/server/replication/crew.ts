import { MessageChannel } from 'node:worker_threads';
import type { StoreMemory } from '../../engine/store.js';
import type { Follower } from '../../replication/follower.js';
import type { Relay } from '../../replication/relay.js';
import { Remote } from '../remote.js';
import { poolOf } from '../workers.js';

export interface CrewData {
  readonly kind: 'relay' | 'follower';
  readonly memory: StoreMemory;
}

/** Why a stream from another node has ended, or could not begin. */
export class StreamError extends Error {}

/** Each open stream has a call or two under way. */
const MAX_CALLS = 65_536;
/** It reads a whole frame into objects before it applies any. With the other threads' limit, a replica took twice the CPU. */
const FOLLOWER_YOUNG_GENERATION_MB = 48;

/** The two threads of replication. Each starts at first use, so a node on its own has neither. */
export class Crew {
  private readonly channel = new MessageChannel();
  private hiredRelay: Remote<Relay> | undefined = undefined;
  private hiredFollower: Remote<Follower> | undefined = undefined;
  private lastId = 0;

  constructor(
    private readonly memory: StoreMemory,
    private readonly fail: (error: unknown) => void,
  ) {}

  get relay(): Remote<Relay> {
    return (this.hiredRelay ??= this.hire('relay'));
  }

  get follower(): Remote<Follower> {
    return (this.hiredFollower ??= this.hire('follower'));
  }

  /** Starting a thread takes some tenths of a second, which a failover does not have. */
  async startBoth(): Promise<void> {
    await Promise.all([this.relay.loaded, this.follower.loaded]);
  }

  /** For a stream that the follower takes. */
  nextId(): number {
    return ++this.lastId;
  }

  async destroy(): Promise<void> {
    await Promise.all([this.hiredRelay?.destroy(), this.hiredFollower?.destroy()]);
    this.channel.port1.close();
  }

  private hire<Target>(kind: CrewData['kind']): Remote<Target> {
    const workerData: CrewData = { kind, memory: this.memory };
    const pool = poolOf('replication', 1, {
      workerData,
      atomics: 'disabled',
      concurrentTasksPerWorker: MAX_CALLS,
      ...(kind === 'follower' && {
        resourceLimits: { maxYoungGenerationSizeMb: FOLLOWER_YOUNG_GENERATION_MB },
      }),
    });
    return new Remote(
      pool,
      StreamError,
      this.fail,
      kind === 'relay' ? this.channel.port1 : this.channel.port2,
    );
  }
}
