import type { HubState } from '@umbra/access';
import { isAgentOutdated, keyOf, objectKey, VERSION, type SubscriptionStatus } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { AgentPresence } from '@umbra/controllers';
import { KIND, storedKey, type IndexedCluster } from '@umbra/delivery';
import type { Condition, User } from '@umbra/kube';
import type { TimeSlicer } from '@umbra/runtime';

export type FleetMetricsOptions = {
  state: () => HubState;
  presence: Pick<AgentPresence, 'isConnected'>;
  /** How often drift was put back, by the UID of a cluster or of a Subscription. */
  repairs: { peek(uid: string): number | undefined };
  slicer: TimeSlicer;
};

/** For each metric, its help and how to read it. An object for which that gives nothing has no such series. */
type Readings<T> = Record<string, [help: string, read: (subject: T) => number | boolean | undefined]>;

type ClusterFacts = IndexedCluster & { isConnected: boolean; repairs: number };
type SubscriptionFacts = { status: SubscriptionStatus; repairs: number };

const CLUSTER: Readings<ClusterFacts> = {
  ready: ['Its agent is connected, reaches its API server and takes orders.', (c) => c.downSince === undefined],
  connected: ['Its agent is connected to some replica.', (c) => c.isConnected],
  holding: ['Its agent waits for `kubectl umbra accept`.', (c) => c.status.hold !== undefined],
  cordoned: ['It is cordoned or drained.', (c) => Boolean(c.drain ?? c.record.value.object.spec.unschedulable)],
  frozen: ['It stays at its Revisions.', (c) => c.frozen],
  agent_outdated: ['Its agent is older than the hub.', (c) => isAgentOutdated(c.status, VERSION)],
  certificate_expiry_timestamp_seconds: [
    "When its agent's certificate ends.",
    ({ status: { certificateExpiresAt: at } }) => (at === undefined ? undefined : Date.parse(at) / 1000),
  ],
  drift_repairs_total: ['Objects that were put back, as reported to this replica.', (c) => c.repairs],
};

const condition = ({ status }: SubscriptionFacts, type: string): Partial<Condition> =>
  status.conditions?.find((found) => found.type === type) ?? {};
const reasonIn = (facts: SubscriptionFacts, type: string, reasons: string[]): boolean =>
  reasons.includes(condition(facts, type).reason ?? '');

const SUBSCRIPTION: Readings<SubscriptionFacts> = {
  ready: ['It is applied and healthy in all its clusters.', (s) => condition(s, 'Ready').status === 'True'],
  stalled: ['Waiting will not make it ready.', (s) => condition(s, 'Stalled').status === 'True'],
  waiting: [
    'It waits by design: for a soak, a window, an approval, or the end of a pause or a freeze.',
    (s) =>
      reasonIn(s, 'RolledOut', ['Soaking', 'WaitingForWindow', 'WaitingForApproval']) ||
      reasonIn(s, 'Ready', ['AwaitingApproval', 'Paused', 'Frozen']),
  ],
  rollout_stalled: [
    'Its rollout has halted, or was undone.',
    (s) => reasonIn(s, 'RolledOut', ['Halted', 'Undone']) || reasonIn(s, 'Ready', ['RolloutHalted']),
  ],
  pending_approvals: [
    'Waves and removals that wait for a person.',
    ({ status: { waves = [], pendingRemoval } }) =>
      waves.filter(({ next }) => next?.reason === 'WaitingForApproval').length + Number(pendingRemoval !== undefined),
  ],
  clusters: ['The clusters that are chosen for it.', (s) => s.status.desiredReleases ?? 0],
  ready_clusters: ['Those of them in which it is ready.', (s) => s.status.readyClusters ?? 0],
  drift_repairs_total: ['Objects that were put back, as reported to this replica.', (s) => s.repairs],
};

/**
 * One caller's series for one kind, in Prometheus' text format. They are written here and not by prom-client, whose
 * registry is the same for every caller and is rendered in one step.
 */
class Series<T> {
  readonly #metrics: { name: string; read: Readings<T>[string][1]; lines: string[] }[];

  constructor(kind: string, readings: Readings<T>) {
    this.#metrics = Object.entries(readings).map(([suffix, [help, read]]) => {
      const name = `umbra_hub_${kind}_${suffix}`;
      const type = suffix.endsWith('_total') ? 'counter' : 'gauge';
      return { name, read, lines: [`\n# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`] };
    });
  }

  add(labels: Record<string, string>, subject: T): void {
    const pairs = Object.entries(labels).map(([key, value]) => `${key}="${escaped(value)}"`);
    for (const { name, read, lines } of this.#metrics) {
      const value = read(subject);
      if (value !== undefined) lines.push(`${name}{${pairs.join()}} ${Number(value)}\n`);
    }
  }

  toString(): string {
    return this.#metrics.map(({ lines }) => lines.join('')).join('');
  }
}

const escaped = (value: string): string => value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');

/** The health of each cluster and Subscription that a user may read. No series is about a pair of them. */
export async function fleetMetrics(
  { state, presence, repairs, slicer }: FleetMetricsOptions,
  user: User,
): Promise<string> {
  const { index, rights } = state();
  const [clusters, subscriptions] = [new Series('cluster', CLUSTER), new Series('subscription', SUBSCRIPTION)];
  await slicer.each([...index.clusters.all()], (cluster) => {
    const { uid, name } = cluster;
    if (!rights.mayRead(user, objectKey(KIND.cluster, '', name)) && !rights.reaches(user, { cluster })) return;
    const isConnected = presence.isConnected(uid);
    clusters.add({ cluster: name }, { ...cluster, isConnected, repairs: repairs.peek(uid) ?? 0 });
  });
  await slicer.each([...index.sources()], (source) => {
    const key = keyOf(source.subscription);
    if (source.access || !rights.mayRead(user, key)) return;
    const { namespace = '', name } = source.subscription.metadata;
    const status = (index.stored.get<ObjectRecord>(storedKey(key))?.value.observed?.status ?? {}) as SubscriptionStatus;
    subscriptions.add({ namespace, subscription: name }, { status, repairs: repairs.peek(source.id) ?? 0 });
  });
  return clusters.toString() + subscriptions.toString();
}
