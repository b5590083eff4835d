import { listSome } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';

/** The Revision that a cluster is ordered to run, and the last that was applied and healthy there. */
export interface RevisionProgress {
  revision?: number;
  currentRevision?: number;
}

export interface ClusterGroup extends RevisionProgress {
  clusters: string[];
}

/** `3`, or `2->3` for a cluster that is on its way from one Revision to another. */
export function describeProgress({ revision, currentRevision = revision }: RevisionProgress): string {
  return currentRevision === revision ? `${revision}` : `${currentRevision}->${revision}`;
}

/** Clusters that have got equally far, the newest Revision first. One that is ordered no Revision is left out. */
export function groupByProgress(deliveries: Delivery[]): ClusterGroup[] {
  const groups = new Map<string, ClusterGroup>();
  for (const { spec, status: { revision, currentRevision } = {} } of deliveries) {
    if (revision === undefined) continue;
    const key = `${revision}/${currentRevision}`;
    const group = groups.get(key) ?? { revision, currentRevision, clusters: [] };
    group.clusters.push(spec.cluster);
    groups.set(key, group);
  }
  for (const { clusters } of groups.values()) clusters.sort();
  return [...groups.values()].sort(
    (a, b) => (b.revision ?? 0) - (a.revision ?? 0) || (b.currentRevision ?? 0) - (a.currentRevision ?? 0),
  );
}

/** `3` while all clusters agree, and otherwise `3 (c1), 2 (c2, c3)`. */
export function describeGroups(groups: ClusterGroup[]): string {
  const named = (group: ClusterGroup): string => `${describeProgress(group)} (${listSome(group.clusters, 2)})`;
  return groups.length === 1 ? groups.map(describeProgress).join('') : listSome(groups.map(named), 3);
}
