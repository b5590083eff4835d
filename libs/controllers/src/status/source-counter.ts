import type { DeliveryStatus } from '@umbra/api';
import {
  activeStatus,
  countObjects,
  departingStatus,
  headRevision,
  isActiveIn,
  isUpToDate,
  SourceProgress,
  storedDelivery,
  type DeliveryIndex,
  type IndexedCluster,
  type Source,
} from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import type { CounterParts } from './counter.js';
import { Deliveries } from './deliveries.js';

type Summed = Map<IndexedCluster, DeliveryStatus>;

/** Writes each Subscription's Deliveries in one share, from what has been counted of its objects, and counts them. */
export class SourceCounter {
  readonly #parts: CounterParts;
  readonly #index: DeliveryIndex;
  readonly #deliveries: Deliveries;
  readonly #progress = new Map<string, SourceProgress>();
  /** For each source, what all its Deliveries had in common when they were last written. */
  readonly #written = new Map<string, string>();
  #lastSummed: DeliveryStatus = {};

  constructor(parts: CounterParts) {
    this.#parts = parts;
    this.#index = parts.informer.index;
    this.#deliveries = new Deliveries(parts);
  }

  progressOf(sourceId: string): SourceProgress {
    const { deliveries } = this.#parts.marks;
    const progress =
      this.#progress.get(sourceId) ??
      new SourceProgress(sourceId, (uid) => this.#progress.has(sourceId) && deliveries.add(sourceId, [uid]));
    this.#progress.set(sourceId, progress);
    return progress;
  }

  async update(sourceId: string): Promise<void> {
    const { marks, results } = this.#parts;
    const source = this.#index.source(sourceId);
    const scope = marks.deliveries.take(sourceId);
    if (!source || source.access) {
      for (const memory of [this.#progress, this.#written, marks.changedAt]) memory.delete(sourceId);
      await this.#deliveries.remove(sourceId);
    } else if (await this.#write(source, scope)) {
      return;
    } else {
      marks.deliveries.add(sourceId, scope);
    }
    await results.uncounted(sourceId);
  }

  #activeStatus(source: Source, cluster: IndexedCluster): DeliveryStatus {
    const previous = storedDelivery(this.#parts.cache, source, cluster)?.observed?.status;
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
      ? departingStatus(this.#parts.informer.state(), source.id, cluster, binding.state)
      : this.#activeStatus(source, cluster);
    if (binding.state && status.problems?.length) this.#parts.marks.markLater('sources', source.id, clusterUid);
    if (isActiveIn(index, source.id, clusterUid)) progress.noteDelivery(cluster, status);
    else progress.deliveries.delete(clusterUid);
    // Most clusters stand alike, and all these are kept until the last has been written.
    if (!jsonEqual(status, this.#lastSummed)) this.#lastSummed = status;
    deliveries.set(cluster, this.#lastSummed);
  }

  /** Says whether it wrote. If not, a change is on its way that will lead here again. */
  async #write(source: Source, scope: ReadonlySet<string> | 'all'): Promise<boolean> {
    const { marks, results, slicer, term } = this.#parts;
    const index = this.#index;
    const { id } = source;
    const ledger = index.ledgers.get(id);
    if (!ledger || !isUpToDate(ledger, source)) return false;
    const progress = this.progressOf(id);
    const basis = { fingerprint: index.fingerprint(source), changedAt: marks.changedAt.get(id) };
    const common = JSON.stringify([basis, countObjects(index, id), headRevision(index, source)]);
    const isWhole = scope === 'all' || common !== this.#written.get(id);
    const uids = (
      isWhole ? [...new Set([...index.ledgers.clusters(id), ...progress.deliveries.clusters()])] : [...scope]
    ).filter((uid) => marks.isInShare(uid));
    const deliveries: Summed = new Map();
    await slicer.each(uids, (uid) => this.#sumUp(source, uid, deliveries));
    if (isWhole) this.#written.delete(id);

    // What changed during this pass has not been counted, so no success is claimed before the next.
    if (index.source(id) !== source || (marks.unsettled.has(id) && this.#advances(source, deliveries))) return false;
    const store = results.source({
      source,
      ledger: index.ledgers.get(id) ?? ledger,
      basis,
      active: progress.deliveries.groups((uid) => index.clusters.get(uid)),
      deliveryTo: (cluster) => deliveries.get(cluster) ?? this.#activeStatus(source, cluster),
    });

    term.assertLeading();
    await this.#deliveries.write(source, deliveries, basis);
    if (isWhole || deliveries.size < uids.length) await this.#deliveries.prune(source, index);
    this.#written.set(id, common);
    await store();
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
              storedDelivery(this.#parts.cache, source, cluster)?.observed?.status?.currentRevision),
      )
    );
  }
}
