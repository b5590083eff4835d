import type { ObjectKey } from '@umbra/api';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { describeOverride, notesOf, patches, targets, type OverrideRecord } from '../index/override-record.js';
import type { EffectiveOverride } from '../index/overrides-in-effect.js';
import type { Variation } from '../orders/render.js';

/** The overrides of a template whose latest spec is for a cluster, and is not among those in effect there. */
export function waitingOverrides(
  index: DeliveryIndex,
  key: ObjectKey,
  { cluster, overrides }: Variation,
): OverrideRecord[] {
  const template = index.templates.get(key)?.object;
  return [...index.overrides.of(key, ''), ...index.overrides.of(key, cluster.namespace)].filter((record) => {
    const { object } = record;
    const isLatest = ({ uid, at }: EffectiveOverride): boolean =>
      uid === object.metadata.uid && at === notesOf(record).versions.at(-1)?.at;
    return (
      template &&
      patches(object, object.spec, template) &&
      targets(object, object.spec, cluster) &&
      !overrides.some(isLatest)
    );
  });
}

export const describeWaiting = ({ object }: OverrideRecord): string =>
  `${describeOverride(object)} is ApplyLater, and waits for the next change`;
