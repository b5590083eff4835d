import { describeKey, parseKey, type Override } from '@umbra/api';
import type { Condition } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { feedKeyOf, isTeamOverride, targets } from '../index/override-record.js';
import { secretsOf } from '../index/override-values.js';

/** Whether an override has anything to change. */
export function matchOf(index: DeliveryIndex, override: Override): Condition {
  const unmatched = (reason: string, message: string): Condition => ({
    type: 'Matched',
    status: 'False',
    reason,
    message,
  });
  const key = feedKeyOf(override);
  if (key === undefined) return unmatched('NoFeed', 'it has no feed, and so changes nothing');
  if (index.overrides.templatesOf(override).length === 0) {
    const what = override.spec.feed?.labelSelector ? `${parseKey(key).kind} with those labels` : describeKey(key);
    return unmatched('FeedNotFound', `its feed matches nothing: the hub has no ${what}`);
  }
  const missing = secretsOf(override).find((secret) => !index.templates.get(secret));
  if (missing !== undefined) return unmatched('SecretNotFound', `the hub has no ${describeKey(missing)}`);
  for (const cluster of index.clusters.all())
    if (targets(override, override.spec, cluster)) return { type: 'Matched', status: 'True', reason: 'Matched' };
  return unmatched(
    'NoClusters',
    override.kind === 'Localization'
      ? `${override.metadata.namespace} is no cluster's namespace`
      : `its ${isTeamOverride(override) ? 'clusterSelector' : 'clusterAffinity'} matches no cluster`,
  );
}
