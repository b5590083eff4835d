import type { RulesByKind, StatusRules } from '../health/status-rules.js';

/** These read both v1beta1, which has `Ready` and `failureReason`, and v1beta2, which has `Available`. */
const available: StatusRules = {
  suspended: [{ field: 'spec.paused', is: [true] }, { annotation: 'cluster.x-k8s.io/paused' }],
  failed: [{ field: 'status.failureReason' }, { field: 'status.phase', is: ['Failed'] }],
  progressing: [
    { condition: 'RollingOut', is: 'True' },
    { condition: 'ScalingUp', is: 'True' },
    { field: 'status.phase', is: ['ScalingUp', 'ScalingDown'] },
  ],
  needs: [{ condition: 'Available', otherwise: 'Ready' }],
  messages: ['status.failureReason', 'status.failureMessage'],
};

export const clusterApi: RulesByKind = {
  'Cluster.cluster.x-k8s.io': available,
  'Machine.cluster.x-k8s.io': available,
  'MachineDeployment.cluster.x-k8s.io': available,
  'MachinePool.cluster.x-k8s.io': { ...available, needs: [{ field: 'status.phase', is: 'Running' }] },
  // In v1beta1 its `Available` is true as soon as one machine answers, and `Ready` sums up the rest.
  'KubeadmControlPlane.controlplane.cluster.x-k8s.io': {
    ...available,
    needs: [{ condition: 'Ready', otherwise: 'Available' }],
  },
};
