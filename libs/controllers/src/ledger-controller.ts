import { HUB_USER } from '@umbra/access';
import { FINALIZER, keyOf, type ObjectKey } from '@umbra/api';
import type { CacheChange } from '@umbra/apiserver';
import { stageOf } from '@umbra/interpreter';
import { jsonEqual, type Json } from '@umbra/kube';
import { isDividing, isDynamic } from '@umbra/placement';
import { ABSENT } from '@umbra/store';
import type { Fleet, Term } from '../../fleet/src/context.js';
import type { Sender } from '../../delivery/src/index/source.js';
import { CAPACITY, entryKey, ledgerKey, parseReportKey, REPORTS, storedKey } from '../../delivery/src/schema.js';
import { eachAtOnce, WorkQueue } from '../../runtime/src/work-queue.js';
import { nextEntry } from '../../delivery/src/ledger/next-entry.js';
import { nextLedger } from '../../delivery/src/ledger/next-ledger.js';
import { place, type Placement } from '../../delivery/src/ledger/place.js';

/** Reports come in floods, so what waits on them is looked at only so often. */
const REPORT_DELAY_MS = 100;
/** A ledger is written whole, so the longer it is, the longer changes such as joins are left to gather. */
const SEATS_PER_MS = 10;
/** While templates keep coming, their entries are left to gather: the store and the clusters do more at a time for less. */
const GATHER_MS = { each: 10, most: 250 };
const CONCURRENT_WRITES = 64;

type Write = { key: string; value: Json | undefined; expected: number };

/** The leader's loop that writes ledgers: the only source of what is sent where, and of every removal. */
export class LedgerKeeper {
  readonly #fleet: Fleet;
  readonly #term: Term;
  readonly #queue: WorkQueue<string>;
  /** Apart from the queue, in which an earlier time would replace them. */
  readonly #alarms: WorkQueue<string>;
  /** What to look at for each sender. With no set, it is everything. */
  readonly #only = new Map<string, Set<ObjectKey> | undefined>();
  /** Senders whose next step depends on what clusters report. */
  readonly #watching = new Set<string>();
  readonly #gathering = new Set<string>();

  constructor(fleet: Fleet, term: Term) {
    this.#fleet = fleet;
    this.#term = term;
    this.#queue = new WorkQueue({
      work: (senderId) => this.#reconcile(senderId),
      onError: (err, sender) => fleet.log.warn({ err, sender }, 'cannot write a ledger'),
      concurrency: 16,
      signal: term.signal,
    });
    this.#alarms = new WorkQueue({
      work: (senderId) => Promise.resolve(this.#mark(senderId)),
      onError: () => undefined,
      concurrency: 16,
      signal: term.signal,
    });
  }

  start(): void {
    const { model, cache, metrics } = this.#fleet;
    const { signal } = this.#term;
    metrics.queue('ledgers', () => this.#queue.depth);
    model.listen(
      {
        wishes: (senderId, keys) =>
          this.#mark(senderId, keys, keys ? 0 : Math.floor(model.ledgers.clusters(senderId).length / SEATS_PER_MS)),
        // Another sender's ledger can release this one from a removal.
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
    for (const senderId of [...model.ledgers.ids(), ...[...model.senders()].map(({ id }) => id)]) this.#mark(senderId);
  }

  #absorb({ collection, key }: CacheChange): void {
    if (collection === CAPACITY) this.#markWhere(({ subscription }) => isDynamic(subscription.spec));
    else if (collection.startsWith(REPORTS)) this.#reported(parseReportKey(key).key);
  }

  #reported(key: ObjectKey): void {
    const { ledgers } = this.#fleet.model;
    for (const senderId of ledgers.holding(key)) {
      if (this.#watching.has(senderId)) this.#mark(senderId, undefined, REPORT_DELAY_MS);
      else if (ledgers.removing(senderId).has(key)) this.#mark(senderId, [key], REPORT_DELAY_MS);
    }
  }

  #markWhere(test: (sender: Sender) => boolean): void {
    for (const sender of this.#fleet.model.senders())
      if (test(sender)) this.#mark(sender.id, undefined, REPORT_DELAY_MS);
  }

  #mark(senderId: string, keys?: readonly ObjectKey[], delayMs = 0): void {
    const only = keys && (this.#only.has(senderId) ? this.#only.get(senderId) : new Set<ObjectKey>());
    for (const key of keys ?? []) only?.add(key);
    this.#only.set(senderId, only);
    if (delayMs > 0) this.#queue.addAt(senderId, Date.now() + delayMs);
    else this.#queue.add(senderId);
  }

  async #reconcile(senderId: string): Promise<void> {
    const { model } = this.#fleet;
    model.selections.get(senderId);
    const only = this.#only.get(senderId);
    if (only && this.#gathering.has(senderId)) return;
    this.#only.delete(senderId);
    const sender = model.sender(senderId);
    try {
      if (!sender) await this.#abandon(senderId);
      else if (only && !isDividing(sender.subscription.spec) && !sender.subscription.spec.rollout)
        this.#gather(senderId, await this.#writeEntries(sender, only));
      else await this.#writeAll(sender);
    } catch (error) {
      this.#only.set(senderId, undefined);
      throw error;
    }
  }

  #gather(senderId: string, written: number): void {
    if (written < 2) return;
    this.#gathering.add(senderId);
    const end = (): void => {
      this.#gathering.delete(senderId);
      if (this.#only.has(senderId)) this.#queue.add(senderId);
    };
    setTimeout(end, Math.min(GATHER_MS.most, GATHER_MS.each * written)).unref();
  }

  async #writeAll(sender: Sender): Promise<void> {
    const { model } = this.#fleet;
    const { id } = sender;
    const now = Date.now();
    const placement = place(model, sender, now);
    const { ledger, nextAt } = nextLedger(model, sender, placement, now);
    const ended = sender.deleting && Object.keys(ledger.seats).length === 0;
    const write = this.#change(ledgerKey(id), ended ? undefined : ledger);

    const waits = Object.values(ledger.seats).some(({ state }) => state === 'leaving' || state === 'retiring');
    if (waits || ledger.rollout?.done === false || ledger.shortfall?.reason === 'InsufficientCapacity')
      this.#watching.add(id);
    else this.#watching.delete(id);
    for (const at of [nextAt, placement.nextAt]) if (at !== undefined) this.#alarms.addAt(id, at);

    // Entries go first, so that a cluster's first orders are whole and in their proper order.
    await this.#writeEntries(
      sender,
      new Set([...model.ledgers.entries(id).keys(), ...(model.selections.get(id)?.wanted.keys() ?? [])]),
      placement,
    );
    await this.#commit(write);
    if (ended) await this.#finish(sender);
  }

  /** Every decision is made before the first write, and each write holds only if nothing has come between. Counts them. */
  async #writeEntries(sender: Sender, keys: Iterable<ObjectKey>, placement?: Placement): Promise<number> {
    const now = Date.now();
    const stages: Write[][] = [];
    for (const key of keys) {
      const write = this.#change(entryKey(sender.id, key), nextEntry(this.#fleet.model, sender, key, placement, now));
      if (write) (stages[stageOf(key)] ??= []).push(write);
    }
    for (const writes of Object.values(stages))
      await eachAtOnce(writes, CONCURRENT_WRITES, (write) => this.#commit(write));
    return stages.flat().length;
  }

  async #finish({ id, access, subscription }: Sender): Promise<void> {
    await this.#abandon(id);
    if (access || !subscription.metadata.finalizers?.includes(FINALIZER)) return;
    await this.#fleet.objects.edit(storedKey(keyOf(subscription)), HUB_USER, ({ metadata, ...rest }) =>
      metadata.uid === id
        ? { ...rest, metadata: { ...metadata, finalizers: metadata.finalizers?.filter((name) => name !== FINALIZER) } }
        : undefined,
    );
  }

  /** Forgets a ledger. If its Subscription is gone without the finalizer's leave, the objects stay in the clusters. */
  async #abandon(senderId: string): Promise<void> {
    this.#watching.delete(senderId);
    await this.#commit(this.#change(ledgerKey(senderId), undefined));
    const writes = [...this.#fleet.model.ledgers.entries(senderId).keys()].map((key) =>
      this.#change(entryKey(senderId, key), undefined),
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
