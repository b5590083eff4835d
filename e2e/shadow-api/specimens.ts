import { builtinKinds, type JsonObject, type Kind, type KubeObject } from '@umbra/kube';
import { manifest, podTemplate, workloadSpec } from './manifests.js';

const job = { template: podTemplate({ restartPolicy: 'Never' }) };
const selector = { matchLabels: { app: 'a' } };
const accessModes = ['ReadWriteOnce'];
const binding = (kind: string): JsonObject => ({
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: 'a' },
  subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'nobody' }],
});
const devices = { requests: [{ name: 'a', exactly: { deviceClassName: 'a' } }] };
const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'other' };
const unusedRule = { apiGroups: ['unused.example.com'], apiVersions: ['v1'], resources: ['a'], operations: ['CREATE'] };

/** What each built-in kind needs beyond a name. None of it does anything in a cluster. */
const CONTENT: Record<string, JsonObject> = {
  ConfigMap: { data: { a: 'b' } },
  Endpoints: { metadata: { name: 'other' } },
  LimitRange: { spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '1Ti' } }] } },
  PersistentVolume: { spec: { accessModes, capacity: { storage: '1Mi' }, hostPath: { path: '/nonexistent' } } },
  PersistentVolumeClaim: { spec: { accessModes, resources: { requests: { storage: '1Gi' } } } },
  Pod: { spec: podTemplate().spec },
  PodTemplate: { template: podTemplate() },
  ReplicationController: { spec: { replicas: 0, selector: { app: 'a' }, template: podTemplate() } },
  ResourceQuota: { spec: { hard: { 'count/leases.coordination.k8s.io': '9' } } },
  Service: { spec: { ports: [{ port: 80 }] } },
  ControllerRevision: { revision: 1, data: { a: 'b' } },
  DaemonSet: { spec: workloadSpec({ nodeSelector: { never: 'true' } }) },
  Deployment: { spec: workloadSpec() },
  ReplicaSet: { spec: { ...workloadSpec(), replicas: 0 } },
  StatefulSet: { spec: { ...workloadSpec(), serviceName: 'a' } },
  HorizontalPodAutoscaler: { spec: { scaleTargetRef, maxReplicas: 2 } },
  Job: { spec: job },
  CronJob: { spec: { schedule: '0 0 1 1 *', jobTemplate: { spec: job } } },
  Ingress: { spec: { defaultBackend: { service: { name: 'a', port: { number: 80 } } } } },
  IngressClass: { spec: { controller: 'example.com/a' } },
  NetworkPolicy: { spec: { podSelector: selector } },
  IPAddress: { metadata: { name: '192.0.2.1' }, spec: { parentRef: { resource: 'nodes', name: 'a' } } },
  ServiceCIDR: { spec: { cidrs: ['198.51.100.0/24'] } },
  PodDisruptionBudget: { spec: { minAvailable: 1, selector } },
  RoleBinding: binding('Role'),
  ClusterRoleBinding: binding('ClusterRole'),
  CSIDriver: { spec: { attachRequired: false } },
  CSINode: { spec: { drivers: [{ name: 'example.com', nodeID: 'a' }] } },
  CSIStorageCapacity: { storageClassName: 'a' },
  StorageClass: { provisioner: 'example.com/a' },
  VolumeAttachment: { spec: { attacher: 'example.com', nodeName: 'a', source: { persistentVolumeName: 'a' } } },
  VolumeAttributesClass: { driverName: 'example.com', parameters: { a: 'b' } },
  ValidatingAdmissionPolicy: {
    spec: { matchConstraints: { resourceRules: [unusedRule] }, validations: [{ expression: 'true' }] },
  },
  ValidatingAdmissionPolicyBinding: { spec: { policyName: 'a', validationActions: ['Warn'] } },
  CustomResourceDefinition: {
    metadata: { name: 'specimens.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Cluster',
      names: { plural: 'specimens', kind: 'Specimen' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  },
  APIService: {
    metadata: { name: 'v1.unused.example.com' },
    spec: { group: 'unused.example.com', version: 'v1', groupPriorityMinimum: 100, versionPriority: 100 },
  },
  PriorityClass: { value: 1 },
  RuntimeClass: { handler: 'a' },
  EndpointSlice: { addressType: 'IPv4', endpoints: [{ addresses: ['192.0.2.1'] }] },
  DeviceClass: { spec: { selectors: [{ cel: { expression: 'true' } }] } },
  ResourceClaim: { spec: { devices } },
  ResourceClaimTemplate: { spec: { spec: { devices } } },
  ResourceSlice: {
    spec: { driver: 'example.com', allNodes: true, pool: { name: 'a', generation: 1, resourceSliceCount: 1 } },
  },
  FlowSchema: { spec: { priorityLevelConfiguration: { name: 'a' } } },
  PriorityLevelConfiguration: { spec: { type: 'Limited', limited: { limitResponse: { type: 'Reject' } } } },
};

/** The hub serves these itself, so they are not templates. */
const NOT_TEMPLATES = /^(Event|Lease|CertificateSigningRequest|.*Review)$/;

export const pathOf = ({ group, apiVersion, namespaced, plural }: Kind, namespace = '$NS'): string =>
  `/${group ? 'apis' : 'api'}/${apiVersion}${namespaced ? `/namespaces/${namespace}` : ''}/${plural}`;

/** A valid object of every built-in kind that can be a template, in the kind's preferred version. */
export const SPECIMENS: { kind: Kind; object: KubeObject }[] = builtinKinds()
  .filter((kind, at, all) => all.findIndex(({ groupKind }) => groupKind === kind.groupKind) === at)
  .filter(({ kind }) => !NOT_TEMPLATES.test(kind))
  .map((kind) => ({ kind, object: manifest(kind.apiVersion, kind.kind, CONTENT[kind.kind] ?? {}) }));
