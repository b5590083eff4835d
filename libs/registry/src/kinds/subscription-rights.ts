import { isAdministrator } from '@umbra/access';
import { objectKey, type Subscription, type SubscriptionSpec } from '@umbra/api';
import {
  groupKindOf,
  invalidValue,
  requiredValue,
  validateLabelSelector,
  type StatusCause,
  type User,
} from '@umbra/kube';
import { isDividing, isDynamic, selects } from '@umbra/placement';
import { clearance, isProtected, lacksRight } from '../../../access/src/fleet-rights.js';
import type { IndexedCluster } from '../../../delivery/src/index/clusters.js';
import { isHelmChartFeed, scopesOf, type Scope } from '../../../delivery/src/index/feeds.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { Selection } from '../../../delivery/src/index/selection.js';
import { isTemplateKind, reportKey, type StoredReport } from '../../../delivery/src/schema.js';
import { HELM_CHART_ADVICE } from '../../../delivery/src/status/subscription-status.js';

export function validateSubscription(spec: SubscriptionSpec): StatusCause[] {
  const { minClusters = 0, maxClusters = Infinity } = spec.dividingScheduling?.dynamicDividing ?? {};
  return [
    ...spec.subscribers.flatMap(({ clusterAffinity }, at) =>
      validateLabelSelector(clusterAffinity, `spec.subscribers[${at}].clusterAffinity`),
    ),
    ...spec.feeds.flatMap(({ apiVersion = '', kind, name = '', namespace = '', labelSelector }, at) => {
      const field = `spec.feeds[${at}]`;
      if (kind !== '*' && apiVersion === '') return requiredValue(`${field}.apiVersion`);
      if (`${kind}${name}${namespace}`.includes('/'))
        return invalidValue(field, name, 'a kind, name or namespace may not contain a slash');
      if (!isTemplateKind(groupKindOf({ apiVersion, kind })))
        return invalidValue(`${field}.kind`, kind, 'is served by the hub itself, and is never delivered');
      return validateLabelSelector(labelSelector, `${field}.labelSelector`);
    }),
    ...(spec.rollout?.waves ?? []).flatMap((wave, at) => {
      const field = `spec.rollout.waves[${at}]`;
      return Object.keys(wave).length === 1
        ? validateLabelSelector(wave.clusterSelector, `${field}.clusterSelector`)
        : invalidValue(field, wave, 'must have exactly one of count, percent and clusterSelector');
    }),
    ...(minClusters > maxClusters
      ? [
          invalidValue(
            'spec.dividingScheduling.dynamicDividing.minClusters',
            minClusters,
            'must not be above maxClusters',
          ),
        ]
      : []),
  ];
}

/** The fields that are set, and do nothing. */
export function specWarnings(index: Model, spec: SubscriptionSpec): string[] {
  const dynamic = spec.dividingScheduling?.dynamicDividing;
  const ineffective: [string, unknown, string?][] = [
    ['schedulerName', (spec.schedulerName ?? 'default') !== 'default'],
    ['priority', spec.priority],
    ['preemptionPolicy', spec.preemptionPolicy],
    ['dividingScheduling', spec.dividingScheduling && !isDividing(spec), 'schedulingStrategy is Dividing'],
    ['dividingScheduling.dynamicDividing', dynamic && isDividing(spec) && !isDynamic(spec), 'type is Dynamic'],
    ['dividingScheduling.dynamicDividing.preferredClusters', dynamic?.preferredClusters?.length],
    ['dividingScheduling.dynamicDividing.topologySpreadConstraints', dynamic?.topologySpreadConstraints?.length],
    [
      'subscribers[].weight',
      spec.subscribers.some(({ weight }) => weight !== undefined) && (!isDividing(spec) || isDynamic(spec)),
      'dividing is Static',
    ],
    [
      'subscribers[].subGroupStrategy',
      spec.subscribers.some(({ subGroupStrategy }) => subGroupStrategy) && !spec.schedulingBySubGroup,
      'schedulingBySubGroup is true',
    ],
    [
      'failover',
      spec.failover && !isDividing(spec) && !spec.schedulingBySubGroup,
      'replicas are divided or clusters are taken by subgroup',
    ],
  ];
  const unserved = spec.feeds.filter(
    (feed) =>
      feed.kind !== '*' && !isHelmChartFeed(feed) && !index.kinds.byGroupKind(groupKindOf({ apiVersion: '', ...feed })),
  );
  return [
    ...ineffective.flatMap(([field, set, unless]) =>
      set ? `spec.${field} has no effect${unless ? ` unless ${unless}` : ''}` : [],
    ),
    ...(spec.feeds.some(isHelmChartFeed) ? [HELM_CHART_ADVICE] : []),
    ...unserved.map(
      ({ apiVersion, kind }) => `a feed names ${kind} in ${apiVersion}, which the hub does not serve yet`,
    ),
  ];
}

function scopeDenial(
  index: Model,
  user: User,
  { groupKind, namespace, name = '' }: Scope,
  cluster: IndexedCluster | undefined,
): string | undefined {
  if (groupKind !== undefined && cluster)
    return lacksRight(index, user, 'write', objectKey(groupKind, namespace, name), cluster);
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  const mayWrite = index.authorizer
    .rulesAt(user, { namespace, cluster })
    .some(({ verbs }) => verbs.includes('create') || verbs.includes('*'));
  return mayWrite
    ? undefined
    : `no Grant lets ${user.name} write ${namespace ? `in the namespace ${namespace}` : 'cluster-scoped kinds'}${cluster ? ` in ${cluster.name}` : ''}`;
}

function firstDenial<T>(items: Iterable<T>, denialOf: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const denial = denialOf(item);
    if (denial) return denial;
  }
  return undefined;
}

/** Why a user may not give a Subscription this spec. Someone who is not its owner borrows nothing of the owner's. */
export function sendingDenial(index: Model, user: User, subscription: Subscription, owner: User): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { spec } = subscription;
  const clusters = [...index.clusters.all()].filter((cluster) => selects(spec, cluster));
  const scopes = scopesOf(subscription, index.kinds);
  const borrowed =
    user.name === owner.name
      ? []
      : [...new Selection(subscription, index).wanted.keys()].flatMap((key) => index.templates.get(key)?.object ?? []);
  return firstDenial(
    [undefined, ...clusters],
    (cluster) =>
      firstDenial(scopes, (scope) => {
        const adopts =
          spec.conflictResolution === 'Adopt' &&
          !index.authorizer.administers(user, { namespace: scope.namespace, cluster });
        return (
          scopeDenial(index, user, scope, cluster) ??
          (adopts ? 'conflictResolution: Adopt needs the role admin' : undefined)
        );
      }) ??
      (cluster && firstDenial(borrowed, (object) => clearance(index, [user], object, cluster).denial)),
  );
}

/** Why a user may not change or delete a Subscription, which could take away what it has put in clusters. */
export function withdrawingDenial(index: Model, user: User, sourceId: string, owner: User): string | undefined {
  if (isAdministrator(user)) return undefined;
  const clusters = index.ledgers.clusters(sourceId).flatMap((uid) => index.clusters.get(uid) ?? []);
  return firstDenial(clusters, (cluster) =>
    firstDenial(index.ledgers.entries(sourceId).keys(), (key) => {
      const isOwners = !lacksRight(index, owner, 'delete', key, cluster);
      const isAlone =
        index.ledgers.covering(key, cluster.uid).length === 1 &&
        index.stored.get<StoredReport>(reportKey(key, cluster.uid)) !== undefined;
      return isOwners || isAlone ? lacksRight(index, user, 'delete', key, cluster) : undefined;
    }),
  );
}
