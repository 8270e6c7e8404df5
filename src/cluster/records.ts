/**
 * What a cluster keeps in etcd, under /latchkey/CLUSTER/. Later releases must read it: docs/formats.md has the format.
 * Unknown keys are ignored, and unknown fields are kept, so that either can be added without a new format number.
 */
import { z } from 'zod';
import { SLOTS } from '../protocol/slots.js';
import type { Entry, Guard, Write } from './etcd.js';

export const FORMAT = 1;

const count = z.int().nonnegative();
const slot = count.max(SLOTS - 1);
const ranges = z
  .array(z.tuple([slot, slot]).readonly())
  .refine((all) => all.every(([first, last], at) => first <= last && (at === 0 || first > all[at - 1][1])), {
    error: 'ranges must be in order',
  })
  .readonly();
const name = z.string().regex(/^[a-z0-9][\w.-]{0,63}$/i);
const url = z.url({ protocol: /^wss?$/ });
const respPort = count.max(65_535).nullable();
const position = z.looseObject({ epoch: count, offset: count });

const ballot = z.looseObject({
  /** The group's epoch, whose primary is gone. */
  epoch: count,
  position: position.nullable(),
  keys: count,
  mayLead: z.boolean(),
});
const transfer = z.looseObject({ from: name, to: name, slots: ranges });

const SCHEMAS = {
  cluster: z.looseObject({
    format: z.literal(FORMAT, { error: `this release reads only format ${FORMAT}` }),
    id: z.string(),
  }),
  layout: z
    .looseObject({
      /** It rises with each change. */
      serial: count,
      /** A group's strays are slots that it does not own, and may have keys of. */
      shares: z.array(z.looseObject({ group: name, slots: ranges, strays: ranges })),
      plan: z.array(transfer),
      /** How far the plan's first transfer has got. */
      move: z
        .looseObject({
          id: count,
          fromEpoch: count,
          toEpoch: count,
          stage: z.enum(['copying', 'holding', 'sealed']),
          /** Once sealed: the source's, after its last change to these slots. */
          offset: count.nullable(),
        })
        .nullable(),
      /** Rollbacks since the last move that finished, and the cause of the latest. */
      failures: count,
      failure: z.string().nullable(),
    })
    .refine(({ move, plan }) => move === null || plan.length > 0, { error: 'a move needs a plan' }),
  /** On the lease of the target's primary. */
  progress: z.looseObject({ move: count, keys: count }),
  groups: z.looseObject({
    /** A group that is founded again under the same name has another. */
    id: z.string(),
    epoch: count,
    lastPrimary: url,
    /** The nodes that have led, or have had a whole copy. */
    members: z.array(z.looseObject({ url, respPort })),
    /** A copy from before this lacks slots that have moved in. */
    floor: position.nullable(),
  }),
  /** On the primary's lease. After a switchover, `inherits` is the offset that it must have. */
  primaries: z.looseObject({ url, epoch: count, inherits: count.nullable() }),
  /** By address, each on its own lease. */
  nodes: z.looseObject({ group: name, respPort, ballot: ballot.nullable() }),
  switchovers: z.looseObject({ epoch: count, to: url.nullable(), refusal: z.string().nullable() }),
};

type Kind = keyof typeof SCHEMAS;
type Value<K extends Kind> = z.infer<(typeof SCHEMAS)[K]>;

export type Ballot = z.infer<typeof ballot>;
export type Transfer = z.infer<typeof transfer>;
export type Layout = Value<'layout'>;
export type Group = Value<'groups'>;

const SINGLE = ['cluster', 'layout', 'progress'] as const;
const NAMED = ['groups', 'primaries', 'nodes', 'switchovers'] as const;
type Single = (typeof SINGLE)[number];
type Named = (typeof NAMED)[number];

export interface Stored<K extends Kind> extends Pick<Entry, 'revision' | 'lease'> {
  readonly value: Value<K>;
}

/** All of a cluster's records, as they were at one revision. */
export type View = { readonly revision: number } & { readonly [K in Single]?: Stored<K> } & {
  readonly [K in Named]: ReadonlyMap<string, Stored<K>>;
};

export const EMPTY_VIEW: View = {
  revision: 0,
  groups: new Map(),
  primaries: new Map(),
  nodes: new Map(),
  switchovers: new Map(),
};

export class RecordError extends Error {}

const isAmong = <Item extends string>(items: readonly Item[], text: string): text is Item =>
  items.includes(text as Item);

function parse({ key, text, revision, lease }: Entry, kind: Kind): Stored<Kind> | undefined {
  if (text === undefined) return undefined;
  try {
    return { value: SCHEMAS[kind].parse(JSON.parse(text)), revision, lease };
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const cause = issue ? [...issue.path, issue.message].join(': ') : 'it is not JSON';
    throw new RecordError(`${key} in etcd cannot be read: ${cause}`);
  }
}

/** One record's place, and what was there in some view. */
interface Handle<K extends Kind> {
  readonly key: string;
  readonly unchanged: Guard;
  readonly remove: Write;
  put(value: Value<K>, lease?: string): Write;
}

export class Records {
  readonly prefix: string;

  constructor(clusterName: string) {
    this.prefix = `/latchkey/${clusterName}/`;
  }

  at<K extends Single>(view: View, kind: K): Handle<K>;
  at<K extends Named>(view: View, kind: K, name: string): Handle<K>;
  at(view: View, kind: Kind, name = ''): Handle<Kind> {
    const [key, stored] = isAmong(SINGLE, kind)
      ? [this.prefix + kind, view[kind]]
      : [`${this.prefix}${kind}/${name}`, view[kind].get(name)];
    return {
      key,
      unchanged: [key, stored?.revision ?? 0],
      remove: [key],
      put: (value, lease) => [key, JSON.stringify(value), lease],
    };
  }

  /** The view after these changes. Throws a RecordError. */
  apply(view: View, entries: readonly Entry[], revision: number): View {
    const next: Record<string, unknown> = { ...view, revision };
    for (const entry of entries) {
      const path = entry.key.slice(this.prefix.length);
      const [kind] = path.split('/', 1);
      if (isAmong(SINGLE, path)) next[path] = parse(entry, path);
      if (!isAmong(NAMED, kind) || kind === path) continue;
      if (next[kind] === view[kind]) next[kind] = new Map<string, unknown>(view[kind]);
      const all = next[kind] as Map<string, unknown>;
      const stored = parse(entry, kind);
      if (stored) all.set(path.slice(kind.length + 1), stored);
      else all.delete(path.slice(kind.length + 1));
    }
    return next as View;
  }
}

/** The nodes of a group that hold a lease, in the order of their addresses. */
export function onlineIn(view: View, group: string): string[] {
  return [...view.nodes]
    .filter(([, { value }]) => value.group === group)
    .map(([address]) => address)
    .sort();
}

export function membersOf(view: View, group: string): string[] {
  return view.groups.get(group)?.value.members.map((member) => member.url) ?? [];
}
