import type { Slot } from '../keyspace/slot.js';
import type { Ref } from '../memory/ref.js';
import type { Slice } from '../protocol/bytes.js';
import type { Batch } from '../protocol/batch.js';
import type { Format, RespFormat } from '../protocol/format.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { Topic } from '../pubsub/broker.js';
import type { ReportedKey } from '../telemetry/holders.js';
import type { Rights } from './rights.js';

/** What was read at the moment that a subscription began, or would have. */
export interface Opening {
  /** The thread's letters from before that moment. */
  readonly letters: Ref;
  readonly subscribed: boolean;
  /** Of the reading. It cannot leave the serving thread, but it counts toward the connection's turn. */
  readonly cost: number;
  /** Writes the reply. */
  answer(): void;
}

export interface Memberships {
  /** Returns the member's id. */
  join(channel: Slice, data: Slice): number;
  /** Returns whether it was a member. */
  leave(channel: Slice): boolean;
}

/** Names are latin1 text. */
export interface Subscriptions {
  readonly count: number;
  /** Whether messages that have a position are sent with it. */
  hearsPositions: boolean;
  /** How much more output may wait before the connection is halfway to being a slow subscriber. */
  readonly spareBytes: number;
  names(topic: Topic): string[];
  has(topic: Topic, name: string): boolean;
  countOf(topic: Topic): number;
  /** All or none. Later pushes are written in `format`. */
  add(topic: Topic, names: string[], format: Format): void;
  /** For a subscription that starts from a reading. `open` tells the broker of it, if it `adds` to those there are. */
  addAfter(topic: Topic, name: string, format: Format, open: (adds: boolean) => Opening): void;
  remove(topic: Topic, names: string[]): void;
}

export interface LiveQueries {
  /** Keeps the request, a read with the id 0 in the format of its pushes. It replaces any query with this id. */
  add(id: string, request: Batch): void;
  /** These, or all. Returns how many there were. */
  remove(ids?: string[]): number;
}

/** Prefixes are latin1 text. */
export interface KeySubscriptions {
  /** All or none. */
  add(prefixes: string[], format: Format): void;
  /** These, or all. Returns how many there were. */
  remove(prefixes?: string[]): number;
}

export interface TransactionControl {
  readonly isOpen: boolean;
  open(): void;
  /** Drops any queued commands, and the watches. */
  discard(): void;
  /** All or none. */
  watch(slots: Slot[]): void;
}

/** How a connection is known to others. The texts are printable ASCII without spaces, and empty until set. */
export interface Identity {
  readonly id: number;
  name: string;
  libraryName: string;
  libraryVersion: string;
}

/** A connection passes if it meets every condition that is given. */
export interface ConnectionFilter {
  ids?: number[];
  exceptId?: number;
  /** NORMAL or PUBSUB. */
  type?: string;
  user?: string;
  address?: string;
  localAddress?: string;
  leastAgeSeconds?: number;
  /** For 'list parked', which goes by no other: the most calls that a thread is to give. */
  count?: number;
}

/** The last two end a connection's parked calls: with null, or with an error. */
export type InquiryAction = 'list' | 'list parked' | 'kill' | 'time out' | 'fail';

export interface ParkedReport {
  readonly clientName: string;
  readonly thread: number;
  readonly command: string;
  readonly keyCount: number;
  readonly keys: ReportedKey[];
  readonly sinceUs: number;
  readonly timeoutMs: number;
}

export interface Finding {
  readonly id: number;
  /** For 'list', the connection's description. */
  readonly line: string;
  /** For 'list parked', one of the connection's calls. */
  readonly parked?: ParkedReport;
}

/** Writes one value, or throws. */
export type InquiryAnswer = (reply: ReplyWriter, found: Finding[]) => void;

/** What only the main thread can do. */
export type Petition =
  'reload namespaces' | 'take a snapshot' | 'start a snapshot' | { readonly replicaOf: string | null };

/** For a connection from another node. */
export interface StreamControl {
  open(request: string): void;
  /** It has the changes up to the offset, which were sent at that time, and has taken this much of the stream. */
  confirm(offset: number, asOfMs: number, bytes: number): void;
}

/** What a caller offers. Without a user, the secret is a token or the password of `default`. */
export interface Credentials {
  readonly user: string | undefined;
  readonly secret: Uint8Array;
}

export interface Door {
  /** Later requests wait for the outcome. `answer` then replies in the handler's place, unless it failed. */
  signIn(credentials: Credentials, answer: (reply: ReplyWriter) => void): void;
  signOut(): void;
}

/** What a command may do to the connection that sent it. */
export interface Caller {
  readonly identity: Identity;
  readonly rights: Rights;
  /** Undefined on a server with no access file. */
  readonly guard: Door | undefined;
  /** Undefined over WebSocket, where each frame has its own format. */
  readonly respFormat: RespFormat | undefined;
  readonly subscriptions: Subscriptions;
  readonly memberships: Memberships;
  readonly liveQueries: LiveQueries;
  readonly keyEvents: KeySubscriptions;
  readonly lockTrace: { start(): void };
  readonly transaction: TransactionControl;
  readonly stream: StreamControl;
  /** It has said READONLY. */
  readsCopies: boolean;
  /** Ends a parked call. Returns false if it is not parked, or is already being answered. */
  cancel(id: number): boolean;
  /** For the requests after this one, and for pushes. */
  changeFormat(format: RespFormat): void;
  /** Ends its subscriptions, and all else that it keeps in the server between commands. */
  letGo(): void;
  /** Closes the connection after this reply. Later requests do not run. */
  quit(): void;
  /** Its line of CLIENT LIST. */
  describe(): string;
  /** Has every thread act on its connections that pass the filter. `answer` then replies in the handler's place. */
  inquire(action: InquiryAction, filter: ConnectionFilter, answer: InquiryAnswer): void;
  /** Has the main thread do something. `answer` then replies in the handler's place, unless it failed. */
  petition(petition: Petition, answer: (reply: ReplyWriter) => void): void;
}
