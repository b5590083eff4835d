import { describeAction, isAdministrator, type Action, type Identity } from '@umbra/access';
import { objectKey, PATH } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { RequestInfo, User } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { KIND, storedKey } from '../../../delivery/src/schema.js';

/** Where a request goes: the hub itself, one cluster's reports, or that cluster live. */
export type Destination = { family: 'hub' } | { family: 'shadow' | 'proxy'; cluster: ClusterInfo };

const READS = new Set(['get', 'list', 'watch']);
const STREAMS = new Set(['exec', 'attach', 'portforward', 'proxy']);
/** Subresources that show more of an object to whoever may read it. */
const VIEWS = new Set(['reports', 'bound', 'why', 'contents']);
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

function mayProxy({ authorizer }: Model, user: User, info: RequestInfo, cluster: ClusterInfo): boolean {
  const place = { namespace: info.namespace, cluster, live: true };
  const harmless = info.isResource
    ? info.verb === 'create' && QUESTIONS.has(`${info.group}/${info.resource}`)
    : info.verb === 'get' && DISCOVERY.test(info.path);
  if (harmless) return authorizer.reaches(user, place);
  return info.isResource && authorizer.allows(user, actionOf(info), place);
}

function mayUseApi(index: Model, user: User, info: RequestInfo, cluster: ClusterInfo | undefined): boolean {
  const { authorizer, kinds, interpreters } = index;
  const { verb, group, resource, subresource, namespace } = info;
  if (!info.isResource) return !cluster || authorizer.reaches(user, { cluster });
  if (
    !cluster &&
    verb === 'create' &&
    (QUESTIONS.has(`${group}/${resource}`) || (group === 'umbra.dev' && resource === 'plans'))
  )
    return true;
  if (group === 'umbra.dev' && ADMINISTERED.has(resource) && (!isRead(verb) || subresource === 'differences'))
    return false;
  if (group === 'certificates.k8s.io' && subresource !== '' && !isRead(verb)) return false;
  if (
    authorizer.allows(
      user,
      { ...actionOf(info), ...(VIEWS.has(subresource) && { subresource: '' }) },
      { namespace, cluster },
    )
  )
    return true;

  // These lists are open to all, and hold only what the caller may see: their clusters, and volumes of their claims.
  const kind = kinds.byResource(group, resource);
  if (!kind || kind.namespaced || !isRead(verb) || subresource !== '') return false;
  if (kind.groupKind === KIND.cluster) return !cluster;
  return (
    interpreters.mayBind(kind.groupKind) &&
    authorizer.rightsOf(user).some(({ grant }) => grant.spec.clusterSelector) &&
    (!cluster || authorizer.reaches(user, { cluster }))
  );
}

/** Agents file signing requests, and read back their own. */
function mayRequestCertificate(
  { stored }: Model,
  user: User,
  { verb, group, resource, subresource, name }: RequestInfo,
): boolean {
  if (group !== 'certificates.k8s.io' || resource !== 'certificatesigningrequests' || subresource !== '') return false;
  if (verb !== 'get') return verb === 'create';
  const creator = stored.get<ObjectRecord>(storedKey(objectKey(KIND.signingRequest, '', name)))?.value.creator;
  return (creator ?? user).name === user.name;
}

export function personMay(index: Model, user: User, info: RequestInfo, to: Destination): boolean {
  if (to.family === 'hub' && (info.path === PATH.agent || info.path === PATH.peer)) return false;
  if (isAdministrator(user)) return true;
  return to.family === 'proxy'
    ? mayProxy(index, user, info, to.cluster)
    : mayUseApi(index, user, info, to.family === 'hub' ? undefined : to.cluster);
}

/** The one decision for every path. */
export function permits(index: Model, identity: Identity, info: RequestInfo, to: Destination): boolean {
  if (identity.type === 'person') return personMay(index, identity.user, info, to);
  if (to.family !== 'hub') return false;
  if (identity.type === 'replica') return info.path === PATH.peer;
  return (identity.type === 'agent' && info.path === PATH.agent) || mayRequestCertificate(index, identity.user, info);
}

export function describeRefusal(user: User, info: RequestInfo, cluster: string | undefined): string {
  const what = info.isResource ? describeAction(actionOf(info)) : `${info.verb} ${JSON.stringify(info.path)}`;
  const where = `${info.namespace && ` in the namespace ${JSON.stringify(info.namespace)}`}${cluster === undefined ? '' : ` in the cluster ${JSON.stringify(cluster)}`}`;
  return `User ${JSON.stringify(user.name)} cannot ${what}${where}: no Grant allows it`;
}
