import { forbiddenValue } from '../causes.js';
import { valueAt, type Json, type KubeObject } from '../object.js';
import { invalidValue, type StatusCause } from '../status.js';

/** A field that an API server does not let an update change. */
export type ImmutableField = {
  /** Dotted, with `*` for each item of a list. */
  path: string;
  /** The cause that an API server gives for a change. */
  cause(value: Json | undefined, detail: string): StatusCause;
  /** Whether this very update may change it after all. Both objects come with their defaults. */
  unless?: (before: KubeObject, after: KubeObject) => boolean;
};

type Options = { blames?: string; unless?: ImmutableField['unless'] };

const invalid = (path: string, { blames = path, unless }: Options = {}): ImmutableField => ({
  path,
  unless,
  cause: (value, detail) => invalidValue(blames, typeof value === 'object' ? 'object' : (value ?? null), detail),
});

const forbidden = (path: string, { blames = path, unless }: Options = {}): ImmutableField => ({
  path,
  unless,
  cause: (_value, detail) => forbiddenValue(blames, blames === path ? detail : `${path}: ${detail}`),
});

const inSpec = (...fields: string[]): ImmutableField[] =>
  fields.map((field) => forbidden(`spec.${field}`, { blames: 'spec' }));

/** For a field that a cluster fills in: it may be set later, and stays if it is left out again. */
const unsetIn =
  (field: string): ImmutableField['unless'] =>
  (...objects) =>
    objects.some((object) => valueAt(object, ['spec', field]) === undefined);

const selector = [invalid('spec.selector')];

const FIELDS: Record<string, ImmutableField[]> = {
  'Deployment.apps': selector,
  'ReplicaSet.apps': selector,
  'DaemonSet.apps': selector,
  'StatefulSet.apps': inSpec('selector', 'serviceName', 'volumeClaimTemplates', 'podManagementPolicy'),
  'Job.batch': [
    ...selector,
    // What places a suspended Job's pods may still change.
    invalid('spec.template', { unless: (job) => valueAt(job, ['spec', 'suspend']) === true }),
    invalid('spec.completions', { unless: (job) => valueAt(job, ['spec', 'completionMode']) === 'Indexed' }),
    invalid('spec.completionMode'),
    invalid('spec.podFailurePolicy'),
  ],
  Pod: inSpec('restartPolicy', 'containers.*.name', 'containers.*.command', 'containers.*.args', 'containers.*.env'),
  Service: [invalid('spec.clusterIP', { blames: 'spec.clusterIPs[0]', unless: unsetIn('clusterIP') })],
  PersistentVolumeClaim: [
    ...inSpec('accessModes', 'selector'),
    ...['storageClassName', 'volumeName'].map((field) =>
      forbidden(`spec.${field}`, { blames: 'spec', unless: unsetIn(field) }),
    ),
    ...inSpec('volumeMode'),
    invalid('spec.volumeMode', { blames: 'volumeMode' }),
  ],
  PersistentVolume: [
    invalid('spec.volumeMode', { blames: 'volumeMode' }),
    ...['hostPath', 'local', 'nfs', 'csi.driver', 'csi.volumeHandle'].map((source) =>
      forbidden(`spec.${source}`, { blames: 'spec.persistentvolumesource' }),
    ),
  ],
  ResourceQuota: [invalid('spec.scopes')],
  'RoleBinding.rbac.authorization.k8s.io': [invalid('roleRef')],
  'ClusterRoleBinding.rbac.authorization.k8s.io': [invalid('roleRef')],
  'StorageClass.storage.k8s.io': [
    ...['provisioner', 'parameters', 'reclaimPolicy'].map((field) => forbidden(field)),
    invalid('volumeBindingMode'),
  ],
  'CSIDriver.storage.k8s.io': [
    invalid('spec.attachRequired', { blames: 'spec.attachedRequired' }),
    invalid('spec.volumeLifecycleModes'),
  ],
  'PriorityClass.scheduling.k8s.io': [forbidden('value'), invalid('preemptionPolicy')],
  'IngressClass.networking.k8s.io': [invalid('spec.controller')],
  'RuntimeClass.node.k8s.io': [invalid('handler')],
  'EndpointSlice.discovery.k8s.io': [invalid('addressType')],
};

/** The immutable fields that people commonly try to change. A cluster judges the rest. */
export function immutableFieldsOf(groupKind: string): readonly ImmutableField[] {
  return Object.hasOwn(FIELDS, groupKind) ? (FIELDS[groupKind] ?? []) : [];
}
