/** A replica's link to its primary, as the main thread runs it. */
import type { Discarded } from '../../replication/backlog.js';
import type { Greeting } from '../../replication/relay.js';
import { endOf } from '../../standing/charter.js';
import { Reading } from '../../standing/progress.js';
import { Wholeness } from '../../standing/standing.js';
import type { Context } from './context.js';
import { StreamError } from './crew.js';
import { readGreeting, writeRequest } from './handshake.js';
import { Subscription } from './subscription.js';

/** A copy costs the primary a walk over its keys, so those that keep failing are asked for less and less often. */
const FIRST_COPY_RETRY_MS = 100;
const LAST_COPY_RETRY_MS = 30_000;

export class Upstream {
  private readonly subscription: Subscription;
  private failedCopies = 0;
  private logged = '';

  /** Outside a group, `mayDiscard` holds for the first copy only: a primary that has restarted empty is another matter. */
  constructor(
    private readonly context: Context,
    readonly url: string,
    private mayDiscard: boolean,
  ) {
    const { crew, workers } = context;
    void crew.startBoth();
    this.subscription = new Subscription(
      crew,
      (id) => this.attempt(id),
      (cause) => this.ended(cause),
      workers.fail,
    );
  }

  stop(): Promise<void> {
    return this.subscription.stop();
  }

  private request(): string {
    const { context } = this;
    const { facts, progress } = context.store;
    const { lineage, history, epoch } = context.charter.origin;
    const hasData = context.isTorn ? context.isBehindItsDisk : context.keys > 0;
    return writeRequest({
      kind: 'replica',
      id: parseInt(facts.bootId.slice(0, 7), 16) + 1,
      url: context.url,
      position:
        context.hasPosition && !context.isTorn
          ? { history, offset: progress.readings[Reading.Offset] }
          : null,
      keeps: hasData && !this.mayDiscard ? lineage : null,
      lineage,
      epoch,
    });
  }

  private async attempt(id: number): Promise<string> {
    const { context, url } = this;
    const { crew, store, log } = context;
    const greeting = readGreeting(await crew.follower.call('open', id, 'replica', url, this.request()));
    const { origin, resumes } = greeting;
    if (resumes && (context.isTorn || !context.hasPosition))
      throw new StreamError('it offered to resume from nowhere');
    if (!resumes) await this.makeWay(greeting);
    this.mayDiscard &&= store.facts.settings.group !== undefined;
    this.logged = '';
    context.amend({ origin, upstream: { url, state: resumes ? 'connected' : 'sync' } });
    log.info(
      { primary: url, epoch: origin.epoch },
      resumes ? 'resumed from the primary' : 'copying from the primary',
    );
    const ended = crew.follower.call('take', id, resumes);
    const copying = resumes || crew.follower.call('reach', id, 0).then(() => this.copied());
    return (await Promise.all([ended, copying]))[0];
  }

  /** For a copy. What is on disk stays until the copy is whole. */
  private async makeWay(greeting: Greeting): Promise<void> {
    const { context } = this;
    const { store, persister } = context;
    // It has been a replica, or the primary of the same data.
    const dropsSubscribers =
      store.progress.readings[Reading.HeardMs] > 0 ||
      (context.hasPosition && context.charter.origin.lineage === greeting.origin.lineage);
    const shared = context.hasPosition ? this.sharedOffset(greeting.origin) : -1;
    const isAhead = !context.isTorn && shared >= 0 && shared < store.progress.readings[Reading.Offset];
    const discarded = isAhead ? await context.crew.relay.call('describeAfter', shared) : undefined;
    // Whoever stopped it may be promoting the node, for the keys that it still has.
    if (this.subscription.isStopped) throw new StreamError('it was stopped');
    if (discarded) this.reportLoss(discarded);
    if (shared < 0 && !context.isTorn && context.keys > 0) {
      const facts = { primary: this.url, keys: context.keys };
      context.log.warn(facts, 'replacing keys that may have changes which the primary lacks');
    }
    // Otherwise a crash just after its first copy is saved would leave keys that pass for unrelated.
    if (context.keys === 0 && !context.isBehindItsDisk) persister?.keepLineage(greeting.origin.lineage);
    store.standing.wholeness = Wholeness.Torn;
    context.hasPosition = false;
    this.failedCopies++;
    await context.saving;
    await persister?.suspend();
    // Broadcasts are not in a copy.
    store.broker.history.noteBreak();
    await context.workers.relocate({ dropsSubscribers });
  }

  private reportLoss({ changes, isExact, keys: someKeys }: Discarded): void {
    const { store, log } = this.context;
    store.progress.readings[Reading.DiscardedChanges] += changes;
    if (changes === 0) return;
    log.warn(
      { primary: this.url, changes, isExact, someKeys },
      'discarding changes that the primary never had',
    );
  }

  /** Where this node's past and the primary's part, or -1 if that is not known. */
  private sharedOffset(theirs: Greeting['origin']): number {
    const own = this.context.charter.origin;
    const ends = [own, ...own.ancestors].map(({ history }) =>
      Math.min(endOf(history, own), endOf(history, theirs)),
    );
    return Math.max(...ends);
  }

  private copied(): void {
    const { context, url } = this;
    const { store, persister, workers, log } = context;
    context.hasPosition = true;
    this.failedCopies = 0;
    store.progress.readings[Reading.CopiesLoaded]++;
    context.amend({ upstream: { url, state: 'connected' } });
    log.info({ primary: url, keys: context.keys }, 'has a whole copy');
    const save = async (): Promise<void> => {
      await persister?.adoptCopy(context.charter.origin.lineage);
      store.standing.markSaved();
      await workers.relocate();
    };
    context.saving = save().catch(workers.fail);
  }

  private ended(cause: string): number | undefined {
    const { context, url } = this;
    const wasCopying = context.charter.upstream?.state === 'sync';
    context.amend({ upstream: { url, state: 'connecting', cause } });
    if (cause !== this.logged) context.log.warn({ primary: url, cause }, 'has no link to the primary');
    this.logged = cause;
    if (!wasCopying) return undefined;
    return Math.min(FIRST_COPY_RETRY_MS * 2 ** this.failedCopies, LAST_COPY_RETRY_MS);
  }
}
