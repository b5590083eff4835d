import type { Subscription, SubscriptionSpec } from '@umbra/api';
import { isTemplateKind, type DeliveryIndex } from '@umbra/delivery';
import { groupKindOf, invalidValue, requiredValue, validateLabelSelector, type StatusCause } from '@umbra/kube';
import { hasChoice, isDividing, isDynamic } from '@umbra/placement';
import { validateRollout } from './rollout-validation.js';

function validatePlacement({ spread = [], preferred = [] }: SubscriptionSpec['placement'] = {}): StatusCause[] {
  return [
    ...spread.flatMap(({ min = 0, max = Infinity }, at) =>
      min > max ? invalidValue(`spec.placement.spread[${at}].min`, min, 'must not be above max') : [],
    ),
    ...preferred.flatMap((selector, at) => validateLabelSelector(selector, `spec.placement.preferred[${at}]`)),
  ];
}

export function validateSubscription({ spec }: Subscription): StatusCause[] {
  const { minClusters = 0, maxClusters = Infinity } = spec.dividingScheduling?.dynamicDividing ?? {};
  return [
    ...spec.subscribers.flatMap(({ clusterAffinity }, at) =>
      validateLabelSelector(clusterAffinity, `spec.subscribers[${at}].clusterAffinity`),
    ),
    ...spec.feeds.flatMap(({ apiVersion = '', kind, name = '', namespace = '', labelSelector, helmRelease }, at) => {
      const field = `spec.feeds[${at}]`;
      if (helmRelease !== undefined && (kind !== '*' || name || namespace))
        return invalidValue(`${field}.helmRelease`, helmRelease, 'goes with kind "*", and with no name or namespace');
      if (kind !== '*' && apiVersion === '') return requiredValue(`${field}.apiVersion`);
      if (`${kind}${name}${namespace}`.includes('/'))
        return invalidValue(field, name, 'a kind, name or namespace may not contain a slash');
      if (!isTemplateKind(groupKindOf({ apiVersion, kind })))
        return invalidValue(`${field}.kind`, kind, 'is served by the hub itself, and is never delivered');
      return validateLabelSelector(labelSelector, `${field}.labelSelector`);
    }),
    ...(spec.dependsOn ?? []).flatMap(({ name, namespace = '' }, at) =>
      `${name}${namespace}`.includes('/')
        ? invalidValue(`spec.dependsOn[${at}]`, name, 'a name or namespace may not contain a slash')
        : [],
    ),
    ...validateRollout(spec.rollout),
    ...validatePlacement(spec.placement),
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
export function specWarnings(index: DeliveryIndex, spec: SubscriptionSpec): string[] {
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
      spec.failover && !hasChoice(spec),
      'replicas are divided, or clusters are taken by subgroup or by placement',
    ],
  ];
  const unserved = spec.feeds.filter(
    (feed) => feed.kind !== '*' && !index.kinds.byGroupKind(groupKindOf({ apiVersion: '', ...feed })),
  );
  return [
    ...ineffective.flatMap(([field, set, unless]) =>
      set ? `spec.${field} has no effect${unless ? ` unless ${unless}` : ''}` : [],
    ),
    ...spec.feeds
      .filter((feed) => index.kinds.byGroupKind(groupKindOf({ apiVersion: '', ...feed }))?.hubOnly)
      .map(({ kind }) => `a feed names ${kind}, which is hub-only and is never delivered`),
    ...unserved.map(
      ({ apiVersion, kind }) => `a feed names ${kind} in ${apiVersion}, which the hub does not serve yet`,
    ),
  ];
}
