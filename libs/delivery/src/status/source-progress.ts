import type { DeliveryStatus, ObjectKey } from '@umbra/api';
import { holds } from '@umbra/interpreter';
import { jsonEqual } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import type { Problem } from './object-status.js';
import { Tally } from './tally.js';

/** What a Subscription's status needs to know of one of its Deliveries. */
export type DeliverySummary = Record<'Applied' | 'Ready' | 'Stalled' | 'isStuck', boolean>;

/** How far one Subscription has got. It is kept by object and by cluster, so that no change costs a full count. */
export class SourceProgress {
  /** By cluster UID. Only what is not ready is kept. */
  readonly problems = new Map<string, Map<ObjectKey, Problem>>();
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
}
