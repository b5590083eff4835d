import { AUTHENTICATED, isAdministrator, personMay, type HubState } from '@umbra/access';
import type { Call, Strategy } from '@umbra/apiserver';
import { textAt, textsAt } from '@umbra/interpreter';
import {
  badRequest,
  forbidden,
  hasCode,
  invalid,
  invalidValue,
  objectOrEmpty,
  type Json,
  type KubeObject,
  type RequestInfo,
  type StatusCause,
  type User,
} from '@umbra/kube';
import type { RegistryOptions } from '../strategies.js';

/** The request that an access review asks about. */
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

function validateAccessReview(review: KubeObject, { kind, info }: Call): void {
  const { resourceAttributes, nonResourceAttributes, user, groups } = objectOrEmpty(review.spec);
  const causes: StatusCause[] = [];
  const refuse = (field: string, detail: string): number => causes.push(invalidValue(`spec.${field}`, '', detail));
  if (!resourceAttributes === !nonResourceAttributes)
    refuse(
      resourceAttributes ? 'nonResourceAttributes' : 'resourceAttributes',
      'give exactly one of resourceAttributes and nonResourceAttributes',
    );
  if (!kind.kind.startsWith('Self') && !user && !groups) refuse('user', 'give a user or a group');
  // The caller was let in for this namespace alone.
  if (kind.namespaced && resourceAttributes && reviewedRequest(review).namespace !== info.namespace)
    refuse('resourceAttributes.namespace', 'must match metadata.namespace');
  if (kind.namespaced && nonResourceAttributes) refuse('nonResourceAttributes', 'is not allowed in a namespace');
  if (causes.length > 0) throw invalid(kind, '', causes);
}

function reviewAccess(state: HubState, review: KubeObject, call: Call, user: User): Json {
  validateAccessReview(review, call);
  const asked = reviewedRequest(review);
  // The hub's paths are open to whoever has logged in, which someone who is only named in a review may not have.
  if (!asked.isResource && !user.groups.includes(AUTHENTICATED) && !isAdministrator(user)) return { allowed: false };
  // kubectl names its current namespace even for a kind that has none.
  const clusterScoped =
    !call.kind.namespaced &&
    asked.resource !== 'namespaces' &&
    state.index.kinds.byResource(asked.group, asked.resource)?.namespaced === false;
  return { allowed: personMay(state, user, clusterScoped ? { ...asked, namespace: '' } : asked, { family: 'hub' }) };
}

async function reviewToken({ authenticator, address }: ReviewOptions, review: KubeObject): Promise<Json> {
  const token = textAt(review, 'spec.token');
  if (!token) throw badRequest('a TokenReview needs spec.token');
  const audiences = textsAt(review, 'spec.audiences.*');
  if (audiences.length > 0 && !audiences.includes(address.url))
    return { user: {}, error: `the only audience that the hub vouches for is ${address.url}` };
  try {
    const { name, groups } = await authenticator.personWith(token);
    return { authenticated: true, user: { username: name, groups }, audiences: [address.url] };
  } catch (error) {
    if (!hasCode(error, 401)) throw error;
    return { user: {}, error: error.message };
  }
}

/** The Namespaces that a user may get by name. Someone who may not list them has no other way to learn which are theirs. */
function ownNamespaces({ rights }: HubState, user: User): Json[] {
  const named = new Set(rights.rightsOf(user).flatMap(({ grant }) => grant.spec.namespaces));
  const get = { verb: 'get', group: '', resource: 'namespaces', subresource: '' };
  const resourceNames = [...named].filter(
    (name) => name !== '*' && rights.allows(user, { ...get, name }, { namespace: name }),
  );
  return resourceNames.length > 0
    ? [{ verbs: ['get'], apiGroups: [''], resources: ['namespaces'], resourceNames: resourceNames.sort() }]
    : [];
}

type ReviewOptions = Pick<RegistryOptions, 'state' | 'authenticator' | 'address'>;

export function reviewStrategies(options: ReviewOptions): Record<string, Strategy> {
  const { state } = options;
  const answering = (status: (review: KubeObject, call: Call) => Json | Promise<Json>): Strategy => ({
    answer: async (review, call) => {
      if (call.cluster !== undefined) throw forbidden("ask through the cluster's proxy");
      return {
        ...review,
        metadata: call.kind.namespaced ? { ...review.metadata, namespace: call.info.namespace } : review.metadata,
        status: await status(review, call),
      };
    },
  });
  const aboutAnother = answering((review, call) => {
    const user = { name: textAt(review, 'spec.user') ?? '', groups: textsAt(review, 'spec.groups.*') };
    return reviewAccess(state(), review, call, user);
  });
  return {
    'SelfSubjectReview.authentication.k8s.io': answering((_review, { user }) => ({
      userInfo: { username: user.name, groups: user.groups },
    })),
    'TokenReview.authentication.k8s.io': answering((review) => reviewToken(options, review)),
    'SubjectAccessReview.authorization.k8s.io': aboutAnother,
    'LocalSubjectAccessReview.authorization.k8s.io': aboutAnother,
    'SelfSubjectAccessReview.authorization.k8s.io': answering((review, call) =>
      reviewAccess(state(), review, call, call.user),
    ),
    'SelfSubjectRulesReview.authorization.k8s.io': answering((review, { user }) => {
      const { index, rights } = state();
      const namespace = textAt(review, 'spec.namespace') ?? '';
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
        resourceRules: [
          ...rights.rulesAt(user, { namespace }),
          ...openToAll,
          ...(namespace ? [] : ownNamespaces(state(), user)),
        ],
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
