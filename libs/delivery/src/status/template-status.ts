import { HELM_CHART } from '@umbra/api';
import type { Observed } from '@umbra/apiserver';
import {
  aggregateStatus,
  countClusters,
  fleetTotals,
  reflect,
  withTransitionTimes,
  type Target,
} from '@umbra/interpreter';
import { groupKindOf, timestamp, type JsonObject, type Kind, type KubeObject } from '@umbra/kube';

/** Whether clusters have anything to say about a kind. A Namespace's status, for one, is the hub's own. */
export function showsFleetStatus(kind: Kind | undefined): boolean {
  return (
    kind !== undefined &&
    !kind.ownStatus &&
    kind.groupKind !== HELM_CHART &&
    (kind.hasStatus || kind.origin === 'custom')
  );
}

export function summaryOf(groupKind: string, targets: readonly Target[]): JsonObject {
  const healthy = countClusters(targets.filter(({ health }) => health.state === 'Healthy'));
  return { clusters: `${healthy}/${countClusters(targets)}`, totals: fleetTotals(groupKind, targets) };
}

export function observedOf(
  template: KubeObject,
  targets: readonly Target[],
  previous: Observed | undefined,
  now: number,
): Observed | undefined {
  // Until it is first sent anywhere, a template shows its kind's initial status and costs no second write.
  if (targets.length === 0 && !previous) return undefined;
  const status = withTransitionTimes(
    aggregateStatus(template, targets, previous?.status),
    previous?.status,
    timestamp(now),
  );
  const reflected = reflect(template, targets);
  return {
    status,
    reflected: reflected.length > 0 ? reflected : undefined,
    summary: summaryOf(groupKindOf(template), targets),
  };
}
