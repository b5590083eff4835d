import { forKinds, type RulesByKind, type StatusRules } from '../health/status-rules.js';

/** Knative keeps `Ready` Unknown while it works, and makes it False only on an error. */
const ready: StatusRules = { failed: [{ condition: 'Ready', is: 'False' }], needs: [{ condition: 'Ready' }] };

export const knative: RulesByKind = {
  ...forKinds('serving.knative.dev', ['Service', 'Configuration', 'Revision', 'Route', 'DomainMapping'], ready),
  ...forKinds('eventing.knative.dev', ['Broker', 'Trigger'], ready),
};
