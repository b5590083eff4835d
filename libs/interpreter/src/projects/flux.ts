import { forKinds, type RulesByKind, type StatusRules, type Test } from '../health/status-rules.js';

const suspended: Test = { field: 'spec.suspend', is: [true] };

/** Flux follows kstatus, so its failures show as `Stalled`. */
const reconciled: StatusRules = { suspended: [suspended], needs: [{ condition: 'Ready' }] };

export const flux: RulesByKind = {
  ...forKinds('source.toolkit.fluxcd.io', ['GitRepository', 'OCIRepository', 'Bucket', 'HelmChart'], reconciled),
  'HelmRepository.source.toolkit.fluxcd.io': {
    ...reconciled,
    // One of this type is only an address, and no controller writes its status.
    suspended: [suspended, { field: 'spec.type', is: ['oci'] }],
  },
  'Kustomization.kustomize.toolkit.fluxcd.io': reconciled,
  'HelmRelease.helm.toolkit.fluxcd.io': reconciled,
};
