import type { KubeObject } from '@umbra/kube';

export const UMBRA_API = 'umbra.dev/v1alpha1';
export const CLUSTERNET_API = 'apps.clusternet.io/v1alpha1';

export const LABEL = {
  /** On a report or a bound resource: the name of the cluster that it comes from. */
  cluster: 'umbra.dev/cluster',
  /** On a bound resource: the UID of its template. */
  boundTo: 'umbra.dev/bound-to',
  /** On a Delivery or a Revision: the UID of its Subscription. */
  subscription: 'umbra.dev/subscription',
  /** In a cluster: on every object that the agent applies. */
  managed: 'umbra.dev/managed',
  clusterId: 'clusters.clusternet.io/cluster-id',
  clusterName: 'clusters.clusternet.io/cluster-name',
} as const;

export const ANNOTATION = {
  /** On a template: `Delete` or `Keep`, for when a cluster should no longer have it. */
  onRemove: 'umbra.dev/on-remove',
  /** On a CustomResourceDefinition: with `true`, neither it nor its objects are delivered. */
  hubOnly: 'umbra.dev/hub-only',
  /** In a cluster: the object was there before Umbra took it over. */
  adopted: 'umbra.dev/adopted',
  /** On a template: JSON pointers to fields that are set on creation, and then left to the cluster. */
  ignoreFields: 'umbra.dev/ignore-fields',
  /** On a template: a whole number. In each cluster, a Subscription's phase starts when its lower ones are healthy. */
  phase: 'umbra.dev/phase',
  /** On a template: with `Recreate`, a change that a cluster cannot make in place replaces the object. */
  onChange: 'umbra.dev/on-change',
  /** On a workload: with `true`, it restarts when a ConfigMap or Secret that it uses changes. */
  restartOnChange: 'umbra.dev/restart-on-change',
  /** In a cluster, on the pod template of such a workload: names the contents of what it uses. */
  configDigest: 'umbra.dev/config-digest',
  /** In a cluster, on the agent's Namespace: the cluster stays at its Revisions. */
  freeze: 'umbra.dev/freeze',
  /** In a cluster: the template that a Job or a Pod was made for. */
  templateUid: 'umbra.dev/template-uid',
  /** In a cluster: what was last ordered of a field that Umbra shares with the cluster, as JSON. */
  ordered: 'umbra.dev/ordered',
  /** On a report or a bound resource: when its cluster was last heard from, if it is offline. */
  staleSince: 'umbra.dev/stale-since',
  /** On a Subscription: the `status.pendingRemoval.approval` that has been approved. */
  approveRemoval: 'umbra.dev/approve-removal',
  /** On a Subscription: comma-separated clusters whose clean-up is not to be waited for. */
  abandon: 'umbra.dev/abandon',
  /** On a Cluster: the `status.hold.challenge` that an administrator has accepted. */
  acceptHub: 'umbra.dev/accept-hub',
  /** On a Cluster: the fingerprint of the key that it joined with. Certificates from any other join are void. */
  joinKey: 'umbra.dev/join-key',
  /** On an agent's CertificateSigningRequest. */
  joinName: 'umbra.dev/cluster-name',
  joinId: 'umbra.dev/cluster-id',
  changeCause: 'kubernetes.io/change-cause',
  lastApplied: 'kubectl.kubernetes.io/last-applied-configuration',
} as const;

/** Holds a deleted Subscription until its objects have left every cluster. */
export const FINALIZER = 'umbra.dev/remove-from-clusters';
export const FIELD_MANAGER = 'umbra';
export const AGENT_NAMESPACE = 'umbra-system';
export const AGENT_SIGNER = 'umbra.dev/agent';

/** The name under which a cluster knows one of the hub's users or groups. */
export function impersonated(name: string): string {
  return `umbra:${name}`;
}

export const PATH = {
  caCertificate: '/ca.crt',
  agent: '/umbra/agent',
  peer: '/umbra/peer',
  /** Only administrators may use the paths under this. */
  admin: '/umbra/admin/',
  health: '/umbra/admin/health',
  rotateKey: '/umbra/admin/rotate-key',
  rotateCa: '/umbra/admin/rotate-ca',
  /** Under a cluster's proxy. Its agent answers, in place of its API server. */
  agentHealth: '/umbra/agent-health',
} as const;

/** The `<cluster>` in a proxy path that stands for all clusters, or for those that match a label selector. */
export function everyCluster(selector = ''): string {
  return `-${Buffer.from(selector).toString('base64url')}`;
}

/** The inverse of `everyCluster`, or nothing if `cluster` names a single one. */
export function selectorIn(cluster: string): string | undefined {
  return cluster.startsWith('-') ? Buffer.from(cluster.slice(1), 'base64url').toString() : undefined;
}

/** A bound resource's name on the shadow API. No Kubernetes name of a workload or volume has a tilde. */
export function boundName(name: string, cluster: string): string {
  return `${name}~${cluster}`;
}

export function parseBoundName(text: string): { name: string; cluster: string } | undefined {
  const at = text.lastIndexOf('~');
  return at > 0 ? { name: text.slice(0, at), cluster: text.slice(at + 1) } : undefined;
}

/** Whether a change that a cluster cannot make in place is to replace the object. */
export const isRecreated = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[ANNOTATION.onChange] === 'Recreate';
