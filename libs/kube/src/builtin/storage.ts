import { arrayOrEmpty } from '../json.js';
import { valueAt, type JsonObject } from '../object.js';
import { requiredValue, type StatusCause } from '../status.js';
import { fixed, type Family } from './family.js';

function validateAccessModes(spec: JsonObject, field: string): StatusCause[] {
  if (arrayOrEmpty(spec.accessModes).length > 0) return [];
  return [requiredValue(`${field}.accessModes`, 'at least 1 access mode is required')];
}

export function storageFamily(): Family {
  return {
    kinds: {},
    types: {
      'core.v1.PersistentVolumeClaimSpec': {
        ...fixed({ volumeMode: 'Filesystem' }),
        validate: (spec, field) => [
          ...validateAccessModes(spec, field),
          ...(valueAt(spec, ['resources', 'requests', 'storage'])
            ? []
            : [requiredValue(`${field}.resources[storage]`)]),
        ],
      },
      'core.v1.PersistentVolumeClaimStatus': fixed({ phase: 'Pending' }),
      'core.v1.PersistentVolumeSpec': {
        ...fixed({ volumeMode: 'Filesystem', persistentVolumeReclaimPolicy: 'Retain' }),
        validate: (spec, field) => [
          ...validateAccessModes(spec, field),
          ...(spec.capacity ? [] : [requiredValue(`${field}.capacity`)]),
        ],
      },
      'core.v1.PersistentVolumeStatus': fixed({ phase: 'Pending' }),
      'storage.v1.StorageClass': fixed({ reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' }),
      'storage.v1.CSIDriverSpec': fixed({
        attachRequired: true,
        podInfoOnMount: false,
        storageCapacity: false,
        requiresRepublish: false,
        seLinuxMount: false,
        fsGroupPolicy: 'ReadWriteOnceWithFSType',
        volumeLifecycleModes: ['Persistent'],
      }),
    },
  };
}
