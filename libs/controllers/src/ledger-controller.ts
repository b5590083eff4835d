import { HUB_USER } from '@umbra/access';
import { FINALIZER, keyOf, type ObjectKey } from '@umbra/api';
import type { Objects, WatchCache } from '@umbra/apiserver';
import {
  CAPACITY,
  entryKey,
  happenings,
  judgeAhead,
  ledgerChanges,
  ledgerKey,
  parseReportKey,
  REPORTS,
  storedKey,
  type Invalidation,
  type LedgerChanges,
  type Source,
} from '@umbra/delivery';
import { stageOf } from '@umbra/interpreter';
import { jsonEqual, type Json } from '@umbra/kube';
import { isDynamic } from '@umbra/placement';
import { eachAtOnce, TimeSlicer, WorkQueue } from '@umbra/runtime';
import { ABSENT } from '@umbra/store';
import type { Logger } from 'pino';
import type { Term } from './term.js';
import { EventRecorder } from './events.js';
import type { Informer } from './informer.js';

/** Reports come in floods, so what waits on them is looked at only so often. */
const REPORT_DELAY_MS = 100;
/** A ledger is written whole, so the more clusters it has, the longer changes such as joins are left to gather. */
const BINDINGS_PER_MS = 10;
/** A window can be months away, which is more than a timer can count. */
const LONGEST_WAIT_MS = 3_600_000;

const CONCURRENT_WRITES = 64;
/** So many clusters can be judged in the step itself. */
const JUDGED_AT_ONCE = 20;

export type LedgerControllerOptions = {
  cache: WatchCache;
  objects: Objects;
  informer: Informer;
  events: EventRecorder;
  slicer: TimeSlicer;
  log: Logger;
};

type Write = { key: string; value: Json | undefined; expected: number };

/** What the last step of a ledger said about the next. */
type Outlook = { nextAt?: number; awaitsReports?: boolean };

/** The leader's loop that stores what `ledgerChanges` decides. Nothing is sent or removed until it has. */
export class LedgerController {
  readonly #options: LedgerControllerOptions;
  readonly #term: Term;
  readonly #queue: WorkQueue<string>;
  /** The objects to look at for each source that is queued. With no set, it is everything. */
  readonly #only = new Map<string, Set<ObjectKey> | undefined>();
  readonly #outlooks = new Map<string, Outlook>();

  constructor(options: LedgerControllerOptions, term: Term) {
    this.#options = options;
    this.#term = term;
    this.#queue = new WorkQueue({
      work: (sourceId) => this.#reconcile(sourceId),
      onError: (err, source) => options.log.warn({ err, source }, 'cannot write a ledger'),
      concurrency: 16,
      signal: term.signal,
    });
    const { cache, informer } = options;
    informer.subscribe((invalidation) => this.#invalidated(invalidation), term.signal);
    cache.onChange(({ collection, key }) => {
      if (collection === CAPACITY) this.#markWhere(({ subscription }) => isDynamic(subscription.spec));
      else if (collection.startsWith(REPORTS)) this.#reported(parseReportKey(key).key);
    }, term.signal);
    for (const id of informer.index.ledgers.ids()) this.#mark(id);
    for (const { id } of informer.index.sources()) this.#mark(id);
  }

  get waiting(): number {
    return this.#queue.waiting;
  }

  #invalidated(invalidation: Invalidation): void {
    if (invalidation.type === 'desired') {
      const { sourceId, keys } = invalidation;
      const clusters = this.#options.informer.index.ledgers.clusters(sourceId).length;
      this.#mark(sourceId, keys, keys ? 0 : Math.floor(clusters / BINDINGS_PER_MS));
    } else if (invalidation.type === 'orders') {
      // Once one source takes an object over, another that was removing it has no report to wait for.
      for (const key of invalidation.keys) this.#reported(key);
      // A source with no objects gets no reports either, and must still leave its clusters.
      if (invalidation.keys.length === 0 && this.#awaitsReports(invalidation.sourceId))
        this.#mark(invalidation.sourceId, undefined, REPORT_DELAY_MS);
    } else if (invalidation.type === 'reachability') {
      this.#markWhere(
        ({ id, subscription: { spec } }) => spec.failover !== undefined || isDynamic(spec) || this.#awaitsReports(id),
      );
    }
  }

  #awaitsReports(sourceId: string): boolean {
    return this.#outlooks.get(sourceId)?.awaitsReports === true;
  }

  #reported(key: ObjectKey): void {
    const { ledgers } = this.#options.informer.index;
    for (const sourceId of ledgers.holding(key)) {
      const delayMs = REPORT_DELAY_MS + ledgers.clusters(sourceId).length / BINDINGS_PER_MS;
      if (this.#awaitsReports(sourceId)) this.#mark(sourceId, undefined, delayMs);
      else if (ledgers.removing(sourceId).has(key)) this.#mark(sourceId, [key], REPORT_DELAY_MS);
    }
  }

  #markWhere(test: (source: Source) => boolean): void {
    for (const source of this.#options.informer.index.sources())
      if (test(source)) this.#mark(source.id, undefined, REPORT_DELAY_MS);
  }

  #mark(sourceId: string, keys?: readonly ObjectKey[], delayMs = 0): void {
    const only = keys && (this.#only.has(sourceId) ? this.#only.get(sourceId) : new Set<ObjectKey>());
    for (const key of keys ?? []) only?.add(key);
    this.#only.set(sourceId, only);
    if (delayMs > 0) this.#queue.addAfter(sourceId, delayMs);
    else this.#queue.add(sourceId);
  }

  /** Judging its clusters is most of the work of a rollout's step. */
  #judgeAhead(sourceId: string): Promise<void> {
    const { informer, slicer } = this.#options;
    return slicer.each(informer.index.ledgers.clusters(sourceId).slice(JUDGED_AT_ONCE), (uid) => {
      const source = informer.index.source(sourceId);
      if (source) judgeAhead(informer.state(), source, uid);
    });
  }

  async #reconcile(sourceId: string): Promise<void> {
    if (this.#options.informer.index.ledgers.get(sourceId)?.waves) await this.#judgeAhead(sourceId);
    const state = this.#options.informer.state();
    const outlook = this.#outlooks.get(sourceId) ?? {};
    const isDue = state.now >= (outlook.nextAt ?? Infinity);
    const only = isDue ? undefined : this.#only.get(sourceId);
    this.#only.delete(sourceId);
    const source = state.index.source(sourceId);
    try {
      if (!source) return await this.#abandon(sourceId);
      this.#outlooks.set(sourceId, outlook);
      await this.#store(source, ledgerChanges(state, source, only), outlook);
    } catch (error) {
      this.#only.set(sourceId, undefined);
      throw error;
    }
    // A key has one timer, and a shorter delay may have replaced this one.
    if (outlook.nextAt !== undefined)
      this.#queue.addAfter(sourceId, Math.min(outlook.nextAt - Date.now(), LONGEST_WAIT_MS));
  }

  /** Each write expects the revision that was decided from, so it fails if anything has come between. */
  async #store(source: Source, { entries, placement }: LedgerChanges, outlook: Outlook): Promise<void> {
    const stages: (Write | undefined)[][] = [];
    for (const [key, entry] of entries)
      (stages[stageOf(key)] ??= []).push(this.#change(entryKey(source.id, key), entry));
    const ledgerWrite = placement && this.#change(ledgerKey(source.id), placement.ledger);
    if (placement) Object.assign(outlook, { nextAt: placement.nextAt, awaitsReports: placement.awaitsReports });

    // Entries go before the ledger, and a Namespace's before a workload's, so that a cluster gets its orders in that order.
    for (const writes of Object.values(stages)) await this.#commit(writes);
    const before = this.#options.informer.index.ledgers.get(source.id);
    await this.#commit([ledgerWrite]);
    for (const happening of ledgerWrite ? happenings(before, placement?.ledger) : [])
      this.#options.events.record(source.subscription, happening);
    if (placement && !placement.ledger) await this.#finish(source);
  }

  /** Lets a deleted Subscription go, now that it has left every cluster. */
  async #finish({ id, access, subscription }: Source): Promise<void> {
    await this.#abandon(id);
    if (access || !subscription.metadata.finalizers?.includes(FINALIZER)) return;
    await this.#options.objects.edit(storedKey(keyOf(subscription)), HUB_USER, ({ metadata, ...rest }) =>
      metadata.uid === id
        ? { ...rest, metadata: { ...metadata, finalizers: metadata.finalizers?.filter((name) => name !== FINALIZER) } }
        : undefined,
    );
  }

  /** Deletes a ledger. If someone forced its Subscription out by removing the finalizer, the objects stay in the clusters. */
  async #abandon(sourceId: string): Promise<void> {
    this.#outlooks.delete(sourceId);
    await this.#commit([this.#change(ledgerKey(sourceId), undefined)]);
    const keys = [...this.#options.informer.index.ledgers.entries(sourceId).keys()];
    await this.#commit(keys.map((key) => this.#change(entryKey(sourceId, key), undefined)));
  }

  #change(key: string, value: Json | undefined): Write | undefined {
    const stored = this.#options.cache.get<Json>(key);
    return jsonEqual(stored?.value, value) ? undefined : { key, value, expected: stored?.revision ?? ABSENT };
  }

  #commit(writes: (Write | undefined)[]): Promise<void> {
    const { cache } = this.#options;
    return eachAtOnce(
      writes.flatMap((write) => write ?? []),
      CONCURRENT_WRITES,
      ({ key, value, expected }) => {
        this.#term.assertLeading();
        return value === undefined ? cache.delete(key, expected) : cache.put(key, value, expected);
      },
    );
  }
}
