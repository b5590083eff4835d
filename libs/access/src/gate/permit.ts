import { objectKey, PATH } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { KIND, storedKey, type DeliveryIndex } from '@umbra/delivery';
import type { RequestInfo, User } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { HubState } from '../fleet-rights.js';
import { isAdministrator, type Identity } from '../identity.js';
import { describeAction, type Action } from '../policy.js';

/** Where a request goes: the hub itself, one cluster's reports, or that cluster live. */
export type Destination = { family: 'hub' } | { family: 'shadow' | 'proxy'; cluster: ClusterInfo };

const READS = new Set(['get', 'list', 'watch']);
const STREAMS = new Set(['exec', 'attach', 'portforward', 'proxy']);
/** Subresources that show more of an object to whoever may read it. */
const VIEWS = new Set(['reports', 'bound', 'why', 'sent', 'contents', 'diff', 'compare']);
/** Subresources that change an object, for whoever may patch it. Each then checks the rights that its result needs. */
const ACTIONS = new Set(['undo', 'promote', 'chown']);
const ADMINISTERED = new Set(['grants', 'tokens', 'interpreters', 'clusters']);
const QUESTIONS = new Set([
  'authentication.k8s.io/selfsubjectreviews',
  'authorization.k8s.io/selfsubjectaccessreviews',
  'authorization.k8s.io/selfsubjectrulesreviews',
]);
const DISCOVERY = /^\/(api|apis|openapi|version|healthz|livez|readyz)(\/|$)/;

export const isRead = (verb: string): boolean => READS.has(verb);

export function isStream({ verb, subresource }: RequestInfo): boolean {
  return STREAMS.has(subresource) || verb === 'proxy';
}

/** A stream can do anything, whichever method opens it. */
function actionOf(info: RequestInfo): Action {
  const { verb, group, resource, subresource, name } = info;
  return isStream(info)
    ? { verb: 'create', group, resource, subresource: subresource || 'proxy', name }
    : { verb, group, resource, subresource, name };
}

function mayProxy({ rights }: HubState, user: User, info: RequestInfo, cluster: ClusterInfo): boolean {
  const place = { namespace: info.namespace, cluster, live: true };
  const harmless = info.isResource
    ? info.verb === 'create' && QUESTIONS.has(`${info.group}/${info.resource}`)
    : info.verb === 'get' && DISCOVERY.test(info.path);
  if (harmless) return rights.reaches(user, place);
  return info.isResource && rights.allows(user, actionOf(info), place);
}

function mayUseApi(
  { index, rights }: HubState,
  user: User,
  info: RequestInfo,
  cluster: ClusterInfo | undefined,
): boolean {
  const { kinds, interpreters } = index;
  const { verb, group, resource, subresource, namespace } = info;
  if (!info.isResource) return !cluster || rights.reaches(user, { cluster });
  if (!cluster && verb === 'create' && QUESTIONS.has(`${group}/${resource}`)) return true;
  // Each object of a Plan is judged by itself.
  if (!cluster && verb === 'create' && group === 'umbra.dev' && resource === 'plans') return rights.reaches(user, {});
  if (
    group === 'umbra.dev' &&
    ADMINISTERED.has(resource) &&
    (!isRead(verb) || ['differences', 'drain'].includes(subresource))
  )
    return false;
  if (group === 'certificates.k8s.io' && subresource !== '' && !isRead(verb)) return false;
  const action = actionOf(info);
  if (VIEWS.has(subresource)) action.subresource = '';
  if (ACTIONS.has(subresource) && verb === 'create') Object.assign(action, { verb: 'patch', subresource: '' });
  if (rights.allows(user, action, { namespace, cluster })) return true;

  // These lists are open to all, and hold only what the caller may see: their clusters, and volumes of their claims.
  const kind = kinds.byResource(group, resource);
  if (kind?.viewOf === KIND.cluster) return !cluster && isRead(verb);
  if (!kind || kind.namespaced || !isRead(verb) || subresource !== '') return false;
  if (kind.groupKind === KIND.cluster) return !cluster;
  return (
    interpreters.mayBind(kind.groupKind) &&
    rights.rightsOf(user).some(({ grant }) => grant.spec.clusterSelector) &&
    (!cluster || rights.reaches(user, { cluster }))
  );
}

/** Agents file signing requests, and read back their own. */
function mayRequestCertificate(
  { stored }: DeliveryIndex,
  user: User,
  { verb, group, resource, subresource, name }: RequestInfo,
): boolean {
  if (group !== 'certificates.k8s.io' || resource !== 'certificatesigningrequests' || subresource !== '') return false;
  if (verb !== 'get') return verb === 'create';
  const creator = stored.get<ObjectRecord>(storedKey(objectKey(KIND.signingRequest, '', name)))?.value.creator;
  return (creator ?? user).name === user.name;
}

export function personMay(state: HubState, user: User, info: RequestInfo, to: Destination): boolean {
  if (to.family === 'hub' && (info.path === PATH.agent || info.path === PATH.peer)) return false;
  if (isAdministrator(user)) return true;
  if (to.family === 'hub' && info.path.startsWith(PATH.admin)) return false;
  return to.family === 'proxy'
    ? mayProxy(state, user, info, to.cluster)
    : mayUseApi(state, user, info, to.family === 'hub' ? undefined : to.cluster);
}

/** The one decision for every path. */
export function permits(state: HubState, identity: Identity, info: RequestInfo, to: Destination): boolean {
  if (identity.type === 'person') return personMay(state, identity.user, info, to);
  if (to.family !== 'hub') return false;
  if (identity.type === 'replica') return info.path === PATH.peer;
  return (
    (identity.type === 'agent' && info.path === PATH.agent) || mayRequestCertificate(state.index, identity.user, info)
  );
}

export function describeRefusal(user: User, info: RequestInfo, cluster: string | undefined): string {
  const what = info.isResource ? describeAction(actionOf(info)) : `${info.verb} ${JSON.stringify(info.path)}`;
  const where = `${info.namespace && ` in the namespace ${JSON.stringify(info.namespace)}`}${cluster === undefined ? '' : ` in the cluster ${JSON.stringify(cluster)}`}`;
  return `User ${JSON.stringify(user.name)} cannot ${what}${where}: no Grant allows it`;
}
