import type { ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { describeOverride, feedKeyOf, targets, type OverrideRecord } from '../index/overrides.js';
import type { Variation } from '../orders/render.js';

/** The overrides of a template whose latest spec is for a cluster, and is not among those in effect there. */
export function waitingOverrides(
  index: DeliveryIndex,
  key: ObjectKey,
  { cluster, overrides }: Variation,
): OverrideRecord[] {
  return [...index.overrides.of(key, ''), ...index.overrides.of(key, cluster.namespace)].filter(
    ({ object }) =>
      feedKeyOf(object.spec) === key &&
      targets(object, object.spec, cluster) &&
      !overrides.some(({ uid, spec }) => uid === object.metadata.uid && jsonEqual(spec, object.spec)),
  );
}

export const describeWaiting = ({ object }: OverrideRecord): string =>
  `${describeOverride(object)} is ApplyLater, and waits for the next change`;
