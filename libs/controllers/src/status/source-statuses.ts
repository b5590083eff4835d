import { keyOf, listSome, type DeliveryStatus, type SubscriptionStatus } from '@umbra/api';
import { changeTime, type ObjectRecord } from '@umbra/apiserver';
import {
  activeStatus,
  countObjects,
  departingStatus,
  headRevision,
  isActiveIn,
  isUpToDate,
  SourceProgress,
  storedDelivery,
  storedKey,
  subscriptionStatus,
  type DeliveryIndex,
  type IndexedCluster,
  type Source,
} from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import type { Term } from '../election.js';
import { observedWith, type StatusBasis } from './basis.js';
import { Deliveries } from './deliveries.js';
import { Marks, type Scope } from './marks.js';
import type { ObjectStatusOptions } from './object-statuses.js';

/** For more clusters than this, a pass while their reports pour in would cost as much again as the one after. */
const MANY_CLUSTERS = 50;

type Summed = Map<IndexedCluster, DeliveryStatus>;

/** Tells the loop what to work out again. */
export type Reminders = {
  now(sourceId: string, scope: Scope): void;
  /** What a cluster's departure waits for can change with no news of it. */
  later(sourceId: string, clusterUid: string): void;
};

/** Writes each Subscription's status, and that of its Deliveries, from what has been counted of its objects. */
export class SourceStatuses {
  /** Sources whose desired objects or ledger changed since this pass began, so that what it has counted may be out of date. */
  readonly unsettled = new Set<string>();
  readonly #options: ObjectStatusOptions;
  readonly #index: DeliveryIndex;
  readonly #reminders: Reminders;
  readonly #term: Term;
  readonly #deliveries: Deliveries;
  readonly #progress = new Map<string, SourceProgress>();
  readonly #changedAt = new Map<string, number>();
  /** For each source, what all its Deliveries had in common when they were last written. */
  readonly #written = new Map<string, string>();
  /** The sources whose watchers have been told that the stored status is about earlier contents. */
  readonly #told = new Set<string>();
  /** The Deliveries that are to be worked out again. */
  readonly #stale = new Marks();
  #lastSummed: DeliveryStatus = {};

  constructor(options: ObjectStatusOptions, reminders: Reminders, term: Term) {
    this.#options = options;
    this.#index = options.informer.index;
    this.#reminders = reminders;
    this.#term = term;
    this.#deliveries = new Deliveries(options, term, (sourceId) => reminders.now(sourceId, 'all'));
  }

  progressOf(sourceId: string): SourceProgress {
    const progress =
      this.#progress.get(sourceId) ??
      new SourceProgress(sourceId, (uid) => this.#progress.has(sourceId) && this.markStale(sourceId, [uid]));
    this.#progress.set(sourceId, progress);
    return progress;
  }

  markStale(sourceId: string, scope: Scope): void {
    this.#stale.add(sourceId, scope);
  }

  contentsChanged(sourceId: string): void {
    const changedAt = changeTime();
    this.#changedAt.set(sourceId, changedAt);
    const source = this.#index.source(sourceId);
    if (!source || this.#told.has(sourceId) || this.#index.ledgers.clusters(sourceId).length <= MANY_CLUSTERS) return;
    this.#told.add(sourceId);
    // Any write will do, since a status whose fingerprint is out of date is shown as Pending.
    this.#options.objects
      .observe(storedKey(keyOf(source.subscription)), sourceId, (observed) => {
        this.#term.assertLeading();
        return observed && { ...observed, summary: { ...observed.summary, changedAt } };
      })
      .catch(() => this.#told.delete(sourceId));
  }

  /** A watcher learns that a change has made such a status untrue only when it is written, so that is done soon. */
  get claimsTooMuch(): boolean {
    return [...this.unsettled].some((sourceId) => {
      const source = this.#index.source(sourceId);
      const observed = source && this.#storedRecord(source)?.observed;
      if (!source || !holds(observed, 'Applied')) return false;
      return !this.#told.has(sourceId) || observed?.summary?.fingerprint === this.#index.fingerprint(source);
    });
  }

  async update(sourceId: string): Promise<void> {
    const source = this.#index.source(sourceId);
    const scope = this.#stale.take(sourceId);
    if (!source || source.access) {
      for (const memory of [this.#progress, this.#changedAt, this.#written, this.#told]) memory.delete(sourceId);
      return this.#deliveries.remove(sourceId);
    }
    let isWritten = false;
    try {
      isWritten = await this.#write(source, scope);
    } finally {
      if (!isWritten) this.markStale(sourceId, scope);
    }
  }

  #storedRecord({ subscription }: Source): ObjectRecord | undefined {
    return this.#options.cache.get<ObjectRecord>(storedKey(keyOf(subscription)))?.value;
  }

  #activeStatus(source: Source, cluster: IndexedCluster): DeliveryStatus {
    const previous = storedDelivery(this.#options.cache, source, cluster)?.observed?.status;
    const { problems } = this.progressOf(source.id);
    return activeStatus({ index: this.#index, source, cluster }, problems.get(cluster.uid), previous);
  }

  /** Works out one Delivery, and counts it towards its Subscription. There is none if the cluster has left the ledger. */
  #sumUp(source: Source, clusterUid: string, deliveries: Summed): void {
    const index = this.#index;
    const progress = this.progressOf(source.id);
    const [cluster, binding] = [index.clusters.get(clusterUid), index.ledgers.get(source.id)?.seats[clusterUid]];
    if (!cluster || !binding) return progress.deliveries.delete(clusterUid);
    const status = binding.state
      ? departingStatus(this.#options.informer.state(), source.id, cluster, binding.state)
      : this.#activeStatus(source, cluster);
    if (binding.state && status.problems?.length) this.#reminders.later(source.id, clusterUid);
    if (isActiveIn(index, source.id, clusterUid)) progress.noteDelivery(cluster, status);
    else progress.deliveries.delete(clusterUid);
    // Most clusters stand alike, and all these are kept until the last has been written.
    if (!jsonEqual(status, this.#lastSummed)) this.#lastSummed = status;
    deliveries.set(cluster, this.#lastSummed);
  }

  /** Says whether it wrote. If not, a change is on its way that will lead here again. */
  async #write(source: Source, scope: ReadonlySet<string> | 'all'): Promise<boolean> {
    const index = this.#index;
    const { id } = source;
    const ledger = index.ledgers.get(id);
    if (!ledger || !isUpToDate(ledger, source)) return false;
    const progress = this.progressOf(id);
    const basis = { fingerprint: index.fingerprint(source), changedAt: this.#changedAt.get(id) };
    const common = JSON.stringify([basis, countObjects(index, id), headRevision(index, source)]);
    const isWhole = scope === 'all' || common !== this.#written.get(id);
    const uids = isWhole
      ? [...new Set([...index.ledgers.clusters(id), ...progress.deliveries.clusters()])]
      : [...scope];
    const deliveries: Summed = new Map();
    await this.#options.slicer.each(uids, (uid) => this.#sumUp(source, uid, deliveries));
    if (isWhole) this.#written.delete(id);

    // What changed during this pass has not been counted, so no success is claimed before the next.
    if (index.source(id) !== source || (this.unsettled.has(id) && this.#advances(source, deliveries))) return false;
    const deliveryTo = (cluster: IndexedCluster): DeliveryStatus =>
      deliveries.get(cluster) ?? this.#activeStatus(source, cluster);
    const status = subscriptionStatus({ index, source, ledger: index.ledgers.get(id) ?? ledger, progress, deliveryTo });

    this.#term.assertLeading();
    await this.#deliveries.write(source, deliveries, basis);
    if (isWhole || deliveries.size < uids.length) await this.#deliveries.prune(source, index);
    this.#written.set(id, common);
    await this.#writeSubscription(source, status, basis);
    return true;
  }

  /** Whether the status would say that some cluster has applied everything, or has reached a Revision. */
  #advances(source: Source, deliveries: Summed): boolean {
    const counted = this.progressOf(source.id).deliveries.groups((uid) => this.#index.clusters.get(uid));
    return (
      counted.some(({ state }) => state.Applied) ||
      [...deliveries].some(
        ([cluster, status]) =>
          holds({ status }, 'Applied') ||
          (status.currentRevision !== undefined &&
            status.currentRevision !==
              storedDelivery(this.#options.cache, source, cluster)?.observed?.status?.currentRevision),
      )
    );
  }

  async #writeSubscription(source: Source, wanted: SubscriptionStatus, basis: StatusBasis): Promise<void> {
    const { objects, reportWrites, events } = this.#options;
    const { id, subscription } = source;
    const stored = this.#storedRecord(source)?.observed;
    const before: SubscriptionStatus | undefined = stored?.status;
    const observed = observedWith(wanted, basis, stored);
    if (jsonEqual(observed, stored)) return void this.#told.delete(id);
    await reportWrites.take();
    if (this.unsettled.has(id) && wanted.completedReleases) return;
    await objects.observe(storedKey(keyOf(subscription)), id, () => {
      this.#term.assertLeading();
      return observed;
    });
    this.#told.delete(id);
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
