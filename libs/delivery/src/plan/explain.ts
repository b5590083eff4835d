import { describeKey, parseKey, type Explanation, type ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import { byName, eligibility } from '@umbra/placement';
import { isOnlyForCharts } from '../charts/inputs.js';
import type { IndexedCluster } from '../index/clusters.js';
import { describeSource, type Source } from '../index/source.js';
import { assess } from '../orders/assess.js';
import { caseOf } from '../orders/intent.js';
import { PAUSED } from '../orders/outcome.js';
import { Head } from '../revisions/snapshot.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus } from '../status/object-status.js';
import { describeWaiting, waitingOverrides } from './waiting-overrides.js';

type Finding = Explanation['clusters'][number]['findings'][number];

const READY: Finding = { reason: 'Ready', message: 'it is applied and healthy' };
const FOR_CHECK: Finding = {
  reason: 'ForCheck',
  message: "only a check needs it, and that runs in its own wave's clusters, under a name of its own",
};

const FOR_CHART: Finding = { reason: 'ForChart', message: 'a HelmChart takes values from it, and it is not sent' };

function whyNotChosen(
  { index, rights, now }: DeliveryState,
  { id, subscription: { spec }, owner, deleting }: Source,
  cluster: IndexedCluster,
): Finding {
  const ledger = index.ledgers.get(id);
  if (deleting) return { reason: 'Removing', message: 'the Subscription is being deleted' };
  const verdict = eligibility(spec, cluster, { placed: ledger?.seats[cluster.uid] !== undefined, now });
  if (!verdict.eligible) return { reason: verdict.reason, message: verdict.message };
  if (!rights.reaches(owner, { cluster }))
    return { reason: 'Forbidden', message: `its owner, ${owner.name}, has no Grant for the cluster` };
  if (ledger?.failedOver?.includes(cluster.uid))
    return {
      reason: 'FailedOver',
      message: 'the cluster was unreachable, and is not chosen again until the Subscription changes',
    };
  return {
    reason: 'NotChosen',
    message: ledger?.shortfall?.message ?? 'other clusters were chosen, by capacity, by subgroup or by spec.placement',
  };
}

function overrideFindings(state: DeliveryState, source: Source, key: ObjectKey, cluster: IndexedCluster): Finding[] {
  const context = caseOf(state, source, key, cluster);
  const variation = context && assess(context, context.head)?.variation;
  if (!variation) return [];
  return [
    ...variation.overrides.map(({ name }, at, all) => ({
      reason: 'Overridden',
      message: `${name} applies${all.length > 1 ? ` (${at + 1} of ${all.length})` : ''}`,
    })),
    ...waitingOverrides(state.index, key, variation).map((record) => ({
      reason: 'OverrideWaits',
      message: describeWaiting(record),
    })),
  ];
}

function findingsIn(
  state: DeliveryState,
  key: ObjectKey,
  sources: readonly Source[],
  cluster: IndexedCluster,
  detailed: boolean,
): Finding[] {
  if (state.index.templates.isHubOnly(key))
    return [{ reason: 'HubOnly', message: `${describeKey(key)} is hub-only, and is never delivered` }];
  if (sources.length === 0)
    return [{ reason: 'NoSubscription', message: `no Subscription has ${describeKey(key)} as a feed or a dependency` }];
  const { index } = state;
  const status = new ObjectStatus(state, key, cluster);
  const findings = sources.flatMap((source): Finding[] => {
    const subscription = describeSource(source);
    const intent = status.decision.intents.find((found) => found.source.id === source.id);
    const binding = index.ledgers.get(source.id)?.seats[cluster.uid];
    const wanted = !source.deleting && index.selections.get(source.id)?.wanted.has(key);
    if (!binding || binding.state || !wanted) {
      const cause =
        wanted || source.deleting
          ? whyNotChosen(state, source, cluster)
          : { reason: 'NotWanted', message: 'it is no longer a feed or a dependency' };
      const wait = intent?.action === 'remove' ? status.decision.obstacle : intent?.wait;
      const findings = [cause, ...(wait ? [{ reason: wait.reason, message: wait.message }] : [])];
      return findings.map((finding) => ({ subscription, ...finding }));
    }
    const { reason, message } =
      status.problemFor(source.id) ??
      (intent?.isForCheck && intent.action !== 'apply'
        ? FOR_CHECK
        : isOnlyForCharts(new Head(state.index, source), key)
          ? FOR_CHART
          : READY);
    const paused = intent?.say === 'pause' && reason !== 'Paused' ? [{ subscription, ...PAUSED }] : [];
    const isPlain = [READY, FOR_CHECK, FOR_CHART].some((plain) => plain.reason === reason) || reason === 'Forbidden';
    return [
      {
        subscription,
        reason,
        message: detailed || isPlain ? message : 'the detail needs a Grant for the cluster',
      },
      ...paused,
    ];
  });
  const { ruling } = status.decision;
  if (!ruling) return findings;
  const offline =
    cluster.downSince === undefined
      ? []
      : [
          {
            reason: 'ClusterNotReady',
            message: `the Cluster has not been Ready since ${new Date(cluster.downSince).toISOString()}`,
          },
        ];
  return [...findings, ...offline, ...(detailed ? overrideFindings(state, ruling.source, key, cluster) : [])];
}

/** The clusters whose agents create a Namespace, feed or not, because objects in it are sent there. */
function clustersImplying({ index: { templates, ledgers } }: DeliveryState, key: ObjectKey): Set<string> {
  const { groupKind, name } = parseKey(key);
  const inside = groupKind === 'Namespace' ? templates.keysIn(name) : [];
  const senders = new Set(inside.flatMap((each) => [...ledgers.holding(each)]));
  return new Set([...senders].flatMap((id) => ledgers.clusters(id)));
}

const IMPLIED: Finding = {
  reason: 'Implied',
  message: 'no Subscription sends it, but objects in it are sent, so the agent creates it if it is missing',
};

/** Each cluster's part is worked out when it is called for, so that a large fleet's can be spread over many turns. */
export type Explaining = Omit<Explanation, 'clusters'> & { clusters: (() => Explanation['clusters'][number])[] };

/** Why a template is, or is not, in each cluster that the caller has a Grant for or that it is sent to. */
export function explain(state: DeliveryState, key: ObjectKey, user: User): Explaining {
  const { index, rights } = state;
  const wanting = index.selections.wanting(key);
  const sources = [...new Set([...wanting, ...index.ledgers.holding(key)])].flatMap((id) => index.source(id) ?? []);
  const clusters = [...index.clusters.all()].filter(
    (cluster) => rights.reaches(user, { cluster }) || index.ledgers.covering(key, cluster.uid).length > 0,
  );
  const implying = clustersImplying(state, key);
  return {
    clusters: clusters.sort(byName).map((cluster) => () => {
      const findings = findingsIn(state, key, sources, cluster, rights.mayRead(user, key, cluster));
      const isImplied = implying.has(cluster.uid) && index.ledgers.covering(key, cluster.uid).length === 0;
      return {
        cluster: cluster.name,
        findings: isImplied ? [IMPLIED, ...(sources.length > 0 ? findings : [])] : findings,
      };
    }),
    dependencies: [...new Set(wanting.flatMap((id) => index.selections.get(id)?.dependenciesOf(key) ?? []))],
  };
}
