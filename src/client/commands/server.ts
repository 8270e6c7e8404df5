import { type Command, read } from '../command.js';
import { checkCount } from '../options.js';
import { asNumber, asStatus, asText, listOf } from '../replies.js';
import { waitOf, type WaitOptions } from './blocking.js';
import { Family } from './family.js';
import { asReport, type ContendedKey, type HeldEntryLock, type ParkedCall } from './reports.js';

export class ServerCommands<Value, Input, Name> extends Family<Value, Input, Name> {
  /** Gives `PONG`. */
  ping(): Command<string> {
    return read(['PING'], asStatus);
  }

  /** Gives the message back. */
  echo(message: Input): Command<Value> {
    return read(['ECHO', this.codec.encode(message)], this.codec.value);
  }

  /** The server's report, or some sections of it, as `field:value` lines. */
  info(...sections: string[]): Command<string> {
    return read(['INFO', ...sections], asText);
  }

  /**
   * Waits until this many replicas have the writes made so far, or for `waitMs`, and gives how many have them. In a
   * cluster that is the lowest count among the groups written to.
   *
   * With `connectCluster`, if a primary is replaced, even by a switchover, with writes that no `wait` has
   * confirmed, the waits under way reject with `OutcomeUnknownError`. If there are none, the next does, whoever
   * calls it.
   */
  wait(replicas: number, options?: WaitOptions): Command<number> {
    checkCount('replicas', replicas, 0, Number.MAX_SAFE_INTEGER);
    const parkMs = waitOf(options);
    return {
      args: ['WAIT', replicas, parkMs === Infinity ? 0 : parkMs],
      decode: asNumber,
      writes: false,
      parkMs,
    };
  }

  /** What each of the server's threads has locked now, longest first. These are not the locks of `lock`. */
  entryLocksHeld(): Command<HeldEntryLock[]> {
    return read(['ENTRYLOCKS', 'HELD'], asReport<HeldEntryLock[]>);
  }

  /** The keys that commands have lately waited for most. */
  entryLocksContended(count = 10): Command<ContendedKey[]> {
    return read(['ENTRYLOCKS', 'CONTENDED', count], asReport<ContendedKey[]>);
  }

  /** The parked calls of all clients that have waited longest. */
  parked(count = 100): Command<ParkedCall[]> {
    return read(['PARKED', count], asReport<ParkedCall[]>);
  }

  /** The server's clock: Unix seconds, and microseconds within that second. */
  time(): Command<{ seconds: number; microseconds: number }> {
    return read(['TIME'], (reply) => {
      const [seconds, microseconds] = listOf(asText)(reply).map(Number);
      return { seconds, microseconds };
    });
  }
}
