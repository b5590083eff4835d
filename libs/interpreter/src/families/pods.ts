import type { KubeObject } from '@umbra/kube';
import { column, everywhere, failureAmong, sum, textColumn, wide } from '../fleet-terms.js';
import { failed, HEALTHY, progressing } from '../health/health.js';
import { holds, textAt, textsAt, valuesAt } from '../read.js';
import type { Aggregate, Target, Traits } from '../traits.js';

const phaseOf = (live: KubeObject | undefined): string => textAt(live, 'status.phase') ?? 'Pending';
const WORST_FIRST = ['Failed', 'Unknown', 'Pending', 'Running', 'Succeeded'];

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

export const pods: Record<string, Traits> = {
  Pod: {
    podSpecPaths: ['spec'],
    health: (live) => {
      if (phaseOf(live) === 'Failed') return failed(textAt(live, 'status.reason'));
      return phaseOf(live) === 'Succeeded' || holds(live, 'Ready') ? HEALTHY : progressing('NotReady');
    },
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
};
