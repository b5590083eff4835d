import { valueAt, withValueAt, type JsonObject, type KubeObject } from '@umbra/kube';
import { annotation, annotations, type ClusterWritten } from '../exported/cluster-written.js';
import { allHealthy, column, failureAmong, textColumn } from '../fleet-terms.js';
import {
  atRest,
  explanationOf,
  failed,
  HEALTHY,
  progressing,
  type Health,
  type Surroundings,
} from '../health/health.js';
import { amountOf } from '../pod-spec.js';
import { conditionOf, holds, textAt, textsAt } from '../read.js';
import { STAGE, type Aggregate, type Link, type Target, type Traits } from '../traits.js';

const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

const phaseOf = (live: KubeObject | undefined): string => textAt(live, 'status.phase') ?? 'Pending';

/** A volume's name can be written into any claim, so the volume must name the claim back. */
function volumeOf(claim: KubeObject): Link[] {
  const name = textAt(claim, 'spec.volumeName');
  const confirm = (volume: KubeObject): boolean =>
    claim.metadata.uid !== undefined && textAt(volume, 'spec.claimRef.uid') === claim.metadata.uid;
  return name ? [{ apiVersion: 'v1', kind: 'PersistentVolume', by: 'name', names: [name], confirm }] : [];
}

/** The changes to a bound volume that can be refused for good: the reason, and the condition that explains it. */
const REFUSALS = [
  { field: 'allocatedResourceStatuses.storage', is: 'ControllerResizeInfeasible', condition: 'ControllerResizeError' },
  { field: 'allocatedResourceStatuses.storage', is: 'NodeResizeInfeasible', condition: 'NodeResizeError' },
  {
    field: 'modifyVolumeStatus.status',
    is: 'Infeasible',
    condition: 'ModifyVolumeError',
    reason: 'ModifyVolumeInfeasible',
  },
];

const refusalOf = (claim: KubeObject | undefined): (typeof REFUSALS)[number] | undefined =>
  REFUSALS.find(({ field, is }) => textAt(claim?.status, field) === is);

function boundClaimHealth(live: KubeObject): Health {
  const cause = REFUSALS.map(({ condition }) => explanationOf(conditionOf(live, condition))).find(Boolean);
  const refusal = refusalOf(live);
  if (refusal) return failed(refusal.reason ?? refusal.is, cause);
  if (textAt(live, 'status.modifyVolumeStatus.status')) return progressing('ModifyingVolume', cause);
  const resize = textAt(live, 'status.allocatedResourceStatuses.storage');
  // The disk has grown. Its file system does when a pod mounts it, and there may be no such pod.
  if (holds(live, 'FileSystemResizePending') && resize !== 'NodeResizeInProgress' && !cause)
    return atRest('FileSystemResizePending');
  return resize || holds(live, 'Resizing') || cause ? progressing('Resizing', cause) : HEALTHY;
}

function claimHealth(live: KubeObject, { eventReason }: Surroundings): Health {
  if (phaseOf(live) === 'Bound') return boundClaimHealth(live);
  if (phaseOf(live) === 'Lost')
    return failed('ClaimLost', `its volume ${textAt(live, 'spec.volumeName')} is gone, or is bound to another claim`);
  // A claim that waits for a pod looks the same as one whose class is missing. Only the binder's Event tells them apart.
  const hasConsumer = live.metadata.annotations?.[SELECTED_NODE] !== undefined;
  return eventReason === 'WaitForFirstConsumer' && !hasConsumer ? atRest(eventReason) : progressing('Pending');
}

/** The first change that a cluster has refused, in the fields where a cluster's own claim shows it. */
function refusedAmong(targets: readonly Target[]): JsonObject {
  const refusal = targets.map(({ live, current }) => current && refusalOf(live)).find(Boolean);
  const failure = failureAmong(targets.filter(({ live }) => refusalOf(live) === refusal));
  if (!refusal || !failure) return {};
  const conditions = [{ type: refusal.condition, status: 'True', ...failure }];
  return withValueAt({ conditions }, refusal.field.split('.'), refusal.is);
}

function aggregateClaim(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const lost = failureAmong(targets.filter(({ live }) => phaseOf(live) === 'Lost'));
  if (lost) return { status: { phase: 'Lost', conditions: [{ type: 'Lost', status: 'True', ...lost }] } };
  // A claim stays bound while an edit to it is on its way.
  if (targets.length === 0 || targets.some(({ live }) => phaseOf(live) !== 'Bound'))
    return { status: { phase: 'Pending', ...refusedAmong(targets) } };
  const size = ({ live }: Target): number => amountOf(textAt(live, 'status.capacity.storage'));
  const { live } = targets.reduce((smallest, target) => (size(target) < size(smallest) ? target : smallest));
  return {
    status: {
      phase: 'Bound',
      accessModes: valueAt(live, ['status', 'accessModes']),
      capacity: valueAt(live, ['status', 'capacity']),
      ...refusedAmong(targets),
    },
  };
}

function aggregateVolume(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const failure = failureAmong(targets);
  if (failure) return { status: { phase: 'Failed', ...failure } };
  const phase = ['Released', 'Available', 'Bound'].find((candidate) =>
    targets.some(({ live }) => phaseOf(live) === candidate),
  );
  return { status: { phase: allHealthy(targets) ? phase : 'Pending' } };
}

const MODES = new Map([
  ['ReadWriteOnce', 'RWO'],
  ['ReadOnlyMany', 'ROX'],
  ['ReadWriteMany', 'RWX'],
  ['ReadWriteOncePod', 'RWOP'],
]);

const modes = (path: string): ReturnType<typeof column> =>
  column('Access Modes', 'How it can be mounted.', (object) =>
    textsAt(object, `${path}.*`)
      .map((mode) => MODES.get(mode) ?? mode)
      .join(),
  );

/** The binder sets this on whichever side of a binding it chose. Without it, a person asked for that very binding. */
const BOUND_BY_CONTROLLER = annotation('pv.kubernetes.io/bound-by-controller');
const BIND_COMPLETED = annotation('pv.kubernetes.io/bind-completed');
const CLAIM_VERSION = ['spec', 'claimRef', 'resourceVersion'];

const writtenToClaim: ClusterWritten = {
  finalizers: [
    'kubernetes.io/pvc-protection',
    'provisioner.storage.kubernetes.io/cloning-protection',
    'snapshot.storage.kubernetes.io/pvc-as-source-protection',
  ],
  fields: [
    { path: BIND_COMPLETED },
    { path: BOUND_BY_CONTROLLER },
    ...annotations(
      'pv.kubernetes.io/migrated-to',
      'volume.kubernetes.io/storage-provisioner',
      'volume.beta.kubernetes.io/storage-provisioner',
      'volume.kubernetes.io/storage-resizer',
    ),
    { path: annotation(SELECTED_NODE), evidence: ['exported', { beside: BIND_COMPLETED }] },
    { path: ['spec', 'volumeName'], evidence: [{ beside: BOUND_BY_CONTROLLER }] },
    { path: ['spec', 'storageClassName'], evidence: ['unowned'] },
  ],
};

const writtenToVolume: ClusterWritten = {
  finalizers: [
    'kubernetes.io/pv-protection',
    'kubernetes.io/pv-controller',
    'external-provisioner.volume.kubernetes.io/finalizer',
    'external-attacher/',
  ],
  fields: [
    { path: BOUND_BY_CONTROLLER },
    ...annotations('pv.kubernetes.io/migrated-to'),
    // A provisioner deletes the disk of a volume that bears its name, and this disk is another cluster's.
    { path: annotation('pv.kubernetes.io/provisioned-by'), evidence: ['exported', { beside: CLAIM_VERSION }] },
    { path: ['spec', 'claimRef'], evidence: [{ beside: BOUND_BY_CONTROLLER }] },
    // The volume stays reserved for a claim of that name, which has another UID in each cluster.
    { path: ['spec', 'claimRef', 'uid'], evidence: ['exported', { beside: CLAIM_VERSION }] },
    { path: CLAIM_VERSION },
  ],
};

export const storage: Record<string, Traits> = {
  PersistentVolumeClaim: {
    stage: STAGE.binding,
    holdsData: true,
    bound: volumeOf,
    health: claimHealth,
    clusterWritten: writtenToClaim,
    aggregate: aggregateClaim,
    reflected: [
      ['spec', 'volumeName'],
      ['spec', 'storageClassName'],
      ['metadata', 'annotations', 'pv.kubernetes.io/'],
      ['metadata', 'annotations', 'volume.kubernetes.io/'],
    ],
    columns: [
      textColumn('Status', 'status.phase'),
      textColumn('Volume', 'spec.volumeName'),
      textColumn('Capacity', 'status.capacity.storage'),
      modes('status.accessModes'),
      textColumn('StorageClass', 'spec.storageClassName'),
    ],
  },
  PersistentVolume: {
    stage: STAGE.dependency,
    holdsData: true,
    health: (live) =>
      phaseOf(live) === 'Failed'
        ? failed('VolumeFailed', explanationOf(live.status))
        : phaseOf(live) === 'Pending'
          ? progressing('Pending')
          : HEALTHY,
    clusterWritten: writtenToVolume,
    aggregate: aggregateVolume,
    columns: [
      textColumn('Capacity', 'spec.capacity.storage'),
      modes('spec.accessModes'),
      textColumn('Reclaim Policy', 'spec.persistentVolumeReclaimPolicy'),
      textColumn('Status', 'status.phase'),
      column('Claim', 'The claim that it is bound to.', (volume) =>
        ['namespace', 'name'].flatMap((field) => textsAt(volume, `spec.claimRef.${field}`)).join('/'),
      ),
      textColumn('StorageClass', 'spec.storageClassName'),
    ],
  },
  'VolumeAttachment.storage.k8s.io': {
    statusRules: { needs: [{ field: 'status.attached', is: true }], messages: ['status.attachError.message'] },
    clusterWritten: { finalizers: ['external-attacher/'], fields: annotations('csi.alpha.kubernetes.io/node-id') },
  },
  'VolumeAttributesClass.storage.k8s.io': { clusterWritten: { finalizers: ['kubernetes.io/vac-protection'] } },
  'CSINode.storage.k8s.io': { clusterWritten: { fields: annotations('storage.alpha.kubernetes.io/migrated-plugins') } },
  'StorageClass.storage.k8s.io': { stage: STAGE.dependency, columns: [textColumn('Provisioner', 'provisioner')] },
};
