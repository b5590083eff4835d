import { parseKey, type AggregatedStatus, type DeliveryStatus, type ObjectKey } from '@umbra/api';
import type { Target } from '@umbra/interpreter';
import { fleetTotals, holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { Template } from '../index/source.js';
import type { Problem } from './object-status.js';
import { firstOf, MAX_NAMED, Tally, type Group } from './tally.js';

const MAX_FEEDS = 50;

/** What a Subscription's status needs to know of one of its Deliveries. */
export type DeliverySummary = Record<'Applied' | 'Ready' | 'Stalled' | 'isStuck', boolean>;

/** How far one Subscription has got. It is kept by object and by cluster, so that no change costs a full count. */
export class SourceProgress {
  /** By cluster UID. Only what is not ready is kept. */
  readonly problems = new Map<string, Map<ObjectKey, Problem>>();
  readonly replicas = new Map<ObjectKey, { desired: number; ready: number }>();
  readonly feeds = new Map<ObjectKey, AggregatedStatus>();
  /** The Deliveries of the clusters that it sends to. */
  readonly deliveries = new Tally<DeliverySummary>();
  readonly #onChange: (clusterUid: string) => void;

  /** `onChange` is told of each cluster whose problems change. */
  constructor(
    readonly sourceId: string,
    onChange: (clusterUid: string) => void,
  ) {
    this.#onChange = onChange;
  }

  forget(key: ObjectKey): void {
    for (const uid of this.problems.keys()) this.noteProblem(key, uid, undefined);
    this.replicas.delete(key);
    this.feeds.delete(key);
  }

  noteProblem(key: ObjectKey, clusterUid: string, problem: Problem | undefined): void {
    const problems = this.problems.get(clusterUid);
    if (jsonEqual(problem, problems?.get(key))) return;
    if (problem) this.problems.set(clusterUid, (problems ?? new Map<ObjectKey, Problem>()).set(key, problem));
    else if (problems?.delete(key) && problems.size === 0) this.problems.delete(clusterUid);
    this.#onChange(clusterUid);
  }

  noteDelivery(cluster: IndexedCluster, status: DeliveryStatus): void {
    const has = (type: string): boolean => holds({ status }, type);
    const isStuck = [...(this.problems.get(cluster.uid)?.values() ?? [])].some(({ stuck }) => stuck);
    const summary = { Applied: has('Applied'), Ready: has('Ready'), Stalled: has('Stalled'), isStuck };
    this.deliveries.set(cluster, Object.values(summary).join(), () => summary);
  }

  /** `groups` are the clusters that this source sends the template to. */
  noteTotals<State extends Pick<Target, 'live'>>(
    index: DeliveryIndex,
    { key, object }: Template,
    groups: readonly Group<State>[],
    isAvailable: (state: State) => boolean,
  ): void {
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
