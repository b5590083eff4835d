import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const externalSecrets: RulesByKind = forKinds(
  'external-secrets.io',
  ['ExternalSecret', 'ClusterExternalSecret', 'PushSecret', 'SecretStore', 'ClusterSecretStore'],
  // `Ready` is first written after an attempt, so False is always an error.
  { failed: [{ condition: 'Ready', is: 'False' }], needs: [{ condition: 'Ready' }] },
);

export const sealedSecrets: RulesByKind = {
  // Its controller can be set to write no status, so none is asked for.
  'SealedSecret.bitnami.com': { failed: [{ condition: 'Synced', is: 'False' }], needs: [] },
};
