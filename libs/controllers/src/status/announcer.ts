import { listSome, type ObjectKey } from '@umbra/api';
import { LRUCache } from 'lru-cache';
import type { Fleet } from '../../../fleet/src/context.js';
import type { IndexedCluster } from '../../../delivery/src/index/clusters.js';
import type { Template } from '../../../delivery/src/index/source.js';
import type { SourceProgress } from '../../../delivery/src/status/source-progress.js';

/** A new leader does not repeat news that is older than this. */
const OLD_NEWS_MS = 60_000;

/** Tells `kubectl describe` what the fleet did with a template, once for each turn of events. */
export class Announcer {
  readonly #fleet: Fleet;
  readonly #announced = new LRUCache<ObjectKey, string>({ max: 20_000 });

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  /** `sources` is the progress of each that wants the template, and `clusters` are all that should have it. */
  announce(
    { key, object, changedAt }: Template,
    sources: readonly SourceProgress[],
    clusters: readonly IndexedCluster[],
  ): void {
    const { index, events } = this.#fleet;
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
    if (stuck) return events.record(object, { type: 'Warning', reason: stuck.reason, message, cluster: stuck.cluster });
    const latest = Math.max(changedAt, ...sources.map(({ sourceId }) => index.source(sourceId)?.changedAt ?? 0));
    if (before !== undefined || Date.now() - latest <= OLD_NEWS_MS)
      events.record(object, { type: 'Normal', reason: 'Delivered', message });
  }
}
