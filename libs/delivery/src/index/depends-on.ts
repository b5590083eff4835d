import { keyOf, objectKey, type ObjectKey, type Subscription } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { KIND, storedKey } from '../schema.js';
import type { DeliveryIndex } from './delivery-index.js';

/** The keys of the Subscriptions that one depends on. */
export function dependenciesOf({ metadata, spec }: Subscription): ObjectKey[] {
  return (spec.dependsOn ?? []).map(({ name, namespace }) =>
    objectKey(KIND.subscription, namespace || metadata.namespace, name),
  );
}

/** The first dependency of a Subscription that leads back to it. It need not be stored yet. */
export function cycleIn({ stored }: DeliveryIndex, subscription: Subscription): ObjectKey | undefined {
  return dependenciesOf(subscription).find((first) => {
    const reached = new Set([first]);
    for (const key of reached) {
      if (key === keyOf(subscription)) return true;
      const next = stored.get<ObjectRecord<Subscription>>(storedKey(key))?.value.object;
      for (const further of next ? dependenciesOf(next) : []) reached.add(further);
    }
    return false;
  });
}
