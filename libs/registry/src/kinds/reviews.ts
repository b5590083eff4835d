import { personMay, type HubState } from '@umbra/access';
import type { Call, Strategy } from '@umbra/apiserver';
import { textAt } from '@umbra/interpreter';
import { forbidden, type Json, type KubeObject, type RequestInfo } from '@umbra/kube';

/** The request that a SelfSubjectAccessReview asks about. */
export function reviewedRequest(review: Json): RequestInfo {
  const path = textAt(review, 'spec.nonResourceAttributes.path');
  const field = (name: string): string =>
    textAt(review, `spec.${path === undefined ? 'resource' : 'nonResource'}Attributes.${name}`) ?? '';
  const [resource, name] = [field('resource'), field('name')];
  const namespace =
    resource === 'namespaces' && field('group') === '' ? name || field('namespace') : field('namespace');
  return {
    isResource: path === undefined,
    verb: field('verb'),
    group: field('group'),
    version: '',
    resource,
    subresource: field('subresource'),
    namespace,
    name,
    path: path ?? '',
  };
}

export function reviewStrategies(state: () => HubState): Record<string, Strategy> {
  const answering = (status: (review: KubeObject, call: Call) => Json): Strategy => ({
    answer: (review, call) => {
      if (call.cluster !== undefined) throw forbidden("ask through the cluster's proxy");
      return { ...review, status: status(review, call) };
    },
  });
  return {
    'SelfSubjectReview.authentication.k8s.io': answering((_review, { user }) => ({
      userInfo: { username: user.name, groups: user.groups },
    })),
    'SelfSubjectAccessReview.authorization.k8s.io': answering((review, { user }) => {
      const { index } = state();
      const asked = reviewedRequest(review);
      // kubectl names its current namespace even for a kind that has none.
      const clusterScoped =
        asked.resource !== 'namespaces' && index.kinds.byResource(asked.group, asked.resource)?.namespaced === false;
      return {
        allowed: personMay(state(), user, clusterScoped ? { ...asked, namespace: '' } : asked, { family: 'hub' }),
      };
    }),
    'SelfSubjectRulesReview.authorization.k8s.io': answering((review, { user }) => {
      const { index, rights } = state();
      const openToAll = index.kinds.all().flatMap(({ group, plural: resource, namespaced }) => {
        const may = (verb: string): boolean =>
          personMay(
            state(),
            user,
            {
              isResource: true,
              verb,
              group,
              version: '',
              resource,
              subresource: '',
              namespace: '',
              name: '',
              path: '',
            },
            { family: 'hub' },
          );
        const verbs = namespaced
          ? []
          : ['get', 'list', 'watch', 'create'].filter(
              (verb) =>
                may(verb) &&
                !rights.allows(user, { verb, group, resource, subresource: '', name: '' }, { namespace: '' }),
            );
        return verbs.length > 0 ? { verbs, apiGroups: [group], resources: [resource] } : [];
      });
      return {
        resourceRules: [...rights.rulesAt(user, { namespace: textAt(review, 'spec.namespace') ?? '' }), ...openToAll],
        nonResourceRules: [
          {
            verbs: ['get'],
            nonResourceURLs: [
              '/api',
              '/api/*',
              '/apis',
              '/apis/*',
              '/livez',
              '/metrics',
              '/openapi/*',
              '/readyz',
              '/version',
            ],
          },
        ],
        incomplete: false,
      };
    }),
  };
}
