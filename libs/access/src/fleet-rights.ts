import { checkEscalation, isAdministrator, type Action } from '@umbra/access';
import { AGENT_NAMESPACE, describeKey, keyOf, parseKey, type ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import type { Member } from '@umbra/placement';
import type { Model } from '../../delivery/src/index/indexer.js';

export type Intent = 'write' | 'delete';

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
  model: Model,
  user: User,
  intent: Intent,
  key: ObjectKey,
  cluster: Member,
): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { action, namespace } = aimedAt(model, key);
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  const allowed = VERBS[intent].every((verb) =>
    model.authorizer.allows(user, { ...action, verb }, { namespace, cluster }),
  );
  return allowed
    ? undefined
    : `no Grant lets ${user.name} ${intent} ${describeKey(key).replace(/[/ ]$/, '')} in ${cluster.name}`;
}

/** Whether a user may read an object on the hub or, given a cluster, what that cluster has to say of it. */
export function mayRead(model: Model, user: User, key: ObjectKey, cluster?: Member, verb = 'get'): boolean {
  const { action, namespace } = aimedAt(model, key);
  return model.authorizer.allows(user, { ...action, verb }, { namespace, cluster });
}

export type Clearance = { fault?: string; requires?: ObjectKey };

/** Whether every one of these users could have written this very object in the cluster. */
export function clearance(model: Model, users: readonly User[], object: KubeObject, cluster: Member): Clearance {
  const cleared: Clearance = {};
  for (const user of users) {
    if (isAdministrator(user)) continue;
    const place = { namespace: object.metadata.namespace ?? '', cluster };
    const lack = lacksRight(model, user, 'write', keyOf(object), cluster);
    if (lack) return { fault: lack };
    const { fault, restsOn } = checkEscalation(object, {
      authorizer: model.authorizer,
      user,
      place,
      template: (key) => model.templates.get(key)?.object,
    });
    if (fault) return { fault };
    cleared.requires ??= restsOn;
  }
  return cleared;
}
