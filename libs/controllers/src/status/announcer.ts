import { type ObjectKey } from '@umbra/api';
import {
  firstStuck,
  isAppliedIn,
  named,
  type DeliveryState,
  type Group,
  type ObjectState,
  type Template,
} from '@umbra/delivery';
import { listClusters } from '@umbra/interpreter';
import { LRUCache } from 'lru-cache';
import type { EventRecorder } from '../events.js';

/** A new leader does not repeat news that is older than this. */
const OLD_NEWS_MS = 60_000;

/** Records an Event when a template has reached all its clusters, or is stuck in one, for `kubectl describe` to show. */
export class Announcer {
  readonly #events: EventRecorder;
  readonly #announced = new LRUCache<ObjectKey, string>({ max: 20_000 });

  constructor(events: EventRecorder) {
    this.#events = events;
  }

  /** `groups` are all the clusters that should have the template. */
  announce(
    state: DeliveryState,
    { key, object, changedAt }: Template,
    wanting: readonly string[],
    groups: readonly Group<ObjectState>[],
  ): void {
    const stuck = firstStuck(state, key, groups);
    if (!stuck && (groups.length === 0 || !groups.every(isAppliedIn))) return;
    const message = stuck
      ? `In ${stuck.cluster}: ${stuck.message}`
      : `Generation ${object.metadata.generation} is applied in ${listClusters(groups.map(named))}`;
    const before = this.#announced.get(key);
    this.#announced.set(key, message);
    if (before === message) return;
    if (stuck)
      return this.#events.record(object, { type: 'Warning', reason: stuck.reason, message, cluster: stuck.cluster });
    const latest = Math.max(changedAt, ...wanting.map((sourceId) => state.index.source(sourceId)?.changedAt ?? 0));
    if (before !== undefined || Date.now() - latest <= OLD_NEWS_MS)
      this.#events.record(object, { type: 'Normal', reason: 'Delivered', message });
  }
}
