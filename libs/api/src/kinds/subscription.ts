import * as Type from 'typebox';
import {
  anyObject,
  choice,
  conditions,
  count,
  flag,
  optional,
  selector,
  text,
  texts,
  type Resource,
} from './fields.js';
import { rolloutSpec, rolloutStatus, waveStatus } from './rollout.js';

const feed = Type.Object({
  apiVersion: optional(text('The API version of the templates. Required unless kind is "*".')),
  kind: text('Their kind, or "*" for every namespaced template except the records of Helm releases.', { minLength: 1 }),
  name: optional(text('One template. Without a name, the feed is all templates of the kind.')),
  namespace: optional(text("Their namespace. The default is the Subscription's.")),
  labelSelector: optional(selector('Takes only the templates with these labels.')),
  helmRelease: optional(
    text('With kind "*": all that Helm wrote to the hub for this release of the Subscription\'s namespace.', {
      minLength: 1,
    }),
  ),
});

const subscriber = Type.Object({
  clusterAffinity: selector('The clusters to send to. {} is all of them.'),
  weight: optional(count('Under static dividing, the weight that each of these clusters gets. The default is 1.')),
  subGroupStrategy: optional(
    Type.Object(
      { minClusters: optional(count('How many of these clusters to take.')) },
      { description: 'Used with schedulingBySubGroup.' },
    ),
  ),
});

const toleration = Type.Object({
  key: optional(text('The taint key. Empty, with operator Exists, it is every key.')),
  operator: optional(choice('The default is Equal.', ['Equal', 'Exists'])),
  value: optional(text('The taint value, for Equal.')),
  effect: optional(
    choice('The effect to tolerate. Empty is all.', ['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  ),
  tolerationSeconds: optional(Type.Integer({ description: 'How long to stay after a NoExecute taint is added.' })),
});

const dynamicDividing = Type.Object(
  {
    strategy: optional(choice('Spread in proportion to room, or fill few clusters.', ['Spread', 'Binpack'], 'Spread')),
    minClusters: optional(count('The fewest clusters to run replicas in.')),
    maxClusters: optional(count('The most clusters to use.', { minimum: 1 })),
    preferredClusters: optional(Type.Array(anyObject('A scheduling term.'), { description: 'Has no effect.' })),
    topologySpreadConstraints: optional(Type.Array(anyObject('A constraint.'), { description: 'Has no effect.' })),
  },
  { description: 'How to divide by the room that each cluster has.' },
);

const placement = Type.Object(
  {
    spread: optional(
      Type.Array(
        Type.Object({
          label: optional(text('A label of clusters, whose values are counted. Without one, clusters are.')),
          min: optional(count('The fewest to use.')),
          max: optional(count('The most to use.', { minimum: 1 })),
        }),
        { description: 'Rules that must all hold.', maxItems: 10 },
      ),
    ),
    preferred: optional(
      Type.Array(selector('Some clusters.'), {
        description: 'These first, in order, and the rest only for what does not fit.',
        maxItems: 10,
      }),
    ),
  },
  { description: 'Which of the candidates to choose. The default is all.' },
);

const dependency = Type.Object({
  name: text("A Subscription's name.", { minLength: 1 }),
  namespace: optional(text("Its namespace. The default is this Subscription's.")),
});

export const subscriptionSpec = Type.Object(
  {
    subscribers: Type.Array(subscriber, { description: 'The candidates are the union of these.', maxItems: 100 }),
    feeds: Type.Array(feed, { description: 'The templates to send.', maxItems: 1000 }),
    clusterTolerations: optional(Type.Array(toleration, { description: "Tolerations of clusters' taints." })),
    schedulingStrategy: optional(
      choice('Whether each cluster gets all replicas or a share.', ['Replication', 'Dividing'], 'Replication'),
    ),
    dividingScheduling: optional(
      Type.Object(
        {
          type: optional(choice('Divide by weight, or by free capacity.', ['Static', 'Dynamic'], 'Static')),
          dynamicDividing: optional(dynamicDividing),
        },
        { description: 'How to divide replicas.' },
      ),
    ),
    schedulingBySubGroup: optional(flag('Take only subGroupStrategy.minClusters clusters of each subscriber.')),
    schedulerName: optional(text('Has no effect.', { default: 'default' })),
    priority: optional(Type.Integer({ description: 'Has no effect.' })),
    preemptionPolicy: optional(text('Has no effect.')),
    dependencies: optional(
      choice('Whether to send what the feeds refer to. The default is Follow.', ['Follow', 'Ignore']),
    ),
    conflictResolution: optional(
      choice('What to do when a cluster already has such an object. The default is Abort.', ['Abort', 'Adopt']),
    ),
    delegate: optional(flag("Send on the owner's rights alone, whoever last wrote a template or override.")),
    reportPods: optional(flag("List its workloads' pods on the hub, as bound resources.")),
    paused: optional(flag('Leave the objects alone in every cluster.')),
    pausedClusters: optional(texts('Leave the objects alone in the clusters with these names.')),
    failover: optional(
      Type.Object(
        { afterSeconds: count('How long a cluster must have been unreachable.', { minimum: 1 }) },
        { description: "Moves an unreachable cluster's replicas to the others." },
      ),
    ),
    placement: optional(placement),
    dependsOn: optional(
      Type.Array(dependency, { description: 'In each cluster, changes wait until these are Ready.', maxItems: 20 }),
    ),
    rollout: optional(rolloutSpec),
    revisionHistoryLimit: optional(
      count('How many Revisions to keep, beside any that are in use. The default is 10.', { maximum: 100 }),
    ),
    removalApproval: optional(
      Type.Object(
        {
          percent: optional(count('More than this share of the clusters. The default is 50.', { maximum: 100 })),
          minClusters: optional(count('And at least so many. The default is 5.', { minimum: 1 })),
        },
        { description: 'How large a removal must be to wait for `kubectl umbra approve`.' },
      ),
    ),
  },
  { description: 'Which templates go to which clusters.' },
);

const replicaStatus = anyObject<Record<string, number>>('The replica counters of the status.');

const aggregatedStatus = Type.Object({
  apiVersion: text("The template's API version."),
  kind: text('Its kind.'),
  namespace: optional(text('Its namespace.')),
  name: text('Its name.'),
  feedStatusSummary: Type.Object(
    { available: flag('Whether it is healthy in every cluster.'), replicaStatus },
    { description: 'Totals over all clusters.' },
  ),
  feedStatusDetails: Type.Array(
    Type.Object({
      clusterId: text("The cluster's ID."),
      clusterName: text('Its name.'),
      available: flag('Whether the object is healthy there.'),
      replicaStatus,
    }),
    { description: 'Up to 20 clusters, the unhealthy first.' },
  ),
});

export const subscriptionStatus = Type.Object(
  {
    observedGeneration: optional(count('The generation that this status is about.')),
    conditions: optional(
      conditions('Scheduled, Applied, Ready and RolledOut; and Reconciling, Stalled or RolledBack while it is true.'),
    ),
    revision: optional(count('The newest Revision.')),
    rolledBackTo: optional(count('The Revision that an undo returned to, for as long as it holds.')),
    rejectedRevisions: optional(
      Type.Array(Type.Integer(), { description: 'The kept Revisions that an undo has rejected.' }),
    ),
    bindingClusters: optional(texts('The chosen clusters, as <cluster namespace>/<name>.')),
    replicas: optional(
      anyObject<Record<string, number[]>>('For each divided template, its shares in the order of bindingClusters.'),
    ),
    desiredReleases: optional(count('How many clusters are chosen.')),
    completedReleases: optional(count('How many of them have applied everything.')),
    readyClusters: optional(count('In how many of them everything is healthy.')),
    objects: optional(count('How many templates are sent, dependencies included.')),
    desiredReplicas: optional(count('Replicas wanted over all workloads and clusters.')),
    readyReplicas: optional(count('How many of them are ready.')),
    aggregatedStatuses: optional(Type.Array(aggregatedStatus, { description: 'The first 50 templates.' })),
    notes: optional(texts('Missing dependencies, failing rules and overrides that wait.')),
    rollout: optional(rolloutStatus),
    waves: optional(Type.Array(waveStatus, { description: 'Where each wave of the rollout stands.' })),
    pendingRemoval: optional(
      Type.Object(
        { clusters: texts('The clusters that would lose the objects.'), approval: text('Names this very removal.') },
        { description: 'A removal that waits for `kubectl umbra approve`.' },
      ),
    ),
    removingFrom: optional(texts('Clusters that have yet to confirm a removal.')),
  },
  { description: 'Placement and progress.' },
);

export type Feed = Type.Static<typeof feed>;
export type Toleration = Type.Static<typeof toleration>;
export type AggregatedStatus = Type.Static<typeof aggregatedStatus>;
export type SubscriptionSpec = Type.Static<typeof subscriptionSpec>;
export type SubscriptionStatus = Type.Static<typeof subscriptionStatus>;
export type Subscription = Resource<SubscriptionSpec, SubscriptionStatus>;
