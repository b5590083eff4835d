import { parseKey, type AggregatedStatus, type ObjectKey } from '@umbra/api';
import { fleetTotals } from '@umbra/interpreter';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Template } from '../index/source.js';
import type { ObjectState } from './object-progress.js';
import { firstOf, MAX_NAMED, type Group } from './tally.js';

const MAX_FEEDS = 50;

/** What each object of one Subscription comes to, over all the clusters that it sends to. */
export class FeedTotals {
  readonly replicas = new Map<ObjectKey, { desired: number; ready: number }>();
  readonly feeds = new Map<ObjectKey, AggregatedStatus>();

  constructor(readonly sourceId: string) {}

  forget(key: ObjectKey): void {
    this.replicas.delete(key);
    this.feeds.delete(key);
  }

  /** `all` are the template's clusters, whichever source sends it there. */
  note(index: DeliveryIndex, { key, object }: Template, all: readonly Group<ObjectState>[]): void {
    const groups = all.filter(({ state }) => state.verdicts[this.sourceId]);
    const isAvailable = ({ verdicts }: ObjectState): boolean => verdicts[this.sourceId] === 'ready';
    const { groupKind, namespace, name } = parseKey(key);
    const { desired, ...replicaStatus } = fleetTotals(
      groupKind,
      groups.map(({ state, count }) => ({ live: state.live, count })),
    );
    if (desired === undefined) this.replicas.delete(key);
    else this.replicas.set(key, { desired, ready: replicaStatus.readyReplicas ?? 0 });

    if (!this.feeds.has(key) && this.feeds.size >= MAX_FEEDS) return;
    const unavailable = groups.filter(({ state }) => !isAvailable(state));
    const shown = [...firstOf(unavailable), ...firstOf(groups.filter(({ state }) => isAvailable(state)))];
    this.feeds.set(key, {
      apiVersion: object.apiVersion,
      kind: object.kind,
      namespace: namespace || undefined,
      name,
      feedStatusSummary: { available: groups.length > 0 && unavailable.length === 0, replicaStatus },
      feedStatusDetails: shown.slice(0, MAX_NAMED).map(({ uid, name: clusterName, state }) => {
        const { desired: wanted, ...counters } = fleetTotals(groupKind, [{ live: state.live, count: 1 }]);
        return {
          clusterId: index.clusters.get(uid)?.id ?? '',
          clusterName,
          available: isAvailable(state),
          replicaStatus: counters,
        };
      }),
    });
  }
}
