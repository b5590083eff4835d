import { builtinKinds, type JsonObject } from '@umbra/kube';
import { OWNERSHIP, type Case } from '../comparison.js';
import { manifest, podTemplate, workloadSpec } from '../manifests.js';
import { post } from '../wire.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const ALLOCATED = ['spec.clusterIP', 'spec.clusterIPs', 'spec.ipFamilies', 'spec.ipFamilyPolicy'];
const JOB_IDENTITY = ['spec.selector', 'spec.template.metadata', 'metadata.labels'];

/** A dry run of a create, which shows a kind's defaults and validation. */
function of(type: string, note: string, content: JsonObject, except: string[] = []): Case {
  const kind = builtinKinds().find(({ apiVersion, kind }) => `${apiVersion}/${kind}` === type);
  if (!kind) throw new Error(`${type} is not a built-in kind`);
  const path = `/${kind.group ? 'apis' : 'api'}/${kind.apiVersion}${kind.namespaced ? '/namespaces/$NS' : ''}/${kind.plural}`;
  const steps = [post(`${path}?dryRun=All`, manifest(kind.apiVersion, kind.kind, content))];
  return { name: `${kind.kind} ${note}`, steps, except: [OWNERSHIP, ...except] };
}

const web = (note: string, container: JsonObject, pod: JsonObject = {}): Case =>
  of('apps/v1/Deployment', note, {
    spec: workloadSpec({ containers: [{ name: 'web', image: 'nginx:1', ...container }], ...pod }),
  });
const withSpec = (note: string, spec: JsonObject): Case =>
  of('apps/v1/Deployment', note, { spec: { ...workloadSpec(), ...spec } });
const service = (note: string, spec: JsonObject): Case => of('v1/Service', note, { spec }, ALLOCATED);
const job = { template: podTemplate({ restartPolicy: 'Never' }) };
const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } };
const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'a' };
const quantities = ['0.5', 2, '1.5Gi', '1000m', '1e3', '2000Ki', '0.1Ki', '1500M', '0.001', '12e-1'];

export const kindCases: Case[] = [
  web('with defaults', {}),
  ...['nginx', 'nginx:latest', 'reg:5000/nginx', `nginx@sha256:${'0'.repeat(64)}`].map((image) =>
    web(`pulling ${image}`, { image }),
  ),
  web('with probes', { livenessProbe: { httpGet: { port: 'http' } }, readinessProbe: { grpc: { port: 1 } } }),
  web('with references', {
    env: [
      { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'B', valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } },
    ],
  }),
  web(
    'with volumes',
    {},
    {
      volumes: [
        { name: 'a', configMap: { name: 'a' } },
        { name: 'b', hostPath: { path: '/' } },
        { name: 'c', projected: { sources: [{ serviceAccountToken: { path: 't' } }] } },
      ],
    },
  ),
  ...quantities.map((cpu) => web(`with the quantity ${cpu}`, { resources: { limits: { cpu } } })),
  web('with a bad quantity', { resources: { limits: { cpu: 'lots' } } }),
  web('with no image', { image: undefined }),
  web('with a bad container name', { name: 'Web' }),
  web('with a bad port', { ports: [{ containerPort: 70000 }] }),
  web('with a bad protocol', { ports: [{ containerPort: 80, protocol: 'tcp' }] }),
  web('with a bad pull policy', { imagePullPolicy: 'Sometimes' }),
  web(
    'with empty text for defaults',
    { imagePullPolicy: '', ports: [{ containerPort: 80, protocol: '' }] },
    { restartPolicy: '' },
  ),
  web('with a nameless variable', { env: [{ value: 'a' }] }),
  web('with no containers', {}, { containers: [] }),
  web('with two containers of one name', {}, { initContainers: [{ name: 'web', image: 'a' }] }),
  web('that never restarts', {}, { restartPolicy: 'Never' }),
  withSpec('that is recreated', { strategy: { type: 'Recreate' } }),
  withSpec('with negative replicas', { replicas: -1 }),
  withSpec('with text for replicas', { replicas: '2' }),
  withSpec('with a fraction for replicas', { replicas: 1.5 }),
  withSpec('with replicas beyond 32 bits', { replicas: 2 ** 31 }),
  withSpec('with no selector', { selector: undefined }),
  withSpec('whose selector misses its pods', { selector: { matchLabels: { app: 'b' } } }),
  of('apps/v1/StatefulSet', 'with defaults', {
    spec: {
      ...workloadSpec(),
      volumeClaimTemplates: [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'd' }, spec: claim }],
    },
  }),
  of('apps/v1/DaemonSet', 'with defaults', { spec: workloadSpec() }, ['metadata.annotations']),
  of('apps/v1/ReplicaSet', 'with defaults', { spec: workloadSpec() }),
  of('v1/ReplicationController', 'with defaults', { spec: { template: podTemplate() } }, ['metadata.labels']),
  of('v1/Pod', 'with defaults', podTemplate()),
  of('batch/v1/Job', 'with defaults', { spec: job }, JOB_IDENTITY),
  of('batch/v1/Job', 'in parallel', { spec: { ...job, parallelism: 3 } }, JOB_IDENTITY),
  of('batch/v1/Job', 'that always restarts', { spec: { template: podTemplate() } }),
  of('batch/v1/CronJob', 'with defaults', { spec: { schedule: '* * * * *', jobTemplate: { spec: job } } }),
  of('batch/v1/CronJob', 'with no schedule', { spec: { jobTemplate: { spec: job } } }),
  service('with defaults', { ports: [{ port: 80 }] }),
  service('with a zero target port', { ports: [{ port: 80, targetPort: 0 }] }),
  service('with a node port', {
    type: 'LoadBalancer',
    sessionAffinity: 'ClientIP',
    ports: [{ port: 80, nodePort: 30080 }],
  }),
  service('with an external name', { type: 'ExternalName', externalName: 'example.com' }),
  service('that is headless', { clusterIP: 'None' }),
  service('with no ports', {}),
  service('with two nameless ports', { ports: [{ port: 80 }, { port: 81 }] }),
  of('v1/Service', 'named by a digit', { metadata: { name: '1a' }, spec: { ports: [{ port: 80 }] } }),
  of('v1/Secret', 'with stringData', { data: { a: 'MQ==', b: 'MQ==' }, stringData: { b: 'é' } }),
  of('v1/Secret', 'with bad base64', { data: { a: '!' } }),
  of('v1/Secret', 'for TLS, with no key', { type: 'kubernetes.io/tls', data: { 'tls.crt': '' } }),
  of('v1/ConfigMap', 'with a bad key', { data: { 'a/b': '' } }),
  of('v1/ConfigMap', 'with a key twice', { data: { a: '' }, binaryData: { a: '' } }),
  of('v1/Namespace', 'with defaults', {}),
  of('v1/Namespace', 'with a dot', { metadata: { name: 'a.b' } }),
  of('v1/ServiceAccount', 'with defaults', {}),
  of('v1/PersistentVolumeClaim', 'with defaults', { spec: claim }),
  of('v1/PersistentVolumeClaim', 'with no spec', {}),
  of('v1/PersistentVolume', 'with defaults', {
    spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path: '/a' } },
  }),
  of('storage.k8s.io/v1/StorageClass', 'with defaults', { provisioner: 'x.io/a' }),
  of('storage.k8s.io/v1/StorageClass', 'with no provisioner', {}),
  of('storage.k8s.io/v1/CSIDriver', 'with defaults', { spec: {} }),
  of('networking.k8s.io/v1/Ingress', 'with defaults', {
    spec: { defaultBackend: { service: { name: 'a', port: { number: 80 } } } },
  }),
  of('networking.k8s.io/v1/NetworkPolicy', 'with defaults', { spec: { egress: [{ ports: [{ port: 53 }] }] } }),
  of('policy/v1/PodDisruptionBudget', 'with defaults', { spec: { minAvailable: '50%' } }),
  of('autoscaling/v2/HorizontalPodAutoscaler', 'with defaults', { spec: { scaleTargetRef, maxReplicas: 3 } }),
  of('autoscaling/v1/HorizontalPodAutoscaler', 'in version 1', {
    spec: { scaleTargetRef, maxReplicas: 3, targetCPUUtilizationPercentage: 50 },
  }),
  of('scheduling.k8s.io/v1/PriorityClass', 'with defaults', {}),
  of('coordination.k8s.io/v1/Lease', 'with a time', { spec: { renewTime: '2030-01-01T00:00:00.000001Z' } }),
  of(`${RBAC}/ClusterRole`, 'with a colon', {
    metadata: { name: 'A:b' },
    rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
  }),
  of(`${RBAC}/Role`, 'with no verbs', { rules: [{ apiGroups: [''], resources: ['pods'] }] }),
  of(`${RBAC}/RoleBinding`, 'with defaults', {
    roleRef: { kind: 'Role', name: 'a' },
    subjects: [
      { kind: 'User', name: 'u' },
      { kind: 'ServiceAccount', name: 's' },
    ],
  }),
  of(`${RBAC}/ClusterRoleBinding`, 'to a Role', { roleRef: { kind: 'Role', name: 'a' } }),
];
