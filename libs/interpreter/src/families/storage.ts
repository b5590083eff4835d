import { valueAt, type KubeObject } from '@umbra/kube';
import { allHealthy, column, failureAmong, textColumn } from '../fleet-terms.js';
import { failed, HEALTHY, progressing } from '../health/health.js';
import { amountOf } from '../pod-spec.js';
import { textAt, textsAt } from '../read.js';
import { STAGE, type Aggregate, type Link, type Target, type Traits } from '../traits.js';

const phaseOf = (live: KubeObject | undefined): string => textAt(live, 'status.phase') ?? 'Pending';

/** A volume's name can be written into any claim, so the volume must name the claim back. */
function volumeOf(claim: KubeObject): Link[] {
  const name = textAt(claim, 'spec.volumeName');
  const confirm = (volume: KubeObject): boolean =>
    claim.metadata.uid !== undefined && textAt(volume, 'spec.claimRef.uid') === claim.metadata.uid;
  return name ? [{ apiVersion: 'v1', kind: 'PersistentVolume', by: 'name', names: [name], confirm }] : [];
}

function aggregateClaim(_template: KubeObject, targets: readonly Target[]): Aggregate {
  const failure = failureAmong(targets);
  if (failure) return { status: { phase: 'Lost', conditions: [{ type: 'Lost', status: 'True', ...failure }] } };
  // A claim stays bound while an edit to it is on its way.
  if (targets.length === 0 || targets.some(({ live }) => phaseOf(live) !== 'Bound'))
    return { status: { phase: 'Pending' } };
  const size = ({ live }: Target): number => amountOf(textAt(live, 'status.capacity.storage'));
  const { live } = targets.reduce((smallest, target) => (size(target) < size(smallest) ? target : smallest));
  return {
    status: {
      phase: 'Bound',
      accessModes: valueAt(live, ['status', 'accessModes']),
      capacity: valueAt(live, ['status', 'capacity']),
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

export const storage: Record<string, Traits> = {
  PersistentVolumeClaim: {
    stage: STAGE.binding,
    holdsData: true,
    bound: volumeOf,
    health: (live) =>
      phaseOf(live) === 'Bound' ? HEALTHY : phaseOf(live) === 'Lost' ? failed('ClaimLost') : progressing('Pending'),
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
        ? failed('VolumeFailed')
        : phaseOf(live) === 'Pending'
          ? progressing('Pending')
          : HEALTHY,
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
  'StorageClass.storage.k8s.io': { stage: STAGE.dependency, columns: [textColumn('Provisioner', 'provisioner')] },
};
