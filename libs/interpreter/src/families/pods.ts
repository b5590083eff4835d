import { valueAt, type Json, type KubeObject } from '@umbra/kube';
import { annotations, type ClusterWritten, type WrittenField } from '../exported/cluster-written.js';
import { column, everywhere, failureAmong, sum, textColumn, wide } from '../fleet-terms.js';
import { explanationOf, failed, HEALTHY, progressing, type Health } from '../health/health.js';
import { conditionOf, holds, numberAt, textAt, textsAt, valuesAt } from '../read.js';
import type { Aggregate, Target, Traits } from '../traits.js';

const phaseOf = (live: KubeObject | undefined): string => textAt(live, 'status.phase') ?? 'Pending';
const WORST_FIRST = ['Failed', 'Unknown', 'Pending', 'Running', 'Succeeded'];

/** What every container waits for as it starts. */
const STARTING = ['ContainerCreating', 'PodInitializing'];

const containersOf = (pod: KubeObject): Json[] =>
  ['initContainerStatuses', 'containerStatuses'].flatMap((list) => valuesAt(pod, `status.${list}.*`));
const isCrashing = (container: Json): boolean => textAt(container, 'state.waiting.reason') === 'CrashLoopBackOff';

function troubleOf(container: Json): string | undefined {
  const subject = `container ${textAt(container, 'name')}`;
  if (isCrashing(container))
    return `${subject}: CrashLoopBackOff: exit code ${numberAt(container, 'lastState.terminated.exitCode')}`;
  const exitCode = numberAt(container, 'state.terminated.exitCode');
  if (exitCode !== 0)
    return `${subject}: ${textAt(container, 'state.terminated.reason') ?? 'Error'}: exit code ${exitCode}`;
  const reason = textAt(container, 'state.waiting.reason');
  if (!reason || STARTING.includes(reason)) return undefined;
  return `${subject}: ${explanationOf(valueAt(container, ['state', 'waiting']))}`;
}

function podHealth(live: KubeObject): Health {
  const containers = containersOf(live);
  const trouble = containers.map(troubleOf).find(Boolean);
  if (phaseOf(live) === 'Failed') return failed(textAt(live, 'status.reason'), explanationOf(live.status) ?? trouble);
  if (phaseOf(live) === 'Succeeded' || holds(live, 'Ready')) return HEALTHY;
  const crashing = containers.find(isCrashing);
  if (crashing) return failed('CrashLoopBackOff', troubleOf(crashing));
  const scheduled = conditionOf(live, 'PodScheduled');
  return progressing('NotReady', scheduled?.status === 'False' ? explanationOf(scheduled) : trouble);
}

function aggregatePod(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const phases = targets.map(({ live, current }) => (current ? phaseOf(live) : 'Pending'));
  const conditions = ['PodScheduled', 'Initialized', 'ContainersReady', 'Ready'].map((type) =>
    everywhere(type, type, targets, ({ live, current }) => current && holds(live, type)),
  );
  return {
    status: {
      phase: WORST_FIRST.find((phase) => phases.includes(phase)) ?? 'Pending',
      ...failureAmong(targets),
      conditions,
    },
  };
}

function totals(pod: KubeObject): Record<string, number> {
  return {
    containers: valuesAt(pod, 'spec.containers.*').length || valuesAt(pod, 'status.containerStatuses.*').length,
    readyContainers: valuesAt(pod, 'status.containerStatuses.*.ready').filter(Boolean).length,
    restarts: sum(valuesAt(pod, 'status.containerStatuses.*.restartCount').map(Number)),
  };
}

const totalsOf = (pod: KubeObject, fleet: unknown): Record<string, number> => ({
  ...totals(pod),
  ...(fleet as object | undefined),
});

function describePhase(pod: KubeObject): string {
  if (pod.metadata.deletionTimestamp) return 'Terminating';
  return textsAt(pod, 'status.containerStatuses.*.state.*.reason')[0] ?? textAt(pod, 'status.reason') ?? phaseOf(pod);
}

/** The volume that admission adds for the ServiceAccount's token, or a mount of it. */
const tokenVolume = (...path: string[]): WrittenField => ({
  path: ['spec', ...path, '*'],
  evidence: ['exported'],
  only: (item) => /^kube-api-access-[a-z0-9]{5}$/.test(textAt(item, 'name') ?? ''),
});

const writtenToPod: ClusterWritten = {
  finalizers: ['batch.kubernetes.io/job-tracking'],
  fields: [
    ...annotations(...['hash', 'mirror', 'seen', 'source'].map((name) => `kubernetes.io/config.${name}`)),
    { path: ['spec', 'nodeName'], evidence: ['unowned'] },
    // Admission works out the first three from the cluster's own classes, and refuses any other value. No pod can be
    // created with the last.
    ...['priority', 'preemptionPolicy', 'overhead', 'ephemeralContainers'].map((field): WrittenField => ({
      path: ['spec', field],
      evidence: ['exported'],
    })),
    tokenVolume('volumes'),
    tokenVolume('containers', '*', 'volumeMounts'),
    tokenVolume('initContainers', '*', 'volumeMounts'),
  ],
};

export const pods: Record<string, Traits> = {
  Pod: {
    podSpecPaths: ['spec'],
    health: podHealth,
    clusterWritten: writtenToPod,
    aggregate: aggregatePod,
    totals,
    columns: [
      column('Ready', 'Ready containers, over all clusters.', (pod, summary) => {
        const { readyContainers, containers } = totalsOf(pod, summary?.totals);
        return `${readyContainers}/${containers}`;
      }),
      column('Status', 'Its phase, or what a container waits for.', describePhase),
      column('Restarts', 'Restarts of its containers.', (pod, summary) =>
        String(totalsOf(pod, summary?.totals).restarts),
      ),
      wide(textColumn('IP', 'status.podIP', '<none>')),
      wide(textColumn('Node', 'spec.nodeName', '<none>')),
    ],
  },
  PodTemplate: { podSpecPaths: ['template.spec'] },
  Node: {
    clusterWritten: {
      fields: annotations(
        'node.alpha.kubernetes.io/ttl',
        'volumes.kubernetes.io/controller-managed-attach-detach',
        'csi.volume.kubernetes.io/nodeid',
      ),
    },
  },
  'ResourceClaim.resource.k8s.io': { clusterWritten: { finalizers: ['resource.kubernetes.io/delete-protection'] } },
};
