import { isAdministrator, type HubState } from '@umbra/access';
import {
  ANNOTATION,
  describeKey,
  isRecreated,
  keyOf,
  LABEL,
  parseBoundName,
  type Explanation,
  type Sent,
} from '@umbra/api';
import type { Call, ObjectRecord, ReadSource, Strategy } from '@umbra/apiserver';
import { explain, ObjectStatus, sentTo, showsFleetStatus, summaryOf, targetClusters } from '@umbra/delivery';
import { aggregateStatus, column, isReflected, traitsOf } from '@umbra/interpreter';
import {
  ageColumn,
  badRequest,
  forbidden,
  notFound,
  type Column,
  type JsonObject,
  type Kind,
  type KubeObject,
} from '@umbra/kube';
import { TimeSlice } from '@umbra/runtime';
import { chownTemplate } from '../actions/chown.js';
import { Reported } from '../reported.js';
import type { RegistryOptions } from '../strategies.js';
import { admitTemplate } from './template-admission.js';
import { warnOfUnlistedPods } from './unlisted-pods.js';

export const ENCRYPTED_TEMPLATES = ['Secret'];

/** The subresources of a Pod that the hub passes on to the Pod's cluster. */
export const POD_STREAMS = ['log', 'exec', 'attach', 'portforward'];

export type TemplateOptions = Pick<RegistryOptions, 'cache' | 'state' | 'bound'>;

/** A kind with no status has no stored summary, which spares each edit a second write. Its column is counted when shown. */
function countedSummary(state: HubState, { object }: ObjectRecord): JsonObject {
  return {
    get clusters() {
      const key = keyOf(object);
      return summaryOf(
        '',
        targetClusters(state.index, key).map((cluster) => new ObjectStatus(state, key, cluster).target),
      ).clusters;
    },
  };
}

function sources(options: TemplateOptions, call: Call, stored: ReadSource<ObjectRecord>): ReadSource[] {
  const { index, rights } = options.state();
  const { user, kind, info } = call;
  const reported = new Reported(options, user);
  const cluster = call.cluster === undefined ? undefined : index.clusters.find(call.cluster);
  if (call.cluster !== undefined && !cluster) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, call.cluster);
  if (cluster?.status.lastContact)
    call.warn(`${cluster.name} has been offline since ${cluster.status.lastContact}; this is what it last reported`);

  if (kind.groupKind === 'Pod' && !cluster) warnOfUnlistedPods(options.state(), call);
  const templates = showsFleetStatus(kind)
    ? stored
    : ({ ...stored, summary: ({ value }) => countedSummary(options.state(), value) } satisfies typeof stored);
  const mayBind = index.interpreters.mayBind(kind.groupKind) || parseBoundName(info.name) !== undefined;
  const found = cluster
    ? reported.inCluster(call, cluster)
    : mayBind || info.verb === 'watch'
      ? [reported.besideTemplates(call)]
      : [];
  const entitled =
    kind.namespaced || rights.allows(user, { ...info, subresource: '' }, { namespace: info.namespace, cluster });
  if (entitled) return cluster ? found : [templates, ...found];

  // The caller was let in only to see what is bound to their own objects, and must not learn what else exists.
  const refusal: ReadSource = {
    collection: 'refused',
    show: () => undefined,
    find: (_namespace, name) => {
      throw forbidden(
        `User ${JSON.stringify(user.name)} cannot get ${kind.plural} ${JSON.stringify(name)}: it is bound to nothing that they may read`,
      );
    },
  };
  return [...found, refusal];
}

const clustersColumn = column(
  'Clusters',
  'For a template, in how many of its clusters it is healthy. For a reported object, its cluster.',
  (object, summary) => {
    const cluster = summary ? undefined : object.metadata.labels?.[LABEL.cluster];
    if (cluster === undefined) return summary?.clusters ?? '0/0';
    return object.metadata.annotations?.[ANNOTATION.staleSince] ? `${cluster} (offline)` : cluster;
  },
);

function columnsOf(kind: Kind): Column[] {
  const own = traitsOf(kind.groupKind).columns ?? kind.columns ?? [];
  // A definition's own columns stay as they are.
  if (kind.origin === 'custom' && own.some(({ name }) => name !== 'Age'))
    return [...own, { ...clustersColumn, priority: 1 }];
  const narrow = own.filter(({ priority, name }) => !priority && name !== 'Age');
  return [...narrow, clustersColumn, ageColumn, ...own.filter(({ priority }) => priority)];
}

const listOf = (items: KubeObject[], revision: number): JsonObject => ({
  apiVersion: 'v1',
  kind: 'List',
  metadata: { resourceVersion: String(revision) },
  items,
});

function sentView(state: HubState, { object }: ObjectRecord, { query, user }: Call): Sent {
  const [name, key] = [query.get('cluster'), keyOf(object)];
  if (!name) throw badRequest('sent needs the parameter cluster');
  const cluster = state.index.clusters.find(name);
  if (cluster && state.rights.mayRead(user, key, cluster)) return sentTo(state, key, cluster, user);
  if (isAdministrator(user)) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, name);
  throw forbidden(`no Grant lets ${user.name} read ${describeKey(key)} in ${name}`);
}

export function templateStrategy(kind: Kind, options: TemplateOptions): Strategy {
  const { cache, state } = options;
  const { groupKind } = kind;
  return {
    initialStatus:
      showsFleetStatus(kind) && kind.hasStatus ? (object) => aggregateStatus(object, [], undefined) : undefined,
    reflects: traitsOf(groupKind).reflected && ((path) => isReflected(groupKind, path)),
    columns: columnsOf(kind),
    isReplaceable: isRecreated,
    admit: admitTemplate(kind, options),
    actions: { chown: (action, call) => chownTemplate(options, action, call) },
    sources: (call, stored) => sources(options, call, stored),
    views: {
      reports: ({ value }, { user }) =>
        listOf(new Reported(options, user).reportsOf(keyOf(value.object)), cache.revision),
      bound: ({ value }, { user }) => {
        const key = keyOf(value.object);
        const reported = new Reported(options, user);
        // For a HelmChart, it is what is bound to the objects that it renders.
        const roots = [key, ...state().index.releases.keysOf(key).keys()];
        const objects = roots.flatMap((root) => reported.boundTo(root));
        return listOf([...new Map(objects.map((object) => [keyOf(object), object])).values()], cache.revision);
      },
      why: async ({ value }, { user }) => {
        const { clusters: parts, dependencies } = explain(state(), keyOf(value.object), user);
        const [clusters, slice] = [[] as Explanation['clusters'], new TimeSlice()];
        for (const part of parts) {
          if (slice.isSpent) await slice.next();
          clusters.push(part());
        }
        return { clusters, dependencies };
      },
      sent: ({ value }, call) => sentView(state(), value, call),
    },
    advertised:
      groupKind === 'Pod'
        ? POD_STREAMS.map((name) => ({ name, kind: 'Pod', verbs: name === 'log' ? ['get'] : ['create', 'get'] }))
        : undefined,
  };
}
