import { hexDigestOf, LABEL, objectKey, type Delivery } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import type { ClusterInfo } from '@umbra/placement';
import { KIND, storedKey, type StoreView } from '../schema.js';
import type { Source } from './source.js';

/** A cluster's name has no dot, so no two pairs share a name. */
export function deliveryName(subscription: string, cluster: string): string {
  const short = subscription.length <= 180 ? subscription : hexDigestOf(subscription);
  return `${short}.${cluster}`;
}

export const clusterNameIn = (key: string): string => key.slice(key.lastIndexOf('.') + 1);

export const sourceIdOf = ({ object }: ObjectRecord): string => object.metadata.labels?.[LABEL.subscription] ?? '';

export function deliveryKey({ subscription: { metadata } }: Source, cluster: ClusterInfo): string {
  return storedKey(objectKey(KIND.delivery, metadata.namespace, deliveryName(metadata.name, cluster.name)));
}

/** Nothing, if the one with that name is of an earlier Subscription. */
export function storedDelivery(
  records: StoreView,
  source: Source,
  cluster: ClusterInfo,
): ObjectRecord<Delivery> | undefined {
  const stored = records.get<ObjectRecord<Delivery>>(deliveryKey(source, cluster))?.value;
  return stored && sourceIdOf(stored) === source.id ? stored : undefined;
}
