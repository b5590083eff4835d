import { valueAt, type Json, type KubeObject } from '@umbra/kube';
import { annotations } from '../exported/cluster-written.js';
import { column, counters, everywhere, least, most, statusTotals, times, totalColumn } from '../fleet-terms.js';
import { holds, numberAt, textAt } from '../read.js';
import { STAGE, type Traits } from '../traits.js';

const specCell =
  (field: string) =>
  (object: KubeObject): Json =>
    valueAt(object, ['spec', field]) ?? 'N/A';

export const policy: Record<string, Traits> = {
  'HorizontalPodAutoscaler.autoscaling': {
    // It goes ahead of its workload, so that the agent knows whose the replicas are.
    stage: STAGE.binding,
    // `autoscaling/v1` carries these parts of the status in annotations.
    clusterWritten: {
      fields: annotations(
        'autoscaling.alpha.kubernetes.io/conditions',
        'autoscaling.alpha.kubernetes.io/current-metrics',
      ),
    },
    aggregate: (_template, targets) => ({
      status: {
        currentReplicas: most(counters(targets, 'currentReplicas')),
        desiredReplicas: most(counters(targets, 'desiredReplicas')),
        lastScaleTime: times(targets, 'lastScaleTime').at(-1),
        conditions: ['AbleToScale', 'ScalingActive'].map((type) =>
          everywhere(type, type, targets, ({ live, current }) => current && holds(live, type)),
        ),
      },
    }),
    totals: (live) => statusTotals(live, ['currentReplicas']),
    columns: [
      column('Reference', 'What it scales.', (object) =>
        ['kind', 'name'].map((field) => textAt(object, `spec.scaleTargetRef.${field}`)).join('/'),
      ),
      column('MinPods', 'The fewest replicas in each cluster.', (object) => numberAt(object, 'spec.minReplicas', 1)),
      column('MaxPods', 'The most replicas in each cluster.', specCell('maxReplicas')),
      totalColumn('Replicas', 'currentReplicas'),
    ],
  },
  'PodDisruptionBudget.policy': {
    observesGeneration: true,
    // A budget holds in each cluster apart, so the template shows the cluster with the least to spare.
    aggregate: (_template, targets) => {
      const spare = counters(targets, 'currentHealthy').map(
        (healthy, at) => healthy - numberAt(targets[at]?.live, 'status.desiredHealthy'),
      );
      const tightest = targets[spare.indexOf(least(spare))]?.live;
      const status = Object.fromEntries(
        ['currentHealthy', 'desiredHealthy', 'expectedPods'].map((field) => [
          field,
          numberAt(tightest, `status.${field}`),
        ]),
      );
      const allowed = everywhere('DisruptionAllowed', 'SufficientPods', targets, ({ live }) =>
        holds(live, 'DisruptionAllowed'),
      );
      return {
        status: {
          ...status,
          disruptionsAllowed: least(counters(targets, 'disruptionsAllowed')),
          conditions: [allowed],
        },
      };
    },
    totals: (live) => statusTotals(live, ['disruptionsAllowed']),
    columns: [
      column('Min Available', 'The pods that must stay.', specCell('minAvailable')),
      column('Max Unavailable', 'The pods that may go.', specCell('maxUnavailable')),
      totalColumn('Allowed Disruptions', 'disruptionsAllowed'),
    ],
  },
  ResourceQuota: { stage: STAGE.dependency },
  LimitRange: { stage: STAGE.dependency },
  'PriorityClass.scheduling.k8s.io': { stage: STAGE.dependency },
};
