import { checkEscalation, isAdministrator } from '@umbra/access';
import { AGENT_NAMESPACE, describeKey, keyOf, parseKey, type ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import type { Member } from '@umbra/placement';
import type { Model } from '../model/model.js';

export type Intent = 'write' | 'delete';

const VERBS = { write: ['create', 'patch'], delete: ['delete'] };

export function isProtected(namespace: string): boolean {
  return namespace === AGENT_NAMESPACE || namespace.startsWith('kube-');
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
  const { groupKind, group, namespace: home, name } = parseKey(key);
  const namespace = groupKind === 'Namespace' ? name : home;
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  // A kind that is not defined yet is covered only by a rule for every resource.
  const resource = model.kinds.byGroupKind(groupKind)?.plural ?? '*';
  const allowed = VERBS[intent].every((verb) =>
    model.authorizer.allows(user, { verb, group, resource, subresource: '', name }, { namespace, cluster }),
  );
  return allowed
    ? undefined
    : `no Grant lets ${user.name} ${intent} ${describeKey(key).replace(/[/ ]$/, '')} in ${cluster.name}`;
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
