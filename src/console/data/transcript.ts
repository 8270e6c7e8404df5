/** What the command box has printed. A reply can be 512 MiB, so everything here is bounded before it is formatted. */
import type { Reply } from '../../client/browser.js';
import { replyLines } from '../../shell/replies.js';
import { wholeCharacters } from './text.js';

const MOST_BYTES = 64 * 1024;
const MOST_ITEMS = 1000;
const KEPT_BLOCKS = 200;

interface Block {
  readonly number: number;
  readonly kind: 'typed' | 'reply' | 'error' | 'note';
  readonly text: string;
}

/** The start of a reply, and whether that leaves anything out. */
function startOf(reply: Reply, commandName: string): { lines: string[]; isCut: boolean } {
  let bytesLeft = MOST_BYTES;
  let itemsLeft = MOST_ITEMS;
  let isCut = false;

  function clipAll<Item>(items: Iterable<Item>, clipOne: (item: Item) => Item): Item[] {
    const kept: Item[] = [];
    for (const item of items) {
      isCut ||= itemsLeft-- <= 0;
      if (isCut) break;
      kept.push(clipOne(item));
    }
    return kept;
  }

  function clip(part: Reply): Reply {
    if (Array.isArray(part)) return clipAll(part, clip);
    if (part instanceof Map)
      return new Map(clipAll(part, ([name, item]): [Reply, Reply] => [clip(name), clip(item)]));
    if (!(part instanceof Uint8Array)) return part;
    const kept = part.length > bytesLeft ? wholeCharacters(part.subarray(0, bytesLeft)) : part;
    isCut ||= kept !== part;
    bytesLeft -= kept.length;
    return kept;
  }

  const lines = replyLines(clip(reply), commandName);
  return { lines, isCut };
}

export class Transcript {
  blocks: Block[] = [];
  private count = 0;

  constructor(private readonly changed: () => void) {}

  add(kind: Block['kind'], text: string): void {
    this.blocks = [...this.blocks.slice(1 - KEPT_BLOCKS), { number: this.count++, kind, text }];
    this.changed();
  }

  addReply(reply: Reply, commandName: string): void {
    const { lines, isCut } = startOf(reply, commandName);
    this.add('reply', lines.join('\n'));
    if (isCut) this.add('note', 'The reply is cut short here. latchkey cli prints it whole.');
  }

  clear(): void {
    this.blocks = [];
    this.changed();
  }
}
