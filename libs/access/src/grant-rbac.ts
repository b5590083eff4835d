import { CLUSTERNET_API, impersonated, keyOf, type Grant, type PolicyRule, type SubscriptionSpec } from '@umbra/api';
import type { AccessSource, Source } from '@umbra/delivery';
import type { JsonObject, KubeObject, LabelSelector } from '@umbra/kube';
import { HUB_USER, MASTERS } from './identity.js';

const RBAC = 'rbac.authorization.k8s.io';
const ID_PREFIX = 'access-';

/** Starts the name of every role and binding that stems from a Grant. */
export const ACCESS_NAME_PREFIX = 'umbra:access:';

const isStream = (resource: string): boolean => /\/(exec|attach|portforward|proxy)$/.test(resource);

/** The hub calls every stream `create`. A cluster goes by the HTTP method, which for a WebSocket is GET. */
function withStreamVerbs(rule: PolicyRule): PolicyRule[] {
  const resources = rule.verbs.includes('create') ? rule.resources.filter(isStream) : [];
  return resources.length === 0 ? [rule] : [rule, { ...rule, resources, verbs: ['get', 'update', 'patch', 'delete'] }];
}

function rbacObject(kind: string, name: string, namespace: string | undefined, body: JsonObject): KubeObject {
  return { apiVersion: `${RBAC}/v1`, kind, metadata: { name: ACCESS_NAME_PREFIX + name, namespace }, ...body };
}

/** A binding's role cannot be changed, so the role is part of its name. */
function bindings(
  name: string,
  role: string,
  { subjects, namespaces }: Pick<Grant['spec'], 'subjects' | 'namespaces'>,
): KubeObject[] {
  const body = {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: subjects.map((subject) => ({ apiGroup: RBAC, kind: subject.kind, name: impersonated(subject.name) })),
  };
  if (namespaces.includes('*')) return [rbacObject('ClusterRoleBinding', name, undefined, body)];
  return namespaces.map((namespace) => rbacObject('RoleBinding', name, namespace, body));
}

function accessSource(
  id: string,
  name: string,
  version: number,
  clusterAffinity: LabelSelector | undefined,
  objects: KubeObject[],
): AccessSource {
  const spec: SubscriptionSpec = {
    subscribers: clusterAffinity ? [{ clusterAffinity }] : [],
    feeds: objects.map(({ apiVersion, kind, metadata }) => ({
      apiVersion,
      kind,
      name: metadata.name,
      namespace: metadata.namespace,
    })),
    clusterTolerations: [{ operator: 'Exists' }],
    // Taking rights away waits for nobody.
    removalApproval: { percent: 100 },
  };
  const subscription = { apiVersion: CLUSTERNET_API, kind: 'Subscription', metadata: { name }, spec };
  return {
    source: {
      id,
      subscription,
      owner: HUB_USER,
      editor: HUB_USER,
      createdAt: 0,
      changedAt: version,
      deleting: !clusterAffinity,
      access: true,
    },
    templates: objects.map((object) => ({ key: keyOf(object), object, writer: HUB_USER, changedAt: 0 })),
  };
}

/** The RBAC that lets the hub's administrators act in clusters. */
export function administratorsSource(): AccessSource {
  const masters = bindings('administrators', 'cluster-admin', {
    subjects: [{ kind: 'Group', name: MASTERS }],
    namespaces: ['*'],
  });
  return accessSource(`${ID_PREFIX}administrators`, 'administrators', 1, {}, masters);
}

/** The RBAC that lets the subjects of a `proxy: true` Grant act in clusters. */
export function accessSourceOf({ metadata: { name, uid, generation = 0 }, spec }: Grant): AccessSource | undefined {
  if (!spec.proxy || !spec.clusterSelector) return undefined;
  const objects = spec.role ? bindings(`${name}:${spec.role}`, spec.role, spec) : [];
  if (spec.rules?.length) {
    const role = rbacObject('ClusterRole', `${name}:rules`, undefined, { rules: spec.rules.flatMap(withStreamVerbs) });
    objects.push(role, ...bindings(`${name}:rules`, role.metadata.name, spec));
  }
  return accessSource(`${ID_PREFIX}${uid}`, name, generation, spec.clusterSelector, objects);
}

/** Stands in for a Grant that has ended while its ledger has not. */
export function lapsedAccessSource(id: string): Source | undefined {
  return id.startsWith(ID_PREFIX) ? accessSource(id, id, -1, undefined, []).source : undefined;
}
