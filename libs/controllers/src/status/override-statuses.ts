import { keyOf } from '@umbra/api';
import type { Objects } from '@umbra/apiserver';
import { matchOf, storedKey, type DeliveryIndex } from '@umbra/delivery';
import { withTransitionTimes } from '@umbra/interpreter';
import { jsonEqual, timestamp } from '@umbra/kube';

export async function writeOverrideStatuses(index: DeliveryIndex, objects: Objects): Promise<void> {
  for (const { object, observed } of index.overrides.all()) {
    const status = withTransitionTimes({ conditions: [matchOf(index, object)] }, observed?.status, timestamp());
    const key = storedKey(keyOf(object));
    if (!jsonEqual(status, observed?.status))
      await objects.observe(key, object.metadata.uid ?? '', (stored) => ({
        status: withTransitionTimes(status, stored?.status, timestamp()),
      }));
  }
}
