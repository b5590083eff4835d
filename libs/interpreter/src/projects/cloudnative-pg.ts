import { forKinds, type RulesByKind } from '../health/status-rules.js';

/** The operator's phases are sentences. From these it does not go on without a person. */
const BLOCKED = [
  'Cluster is unrecoverable and needs manual intervention',
  'Cluster has incomplete or invalid image catalog',
  'Cluster cannot proceed to reconciliation due to an unknown plugin being required',
  'Cluster cannot execute instance online upgrade due to missing architecture binary',
  'Unable to create required cluster objects',
  'Invalid cluster definition',
];

export const cloudNativePg: RulesByKind = {
  'Cluster.postgresql.cnpg.io': {
    failed: [{ field: 'status.phase', is: BLOCKED, reason: 'Blocked' }],
    atRest: [{ condition: 'cnpg.io/hibernation', is: 'True' }],
    needs: [{ field: 'status.phase', is: 'Cluster in healthy state' }, { condition: 'Ready' }],
    messages: ['status.phase', 'status.phaseReason'],
  },
  'Backup.postgresql.cnpg.io': {
    failed: [
      {
        field: 'status.phase',
        is: ['failed', 'walArchivingFailing', 'invalid backup definition'],
        reason: 'BackupFailed',
      },
    ],
    needs: [{ field: 'status.phase', is: 'completed' }],
    messages: ['status.error'],
  },
  ...forKinds('postgresql.cnpg.io', ['Database', 'Publication', 'Subscription'], {
    failed: [{ field: 'status.applied', is: [false], reason: 'NotApplied' }],
    needs: [{ field: 'status.applied', is: true }],
    messages: ['status.message'],
  }),
};
