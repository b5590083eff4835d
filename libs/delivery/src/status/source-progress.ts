import { parseKey, type AggregatedStatus, type ObjectKey } from '@umbra/api';
import { fleetTotals, type Target } from '@umbra/interpreter';
import type { IndexedCluster } from '../index/clusters.js';
import type { Template } from '../index/source.js';
import type { ObjectStatus, Problem } from './object-status.js';

const MAX_FEEDS = 50;
const MAX_DETAILS = 20;

/** How far one Subscription has got. It is kept object by object, so that one edit does not cost a full count. */
export class SourceProgress {
  /** By cluster UID. Only what is not ready is kept. */
  readonly problems = new Map<string, Map<ObjectKey, Problem>>();
  readonly replicas = new Map<ObjectKey, { desired: number; ready: number }>();
  readonly feeds = new Map<ObjectKey, AggregatedStatus>();

  constructor(readonly sourceId: string) {}

  forget(key: ObjectKey): void {
    for (const problems of this.problems.values()) problems.delete(key);
    this.replicas.delete(key);
    this.feeds.delete(key);
  }

  /** For an object that the source no longer wants, and that its ledger still has. */
  noteUnwanted(key: ObjectKey, statuses: ReadonlyMap<IndexedCluster, ObjectStatus>): void {
    this.forget(key);
    for (const [cluster, status] of statuses) this.#noteProblem(key, cluster, status);
  }

  note({ key, object }: Template, statuses: ReadonlyMap<IndexedCluster, ObjectStatus>): void {
    const active = new Set([...statuses.keys()].map(({ uid }) => uid));
    for (const uid of this.problems.keys()) if (!active.has(uid)) this.problems.delete(uid);
    const rows = [...statuses].map(([cluster, status]) => ({
      cluster,
      available: !this.#noteProblem(key, cluster, status),
      target: status.target,
    }));

    const { groupKind, namespace, name } = parseKey(key);
    const countersOf = (targets: Target[]): Record<string, number> => fleetTotals(groupKind, targets);
    const { desired, ...replicaStatus } = countersOf(rows.map(({ target }) => target));
    if (desired === undefined) this.replicas.delete(key);
    else this.replicas.set(key, { desired, ready: replicaStatus.readyReplicas ?? 0 });

    if (!this.feeds.has(key) && this.feeds.size >= MAX_FEEDS) return;
    const shown = [...rows.filter(({ available }) => !available), ...rows.filter(({ available }) => available)].slice(
      0,
      MAX_DETAILS,
    );
    this.feeds.set(key, {
      apiVersion: object.apiVersion,
      kind: object.kind,
      namespace: namespace || undefined,
      name,
      feedStatusSummary: { available: rows.length > 0 && rows.every(({ available }) => available), replicaStatus },
      feedStatusDetails: shown.map(({ cluster, available, target }) => {
        const { desired: wanted, ...counters } = countersOf([target]);
        return { clusterId: cluster.id, clusterName: cluster.name, available, replicaStatus: counters };
      }),
    });
  }

  #noteProblem(key: ObjectKey, { uid }: IndexedCluster, status: ObjectStatus): Problem | undefined {
    const problem = status.problemFor(this.sourceId);
    const problems = this.problems.get(uid);
    if (problem) this.problems.set(uid, (problems ?? new Map<ObjectKey, Problem>()).set(key, problem));
    else problems?.delete(key);
    return problem;
  }
}
