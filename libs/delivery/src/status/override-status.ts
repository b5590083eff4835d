import { describeKey, type Override } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { feedKeyOf, targets } from '../index/overrides.js';

/** Whether an override has anything to change. */
export function matchOf(index: DeliveryIndex, override: Override): Condition {
  const unmatched = (reason: string, message: string): Condition => ({
    type: 'Matched',
    status: 'False',
    reason,
    message,
  });
  const key = feedKeyOf(override.spec);
  if (key === undefined) return unmatched('NoFeed', 'it has no feed, and so changes nothing');
  if (!index.templates.get(key))
    return unmatched('FeedNotFound', `its feed matches nothing: the hub has no ${describeKey(key)}`);
  for (const cluster of index.clusters.all())
    if (targets(override, override.spec, cluster)) return { type: 'Matched', status: 'True', reason: 'Matched' };
  return unmatched(
    'NoClusters',
    override.kind === 'Localization'
      ? `${override.metadata.namespace} is no cluster's namespace`
      : 'its clusterAffinity matches no cluster',
  );
}
