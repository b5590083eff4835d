import { keyOf, listSome, parseKey, type ObjectKey, type SubscriptionStatus } from '@umbra/api';
import { changeTime, type ObjectRecord, type Objects, type WatchCache } from '@umbra/apiserver';
import {
  FeedTotals,
  observedOf,
  showsFleetStatus,
  storedKey,
  subscriptionStatus,
  targetOf,
  type DeliveryIndex,
  type Source,
} from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import { inSlice, type RateLimiter } from '@umbra/runtime';
import type { Term } from '../term.js';
import type { EventRecorder } from '../events.js';
import type { Informer } from '../informer.js';
import type { Announcer } from './announcer.js';
import { observedWith, type StatusBasis } from './basis.js';
import type { ObjectCounts, Results, SourceCounts } from './results.js';
import type { StatusMarks } from './status-marks.js';

/** For more clusters than this, a pass while their reports pour in would cost as much again as the one after. */
const MANY_CLUSTERS = 50;

export type StatusWriterOptions = {
  cache: WatchCache;
  objects: Objects;
  informer: Informer;
  events: EventRecorder;
  reportWrites: RateLimiter;
};

type Parts = StatusWriterOptions & { announcer: Announcer; marks: StatusMarks; term: Term };

/** Writes templates' and Subscriptions' status, from the counts of the whole fleet. */
export class StatusWriter implements Results {
  readonly #parts: Parts;
  readonly #index: DeliveryIndex;
  readonly #totals = new Map<string, FeedTotals>();
  /** The sources in whose totals each object is. */
  readonly #wanting = new Map<ObjectKey, readonly string[]>();
  /** The sources whose watchers have been told that the stored status is about earlier contents. */
  readonly #told = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#index = parts.informer.index;
    parts.informer.subscribe(
      (invalidation) => invalidation.type === 'contents' && this.#tellWatchers(invalidation.sourceId),
      parts.term.signal,
    );
  }

  /** A watcher learns that a change has made such a status untrue only when it is written, so that is done soon. */
  get claimsTooMuch(): boolean {
    return [...this.#parts.marks.unsettled].some((sourceId) => {
      const source = this.#index.source(sourceId);
      const observed = source && this.#storedRecord(source)?.observed;
      if (!source || !holds(observed, 'Applied')) return false;
      return !this.#told.has(sourceId) || observed?.summary?.fingerprint === this.#index.fingerprint(source);
    });
  }

  async object({ key, template, wanting, groups }: ObjectCounts): Promise<void> {
    const { cache, objects, informer, announcer, reportWrites, term } = this.#parts;
    const state = informer.state();
    const { index, now } = state;
    for (const sourceId of this.#wanting.get(key) ?? [])
      if (!wanting.includes(sourceId)) this.#totals.get(sourceId)?.forget(key);
    if (wanting.length > 0) this.#wanting.set(key, wanting);
    else this.#wanting.delete(key);
    const record = cache.get<ObjectRecord>(storedKey(key))?.value;
    if (!template || !record) return;
    // There can be as many groups as clusters, as for a Service, whose address differs in each.
    await inSlice(() => {
      for (const sourceId of wanting) this.#totalsOf(sourceId).note(index, template, groups);
      announcer.announce(state, template, wanting, groups);
    });
    if (!showsFleetStatus(index.kinds.byGroupKind(parseKey(key).groupKind))) return;
    const targets = await inSlice(() => groups.map(targetOf));
    const observed = observedOf(template.object, targets, record.observed, now);
    if (jsonEqual(observed, record.observed)) return;
    await reportWrites.take();
    term.assertLeading();
    await objects.observe(storedKey(key), template.object.metadata.uid ?? '', () => observed);
  }

  source({ basis, ...counts }: SourceCounts): () => Promise<void> {
    const status = subscriptionStatus({ ...counts, index: this.#index, totals: this.#totalsOf(counts.source.id) });
    return () => this.#writeSubscription(counts.source, status, basis);
  }

  uncounted(sourceId: string): void {
    if (!this.#index.source(sourceId)) for (const memory of [this.#totals, this.#told]) memory.delete(sourceId);
  }

  #totalsOf(sourceId: string): FeedTotals {
    const totals = this.#totals.get(sourceId) ?? new FeedTotals(sourceId);
    this.#totals.set(sourceId, totals);
    return totals;
  }

  #storedRecord({ subscription }: Source): ObjectRecord | undefined {
    return this.#parts.cache.get<ObjectRecord>(storedKey(keyOf(subscription)))?.value;
  }

  #tellWatchers(sourceId: string): void {
    const { objects, marks, term } = this.#parts;
    const source = this.#index.source(sourceId);
    if (!source || this.#told.has(sourceId) || this.#index.ledgers.clusters(sourceId).length <= MANY_CLUSTERS) return;
    const changedAt = marks.changedAt.get(sourceId) ?? changeTime();
    this.#told.add(sourceId);
    // Any write will do, since a status whose fingerprint is out of date is shown as Pending.
    objects
      .observe(storedKey(keyOf(source.subscription)), sourceId, (observed) => {
        term.assertLeading();
        return observed && { ...observed, summary: { ...observed.summary, changedAt } };
      })
      .catch(() => this.#told.delete(sourceId));
  }

  async #writeSubscription(source: Source, wanted: SubscriptionStatus, basis: StatusBasis): Promise<void> {
    const { objects, reportWrites, events, marks, term } = this.#parts;
    const { id, subscription } = source;
    const stored = this.#storedRecord(source)?.observed;
    const before: SubscriptionStatus | undefined = stored?.status;
    const observed = observedWith(wanted, basis, stored);
    if (jsonEqual(observed, stored)) return void this.#told.delete(id);
    await reportWrites.take();
    if (marks.unsettled.has(id) && wanted.completedReleases) return;
    await objects.observe(storedKey(keyOf(subscription)), id, () => {
      term.assertLeading();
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
