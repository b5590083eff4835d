import { listSome, type ObjectKey, type Room } from '@umbra/api';
import { numberAt, podRequests } from '@umbra/interpreter';
import type { KubeObject } from '@umbra/kube';
import {
  decideFailover,
  eligibility,
  hasChoice,
  isDividing,
  isDynamic,
  replicasThatFit,
  schedule,
  type ClusterInfo,
  type Schedule,
  type Workload,
} from '@umbra/placement';
import type { IndexedCluster } from '../index/clusters.js';
import type { Source } from '../index/source.js';
import { reportOf } from '../orders/outcome.js';
import { capacityKey, type Capacity, type Ledger, type Shares } from '../schema.js';
import type { DeliveryState } from '../state.js';

export type Placement = Schedule & {
  eligible: Set<string>;
  failedOver: string[];
  /** When time alone will change it. */
  nextAt?: number;
};

/** One version of a template as the scheduler sees it, if it has replicas. `division` is how they are divided so far. */
export function workloadOf(
  { index }: DeliveryState,
  source: Source,
  { key, object, division }: { key: ObjectKey; object: KubeObject | undefined; division: Shares | undefined },
): Workload | undefined {
  const total = object && index.interpreters.replicas(object);
  if (!object || total === undefined) return undefined;
  const settled = index.ledgers.get(source.id)?.basis === source.changedAt;
  const previous = new Map(Object.entries(division?.shares ?? {}));
  const [podSpec] = index.interpreters.podSpecs(object);
  const replica: Room = podSpec ? podRequests(podSpec) : { cpu: 0, memory: 0, pods: 1 };
  const capacity = (cluster: ClusterInfo): number => {
    const free = replicasThatFit(index.stored.get<Capacity>(capacityKey(cluster.uid))?.value.nodes ?? [], replica);
    const share = previous.get(cluster.uid) ?? 0;
    if (share === 0) return free;
    const live = index.readings.of(reportOf(index, key, cluster))?.live;
    const running = Math.min(share, numberAt(live, 'status.readyReplicas'));
    // Replicas that were given room keep it, though reports of free room and of readiness arrive at different times.
    return settled && division?.unplaced === 0 ? Math.max(share, free + running) : free + running;
  };
  return { key, total, previous, capacity };
}

function failOver(
  { index, now }: DeliveryState,
  source: Source,
  eligible: readonly IndexedCluster[],
  ledger: Ledger | undefined,
): Pick<Placement, 'failedOver' | 'nextAt' | 'shortfall'> {
  const { spec } = source.subscription;
  if (!spec.failover || !hasChoice(spec)) return { failedOver: [] };
  const since = new Map(
    [...index.clusters.all()].flatMap(({ uid, downSince }) =>
      downSince === undefined ? [] : [[uid, downSince] as const],
    ),
  );
  const { failed, paused, nextAt } = decideFailover(
    eligible.map(({ uid }) => uid),
    { since, fleetSize: index.clusters.size },
    { afterMs: spec.failover.afterSeconds * 1000, now },
  );
  // A cluster that returns before its copies are given up is taken back.
  const remembered = (ledger?.failedOver ?? []).filter((uid) => {
    if (since.has(uid)) return true;
    return ledger?.basis === source.changedAt && ledger.seats[uid]?.state !== 'retiring';
  });
  const out = new Set([...failed, ...remembered]);
  const isUp = ({ uid }: IndexedCluster): boolean => !since.has(uid);
  // With nowhere else to go, a cluster that has returned is used again, and failing that nothing moves.
  const spare = eligible.some((cluster) => isUp(cluster) && !out.has(cluster.uid));
  const failedOver = eligible.filter(
    (cluster) =>
      out.has(cluster.uid) &&
      (spare ||
        (!isUp(cluster) && (eligible.some(isUp) || !ledger?.seats[cluster.uid] || ledger.seats[cluster.uid]?.state))),
  );
  const names = listSome(paused.filter((uid) => !out.has(uid)).map((uid) => index.clusters.get(uid)?.name ?? uid));
  const shortfall = names
    ? { reason: 'FailoverPaused', message: `Too many clusters were lost at once to fail over ${names}.` }
    : undefined;
  return { failedOver: failedOver.map(({ uid }) => uid), nextAt, shortfall };
}

/** Where a source's objects should be now, and how its replicas divide. A plan can pass other `clusters`. */
export function place(
  state: DeliveryState,
  source: Source,
  clusters: Iterable<IndexedCluster> = state.index.clusters.all(),
): Placement {
  const { index, now } = state;
  const rights = state.rights.about(source);
  if (source.deleting) return { chosen: [], divisions: new Map(), eligible: new Set(), failedOver: [] };
  const { spec } = source.subscription;
  const ledger = index.ledgers.get(source.id);
  const placed = new Set(
    Object.entries(ledger?.seats ?? {}).flatMap(([uid, binding]) => (binding.state === 'leaving' ? [] : [uid])),
  );

  const eligible: IndexedCluster[] = [];
  const barred: string[] = [];
  let nextAt = Infinity;
  for (const cluster of clusters) {
    const verdict = eligibility(spec, cluster, { placed: placed.has(cluster.uid), now });
    if (!verdict.eligible) continue;
    nextAt = Math.min(nextAt, verdict.until ?? Infinity);
    if (placed.has(cluster.uid) || rights.reaches(source.owner, { cluster })) eligible.push(cluster);
    else barred.push(cluster.name);
  }

  const failover = failOver(state, source, eligible, ledger);
  const out = new Set(failover.failedOver);
  const candidates = eligible.filter(({ uid }) => !out.has(uid));
  const unmeasured =
    isDynamic(spec) &&
    candidates.some(({ uid, downSince }) => downSince === undefined && !index.stored.get(capacityKey(uid)));
  const wanted = isDividing(spec) ? [...(index.selections.get(source.id)?.wanted.keys() ?? [])] : [];
  const workloads = wanted.flatMap((key) => {
    const { division } = index.ledgers.entries(source.id).get(key) ?? {};
    return workloadOf(state, source, { key, object: index.templates.get(key)?.object, division }) ?? [];
  });
  const result: Schedule =
    unmeasured && placed.size === 0
      ? {
          chosen: [],
          divisions: new Map(),
          shortfall: { reason: 'WaitingForCapacity', message: 'Clusters have yet to report their free capacity.' },
        }
      : schedule(spec, candidates, workloads, placed, ledger?.basis !== source.changedAt);

  const forbidden =
    barred.length > 0
      ? { reason: 'Forbidden', message: `${source.owner.name} has no Grant for ${listSome(barred.sort())}.` }
      : undefined;
  nextAt = Math.min(nextAt, failover.nextAt ?? Infinity);
  return {
    ...result,
    shortfall: forbidden ?? failover.shortfall ?? result.shortfall,
    eligible: new Set(eligible.map(({ uid }) => uid)),
    failedOver: failover.failedOver,
    nextAt: nextAt === Infinity ? undefined : nextAt,
  };
}
