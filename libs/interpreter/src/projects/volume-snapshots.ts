import { forKinds, type RulesByKind, type StatusRules } from '../health/status-rules.js';

const snapshot: StatusRules = {
  // The controller clears the error when a later attempt succeeds.
  failed: [{ field: 'status.error', reason: 'SnapshotError' }],
  needs: [{ field: 'status.readyToUse', is: true }],
  messages: ['status.error.message'],
};

export const volumeSnapshots: RulesByKind = {
  ...forKinds('snapshot.storage.k8s.io', ['VolumeSnapshot', 'VolumeSnapshotContent'], snapshot),
  'VolumeGroupSnapshot.groupsnapshot.storage.k8s.io': snapshot,
};
