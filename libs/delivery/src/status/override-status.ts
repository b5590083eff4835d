import { describeKey, keyOf, type Override } from '@umbra/api';
import { withTransitionTimes } from '@umbra/interpreter';
import { jsonEqual, timestamp, type Condition } from '@umbra/kube';
import type { Fleet } from '../../../fleet/src/context.js';
import type { Model } from '../index/indexer.js';
import { feedKeyOf, targets } from '../index/overrides.js';
import { storedKey } from '../schema.js';

/** Whether an override has anything to change. */
export function matchOf(index: Model, override: Override): Condition {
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

export async function writeOverrideStatuses({ index, objects }: Fleet): Promise<void> {
  for (const { object, observed } of [...index.overrides.all()]) {
    const status = withTransitionTimes({ conditions: [matchOf(index, object)] }, observed?.status, timestamp());
    const key = storedKey(keyOf(object));
    if (!jsonEqual(status, observed?.status))
      await objects.observe(key, object.metadata.uid ?? '', (stored) => ({
        status: withTransitionTimes(status, stored?.status, timestamp()),
      }));
  }
}
