import { HUB_USER } from '@umbra/access';
import { FINALIZER, keyOf, type ObjectKey } from '@umbra/api';
import type { CacheChange } from '@umbra/apiserver';
import { stageOf } from '@umbra/interpreter';
import { jsonEqual, type Json } from '@umbra/kube';
import { isDividing, isDynamic } from '@umbra/placement';
import { ABSENT } from '@umbra/store';
import type { Fleet, Term } from '../../fleet/src/context.js';
import type { Source } from '../../delivery/src/index/source.js';
import { CAPACITY, entryKey, ledgerKey, parseReportKey, REPORTS, storedKey } from '../../delivery/src/schema.js';
import { eachAtOnce, WorkQueue } from '../../runtime/src/work-queue.js';
import { nextEntry } from '../../delivery/src/ledger/next-entry.js';
import { nextLedger } from '../../delivery/src/ledger/next-ledger.js';
import { place, type Placement } from '../../delivery/src/ledger/place.js';

/** Reports come in floods, so what waits on them is looked at only so often. */
const REPORT_DELAY_MS = 100;
/** A ledger is written whole, so the longer it is, the longer changes such as joins are left to gather. */
const BINDINGS_PER_MS = 10;
/** While templates keep coming, their entries are left to gather: the store and the clusters do more at a time for less. */
const GATHER_MS = { each: 10, most: 250 };
const CONCURRENT_WRITES = 64;

type Write = { key: string; value: Json | undefined; expected: number };

/** The leader's loop that writes ledgers: the only source of what is sent where, and of every removal. */
export class LedgerController {
  readonly #fleet: Fleet;
  readonly #term: Term;
  readonly #queue: WorkQueue<string>;
  /** Apart from the queue, in which an earlier time would replace them. */
  readonly #alarms: WorkQueue<string>;
  /** What to look at for each source. With no set, it is everything. */
  readonly #only = new Map<string, Set<ObjectKey> | undefined>();
  /** Sources whose next step depends on what clusters report. */
  readonly #watching = new Set<string>();
  readonly #gathering = new Set<string>();

  constructor(fleet: Fleet, term: Term) {
    this.#fleet = fleet;
    this.#term = term;
    this.#queue = new WorkQueue({
      work: (sourceId) => this.#reconcile(sourceId),
      onError: (err, source) => fleet.log.warn({ err, source }, 'cannot write a ledger'),
      concurrency: 16,
      signal: term.signal,
    });
    this.#alarms = new WorkQueue({
      work: (sourceId) => Promise.resolve(this.#mark(sourceId)),
      onError: () => undefined,
      concurrency: 16,
      signal: term.signal,
    });
  }

  start(): void {
    const { index, cache, metrics } = this.#fleet;
    const { signal } = this.#term;
    metrics.queue('ledgers', () => this.#queue.depth);
    index.listen(
      {
        wishes: (sourceId, keys) =>
          this.#mark(sourceId, keys, keys ? 0 : Math.floor(index.ledgers.clusters(sourceId).length / BINDINGS_PER_MS)),
        // Another source's ledger can release this one from a removal.
        orders: (keys) => keys.forEach((key) => this.#reported(key)),
        reachability: () =>
          this.#markWhere(
            ({ id, subscription: { spec } }) =>
              spec.failover !== undefined || isDynamic(spec) || this.#watching.has(id),
          ),
      },
      signal,
    );
    signal.addEventListener(
      'abort',
      cache.onChange((change) => this.#absorb(change)),
    );
    for (const sourceId of [...index.ledgers.ids(), ...[...index.sources()].map(({ id }) => id)]) this.#mark(sourceId);
  }

  #absorb({ collection, key }: CacheChange): void {
    if (collection === CAPACITY) this.#markWhere(({ subscription }) => isDynamic(subscription.spec));
    else if (collection.startsWith(REPORTS)) this.#reported(parseReportKey(key).key);
  }

  #reported(key: ObjectKey): void {
    const { ledgers } = this.#fleet.index;
    for (const sourceId of ledgers.holding(key)) {
      if (this.#watching.has(sourceId)) this.#mark(sourceId, undefined, REPORT_DELAY_MS);
      else if (ledgers.removing(sourceId).has(key)) this.#mark(sourceId, [key], REPORT_DELAY_MS);
    }
  }

  #markWhere(test: (source: Source) => boolean): void {
    for (const source of this.#fleet.index.sources())
      if (test(source)) this.#mark(source.id, undefined, REPORT_DELAY_MS);
  }

  #mark(sourceId: string, keys?: readonly ObjectKey[], delayMs = 0): void {
    const only = keys && (this.#only.has(sourceId) ? this.#only.get(sourceId) : new Set<ObjectKey>());
    for (const key of keys ?? []) only?.add(key);
    this.#only.set(sourceId, only);
    if (delayMs > 0) this.#queue.addAt(sourceId, Date.now() + delayMs);
    else this.#queue.add(sourceId);
  }

  async #reconcile(sourceId: string): Promise<void> {
    const { index } = this.#fleet;
    index.selections.get(sourceId);
    const only = this.#only.get(sourceId);
    if (only && this.#gathering.has(sourceId)) return;
    this.#only.delete(sourceId);
    const source = index.source(sourceId);
    try {
      if (!source) await this.#abandon(sourceId);
      else if (only && !isDividing(source.subscription.spec) && !source.subscription.spec.rollout)
        this.#gather(sourceId, await this.#writeEntries(source, only));
      else await this.#writeAll(source);
    } catch (error) {
      this.#only.set(sourceId, undefined);
      throw error;
    }
  }

  #gather(sourceId: string, written: number): void {
    if (written < 2) return;
    this.#gathering.add(sourceId);
    const end = (): void => {
      this.#gathering.delete(sourceId);
      if (this.#only.has(sourceId)) this.#queue.add(sourceId);
    };
    setTimeout(end, Math.min(GATHER_MS.most, GATHER_MS.each * written)).unref();
  }

  async #writeAll(source: Source): Promise<void> {
    const { index } = this.#fleet;
    const { id } = source;
    const now = Date.now();
    const placement = place(index, source, now);
    const { ledger, nextAt } = nextLedger(index, source, placement, now);
    const ended = source.deleting && Object.keys(ledger.seats).length === 0;
    const write = this.#change(ledgerKey(id), ended ? undefined : ledger);

    const waits = Object.values(ledger.seats).some(({ state }) => state === 'leaving' || state === 'retiring');
    if (waits || ledger.rollout?.done === false || ledger.shortfall?.reason === 'InsufficientCapacity')
      this.#watching.add(id);
    else this.#watching.delete(id);
    for (const at of [nextAt, placement.nextAt]) if (at !== undefined) this.#alarms.addAt(id, at);

    // Entries go first, so that a cluster's first orders are whole and in their proper order.
    await this.#writeEntries(
      source,
      new Set([...index.ledgers.entries(id).keys(), ...(index.selections.get(id)?.wanted.keys() ?? [])]),
      placement,
    );
    await this.#commit(write);
    if (ended) await this.#finish(source);
  }

  /** Every decision is made before the first write, and each write holds only if nothing has come between. Counts them. */
  async #writeEntries(source: Source, keys: Iterable<ObjectKey>, placement?: Placement): Promise<number> {
    const now = Date.now();
    const stages: Write[][] = [];
    for (const key of keys) {
      const write = this.#change(entryKey(source.id, key), nextEntry(this.#fleet.index, source, key, placement, now));
      if (write) (stages[stageOf(key)] ??= []).push(write);
    }
    for (const writes of Object.values(stages))
      await eachAtOnce(writes, CONCURRENT_WRITES, (write) => this.#commit(write));
    return stages.flat().length;
  }

  async #finish({ id, access, subscription }: Source): Promise<void> {
    await this.#abandon(id);
    if (access || !subscription.metadata.finalizers?.includes(FINALIZER)) return;
    await this.#fleet.objects.edit(storedKey(keyOf(subscription)), HUB_USER, ({ metadata, ...rest }) =>
      metadata.uid === id
        ? { ...rest, metadata: { ...metadata, finalizers: metadata.finalizers?.filter((name) => name !== FINALIZER) } }
        : undefined,
    );
  }

  /** Forgets a ledger. If its Subscription is gone without the finalizer's leave, the objects stay in the clusters. */
  async #abandon(sourceId: string): Promise<void> {
    this.#watching.delete(sourceId);
    await this.#commit(this.#change(ledgerKey(sourceId), undefined));
    const writes = [...this.#fleet.index.ledgers.entries(sourceId).keys()].map((key) =>
      this.#change(entryKey(sourceId, key), undefined),
    );
    await eachAtOnce(writes, CONCURRENT_WRITES, (write) => this.#commit(write));
  }

  #change(key: string, value: Json | undefined): Write | undefined {
    const stored = this.#fleet.cache.get<Json>(key);
    return jsonEqual(stored?.value, value) ? undefined : { key, value, expected: stored?.revision ?? ABSENT };
  }

  async #commit(write: Write | undefined): Promise<void> {
    if (!write) return;
    this.#term.assertLeading();
    if (write.value === undefined) await this.#fleet.cache.delete(write.key, write.expected);
    else await this.#fleet.cache.put(write.key, write.value, write.expected);
  }
}
