import { objectKey, type ObjectKey, type PolicyRule } from '@umbra/api';
import { arrayOrEmpty, groupOf, objectOrEmpty, valueAt, type Json, type KubeObject, type User } from '@umbra/kube';
import type { Authorizer, Place } from './authorizer.js';
import { actionsOf, describeAction, type Action } from './policy.js';
import { KUBERNETES_ROLES } from './roles.js';

const RBAC = 'rbac.authorization.k8s.io';
const MAX_ACTIONS = 100_000;
const ANYTHING: PolicyRule = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };

export type Escalation = {
  /** Why the user may not write the object. */
  denial?: string;
  /** A role template that the answer rests on. In a cluster, the role of that name must be the one delivered. */
  restsOn?: ObjectKey;
};

export type EscalationCheck = {
  authorizer: Authorizer;
  user: User;
  place: Place;
  template(key: ObjectKey): KubeObject | undefined;
};

const strings = (value: Json | undefined): string[] => arrayOrEmpty(value).map(String);

/** Aggregation can gather any rule, and no Grant speaks of URLs, so both take the right to do anything. */
function rulesOf(role: KubeObject): PolicyRule[] {
  if (role.aggregationRule) return [ANYTHING];
  return arrayOrEmpty(role.rules)
    .map(objectOrEmpty)
    .map(({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }) =>
      strings(nonResourceURLs).length > 0
        ? ANYTHING
        : {
            verbs: strings(verbs),
            apiGroups: strings(apiGroups),
            resources: strings(resources),
            resourceNames: strings(resourceNames),
          },
    );
}

function firstNotHeld(rules: readonly PolicyRule[], { authorizer, user, place }: EscalationCheck): string | undefined {
  let checked = 0;
  for (const rule of rules) {
    for (const action of actionsOf(rule)) {
      if (++checked > MAX_ACTIONS) return `the role has more than ${MAX_ACTIONS} permissions to check`;
      if (!authorizer.allows(user, action, place))
        return `it would grant a right that ${user.name} does not hold: ${describeAction(action)}`;
    }
  }
  return undefined;
}

/** Kubernetes' rule that nobody hands out more than they hold, with its `escalate` and `bind` exceptions. */
export function checkEscalation(object: KubeObject, check: EscalationCheck): Escalation {
  if (groupOf(object.apiVersion) !== RBAC) return {};
  const { authorizer, user, place } = check;
  const excused = (verb: string, kind: string, name: string): boolean => {
    const action: Action = { verb, group: RBAC, resource: `${kind.toLowerCase()}s`, subresource: '', name };
    return authorizer.allows(user, action, place);
  };
  if (!object.kind.endsWith('Binding'))
    return excused('escalate', object.kind, object.metadata.name)
      ? {}
      : { denial: firstNotHeld(rulesOf(object), check) };

  const [kind = '', name = ''] = strings(['kind', 'name'].map((field) => valueAt(object, ['roleRef', field]) ?? ''));
  if (excused('bind', kind, name)) return {};
  if (kind === 'ClusterRole' && (name === 'view' || name === 'edit' || name === 'admin'))
    return { denial: firstNotHeld(KUBERNETES_ROLES[name], check) };
  const key = objectKey(`${kind}.${RBAC}`, kind === 'Role' ? object.metadata.namespace : '', name);
  const role = check.template(key);
  if (!role)
    return {
      denial: `the hub has no template of ${kind} ${JSON.stringify(name)} to check, and ${user.name} may not bind it`,
    };
  return { denial: firstNotHeld(rulesOf(role), check), restsOn: key };
}
