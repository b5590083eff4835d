import type { SubscriptionSpec } from '@umbra/api';
import { chooseSubGroups, rank, weightOf } from './choose.js';
import { divideByCapacity, divideReplicas, type Shares } from './divide.js';
import { byName, type ClusterInfo } from './cluster-info.js';
import { tierOf, type Spread, spreadOver } from './spread.js';
import { byTiers } from './tiers.js';

export type Workload = {
  key: string;
  total: number;
  /** By cluster UID. */
  previous: Shares;
  /** The most replicas that a cluster can run, those that it runs already included. */
  capacity(cluster: ClusterInfo): number;
};

export type Shortfall = { reason: string; message: string };

export type Schedule = {
  chosen: ClusterInfo[];
  /** For each divided workload, its shares by cluster UID, and how many replicas have no room. */
  divisions: Map<string, { shares: Shares; unplaced: number }>;
  shortfall?: Shortfall;
};

export function isDividing(spec: SubscriptionSpec): boolean {
  return spec.schedulingStrategy === 'Dividing';
}

export function isDynamic(spec: SubscriptionSpec): boolean {
  return isDividing(spec) && spec.dividingScheduling?.type === 'Dynamic';
}

function scheduleStatic(
  spec: SubscriptionSpec,
  candidates: readonly ClusterInfo[],
  workloads: readonly Workload[],
): Schedule {
  const chosen = candidates.toSorted(byName);
  const weights = new Map(
    workloads.length === 0 ? [] : chosen.map((cluster) => [cluster.uid, weightOf(spec, cluster)]),
  );
  const divide = ({ total, previous }: Workload): Shares => divideReplicas(total, weights, previous);
  return {
    chosen,
    divisions: new Map(workloads.map((workload) => [workload.key, { shares: divide(workload), unplaced: 0 }])),
  };
}

function scheduleDynamic(
  spec: SubscriptionSpec,
  ranked: readonly ClusterInfo[],
  workloads: readonly Workload[],
  { placed, required }: { placed: ReadonlySet<string>; required: readonly ClusterInfo[] },
): Schedule {
  const { placement } = spec;
  const { strategy = 'Spread', minClusters = 0, maxClusters } = spec.dividingScheduling?.dynamicDividing ?? {};
  const candidates = ranked.slice(0, maxClusters);
  const uids = (clusters: readonly ClusterInfo[]): string[] => clusters.map(({ uid }) => uid);
  const tiers = placement && {
    tiers: Array.from({ length: (placement.preferred?.length ?? 0) + 1 }, (_, tier) =>
      uids(candidates.filter((cluster) => tierOf(placement, cluster) === tier)),
    ),
    required: uids(required),
  };
  const divisions = new Map(
    workloads.map((workload) => {
      const capacities = new Map(candidates.map((cluster) => [cluster.uid, workload.capacity(cluster)]));
      const division = { ...workload, capacities, strategy, minClusters };
      return [workload.key, divideByCapacity(tiers ? byTiers(division, tiers) : division)];
    }),
  );
  const used = candidates.filter(
    (cluster) => required.includes(cluster) || [...divisions.values()].some(({ shares }) => shares.get(cluster.uid)),
  );
  // Scaling to zero is no reason to take a workload's configuration away.
  const kept = candidates.filter(({ uid }) => placed.has(uid));
  const chosen = (used.length > 0 ? used : kept.length > 0 && workloads.length > 0 ? kept : candidates).toSorted(
    byName,
  );

  const unplaced = [...divisions.values()].reduce((sum, division) => sum + division.unplaced, 0);
  if (unplaced > 0)
    return {
      chosen,
      divisions,
      shortfall: {
        reason: 'InsufficientCapacity',
        message: `${unplaced} replicas fit in no cluster, and are pending.`,
      },
    };
  if (chosen.length >= minClusters) return { chosen, divisions };
  return {
    chosen,
    divisions,
    shortfall: {
      reason: 'TooFewClusters',
      message: `minClusters is ${minClusters}, but only ${chosen.length} can be used.`,
    },
  };
}

/** Whether some eligible clusters may be left unchosen, and so could stand in for one that fails. */
export function hasChoice(spec: SubscriptionSpec): boolean {
  return isDividing(spec) || spec.schedulingBySubGroup === true || spec.placement !== undefined;
}

/**
 * Picks among eligible clusters, and divides the workloads among them. `placed` are the clusters in use. They give way
 * to more preferred ones only if the spec `isEdited` since they were chosen.
 */
export function schedule(
  spec: SubscriptionSpec,
  eligible: readonly ClusterInfo[],
  workloads: readonly Workload[],
  placed: ReadonlySet<string>,
  isEdited = false,
): Schedule {
  if (eligible.length === 0)
    return {
      chosen: [],
      divisions: new Map(),
      shortfall: { reason: 'NoClusters', message: 'No cluster is eligible.' },
    };
  const dynamic = isDynamic(spec);
  const rooms = new Map(
    dynamic
      ? eligible.map((cluster) => [cluster, workloads.reduce((sum, workload) => sum + workload.capacity(cluster), 0)])
      : [],
  );
  const ranked =
    dynamic || spec.schedulingBySubGroup || spec.placement
      ? rank(spec, eligible, { placed, room: (cluster) => rooms.get(cluster) ?? 0 })
      : eligible;
  const { chosen, short } = spec.schedulingBySubGroup
    ? chooseSubGroups(spec, ranked)
    : { chosen: ranked, short: undefined };
  const overflows = dynamic && workloads.length > 0;
  const staying = isEdited && spec.placement?.preferred && !overflows ? new Set<string>() : placed;
  const spread: Spread = spec.placement
    ? spreadOver(spec.placement, chosen, { staying, overflows })
    : { chosen: [...chosen], required: [] };
  const result = dynamic
    ? scheduleDynamic(spec, spread.chosen, workloads, { placed, required: spread.required })
    : scheduleStatic(spec, spread.chosen, isDividing(spec) ? workloads : []);
  const message =
    short === undefined ? spread.unmet : `subscribers[${short}] has fewer eligible clusters than its minClusters.`;
  return message === undefined ? result : { ...result, shortfall: { reason: 'TooFewClusters', message } };
}
