import { forKinds, type RulesByKind } from '../health/status-rules.js';

/** `Active` is not read: it is false whenever there is no work, which is what KEDA is for. */
export const keda: RulesByKind = forKinds('keda.sh', ['ScaledObject', 'ScaledJob'], {
  failed: [{ condition: 'Ready', is: 'False', reasons: ['ScaledObjectCheckFailed', 'ScaledJobCheckFailed'] }],
  atRest: [{ condition: 'Paused', is: 'True' }],
  progressing: [{ condition: 'Fallback', is: 'True' }],
  needs: [{ condition: 'Ready' }],
});
