import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const certManager: RulesByKind = {
  'Certificate.cert-manager.io': {
    // After a failed attempt, the next is an hour or more away.
    failed: [{ condition: 'Issuing', is: 'False', except: ['Issued'] }],
    needs: [{ condition: 'Ready' }],
  },
  'CertificateRequest.cert-manager.io': {
    failed: [
      { condition: 'Denied', is: 'True' },
      { condition: 'InvalidRequest', is: 'True' },
      { condition: 'Ready', is: 'False', reasons: ['Failed', 'Denied'] },
    ],
    needs: [{ condition: 'Ready' }],
  },
  ...forKinds('cert-manager.io', ['Issuer', 'ClusterIssuer'], { needs: [{ condition: 'Ready' }] }),
};
