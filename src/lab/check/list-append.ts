/**
 * Strict serializability of transactions that append to lists and read them, by Adya's dependencies as Elle infers
 * them.
 *
 * The edges are all necessary, so a cycle is a violation. They are also sufficient: in any order that follows them,
 * each read comes after the writes that it saw and before every other committed write to its list. So a history with
 * no cycle and no anomalous read is valid. The check takes time about in proportion to the size of the history.
 */
import type { Call } from '../history/calls.js';
import type { Value } from '../history/operation.js';
import { show } from '../history/values.js';
import type { Evidence } from './evidence.js';
import { Graph } from './graph.js';
import { type List, listsOf, type Versions, versionsOf } from './list-versions.js';

/** A search for a short cycle costs a pass over its knot, so only the first knots get several. */
const MAX_STARTS = 20;
const MAX_CAREFUL_KNOTS = 100;

/** When several edges join two transactions, the first of these names the mildest assumption that is broken. */
const KINDS = ['ww', 'wr', 'rw', 'realtime'] as const;

interface Dependency {
  readonly kind: (typeof KINDS)[number];
  readonly key?: Value;
}

function addDependencies(
  graph: Graph<Dependency>,
  { key, writes }: List,
  { order, reads }: Versions,
  committed: Uint8Array,
): void {
  const [ww, wr, rw] = KINDS.map((kind) => ({ kind, key }));
  for (let i = 1; i < order.length; i++) graph.addEdge(order[i - 1].node, order[i].node, ww);

  // Committed writes that nobody saw come after all that was seen, in any order.
  const seen = new Set(order);
  const unseen = new Set(writes.filter((w) => committed[w.node] && !seen.has(w)).map(({ node }) => node));
  if (order.length > 0) for (const node of unseen) graph.addEdge(order.at(-1)!.node, node, ww);

  // Each reader of the last version precedes each of them. One node in between saves an edge for every pair. If a
  // reader is such a writer too, it must be that node, or it would seem to precede itself.
  const lastReads = reads.filter(({ elements }) => elements.length === order.length);
  const between = lastReads.find(({ node }) => unseen.has(node))?.node ?? graph.addJunction();
  for (const node of unseen) graph.addEdge(between, node, rw);

  for (const { node, elements } of reads) {
    if (elements.length > 0) graph.addEdge(order[elements.length - 1].node, node, wr);
    graph.addEdge(node, order.at(elements.length)?.node ?? between, rw);
  }
}

/** A chain of junctions, one for each completion, stands for the edge from each transaction to all that began later. */
function addRealTime(graph: Graph<Dependency>, calls: readonly Call[], committed: Uint8Array): void {
  const byEnd = [...calls.keys()].filter((node) => calls[node].outcome === 'ok');
  byEnd.sort((a, b) => calls[a].end - calls[b].end);
  let ended = 0;
  let latest: number | undefined;
  calls.forEach(({ start }, node) => {
    for (; ended < byEnd.length && calls[byEnd[ended]].end < start; ended++) {
      const junction = graph.addJunction();
      if (latest !== undefined) graph.addEdge(latest, junction);
      graph.addEdge(byEnd[ended], (latest = junction));
    }
    if (latest !== undefined && committed[node]) graph.addEdge(latest, node);
  });
}

function dependencyOf(graph: Graph<Dependency>, stops: number, from: number, to: number): Dependency {
  let best: Dependency = { kind: 'realtime' };
  for (const [target, label] of graph.edgesFrom(from)) {
    if (!label || KINDS.indexOf(label.kind) >= KINDS.indexOf(best.kind)) continue;
    const leadsThere = target < stops ? target === to : [...graph.edgesFrom(target)].some(([t]) => t === to);
    if (leadsThere) best = label;
  }
  return best;
}

function anomalyOf(dependencies: readonly Dependency[]): string {
  const count = (wanted: string): number => dependencies.filter(({ kind }) => kind === wanted).length;
  const name = count('rw') > 1 ? 'G2-item' : count('rw') === 1 ? 'G-single' : count('wr') > 0 ? 'G1c' : 'G0';
  return count('realtime') > 0 ? `${name}-realtime` : name;
}

function reasonFor({ kind, key = null }: Dependency, from: number, to: number): string {
  if (kind === 'ww') return `#${from} appended to key ${show(key)} before #${to} did`;
  if (kind === 'wr') return `#${from} appended to key ${show(key)} what #${to} read`;
  if (kind === 'rw') return `#${from} read key ${show(key)} without the append of #${to}`;
  return `#${from} ended before #${to} began`;
}

function shortCycle(
  graph: Graph<Dependency>,
  calls: readonly Call[],
  knot: number[],
  tries: number,
): number[] {
  // Every cycle has an edge back to an earlier transaction. One back past that transaction's end closes a cycle of two.
  const promise = (node: number): number => {
    const targets = [...graph.edgesFrom(node)].map(([target]) => target).filter((target) => target < node);
    return targets.some((target) => calls[target].end < calls[node].start) ? 2 : Math.min(1, targets.length);
  };
  const starts = knot.filter((node) => node < calls.length).map((node) => ({ node, rank: promise(node) }));
  starts.sort((a, b) => b.rank - a.rank);
  const within = new Set(knot);
  let best: number[] | undefined;
  for (const { node } of starts.slice(0, tries)) {
    best = graph.shortestCycle(node, within, best?.length ?? Infinity) ?? best;
    if (best?.length === 2) break;
  }
  const first = best!.indexOf(best!.reduce((a, b) => Math.min(a, b)));
  return [...best!.slice(first), ...best!.slice(0, first)];
}

function reportCycle(
  graph: Graph<Dependency>,
  calls: readonly Call[],
  cycle: number[],
  evidence: Evidence,
): void {
  const links = cycle.map((node, i) => {
    const next = cycle[(i + 1) % cycle.length];
    const dependency = dependencyOf(graph, calls.length, node, next);
    return { dependency, from: calls[node].start, to: calls[next].start };
  });
  const reasons = links.map(({ dependency, from, to }) => reasonFor(dependency, from, to));
  const members = cycle.map((node) => calls[node]);
  evidence.add(
    {
      anomaly: anomalyOf(links.map(({ dependency }) => dependency)),
      explanation: `${reasons.join('; ')}. Each must come before the next, so no serial order exists.`,
      calls: members,
      culprits: members,
    },
    undefined,
    links.map(({ dependency, from, to }) => ({ from, to, label: dependency.kind })),
  );
}

export function checkListAppend(calls: readonly Call[], deadlineMs: number, evidence: Evidence): void {
  const lists = listsOf(calls, evidence);
  evidence.keys = lists.length;
  const versions = lists.map((list) => versionsOf(list, evidence));
  if (performance.now() >= deadlineMs) {
    evidence.reason = 'the time budget ran out';
    return;
  }

  // A transaction of unknown outcome committed if anyone saw it. If nobody did, it may as well not have.
  const committed = Uint8Array.from(calls, ({ outcome }) => (outcome === 'ok' ? 1 : 0));
  for (const found of versions) for (const { node } of found?.order ?? []) committed[node] = 1;

  const graph = new Graph<Dependency>(calls.length);
  versions.forEach((found, i) => found && addDependencies(graph, lists[i], found, committed));
  addRealTime(graph, calls, committed);
  graph.knots().forEach((knot, i) => {
    const careful = i < MAX_CAREFUL_KNOTS && performance.now() < deadlineMs;
    reportCycle(graph, calls, shortCycle(graph, calls, knot, careful ? MAX_STARTS : 1), evidence);
  });
}
