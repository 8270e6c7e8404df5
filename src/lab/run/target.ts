/** A server that the user named. It may hold data that matters, so everything sent to it passes through here. */
import { setTimeout as delay } from 'node:timers/promises';
import { size } from '../../cli/audit/wording.js';
import { type Command, RefusedError, type Reply, type Wire } from '../connection.js';
import { type RespAddress, respAddress } from './resp.js';
import { Skip } from './skip.js';
import { copiedTo, growthBytes, keysOf, objectionTo, SENDABLE } from './target-rules.js';

const LIFETIME_SECONDS = 3600;
const MOST_BYTES = 256 * 2 ** 20;
const MEMORY_POLL_MS = 100;
const DRAIN_MS = 2000;
const UNLINK_KEYS = 500;
const CLEAN_UP_MS = 30_000;

async function infoOf(wire: Wire, ...section: string[]): Promise<Record<string, string | undefined>> {
  const [reply] = await wire.send([['INFO', ...section]]);
  if (reply instanceof RefusedError) {
    throw new Error(`The target refused INFO, which tells the lab how much room it has: ${reply.message}`);
  }
  return Object.fromEntries(
    String(reply)
      .split(/\r?\n/)
      .map((line) => line.split(':')),
  );
}

/** One trial's use of the target. */
class Visit {
  /** Every key that a write has named, and whether it has been given a lifetime since it was last deleted. */
  private readonly written = new Map<string, boolean>();
  private readonly sizes = new Map<string, number>();
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly wires: Wire[] = [];
  private readonly roomBytes: number;
  private grownBytes = 0;
  /** Sent, but perhaps not yet in `grownBytes`. */
  private unmeasuredBytes = 0;
  private answeredBytes = 0;
  private isOver = false;

  constructor(
    private readonly target: Target,
    private readonly prefix: string,
    private readonly own: Wire,
    private readonly usedBytes: number,
    ceilingBytes: number,
  ) {
    this.roomBytes = Math.max(0, Math.min(MOST_BYTES, (ceilingBytes - usedBytes) / 2));
    // Without measurements the estimate only grows, which errs on the safe side.
    this.watchMemory().catch(() => {});
  }

  async open(): Promise<Wire> {
    const wire = await this.target.address.open();
    this.wires.push(wire);
    const state = { isInTransaction: false, owed: new Set<string>() };
    const send = async (commands: readonly Command[]): Promise<Reply[]> => {
      const bytes = this.admit(commands);
      const sent = commands.map((command) => this.note(command, state));
      if (!state.isInTransaction) {
        for (const key of state.owed) sent.push(['EXPIRE', key, LIFETIME_SECONDS, 'NX']);
        state.owed.clear();
      }
      const sending = wire.send(sent);
      this.inFlight.add(sending);
      const replies = (await sending.finally(() => this.inFlight.delete(sending))).slice(0, commands.length);
      this.answeredBytes += bytes;
      for (const reply of replies) {
        if (
          reply instanceof RefusedError &&
          /^(NOPERM|OOM|ERR unknown command)/.test(`${reply.code} ${reply.message}`)
        ) {
          throw new Skip(`The target answered ${reply.code} ${reply.message}`);
        }
      }
      return replies;
    };
    return { send, close: wire.close };
  }

  /** Removes the keys that were written, by name: no pattern is involved, and the keyspace is never walked. */
  async end(): Promise<void> {
    this.isOver = true;
    // A write that is still on its way would bring its key back.
    await Promise.race([Promise.allSettled(this.inFlight), delay(DRAIN_MS, undefined, { ref: false })]);
    for (const wire of this.wires) wire.close();
    const keys = [...this.written.keys()];
    const timer = setTimeout(this.own.close, CLEAN_UP_MS);
    try {
      for (let at = 0; at < keys.length; at += UNLINK_KEYS) {
        const [reply] = await this.own.send([['UNLINK', ...keys.slice(at, at + UNLINK_KEYS)]]);
        if (reply instanceof RefusedError) throw reply;
      }
    } catch (error) {
      throw new Error(
        `Keys that begin with ${this.prefix} may be left on the target: ${(error as Error).message}`,
      );
    } finally {
      clearTimeout(timer);
      this.own.close();
    }
  }

  /** Throws unless all the commands may be sent. Returns the bytes that they may take. */
  private admit(commands: readonly Command[]): number {
    let bytes = 0;
    for (const command of commands) {
      const name = String(command[0]).toUpperCase();
      const declared = SENDABLE.get(name);
      if (!declared) throw new Skip(`It needs ${name}, which the lab does not send to a target`);
      if (!this.target.has(name)) throw new Skip(`It needs ${name}, which the target does not have`);
      const objection = objectionTo(declared, command, this.prefix);
      if (objection) throw new Skip(objection);
      if (declared.gives) bytes += growthBytes(declared, command, this.sizes);
    }
    if (bytes > 0 && this.grownBytes + this.unmeasuredBytes + bytes > this.roomBytes) {
      throw new Skip(
        `It could take more than the ${size(this.roomBytes)} that the lab allows itself on this target`,
      );
    }
    this.unmeasuredBytes += bytes;
    return bytes;
  }

  /** Remembers the keys that a command writes, and sees to their lifetimes. Returns what to send in its place. */
  private note(command: Command, state: { isInTransaction: boolean; owed: Set<string> }): Command {
    const declared = SENDABLE.get(String(command[0]).toUpperCase())!;
    const { name } = declared;
    if (name === 'MULTI' || name === 'EXEC' || name === 'DISCARD') state.isInTransaction = name === 'MULTI';
    if (!declared.writes) return command;
    const isPlainSet = name === 'SET' && command.length === 3;
    for (const key of keysOf(declared, command) as string[]) {
      if (name === 'DEL' || name === 'UNLINK') this.written.set(key, false);
      if (!declared.gives) continue;
      const hasLifetime = this.written.get(key) && key !== copiedTo(declared, command);
      if (!isPlainSet && !hasLifetime) state.owed.add(key);
      this.written.set(key, true);
    }
    return isPlainSet ? [...command, 'EX', LIFETIME_SECONDS] : command;
  }

  private async watchMemory(): Promise<void> {
    while (!this.isOver) {
      const { answeredBytes } = this;
      const usedBytes = Number((await infoOf(this.own, 'memory')).used_memory);
      if (Number.isNaN(usedBytes)) return;
      this.grownBytes = usedBytes - this.usedBytes;
      this.unmeasuredBytes -= answeredBytes;
      this.answeredBytes -= answeredBytes;
      await delay(MEMORY_POLL_MS, undefined, { ref: false });
    }
  }
}

export class Target {
  private constructor(
    readonly address: RespAddress,
    /** Such as `valkey 9.1.0`. */
    readonly version: string,
    private readonly lacking: ReadonlySet<string>,
  ) {}

  static async reach(url: string): Promise<Target> {
    const address = respAddress(url);
    const wire = await address.open();
    try {
      const info = await infoOf(wire);
      if (info.cluster_enabled === '1')
        throw new Error(
          `${address.shown} is part of a cluster, and the lab needs all its keys on one server`,
        );
      if (info.role === 'slave') throw new Error(`${address.shown} is a replica, and the lab needs to write`);
      const product = ['latchkey', 'valkey', 'dragonfly', 'redis'].find((name) => info[`${name}_version`]);
      const names = [...SENDABLE.keys()];
      // If COMMAND is refused, a missing command shows when it is first sent.
      const [known] = await wire.send([['COMMAND', 'INFO', ...names]]);
      const lacking = Array.isArray(known) ? names.filter((_, index) => known[index] === null) : [];
      const version = product ? `${product} ${info[`${product}_version`]}` : 'unknown';
      return new Target(address, version, new Set(lacking));
    } finally {
      wire.close();
    }
  }

  has(command: string): boolean {
    const name = command.toUpperCase();
    return SENDABLE.has(name) && !this.lacking.has(name);
  }

  async visit(prefix: string): Promise<Visit> {
    const wire = await this.address.open();
    try {
      const { used_memory, maxmemory } = await infoOf(wire, 'memory');
      return new Visit(this, prefix, wire, Number(used_memory) || 0, Number(maxmemory) || Infinity);
    } catch (error) {
      wire.close();
      throw error;
    }
  }
}
