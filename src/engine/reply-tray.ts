import { Bytes, copyBytes } from '../protocol/bytes.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';

const TRAY_BYTES = 512 * 1024;

/** Holds the replies of one pass over a thread's sockets until they are written, so that none needs a buffer of its own. */
export class ReplyTray {
  private readonly bytes = Bytes.allocate(TRAY_BYTES);
  private usedBytes = 0;

  /** As the writer's `take`, but the result is good only until `clear`. */
  take(reply: ReplyWriter): Uint8Array {
    const { length } = reply;
    const start = this.usedBytes;
    if (start + length > TRAY_BYTES) return reply.take();
    copyBytes(reply.bytes, 0, this.bytes, start, length);
    this.usedBytes += length;
    reply.clear();
    return new Uint8Array(this.bytes.memory, start, length);
  }

  clear(): void {
    this.usedBytes = 0;
  }
}
