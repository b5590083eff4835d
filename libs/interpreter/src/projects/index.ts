import type { RulesByKind } from '../health/status-rules.js';
import { argoRollouts } from './argo-rollouts.js';
import { certManager } from './cert-manager.js';
import { cloudNativePg } from './cloudnative-pg.js';
import { clusterApi } from './cluster-api.js';
import { crossplane } from './crossplane.js';
import { flux } from './flux.js';
import { gatewayApi } from './gateway-api.js';
import { keda } from './keda.js';
import { knative } from './knative.js';
import { prometheusOperator } from './prometheus-operator.js';
import { externalSecrets, sealedSecrets } from './secrets.js';
import { strimzi } from './strimzi.js';
import { volumeSnapshots } from './volume-snapshots.js';

/** How to read the status of the kinds that widely used projects define. Each file follows that project's own API. */
export const projectRules: RulesByKind = {
  ...argoRollouts,
  ...certManager,
  ...cloudNativePg,
  ...clusterApi,
  ...crossplane,
  ...flux,
  ...gatewayApi,
  ...keda,
  ...knative,
  ...prometheusOperator,
  ...externalSecrets,
  ...sealedSecrets,
  ...strimzi,
  ...volumeSnapshots,
};
