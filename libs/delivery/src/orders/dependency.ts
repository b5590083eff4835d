import { describeKey, type ObjectKey } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { holds } from '@umbra/interpreter';
import type { ClusterInfo } from '@umbra/placement';
import { storedDelivery } from '../index/deliveries.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { dependenciesOf } from '../index/depends-on.js';
import type { Source } from '../index/source.js';
import { storedKey } from '../schema.js';
import { isStatusCurrent } from '../status/conditions.js';
import type { Wait } from './outcome.js';

function isReadyThere(index: DeliveryIndex, key: ObjectKey, cluster: ClusterInfo): boolean {
  const source = index.source(index.stored.get<ObjectRecord>(storedKey(key))?.value.object.metadata.uid ?? '');
  const delivery = source && storedDelivery(index.stored, source, cluster);
  return delivery !== undefined && holds(delivery.observed, 'Ready') && isStatusCurrent(index, source?.id, delivery);
}

/** It says the same of a Subscription that is missing as of one that is not Ready, which may be another team's. */
export function dependencyWait(index: DeliveryIndex, { subscription }: Source, cluster: ClusterInfo): Wait | undefined {
  const key =
    subscription.spec.dependsOn && dependenciesOf(subscription).find((other) => !isReadyThere(index, other, cluster));
  return key === undefined
    ? undefined
    : { reason: 'WaitingForDependency', message: `it waits for ${describeKey(key)} to be Ready in ${cluster.name}` };
}
