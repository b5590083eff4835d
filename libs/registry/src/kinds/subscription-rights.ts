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
import type { FleetCluster } from '../../../delivery/src/index/clusters.js';
import { isHelmChartFeed, scopesOf, type Scope } from '../../../delivery/src/index/feeds.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { Selection } from '../../../delivery/src/index/selection.js';
import { isTemplateKind, reportKey, type StoredReport } from '../../../delivery/src/schema.js';
import { HELM_CHART_ADVICE } from '../../../delivery/src/status/subscription-status.js';

export function specFaults(spec: SubscriptionSpec): StatusCause[] {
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
export function specWarnings(model: Model, spec: SubscriptionSpec): string[] {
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
      feed.kind !== '*' && !isHelmChartFeed(feed) && !model.kinds.byGroupKind(groupKindOf({ apiVersion: '', ...feed })),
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

function scopeFault(
  model: Model,
  user: User,
  { groupKind, namespace, name = '' }: Scope,
  cluster: FleetCluster | undefined,
): string | undefined {
  if (groupKind !== undefined && cluster)
    return lacksRight(model, user, 'write', objectKey(groupKind, namespace, name), cluster);
  if (isProtected(namespace)) return `only administrators deliver to the namespace ${namespace}`;
  const mayWrite = model.authorizer
    .rulesAt(user, { namespace, cluster })
    .some(({ verbs }) => verbs.includes('create') || verbs.includes('*'));
  return mayWrite
    ? undefined
    : `no Grant lets ${user.name} write ${namespace ? `in the namespace ${namespace}` : 'cluster-scoped kinds'}${cluster ? ` in ${cluster.name}` : ''}`;
}

function firstFault<T>(items: Iterable<T>, faultOf: (item: T) => string | undefined): string | undefined {
  for (const item of items) {
    const fault = faultOf(item);
    if (fault) return fault;
  }
  return undefined;
}

/** Why a user may not give a Subscription this spec. Someone who is not its owner borrows nothing of the owner's. */
export function sendingFault(model: Model, user: User, subscription: Subscription, owner: User): string | undefined {
  if (isAdministrator(user)) return undefined;
  const { spec } = subscription;
  const clusters = [...model.clusters.all()].filter((cluster) => selects(spec, cluster));
  const scopes = scopesOf(subscription, model.kinds);
  const borrowed =
    user.name === owner.name
      ? []
      : [...new Selection(subscription, model).wanted.keys()].flatMap((key) => model.templates.get(key)?.object ?? []);
  return firstFault(
    [undefined, ...clusters],
    (cluster) =>
      firstFault(scopes, (scope) => {
        const adopts =
          spec.conflictResolution === 'Adopt' &&
          !model.authorizer.administers(user, { namespace: scope.namespace, cluster });
        return (
          scopeFault(model, user, scope, cluster) ??
          (adopts ? 'conflictResolution: Adopt needs the role admin' : undefined)
        );
      }) ??
      (cluster && firstFault(borrowed, (object) => clearance(model, [user], object, cluster).fault)),
  );
}

/** Why a user may not change or delete a Subscription, which could take away what it has put in clusters. */
export function withdrawingFault(model: Model, user: User, senderId: string, owner: User): string | undefined {
  if (isAdministrator(user)) return undefined;
  const clusters = model.ledgers.clusters(senderId).flatMap((uid) => model.clusters.get(uid) ?? []);
  return firstFault(clusters, (cluster) =>
    firstFault(model.ledgers.entries(senderId).keys(), (key) => {
      const isOwners = !lacksRight(model, owner, 'delete', key, cluster);
      const isAlone =
        model.ledgers.covering(key, cluster.uid).length === 1 &&
        model.records.get<StoredReport>(reportKey(key, cluster.uid)) !== undefined;
      return isOwners || isAlone ? lacksRight(model, user, 'delete', key, cluster) : undefined;
    }),
  );
}
