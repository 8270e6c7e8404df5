import type { Call } from '../commands/call.js';
import type { Command } from '../commands/command.js';
import { Forecast, type Outlook } from '../commands/forecast.js';
import { type Lifetime, State } from '../keyspace/entry.js';
import type { Accounts } from '../keyspace/namespaces/accounts.js';
import { ACCOUNTS, Figure } from '../keyspace/namespaces/ledger.js';
import type { Namespace } from '../keyspace/namespaces/namespace.js';
import { Lapse } from '../keyspace/namespaces/writers.js';
import { Limit, Shortage } from '../keyspace/shortage.js';
import type { Slot } from '../keyspace/slot.js';
import { CommandError, quotable } from '../protocol/errors.js';
import type { Store } from './store.js';

/** These stand for the room that a lifetime takes. */
const FIXED: Lifetime = { deadlineMs: 1, idleMs: 0 };
const IDLING: Lifetime = { deadlineMs: 0, idleMs: 1 };

/** Why the contract refuses what may happen to a key, if it does. */
function faultOf(namespace: Namespace, { grows, mayBeBare, longestMs }: Outlook): string | undefined {
  const { closed, title, maxLifetimeMs, defaultLifetimeMs } = namespace;
  if (closed && grows) return 'is in no declared namespace, and the registry refuses undeclared keys';
  if (longestMs > maxLifetimeMs)
    return `would get a lifetime of ${longestMs} ms, and ${title} allows ${maxLifetimeMs} ms at most`;
  if (mayBeBare && defaultLifetimeMs === 0)
    return `would be left without a lifetime, which ${title} requires. Give one with EXPIRING, or in the write itself`;
  return undefined;
}

/**
 * Holds a command or transaction to the contracts and quotas of its keys' namespaces. With the keys locked:
 * `begin`, `foresee` each step, the checks, `prepare`, run the steps, and `conclude`.
 */
export class Admission {
  private readonly forecast: Forecast;
  private readonly accounts: Accounts;
  /** By account, what the forecast adds. */
  private readonly growthBytes = new Float64Array(ACCOUNTS);
  /** By account, what the steps of a transaction may still add, its overdraft included. */
  private readonly leftBytes = new Float64Array(ACCOUNTS);
  private anyQuota = false;

  constructor(private readonly store: Store) {
    this.forecast = new Forecast(store.keyspace, store.locks);
    this.accounts = store.keyspace.accounts;
  }

  /** Whether any locked key has a contract or a quota. */
  get applies(): boolean {
    const { slots, count } = this.store.locks;
    for (let i = 0; i < count; i++) if (slots[i].namespace.isRegulated) return true;
    return false;
  }

  get emptiesStore(): boolean {
    return this.forecast.flushed;
  }

  begin(): void {
    this.forecast.begin();
  }

  foresee(call: Call, { writing }: Command): void {
    try {
      writing?.foresee(call, this.forecast);
    } catch (error) {
      // The handler will fail in the same way.
      if (!(error instanceof CommandError)) throw error;
    }
  }

  /** Throws CONTRACT. */
  checkContracts(): void {
    const { slots, count } = this.store.locks;
    for (let i = 0; i < count; i++) {
      const { namespace } = slots[i];
      const outlook = this.forecast.of(slots[i]);
      const fault = outlook.written && namespace.contract === 'enforce' && faultOf(namespace, outlook);
      if (!fault) continue;
      this.blame(namespace, outlook);
      this.accounts.ledger.count(namespace.account, Figure.Refused);
      throw new CommandError('CONTRACT', `the key '${quotable(slots[i].key.toBuffer())}' ${fault}`);
    }
  }

  /** The first quota that the forecast passes, if any. */
  checkQuotas(): Shortage | undefined {
    const { slots, count } = this.store.locks;
    const { growthBytes, forecast } = this;
    for (let i = 0; i < count; i++) growthBytes[slots[i].namespace.account] = 0;
    for (let i = 0; i < count; i++) growthBytes[slots[i].namespace.account] += this.growthOf(slots[i]);
    for (let i = 0; i < count; i++) {
      const { namespace, weighedBytes } = slots[i];
      if (!namespace.hasQuota || !forecast.of(slots[i]).grows) continue;
      const headroom = forecast.flushed
        ? namespace.quotaBytes
        : Math.max(this.accounts.headroomOf(namespace), 0);
      const growth = growthBytes[namespace.account];
      if (growth > headroom) return new Shortage(Limit.Quota, namespace, growth);
      slots[i].allowanceBytes = weighedBytes + headroom;
    }
    return undefined;
  }

  /** What the forecast asks of the ceiling, or undefined if it adds to no key. */
  demand(): { namespace: Namespace; neededBytes: number; blockBytes: number } | undefined {
    const { slots, count } = this.store.locks;
    let namespace: Namespace | undefined;
    let neededBytes = 0;
    let blockBytes = 0;
    for (let i = 0; i < count; i++) {
      const { grows, largestBytes } = this.forecast.of(slots[i]);
      if (grows && !namespace?.hasQuota) namespace = slots[i].namespace;
      neededBytes += this.growthOf(slots[i]);
      blockBytes = Math.max(blockBytes, largestBytes);
    }
    return namespace && { namespace, neededBytes: Math.max(neededBytes, 0), blockBytes };
  }

  /** Takes the memory for the lifetimes that the contract needs, so that none can fail later. Throws OOM. */
  prepare(): void {
    const { slots, count } = this.store.locks;
    for (let i = 0; i < count; i++) {
      const { written, idles } = this.forecast.of(slots[i]);
      if (written && slots[i].namespace.contract === 'enforce')
        slots[i].expectLifetime(idles ? IDLING : FIXED);
    }
  }

  /** Lets the steps of an admitted transaction pass each quota by this much, between them. */
  allowOverdraft(overdraftBytes: number): void {
    const { slots, count } = this.store.locks;
    this.anyQuota = false;
    for (let i = 0; i < count; i++) {
      const { namespace } = slots[i];
      const fresh = this.forecast.flushed || !namespace.hasQuota;
      const headroom = fresh ? namespace.quotaBytes : this.accounts.headroomOf(namespace);
      this.leftBytes[namespace.account] = Math.max(headroom + overdraftBytes, 0);
      this.anyQuota ||= namespace.hasQuota;
    }
  }

  /** Runs a step of a transaction. The forecast is only an estimate, so quotas are held by what the steps really add. */
  step(call: Call, command: Command): void {
    if (!this.anyQuota || !command.writes) return call.step(command);
    const { leftBytes } = this;
    const targets = command.writing?.targets;
    for (let at = targets?.first ?? Infinity; at < call.count; at += targets?.step || Infinity) {
      const slot = call.key(at);
      const left = leftBytes[slot.namespace.account];
      if (left < 0) throw new Shortage(Limit.Quota, slot.namespace, -left);
      slot.allowanceBytes = slot.totalBytes + left;
    }
    const named = new Set(call.keys());
    for (const slot of named) leftBytes[slot.namespace.account] += slot.totalBytes;
    try {
      call.step(command);
    } finally {
      for (const slot of named) leftBytes[slot.namespace.account] -= slot.totalBytes;
    }
  }

  /** After the last step: counts breaches, and gives defaults. */
  conclude(): void {
    const { slots, count } = this.store.locks;
    for (let i = 0; i < count; i++) {
      const slot = slots[i];
      const { namespace } = slot;
      const outlook = this.forecast.of(slot);
      if (namespace.contract === 'off' || !outlook.written || !slot.changed || !slot.exists) continue;
      const bare = !slot.has(State.Timed) && (outlook.grows || (slot.weighedState & State.Timed) !== 0);
      if (bare || faultOf(namespace, outlook)) this.blame(namespace, outlook);
      // With no default, the step that was to give the lifetime has failed, and the entry gets that lifetime now. If
      // it was a RENAME, which was to take the entry away and met OOM, there is none to give, and the breach stands.
      const lifetimeMs = namespace.defaultLifetimeMs || outlook.longestMs;
      if (!bare || namespace.contract === 'warn' || lifetimeMs === 0) continue;
      slot.setLifetime({ deadlineMs: this.store.keyspace.nowMs() + lifetimeMs, idleMs: 0 });
      slot.endStep(true, false);
    }
  }

  private growthOf(slot: Slot): number {
    return this.forecast.of(slot).sizeBytes - (this.forecast.flushed ? 0 : slot.weighedBytes);
  }

  private blame(namespace: Namespace, { longestMs }: Outlook): void {
    this.accounts.blame(namespace, Lapse.Breach);
    if (longestMs > namespace.maxLifetimeMs) this.accounts.blame(namespace, Lapse.TooLong);
  }
}
