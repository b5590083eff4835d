import type { PolicyRule } from '@umbra/api';

const READ = ['get', 'list', 'watch'];
const WRITE = ['create', 'update', 'patch', 'delete', 'deletecollection'];

const rule = (verbs: string[], group: string, resources: string): PolicyRule => ({
  verbs,
  apiGroups: [group],
  resources: resources.split(/\s+/),
});
const withStatus = (resources: string): string => resources.replace(/\S+/g, '$& $&/status');

const POD_STREAMS = 'pods/attach pods/exec pods/portforward pods/proxy services/proxy';
const SCALES = 'deployments/scale replicasets/scale statefulsets/scale';

const view = [
  rule(
    READ,
    '',
    'bindings configmaps endpoints events limitranges pods/log replicationcontrollers/scale serviceaccounts',
  ),
  rule(READ, '', withStatus('namespaces persistentvolumeclaims pods replicationcontrollers resourcequotas services')),
  rule(READ, 'apps', `controllerrevisions ${SCALES} ${withStatus('daemonsets deployments replicasets statefulsets')}`),
  rule(READ, 'autoscaling', withStatus('horizontalpodautoscalers')),
  rule(READ, 'batch', withStatus('cronjobs jobs')),
  rule(READ, 'discovery.k8s.io', 'endpointslices'),
  rule(READ, 'networking.k8s.io', `networkpolicies ${withStatus('ingresses')}`),
  rule(READ, 'policy', withStatus('poddisruptionbudgets')),
  rule(READ, 'resource.k8s.io', `resourceclaimtemplates ${withStatus('resourceclaims')}`),
];

const edit = [
  ...view,
  rule([...READ, ...WRITE], '', `secrets ${POD_STREAMS}`),
  rule(
    WRITE,
    '',
    'configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services',
  ),
  rule(['create'], '', 'pods/eviction serviceaccounts/token'),
  rule(WRITE, 'apps', `daemonsets deployments replicasets statefulsets ${SCALES}`),
  rule(WRITE, 'autoscaling', 'horizontalpodautoscalers'),
  rule(WRITE, 'batch', 'cronjobs jobs'),
  rule([...READ, ...WRITE], 'coordination.k8s.io', 'leases'),
  rule(WRITE, 'networking.k8s.io', 'ingresses networkpolicies'),
  rule(WRITE, 'policy', 'poddisruptionbudgets'),
  rule(WRITE, 'resource.k8s.io', 'resourceclaims resourceclaimtemplates'),
];

const admin = [
  ...edit,
  rule([...READ, ...WRITE], 'rbac.authorization.k8s.io', 'rolebindings roles'),
  rule(['create'], 'authorization.k8s.io', 'localsubjectaccessreviews'),
];

/** What Kubernetes' user-facing ClusterRoles allow. */
export const KUBERNETES_ROLES = { view, edit, admin };

const hubView = [
  rule(READ, 'apps.clusternet.io', withStatus('subscriptions localizations globalizations helmcharts')),
  rule(READ, 'umbra.dev', `revisions ${withStatus('deliveries overrides')}`),
  rule(READ, 'events.k8s.io', 'events'),
];
const hubEdit = [
  ...hubView,
  rule(WRITE, 'apps.clusternet.io', 'subscriptions localizations globalizations helmcharts'),
  rule(WRITE, 'umbra.dev', 'overrides'),
  rule(WRITE, 'events.k8s.io', 'events'),
];

/** What the same roles add for the hub's own kinds, and for the second spelling of its Events. */
export const HUB_ROLES = { view: hubView, edit: hubEdit, admin: hubEdit };
