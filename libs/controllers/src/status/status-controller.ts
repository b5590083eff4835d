import { keyOf, listSome, parseKey, type DeliveryStatus, type ObjectKey, type SubscriptionStatus } from '@umbra/api';
import { changeTime, collectionOf, type ObjectRecord, type Objects, type WatchCache } from '@umbra/apiserver';
import {
  activeClusters,
  activeStatus,
  departingStatus,
  isForChecks,
  isUpToDate,
  MultiMap,
  ObjectStatus,
  observedOf,
  parseReportKey,
  readAhead,
  REPORTS,
  showsFleetStatus,
  SourceProgress,
  storedDelivery,
  storedKey,
  subscriptionStatus,
  targetClusters,
  type DeliveryIndex,
  type IndexedCluster,
  type Source,
} from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import { byName } from '@umbra/placement';
import { eachAtOnce, WorkQueue, type RateLimiter, type TimeSlicer } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Term } from '../election.js';
import type { EventRecorder } from '../events.js';
import type { Informer } from '../informer.js';
import { Announcer } from './announcer.js';
import { observedWith, type StatusBasis } from './basis.js';
import { Cadence, type Load } from './cadence.js';
import { Deliveries } from './deliveries.js';

type Summed = Map<IndexedCluster, DeliveryStatus>;

export type StatusControllerOptions = {
  cache: WatchCache;
  objects: Objects;
  informer: Informer;
  events: EventRecorder;
  slicer: TimeSlicer;
  reportWrites: RateLimiter;
  load: () => Load;
  log: Logger;
};

/** So many reports can be parsed in the step that evaluates an object. More are parsed ahead, in slices. */
const REPORTS_READ_AT_ONCE = 100;
const MAX_PENDING_WRITES = 64;
const NAMESPACES = collectionOf('Namespace');
/** What a removal waits for can change with no news of the object itself. */
const LOOK_AGAIN_MS = 2000;

/**
 * The leader's loop that turns reports into status. Changes only mark objects and sources. Each pass then evaluates
 * the marked objects, and after them writes the Deliveries and Subscriptions of the marked sources.
 */
export class StatusController {
  readonly #options: StatusControllerOptions;
  readonly #index: DeliveryIndex;
  readonly #term: Term;
  readonly #deliveries: Deliveries;
  readonly #announcer: Announcer;
  readonly #queue: WorkQueue<'pass' | 'look again'>;
  readonly #progress = new Map<string, SourceProgress>();
  /** The sources in whose progress each object is counted. */
  readonly #counted = new Map<ObjectKey, string[]>();
  /** For each source, the objects whose changes wait at a gate, which news of any other object can open. */
  readonly #gated = new MultiMap<string, ObjectKey>();
  readonly #changedAt = new Map<string, number>();
  readonly #later = { sources: new Set<string>(), keys: new Set<ObjectKey>() };
  #keys = new Set<ObjectKey>();
  #sources = new Set<string>();
  /** Sources whose desired objects or ledger changed since this pass began, so that what it has counted may be out of date. */
  #unsettled = new Set<string>();

  constructor(options: StatusControllerOptions, term: Term) {
    const { informer, events, load, log } = options;
    this.#options = options;
    this.#index = informer.index;
    this.#term = term;
    this.#deliveries = new Deliveries(options, term, (sourceId) => this.#mark([sourceId], []));
    this.#announcer = new Announcer(informer.index, events);
    const cadence = new Cadence(load, informer.index.clusters.size, term.signal);
    const isUrgent = (): boolean => [...this.#unsettled].some((sourceId) => this.#claimsSuccess(sourceId));
    this.#queue = new WorkQueue({
      work: async (job) => {
        if (job === 'look again') this.#lookAgain();
        else if (this.waiting > 0) await cadence.run(() => this.#pass(), isUrgent);
      },
      onError: (err) => log.warn({ err }, 'cannot work out the status'),
      concurrency: 1,
      signal: term.signal,
    });
    this.#subscribe();
  }

  get waiting(): number {
    return this.#keys.size + this.#sources.size;
  }

  #storedRecord({ subscription }: Source): ObjectRecord | undefined {
    return this.#options.cache.get<ObjectRecord>(storedKey(keyOf(subscription)))?.value;
  }

  /** A watcher learns that a change has made such a status untrue only when it is written, so that is done soon. */
  #claimsSuccess(sourceId: string): boolean {
    const source = this.#index.source(sourceId);
    return source !== undefined && holds(this.#storedRecord(source)?.observed, 'Applied');
  }

  #subscribe(): void {
    const { cache, informer } = this.#options;
    const { ledgers, selections, templates } = this.#index;
    const { signal } = this.#term;
    informer.subscribe((invalidation) => {
      if (invalidation.type === 'reachability') this.#mark(ledgers.boundTo(invalidation.clusterUid), []);
      if (invalidation.type === 'contents') this.#changedAt.set(invalidation.sourceId, changeTime());
      if (invalidation.type !== 'orders' && invalidation.type !== 'desired') return;
      this.#unsettled.add(invalidation.sourceId);
      this.#mark([invalidation.sourceId], invalidation.keys ?? []);
    }, signal);
    cache.onChange(({ collection, key: stored }) => {
      if (collection === NAMESPACES) this.#markSourcesIn(stored.slice(stored.lastIndexOf('/') + 1));
      if (!collection.startsWith(REPORTS)) return;
      const { key } = parseReportKey(stored);
      this.#mark(ledgers.holding(key), [key]);
    }, signal);
    for (const { id } of this.#index.sources())
      this.#mark([id], [...(selections.get(id)?.wanted.keys() ?? []), ...ledgers.entries(id).keys()]);
    // These may have lost their last Subscription just as the last leader stopped.
    this.#mark([], templates.observed());
  }

  #mark(sources: Iterable<string>, keys: Iterable<ObjectKey>): void {
    for (const sourceId of sources) {
      this.#sources.add(sourceId);
      for (const key of this.#gated.get(sourceId)) this.#keys.add(key);
    }
    for (const key of keys) this.#keys.add(key);
    this.#queue.add('pass');
  }

  /** A Subscription's notes say whether its Namespace has labels that are not sent. */
  #markSourcesIn(namespace: string): void {
    for (const { id, subscription } of this.#index.sources())
      if (subscription.metadata.namespace === namespace) this.#mark([id], []);
  }

  #markLater(sourceId: string, key?: ObjectKey): void {
    this.#later.sources.add(sourceId);
    if (key !== undefined) this.#later.keys.add(key);
    this.#queue.addAfter('look again', LOOK_AGAIN_MS);
  }

  #lookAgain(): void {
    const { sources, keys } = this.#later;
    this.#mark(sources, keys);
    sources.clear();
    keys.clear();
  }

  #progressOf(sourceId: string): SourceProgress {
    const progress = this.#progress.get(sourceId) ?? new SourceProgress(sourceId);
    this.#progress.set(sourceId, progress);
    return progress;
  }

  /** Says whether any write failed. What did is marked again. */
  async #pass(): Promise<boolean> {
    const [keys, sources] = [this.#keys, this.#sources];
    [this.#keys, this.#sources, this.#unsettled] = [new Set(), new Set(), new Set()];
    let failed = false;
    const each = <T>(items: Iterable<T>, work: (item: T) => Promise<void>, again: (item: T) => void): Promise<void> =>
      eachAtOnce(items, MAX_PENDING_WRITES, (item) =>
        work(item).catch((err: unknown) => {
          if (!failed) this.#options.log.warn({ err }, 'cannot write a status');
          failed = true;
          again(item);
        }),
      );
    await each(
      keys,
      async (key) => {
        await this.#readReports(key);
        await this.#inSlice(() => this.#evaluate(key, sources));
      },
      (key) => this.#mark([], [key]),
    );
    await each(
      sources,
      async (sourceId) => {
        const ahead = await this.#sumUpAhead(sourceId);
        await this.#inSlice(() => this.#report(sourceId, ahead));
      },
      (sourceId) => this.#mark([sourceId], []),
    );
    return failed;
  }

  async #inSlice(work: () => Promise<void> | void): Promise<void> {
    await this.#options.slicer.run(() => (this.#term.signal.aborted ? undefined : work()));
  }

  /** Parsing a large fleet's reports is most of the work of evaluating an object. */
  #readReports(key: ObjectKey): Promise<void> {
    const index = this.#index;
    const uids = [...index.ledgers.holding(key)].flatMap((sourceId) => index.ledgers.clusters(sourceId));
    return this.#options.slicer.each(uids.slice(REPORTS_READ_AT_ONCE), (uid) => readAhead(index, key, uid));
  }

  async #evaluate(key: ObjectKey, sources: Set<string>): Promise<void> {
    const { cache, objects, informer, reportWrites } = this.#options;
    const state = informer.state();
    const { index } = state;
    const template = index.templates.get(key);
    const isCounted = (id: string): boolean => !isForChecks(index, id, key);
    const wanting = index.selections.wanting(key).filter(isCounted);
    const dropping = [...index.ledgers.holding(key)].filter(
      (id) => !wanting.includes(id) && !index.source(id)?.access && isCounted(id),
    );
    const counting = [...wanting, ...dropping];
    for (const sourceId of this.#counted.get(key) ?? []) {
      this.#gated.delete(sourceId, key);
      if (!counting.includes(sourceId)) this.#progress.get(sourceId)?.forget(key);
    }
    if (counting.length > 0) this.#counted.set(key, counting);
    else this.#counted.delete(key);
    for (const sourceId of dropping) {
      const statuses = activeClusters(index, sourceId).map(
        (cluster) => [cluster, new ObjectStatus(state, key, cluster)] as const,
      );
      this.#progressOf(sourceId).noteUnwanted(key, new Map(statuses));
      if (statuses.some(([, { decision }]) => decision.obstacle)) this.#markLater(sourceId, key);
      sources.add(sourceId);
    }
    const record = cache.get<ObjectRecord>(storedKey(key))?.value;
    if (!template || !record) return;

    const statuses = new Map(
      targetClusters(index, key).map((cluster) => [cluster, new ObjectStatus(state, key, cluster)]),
    );
    for (const sourceId of wanting) {
      const own = activeClusters(index, sourceId).sort(byName);
      this.#progressOf(sourceId).note(
        template,
        own.length === statuses.size
          ? statuses
          : new Map(own.map((cluster) => [cluster, statuses.get(cluster) as ObjectStatus])),
      );
      const decisions = own.flatMap((cluster) => statuses.get(cluster)?.decision ?? []);
      if (decisions.some(({ obstacle }) => obstacle)) this.#markLater(sourceId, key);
      if (decisions.some(({ intents }) => intents.some(({ isGated }) => isGated))) this.#gated.add(sourceId, key);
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
      state.now,
    );
    if (jsonEqual(observed, record.observed)) return;
    await reportWrites.take();
    this.#term.assertLeading();
    await objects.observe(storedKey(key), template.object.metadata.uid ?? '', () => observed);
  }

  #sumUp(source: Source, cluster: IndexedCluster): DeliveryStatus {
    const previous = storedDelivery(this.#options.cache, source, cluster)?.observed?.status;
    const problems = this.#progress.get(source.id)?.problems.get(cluster.uid);
    return activeStatus({ index: this.#index, source, cluster }, problems, previous);
  }

  /** Sums up each cluster in slices. A Cluster that changes meanwhile becomes a new key of the map, and so is summed up again. */
  async #sumUpAhead(sourceId: string): Promise<Summed> {
    const index = this.#index;
    const ahead: Summed = new Map();
    const source = index.source(sourceId);
    if (source && !source.access)
      await this.#options.slicer.each(activeClusters(index, sourceId), (cluster) =>
        ahead.set(cluster, this.#sumUp(source, cluster)),
      );
    return ahead;
  }

  async #report(sourceId: string, ahead: Summed): Promise<void> {
    const state = this.#options.informer.state();
    const { index } = state;
    const source = index.source(sourceId);
    const ledger = index.ledgers.get(sourceId);
    if (!source) for (const memory of [this.#progress, this.#changedAt]) memory.delete(sourceId);
    if (!source) return this.#deliveries.remove(sourceId);
    if (source.access || !ledger || !isUpToDate(ledger, source)) return;

    const progress = this.#progress.get(sourceId) ?? new SourceProgress(sourceId);
    const deliveries: Summed = new Map();
    for (const [uid, binding] of Object.entries(ledger.seats)) {
      const cluster = index.clusters.get(uid);
      if (!cluster) continue;
      const own = binding.state
        ? departingStatus(state, sourceId, cluster, binding.state)
        : (ahead.get(cluster) ?? this.#sumUp(source, cluster));
      if (binding.state && own.problems?.length) this.#markLater(sourceId);
      deliveries.set(cluster, own);
    }
    const status = subscriptionStatus({ index, source, ledger, progress, deliveries });
    // What changed during this pass has not been counted, so no success is claimed before the next.
    if (this.#unsettled.has(sourceId) && this.#advances(source, deliveries)) return;
    this.#term.assertLeading();
    const basis = { fingerprint: index.fingerprint(source), changedAt: this.#changedAt.get(sourceId) };
    await this.#deliveries.write(source, deliveries, basis);
    await this.#writeSubscription(source, status, basis);
  }

  /** Whether these statuses say that some cluster has applied everything, or has reached a Revision. */
  #advances(source: Source, deliveries: Summed): boolean {
    return [...deliveries].some(
      ([cluster, status]) =>
        holds({ status }, 'Applied') ||
        (status.currentRevision !== undefined &&
          status.currentRevision !==
            storedDelivery(this.#options.cache, source, cluster)?.observed?.status?.currentRevision),
    );
  }

  async #writeSubscription(source: Source, wanted: SubscriptionStatus, basis: StatusBasis): Promise<void> {
    const { objects, reportWrites, events } = this.#options;
    const { id, subscription } = source;
    const stored = this.#storedRecord(source)?.observed;
    const before: SubscriptionStatus | undefined = stored?.status;
    const observed = observedWith(wanted, basis, stored);
    if (jsonEqual(observed, stored)) return;
    await reportWrites.take();
    if (this.#unsettled.has(id) && wanted.completedReleases) return;
    await objects.observe(storedKey(keyOf(subscription)), id, () => {
      this.#term.assertLeading();
      return observed;
    });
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
