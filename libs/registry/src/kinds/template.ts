import { checkEscalation, HUB_USER, isAdministrator } from '@umbra/access';
import { ANNOTATION, describeKey, keyOf, LABEL, listSome, parseBoundName } from '@umbra/api';
import type { Strategy, Call, ObjectRecord, ReadSource, Write } from '@umbra/apiserver';
import { aggregateStatus, column, isReflected, traitsOf } from '@umbra/interpreter';
import {
  ageColumn,
  forbidden,
  invalidValue,
  notFound,
  unsupportedValue,
  type Column,
  type JsonObject,
  type Kind,
  type KubeObject,
} from '@umbra/kube';
import type { Fleet } from '../../../fleet/src/context.js';
import { lacksRight } from '../../../access/src/fleet-rights.js';
import { activeClusters, ObjectStatus, targetClusters } from '../../../delivery/src/status/object-status.js';
import { ACCESS_NAME_PREFIX } from '../../../access/src/grant-rbac.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { describeSource } from '../../../delivery/src/index/source.js';
import { POD_STREAMS } from '../../../gateway/src/proxy/routes.js';
import { showsFleetStatus, summaryOf } from '../../../delivery/src/status/template-status.js';
import { refuseIfAny } from '../admission.js';
import { explain } from '../../../delivery/src/plan/explain.js';
import { Reported } from '../reported.js';

const POLICIES = ['Delete', 'Keep'];

/** Deleting a template removes it from clusters, which is not for someone who could not do that there. */
function checkRemoval(index: Model, { object, user }: Write): void {
  const key = keyOf(object);
  for (const sourceId of isAdministrator(user) ? [] : index.selections.wanting(key)) {
    const source = index.source(sourceId);
    if (!source || source.subscription.spec.delegate) continue;
    for (const cluster of activeClusters(index, sourceId)) {
      const denial =
        !lacksRight(index, source.owner, 'delete', key, cluster) && lacksRight(index, user, 'delete', key, cluster);
      if (denial)
        throw forbidden(`${describeKey(key)} is sent to ${cluster.name} by ${describeSource(source)}, and ${denial}`);
    }
  }
}

function admit(index: Model, write: Write): undefined {
  const { operation, object, previous, user, kind } = write;
  const { name, namespace = '', annotations, ownerReferences = [] } = object.metadata;
  const policy = annotations?.[ANNOTATION.onRemove];
  const owners = previous?.object.metadata.ownerReferences ?? [];
  // An owner that does not exist has the object collected.
  const gainsOwner = previous && ownerReferences.some(({ uid }) => !owners.some((owner) => owner.uid === uid));
  if (operation === 'delete' || gainsOwner) checkRemoval(index, write);
  if (operation === 'delete') {
    const stays = policy === 'Keep' || (policy !== 'Delete' && traitsOf(kind.groupKind).holdsData);
    const clusters =
      stays && user !== HUB_USER ? targetClusters(index, keyOf(object)).map((cluster) => cluster.name) : [];
    if (clusters.length > 0)
      write.warn(
        `${describeKey(keyOf(object))} stays in ${listSome(clusters)}; only one annotated ${ANNOTATION.onRemove}: Delete is deleted there`,
      );
    return;
  }
  refuseIfAny(write, [
    ...(policy === undefined || POLICIES.includes(policy)
      ? []
      : [unsupportedValue(`metadata.annotations[${ANNOTATION.onRemove}]`, policy, POLICIES)]),
    ...(name.startsWith(ACCESS_NAME_PREFIX)
      ? [
          invalidValue(
            'metadata.name',
            name,
            `names that start with ${ACCESS_NAME_PREFIX} are reserved for the RBAC of Grants`,
          ),
        ]
      : []),
  ]);
  const { denial } = isAdministrator(user)
    ? {}
    : checkEscalation(object, {
        authorizer: index.authorizer,
        user,
        place: { namespace },
        template: (key) => index.templates.get(key)?.object,
      });
  if (denial) throw forbidden(`${kind.plural}.${kind.group} ${JSON.stringify(name)} is forbidden: ${denial}`);
}

/** A kind with no status has no stored summary, which spares each edit a second write. Its column is counted when shown. */
function countedSummary(index: Model, { object }: ObjectRecord): JsonObject {
  return {
    get clusters() {
      const key = keyOf(object);
      return summaryOf(
        '',
        targetClusters(index, key).map((cluster) => new ObjectStatus(index, key, cluster).target),
      ).clusters;
    },
  };
}

function sources(fleet: Fleet, call: Call, stored: ReadSource<ObjectRecord>): ReadSource[] {
  const { index } = fleet;
  const { user, kind, info } = call;
  const reported = new Reported(fleet, user);
  const cluster = call.cluster === undefined ? undefined : index.clusters.find(call.cluster);
  if (call.cluster !== undefined && !cluster) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, call.cluster);
  if (cluster?.status.lastContact)
    call.warn(`${cluster.name} has been offline since ${cluster.status.lastContact}; this is what it last reported`);

  const templates = showsFleetStatus(kind)
    ? stored
    : ({ ...stored, summary: ({ value }) => countedSummary(index, value) } satisfies typeof stored);
  const mayBind = index.interpreters.mayBind(kind.groupKind) || parseBoundName(info.name) !== undefined;
  const found = cluster
    ? reported.inCluster(call, cluster)
    : mayBind || info.verb === 'watch'
      ? [reported.besideTemplates(call)]
      : [];
  const entitled =
    kind.namespaced ||
    index.authorizer.allows(user, { ...info, subresource: '' }, { namespace: info.namespace, cluster });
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

export function templateStrategy(fleet: () => Fleet, kind: Kind): Strategy {
  const { groupKind } = kind;
  return {
    initialStatus:
      showsFleetStatus(kind) && kind.hasStatus ? (object) => aggregateStatus(object, [], undefined) : undefined,
    reflects: traitsOf(groupKind).reflected && ((path) => isReflected(groupKind, path)),
    columns: columnsOf(kind),
    admit: (write) => admit(fleet().index, write),
    sources: (call, stored) => sources(fleet(), call, stored),
    views: {
      reports: ({ value }, { user }) =>
        listOf(new Reported(fleet(), user).reportsOf(keyOf(value.object)), fleet().cache.revision),
      bound: ({ value }, { user }) =>
        listOf(new Reported(fleet(), user).boundTo(keyOf(value.object)), fleet().cache.revision),
      why: ({ value }, { user }) => explain(fleet().index, keyOf(value.object), user),
    },
    advertised:
      groupKind === 'Pod'
        ? POD_STREAMS.map((name) => ({ name, kind: 'Pod', verbs: name === 'log' ? ['get'] : ['create', 'get'] }))
        : undefined,
  };
}
