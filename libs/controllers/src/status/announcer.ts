import { listSome, type ObjectKey } from '@umbra/api';
import type { DeliveryIndex, IndexedCluster, SourceProgress, Template } from '@umbra/delivery';
import { LRUCache } from 'lru-cache';
import type { EventRecorder } from '../events.js';

/** A new leader does not repeat news that is older than this. */
const OLD_NEWS_MS = 60_000;

/** Records an Event when a template has reached all its clusters, or is stuck in one, for `kubectl describe` to show. */
export class Announcer {
  readonly #index: DeliveryIndex;
  readonly #events: EventRecorder;
  readonly #announced = new LRUCache<ObjectKey, string>({ max: 20_000 });

  constructor(index: DeliveryIndex, events: EventRecorder) {
    this.#index = index;
    this.#events = events;
  }

  /** `sources` is the progress of each that wants the template, and `clusters` are all that should have it. */
  announce(
    { key, object, changedAt }: Template,
    sources: readonly SourceProgress[],
    clusters: readonly IndexedCluster[],
  ): void {
    const found = clusters.flatMap((cluster) =>
      sources.flatMap(({ problems }) => {
        const problem = problems.get(cluster.uid)?.get(key);
        return problem ? { cluster: cluster.name, ...problem } : [];
      }),
    );
    const stuck = found.find((problem) => problem.stuck);
    if (!stuck && (clusters.length === 0 || found.some(({ applied }) => !applied))) return;
    const message = stuck
      ? `In ${stuck.cluster}: ${stuck.message}`
      : `Generation ${object.metadata.generation} is applied in ${listSome(clusters.map(({ name }) => name))}`;
    const before = this.#announced.get(key);
    this.#announced.set(key, message);
    if (before === message) return;
    if (stuck)
      return this.#events.record(object, { type: 'Warning', reason: stuck.reason, message, cluster: stuck.cluster });
    const latest = Math.max(changedAt, ...sources.map(({ sourceId }) => this.#index.source(sourceId)?.changedAt ?? 0));
    if (before !== undefined || Date.now() - latest <= OLD_NEWS_MS)
      this.#events.record(object, { type: 'Normal', reason: 'Delivered', message });
  }
}
