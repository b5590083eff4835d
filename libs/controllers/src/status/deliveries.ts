import { randomUUID } from 'node:crypto';
import { HUB_USER } from '@umbra/access';
import { LABEL, UMBRA_API, type Delivery, type DeliveryStatus } from '@umbra/api';
import { collectionOf, type ObjectRecord, type WatchCache } from '@umbra/apiserver';
import {
  clusterNameIn,
  deliveryKey,
  deliveryName,
  KIND,
  MultiMap,
  sourceIdOf,
  storedDelivery,
  type DeliveryIndex,
  type IndexedCluster,
  type Source,
} from '@umbra/delivery';
import { jsonEqual, timestamp } from '@umbra/kube';
import { eachAtOnce, type RateLimiter, type TimeSlicer } from '@umbra/runtime';
import type { Term } from '../term.js';
import { observedWith, type StatusBasis } from './basis.js';
import type { CounterParts } from './counter.js';

type Stored = ObjectRecord<Delivery>;

const CONCURRENT_WRITES = 64;

function newDelivery({ id, subscription }: Source, cluster: IndexedCluster): Stored {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } = subscription;
  const metadata = {
    name: deliveryName(name, cluster.name),
    namespace,
    uid: randomUUID(),
    generation: 1,
    creationTimestamp: timestamp(),
    labels: { [LABEL.cluster]: cluster.name, [LABEL.subscription]: id },
    ownerReferences: [{ apiVersion, kind, name, uid: id, controller: true }],
  };
  const object = {
    apiVersion: UMBRA_API,
    kind: 'Delivery',
    metadata,
    spec: { subscription: name, cluster: cluster.name },
  };
  return { object, creator: HUB_USER, writer: HUB_USER, changedAt: Date.now() };
}

/** Keeps the stored Deliveries of one share in step with what is worked out for them. */
export class Deliveries {
  readonly #cache: WatchCache;
  readonly #reportWrites: RateLimiter;
  readonly #slicer: TimeSlicer;
  readonly #bySource = new MultiMap<string, string>();
  readonly #term: Term;
  readonly #writing = new Set<string>();

  constructor({ cache, reportWrites, slicer, marks, term }: CounterParts) {
    this.#slicer = slicer;
    this.#cache = cache;
    this.#reportWrites = reportWrites;
    this.#term = term;
    for (const { key, value } of cache.list<Stored>(collectionOf(KIND.delivery)))
      if (marks.share(clusterNameIn(key))) this.#bySource.add(sourceIdOf(value), key);
    // The last to count this share may have been told of a source's deletion, and stopped before it could act.
    for (const sourceId of this.#bySource.keys()) marks.markSource(sourceId, 'all');
    // Something else can write one too, as a replica that was suspended does.
    cache.onChange(({ collection, key, current }) => {
      if (collection !== collectionOf(KIND.delivery) || !current || this.#writing.has(key)) return;
      if (!marks.share(clusterNameIn(key))) return;
      const sourceId = sourceIdOf(current.value as Stored);
      this.#bySource.add(sourceId, key);
      marks.markSource(sourceId, 'all');
    }, term.signal);
  }

  async write(
    source: Source,
    statuses: ReadonlyMap<IndexedCluster, DeliveryStatus>,
    basis: StatusBasis,
  ): Promise<void> {
    // Those that need no write would otherwise all be compared in one turn.
    await eachAtOnce(statuses, CONCURRENT_WRITES, ([cluster, status]) =>
      this.#slicer.run(() => this.#put(source, cluster, status, basis)),
    );
  }

  /** Removes those of clusters that the ledger no longer has. */
  prune(source: Source, { clusters, ledgers }: DeliveryIndex): Promise<void> {
    const seats = ledgers.get(source.id)?.seats ?? {};
    return this.remove(source.id, (key) => !seats[clusters.find(clusterNameIn(key))?.uid ?? '']);
  }

  async remove(sourceId: string, test: (key: string) => boolean = () => true): Promise<void> {
    await eachAtOnce([...this.#bySource.get(sourceId)].filter(test), CONCURRENT_WRITES, async (key) => {
      await this.#cache.update<Stored>(key, (current) =>
        current && sourceIdOf(current.value) === sourceId ? null : undefined,
      );
      this.#bySource.delete(sourceId, key);
    });
  }

  async #put(source: Source, cluster: IndexedCluster, wanted: DeliveryStatus, basis: StatusBasis): Promise<void> {
    const key = deliveryKey(source, cluster);
    const own = storedDelivery(this.#cache, source, cluster);
    const observed = observedWith(wanted, basis, own?.observed);
    if (jsonEqual(observed, own?.observed)) return;
    await this.#reportWrites.take();
    this.#bySource.add(source.id, key);
    this.#writing.add(key);
    const decide = (): Stored => {
      this.#term.assertLeading();
      return { ...(own ?? newDelivery(source, cluster)), observed };
    };
    await this.#cache.update(key, decide).finally(() => this.#writing.delete(key));
  }
}
