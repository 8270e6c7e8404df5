/** What the main thread and the serving workers say to each other. */
import type { MessagePort } from 'node:worker_threads';
import type { Policy, Principal } from '../access/policy.js';
import type { Credentials, Finding, Petition } from '../commands/caller.js';
import type { HeavyAnswer, HeavyTask } from '../engine/heavy-thread.js';
import type { Inquiry } from '../engine/inquiry.js';
import type { Relocation } from '../engine/relocation.js';
import type { StoreMemory } from '../engine/store.js';
import type { Parcel } from '../engine/waiter-service.js';
import type { ErrorCode } from '../protocol/errors.js';
import type { AppDescriptor } from '../transport/uws.js';

export interface ServingTask {
  readonly memory: StoreMemory;
  readonly thread: number;
  readonly port: MessagePort;
  readonly policy: Policy | undefined;
}

export interface HeavyWorkerData {
  readonly memory: StoreMemory;
  /** Each heavy worker takes the next thread number from here. */
  readonly nextThread: Int32Array;
}

export type ToMain =
  | { readonly kind: 'ready'; readonly app: AppDescriptor }
  | { readonly kind: 'died'; readonly error: Error }
  | { readonly kind: 'complaint'; readonly what: string; readonly error: Error }
  | { readonly kind: 'listening'; readonly failure?: string }
  | { readonly kind: 'inquiry'; readonly number: number; readonly inquiry: Inquiry }
  | { readonly kind: 'findings'; readonly found: Finding[] }
  | { readonly kind: 'petition'; readonly number: number; readonly petition: Petition }
  | {
      readonly kind: 'credentials';
      readonly number: number;
      readonly credentials: Credentials;
      readonly remote: string;
    }
  | { readonly kind: 'stream'; readonly request: string; readonly port: MessagePort }
  | { readonly kind: 'heavy'; readonly number: number; readonly task: HeavyTask }
  | { readonly kind: 'parcel'; readonly parcel: Parcel };

export type ToWorker =
  | { readonly kind: 'done'; readonly number: number; readonly answer: HeavyAnswer }
  | { readonly kind: 'parcel'; readonly parcel: Parcel }
  | { readonly kind: 'inquiry'; readonly inquiry: Inquiry }
  | { readonly kind: 'findings'; readonly number: number; readonly found: Finding[] | undefined }
  | { readonly kind: 'ruling'; readonly number: number; readonly failure?: [ErrorCode, string] }
  | { readonly kind: 'identity'; readonly number: number; readonly outcome: Principal | [ErrorCode, string] }
  | { readonly kind: 'relocation'; readonly relocation: Relocation }
  | { readonly kind: 'policy'; readonly policy: Policy }
  | { readonly kind: 'listen'; readonly descriptor: number }
  | { readonly kind: 'stop' };

/** Smaller buffers are copied: they may be part of Node's pool, or still be in use. */
const TRANSFER_BYTES = 1024 * 1024;

export function transferablesOf(...replies: (Uint8Array | undefined)[]): ArrayBuffer[] {
  return replies.flatMap((reply) =>
    reply && reply.length > TRANSFER_BYTES ? [reply.buffer as ArrayBuffer] : [],
  );
}

/** A command's own copy is kept, in case it comes back undone. A transaction's steps are not needed again. */
export function transferablesOfTask(task: HeavyTask): ArrayBuffer[] {
  return task.kind === 'transaction' ? [task.steps.memory] : [];
}
