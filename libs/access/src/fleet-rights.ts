import { checkEscalation, isAdministrator, type Action } from '@umbra/access';
import { AGENT_NAMESPACE, describeKey, keyOf, parseKey, type ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { Model } from '../../delivery/src/index/indexer.js';

export type Operation = 'write' | 'delete';

const VERBS = { write: ['create', 'patch'], delete: ['delete'] };

export function isProtected(namespace: string): boolean {
  return namespace === AGENT_NAMESPACE || namespace.startsWith('kube-');
}

/** A Namespace counts as being in itself. A kind that is not defined yet is covered only by a rule for every resource. */
function aimedAt({ kinds }: Model, key: ObjectKey): { action: Omit<Action, 'verb'>; namespace: string } {
  const { groupKind, group, namespace, name } = parseKey(key);
  const action = { group, resource: kinds.byGroupKind(groupKind)?.plural ?? '*', subresource: '', name };
  return { action, namespace: groupKind === 'Namespace' ? name : namespace };
}

/**
 * Why a user may not have the agent write or delete an object in a cluster, or nothing if they may. The key may have
 * no name, for all of its kind.
 */
export function lacksRight(
  index: Model,
  user: User,
  operation: Operation,
  key: ObjectKey,
  cluster: ClusterInfo,
): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { action, namespace } = aimedAt(index, key);
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  const allowed = VERBS[operation].every((verb) =>
    index.authorizer.allows(user, { ...action, verb }, { namespace, cluster }),
  );
  return allowed
    ? undefined
    : `no Grant lets ${user.name} ${operation} ${describeKey(key).replace(/[/ ]$/, '')} in ${cluster.name}`;
}

/** Whether a user may read an object on the hub or, given a cluster, what that cluster has to say of it. */
export function mayRead(index: Model, user: User, key: ObjectKey, cluster?: ClusterInfo, verb = 'get'): boolean {
  const { action, namespace } = aimedAt(index, key);
  return index.authorizer.allows(user, { ...action, verb }, { namespace, cluster });
}

export type Clearance = { denial?: string; requires?: ObjectKey };

/** Whether every one of these users could have written this very object in the cluster. */
export function clearance(index: Model, users: readonly User[], object: KubeObject, cluster: ClusterInfo): Clearance {
  const cleared: Clearance = {};
  for (const user of users) {
    if (isAdministrator(user)) continue;
    const place = { namespace: object.metadata.namespace ?? '', cluster };
    const cannotWrite = lacksRight(index, user, 'write', keyOf(object), cluster);
    if (cannotWrite) return { denial: cannotWrite };
    const { denial, restsOn } = checkEscalation(object, {
      authorizer: index.authorizer,
      user,
      place,
      template: (key) => index.templates.get(key)?.object,
    });
    if (denial) return { denial };
    cleared.requires ??= restsOn;
  }
  return cleared;
}
