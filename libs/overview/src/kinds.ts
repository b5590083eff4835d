import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import type { ObjectType } from '@umbra/client/portable';
import { valueAt, type Condition, type KubeObject } from '@umbra/kube';

export const CLUSTERS = { apiVersion: UMBRA_API, kind: 'Cluster' };
export const SUBSCRIPTIONS = { apiVersion: CLUSTERNET_API, kind: 'Subscription' };
export const DELIVERIES = { apiVersion: UMBRA_API, kind: 'Delivery' };
export const TOKENS = { apiVersion: UMBRA_API, kind: 'Token' };

export function isSubscription({ apiVersion, kind }: ObjectType): boolean {
  return apiVersion === SUBSCRIPTIONS.apiVersion && kind === SUBSCRIPTIONS.kind;
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const conditions = valueAt(object, ['status', 'conditions']);
  return Array.isArray(conditions) ? (conditions as Condition[]).find((each) => each?.type === type) : undefined;
}
