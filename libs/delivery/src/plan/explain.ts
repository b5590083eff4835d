import { describeKey, type Explanation, type ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import { byName, eligibility } from '@umbra/placement';
import { mayRead } from '../../../access/src/fleet-rights.js';
import { overridesFor } from '../orders/intent.js';
import { Standing } from '../status/object-status.js';
import type { FleetCluster } from '../index/clusters.js';
import type { Model } from '../index/indexer.js';
import { describeOverride, targets } from '../index/overrides.js';
import { describeSender, type Sender } from '../index/source.js';

type Finding = Explanation['clusters'][number]['findings'][number];

function whyNotChosen(
  model: Model,
  { id, subscription: { spec }, owner, deleting }: Sender,
  cluster: FleetCluster,
): Finding {
  const ledger = model.ledgers.get(id);
  if (deleting) return { reason: 'Removing', message: 'the Subscription is being deleted' };
  const verdict = eligibility(spec, cluster, { placed: ledger?.seats[cluster.uid] !== undefined, now: Date.now() });
  if (!verdict.eligible) return { reason: verdict.reason, message: verdict.message };
  if (!model.authorizer.reaches(owner, { cluster }))
    return { reason: 'Forbidden', message: `its owner, ${owner.name}, has no Grant for the cluster` };
  if (ledger?.failedOver?.includes(cluster.uid))
    return {
      reason: 'FailedOver',
      message: 'the cluster was unreachable, and is not chosen again until the Subscription changes',
    };
  return {
    reason: 'NotChosen',
    message: ledger?.shortfall?.message ?? 'other clusters were chosen, by capacity or by subgroup',
  };
}

function overrideFindings(model: Model, key: ObjectKey, cluster: FleetCluster): Finding[] {
  const template = model.templates.get(key);
  const inEffect = template ? overridesFor(model, template, cluster) : [];
  const waiting = [...model.overrides.of(key)].filter(
    ({ object }) =>
      targets(object, object.spec, cluster) &&
      !inEffect.some(
        ({ uid, spec }) => uid === object.metadata.uid && JSON.stringify(spec) === JSON.stringify(object.spec),
      ),
  );
  return [
    ...inEffect.map(({ name }) => ({ reason: 'Overridden', message: `${name} applies` })),
    ...waiting.map(({ object }) => ({
      reason: 'OverrideWaits',
      message: `${describeOverride(object)} is ApplyLater, and waits for the next change`,
    })),
  ];
}

function findingsIn(
  model: Model,
  key: ObjectKey,
  senders: readonly Sender[],
  cluster: FleetCluster,
  detailed: boolean,
): Finding[] {
  if (senders.length === 0)
    return [{ reason: 'NoSubscription', message: `no Subscription has ${describeKey(key)} as a feed or a dependency` }];
  const standing = new Standing(model, key, cluster);
  const findings = senders.flatMap((sender): Finding[] => {
    const subscription = describeSender(sender);
    const stance = standing.decision.stances.find((found) => found.sender.id === sender.id);
    const seat = model.ledgers.get(sender.id)?.seats[cluster.uid];
    const wanted = !sender.deleting && model.selections.get(sender.id)?.wanted.has(key);
    if (!seat || seat.state || !wanted) {
      const cause =
        wanted || sender.deleting
          ? whyNotChosen(model, sender, cluster)
          : { reason: 'NotWanted', message: 'it is no longer a feed or a dependency' };
      return [cause, ...(stance?.action === 'hold' ? [{ reason: stance.reason, message: stance.message }] : [])].map(
        (finding) => ({ subscription, ...finding }),
      );
    }
    const { reason, message } = standing.problemFor(sender.id) ?? {
      reason: 'Ready',
      message: 'it is applied and healthy',
    };
    const paused =
      stance?.action === 'hold' && stance.reason === 'Paused' && reason !== 'Paused'
        ? [{ subscription, reason: 'Paused', message: stance.message }]
        : [];
    return [
      {
        subscription,
        reason,
        message: detailed || reason === 'Ready' ? message : 'the detail needs a Grant for the cluster',
      },
      ...paused,
    ];
  });
  if (!standing.decision.order) return findings;
  const offline =
    cluster.downSince === undefined
      ? []
      : [
          {
            reason: 'ClusterNotReady',
            message: `the Cluster has not been Ready since ${new Date(cluster.downSince).toISOString()}`,
          },
        ];
  return [...findings, ...offline, ...(detailed ? overrideFindings(model, key, cluster) : [])];
}

/** Why a template is, or is not, in each cluster that the caller has a Grant for or that it is sent to. */
export function explain(model: Model, key: ObjectKey, user: User): Explanation {
  const wanting = model.selections.wanting(key);
  const senders = [...new Set([...wanting, ...model.ledgers.holding(key)])].flatMap((id) => model.sender(id) ?? []);
  const clusters = [...model.clusters.all()].filter(
    (cluster) => model.authorizer.reaches(user, { cluster }) || model.ledgers.covering(key, cluster.uid).length > 0,
  );
  return {
    clusters: clusters.sort(byName).map((cluster) => ({
      cluster: cluster.name,
      findings: findingsIn(model, key, senders, cluster, mayRead(model, user, key, cluster)),
    })),
    dependencies: [...new Set(wanting.flatMap((id) => model.selections.get(id)?.dependenciesOf(key) ?? []))],
  };
}
