import { describeKey, listSome, parseKey, type DrainItem, type DrainPlan } from '@umbra/api';
import { eligibility, taintsOf } from '@umbra/placement';
import type { IndexedCluster } from '../index/clusters.js';
import type { Source } from '../index/source.js';
import { handsOver } from '../ledger/next-ledger.js';
import { place, type Placement } from '../ledger/place.js';
import { isReadyIn } from '../ledger/step.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';

function sourcesIn({ index }: DeliveryState, { uid }: IndexedCluster): Source[] {
  return [...index.ledgers.boundTo(uid)].flatMap((id) => index.source(id) ?? []);
}

const stays = ({ now }: DeliveryState, source: Source, cluster: IndexedCluster): boolean =>
  !source.deleting && eligibility(source.subscription.spec, cluster, { placed: true, now }).eligible;

/** How far a cluster is out of service, if at all. */
export function serviceOf(
  state: DeliveryState,
  cluster: IndexedCluster,
): 'Cordoned' | 'Draining' | 'Drained' | undefined {
  if (!cluster.drain) return cluster.record.value.object.spec.unschedulable ? 'Cordoned' : undefined;
  return sourcesIn(state, cluster).every((source) => stays(state, source, cluster)) ? 'Drained' : 'Draining';
}

/** The chosen clusters that are new to a source or get more of its replicas. */
function gaining({ index }: DeliveryState, source: Source, { chosen, divisions }: Placement): string[] {
  const seats = index.ledgers.get(source.id)?.seats ?? {};
  const entries = index.ledgers.entries(source.id);
  const gains = (uid: string): boolean =>
    [...divisions].some(([key, { shares }]) => (shares.get(uid) ?? 0) > (entries.get(key)?.division?.shares[uid] ?? 0));
  return chosen.filter(({ uid }) => !seats[uid] || seats[uid].state || gains(uid)).map(({ name }) => name);
}

function waitOf(state: DeliveryState, source: Source, cluster: IndexedCluster, placement: Placement): string {
  const previous = state.index.ledgers.get(source.id);
  const departure = previous?.seats[cluster.uid]?.state;
  if (departure === 'awaiting') return 'its removal waits for `kubectl umbra approve`';
  if (departure === 'retiring') {
    const unready = placement.chosen.filter((other) => !isReadyIn({ ...state, source, placement, previous }, [other]));
    if (unready.length > 0) return `it is not yet ready in ${listSome(unready.map(({ name }) => name))}`;
  }
  if (departure !== 'leaving') return 'the hub has yet to order its removal';
  if (cluster.downSince !== undefined) return 'the cluster is not Ready';
  for (const key of state.index.ledgers.entries(source.id).keys()) {
    const { removalObstacle, decision } = new ObjectStatus(state, key, cluster);
    const why = removalObstacle ?? decision.intents.find((intent) => intent.source === source)?.wait?.message;
    if (why) return `${describeKey(key)}: ${why}`;
  }
  return 'the cluster has yet to confirm the removal';
}

/** What draining a cluster would do to each Subscription that is in it, or what a drain still waits for. */
export function drainPlan(state: DeliveryState, cluster: IndexedCluster): DrainPlan {
  const { index } = state;
  const drain = cluster.drain ?? {};
  const drained = { ...cluster, drain, taints: taintsOf({ ...cluster.record.value.object.spec, drain }) };
  const fleet = [...index.clusters.all()].map((each) => (each.uid === cluster.uid ? drained : each));
  const itemOf = (source: Source): DrainItem => {
    const { namespace = '', name } = source.subscription.metadata;
    if (stays(state, source, drained)) return { namespace, name, outcome: 'Stay', clusters: [], notes: [] };
    const placement = place(state, source, fleet);
    const others = placement.chosen.map((other) => other.name);
    // Once the move has begun, the ledger no longer shows which clusters gained by it.
    const isUnderWay = index.ledgers.get(source.id)?.seats[cluster.uid]?.state === 'retiring';
    const to = !handsOver(source, placement, drained) ? [] : isUnderWay ? others : gaining(state, source, placement);
    const claims = [...index.ledgers.entries(source.id).keys()]
      .filter((key) => ['PersistentVolumeClaim', 'StatefulSet.apps'].includes(parseKey(key).groupKind))
      .map(describeKey);
    return {
      namespace,
      name,
      outcome: to.length > 0 ? 'Move' : others.length > 0 ? 'Remove' : 'Stop',
      clusters: (to.length > 0 ? to : others).toSorted(),
      notes: [
        ...(others.length > 0 && placement.shortfall ? [placement.shortfall.message] : []),
        ...(source.subscription.spec.conflictResolution === 'Adopt'
          ? ['What it adopted is released, and keeps running.']
          : []),
        ...(claims.length > 0 ? [`No data moves with ${listSome(claims)}.`] : []),
      ],
      waitsFor: cluster.drain && waitOf(state, source, cluster, placement),
    };
  };
  const sources = sourcesIn(state, cluster);
  const items = sources.filter(({ access }) => !access).map(itemOf);
  items.sort((a, b) => a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
  return { items, hasRoles: sources.length > items.length };
}
