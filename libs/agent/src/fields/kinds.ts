import { amountOf, traitsOf } from '@umbra/interpreter';
import { valueAt, type Json, type KubeObject } from '@umbra/kube';

// What Kubernetes' controllers and admission do to each built-in kind, as far as applying it must allow for that.

/** A field that is left to the cluster whenever `when` holds. */
export type ClusterField = {
  path: string[];
  when(field: { ordered: Json | undefined; live: Json | undefined; isUmbras: boolean; object: KubeObject }): boolean;
};

/** An object of which only some fields may be set at once. With no `members`, any of them may exclude another. */
export type Union = { path: string[]; members?: string[] };

export type KindFields = {
  clusterFields?: ClusterField[];
  unions?: Union[];
  /** A list of named items that server-side apply replaces whole, and that clusters add to. */
  sharedList?: string;
  /** With no labels of its own, it is given those of its pod template. */
  inheritsLabels?: boolean;
  /** One that was made for an earlier template has run, or is running, for that one. */
  runsOnce?: boolean;
  /** It makes claims that outlive it without naming it as their owner. */
  makesClaims?(object: KubeObject): boolean;
};

const steps = (path: string): string[] => path.split('.');

/** Charts put nothing, a line break or a word where an injector is to put the certificates. */
const caBundle = (path: string): ClusterField => ({
  path: steps(path),
  when: ({ ordered, live, isUmbras }) =>
    !isUmbras &&
    live !== undefined &&
    !Buffer.from(typeof ordered === 'string' ? ordered : '', 'base64').includes('-----BEGIN'),
});

/** The cluster fills it in where a manifest leaves it empty, and refuses to have it emptied again. */
const filledIn = (path: string): ClusterField => ({
  path: steps(path),
  when: ({ ordered, live, isUmbras }) => Boolean(live) && !ordered && (ordered !== undefined || !isUmbras),
});

const controllersAnnotation = (name: string): ClusterField => ({
  path: ['metadata', 'annotations', name],
  when: () => true,
});

const grownRequest: ClusterField = {
  path: steps('spec.resources.requests.storage'),
  when: ({ ordered, live, isUmbras }) => !isUmbras && amountOf(live) > amountOf(ordered),
};

const aggregatedRules: ClusterField = {
  path: ['rules'],
  when: ({ object }) => object.aggregationRule !== undefined,
};

const webhooks: KindFields = { clusterFields: [caBundle('webhooks.*.clientConfig.caBundle')] };
const updateStrategy: Union = { path: steps('spec.updateStrategy'), members: ['rollingUpdate'] };

const KINDS: Record<string, KindFields> = {
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': webhooks,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': webhooks,
  'CustomResourceDefinition.apiextensions.k8s.io': {
    clusterFields: [caBundle('spec.conversion.webhook.clientConfig.caBundle')],
  },
  'APIService.apiregistration.k8s.io': { clusterFields: [caBundle('spec.caBundle')] },
  'ClusterRole.rbac.authorization.k8s.io': { clusterFields: [aggregatedRules] },
  ServiceAccount: { sharedList: 'imagePullSecrets' },
  PersistentVolumeClaim: { clusterFields: [grownRequest, filledIn('spec.volumeName')] },
  PersistentVolume: {
    clusterFields: [{ ...grownRequest, path: steps('spec.capacity.storage') }, filledIn('spec.claimRef')],
  },
  Pod: { runsOnce: true, clusterFields: [filledIn('spec.nodeName')] },
  ReplicationController: { inheritsLabels: true },
  'Job.batch': { runsOnce: true, inheritsLabels: true },
  'Deployment.apps': {
    unions: [{ path: steps('spec.strategy') }],
    clusterFields: [controllersAnnotation('deployment.kubernetes.io/revision')],
  },
  'DaemonSet.apps': { clusterFields: [controllersAnnotation('deprecated.daemonset.template.generation')] },
  'StatefulSet.apps': {
    unions: [updateStrategy],
    makesClaims: (set) => valueAt(set, ['spec', 'volumeClaimTemplates']) !== undefined,
  },
};

const CONTAINERS = ['containers', 'initContainers'];
const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
const IN_CONTAINER: Union[] = [
  { path: ['env', '*'], members: ['value', 'valueFrom'] },
  { path: ['env', '*', 'valueFrom'] },
  { path: ['lifecycle', '*'], members: HANDLERS },
  ...['livenessProbe', 'readinessProbe', 'startupProbe'].map((probe) => ({ path: [probe], members: HANDLERS })),
];
const within = (prefix: string[], unions: Union[]): Union[] =>
  unions.map((union) => ({ ...union, path: [...prefix, ...union.path] }));
const IN_POD_SPEC: Union[] = [
  { path: ['volumes', '*'] },
  { path: ['resourceClaims', '*'] },
  ...CONTAINERS.flatMap((list) => within([list, '*'], IN_CONTAINER)),
];

export function kindFields(groupKind: string): KindFields {
  return (Object.hasOwn(KINDS, groupKind) && KINDS[groupKind]) || {};
}

/** The paths to each container of a kind's pods. */
export function containersOf(groupKind: string): string[][] {
  return (traitsOf(groupKind).podSpecPaths ?? []).flatMap((path) =>
    CONTAINERS.map((list) => [...steps(path), list, '*']),
  );
}

export function unionsOf(groupKind: string): Union[] {
  const inPods = (traitsOf(groupKind).podSpecPaths ?? []).flatMap((path) => within(steps(path), IN_POD_SPEC));
  return [...(kindFields(groupKind).unions ?? []), ...inPods];
}
