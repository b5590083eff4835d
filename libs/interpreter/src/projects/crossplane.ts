import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const crossplane: RulesByKind = {
  // A package is unhealthy while its pod starts too, so that is no sign of failure.
  ...forKinds('pkg.crossplane.io', ['Provider', 'Configuration', 'Function'], {
    suspended: [{ annotation: 'crossplane.io/paused', is: ['true'] }],
    atRest: [{ condition: 'Installed', is: 'False', reasons: ['InactivePackageRevision'] }],
    needs: [{ condition: 'Installed' }, { condition: 'Healthy' }],
  }),
  'CompositeResourceDefinition.apiextensions.crossplane.io': { needs: [{ condition: 'Established' }] },
};
