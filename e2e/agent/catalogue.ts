import { mergePatch, type Json, type JsonObject, type KubeObject } from '@umbra/kube';
import { CLAIM_SPEC, manifest } from '../harness/index.js';
import type { Random } from '../faults/random.js';
import { definition } from './sender.js';

/** Merge patches of which a version of a manifest has one. An empty patch leaves the field out. */
type Choice = JsonObject[];
type Entry = { base: KubeObject; choices: Choice[] };

const at = (path: string, ...values: (Json | undefined)[]): Choice =>
  values.map((value) =>
    value === undefined
      ? {}
      : (path.split('.').reduceRight<Json>((inner, key) => ({ [key]: inner }), value) as JsonObject),
  );
/** As `at`, and the field may also be left out. */
const optional = (path: string, ...values: Json[]): Choice => at(path, undefined, ...values);

const METADATA = [
  optional('metadata.labels', { a: '1' }, { a: '2', b: '' }),
  optional('metadata.annotations', { x: 'y' }),
];

const probe = { periodSeconds: 5 };
const CONTAINER = [
  at('image', 'app:1', 'app:2', 'app'),
  optional('args', ['a'], ['b', 'a']),
  optional(
    'env',
    [{ name: 'A', value: '1' }],
    [
      { name: 'B', value: '' },
      { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ],
    [
      { name: 'A', valueFrom: { configMapKeyRef: { name: 'object', key: 'a', optional: true } } },
      { name: 'B', value: '$(A)' },
    ],
  ),
  optional(
    'ports',
    [{ containerPort: 80 }],
    [
      { containerPort: 81, name: 'web' },
      { containerPort: 53, protocol: 'UDP' },
    ],
  ),
  optional('resources', { limits: { cpu: 0.5 } }, { requests: { memory: '1024Mi' } }),
  optional(
    'readinessProbe',
    { ...probe, httpGet: { port: 80 } },
    { tcpSocket: { port: 80 } },
    { exec: { command: ['true'] } },
  ),
];
const POD = [
  optional(
    'volumes',
    [{ name: 'v' }],
    [{ name: 'v', configMap: { name: 'object' } }],
    [
      { name: 'w', emptyDir: { medium: 'Memory' } },
      { name: 'v', secret: { secretName: 'object' } },
    ],
  ),
  optional('nodeSelector', { disk: 'ssd' }, { zone: 'a' }),
  optional('tolerations', [{ key: 'a', operator: 'Exists' }]),
  optional('securityContext', { runAsUser: 1000 }, { fsGroup: 0 }),
  optional('terminationGracePeriodSeconds', 0, 5),
];

const choose = (base: Json, choices: Choice[], random: Random): Json =>
  choices.reduce<Json>((object, choice) => mergePatch(object, random.pick(choice)), base);

function podTemplate(app: string, random: Random, more: JsonObject = {}): JsonObject {
  const containers = [
    choose({ name: 'main' }, CONTAINER, random),
    ...random.pick([[], [{ name: 'side', image: 'side:1' }]]),
  ];
  return { metadata: { labels: { app } }, spec: choose({ containers, ...more }, POD, random) };
}

function workloads(path: string, random: Random): Entry[] {
  const entry = (kind: string, ...choices: Choice[]): Entry => {
    const app = kind.toLowerCase();
    const spec = { selector: { matchLabels: { app } }, template: podTemplate(app, random) };
    return {
      base: manifest('apps/v1', kind, path, { spec }),
      choices: [...choices, optional('spec.minReadySeconds', 3)],
    };
  };
  const replicas = optional('spec.replicas', 0, 2);
  const once = { restartPolicy: 'Never' };
  const fixed = {
    metadata: { labels: { app: 'fixed' } },
    spec: { ...once, containers: [{ name: 'main', image: 'app:1' }] },
  };
  const rolling = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 2 } };
  return [
    entry('Deployment', replicas, optional('spec.strategy', { type: 'Recreate' }, rolling)),
    entry('DaemonSet', optional('spec.updateStrategy', { type: 'OnDelete' }, rolling)),
    entry('ReplicaSet', replicas),
    entry('StatefulSet', replicas, at('spec.volumeClaimTemplates', [{ metadata: { name: 'data' }, spec: CLAIM_SPEC }])),
    {
      base: manifest('v1', 'ReplicationController', path, { spec: { template: podTemplate('controller', random) } }),
      choices: [replicas],
    },
    { base: manifest('v1', 'PodTemplate', path, { template: podTemplate('template', random) }), choices: [] },
    {
      base: manifest('batch/v1', 'CronJob', path, {
        spec: { jobTemplate: { spec: { template: podTemplate('cron', random, once) } } },
      }),
      choices: [at('spec.schedule', '0 0 30 2 *', '0 0 31 2 *'), optional('spec.suspend', true, false)],
    },
    {
      base: manifest('batch/v1', 'Job', path, { spec: { template: fixed } }),
      choices: [optional('spec.suspend', true)],
    },
    { base: manifest('v1', 'Pod', path, { spec: fixed.spec }), choices: [] },
  ];
}

/** The kinds that need no pod, by API version. `path` is that of a namespaced object, and `name` of any other. */
function others(path: string, name: string): Entry[] {
  const entry = (apiVersion: string, kind: string, where: string, body: JsonObject, ...choices: Choice[]): Entry => ({
    base: manifest(apiVersion, kind, where, body),
    choices,
  });
  const [rbac, admission, network] = ['rbac.authorization', 'admissionregistration', 'networking'].map(
    (group) => `${group}.k8s.io/v1`,
  ) as [string, string, string];
  const rule = (resource: string): Json => ({ apiGroups: [''], resources: [resource], verbs: ['get'] });
  const rules = optional('rules', [rule('pods')], [rule('secrets'), rule('pods')]);
  const subjects = optional('subjects', [{ kind: 'User', name: 'a' }], [{ kind: 'Group', name: 'b' }]);
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' };
  const selector = { matchLabels: { app: 'none' } };
  const hook = {
    name: 'a.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: 'https://127.0.0.1:1' },
  };
  const hooks = optional(
    'webhooks',
    [hook],
    [
      { ...hook, name: 'b.example.com' },
      { ...hook, failurePolicy: 'Ignore' },
    ],
  );
  const backend = { service: { name: 'object', port: { number: 80 } } };
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'none' };
  const memory = {
    type: 'Resource',
    resource: { name: 'memory', target: { type: 'AverageValue', averageValue: '1Gi' } },
  };
  const resourceRules = [{ apiGroups: ['none'], apiVersions: ['v1'], resources: ['none'], operations: ['CREATE'] }];
  const custom = `${name[0]?.toUpperCase()}${name.slice(1)}`;
  const crd = definition(custom);
  return [
    entry('v1', 'Namespace', name, {}),
    entry(
      'v1',
      'ConfigMap',
      path,
      {},
      optional('data', { a: '1' }, { a: '', b: '2' }),
      optional('binaryData', { c: 'AA==' }),
    ),
    entry('v1', 'Secret', path, {}, optional('data', { a: 'MQ==' }, { b: 'Mg==' })),
    entry(
      'v1',
      'ServiceAccount',
      path,
      {},
      optional('imagePullSecrets', [{ name: 'a' }], [{ name: 'b' }, { name: 'a' }]),
      optional('automountServiceAccountToken', false),
    ),
    entry(
      'v1',
      'Service',
      path,
      {},
      optional('spec.type', 'NodePort', 'ClusterIP'),
      optional('spec.selector', { app: 'a' }, { tier: 'b' }),
      optional('spec.sessionAffinity', 'ClientIP'),
      at(
        'spec.ports',
        [{ name: 'a', port: 80 }],
        [
          { name: 'b', port: 81, targetPort: 'web' },
          { name: 'a', port: 80 },
        ],
      ),
    ),
    entry(
      'v1',
      'Endpoints',
      `${path}-manual`,
      {},
      optional('subsets', [{ addresses: [{ ip: '192.0.2.1' }], ports: [{ port: 80 }] }]),
    ),
    entry(
      'discovery.k8s.io/v1',
      'EndpointSlice',
      path,
      { addressType: 'IPv4' },
      at('endpoints', [{ addresses: ['192.0.2.1'] }], [{ addresses: ['192.0.2.2'] }]),
    ),
    entry(
      'v1',
      'LimitRange',
      path,
      {},
      at('spec.limits', ...['9Gi', '8Gi'].map((storage) => [{ type: 'PersistentVolumeClaim', max: { storage } }])),
    ),
    entry(
      'v1',
      'ResourceQuota',
      path,
      {},
      at('spec.hard', { 'count/leases.coordination.k8s.io': 5 }, { 'services.loadbalancers': '2' }),
    ),
    entry('v1', 'PersistentVolumeClaim', path, { spec: { ...CLAIM_SPEC, storageClassName: 'none' } }),
    entry(
      'v1',
      'PersistentVolume',
      name,
      { spec: { capacity: { storage: '1Gi' }, accessModes: ['ReadOnlyMany'], hostPath: { path: '/none' } } },
      optional('spec.persistentVolumeReclaimPolicy', 'Delete'),
    ),
    entry(
      'storage.k8s.io/v1',
      'StorageClass',
      name,
      { provisioner: 'example.com/none' },
      optional('allowVolumeExpansion', true),
    ),
    entry(
      'storage.k8s.io/v1',
      'CSIDriver',
      name,
      { spec: { attachRequired: false } },
      optional('spec.podInfoOnMount', true),
    ),
    entry('storage.k8s.io/v1', 'VolumeAttributesClass', name, { driverName: 'example.com', parameters: { a: '1' } }),
    entry(rbac, 'Role', path, {}, rules),
    entry(rbac, 'ClusterRole', name, {}, rules),
    entry(rbac, 'ClusterRole', `${name}-aggregated`, {
      aggregationRule: {
        clusterRoleSelectors: [{ matchLabels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }],
      },
      rules: [],
    }),
    entry(rbac, 'RoleBinding', path, { roleRef }, subjects),
    entry(rbac, 'ClusterRoleBinding', name, { roleRef }, subjects),
    entry(network, 'Ingress', path, {}, [
      { spec: { defaultBackend: backend } },
      { spec: { rules: [{ http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }] } },
    ]),
    entry(network, 'IngressClass', name, { spec: { controller: 'example.com/none' } }),
    entry(
      network,
      'NetworkPolicy',
      path,
      { spec: { podSelector: {} } },
      optional('spec.ingress', [{}], [{ ports: [{ port: 80 }] }]),
    ),
    entry('policy/v1', 'PodDisruptionBudget', path, { spec: { selector } }, [
      { spec: { minAvailable: 1 } },
      { spec: { maxUnavailable: '10%' } },
    ]),
    entry(
      'autoscaling/v2',
      'HorizontalPodAutoscaler',
      path,
      { spec: { scaleTargetRef, maxReplicas: 5 } },
      optional('spec.minReplicas', 2),
      optional('spec.metrics', [memory]),
    ),
    entry('scheduling.k8s.io/v1', 'PriorityClass', name, { value: 0 }, optional('description', 'a')),
    entry('node.k8s.io/v1', 'RuntimeClass', name, { handler: 'none' }, optional('overhead.podFixed.cpu', '100m')),
    entry(admission, 'MutatingWebhookConfiguration', name, {}, hooks),
    entry(admission, 'ValidatingWebhookConfiguration', name, {}, hooks),
    entry(
      admission,
      'ValidatingAdmissionPolicy',
      name,
      { spec: { matchConstraints: { resourceRules } } },
      at('spec.validations', [{ expression: 'true' }], [{ expression: '1 < 2' }]),
    ),
    entry(
      admission,
      'ValidatingAdmissionPolicyBinding',
      name,
      { spec: { policyName: name } },
      at('spec.validationActions', ['Deny'], ['Warn', 'Audit']),
    ),
    entry(
      'resource.k8s.io/v1',
      'DeviceClass',
      name,
      { spec: {} },
      optional('spec.selectors', [{ cel: { expression: 'true' } }]),
    ),
    entry('resource.k8s.io/v1', 'ResourceClaimTemplate', path, {
      spec: { spec: { devices: { requests: [{ name: 'a', exactly: { deviceClassName: name } }] } } },
    }),
    entry(
      'flowcontrol.apiserver.k8s.io/v1',
      'PriorityLevelConfiguration',
      name,
      { spec: { type: 'Limited', limited: { limitResponse: { type: 'Reject' } } } },
      optional('spec.limited.nominalConcurrencyShares', 1),
    ),
    entry(
      'flowcontrol.apiserver.k8s.io/v1',
      'FlowSchema',
      name,
      { spec: { priorityLevelConfiguration: { name } } },
      optional('spec.matchingPrecedence', 9000),
    ),
    { base: crd, choices: [optional('spec.names.shortNames', [`${name}x`])] },
    entry(
      'example.com/v1',
      custom,
      path,
      {},
      optional('spec.size', 1, 2),
      optional('spec.parts', [{ name: 'a' }], []),
      optional('spec.map', { a: 1 }, { b: { c: 2 } }),
    ),
  ];
}

/**
 * One version of a manifest of each kind that people deliver, in a namespace called `name`. Any version can be applied
 * over any other: between two, fields are changed, dropped, and switched for others that exclude them.
 */
export function catalogue(name: string, random: Random): KubeObject[] {
  const path = `${name}/object`;
  return [...others(path, name), ...workloads(path, random)].map(
    ({ base, choices }) =>
      choose(JSON.parse(JSON.stringify(base)) as Json, [...choices, ...METADATA], random) as KubeObject,
  );
}
