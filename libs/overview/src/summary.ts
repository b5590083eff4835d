import { describeKey, LABEL, listSome, type Cluster, type Subscription } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { conditionOf } from './kinds.js';
import { groupByProgress, type ClusterGroup } from './revision-progress.js';

export interface Row {
  name: string;
  ready: boolean;
  /** What is the matter, or under way. */
  note: string;
}

export interface Summary {
  clusters: (Row & { version: string; nodes: number; readyNodes: number })[];
  subscriptions: (Row & {
    clusters: number;
    readyClusters: number;
    replicas: number;
    readyReplicas: number;
    revisions: ClusterGroup[];
    cause?: string;
  })[];
}

/** The Subscription's own note says all that there is to say of these. */
const SELF_EVIDENT = ['Pending', 'WaitingForWave', 'Paused', 'RolledBack', 'Forbidden'];

/** What needs attention comes first. */
export function summarize(clusters: Cluster[], subscriptions: Subscription[], deliveries: Delivery[] = []): Summary {
  const byOwner = new Map<string | undefined, Delivery[]>(subscriptions.map(({ metadata }) => [metadata.uid, []]));
  for (const delivery of deliveries) byOwner.get(delivery.metadata.labels?.[LABEL.subscription])?.push(delivery);
  const byUrgency = (a: Row, b: Row): number =>
    Number(a.ready) - Number(b.ready) || Number(!a.note) - Number(!b.note) || a.name.localeCompare(b.name);
  return {
    clusters: clusters.map(clusterRow).sort(byUrgency),
    subscriptions: subscriptions
      .map((each) => subscriptionRow(each, byOwner.get(each.metadata.uid) ?? []))
      .sort(byUrgency),
  };
}

/** What a cluster has said. The hub leaves it out for a cluster in which the user has no rights. */
export function causeIn(deliveries: Delivery[]): string | undefined {
  return deliveries.flatMap(({ spec, status }) =>
    (status?.problems ?? []).flatMap(({ object, reason, message }) =>
      message && !SELF_EVIDENT.includes(reason) ? `${spec.cluster}: ${describeKey(object)}: ${message}` : [],
    ),
  )[0];
}

function clusterRow(cluster: Cluster): Summary['clusters'][number] {
  const { kubernetesVersion: version = '', nodes = 0, readyNodes = 0, hold, missingAbilities } = cluster.status ?? {};
  const { ready, note } = readinessOf(cluster);
  const frozen = cluster.status?.frozen ? 'frozen by its operator' : cluster.spec.frozen && 'frozen';
  const lacks = missingAbilities ? `its agent lacks ${listSome(missingAbilities.map(({ name }) => name))}` : '';
  return {
    name: cluster.metadata.name,
    ready,
    version,
    nodes,
    readyNodes,
    note: [frozen, hold ? 'holding: see `kubectl umbra accept`' : note || lacks].filter(Boolean).join('; '),
  };
}

function subscriptionRow(subscription: Subscription, deliveries: Delivery[]): Summary['subscriptions'][number] {
  const { metadata, spec, status = {} } = subscription;
  const { ready, note } = readinessOf(subscription);
  const readySaysSo = conditionOf(subscription, 'Ready')?.reason === 'AwaitingApproval';
  const notes = [
    metadata.deletionTimestamp && 'being deleted',
    status.pendingRemoval && !readySaysSo && 'a removal waits for `kubectl umbra approve`',
    spec.paused ? 'paused' : spec.pausedClusters?.length && `paused in ${spec.pausedClusters.join(', ')}`,
    status.rollout && !status.rollout.done && `wave ${status.rollout.wave} of ${status.rollout.waves}`,
    note,
  ];
  return {
    name: `${metadata.namespace}/${metadata.name}`,
    ready,
    clusters: status.desiredReleases ?? 0,
    readyClusters: status.readyClusters ?? 0,
    replicas: status.desiredReplicas ?? 0,
    readyReplicas: status.readyReplicas ?? 0,
    revisions: groupByProgress(deliveries),
    cause: ready ? undefined : causeIn(deliveries),
    note: notes.filter(Boolean).join('; '),
  };
}

function readinessOf(object: Cluster | Subscription): Omit<Row, 'name'> {
  const condition = conditionOf(object, 'Ready');
  const ready = condition?.status === 'True';
  return { ready, note: ready ? '' : (condition?.message ?? condition?.reason ?? 'no status yet') };
}
