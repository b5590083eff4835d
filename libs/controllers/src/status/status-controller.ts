import { keyOf, listSome, parseKey, type DeliveryStatus, type ObjectKey, type SubscriptionStatus } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { withTransitionTimes } from '@umbra/interpreter';
import { jsonEqual, timestamp } from '@umbra/kube';
import { byName } from '@umbra/placement';
import type { Fleet, Term } from '../../../fleet/src/context.js';
import { activeClusters, readAhead, ObjectStatus, targetClusters } from '../../../delivery/src/status/object-status.js';
import type { IndexedCluster } from '../../../delivery/src/index/clusters.js';
import type { Source } from '../../../delivery/src/index/source.js';
import { parseReportKey, REPORTS, storedKey } from '../../../delivery/src/schema.js';
import { eachAtOnce } from '../../../runtime/src/work-queue.js';
import { Announcer } from './announcer.js';
import { Cadence } from './cadence.js';
import { Deliveries } from './deliveries.js';
import { activeStatus, departingStatus } from '../../../delivery/src/status/delivery-status.js';
import { SourceProgress } from '../../../delivery/src/status/source-progress.js';
import { subscriptionStatus } from '../../../delivery/src/status/subscription-status.js';
import { observedOf, showsFleetStatus } from '../../../delivery/src/status/template-status.js';

type Summed = Map<IndexedCluster, DeliveryStatus>;

const CLUSTERS_PER_TURN = 100;
/** Summing up a cluster sorts its problems, and in a first delivery every object is one. */
const PROBLEMS_PER_TURN = 5000;
const MAX_PENDING_WRITES = 64;

/** The leader's loop that turns reports into the status of templates, Subscriptions and Deliveries. */
export class StatusController {
  readonly #fleet: Fleet;
  readonly #term: Term;
  readonly #deliveries: Deliveries;
  readonly #announcer: Announcer;
  readonly #progress = new Map<string, SourceProgress>();
  /** The sources in whose progress each object is counted. */
  readonly #counted = new Map<ObjectKey, string[]>();
  #keys = new Set<ObjectKey>();
  #sources = new Set<string>();
  /** Sources whose wishes or ledger changed since this pass began, so that what it has counted may be out of date. */
  #unsettled = new Set<string>();
  #wake: (() => void) | undefined;

  constructor(fleet: Fleet, term: Term) {
    this.#fleet = fleet;
    this.#term = term;
    this.#deliveries = new Deliveries(fleet);
    this.#announcer = new Announcer(fleet);
  }

  async run(): Promise<void> {
    const { signal } = this.#term;
    const cadence = new Cadence(this.#fleet, signal);
    this.#subscribe();
    // Subscribing builds every selection, which is no change, and must not make the first pass urgent.
    this.#unsettled.clear();
    while (!signal.aborted) {
      if (this.#keys.size + this.#sources.size === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      await cadence.run(
        () => this.#pass(),
        () => [...this.#unsettled].some((sourceId) => this.#claimsSuccess(sourceId)),
      );
    }
  }

  #storedStatus({ subscription }: Source): SubscriptionStatus | undefined {
    const record = this.#fleet.cache.get<ObjectRecord>(storedKey(keyOf(subscription)));
    return record?.value.observed?.status;
  }

  /** Someone may be waiting on such a status, so it is soon taken back when a change makes it untrue. */
  #claimsSuccess(sourceId: string): boolean {
    const source = this.#fleet.index.source(sourceId);
    const conditions = (source && this.#storedStatus(source)?.conditions) ?? [];
    return conditions.some(({ type, status }) => type === 'Applied' && status === 'True');
  }

  #subscribe(): void {
    const { index, cache, metrics } = this.#fleet;
    const { signal } = this.#term;
    metrics.queue('status', () => this.#keys.size + this.#sources.size);
    const changed = (sourceId: string, keys: Iterable<ObjectKey> = []): void => {
      this.#unsettled.add(sourceId);
      this.#mark([sourceId], keys);
    };
    index.listen(
      {
        orders: (keys, _clusters, sourceId) => changed(sourceId, keys),
        wishes: changed,
        reachability: (uid) => this.#mark(index.ledgers.boundTo(uid), []),
      },
      signal,
    );
    const stop = cache.onChange(({ collection, key: stored }) => {
      if (!collection.startsWith(REPORTS)) return;
      const { key } = parseReportKey(stored);
      this.#mark(index.ledgers.holding(key), [key]);
    });
    signal.addEventListener('abort', () => {
      stop();
      this.#wake?.();
    });
    for (const { id } of index.sources()) this.#mark([id], index.selections.get(id)?.wanted.keys() ?? []);
    // These may have lost their last Subscription just as the last leader stopped.
    this.#mark([], index.templates.observed());
  }

  #mark(sources: Iterable<string>, keys: Iterable<ObjectKey>): void {
    for (const sourceId of sources) this.#sources.add(sourceId);
    for (const key of keys) this.#keys.add(key);
    this.#wake?.();
  }

  /** Says whether any write failed. What did is marked again. */
  async #pass(): Promise<boolean> {
    this.#fleet.index.selections.settle();
    const [keys, sources] = [this.#keys, this.#sources];
    [this.#keys, this.#sources, this.#unsettled] = [new Set(), new Set(), new Set()];
    let failed = false;
    const each = <T>(items: Iterable<T>, work: (item: T) => Promise<void>, again: (item: T) => void): Promise<void> =>
      eachAtOnce(items, MAX_PENDING_WRITES, (item) =>
        work(item).catch((err: unknown) => {
          if (!failed) this.#fleet.log.warn({ err }, 'cannot write a status');
          failed = true;
          again(item);
        }),
      );
    await each(
      keys,
      async (key) => {
        await this.#readReports(key);
        await this.#inTurn(() => this.#evaluate(key, sources));
      },
      (key) => this.#mark([], [key]),
    );
    await each(
      sources,
      async (sourceId) => {
        const ahead = await this.#sumUpAhead(sourceId);
        await this.#inTurn(() => this.#report(sourceId, ahead));
      },
      (sourceId) => this.#mark([sourceId], []),
    );
    return failed;
  }

  async #inTurn(work: () => Promise<void> | void): Promise<void> {
    await this.#fleet.turns.status.take(() => (this.#term.signal.aborted ? undefined : work()));
  }

  /** Does `work` for all but the last few items, a few in each turn, ahead of a step that must be done in one go. */
  async #ahead<T>(items: T[], work: (item: T) => unknown, perTurn = CLUSTERS_PER_TURN): Promise<void> {
    while (items.length > perTurn) {
      const some = items.splice(0, perTurn);
      await this.#inTurn(() => some.forEach(work));
    }
  }

  /** Parsing a large fleet's reports is most of the work of evaluating an object. */
  #readReports(key: ObjectKey): Promise<void> {
    const { index } = this.#fleet;
    const uids = [...index.ledgers.holding(key)].flatMap((sourceId) => index.ledgers.clusters(sourceId));
    return this.#ahead(uids, (uid) => readAhead(index, key, uid));
  }

  async #evaluate(key: ObjectKey, sources: Set<string>): Promise<void> {
    const { index, cache, objects, pacer } = this.#fleet;
    const template = index.templates.get(key);
    const wanting = index.selections.wanting(key);
    for (const sourceId of this.#counted.get(key) ?? [])
      if (!wanting.includes(sourceId)) this.#progress.get(sourceId)?.forget(key);
    if (wanting.length > 0) this.#counted.set(key, wanting);
    else this.#counted.delete(key);
    const record = cache.get<ObjectRecord>(storedKey(key))?.value;
    if (!template || !record) return;

    const statuses = new Map(
      targetClusters(index, key).map((cluster) => [cluster, new ObjectStatus(index, key, cluster)]),
    );
    for (const sourceId of wanting) {
      const progress = this.#progress.get(sourceId) ?? new SourceProgress(sourceId);
      const own = activeClusters(index, sourceId).sort(byName);
      progress.note(
        template,
        own.length === statuses.size
          ? statuses
          : new Map(own.map((cluster) => [cluster, statuses.get(cluster) as ObjectStatus])),
      );
      this.#progress.set(sourceId, progress);
      sources.add(sourceId);
    }
    this.#announcer.announce(
      template,
      wanting.flatMap((sourceId) => this.#progress.get(sourceId) ?? []),
      [...statuses.keys()],
    );

    if (!showsFleetStatus(index.kinds.byGroupKind(parseKey(key).groupKind))) return;
    const observed = observedOf(
      template.object,
      [...statuses.values()].map(({ target }) => target),
      record.observed,
    );
    if (jsonEqual(observed, record.observed)) return;
    await pacer.turn();
    this.#term.assertLeading();
    await objects.observe(storedKey(key), template.object.metadata.uid ?? '', () => observed);
  }

  #sumUp(sourceId: string, cluster: IndexedCluster): DeliveryStatus {
    const objects = this.#fleet.index.selections.get(sourceId)?.wanted.size ?? 0;
    return activeStatus(cluster, objects, this.#progress.get(sourceId)?.problems.get(cluster.uid));
  }

  /** A cluster that changes meanwhile is another key, and so is summed up again. */
  async #sumUpAhead(sourceId: string): Promise<Summed> {
    const { index } = this.#fleet;
    const ahead: Summed = new Map();
    const clusters = index.source(sourceId)?.access ? [] : activeClusters(index, sourceId);
    const most = this.#progress.get(sourceId)?.mostProblems ?? 0;
    const perTurn = Math.min(CLUSTERS_PER_TURN, Math.ceil(PROBLEMS_PER_TURN / most));
    await this.#ahead(clusters, (cluster) => ahead.set(cluster, this.#sumUp(sourceId, cluster)), perTurn);
    return ahead;
  }

  async #report(sourceId: string, ahead: Summed): Promise<void> {
    const { index } = this.#fleet;
    const source = index.source(sourceId);
    const ledger = index.ledgers.get(sourceId);
    if (!source) this.#progress.delete(sourceId);
    if (!source) return this.#deliveries.remove(sourceId);
    if (source.access || !ledger || ledger.basis !== source.changedAt) return;

    const progress = this.#progress.get(sourceId) ?? new SourceProgress(sourceId);
    const deliveries: Summed = new Map();
    for (const [uid, { state }] of Object.entries(ledger.seats)) {
      const cluster = index.clusters.get(uid);
      if (!cluster) continue;
      if (state) deliveries.set(cluster, departingStatus(index, sourceId, cluster, state));
      else deliveries.set(cluster, ahead.get(cluster) ?? this.#sumUp(sourceId, cluster));
    }
    const status = subscriptionStatus({ index, source, ledger, progress, deliveries });
    // What changed during this pass has not been counted, so no success is claimed before the next.
    if (this.#unsettled.has(sourceId) && status.completedReleases) return;
    this.#term.assertLeading();
    await this.#deliveries.write(source, deliveries);
    await this.#writeSubscription(source, status);
  }

  async #writeSubscription(source: Source, wanted: SubscriptionStatus): Promise<void> {
    const { objects, pacer, events } = this.#fleet;
    const { id, subscription } = source;
    const before = this.#storedStatus(source);
    const status = withTransitionTimes(wanted, before, timestamp());
    if (jsonEqual(status, before)) return;
    await pacer.turn();
    if (this.#unsettled.has(id) && wanted.completedReleases) return;
    await objects.observe(storedKey(keyOf(subscription)), id, () => ({ status }));
    const [placed] = wanted.conditions ?? [];
    if (
      !placed ||
      (placed.reason === before?.conditions?.[0]?.reason && jsonEqual(wanted.bindingClusters, before?.bindingClusters))
    )
      return;
    const message =
      placed.message ??
      `Chose ${listSome((wanted.bindingClusters ?? []).map((binding) => binding.split('/')[1] ?? ''))}`;
    events.record(subscription, {
      type: placed.status === 'True' || placed.reason === 'Removing' ? 'Normal' : 'Warning',
      reason: placed.reason ?? 'Scheduled',
      message,
    });
  }
}
