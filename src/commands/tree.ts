import type { ReplyWriter } from '../protocol/reply-writer.js';

/** A reply that is easier to build than to write. Text is a byte string, except in a Set, where it is a status. */
export type Tree = string | number | null | Tree[] | Set<Tree> | { [field: string]: Tree };

export function write(reply: ReplyWriter, tree: Tree): void {
  if (tree === null) return reply.null();
  if (typeof tree === 'string') return reply.bulkText(tree);
  if (typeof tree === 'number') return reply.integer(tree);
  if (tree instanceof Set) {
    reply.set(tree.size);
    return tree.forEach((item) => (typeof item === 'string' ? reply.status(item) : write(reply, item)));
  }
  if (Array.isArray(tree)) reply.array(tree.length);
  else reply.map(Object.keys(tree).length);
  for (const item of Array.isArray(tree) ? tree : Object.entries(tree).flat()) write(reply, item);
}
