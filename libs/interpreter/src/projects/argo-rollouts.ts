import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const argoRollouts: RulesByKind = {
  'Rollout.argoproj.io': {
    failed: [{ field: 'status.phase', is: ['Degraded'], reason: 'Degraded' }],
    // Only a pause that its author asked for. A canary that waits at a step has yet to prove itself.
    atRest: [{ field: 'spec.paused', is: [true] }],
    needs: [{ field: 'status.phase', is: 'Healthy' }],
    messages: ['status.message'],
  },
  ...forKinds('argoproj.io', ['AnalysisRun', 'Experiment'], {
    failed: [{ field: 'status.phase', is: ['Failed', 'Error', 'Inconclusive'], reason: 'AnalysisFailed' }],
    needs: [{ field: 'status.phase', is: 'Successful' }],
    messages: ['status.message'],
  }),
};
