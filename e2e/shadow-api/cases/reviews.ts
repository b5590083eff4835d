import type { JsonObject } from '@umbra/kube';
import { OWNERSHIP, type Case } from '../comparison.js';
import { get, post } from '../wire.js';

const TOKENS = '/apis/authentication.k8s.io/v1/tokenreviews';
const ACCESS = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
const LOCAL = '/apis/authorization.k8s.io/v1/namespaces/$NS/localsubjectaccessreviews';
const resourceAttributes = { verb: 'get', resource: 'secrets', namespace: '$NS' };
const nonResourceAttributes = { verb: 'get', path: '/metrics' };
const of = (name: string, path: string, spec: JsonObject): Case => ({
  name: `a review of ${name}`,
  steps: [post(path, { spec })],
  except: [OWNERSHIP, 'metadata.name', 'status.error', 'status.reason'],
});

export const reviewCases: Case[] = [
  of('an unknown token', TOKENS, { token: 'nonsense' }),
  of('no token', TOKENS, {}),
  of('a stranger', ACCESS, { user: 'nobody', resourceAttributes }),
  of('an administrator', ACCESS, { groups: ['system:masters'], resourceAttributes }),
  of('a path', ACCESS, { user: 'nobody', nonResourceAttributes }),
  of('a path that is open to all who log in', ACCESS, {
    user: 'a',
    groups: ['system:authenticated'],
    nonResourceAttributes: { verb: 'get', path: '/apis' },
  }),
  of('nobody', ACCESS, { resourceAttributes }),
  of('nothing', ACCESS, { user: 'nobody' }),
  of('a resource and a path', ACCESS, { user: 'nobody', resourceAttributes, nonResourceAttributes }),
  of('an administrator in a namespace', LOCAL, { groups: ['system:masters'], resourceAttributes }),
  of('another namespace', LOCAL, { user: 'nobody', resourceAttributes: { ...resourceAttributes, namespace: 'b' } }),
  of('a path in a namespace', LOCAL, { user: 'nobody', nonResourceAttributes }),
  { name: 'reviews cannot be listed', steps: [get(TOKENS), get(ACCESS)] },
];
