import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const prometheusOperator: RulesByKind = forKinds(
  'monitoring.coreos.com',
  ['Prometheus', 'PrometheusAgent', 'Alertmanager', 'ThanosRuler'],
  {
    suspended: [{ field: 'spec.paused', is: [true] }],
    failed: [{ condition: 'Reconciled', is: 'False' }],
    // `Available` has a fourth status, Degraded, while only some pods are ready.
    needs: [{ condition: 'Available' }, { condition: 'Reconciled' }],
  },
);
