import { describeKey, listSome, parseKey, type DeliveryStatus, type SubscriptionStatus } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import { byName } from '@umbra/placement';
import type { IndexedCluster } from '../index/clusters.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { cycleIn } from '../index/depends-on.js';
import type { Source } from '../index/source.js';
import { activeClusters } from '../index/targets.js';
import { countObjects } from '../revisions/checks.js';
import type { ClusterBinding, Ledger } from '../schema.js';
import { withProgress } from './conditions.js';
import { isUntried, rolledBack, rolledOut, rolloutOf } from './rollout-status.js';
import type { SourceProgress } from './source-progress.js';
import { unsentNamespaceNotes } from './unsent-namespaces.js';

const MAX_NOTES = 20;
const MAX_DIVIDED = 50;

/** The reasons whose messages are the hub's own, and say what is waited for. */
const TOLD = new Set(['Forbidden', 'WaitingForWave', 'WaitingForDependency', 'WaitingForPhase']);

type Inputs = {
  index: DeliveryIndex;
  source: Source;
  ledger: Ledger;
  progress: SourceProgress;
  deliveries: ReadonlyMap<IndexedCluster, DeliveryStatus>;
};

const no = (type: string, reason: string, message: string): Condition => ({ type, status: 'False', reason, message });
const conditionIn = (status: DeliveryStatus | undefined, type: string): Condition | undefined =>
  status?.conditions?.find((found) => found.type === type);

function namesIn({ index, ledger }: Inputs, ...states: ClusterBinding['state'][]): string[] {
  return Object.entries(ledger.seats)
    .flatMap(([uid, { state }]) => (states.includes(state) ? (index.clusters.get(uid)?.name ?? []) : []))
    .sort();
}

function scheduled(inputs: Inputs): Condition {
  const { source, ledger } = inputs;
  if (source.deleting)
    return no(
      'Scheduled',
      'Removing',
      `Waiting for ${listSome(namesIn(inputs, 'leaving'))} to confirm the removal. \`kubectl umbra abandon\` gives up on a cluster.`,
    );
  if (ledger.approval)
    return no(
      'Scheduled',
      'AwaitingApproval',
      `Removal from ${listSome(namesIn(inputs, 'awaiting'))} waits for \`kubectl umbra approve\`.`,
    );
  return ledger.shortfall
    ? { type: 'Scheduled', status: 'False', ...ledger.shortfall }
    : { type: 'Scheduled', status: 'True', reason: 'Scheduled' };
}

const isStuckIn = ({ problems }: SourceProgress, { uid }: IndexedCluster): boolean =>
  [...(problems.get(uid)?.values() ?? [])].some(({ stuck }) => stuck);

/** It names clusters, reasons and missing rights. What a cluster said is in its Delivery, for those with a Grant for it. */
function overClusters(
  { deliveries, progress, ledger }: Inputs,
  active: readonly IndexedCluster[],
  type: string,
): Condition {
  if (active.length === 0) return no(type, 'NoClusters', 'No cluster is chosen.');
  const behind = active.filter((cluster) => conditionIn(deliveries.get(cluster), type)?.status !== 'True');
  const stuck = behind.filter((cluster) => isStuckIn(progress, cluster));
  const [first] = stuck.length > 0 ? stuck : behind;
  if (!first) return { type, status: 'True', reason: type === 'Ready' ? 'Healthy' : type };
  const reason = conditionIn(deliveries.get(first), type)?.reason ?? 'Pending';
  const worst = first.downSince === undefined ? deliveries.get(first)?.problems?.[0] : undefined;
  const right = worst && TOLD.has(worst.reason) ? `: ${worst.message}` : '';
  const detail = `${first.name}: ${reason}${worst ? ` (${describeKey(worst.object)})` : ''}${right}`;
  const message = `Waiting for ${listSome(behind.map(({ name }) => name))}. ${detail}.`;
  return no(
    type,
    type === 'Ready' && stuck.length > 0 && ledger.rollout?.done === false ? 'RolloutHalted' : reason,
    message,
  );
}

/** What keeps a Subscription from being wholly applied, wherever it goes. */
function feedProblem({ index, source }: Inputs): Condition | undefined {
  const selection = index.selections.get(source.id);
  const missing = [...(selection?.missing ?? [])].flatMap(([key, via]) => (via === undefined ? key : []));
  const hubOnly = missing.filter((key) => index.templates.isHubOnly(key)).map(describeKey);
  if (hubOnly.length > 0)
    return no('Applied', 'FeedNotFound', `What is hub-only is never delivered: ${listSome(hubOnly)}.`);
  if (missing.length > 0) return no('Applied', 'FeedNotFound', `The hub has no ${listSome(missing.map(describeKey))}.`);
  const cycle = cycleIn(index, source.subscription);
  if (cycle) return no('Applied', 'DependencyCycle', `It depends on ${describeKey(cycle)}, which leads back to it.`);
  return countObjects(index, source.id) > 0
    ? undefined
    : no('Applied', 'NothingToSend', 'The feeds match no template.');
}

function notes({ index, source }: Inputs): string[] | undefined {
  const selection = index.selections.get(source.id);
  const missing = [...(selection?.missing ?? [])].flatMap(([key, via]) =>
    via === undefined ? [] : `${describeKey(via)} names ${describeKey(key)}, which is not on the hub`,
  );
  const removing = index.ledgers.removing(source.id);
  const pending =
    removing.size > 0 ? [`Not yet removed from every cluster: ${listSome([...removing].map(describeKey))}`] : [];
  const unsent = unsentNamespaceNotes(index, source.id);
  const all = [...pending, ...(selection?.ruleErrors.values() ?? []), ...missing, ...unsent].slice(0, MAX_NOTES);
  return all.length > 0 ? all : undefined;
}

function dividedReplicas(
  { index, source, progress }: Inputs,
  active: readonly IndexedCluster[],
): SubscriptionStatus['replicas'] {
  if (source.subscription.spec.schedulingStrategy !== 'Dividing' || progress.feeds.size === 0) return undefined;
  const divided = [...index.ledgers.entries(source.id)]
    .filter(([, { division, removeAt }]) => division && removeAt === undefined)
    .slice(0, MAX_DIVIDED);
  return Object.fromEntries(
    divided.map(([key, { apiVersion, division }]) => {
      const { kind, namespace, name } = parseKey(key);
      return [
        [apiVersion, kind, namespace, name].filter(Boolean).join('/'),
        active.map(({ uid }) => division?.shares[uid] ?? 0),
      ];
    }),
  );
}

export function subscriptionStatus(inputs: Inputs): SubscriptionStatus {
  const { index, source, ledger, progress, deliveries } = inputs;
  const binding = (cluster: IndexedCluster): string => `${cluster.namespace}/${cluster.name}`;
  const active = activeClusters(index, source.id).sort((a, b) => byName({ name: binding(a) }, { name: binding(b) }));
  const placed = scheduled(inputs);
  const problem = feedProblem(inputs);
  const applied = problem ?? overClusters(inputs, active, 'Applied');
  const undone = rolledBack(inputs);
  const obstacle = placed.status === 'True' ? (undone ? { ...undone, status: 'False' as const } : problem) : placed;
  const rollout = rolledOut(inputs);
  const isHalted = rollout?.reason === 'Halted' || rollout?.reason === 'Undone';
  const clustersReady = overClusters(inputs, active, 'Ready');
  // A failed check, or a missed deadline, shows in no Delivery.
  const halt =
    isHalted &&
    !active.some((cluster) => isStuckIn(progress, cluster)) &&
    no('Ready', 'RolloutHalted', rollout.message ?? '');
  const ready = obstacle ? { ...obstacle, type: 'Ready' } : halt || clustersReady;
  const { generation } = source.subscription.metadata;
  const count = (type: string): number =>
    active.filter((cluster) => conditionIn(deliveries.get(cluster), type)?.status === 'True').length;
  const replicas = [...progress.replicas.values()];
  const removingFrom = namesIn(inputs, 'leaving', 'retiring');
  const isStalled =
    undone !== undefined ||
    isHalted ||
    problem?.reason === 'DependencyCycle' ||
    placed.reason === 'Forbidden' ||
    active.some((cluster) => conditionIn(deliveries.get(cluster), 'Stalled'));
  const conditions = [
    ...withProgress([placed, applied, ready], isStalled && !isUntried(inputs)),
    ...[undone, rollout].flatMap((found) => found ?? []),
  ];
  return {
    observedGeneration: generation,
    conditions: conditions.map((condition) => ({ ...condition, observedGeneration: generation })),
    revision: index.histories.of(source.id).latest || undefined,
    rolledBackTo: ledger.rolledBackTo,
    rejectedRevisions: ledger.rejected,
    bindingClusters: active.map(binding),
    replicas: dividedReplicas(inputs, active),
    desiredReleases: active.length,
    completedReleases: count('Applied'),
    readyClusters: count('Ready'),
    objects: countObjects(index, source.id),
    desiredReplicas: replicas.reduce((sum, { desired }) => sum + desired, 0),
    readyReplicas: replicas.reduce((sum, workload) => sum + workload.ready, 0),
    aggregatedStatuses: [...progress.feeds].sort((a, b) => (a[0] < b[0] ? -1 : 1)).map(([, status]) => status),
    notes: notes(inputs),
    rollout: rolloutOf(inputs),
    waves: ledger.waves?.map(({ name, revision, status }) => ({ name, revision, ...status })),
    pendingRemoval:
      ledger.approval === undefined ? undefined : { clusters: namesIn(inputs, 'awaiting'), approval: ledger.approval },
    removingFrom: removingFrom.length > 0 ? removingFrom : undefined,
  };
}
