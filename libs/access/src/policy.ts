import type { PolicyRule } from '@umbra/api';

/** What is asked for, without where. An absent part is the empty string. */
export type Action = { verb: string; group: string; resource: string; subresource: string; name: string };

const has = (values: readonly string[], value: string): boolean => values.includes('*') || values.includes(value);

/** RBAC's matching. A `*` in the action is matched only by a `*` in the rule. */
export function ruleAllows(rule: PolicyRule, { verb, group, resource, subresource, name }: Action): boolean {
  if (!has(rule.verbs, verb) || !has(rule.apiGroups, group)) return false;
  if (rule.resourceNames?.length && !rule.resourceNames.includes(name)) return false;
  if (subresource === '') return has(rule.resources, resource);
  return has(rule.resources, `${resource}/${subresource}`) || rule.resources.includes(`*/${subresource}`);
}

/** Each single thing that a rule allows. */
export function* actionsOf(rule: PolicyRule): Generator<Action> {
  for (const group of rule.apiGroups) {
    for (const path of rule.resources) {
      const [resource = '', ...rest] = path.split('/');
      for (const verb of rule.verbs) {
        for (const name of rule.resourceNames?.length ? rule.resourceNames : [''])
          yield { verb, group, resource, subresource: rest.join('/'), name };
      }
    }
  }
}

function common(a: readonly string[], b: readonly string[]): string[] {
  return [...(a.includes('*') ? b : b.includes('*') ? a : a.filter((value) => b.includes(value)))];
}

/** What both lists of rules allow. */
export function intersectRules(left: readonly PolicyRule[], right: readonly PolicyRule[]): PolicyRule[] {
  const names = ({ resourceNames }: PolicyRule): string[] => (resourceNames?.length ? resourceNames : ['*']);
  return left.flatMap((a) =>
    right.flatMap((b) => {
      const both = {
        verbs: common(a.verbs, b.verbs),
        apiGroups: common(a.apiGroups, b.apiGroups),
        resources: common(a.resources, b.resources),
      };
      const resourceNames = common(names(a), names(b));
      if ([...Object.values(both), resourceNames].some((values) => values.length === 0)) return [];
      return [resourceNames.includes('*') ? both : { ...both, resourceNames }];
    }),
  );
}

export function describeAction({ verb, group, resource, subresource, name }: Action): string {
  return `${verb} ${resource}${group && `.${group}`}${subresource && `/${subresource}`}${name && ` ${JSON.stringify(name)}`}`;
}
