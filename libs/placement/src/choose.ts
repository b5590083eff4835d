import type { SubscriptionSpec, Taint, Toleration } from '@umbra/api';
import { matchesLabelSelector } from '@umbra/kube';
import { byName, type ClusterInfo } from './cluster-info.js';

export type Eligibility =
  | { eligible: true; /** When a toleration runs out. */ until?: number }
  | { eligible: false; reason: 'NotSelected' | 'Tainted'; message: string };

function tolerates({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || (Boolean(key) && (value ?? '') === (taint.value ?? ''));
}

/** Until when a taint can be borne, in epoch milliseconds. */
function borneUntil(taint: Taint, tolerations: readonly Toleration[], placed: boolean): number {
  if (taint.effect === 'PreferNoSchedule' || (taint.effect === 'NoSchedule' && placed)) return Infinity;
  const ends = tolerations
    .filter((toleration) => tolerates(toleration, taint))
    .map(({ tolerationSeconds }) =>
      taint.effect === 'NoExecute' && tolerationSeconds !== undefined && taint.timeAdded
        ? Date.parse(taint.timeAdded) + tolerationSeconds * 1000
        : Infinity,
    );
  return ends.length === 0 ? -Infinity : Math.min(...ends);
}

export function selects(spec: SubscriptionSpec, cluster: ClusterInfo): boolean {
  return spec.subscribers.some(({ clusterAffinity }) => matchesLabelSelector(clusterAffinity, cluster.labels));
}

/** Whether a Subscription may use a cluster. `placed` is whether it already does. */
export function eligibility(
  spec: SubscriptionSpec,
  cluster: ClusterInfo,
  { placed, now }: { placed: boolean; now: number },
): Eligibility {
  if (!selects(spec, cluster))
    return { eligible: false, reason: 'NotSelected', message: "no clusterAffinity matches the cluster's labels" };
  if (cluster.drain?.force) return { eligible: false, reason: 'Tainted', message: 'the cluster is drained by force' };
  let until = Infinity;
  for (const taint of cluster.taints) {
    until = Math.min(until, borneUntil(taint, spec.clusterTolerations ?? [], placed));
    const described = `${taint.key}${taint.value ? `=${taint.value}` : ''}:${taint.effect}`;
    if (until <= now) return { eligible: false, reason: 'Tainted', message: `the taint ${described} is not tolerated` };
  }
  return until === Infinity ? { eligible: true } : { eligible: true, until };
}

/** The sum of the weights of the subscribers that match. */
export function weightOf(spec: SubscriptionSpec, cluster: ClusterInfo): number {
  return spec.subscribers.reduce(
    (sum, { clusterAffinity, weight = 1 }) =>
      sum + (matchesLabelSelector(clusterAffinity, cluster.labels) ? weight : 0),
    0,
  );
}

export type Preference = { placed: ReadonlySet<string>; room?: (cluster: ClusterInfo) => number };

/** Best first: those in use, so that nothing moves without cause; then the untainted, the roomiest, and by name. */
export function rank(
  spec: SubscriptionSpec,
  clusters: readonly ClusterInfo[],
  { placed, room }: Preference,
): ClusterInfo[] {
  const avoided = (cluster: ClusterInfo): boolean =>
    cluster.taints.some(
      (taint) =>
        taint.effect === 'PreferNoSchedule' &&
        !spec.clusterTolerations?.some((toleration) => tolerates(toleration, taint)),
    );
  return clusters.toSorted(
    (a, b) =>
      Number(placed.has(b.uid)) - Number(placed.has(a.uid)) ||
      Number(avoided(a)) - Number(avoided(b)) ||
      (room ? room(b) - room(a) : 0) ||
      byName(a, b),
  );
}

/** The best `minClusters` of each subscriber, and the index of the first subscriber that has too few. */
export function chooseSubGroups(
  spec: SubscriptionSpec,
  ranked: readonly ClusterInfo[],
): { chosen: ClusterInfo[]; short?: number } {
  const chosen = new Set<ClusterInfo>();
  let short: number | undefined;
  spec.subscribers.forEach(({ clusterAffinity, subGroupStrategy }, index) => {
    const group = ranked.filter((cluster) => matchesLabelSelector(clusterAffinity, cluster.labels));
    const wanted = subGroupStrategy?.minClusters ?? group.length;
    if (group.length < wanted) short ??= index;
    for (const cluster of group.slice(0, wanted)) chosen.add(cluster);
  });
  return { chosen: ranked.filter((cluster) => chosen.has(cluster)), short };
}
