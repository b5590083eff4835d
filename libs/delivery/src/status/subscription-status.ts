import { describeKey, listSome, parseKey, type DeliveryStatus, type SubscriptionStatus } from '@umbra/api';
import { countClusters, listClusters } from '@umbra/interpreter';
import type { Condition } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { cycleIn } from '../index/depends-on.js';
import type { Source } from '../index/source.js';
import { countObjects } from '../revisions/checks.js';
import type { ClusterBinding, Ledger } from '../schema.js';
import { boundClusters } from './bound-clusters.js';
import { withProgress } from './conditions.js';
import type { FeedTotals } from './feed-totals.js';
import { isUntried, rolledBack, rolledOut, rolloutOf } from './rollout-status.js';
import type { DeliverySummary } from './source-progress.js';
import { named, type Group } from './tally.js';
import { unsentNamespaceNotes } from './unsent-namespaces.js';

const MAX_NOTES = 20;
const MAX_DIVIDED = 50;

/** The reasons whose messages are the hub's own, and say what is waited for. */
const TOLD = new Set(['Forbidden', 'WaitingForWave', 'WaitingForDependency', 'WaitingForPhase']);

type Inputs = {
  index: DeliveryIndex;
  source: Source;
  ledger: Ledger;
  totals: FeedTotals;
  /** The clusters that it sends to, by how their Deliveries stand. */
  active: readonly Group<DeliverySummary>[];
  /** The status of the Delivery to a cluster that it sends to. */
  deliveryTo: (cluster: IndexedCluster) => DeliveryStatus;
};

const no = (type: string, reason: string, message: string): Condition => ({ type, status: 'False', reason, message });
const conditionIn = (status: DeliveryStatus | undefined, type: string): Condition | undefined =>
  status?.conditions?.find((found) => found.type === type);

function namesIn({ index, source, ledger }: Inputs, ...states: ClusterBinding['state'][]): string[] {
  return boundClusters(index, source, ledger).departing.flatMap(({ name, state }) =>
    states.includes(state) ? name : [],
  );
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

/** It names clusters, reasons and missing rights. What a cluster said is in its Delivery, for those with a Grant for it. */
function overClusters({ index, active, deliveryTo, ledger }: Inputs, type: 'Applied' | 'Ready'): Condition {
  if (active.length === 0) return no(type, 'NoClusters', 'No cluster is chosen.');
  const behind = active.filter(({ state }) => !state[type]);
  if (behind.length === 0) return { type, status: 'True', reason: type === 'Ready' ? 'Healthy' : type };
  const stuck = behind.filter(({ state }) => state.isStuck);
  const first = index.clusters.get((stuck[0] ?? behind[0])?.first[0]?.uid ?? '');
  if (!first) return no(type, 'Pending', 'A cluster has just been deleted.');
  const delivery = deliveryTo(first);
  const reason = conditionIn(delivery, type)?.reason ?? 'Pending';
  const worst = first.downSince === undefined ? delivery.problems?.[0] : undefined;
  const right = worst && TOLD.has(worst.reason) ? `: ${worst.message}` : '';
  const detail = `${first.name}: ${reason}${worst ? ` (${describeKey(worst.object)})` : ''}${right}`;
  const message = `Waiting for ${listClusters(behind.map(named))}. ${detail}.`;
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
    removing.size > 0 ? [`Not yet removed from every cluster: ${listSome([...removing].sort().map(describeKey))}`] : [];
  const unsent = unsentNamespaceNotes(index, source.id);
  const all = [...pending, ...(selection?.ruleErrors.values() ?? []), ...missing, ...unsent].slice(0, MAX_NOTES);
  return all.length > 0 ? all : undefined;
}

function dividedReplicas({ index, source, totals }: Inputs, uids: readonly string[]): SubscriptionStatus['replicas'] {
  if (source.subscription.spec.schedulingStrategy !== 'Dividing' || totals.feeds.size === 0) return undefined;
  const divided = [...index.ledgers.entries(source.id)]
    .filter(([, { division, removeAt }]) => division && removeAt === undefined)
    .slice(0, MAX_DIVIDED);
  return Object.fromEntries(
    divided.map(([key, { apiVersion, division }]) => {
      const { kind, namespace, name } = parseKey(key);
      return [
        [apiVersion, kind, namespace, name].filter(Boolean).join('/'),
        uids.map((uid) => division?.shares[uid] ?? 0),
      ];
    }),
  );
}

export function subscriptionStatus(inputs: Inputs): SubscriptionStatus {
  const { index, source, ledger, totals, active } = inputs;
  const { uids, bindings } = boundClusters(index, source, ledger);
  const count = (type: keyof DeliverySummary): number => countClusters(active.filter(({ state }) => state[type]));
  const placed = scheduled(inputs);
  const problem = feedProblem(inputs);
  const applied = problem ?? overClusters(inputs, 'Applied');
  const undone = rolledBack(inputs);
  const obstacle = placed.status === 'True' ? (undone ? { ...undone, status: 'False' as const } : problem) : placed;
  const rollout = rolledOut(inputs);
  const isHalted = rollout?.reason === 'Halted' || rollout?.reason === 'Undone';
  const clustersReady = overClusters(inputs, 'Ready');
  // A failed check, or a missed deadline, shows in no Delivery.
  const halt = isHalted && count('isStuck') === 0 && no('Ready', 'RolloutHalted', rollout.message ?? '');
  const ready = obstacle ? { ...obstacle, type: 'Ready' } : halt || clustersReady;
  const { generation } = source.subscription.metadata;
  const replicas = [...totals.replicas.values()];
  const removingFrom = namesIn(inputs, 'leaving', 'retiring');
  const isStalled =
    undone !== undefined ||
    isHalted ||
    problem?.reason === 'DependencyCycle' ||
    placed.reason === 'Forbidden' ||
    count('Stalled') > 0;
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
    bindingClusters: bindings,
    replicas: dividedReplicas(inputs, uids),
    desiredReleases: uids.length,
    completedReleases: count('Applied'),
    readyClusters: count('Ready'),
    objects: countObjects(index, source.id),
    desiredReplicas: replicas.reduce((sum, { desired }) => sum + desired, 0),
    readyReplicas: replicas.reduce((sum, workload) => sum + workload.ready, 0),
    aggregatedStatuses: [...totals.feeds].sort((a, b) => (a[0] < b[0] ? -1 : 1)).map(([, status]) => status),
    notes: notes(inputs),
    rollout: rolloutOf(inputs),
    waves: ledger.waves?.map(({ name, revision, status }) => ({ name, revision, ...status })),
    pendingRemoval:
      ledger.approval === undefined ? undefined : { clusters: namesIn(inputs, 'awaiting'), approval: ledger.approval },
    removingFrom: removingFrom.length > 0 ? removingFrom : undefined,
  };
}
