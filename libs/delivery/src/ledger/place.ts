import { listSome, type ObjectKey, type Room } from '@umbra/api';
import { numberAt, podRequests } from '@umbra/interpreter';
import {
  decideFailover,
  eligibility,
  isDividing,
  isDynamic,
  replicasThatFit,
  schedule,
  type Member,
  type Schedule,
  type Workload,
} from '@umbra/placement';
import { Standing } from '../status/object-status.js';
import type { FleetCluster } from '../index/clusters.js';
import type { Model } from '../index/indexer.js';
import type { Sender } from '../index/source.js';
import { capacityKey, type Capacity, type Ledger } from '../schema.js';

export type Placement = Schedule & {
  eligible: Set<string>;
  failedOver: string[];
  /** When time alone will change it. */
  nextAt?: number;
};

function workloadOf(model: Model, sender: Sender, key: ObjectKey, settled: boolean): Workload | [] {
  const object = model.templates.get(key)?.object;
  const total = object && model.interpreters.replicas(object);
  if (!object || total === undefined) return [];
  const division = model.ledgers.entries(sender.id).get(key)?.division;
  const previous = new Map(Object.entries(division?.shares ?? {}));
  const [podSpec] = model.interpreters.podSpecs(object);
  const replica: Room = podSpec ? podRequests(podSpec) : { cpu: 0, memory: 0, pods: 1 };
  const capacity = (cluster: Member): number => {
    const free = replicasThatFit(model.records.get<Capacity>(capacityKey(cluster.uid))?.value.nodes ?? [], replica);
    const share = previous.get(cluster.uid) ?? 0;
    if (share === 0) return free;
    const running = Math.min(share, numberAt(new Standing(model, key, cluster).target.live, 'status.readyReplicas'));
    // Replicas that were given room keep it, though reports of free room and of readiness arrive at different times.
    return settled && division?.unplaced === 0 ? Math.max(share, free + running) : free + running;
  };
  return { key, total, previous, capacity };
}

function failOver(
  model: Model,
  sender: Sender,
  eligible: readonly FleetCluster[],
  ledger: Ledger | undefined,
  now: number,
): Pick<Placement, 'failedOver' | 'nextAt' | 'shortfall'> {
  const { spec } = sender.subscription;
  if (!spec.failover || !(isDividing(spec) || spec.schedulingBySubGroup)) return { failedOver: [] };
  const since = new Map(
    [...model.clusters.all()].flatMap(({ uid, downSince }) =>
      downSince === undefined ? [] : [[uid, downSince] as const],
    ),
  );
  const { failed, paused, nextAt } = decideFailover(
    eligible.map(({ uid }) => uid),
    { since, fleetSize: model.clusters.size },
    { afterMs: spec.failover.afterSeconds * 1000, now },
  );
  // A cluster that returns before its copies are given up is taken back.
  const remembered = (ledger?.failedOver ?? []).filter((uid) => {
    if (since.has(uid)) return true;
    return ledger?.basis === sender.changedAt && ledger.seats[uid]?.state !== 'retiring';
  });
  const out = new Set([...failed, ...remembered]);
  const isUp = ({ uid }: FleetCluster): boolean => !since.has(uid);
  // With nowhere else to go, a cluster that has returned is used again, and failing that nothing moves.
  const spare = eligible.some((cluster) => isUp(cluster) && !out.has(cluster.uid));
  const failedOver = eligible.filter(
    (cluster) =>
      out.has(cluster.uid) &&
      (spare ||
        (!isUp(cluster) && (eligible.some(isUp) || !ledger?.seats[cluster.uid] || ledger.seats[cluster.uid]?.state))),
  );
  const names = listSome(paused.filter((uid) => !out.has(uid)).map((uid) => model.clusters.get(uid)?.name ?? uid));
  const shortfall = names
    ? { reason: 'FailoverPaused', message: `Too many clusters were lost at once to fail over ${names}.` }
    : undefined;
  return { failedOver: failedOver.map(({ uid }) => uid), nextAt, shortfall };
}

/** Where a sender's objects should be now, and how its replicas divide. */
export function place(model: Model, sender: Sender, now: number): Placement {
  if (sender.deleting) return { chosen: [], divisions: new Map(), eligible: new Set(), failedOver: [] };
  const { spec } = sender.subscription;
  const ledger = model.ledgers.get(sender.id);
  const placed = new Set(
    Object.entries(ledger?.seats ?? {}).flatMap(([uid, { state }]) => (state === 'leaving' ? [] : [uid])),
  );

  const eligible: FleetCluster[] = [];
  const barred: string[] = [];
  let nextAt = Infinity;
  for (const cluster of model.clusters.all()) {
    const verdict = eligibility(spec, cluster, { placed: placed.has(cluster.uid), now });
    if (!verdict.eligible) continue;
    nextAt = Math.min(nextAt, verdict.until ?? Infinity);
    if (placed.has(cluster.uid) || model.authorizer.reaches(sender.owner, { cluster })) eligible.push(cluster);
    else barred.push(cluster.name);
  }

  const failover = failOver(model, sender, eligible, ledger, now);
  const out = new Set(failover.failedOver);
  const candidates = eligible.filter(({ uid }) => !out.has(uid));
  const unmeasured =
    isDynamic(spec) &&
    candidates.some(({ uid, downSince }) => downSince === undefined && !model.records.get(capacityKey(uid)));
  const wanted = isDividing(spec) ? [...(model.selections.get(sender.id)?.wanted.keys() ?? [])] : [];
  const workloads = wanted.flatMap((key) => workloadOf(model, sender, key, ledger?.basis === sender.changedAt));
  const result: Schedule =
    unmeasured && placed.size === 0
      ? {
          chosen: [],
          divisions: new Map(),
          shortfall: { reason: 'WaitingForCapacity', message: 'Clusters have yet to report their free capacity.' },
        }
      : schedule(spec, candidates, workloads, placed);

  const forbidden =
    barred.length > 0
      ? { reason: 'Forbidden', message: `${sender.owner.name} has no Grant for ${listSome(barred.sort())}.` }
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
