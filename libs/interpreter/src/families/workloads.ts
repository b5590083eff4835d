import { formatLabelSelector, objectOrEmpty, valueAt, type Column, type Condition, type KubeObject } from '@umbra/kube';
import { annotations } from '../exported/cluster-written.js';
import {
  allHealthy,
  column,
  counterSum,
  everywhere,
  failureAmong,
  slowest,
  statusTotals,
  total,
  totalColumn,
  wide,
} from '../fleet-terms.js';
import { atRest, explanationOf, failed, HEALTHY, progressing, type Health } from '../health/health.js';
import { conditionOf, holds, numberAt, textAt, textsAt } from '../read.js';
import type { Aggregate, Link, Target, Traits } from '../traits.js';

const desired = (object: KubeObject): number => numberAt(object, 'spec.replicas', 1);
const counter = (live: KubeObject, field: string): number => numberAt(live, `status.${field}`);
const partitionOf = (object: KubeObject): number => numberAt(object, 'spec.updateStrategy.rollingUpdate.partition');
const updatesItself = (object: KubeObject): boolean => textAt(object, 'spec.updateStrategy.type') !== 'OnDelete';

/** Says, from its counters alone, whether a workload has rolled out. */
type Rollout = (live: KubeObject) => Health;

const hasRolledOut = ({ live, current }: Target, rollout: Rollout): boolean =>
  current && live !== undefined && rollout(live).state === 'Healthy';

const allRolledOut = (targets: readonly Target[], rollout: Rollout): boolean =>
  targets.length > 0 && targets.every((target) => hasRolledOut(target, rollout));

/**
 * Counters in the template's terms. A cluster that is not done counts as at least one replica short in `lagging`,
 * the counter that tools wait on, even when all that it has left to do is to stop old pods. Health plays no part: a
 * paused Deployment is healthy with no pod updated, and an Interpreter may call anything so.
 */
function replicaCounters(
  template: KubeObject,
  targets: readonly Target[],
  lagging: string,
  rollout: Rollout,
): Record<string, number> {
  const replicas = desired(template);
  const of = (field: string): number => slowest(replicas, targets, (live) => [counter(live, field), desired(live)]);
  const lag = slowest(replicas, targets, (live, target) => {
    if (hasRolledOut(target, rollout)) return [1, 1];
    const wants = Math.max(1, desired(live));
    return [target.current ? Math.min(counter(live, lagging), wants - 1) : 0, wants];
  });
  return {
    replicas: of('replicas'),
    readyReplicas: of('readyReplicas'),
    availableReplicas: of('availableReplicas'),
    [lagging]: lag,
  };
}

/** Why the API server refuses its pods, such as for a quota or for Pod Security. */
const refusalOf = (live: KubeObject): string | undefined =>
  holds(live, 'ReplicaFailure') ? explanationOf(conditionOf(live, 'ReplicaFailure')) : undefined;

function replicaHealth(live: KubeObject, ...fields: string[]): Health {
  if (fields.some((field) => counter(live, field) < desired(live)))
    return progressing('ReplicasNotReady', refusalOf(live));
  return counter(live, 'replicas') > desired(live) ? progressing('OldReplicasRemain', refusalOf(live)) : HEALTHY;
}

const deploymentRollout: Rollout = (live) => replicaHealth(live, 'updatedReplicas', 'availableReplicas');
const replicaSetRollout: Rollout = (live) => replicaHealth(live, 'readyReplicas', 'availableReplicas');

function deploymentHealth(live: KubeObject): Health {
  const health = deploymentRollout(live);
  if (health.state === 'Healthy') return health;
  // A pause explains pods that are old or were never made, but not pods that do not work.
  const serves = counter(live, 'availableReplicas') >= Math.min(counter(live, 'replicas'), desired(live));
  if (valueAt(live, ['spec', 'paused']) === true && serves) return atRest('Paused');
  const { reason } = conditionOf(live, 'Progressing') ?? {};
  return reason === 'ProgressDeadlineExceeded' ? failed(reason, health.cause) : health;
}

/**
 * Whether tools must wait although no counter tells them to: none can fall short of zero, and none shows that an
 * Interpreter calls a finished rollout unhealthy.
 */
const waitsUnseen = (template: KubeObject, targets: readonly Target[], rollout: Rollout): boolean =>
  !allHealthy(targets) && !failureAmong(targets) && (desired(template) === 0 || allRolledOut(targets, rollout));

function deploymentProgress(targets: readonly Target[]): Condition {
  const failure = failureAmong(targets);
  if (failure) return { type: 'Progressing', status: 'False', ...failure };
  const done = everywhere('Progressing', 'NewReplicaSetAvailable', targets, ({ health }) => health.state === 'Healthy');
  if (done.reason === 'WaitingForClusters') return { ...done, status: 'True', reason: 'ReplicaSetUpdated' };
  return targets.some(({ health }) => health.atRest)
    ? { type: 'Progressing', status: 'Unknown', reason: 'DeploymentPaused' }
    : done;
}

function aggregateDeployment(template: KubeObject, targets: readonly Target[]): Aggregate {
  const counts = replicaCounters(template, targets, 'updatedReplicas', deploymentRollout);
  const available = everywhere(
    'Available',
    'MinimumReplicasAvailable',
    targets,
    ({ live, current }) => current && holds(live, 'Available'),
  );
  const unavailableReplicas = desired(template) - (counts.availableReplicas ?? 0);
  return {
    status: { ...counts, unavailableReplicas, conditions: [available, deploymentProgress(targets)] },
    unobserved: waitsUnseen(template, targets, deploymentRollout),
  };
}

function statefulSetRollout(live: KubeObject): Health {
  const health = replicaHealth(live, 'readyReplicas');
  if (health.state !== 'Healthy' || !updatesItself(live)) return health;
  const settled =
    partitionOf(live) > 0 || textAt(live, 'status.currentRevision') === textAt(live, 'status.updateRevision');
  return settled && counter(live, 'updatedReplicas') >= desired(live) - partitionOf(live)
    ? HEALTHY
    : progressing('ReplicasNotUpdated');
}

function aggregateStatefulSet(template: KubeObject, targets: readonly Target[]): Aggregate {
  const counts = replicaCounters(template, targets, 'updatedReplicas', statefulSetRollout);
  const done = allRolledOut(targets, statefulSetRollout);
  const toUpdate = Math.max(0, desired(template) - partitionOf(template));
  // Revision hashes differ between clusters that have overrides, so the hub names its own.
  const updateRevision = `${template.metadata.name}-${template.metadata.generation ?? 1}`;
  const status = {
    ...counts,
    updatedReplicas: done ? toUpdate : Math.max(0, Math.min(counts.updatedReplicas ?? 0, toUpdate - 1)),
    currentReplicas: done ? desired(template) : 0,
    updateRevision,
    currentRevision: done ? updateRevision : undefined,
  };
  return { status, unobserved: (toUpdate === 0 && !done) || waitsUnseen(template, targets, statefulSetRollout) };
}

function claimsOf(live: KubeObject): Link[] {
  const prefixes = textsAt(live, 'spec.volumeClaimTemplates.*.metadata.name').map(
    (name) => `${name}-${live.metadata.name}-`,
  );
  const test = ({ metadata: { name } }: KubeObject): boolean =>
    prefixes.some((prefix) => name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length)));
  return prefixes.length === 0
    ? []
    : [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', by: 'test', basis: prefixes.join(), test }];
}

const DAEMON_COUNTERS = [
  'desiredNumberScheduled',
  'currentNumberScheduled',
  'updatedNumberScheduled',
  'numberReady',
  'numberAvailable',
  'numberMisscheduled',
];

function daemonSetHealth(live: KubeObject): Health {
  const fields = [
    'currentNumberScheduled',
    'numberReady',
    'numberAvailable',
    ...(updatesItself(live) ? ['updatedNumberScheduled'] : []),
  ];
  return fields.every((field) => counter(live, field) >= counter(live, 'desiredNumberScheduled'))
    ? HEALTHY
    : progressing('PodsNotReady');
}

/** A DaemonSet states no count of its own, so its counters are plain sums. */
function aggregateDaemonSet(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const status = Object.fromEntries(DAEMON_COUNTERS.map((field) => [field, counterSum(targets, field)]));
  return {
    status: {
      ...status,
      updatedNumberScheduled: counterSum(
        targets.filter(({ current }) => current),
        'updatedNumberScheduled',
      ),
    },
  };
}

const readyColumn = column(
  'Ready',
  'Ready and wanted replicas, over all clusters.',
  (object, summary) =>
    `${total(object, summary, 'readyReplicas')}/${summary?.totals ? total(object, summary, 'desired') : desired(object)}`,
);

export const containerColumns = (podSpec: string): Column[] => [
  wide(
    column('Containers', 'The names of its containers.', (object) =>
      textsAt(object, `${podSpec}.containers.*.name`).join(),
    ),
  ),
  wide(column('Images', 'Their images.', (object) => textsAt(object, `${podSpec}.containers.*.image`).join())),
];

const selectorColumn = wide(
  column('Selector', 'The pods that it owns.', (object) =>
    formatLabelSelector(objectOrEmpty(valueAt(object, ['spec', 'selector']))),
  ),
);

const REPLICA_COUNTERS = [
  'replicas',
  'updatedReplicas',
  'currentReplicas',
  'readyReplicas',
  'availableReplicas',
  'unavailableReplicas',
];
const POD_SPEC = 'spec.template.spec';

const replicated: Traits = {
  replicasPath: 'spec.replicas',
  podSpecPaths: [POD_SPEC],
  observesGeneration: true,
  sampled: ['spec.replicas'],
  totals: (live) => ({ desired: desired(live), ...statusTotals(live, REPLICA_COUNTERS) }),
};

const replicaSet: Traits = {
  ...replicated,
  health: replicaSetRollout,
  aggregate: (template, targets) => {
    const counts = replicaCounters(template, targets, 'availableReplicas', replicaSetRollout);
    return {
      status: { ...counts, fullyLabeledReplicas: counts.replicas },
      unobserved: waitsUnseen(template, targets, replicaSetRollout),
    };
  },
  columns: [readyColumn, totalColumn('Current', 'replicas'), ...containerColumns(POD_SPEC)],
};

export const workloads: Record<string, Traits> = {
  'Deployment.apps': {
    ...replicated,
    health: deploymentHealth,
    aggregate: aggregateDeployment,
    columns: [
      readyColumn,
      totalColumn('Up-to-date', 'updatedReplicas'),
      totalColumn('Available', 'availableReplicas'),
      ...containerColumns(POD_SPEC),
      selectorColumn,
    ],
  },
  'ReplicaSet.apps': {
    ...replicaSet,
    clusterWritten: {
      fields: annotations(
        ...['revision', 'revision-history', 'desired-replicas', 'max-replicas'].map(
          (name) => `deployment.kubernetes.io/${name}`,
        ),
      ),
    },
  },
  ReplicationController: replicaSet,
  'StatefulSet.apps': {
    ...replicated,
    health: statefulSetRollout,
    sampled: ['spec.replicas', 'spec.updateStrategy'],
    aggregate: aggregateStatefulSet,
    bound: claimsOf,
    columns: [readyColumn, ...containerColumns(POD_SPEC)],
  },
  'DaemonSet.apps': {
    podSpecPaths: [POD_SPEC],
    observesGeneration: true,
    health: daemonSetHealth,
    clusterWritten: { fields: annotations('deprecated.daemonset.template.generation') },
    aggregate: aggregateDaemonSet,
    totals: (live) => statusTotals(live, DAEMON_COUNTERS),
    columns: [
      totalColumn('Desired', 'desiredNumberScheduled'),
      totalColumn('Current', 'currentNumberScheduled'),
      totalColumn('Ready', 'numberReady'),
      totalColumn('Up-to-date', 'updatedNumberScheduled'),
      totalColumn('Available', 'numberAvailable'),
      ...containerColumns(POD_SPEC),
    ],
  },
};
